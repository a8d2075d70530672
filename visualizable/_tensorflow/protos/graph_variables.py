"""This module describes the variables of a graph as plain data, and reads no value."""

from __future__ import annotations

import os
import re
import sys
from typing import Any, Iterator, Mapping, NamedTuple

import tensorflow.compat.v1 as tf

from visualizable._tensorflow.live import live_values

DEFAULT_NAME = "Variable"
VARIABLE_OPS = ("Variable", "VariableV2", "VarHandleOp")
_READS = ("Identity", "ReadVariableOp")
_REPLICA = re.compile(r"/replica_\d+$")


class Described(NamedTuple):
    key: str
    dtype: str
    shape: tuple[int | None, ...] | None
    trainable: bool


class StatedVariables(NamedTuple):
    """This is what a graph or a file states about its variables. It holds the names of ops."""

    trainable: frozenset[str] | None = None  # This is None if nothing says so.
    of_optimizer: frozenset[str] = frozenset()  # These are slots, step counters and metrics.
    repeated: frozenset[str] = frozenset()  # Each of these is another variable listed again.


def declared(node: Any) -> tuple[str, tuple[int | None, ...] | None] | None:
    """Return the type and shape of a variable's node, or None for another node."""
    if node.op not in VARIABLE_OPS or "dtype" not in node.attr or "shape" not in node.attr:
        return None
    return dtype_name(node.attr["dtype"].type), sizes(node.attr["shape"].shape)


def dtype_name(number: int) -> str:
    """Return the name of a dtype's number, or "?" if it is unset or newer than this TensorFlow."""
    try:
        return str(tf.as_dtype(number).base_dtype.name)
    except (KeyError, TypeError):
        return "?"


def is_replica(key: str) -> bool:
    """Tell whether a key is that of another device's copy of a mirrored variable."""
    return _REPLICA.search(key) is not None


def sizes(shape: Any) -> tuple[int | None, ...] | None:
    """Return the sizes in a TensorShapeProto, with None for a size or rank that is unknown."""
    stated = (dimension.size if dimension.size >= 0 else None for dimension in shape.dim)
    return None if shape.unknown_rank else tuple(stated)


def stated_in(graph: Any) -> StatedVariables:
    """Return what a live graph's collections say of its variables."""

    def collected(*keys: str) -> frozenset[str]:
        ops = (
            live_values.op_of(variable) for key in keys for variable in graph.get_collection(key)
        )
        return frozenset(op.name for op in ops if op is not None)

    kept = collected(tf.GraphKeys.GLOBAL_STEP, tf.GraphKeys.METRIC_VARIABLES)
    if "keras.optimizers" in sys.modules and tf.__version__.startswith("1."):
        ops = map(live_values.op_of, graph.get_collection(tf.GraphKeys.GLOBAL_VARIABLES))
        kept |= {op.name for op in ops if op is not None and _is_of_old_optimizer(op)}
    return StatedVariables(collected(tf.GraphKeys.TRAINABLE_VARIABLES), kept)


def _is_of_old_optimizer(op: Any) -> bool:
    """Tell whether an optimizer of standalone Keras made a variable, which it calls trainable."""
    return any(line[0].endswith(os.path.join("keras", "optimizers.py")) for line in op.traceback)


def used_by(graph: Any) -> list[Any]:
    """List the variables of a function's graph. A loaded signature may outlive those objects."""
    held = (reference() for reference in getattr(graph, "_weak_variables", ()))
    return [variable for variable in held if variable is not None]


def captured(graph: Any, also: list[Any]) -> Iterator[tuple[Any, Any]]:
    """Yield each variable that a function's graph captures, with the op that stands for it."""
    if not graph.building_function:
        return
    known = [*used_by(graph), *also]
    known += getattr(getattr(graph, "outer_graph", None), "_collections", {}).get("variables", [])
    by_identity = {identity(variable): variable for variable in reversed(known)}
    for outside, inside in getattr(graph, "captures", ()):
        op = live_values.op_of(outside)
        while op is not None and op.type in _READS:
            op = op.inputs[0].op
        variable = by_identity.get(id(outside if op is None else op))
        if variable is not None:
            yield variable, inside.op


def identity(variable: Any) -> int:
    """Return a number that a variable shares with what Keras or a strategy wraps around it."""
    variable = plain(variable)
    op = live_values.op_of(variable)
    return id(getattr(variable, "_handle", variable) if op is None else op)


def plain(variable: Any) -> Any:
    if not live_values.is_variable(variable):
        variable = getattr(variable, "_value", variable)
    return getattr(variable, "_primary", variable)


def being_built(local: Mapping[str, Any]) -> tuple[str, Any, bool]:
    """Return a variable's key, shape and trainability from the locals of its builder.

    A resource variable has none of them yet when it joins the collections.
    """
    name = local.get("handle_name") or local["self"].name
    return name.partition(":")[0], local["shape"], bool(local["trainable"])


def known_sizes(shape: Any) -> tuple[int, ...] | None:
    shape = tf.TensorShape(shape)
    return tuple(shape.as_list()) if shape.is_fully_defined() else None


def describe(variable: Any) -> Described:
    shape = tf.TensorShape(variable.shape)
    return Described(
        str(getattr(variable, "path", variable.name)).partition(":")[0],
        tf.as_dtype(plain(variable).dtype).base_dtype.name,
        None if shape.ndims is None else tuple(shape.as_list()),
        bool(variable.trainable),
    )
