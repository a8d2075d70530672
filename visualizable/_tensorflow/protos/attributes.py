"""A node's attributes spelled for a reader, each as a text or as a summary with its contents."""

from __future__ import annotations

import textwrap
from typing import Any, Dict, Tuple, Union

from visualizable._tensorflow.types import AttrValue, NodeDef, TensorProto

from . import constants, dtypes
from .nodes import SHAPES, attribute
from .structures import spell
from .tensor_shapes import element_count, sizes

Spelled = Union[str, Tuple[str, Dict[str, "Spelled"]]]

_MOST_ITEMS = 32
_MOST_CHARACTERS = 400
_MOST_IN_WORDS = 48  # characters
_MOST_BYTES = 2**20  # A larger constant is not worth unpacking for its first values.


def readable(node: NodeDef) -> dict[str, Spelled]:
    """Spell all the attributes that a node has, but for its stated shapes."""
    return {name: _value(node.attr[name]) for name in sorted(node.attr) if name != SHAPES}


def in_words(node: NodeDef, name: str) -> str:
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


def _value(value: AttrValue) -> Spelled:
    field = value.WhichOneof("value")
    if field != "list":
        return _item(field, getattr(value, field)) if field else ""
    items = [(kind.name, item) for kind, items in value.list.ListFields() for item in items]
    shown = [_item(*item) for item in items[:_MOST_ITEMS]]
    if len(items) <= 8 and all(isinstance(part, str) and len(part) < 16 for part in shown):
        return f"[{', '.join(map(str, shown))}]"
    return f"list of {len(items)}", {str(number): item for number, item in enumerate(shown)}


def _item(field: str, item: Any) -> Spelled:
    if field == "s":
        return text(item)
    if field == "type":
        return dtypes.exact_name(item)
    if field == "shape":
        return spell("", sizes(item))
    if field == "func":
        return item.name, {name: _value(item.attr[name]) for name in sorted(item.attr)}
    if field == "tensor":
        return _tensor(item)
    return f"{item:.7g}" if field == "f" else str(item)


def _tensor(tensor: TensorProto) -> Spelled:
    shape = sizes(tensor.tensor_shape)
    summary = spell(dtypes.exact_name(tensor.dtype), shape)
    count = element_count(size or 0 for size in shape or ())
    if count * 4 > _MOST_BYTES or tensor.dtype in dtypes.NO_VALUE:
        return summary
    if count > 1 and not (tensor.tensor_content or constants.listed_count(tensor)):
        return summary, {"values": "none are stored"}  # They are zeros, or were stripped.
    try:
        values = constants.to_array(tensor).flat[:_MOST_ITEMS]
    except (KeyError, TypeError, ValueError):  # The values do not fit the dtype and shape.
        return summary
    # A bfloat16 must read the same whether or not it came as a float32.
    is_short = dtypes.name_of(tensor.dtype) == "bfloat16"
    spelled = [f"{float(value):g}" if is_short else text(value) for value in values]
    return summary, {"values": ", ".join(spelled) + (", …" if count > len(values) else "")}


def text(value: object) -> str:
    """Return one element of a tensor or attribute as text, shortened if it is long."""
    whole = value.decode("utf-8", "backslashreplace") if isinstance(value, bytes) else str(value)
    return whole if len(whole) <= _MOST_CHARACTERS else whole[:_MOST_CHARACTERS] + "…"
