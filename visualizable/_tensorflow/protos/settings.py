"""A node's settings are those of its attributes that say what it does, in a form that compares.

Names are left out, and so are defaults, which an export strips and a later TensorFlow adds.
"""

from __future__ import annotations

import functools
import hashlib
import re
from typing import Hashable, Mapping

from visualizable._tensorflow.types import AttrValue, FunctionDef, NodeDef, TensorProto

from . import constants, dtypes, nodes, op_defs, op_kinds, proto_classes
from .function_calls import functions_of
from .tensor_names import op_of, renamed
from .tensor_shapes import Sizes, element_count, sizes

# These hold a name, a number that counts up in the process, or the machine's devices.
_INCIDENTAL = {
    *("shared_name", "debug_name", "frame_name", "tensor_array_name", "var_name", "tensor_name"),
    *("op_name", "node_name", "display_name", "metadata", "token", "config_proto"),
}
_PRIVATE_SETTINGS = ("_XlaMustCompile", "_XlaCompile", "_kernel")
_INCIDENTAL_TEXT = re.compile(rb"[\w.\-/]+:\d+|_temp_[0-9a-f]{32}")
# In the name of a setting that is a random value, the states of the generators follow this.
RANDOM_MARK = "<drawn>"
_LONGEST_KEPT = 64  # bytes


def settings(node: NodeDef) -> dict[str, Hashable]:
    """Return a node's settings by name, without those that name a function."""
    skipped, defaults = _declared(node.op)
    found: dict[str, Hashable] = {}
    for name in node.attr:
        if name not in skipped and (name[0] != "_" or name in _PRIVATE_SETTINGS):
            value = _comparable(node.attr[name])
            if value is not None and value != defaults.get(name):
                is_message = name == "message"
                found[name] = without_tensor_names(node.attr[name].s) if is_message else value
    return found


def without_tensor_names(text: bytes) -> bytes:
    """Blank the names that TensorFlow writes into a message, and a Saver's temporary folder."""
    return _INCIDENTAL_TEXT.sub(b"", text)


def whole_numbers(node: NodeDef, name: str) -> Sizes:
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
    is_integer = dtypes.name_of(value.tensor.dtype) in ("int32", "int64")
    if is_integer and len(shape) <= 1 and element_count(shape) <= 8:
        return tuple(map(int, constants.to_array(value.tensor).flat))
    return None


def function_digest(
    name: str, library: Mapping[str, FunctionDef], around: tuple[str, ...] = ()
) -> str:
    """Return a short text that two functions share if they have the same ops in the same order."""
    if name not in library or name in around:
        return "unknown"
    function = library[name]
    local = [argument.name for argument in function.signature.input_arg]
    local += [node.name for node in function.node_def]
    numbers = {op: str(number) for number, op in enumerate(local)}

    def numbered(reference: str) -> str:
        op = op_of(reference)
        return renamed(reference, {op: numbers.get(op, "")})

    def digest(inner: str) -> str:
        return function_digest(inner, library, (*around, name))

    body = [
        (
            sorted(settings(node).items()),
            list(map(numbered, node.input)),
            sorted(map(digest, functions_of(node))),
            digest(node.op) if node.op in library else node.op,
        )
        for node in function.node_def
    ]
    returned = [numbered(function.ret.get(arg.name, "")) for arg in function.signature.output_arg]
    return hashlib.sha256(repr((body, returned)).encode()).hexdigest()[:8]


@op_defs.cached_by_type
def _declared(op_type: str) -> tuple[set[str], dict[str, Hashable]]:
    """Return the attributes of an op type that are no settings, and the defaults of the rest."""
    skipped = set(_INCIDENTAL)
    for argument in nodes.input_arguments(op_type):  # The inputs decide these.
        skipped |= {argument.type_attr, argument.number_attr, argument.type_list_attr}
    if op_type in op_kinds.CALLERS or op_type == "RestoreV2":
        skipped |= {"Tout", "output_shapes", "dtypes"}
    declared = nodes.declared_attributes(op_type)
    return skipped, {attr.name: _comparable(attr.default_value) for attr in declared}


def _comparable(value: AttrValue) -> Hashable:
    field = value.WhichOneof("value")
    if field is None or field == "func" or (field == "list" and value.list.func):
        return None
    if field == "tensor":
        return value.tensor.dtype, sizes(value.tensor.tensor_shape), _elements(value.tensor)
    if field in ("list", "shape", "f"):  # As bytes, a NaN equals itself.
        return field, value.SerializeToString()
    return field, getattr(value, field)


def _elements(tensor: TensorProto) -> bytes:
    """Return the same bytes for the same elements, in whichever of its ways a proto holds them."""
    content = tensor.tensor_content
    if not content:
        listed = tensor.SerializeToString()
        content = _few_elements(listed) if len(listed) <= _LONGEST_KEPT else _unpacked(listed)
    width = dtypes.bytes_of(tensor.dtype)
    if width and content == content[:width] * (len(content) // width):
        content = content[:width]
    return content if len(content) <= _LONGEST_KEPT else hashlib.sha256(content).digest()


def _unpacked(serialized: bytes) -> bytes:
    tensor = proto_classes.class_of("TensorProto").FromString(serialized)
    if constants.listed_count(tensor) <= 1:  # One value stands for all, which may be billions.
        tensor.ClearField("tensor_shape")
    try:
        array = constants.as_stored(tensor)
    except (TypeError, ValueError):
        return serialized
    return serialized if array.dtype == object else bytes(array.tobytes())


_few_elements = functools.lru_cache(maxsize=4096)(_unpacked)
