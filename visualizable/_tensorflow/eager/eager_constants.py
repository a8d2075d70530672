"""Which of the values that eager ops were given belong to their graph, and which are its data."""

from __future__ import annotations

import re
from typing import Any, Iterable, Iterator, Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from visualizable._base.walks import reach
from visualizable._source.compiled.literals import strings_at, strings_in
from visualizable._tensorflow import private
from visualizable._tensorflow.live.authors import OWN_CODE
from visualizable._tensorflow.protos import op_defs, op_kinds
from visualizable._tensorflow.types import AttrValue

from . import op_frames
from .eager_ops import CALL, CONSTANT, EagerOp, EagerPort

_MOST_ELEMENTS = 128  # TensorFlow captures a larger tensor as an input, and not as a constant.
_LARGEST_ARRAY = 2**16  # An array with more elements is always an input.
# An input with one of these names or types says how to compute, and so must be known beforehand.
_SETTING = re.compile(
    r"T(idx|shape|perm|paddings|multiples|len|axis|dim|block_shape|crops)|Index|index_type"
    r"|.*(shape|sizes?|axis|dims?)"
)
_MAKES_SETTING = ("ConcatV2", "Pack", "Cast", "Identity", "AddV2", "Sub", "Mul", "FloorDiv", "Prod")
_WORD = re.compile(rb"[0-9A-Za-z\x80-\xff]")


class Constants:
    """The outputs that are constants in the graph of some ops, unless those ops compute them.

    A string or a collection of numbers is one only if the code spells it out, or if it is a setting
    such as a shape. If it `keeps_arrays`, other numbers are too, unless they are from outside.
    """

    def __init__(self, ops: Sequence[EagerOp], keeps_arrays: bool) -> None:
        self._own, self._keeps_arrays = set(ops), keeps_arrays
        self._settings = reach((port for op in ops for port in _settings_of(op)), self._parts_of)
        self._read_forward = {port for op in ops if not op.is_gradient for port in op.inputs}

    def _parts_of(self, setting: EagerPort) -> Sequence[EagerPort]:
        op = setting[0]
        return op.inputs if op in self._own and op.type in _MAKES_SETTING else ()

    def __contains__(self, port: EagerPort) -> bool:
        op, number = port
        if number not in op.values:
            return False
        value = as_array(op.values[number])
        if value.dtype == object and not are_spelled(value.flat, op):
            return False
        if value.size <= _MOST_ELEMENTS and (port in self._settings or op.is_nameless):
            return self._keeps_arrays or not self.is_data(port)
        if op.is_nameless and port not in self._read_forward and _is_zeros(value):
            return True  # A tape has cached these for an output that has no gradient.
        if op.type != CONSTANT or value.size > _LARGEST_ARRAY:
            return False
        if op.array is not None:
            if self._keeps_arrays or op.array != "new":
                return op.array == "new"
            return _is_like_setting(value) and not (op.labels or self.is_data(port))
        return op.step is None or op in self._own or not value.ndim

    def is_data(self, port: EagerPort) -> bool:
        """Say whether an output has several numbers that only the run has given it."""
        op, value = port[0], as_array(port[0].values[port[1]])
        if value.dtype == object or (op.type == CONSTANT and op.array is None):
            return False
        if value.size <= _MOST_ELEMENTS and port in self._settings:
            return False
        # A tape caches shapes, and Keras computes axes.
        is_internal = port not in self._read_forward or (op.type == CONSTANT and op.is_nameless)
        if is_internal and _is_like_setting(value):
            return False
        return value.size > 1 and not (value == value.flat[0]).all()


def _is_like_setting(value: np.ndarray) -> bool:
    """Say whether a value is a few integers, as TensorFlow's own shapes and axes are."""
    return value.dtype.kind == "i" and value.size <= 8


def are_spelled(texts: Iterable[bytes], op: EagerOp) -> bool:
    """Say whether an op's statement has some strings, or the library functions that it calls.

    Any other string of the user's may be a secret. Mere punctuation tells nothing.
    """
    spelled: set[bytes] = set()
    for code, line in op_frames.code_lines(op.site):
        if code.co_filename in OWN_CODE or code.co_name == "<module>":
            spelled |= strings_at(code, line)
            break
        spelled |= strings_in(code)
    return all(text in spelled or not _WORD.search(text) for text in texts)


def hide_text(attrs: dict[str, AttrValue], op: EagerOp) -> None:
    """Leave out of an op's attributes the text that its code does not spell out."""
    for name, attr in attrs.items():
        if not op_kinds.FREE_TEXT.fullmatch(name):
            continue
        for at, text in enumerate(attr.list.s):
            attr.list.s[at] = text if are_spelled([text], op) else b"key %d" % at
        if not are_spelled([attr.s], op):
            mark = attrs["placeholder"].s if "placeholder" in attrs else b"{}"
            parts = attr.s.split(mark) if name == "template" else [attr.s]
            attr.s = mark.join(part if are_spelled([part], op) else b"..." for part in parts)


def _settings_of(op: EagerOp) -> Iterator[EagerPort]:
    """Yield the inputs of an op that are shapes, axes or the like."""
    definition = None if op.type == CALL else op_defs.definition(op.type)
    arguments = list(definition.input_arg) if definition else []
    for argument, port in zip(arguments[::-1], op.inputs[::-1]):  # A list comes before those.
        if _SETTING.fullmatch(argument.type_attr) or _SETTING.fullmatch(argument.name):
            yield port


def attributes_of(tensor: Any) -> dict[str, AttrValue]:
    """Return the attributes of the op that is a constant with an eager tensor's value."""
    value = as_array(tensor)
    stored = value.flat[0] if value.size > _MOST_ELEMENTS and _is_zeros(value) else value
    proto = tf.make_tensor_proto(stored, tensor.dtype, value.shape)
    return {"value": tf.AttrValue(tensor=proto), "dtype": tf.AttrValue(type=proto.dtype)}


def _is_zeros(value: np.ndarray) -> bool:
    return value.dtype != object and not value.any()


def as_array(value: Any) -> np.ndarray:
    """Return the value of an eager tensor, whose memory the array may share."""
    array = value._numpy() if isinstance(value, private.EagerTensor) else value
    return np.asarray(array, object if isinstance(array, bytes) else None)
