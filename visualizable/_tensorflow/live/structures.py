"""OLD NAMES: see `protos.structures` and `value_structures`."""

from visualizable._tensorflow.protos.structures import HOLE, UNREAD, Structure, leaves, spell

from .value_structures import _Walk, describe, describe_arguments

__all__ = [
    "HOLE",
    "UNREAD",
    "Structure",
    "leaves",
    "spell",
    "describe",
    "describe_arguments",
    "_Walk",
]
