"""This module knows which ops run a function of the library. It imports no TensorFlow."""

from __future__ import annotations

from typing import Any, Container, Iterator

CALLS = ("PartitionedCall", "StatefulPartitionedCall")
CHOICES = ("If", "StatelessIf", "Case", "StatelessCase")
LOOPS = ("While", "StatelessWhile")


def is_dataset_op(op_type: str) -> bool:
    """Tell whether ops of this type belong to `tf.data`, which runs their functions itself."""
    return "Dataset" in op_type


def called_functions(node: Any, library: Container[str]) -> Iterator[tuple[str, str]]:
    """Yield the part that each of a NodeDef's functions plays, and that function's name."""
    if node.op in library:
        yield "", node.op
    elif node.op in CALLS:
        yield from [("", node.attr["f"].func.name)] if "f" in node.attr else ()
    elif node.op in CHOICES or node.op in LOOPS or is_dataset_op(node.op):
        for key in sorted(node.attr, reverse=True):  # then, else
            value = node.attr[key]
            if value.HasField("func"):
                yield key.replace("_branch", ""), value.func.name
            for number, function in enumerate(value.list.func):
                yield f"branch{number}", function.name
