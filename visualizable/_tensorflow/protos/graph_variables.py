"""What a GraphDef, its collections or a SavedModel state about variables."""

from __future__ import annotations

import re
from typing import NamedTuple

from visualizable._tensorflow.types import NodeDef

from . import dtypes, op_kinds
from .tensor_shapes import Sizes, sizes

DEFAULT_NAME = "Variable"
_REPLICA = re.compile(r"/replica_\d+$")


class StatedVariables(NamedTuple):
    """The variables of each kind, by the names of their ops."""

    trainable: frozenset[str] | None = None  # This is None if nothing says so.
    of_optimizer: frozenset[str] = frozenset()  # These are slots, step counters and metrics.
    repeated: frozenset[str] = frozenset()  # Each of these is another variable listed again.


def declared(node: NodeDef) -> tuple[str, Sizes] | None:
    """Return the type and shape of a variable's node, or None for another node."""
    if node.op not in op_kinds.VARIABLES or "dtype" not in node.attr or "shape" not in node.attr:
        return None
    return dtypes.name_of(node.attr["dtype"].type), sizes(node.attr["shape"].shape)


def is_replica(key: str) -> bool:
    """Tell whether a key is that of another device's copy of a mirrored variable."""
    return _REPLICA.search(key) is not None
