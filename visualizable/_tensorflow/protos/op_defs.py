"""The definitions of op types, from TensorFlow or from a log that carries its own."""

from __future__ import annotations

import functools
from typing import Callable, TypeVar

from visualizable._tensorflow import installation
from visualizable._tensorflow.types import GraphDef, OpDef

from . import op_kinds, proto_classes

T = TypeVar("T")

_taught: dict[str, OpDef | None] = {op_kinds.LOOP_VARIABLE: None}  # No TensorFlow has that type.
_caches: list[Callable[[], None]] = []


def definition(op_type: str) -> OpDef | None:
    """Return the OpDef of an op type, or None for a function or a type that is unknown.

    This imports TensorFlow only for a type that no log has taught. Once it is imported, it alone
    answers, so that an op with a definition is one that it can run.
    """
    if op_type in _taught and not proto_classes.has_tensorflow():
        return _taught[op_type]
    return _registered(op_type)


def serialized(graph_def: GraphDef) -> bytes:
    """Return an OpList of the types in a graph and its functions, for `teach` to read."""
    found = filter(None, map(definition, sorted(_types_in(graph_def))))
    op_list = proto_classes.class_of("OpList")(op=list(found))
    for op in op_list.op:  # TensorFlow 1.15 has its manual in them.
        for described in (op, *op.input_arg, *op.output_arg, *op.attr):
            described.ClearField("description")
        op.ClearField("summary")
    return bytes(op_list.SerializeToString())


def teach(data: bytes, graph_def: GraphDef) -> None:
    """Learn what `serialized` gave for a graph. A type that it lacks has no definition.

    Raises:
        DecodeError: The data is damaged.
    """
    listed = {op.name: op for op in proto_classes.class_of("OpList").FromString(data).op}
    for op_type in _types_in(graph_def):
        known, new = _taught.get(op_type), listed.get(op_type)
        if known is None:
            _taught[op_type] = new
        elif new is not None:
            # Graphs of two versions are compared, and a default of either must read as no change.
            names = {attr.name for attr in known.attr}
            for attr in new.attr:
                if attr.name not in names:
                    known.attr.add().ParseFromString(attr.SerializeToString())
    for clear in _caches:
        clear()


def cached_by_type(function: Callable[[str], T]) -> Callable[[str], T]:
    """Cache what a function makes of an op type's definition, until more is taught."""
    cached = functools.lru_cache(maxsize=None)(function)
    _caches.append(cached.cache_clear)
    return cached


def _types_in(graph_def: GraphDef) -> set[str]:
    bodies = (graph_def.node, *(function.node_def for function in graph_def.library.function))
    return {node.op for nodes in bodies for node in nodes}


@functools.lru_cache(maxsize=None)
def _registered(op_type: str) -> OpDef | None:
    installation.require_supported(
        "a log of an earlier release, stored without the definitions of its ops "
        "(`view(old).write(new)` adds them)"
    )
    from visualizable._tensorflow.private import op_def_registry as registry

    lookup = registry.get if hasattr(registry, "get") else registry.get_registered_ops().get
    found: OpDef | None = lookup(op_type)
    return found
