"""A node's attributes for a reader: each a text, or a summary with what lies inside it."""

from __future__ import annotations

import functools
from typing import Any, Iterable

import tensorflow.compat.v1 as tf

from . import structures
from .graph_variables import sizes
from .nodes import SHAPES

_MOST_ITEMS = 32
_MOST_CHARACTERS = 400
_MOST_BYTES = 2**20  # of a constant whose first values are worth unpacking it


def readable(node: Any) -> dict[str, Any]:
    return {name: _value(node.attr[name]) for name in sorted(node.attr) if name != SHAPES}


def _value(value: Any) -> Any:
    field = value.WhichOneof("value")
    if field != "list":
        return _item(field, getattr(value, field)) if field else ""
    items = [(one.name, item) for one, items in value.list.ListFields() for item in items]
    shown = [_item(*item) for item in items[:_MOST_ITEMS]]
    if len(items) <= 8 and all(isinstance(one, str) and len(one) < 16 for one in shown):
        return f"[{', '.join(shown)}]"
    return f"list of {len(items)}", _numbered(shown)


def _item(field: str, item: Any) -> Any:
    if field == "s":
        return text(item)
    if field == "type":
        return _dtype(item)
    if field == "shape":
        return structures.spell("", sizes(item))
    if field == "func":
        return item.name, {name: _value(item.attr[name]) for name in sorted(item.attr)}
    if field == "tensor":
        return _tensor(item)
    return f"{item:.7g}" if field == "f" else str(item)


def _tensor(tensor: Any) -> Any:
    shape = sizes(tensor.tensor_shape)
    summary = structures.spell(_dtype(tensor.dtype), shape)
    count = functools.reduce(lambda a, b: a * (b or 0), shape or (), 1)
    if count * 4 > _MOST_BYTES or _dtype(tensor.dtype) in ("resource", "variant"):
        return summary
    values = [text(one) for one in tf.make_ndarray(tensor).flat[:_MOST_ITEMS]]
    return summary, {"values": ", ".join(values) + (", …" if count > len(values) else "")}


@functools.lru_cache(maxsize=None)
def _dtype(number: int) -> str:
    try:
        return str(tf.as_dtype(number).name)
    except (KeyError, TypeError):
        return f"type {number}"


def text(value: Any) -> str:
    """Of one element."""
    whole = value.decode("utf-8", "backslashreplace") if isinstance(value, bytes) else str(value)
    return whole if len(whole) <= _MOST_CHARACTERS else whole[:_MOST_CHARACTERS] + "…"


def _numbered(items: Iterable[Any]) -> dict[str, Any]:
    return {str(number): item for number, item in enumerate(items)}
