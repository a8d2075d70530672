"""A twin is a copy of a function that also returns some of its inner tensors."""

from __future__ import annotations

import contextlib
import itertools
import weakref
from typing import Any, Sequence

import tensorflow.compat.v1 as tf

from visualizable._tensorflow import private
from visualizable._tensorflow.protos import nodes

_numbers = itertools.count()
_introduced: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()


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


class Twin:
    """Registers a function's twin for eager calls, for as long as this object lives.

    Args:
        function: The name of the function.
        tensors: What to return after the function's own results. The name of a tensor in a called
            function starts with that of the call.
    """

    def __init__(self, function: str, tensors: Sequence[str]) -> None:
        self._registered: list[str] = []
        weakref.finalize(self, _remove, self._registered).atexit = False
        self.name: str = self._copy(function, tensors).signature.name

    def _copy(self, name: str, tensors: Sequence[str]) -> Any:
        original = definition(name)
        twin = type(original).FromString(original.SerializeToString())
        twin.signature.name = f"{name}_watched_{next(_numbers)}"
        by_name = {node.name: node for node in twin.node_def}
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
            twin.signature.output_arg.add(name=f"watched_{number}", type=dtype)
            twin.ret[f"watched_{number}"] = reference
        private.context.context().add_function_def(twin)
        self._registered.append(twin.signature.name)
        return twin


def _by_call(tensors: Sequence[str], by_name: dict[str, Any]) -> dict[str, list[str]]:
    """Group the tensors that lie in called functions by their call, under their names in there."""
    calls = [name for name, node in by_name.items() if node.op in nodes.CALLS]
    grouped: dict[str, list[str]] = {}
    for tensor in tensors:
        if tensor.partition(":")[0] not in by_name:
            call = max((name for name in calls if tensor.startswith(name + "/")), key=len)
            grouped.setdefault(call, []).append(tensor[len(call) + 1 :])
    return grouped


def _own_output(tensor: str, by_name: dict[str, Any]) -> tuple[str, int]:
    """Return how a FunctionDef refers to one of its tensors, with that tensor's dtype."""
    name, _, port = tensor.partition(":")
    outputs = nodes.output_types(by_name[name])
    group, dtype = outputs[int(port)]
    first = [each for each, _ in outputs].index(group)
    return f"{name}:{group}:{int(port) - first}", dtype


def _remove(names: list[str]) -> None:
    for name in names:
        with contextlib.suppress(tf.errors.OpError):  # The context may have been reset.
            private.context.context().remove_function(name)
