"""The names and sizes of TensorFlow's dtypes, by the numbers that protos hold."""

from __future__ import annotations

# A dtype's number is its place here, from 1. No release has ever changed one.
_NAMES = """
    float32 float64 int32 uint8 int16 int8 string complex64 int64 bool qint8 quint8 qint32 bfloat16
    qint16 quint16 uint16 complex128 float16 resource variant uint32 uint64 float8_e5m2
    float8_e4m3fn float8_e4m3fnuz float8_e4m3b11fnuz float8_e5m2fnuz int4 uint4 int2 uint2
    float4_e2m1fn
"""
_BY_NUMBER = dict(enumerate(_NAMES.split(), 1))
_NUMBERS = {name: number for number, name in _BY_NUMBER.items()}
_REFERENCE = 100  # The dtype of a reference has this added to its number.

STRING, RESOURCE, VARIANT = _NUMBERS["string"], _NUMBERS["resource"], _NUMBERS["variant"]
NO_VALUE = (RESOURCE, VARIANT)  # A session returns no array for these.
INEXACT = {at for name, at in _NUMBERS.items() if "float" in name or "complex" in name}
HANDLES = ("resource", "variant")  # the names of NO_VALUE


def name_of(number: int) -> str:
    """Return the name of a dtype, or of that which a reference leads to, or "?" if unknown."""
    return _BY_NUMBER.get(number) or _BY_NUMBER.get(number - _REFERENCE, "?")


def exact_name(number: int) -> str:
    """Return the name of a dtype as TensorFlow prints it, or its number if it is unknown."""
    name = name_of(number)
    if name == "?":
        return f"type {number}"
    return name + "_ref" if number > _REFERENCE else name


def number_of(dtype: str | int) -> int:
    """Return the number of a dtype that is given by its name or its number."""
    return _NUMBERS[dtype] if isinstance(dtype, str) else dtype


def bytes_of(dtype: str | int) -> int:
    """Return the size of one element in bytes, or 0 if that varies or the dtype is unknown."""
    return _SIZES.get(dtype if isinstance(dtype, str) else name_of(dtype), 0)


def _size(name: str) -> int:
    bits = "".join(filter(str.isdigit, name.partition("_")[0]))
    return max(int(bits) // 8, 1) if bits else int(name == "bool")


_SIZES = {name: _size(name) for name in _NUMBERS}
