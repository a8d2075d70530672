"""What an execution was given, read without running or changing anything."""

from __future__ import annotations

import math
import sys
from itertools import islice
from typing import Iterator, Mapping, Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from visualizable._source.compiled.frame_locals import read_locals, with_callers
from visualizable._tensorflow.protos import op_defs, op_kinds
from visualizable._tensorflow.types import Dataset, Tensor

_MOST_SIZES = 8
_CALLING = ("__call__", "fit", "evaluate", "predict")  # These hold a function's iterator.
_REGROUPING = ("batch", "flat", "interleave", "window")  # Such a stage makes other batches.
_SEARCH = 40  # The iterator is looked for in this many frames around its execution.


def is_plain(tensor: Tensor) -> bool:
    """Tell whether a tensor holds values, unlike the handle of a variable or of a dataset."""
    return tensor.dtype not in (tf.resource, tf.variant)


def shape_of(value: object) -> tuple[int, ...]:
    """Return the shape of an array, of an eager tensor or of a Python value."""
    return tuple(map(int, value.shape if hasattr(value, "shape") else np.asarray(value).shape))


def setting_in(tensor: Tensor, value: object) -> object:
    """Return a fed value if it is a scalar or a shape, and None if it is the user's data."""
    shape, dtype = shape_of(value), tensor.dtype
    if shape:
        is_short = dtype.is_integer and len(shape) == 1 and shape[0] <= _MOST_SIZES
        return np.asarray(value).tolist() if is_short and _is_used_as_shape(tensor) else None
    if not (dtype.is_bool or dtype.is_integer or dtype.is_floating):
        return None
    scalar = np.asarray(value)
    number = float(scalar) if dtype.is_floating else scalar.item()
    return number if math.isfinite(number) else None


def _is_used_as_shape(tensor: Tensor) -> bool:
    """Tell whether some op takes a tensor as an argument that its definition calls a shape."""
    for user in tensor.consumers():
        arguments = getattr(op_defs.definition(user.type), "input_arg", ())
        pairs = zip(arguments, user.inputs) if len(arguments) == len(user.inputs) else ()
        if any(given is tensor and argument.name.endswith("shape") for argument, given in pairs):
            return True
        if user.type in op_kinds.HANDS_ON_FEED and _is_used_as_shape(user.outputs[0]):
            return True
    return False


def batch_size_behind(inputs: Sequence[object]) -> int | None:
    """Return the batch size of the iterator that this thread is giving a function, if stated."""
    handles = set(map(id, inputs))
    for frame in islice(with_callers(sys._getframe(1)), _SEARCH):
        if frame.f_code.co_name in _CALLING:
            for size in _stated_sizes(read_locals(frame), handles):
                if size is not None:
                    return int(size)
    return None


def _stated_sizes(variables: Mapping[str, object], handles: set[int]) -> Iterator[int | None]:
    """Yield what a frame's iterators and Keras's data handlers say of the batch size."""
    given = variables.get("args")
    for argument in given if isinstance(given, tuple) else ():
        state = vars(argument) if _is_iterator(argument) else {}
        if id(state.get("_iterator_resource")) in handles:
            yield _last_batching(state.get("_dataset"))
    adapter = getattr(variables.get("data_handler"), "_adapter", None)
    if adapter is not None:
        yield adapter.batch_size()


def _is_iterator(value: object) -> bool:
    return type(value).__name__ in ("OwnedIterator", "IteratorV2")


def _last_batching(dataset: Dataset | None) -> int | None:
    """Return the size of a dataset's last `batch`, unless a later stage may have undone it."""
    while dataset is not None:
        if type(dataset).__name__ == "DatasetV1Adapter":
            dataset = dataset._dataset
        if hasattr(dataset, "_batch_size"):
            size: int | None = tf.get_static_value(dataset._batch_size)
            return size
        earlier = dataset._inputs()
        regroups = any(word in type(dataset).__name__.lower() for word in _REGROUPING)
        dataset = earlier[0] if earlier and not regroups else None
    return None
