"""The variables that a program's steps use, read without adding an op."""

from __future__ import annotations

import abc
import weakref
from collections import ChainMap
from typing import Any, Callable, Dict, Hashable, Iterator, NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf

from visualizable._tensorflow import private
from visualizable._tensorflow.hooks.executions import Execution, Signature
from visualizable._tensorflow.live import user_state
from visualizable._tensorflow.live.graph_names import op_of
from visualizable._tensorflow.protos import effects, graph_variables

Values = Dict[Hashable, Any]  # These are the variables' arrays, by the keys of a `StepState`.


class StepState(abc.ABC):
    """Stands for the variables of one session, or of eager execution."""

    def __init__(self) -> None:
        self._keys: weakref.WeakKeyDictionary[Signature, dict[str, Hashable]]
        self._keys = weakref.WeakKeyDictionary()

    def knows(self, execution: Execution) -> bool:
        """Say whether `read` covers the variables of an execution."""
        return execution.signature in self._keys

    def keys_of(self, signature: Signature) -> dict[str, Hashable]:
        """Return the key of each of a signature's variables, by the live name of its op."""
        return self._keys[signature]

    def holders(self, key: Hashable) -> Iterator[tuple[Any, str]]:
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

    def __init__(self, session: Any) -> None:
        super().__init__()
        self._session = session
        self._reads: dict[str, Any] = {}
        self._reader: Callable[[], dict[str, Any]] = dict

    def add(self, execution: Execution) -> None:
        signature = execution.signature
        ops = effects.needed_ops(signature.graph, signature.fetches, signature.feeds)
        variables = [op for op in ops if op.type in graph_variables.VARIABLE_OPS]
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
        self._variables: weakref.WeakKeyDictionary[Signature, dict[int, _Readable]]
        self._variables = weakref.WeakKeyDictionary()

    def knows(self, execution: Execution) -> bool:
        signature, values = execution.signature, execution.values
        return super().knows(execution) and all(
            self._keys[signature][op_of(signature.feeds[at])] == id(values[at])
            for at in signature.passed
        )

    def add(self, execution: Execution) -> None:
        signature, values = execution.signature, execution.values
        used = graph_variables.used_by(signature.graph)
        parts = (part for variable in used for part in effects.components(variable))
        known = [_Readable(values[at], dtype, None) for at, dtype in signature.passed.items()] + [
            _Readable(part._handle, getattr(part, "true_dtype", part._dtype), part)
            for part in parts
            if hasattr(part, "_handle")
        ]
        by_handle = {id(variable.handle): variable for variable in known}
        handles = zip(map(op_of, signature.feeds), map(id, values))
        keys = {name: key for name, key in handles if key in by_handle}
        self._variables[signature] = {key: by_handle[key] for key in keys.values()}
        self._keys[signature] = dict(keys.items())

    def key_of(self, variable: Any) -> int | None:
        """Return a variable's key, or None if `read` does not cover it."""
        key = id(getattr(variable, "_handle", None))
        return key if any(key in variables for variables in self._variables.values()) else None

    def read(self) -> Values:
        return {
            key: tf.raw_ops.ReadVariableOp(resource=handle, dtype=dtype).numpy()
            for key, (handle, dtype, _) in dict(ChainMap(*self._variables.values())).items()
        }


class _Readable(NamedTuple):
    handle: Any
    dtype: Any
    variable: Any  # TensorFlow 1.15 frees the value along with this object, where it is known.


def is_resource(value: Any) -> bool:
    """Say whether a value of an execution is a handle, such as a variable's, and holds no data."""
    return isinstance(value, private.EagerTensor) and value._datatype_enum() in effects.NO_VALUE


def kept(value: Any) -> Any:
    """Return a value of an execution in a form that no later code can change."""
    return value if isinstance(value, private.EagerTensor) else np.array(value)


def as_array(value: Any) -> Any:
    """Return a value of an execution as an array, without a copy where that is possible."""
    return np.asarray(value._numpy() if isinstance(value, private.EagerTensor) else value)


def has_floats(value: Any) -> bool:
    """Say whether a result is of a type that has NaNs."""
    name = getattr(getattr(value, "dtype", None), "name", "")
    return "float" in name or "complex" in name


def size_of(value: Any) -> int:
    """Return about how many bytes a value of an execution takes."""
    if isinstance(value, private.EagerTensor):
        return 0 if is_resource(value) else int(value._num_elements() * value.dtype.size)
    return int(value.nbytes + (sum(map(len, value.flat)) if value.dtype == object else 0))


def is_remote(session: Any) -> bool:
    """Say whether a session runs on a cluster, where other workers may write its variables."""
    return bool(session is not None and session.sess_str)
