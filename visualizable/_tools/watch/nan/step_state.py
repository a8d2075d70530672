"""The variables that a program's steps use, read without adding an op."""

from __future__ import annotations

import abc
from collections import ChainMap
from typing import Callable, Dict, Hashable, Iterator, NamedTuple, Union
from weakref import WeakKeyDictionary

import numpy as np
import tensorflow.compat.v1 as tf

from visualizable._tensorflow import private
from visualizable._tensorflow.hooks.executions import Execution, Signature
from visualizable._tensorflow.live import effects, user_state, variable_objects
from visualizable._tensorflow.protos import dtypes, op_kinds
from visualizable._tensorflow.protos.tensor_names import op_of
from visualizable._tensorflow.types import DType, Graph, Session, Tensor, Variable

Value = Union[np.ndarray, Tensor]  # A function's inputs and results are eager tensors.
Values = Dict[Hashable, np.ndarray]  # the variables' arrays, by the keys of a `StepState`


class StepState(abc.ABC):
    """Stands for the variables of one session, or of eager execution."""

    def __init__(self) -> None:
        self._keys: WeakKeyDictionary[Signature, dict[str, Hashable]] = WeakKeyDictionary()

    def knows(self, execution: Execution) -> bool:
        """Say whether `read` covers the variables of an execution."""
        return execution.signature in self._keys

    def keys_of(self, signature: Signature) -> dict[str, Hashable]:
        """Return the key of each of a signature's variables, by the live name of its op."""
        return self._keys[signature]

    def holders(self, key: Hashable) -> Iterator[tuple[Graph, str]]:
        """Yield each graph that uses a variable, with the live name of its op there."""
        for signature, keys in list(self._keys.items()):
            graph = signature.graph
            yield from ((graph, name) for name in keys if keys[name] == key and graph is not None)

    @abc.abstractmethod
    def add(self, execution: Execution) -> None:
        """Have `read` cover the variables that an execution uses, in place of its signature's."""

    @abc.abstractmethod
    def read(self) -> Values:
        """Return a copy of each variable that has a value."""


class SessionState(StepState):
    """Reads a session's variables through tensors that its graph has already."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._reads: dict[str, Tensor | None] = {}
        self._reader: Callable[[], dict[str, np.ndarray]] = dict

    def add(self, execution: Execution) -> None:
        signature = execution.signature
        ops = effects.needed_ops(signature.graph, signature.fetches, signature.feeds)
        variables = [op for op in ops if op.type in op_kinds.VARIABLES]
        variables.sort(key=lambda op: op._id)
        self._reads.update({op.name: user_state.existing_read(op) for op in variables})
        self._keys[signature] = {op.name: op.name for op in variables}
        self._reader = user_state.reader(self._session, self._reads)

    def read(self) -> Values:
        return dict(self._reader().items())


class EagerState(StepState):
    """Reads the variables that functions capture or are given, for as long as those live."""

    def __init__(self) -> None:
        super().__init__()
        self._variables: WeakKeyDictionary[Signature, dict[int, _Readable]] = WeakKeyDictionary()

    def knows(self, execution: Execution) -> bool:
        signature, values = execution.signature, execution.values
        return super().knows(execution) and all(
            self._keys[signature][op_of(signature.feeds[at])] == id(values[at])
            for at in signature.passed
        )

    def add(self, execution: Execution) -> None:
        signature, values = execution.signature, execution.values
        used = variable_objects.used_by(signature.graph)
        parts = (part for variable in used for part in effects.components(variable))
        known = [_Readable(values[at], dtype, None) for at, dtype in signature.passed.items()] + [
            _Readable(part._handle, getattr(part, "true_dtype", None) or part._dtype, part)
            for part in parts
            if hasattr(part, "_handle")
        ]
        by_handle = {id(variable.handle): variable for variable in known}
        handles = zip(map(op_of, signature.feeds), map(id, values))
        keys = {name: key for name, key in handles if key in by_handle}
        self._variables[signature] = {key: by_handle[key] for key in keys.values()}
        self._keys[signature] = dict(keys.items())

    def key_of(self, variable: Variable | None) -> int | None:
        """Return a variable's key, or None if `read` does not cover it."""
        key = id(getattr(variable, "_handle", None))
        is_known = self._variables and any(key in known for known in self._variables.values())
        return key if is_known else None

    def read(self) -> Values:
        return {
            key: tf.raw_ops.ReadVariableOp(resource=handle, dtype=dtype).numpy()
            for key, (handle, dtype, _) in dict(ChainMap(*self._variables.values())).items()
        }


class _Readable(NamedTuple):
    handle: Tensor
    dtype: DType
    variable: Variable | None  # TensorFlow 1.15 frees the value along with this object.


def is_resource(value: object) -> bool:
    """Say whether a value of an execution is a handle, such as a variable's, and holds no data."""
    return isinstance(value, private.EagerTensor) and value._datatype_enum() in dtypes.NO_VALUE


def kept(value: object) -> Value:
    """Return a value of an execution in a form that no later code can change."""
    return value if isinstance(value, private.EagerTensor) else np.array(value)


def as_array(value: object) -> np.ndarray:
    """Return a value of an execution as an array, without a copy where that is possible."""
    return np.asarray(value._numpy() if isinstance(value, private.EagerTensor) else value)


def has_floats(value: object) -> bool:
    """Say whether a result is of a type that has NaNs."""
    name = getattr(getattr(value, "dtype", None), "name", "")
    return "float" in name or "complex" in name


def size_of(value: Value) -> int:
    """Return about how many bytes a value of an execution takes."""
    if isinstance(value, private.EagerTensor):
        return 0 if is_resource(value) else int(value._num_elements() * value.dtype.size)
    array = np.asarray(value)
    return int(array.nbytes + (sum(map(len, array.flat)) if array.dtype == object else 0))
