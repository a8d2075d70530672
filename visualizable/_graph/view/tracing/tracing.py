"""This module runs a callable on example arguments, in a graph of its own."""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
from typing import Any, Callable, Iterator, Mapping, NamedTuple, Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from visualizable._source.run_strings import RunString
from visualizable._tensorflow.live import live_values
from visualizable._tensorflow.live.authors import is_their_module
from visualizable._tensorflow.live.autograph import keras_unconverted
from visualizable._tensorflow.private import EagerTensor, Function
from visualizable._tensorflow.protos.nodes import ASKED_NAME

from . import input_names, keras_inputs
from .held_state import holds_state
from .single_trace import trace_once
from .tensor_conditions import branches_on_tensor

# An error with one of these words is about something that only a traced function can do.
# Where that could not be foreseen, the function has to run again.
_NEEDS_TRACING = ("EagerTensor", "as a Python `bool`", "AutoGraph", "same graph")


class Traced(NamedTuple):
    graph: Any
    returned: Any
    function: Any = None  # On TensorFlow 1.15, the graph is taken apart once this is gone.
    target: Any = None
    # These are the arrays that were given, by their placeholder's name.
    examples: Mapping[str, Any] = {}
    has_specs: bool = False  # Some input has a shape and no value.
    keyed: frozenset[str] = frozenset()  # These placeholders are named after a dictionary's keys.
    setup: frozenset[str] = frozenset()  # These ops only gave new variables their first values.
    twins: Any = None  # These stand in for the user's `tf.function`s, and own the graph's bodies.


class CallFailed(Exception):
    """The user's callable failed on its example arguments. Its own error is the `__cause__`."""


@contextlib.contextmanager
def _users_part() -> Iterator[None]:
    """Mark what depends on the user's code and arguments. An error anywhere else is our own."""
    try:
        yield
    except Exception as error:
        raise CallFailed from error


def python_function(target: Any) -> Any:
    """Return the function beneath a `tf.function`, which would itself answer from its cache."""
    if isinstance(target, Function):
        inner = target.python_function
        return getattr(inner, "__wrapped__", inner) if _is_bound_stub(inner) else inner
    return target


def runs_eagerly(target: Any) -> bool:
    """Say whether a call of a target would now run op by op, with no graph to optimise."""
    return bool(tf.executing_eagerly()) and not isinstance(target, Function)


def _is_bound_stub(function: Any) -> bool:
    return getattr(getattr(function, "__code__", None), "co_name", "") == "bound_method_wrapper"


def own_file(target: Any) -> list[str]:
    """Return the file that defines `target` in a list, which is empty for a framework's file."""
    function = python_function(target)
    function = function.func if isinstance(function, functools.partial) else function
    thing = inspect.unwrap(function) if inspect.isroutine(function) else type(function)
    if is_their_module(getattr(thing, "__module__", None)):
        return []
    try:
        return [inspect.getfile(thing)]
    except (OSError, TypeError):
        return []


def name_of(target: Any) -> str:
    function = python_function(target)
    function = function.func if isinstance(function, functools.partial) else function
    if inspect.ismethod(function):
        return f"{type(function.__self__).__name__}.{function.__name__}"
    return str(getattr(function, "__name__", type(function).__name__))


