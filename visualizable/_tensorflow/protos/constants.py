"""The values that `Const` nodes and TensorProtos hold."""

from __future__ import annotations

from typing import TYPE_CHECKING

from visualizable._tensorflow.types import NodeDef, TensorProto

from . import dtypes, proto_classes
from .nodes import attribute
from .tensor_shapes import element_count, sizes

if TYPE_CHECKING:
    import numpy as np

# A proto that does not pack its elements lists them in the field of their dtype.
_FIELDS = {
    **dict.fromkeys(("int8", "int16", "int32", "uint8", "uint16"), "int_val"),
    **{name: f"{name}_val" for name in ("int64", "uint32", "uint64", "bool", "string")},
    **dict.fromkeys(("float16", "bfloat16"), "half_val"),
    **{"float32": "float_val", "float64": "double_val"},
    **{"complex64": "scomplex_val", "complex128": "dcomplex_val"},
}
# These are listed as other numbers than they are: as their bits, or as two parts.
_LISTED_AS = {"float16": "uint16", "complex64": "float32", "complex128": "float64"}


def value_of(node: NodeDef) -> np.ndarray:
    """Return the array that a `Const` node holds."""
    return to_array(attribute(node, "value").tensor)


def to_array(tensor: TensorProto) -> np.ndarray:
    """Do what `tf.make_ndarray` does, but give quantized numbers as plain integers.

    NumPy has no bfloat16 of its own, so without TensorFlow those come as float32.

    Raises:
        TypeError: The dtype has no values, or is one that only TensorFlow can read.
        ValueError: The values do not fit the shape.
    """
    dtype = dtypes.name_of(tensor.dtype).lstrip("q")
    if (dtype == "bfloat16" or dtype not in _FIELDS) and proto_classes.has_tensorflow():
        import tensorflow.compat.v1 as tf

        made: np.ndarray = tf.make_ndarray(tensor)
        return made
    array = as_stored(tensor)
    if dtype == "bfloat16":  # It is the upper half of a float32.
        array = (array.ravel().astype("uint32") << 16).view("float32").reshape(array.shape)
    return array


def as_stored(tensor: TensorProto) -> np.ndarray:
    """Do what `to_array` does, but give each bfloat16 as its bits, and never use TensorFlow."""
    import numpy as np

    name = dtypes.name_of(tensor.dtype).lstrip("q")
    if name not in _FIELDS:
        raise TypeError(f"NumPy holds no values of {name}")
    dtype = {"bfloat16": "uint16", "string": "object"}.get(name, name)
    shape = [dimension.size for dimension in tensor.tensor_shape.dim]
    if min(shape, default=0) < 0:
        raise ValueError(f"no array has the shape {shape}")
    if tensor.tensor_content:
        return np.frombuffer(tensor.tensor_content, dtype).reshape(shape).copy()
    listed = list(getattr(tensor, _FIELDS[name]))
    if name == "string":
        values = np.array(listed or [b""], object)
    else:  # A number that is too large for its dtype wraps around.
        values = np.array(listed or [0, 0], "uint64" if name == "uint64" else None)
        values = values.astype(_LISTED_AS.get(name, dtype)).view(dtype)
    array = np.empty(element_count(shape), dtype)
    if listed and len(values) > array.size > 0:
        raise ValueError(f"{len(values)} values do not fit the shape {shape}")
    array[:] = values[-1:]  # The last value stands for all the rest.
    array[: len(values)] = values[: array.size]
    return array.reshape(shape)


def listed_count(tensor: TensorProto) -> int:
    """Count the values that a proto lists one by one."""
    return sum(len(values) for field, values in tensor.ListFields() if field.name.endswith("_val"))


def texts_of(node: NodeDef) -> list[bytes]:
    """List the strings that a constant holds."""
    return list(attribute(node, "value").tensor.string_val)


def distinct_values(node: NodeDef) -> int | None:
    """Return a hash of a constant's values, unless they are too few or plain to identify it."""
    content = attribute(node, "value").tensor.tensor_content
    return hash(content) if len(set(content[:256])) > 32 else None


def is_uniform(node: NodeDef) -> bool:
    """Say whether a constant holds one value many times over."""
    tensor = attribute(node, "value").tensor
    content, count = tensor.tensor_content, element_count(sizes(tensor.tensor_shape) or ())
    if content:
        return count > 1 and content == content[: len(content) // count] * count
    return count > 1 and listed_count(tensor) < 2
