"""Copies of traced functions that also return some of their inner tensors."""

from __future__ import annotations

import contextlib
import itertools
import weakref
from typing import Any, Sequence

import tensorflow.compat.v1 as tf

from visualizable._tensorflow import private
from visualizable._tensorflow.protos import nodes, op_kinds, proto_classes
from visualizable._tensorflow.protos.tensor_names import op_of, port_of
from visualizable._tensorflow.types import FunctionDef, NodeDef

_numbers = itertools.count()
_introduced: weakref.WeakValueDictionary[str, object] = weakref.WeakValueDictionary()


def definition(name: str) -> Any:
    """Return the FunctionDef that eager execution knows by a name, or None if it knows none."""
    context = private.context.context()
    if not hasattr(context, "get_function_def"):
        return getattr(_introduced.get(name), "definition", None)
    return context.get_function_def(name) if context.has_function(name) else None


def introduce(function: Any) -> None:
    """Make a function and its callees known to `definition`. TensorFlow 1.15 cannot look one up."""
    if not hasattr(private.context.context(), "get_function_def"):
        for known in (function, *function.graph._functions.values()):
            _introduced[known.definition.signature.name] = known


class FunctionCopy:
    """Registers a function's copy for eager calls, for as long as this object lives.

    Args:
        function: The name of the function.
        tensors: What to return after the function's own results. The name of a tensor in a called
            function starts with that of the call.
    """

    def __init__(self, function: str, tensors: Sequence[str]) -> None:
        self._registered: list[str] = []
        weakref.finalize(self, _remove, self._registered).atexit = False
        self.name: str = self._copy(function, tensors).signature.name

    def _copy(self, name: str, tensors: Sequence[str]) -> FunctionDef:
        copy: FunctionDef = proto_classes.copied(definition(name))
        copy.signature.name = f"{name}_watched_{next(_numbers)}"
        by_name = {node.name: node for node in copy.node_def}
        outputs = {}
        for call, inner in _by_call(tensors, by_name).items():
            node, callee = by_name[call], self._copy(by_name[call].attr["f"].func.name, inner)
            node.attr["f"].func.name, types = callee.signature.name, node.attr["Tout"].list.type
            added = [result.type for result in callee.signature.output_arg[-len(inner) :]]
            # A gradient may have given the callee more results than the call lists.
            types[:] = [result.type for result in callee.signature.output_arg]
            node.attr.pop(nodes.SHAPES, None)
            for port, (tensor, dtype) in enumerate(zip(inner, added), len(types) - len(inner)):
                outputs[f"{call}/{tensor}"] = f"{call}:output:{port}", dtype
        for number, tensor in enumerate(tensors):
            reference, dtype = outputs.get(tensor) or _own_output(tensor, by_name)
            copy.signature.output_arg.add(name=f"watched_{number}", type=dtype)
            copy.ret[f"watched_{number}"] = reference
        private.context.context().add_function_def(copy)
        self._registered.append(copy.signature.name)
        return copy


def _by_call(tensors: Sequence[str], by_name: dict[str, NodeDef]) -> dict[str, list[str]]:
    """Group the tensors that lie in called functions by their call, under their names in there."""
    calls = [name for name, node in by_name.items() if node.op in op_kinds.CALLS]
    grouped: dict[str, list[str]] = {}
    for tensor in tensors:
        if op_of(tensor) not in by_name:
            call = max((name for name in calls if tensor.startswith(name + "/")), key=len)
            grouped.setdefault(call, []).append(tensor[len(call) + 1 :])
    return grouped


def _own_output(tensor: str, by_name: dict[str, NodeDef]) -> tuple[str, int]:
    """Return how a FunctionDef refers to one of its tensors, with that tensor's dtype."""
    name, port = op_of(tensor), port_of(tensor)
    outputs = nodes.output_types(by_name[name])
    group, dtype = outputs[port]
    first = [each for each, _ in outputs].index(group)
    return f"{name}:{group}:{port - first}", dtype


def _remove(names: list[str]) -> None:
    for name in names:
        with contextlib.suppress(tf.errors.OpError):  # The context may have been reset.
            private.context.context().remove_function(name)