def named_arguments(target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments by name. A keyword that is no parameter's may be a dictionary's key."""
    names = _parameter_names(python_function(target), len(args))
    by_keyword = {key if key in names else RunString(key): value for key, value in kwargs.items()}
    return {**dict(zip(names, args)), **by_keyword}


def _parameter_names(target: Any, count: int) -> list[str]:
    try:
        parameters = inspect.getfullargspec(target).args[inspect.ismethod(target) :]
    except TypeError:
        parameters = []
    spare = [f"input_{number}" if number else "input" for number in range(count)]
    return [name for name in parameters if name != "self"] + spare


def trace(target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Traced:
    inputs = _Inputs(input_names.shared_keys([*args, *kwargs.values()]))
    names = _parameter_names(python_function(target), len(args))
    with _users_part():
        stated = keras_inputs.given_names(target) if live_values.is_layer(target) else []
        args = tuple(map(inputs.specs, names, args, [stated, *[[]] * len(args)]))
        by_keyword = named_arguments(target, (), kwargs)
        kwargs = {str(name): inputs.specs(name, value) for name, value in by_keyword.items()}
    traced = _trace(target, args, kwargs)
    examples, unnamed, keyed = {}, [], set()
    placeholders = (op for op in traced.graph.get_operations() if op.type == "Placeholder")
    for op in placeholders:
        asked = op.node_def.attr[ASKED_NAME].s.decode() or op.name
        if asked in inputs.keyed:
            keyed.add(op.name)
        if asked in inputs.arrays:
            examples[op.name] = inputs.arrays.pop(asked)
        elif op.outputs[0].dtype != tf.resource:
            unnamed.append(op.name)
    # The parts of a ragged or sparse tensor cannot be given names, but they come in order.
    flat = tf.nest.flatten(args, expand_composites=True)
    eager = [part for part in flat if isinstance(part, EagerTensor)]
    parts = [part._numpy() for part in eager if part.dtype != tf.resource]
    if parts and len(parts) == len(unnamed):
        examples.update(zip(unnamed, parts))
    traced = traced._replace(target=target, examples=examples, keyed=frozenset(keyed))
    return traced._replace(has_specs=bool(unnamed))


class _Inputs:
    """This class names each example tensor, so that its placeholder can be found again."""

    def __init__(self, shared_keys: set[Any]) -> None:
        self._shared_keys = shared_keys
        self.arrays: dict[str, Any] = {}
        self.keyed: set[str] = set()  # These names come from a dictionary's keys.
        self._parameters: set[str] = set()
        self._taken: set[str] = set()

    def specs(self, parameter: str, structure: Any, stated: Sequence[str | None] = ()) -> Any:
        """Replace an argument's tensors by specs. A plain list of them takes `stated` names."""
        legal = parameter if parameter[:1].isalpha() and parameter.isascii() else "input"
        if not isinstance(legal, RunString):
            self._parameters.add(legal)
        items = structure if isinstance(structure, (list, tuple)) else [structure]
        fits = len(items) == len(stated) and not any(map(tf.nest.is_nested, items))
        if fits and not hasattr(structure, "_fields"):
            names = [name or legal for name in stated]
            self._parameters.update(filter(None, stated))
            return tf.nest.pack_sequence_as(structure, list(map(self._spec, names, items)))
        return input_names.map_named(self._spec, legal, structure, self._shared_keys)

    def _spec(self, parameter: str, value: Any) -> Any:
        if not isinstance(value, (np.ndarray, tf.Tensor, tf.TensorSpec)):
            return value
        stem = (value.name if isinstance(value, tf.TensorSpec) else None) or parameter
        numbered = (f"{stem}_{number}" if number else stem for number in itertools.count())
        name = next(candidate for candidate in numbered if candidate.lower() not in self._taken)
        self._taken.add(name.lower())
        if stem == parameter and stem not in self._parameters:
            self.keyed.add(name)
        if isinstance(value, (np.ndarray, EagerTensor)):
            self.arrays[name] = value if isinstance(value, np.ndarray) else value._numpy()
        return tf.TensorSpec(value.shape, tf.as_dtype(value.dtype).base_dtype, name)


def _trace(target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Traced:
    is_traced = isinstance(target, Function) or hasattr(target, "structured_outputs")
    # Only a traced function makes a ragged or sparse tensor of its spec.
    composite = (tf.RaggedTensorSpec, tf.SparseTensorSpec)
    is_traced |= any(isinstance(value, composite) for value in tf.nest.flatten((args, kwargs)))
    if not is_traced and not holds_state(target) and not _branches(target, args, kwargs):
        # TF1-style code makes its variables as it goes. In a plain graph they take no memory.
        try:
            return _in_plain_graph(target, args, kwargs)
        except CallFailed as failure:
            if not any(sign in str(failure.__cause__) for sign in _NEEDS_TRACING):
                raise
    signature = target.input_signature if isinstance(target, Function) else None
    if signature is not None and not args and not kwargs:
        args = tuple(signature)
    function = python_function(target)
    autograph = getattr(target, "_autograph", True) is not False
    if not inspect.isroutine(function):
        function = _calling(function)
    with _users_part(), keras_unconverted():
        once = trace_once(function, autograph, args, kwargs)
    graph = once.concrete.graph
    return Traced(graph, graph.structured_outputs, once, setup=once.setup)


def _branches(target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Say whether the target is known to branch on a tensor, given the specs of its arguments."""
    keywords = [name for name, value in kwargs.items() if isinstance(value, tf.TensorSpec)]
    return branches_on_tensor(target, [isinstance(arg, tf.TensorSpec) for arg in args], keywords)


def _calling(thing: Any) -> Callable[..., Any]:
    def model(*inputs: Any, **options: Any) -> Any:
        return thing(*inputs, **options)

    return model


def _in_plain_graph(target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Traced:
    def placeholder(value: Any) -> Any:
        is_spec = isinstance(value, tf.TensorSpec)
        return tf.placeholder(value.dtype, value.shape, value.name) if is_spec else value

    with tf.Graph().as_default() as graph, _users_part():
        args, kwargs = tf.nest.map_structure(placeholder, (args, kwargs))
        return Traced(graph, target(*args, **kwargs))
