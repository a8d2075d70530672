"""The functions of a graph's library that a node runs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Container, Iterator

from visualizable._tensorflow.types import FunctionDef, NodeDef

from .op_kinds import CALLS, CHOICES, LOOPS, is_dataset_op

if TYPE_CHECKING:
    from tensorflow.core.framework.function_pb2 import FunctionDefLibrary


def called_functions(node: NodeDef, library: Container[str]) -> Iterator[tuple[str, str]]:
    """Yield the part that each of a NodeDef's functions plays, and that function's name."""
    if node.op in library:
        yield "", node.op
    elif node.op in CALLS:
        if "f" in node.attr:
            yield "", node.attr["f"].func.name
    elif node.op in CHOICES or node.op in LOOPS or is_dataset_op(node.op):
        for key in sorted(node.attr, reverse=True):  # then, else
            value = node.attr[key]
            if value.HasField("func"):
                yield key.replace("_branch", ""), value.func.name
            for number, function in enumerate(value.list.func):
                yield f"branch{number}", function.name


def is_recursive(library: FunctionDefLibrary) -> bool:
    """Say whether a function leads back to itself. Importing such a one may crash TensorFlow."""
    calls = {function.signature.name: _called(function) for function in library.function}
    while calls:
        callers = {name: called for name, called in calls.items() if not called.isdisjoint(calls)}
        if len(callers) == len(calls):
            return True
        calls = callers
    return False


def _called(function: FunctionDef) -> set[str]:
    return {name for node in function.node_def for name in (node.op, *functions_of(node))}


def functions_of(node: NodeDef) -> list[str]:
    """List the functions that a node's attributes name."""
    named = (one for value in node.attr.values() for one in (value.func, *value.list.func))
    return [function.name for function in named if function.name]
