"""This module runs a callable on example arguments, in a graph of its own."""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
from typing import Any, Callable, Iterator, Mapping, NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf

from .._source.cache import nested_code
from . import values
from .private import EagerTensor, Function, Variable

PACKAGES = ("tensorflow", "keras", "tf_keras", "sonnet")
_SEARCH_DEPTH = 5
_ASKED_NAME = "_user_specified_name"
# An error with one of these words is about something that only a traced function can do.
_NEEDS_TRACING = ("EagerTensor", "as a Python `bool`", "AutoGraph", "same graph")


class Traced(NamedTuple):
    graph: Any
    returned: Any
    function: Any = None  # On TensorFlow 1.15, the graph is taken apart once this is gone.
    target: Any = None
    # These are the arrays that were given, by their placeholder's name.
    examples: Mapping[str, Any] = {}
    has_specs: bool = False  # Some input has a shape and no value.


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


def _is_bound_stub(function: Any) -> bool:
    return getattr(getattr(function, "__code__", None), "co_name", "") == "bound_method_wrapper"


def own_file(target: Any) -> list[str]:
    """Return the file that defines `target` in a list, which is empty for a framework's file."""
    function = python_function(target)
    function = function.func if isinstance(function, functools.partial) else function
    thing = inspect.unwrap(function) if inspect.isroutine(function) else type(function)
    if (getattr(thing, "__module__", None) or "").startswith(PACKAGES):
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
    return {**dict(zip(_parameter_names(python_function(target), len(args)), args)), **kwargs}


def _parameter_names(target: Any, count: int) -> list[str]:
    try:
        parameters = inspect.getfullargspec(target).args[inspect.ismethod(target) :]
    except TypeError:
        parameters = []
    spare = [f"input_{number}" if number else "input" for number in range(count)]
    return [name for name in parameters if name != "self"] + spare


def trace(target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Traced:
    inputs = _Inputs()
    names = _parameter_names(python_function(target), len(args))
    with _users_part():
        args = tuple(map(inputs.specs, names, args))
        kwargs = {name: inputs.specs(name, value) for name, value in kwargs.items()}
    traced = _trace(target, args, kwargs)
    examples, unnamed = {}, []
    placeholders = (op for op in traced.graph.get_operations() if op.type == "Placeholder")
    for op in placeholders:
        asked = op.node_def.attr[_ASKED_NAME].s.decode() or op.name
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
    return traced._replace(target=target, examples=examples, has_specs=bool(unnamed))


class _Inputs:
    """This class names each example tensor, so that its placeholder can be found again."""

    def __init__(self) -> None:
        self.arrays: dict[str, Any] = {}
        self._taken: set[str] = set()

    def specs(self, parameter: str, structure: Any) -> Any:
        legal = parameter if parameter[:1].isalpha() and parameter.isascii() else "input"
        return tf.nest.map_structure(lambda value: self._spec(legal, value), structure)

    def _spec(self, parameter: str, value: Any) -> Any:
        if not isinstance(value, (np.ndarray, tf.Tensor, tf.TensorSpec)):
            return value
        stem = (value.name if isinstance(value, tf.TensorSpec) else None) or parameter
        numbered = (f"{stem}_{number}" if number else stem for number in itertools.count())
        name = next(candidate for candidate in numbered if candidate.lower() not in self._taken)
        self._taken.add(name.lower())
        if isinstance(value, (np.ndarray, EagerTensor)):
            self.arrays[name] = value if isinstance(value, np.ndarray) else value._numpy()
        return tf.TensorSpec(value.shape, tf.as_dtype(value.dtype).base_dtype, name)


def _trace(target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Traced:
    is_traced = isinstance(target, Function) or hasattr(target, "structured_outputs")
    if not is_traced and not _holds_state(target):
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
    traced = tf.function(function, autograph=autograph)
    # With no variable to initialise, 1.15 would still add an op for that to the user's graph.
    initialize = traced._initialize_uninitialized_variables
    traced._initialize_uninitialized_variables = lambda waiting: waiting and initialize(waiting)
    with _users_part():
        concrete = traced.get_concrete_function(*args, **kwargs)
    return Traced(concrete.graph, concrete.graph.structured_outputs, concrete)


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


def _holds_state(target: Any) -> bool:
    """Tell whether `target` reaches modules, variables or tensors that live outside it."""
    level, seen = [target], {id(target): target}
    for _ in range(_SEARCH_DEPTH):
        following = []
        for thing in level:
            if values.is_layer(thing) or issubclass(type(thing), (tf.Tensor, Variable)):
                return True
            for inner in _reachable(thing):
                if id(inner) not in seen:
                    seen[id(inner)] = inner
                    following.append(inner)
        level = following
    return False


def _reachable(thing: Any) -> Iterator[Any]:
    if inspect.isfunction(thing):
        if (thing.__module__ or "").startswith(PACKAGES):
            return
        codes = (thing.__code__, *nested_code(thing.__code__))
        used = {name for code in codes for name in code.co_names}
        yield from (thing.__globals__[name] for name in used & thing.__globals__.keys())
        yield from (*(thing.__defaults__ or ()), getattr(thing, "__wrapped__", None))
        for cell in thing.__closure__ or ():
            with contextlib.suppress(ValueError):  # The cell may not be filled yet.
                yield cell.cell_contents
    elif inspect.ismethod(thing):
        yield from (thing.__self__, thing.__func__)
    elif isinstance(thing, functools.partial):
        yield from (thing.func, *thing.args, *thing.keywords.values())
    elif isinstance(thing, (list, tuple, dict)):
        yield from list(thing.values() if isinstance(thing, dict) else thing)[:100]
    elif not (inspect.ismodule(thing) or inspect.isclass(thing)):
        yield from getattr(thing, "__dict__", {}).values()
