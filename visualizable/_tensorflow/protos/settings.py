"""A node's settings are those of its attributes that say what it does, in a form that compares.

Names are left out, and so are defaults, which an export strips and a later TensorFlow adds.
"""

from __future__ import annotations

import functools
import hashlib
import re
from typing import Any, Hashable, Mapping

import tensorflow.compat.v1 as tf

from . import nodes
from .graph_variables import sizes

# These hold a name, a number that counts up in the process, or the machine's devices.
_INCIDENTAL = {
    *("shared_name", "debug_name", "frame_name", "tensor_array_name", "var_name", "tensor_name"),
    *("op_name", "node_name", "display_name", "metadata", "token", "config_proto"),
}
_PRIVATE_SETTINGS = ("_XlaMustCompile", "_XlaCompile", "_kernel")
_INCIDENTAL_TEXT = re.compile(rb"[\w.\-/]+:\d+|_temp_[0-9a-f]{32}")
_LONGEST_KEPT = 64  # bytes


def settings(node: Any) -> dict[str, Hashable]:
    """Return a node's settings by name, without those that name a function."""
    skipped, defaults = _declared(node.op)
    found = {}
    for name in node.attr:
        if name not in skipped and (name[0] != "_" or name in _PRIVATE_SETTINGS):
            value = _comparable(node.attr[name])
            if value is not None and value != defaults.get(name):
                found[name] = without_tensor_names(value[1]) if name == "message" else value
    return found


def without_tensor_names(text: bytes) -> bytes:
    """Blank the names that TensorFlow writes into a message, and a Saver's temporary folder."""
    return _INCIDENTAL_TEXT.sub(b"", text)


def texts_of(node: Any) -> list[bytes]:
    """List the strings that a constant holds."""
    return list(nodes.attribute(node, "value").tensor.string_val)


def whole_numbers(node: Any, name: str) -> tuple[int | None, ...] | None:
    """Return the sizes or the few integers that an attribute holds, or None for anything else."""
    value = nodes.attribute(node, name)
    if value.HasField("shape"):
        return sizes(value.shape)
    if value.HasField("i"):
        return (value.i,)
    if value.list.shape:
        return tuple(size for shape in value.list.shape for size in sizes(shape) or ())
    if not value.HasField("tensor"):
        return None
    shape = sizes(value.tensor.tensor_shape) or ()
    is_integer = value.tensor.dtype in (tf.int32.as_datatype_enum, tf.int64.as_datatype_enum)
    if is_integer and len(shape) <= 1 and nodes.element_count(shape) <= 8:
        return tuple(map(int, tf.make_ndarray(value.tensor).flat))
    return None


def function_digest(name: str, library: Mapping[str, Any], around: tuple[str, ...] = ()) -> str:
    """Return a short text that two functions share if they have the same ops in the same order."""
    if name not in library or name in around:
        return "unknown"
    function = library[name]
    local = [*function.signature.input_arg, *function.node_def]
    numbers = {thing.name: str(number) for number, thing in enumerate(local)}

    def numbered(reference: str) -> str:
        return re.sub(r"[^^:]+", lambda op: numbers.get(op.group(), ""), reference, count=1)

    def digest(inner: str) -> str:
        return function_digest(inner, library, (*around, name))

    body = [
        (
            sorted(settings(node).items()),
            list(map(numbered, node.input)),
            sorted(map(digest, nodes.functions_of(node))),
            digest(node.op) if node.op in library else node.op,
        )
        for node in function.node_def
    ]
    returned = [numbered(function.ret.get(arg.name, "")) for arg in function.signature.output_arg]
    return hashlib.sha256(repr((body, returned)).encode()).hexdigest()[:8]


@functools.lru_cache(maxsize=None)
def _declared(op_type: str) -> tuple[set[str], dict[str, Hashable]]:
    """Return the attributes of an op type that are no settings, and the defaults of the rest."""
    definition = nodes.definition(op_type)
    skipped = set(_INCIDENTAL)
    for argument in getattr(definition, "input_arg", ()):  # The inputs decide these.
        skipped |= {argument.type_attr, argument.number_attr, argument.type_list_attr}
    if op_type in (*nodes.CALLS, *nodes.CHOICES, *nodes.LOOPS, "RestoreV2"):
        skipped |= {"Tout", "output_shapes", "dtypes"}
    declared = getattr(definition, "attr", ())
    return skipped, {attr.name: _comparable(attr.default_value) for attr in declared}


def _comparable(value: Any) -> Any:
    field = value.WhichOneof("value")
    if field in (None, "func") or (field == "list" and value.list.func):
        return None
    if field == "tensor":
        return value.tensor.dtype, sizes(value.tensor.tensor_shape), _elements(value.tensor)
    if field in ("list", "shape", "f"):  # As bytes, a NaN equals itself.
        return field, value.SerializeToString()
    return field, getattr(value, field)


def _elements(tensor: Any) -> bytes:
    """Return the same bytes for the same elements, in whichever of its ways a proto holds them."""
    content = tensor.tensor_content or _listed_elements(tensor.SerializeToString())
    width = nodes.bytes_of(tensor.dtype)
    if width and content == content[:width] * (len(content) // width):
        content = content[:width]
    return content if len(content) <= _LONGEST_KEPT else hashlib.sha256(content).digest()


def _listed_elements(serialized: bytes) -> bytes:
    return (_few_elements if len(serialized) <= _LONGEST_KEPT else _unpacked)(serialized)


def _unpacked(serialized: bytes) -> bytes:
    tensor = tf.AttrValue().tensor.FromString(serialized)
    listed = [values for field, values in tensor.ListFields() if field.name.endswith("_val")]
    if sum(map(len, listed)) <= 1:  # One value stands for all, which may be billions.
        tensor.ClearField("tensor_shape")
    try:
        array = tf.make_ndarray(tensor)
    except (KeyError, TypeError, ValueError):
        return serialized
    return serialized if array.dtype == object else bytes(array.tobytes())


_few_elements = functools.lru_cache(maxsize=4096)(_unpacked)
