"""This module spells each attribute of a node as a text, or as a summary with its contents."""

from __future__ import annotations

import functools
import textwrap
from typing import Any

import tensorflow.compat.v1 as tf

from visualizable._tensorflow.live import structures

from .graph_variables import sizes
from .nodes import SHAPES, attribute, element_count

_MOST_ITEMS = 32
_MOST_CHARACTERS = 400
_MOST_IN_WORDS = 48  # characters
_MOST_BYTES = 2**20  # A larger constant is not worth unpacking for its first values.


def readable(node: Any) -> dict[str, Any]:
    return {name: _value(node.attr[name]) for name in sorted(node.attr) if name != SHAPES}


def in_words(node: Any, name: str) -> str:
    """Spell one attribute, or its default, on one line. A constant gives its first values."""
    spelled = _value(attribute(node, name))
    if isinstance(spelled, str):
        return spelled or "none"
    summary, contents = spelled
    if summary.endswith("[]") and "values" in contents:
        return str(contents["values"])
    listed = ", ".join(part if isinstance(part, str) else part[0] for part in contents.values())
    shortened = textwrap.shorten(listed, _MOST_IN_WORDS, placeholder=" …")
    return f"[{shortened}]" if shortened == listed and listed else f"{summary} {shortened}".strip()


def _value(value: Any) -> Any:
    field = value.WhichOneof("value")
    if field != "list":
        return _item(field, getattr(value, field)) if field else ""
    items = [(kind.name, item) for kind, items in value.list.ListFields() for item in items]
    shown = [_item(*item) for item in items[:_MOST_ITEMS]]
    if len(items) <= 8 and all(isinstance(part, str) and len(part) < 16 for part in shown):
        return f"[{', '.join(shown)}]"
    return f"list of {len(items)}", {str(number): item for number, item in enumerate(shown)}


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
    count = element_count(size or 0 for size in shape or ())
    if count * 4 > _MOST_BYTES or _dtype(tensor.dtype) in ("resource", "variant"):
        return summary
    if count > 1 and not any(_holds_values(field.name) for field, _ in tensor.ListFields()):
        return summary, {"values": "none are stored"}  # They are zeros, or were stripped.
    try:
        values = [text(element) for element in tf.make_ndarray(tensor).flat[:_MOST_ITEMS]]
    except (KeyError, TypeError, ValueError):  # The values do not fit the dtype and shape.
        return summary
    return summary, {"values": ", ".join(values) + (", …" if count > len(values) else "")}


def _holds_values(field: str) -> bool:
    return field == "tensor_content" or field.endswith("_val")


@functools.lru_cache(maxsize=None)
def _dtype(number: int) -> str:
    try:
        return str(tf.as_dtype(number).name)
    except (KeyError, TypeError):
        return f"type {number}"


def text(value: Any) -> str:
    """Return one element of a tensor or attribute as text, shortened if it is long."""
    whole = value.decode("utf-8", "backslashreplace") if isinstance(value, bytes) else str(value)
    return whole if len(whole) <= _MOST_CHARACTERS else whole[:_MOST_CHARACTERS] + "…"
