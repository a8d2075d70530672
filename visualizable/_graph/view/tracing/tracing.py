"""One call of a callable on example arguments, in a graph of its own."""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
import re
from typing import Any, Callable, Iterator, Mapping, NamedTuple, Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from visualizable._graph.view.facts import Box
from visualizable._source.run_strings import RunString
from visualizable._tensorflow.live import live_values
from visualizable._tensorflow.live.authors import is_their_module
from visualizable._tensorflow.live.autograph import keras_unconverted
from visualizable._tensorflow.private import EagerTensor, Function, nest
from visualizable._tensorflow.protos.nodes import ASKED_NAME
from visualizable._tensorflow.types import Graph

from . import keras_inputs
from .held_state import holds_state
from .retracing import Clones, python_of
from .single_trace import SingleTrace, trace_once
from .tensor_conditions import branches_on_tensor

# An error with one of these words is about something that only a traced function can do.
# Where that could not be foreseen, the function has to run again.
_NEEDS_TRACING = ("EagerTensor", "as a Python `bool`", "AutoGraph", "same graph")
_ILLEGAL = re.compile(r"[^A-Za-z0-9_]+")


class Traced(NamedTuple):
    """One call of a target, and the graph that it made."""

    graph: Graph
    returned: object
    # On TensorFlow 1.15, the graph is taken apart once this is gone.
    function: SingleTrace | None = None
    target: Any = None
    # These are the arrays that were given, by their placeholder's name.
    examples: Mapping[str, Any] = {}
    has_specs: bool = False  # Some input has a shape and no value.
    keyed: frozenset[str] = frozenset()  # These placeholders are named after a dictionary's keys.
    named: frozenset[str] = frozenset()  # These placeholders have the names of their specs.
    setup: frozenset[str] = frozenset()  # These ops only gave new variables their first values.
    call: Box | None = None  # This describes its arguments and results.
    clones: Clones | None = None  # They stand in for `tf.function`s, and own the graph's bodies.


class CallFailed(Exception):
    """The user's callable failed on its example arguments. Its own error is the `__cause__`."""


@contextlib.contextmanager
def _users_part() -> Iterator[None]:
    """Mark what depends on the user's code and arguments. An error anywhere else is our own."""
    try:
        yield
    except Exception as error:
        raise CallFailed from error


def python_function(target: object) -> Any:
    """Return the function beneath a `tf.function`, which would itself answer from its cache."""
    return python_of(target) if isinstance(target, Function) else target


def runs_eagerly(target: object) -> bool:
    """Say whether a call of a target would now run op by op, with no graph to optimise."""
    return bool(tf.executing_eagerly()) and not isinstance(target, Function)


def _inner_callable(target: object) -> Any:
    function = python_function(target)
    return function.func if isinstance(function, functools.partial) else function


def own_file(target: object) -> list[str]:
    """Return the file that defines `target` in a list, which is empty for a framework's file."""
    function = _inner_callable(target)
    thing = inspect.unwrap(function) if inspect.isroutine(function) else type(function)
    if is_their_module(getattr(thing, "__module__", None)):
        return []
    try:
        return [inspect.getfile(thing)]
    except (OSError, TypeError):
        return []


def name_of(target: object) -> str:
    function = _inner_callable(target)
    if inspect.ismethod(function):
        return f"{type(function.__self__).__name__}.{function.__name__}"
    return str(getattr(function, "__name__", type(function).__name__))


def named_arguments(
    target: object, args: tuple[object, ...], kwargs: dict[str, object]
) -> dict[str, object]:
    """Return the arguments by name. A keyword that is no parameter's may be a dictionary's key."""
    names = _parameter_names(target, len(args))
    by_keyword = {key if key in names else RunString(key): value for key, value in kwargs.items()}
    return {**dict(zip(names, args)), **by_keyword}


def _parameter_names(target: object, count: int) -> list[str]:
    function = python_function(target)
    try:
        parameters = inspect.getfullargspec(function).args[1 if inspect.ismethod(function) else 0 :]
    except TypeError:
        parameters = []
    spare = [f"input_{number}" if number else "input" for number in range(count)]
    return [name for name in parameters if name != "self"] + spare


def trace(target: Any, args: tuple[object, ...], kwargs: dict[str, object]) -> Traced:
    inputs = _Inputs([*args, *kwargs.values()])
    names = _parameter_names(target, len(args))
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
    return traced._replace(has_specs=bool(unnamed), named=frozenset(inputs.named))


class _Inputs:
    """Names for the example tensors, by which each one's placeholder can be found again."""

    def __init__(self, arguments: Sequence[object]) -> None:
        keys = [key for argument in arguments if isinstance(argument, Mapping) for key in argument]
        self._shared_keys = {key for key in keys if keys.count(key) > 1}
        self.arrays: dict[str, Any] = {}
        self.keyed: set[str] = set()  # These names come from a dictionary's keys.
        self.named: set[str] = set()  # These come from specs.
        self._parameters: set[str] = set()
        self._taken: set[str] = set()

    def specs(self, parameter: str, structure: object, stated: Sequence[str | None] = ()) -> object:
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
        return self._by_keys(legal, structure)

    def _by_keys(self, parameter: str, argument: object) -> object:
        """Name each tensor after its keys, so that `{"image": {"left": x}}` gives `image_left`.

        The parameter's name comes first where the key cannot stand alone, or another argument has
        it too. A tensor under no key gets only that name.
        """

        def named(path: tuple[object, ...], value: object) -> object:
            if not isinstance(argument, Mapping) and all(isinstance(step, int) for step in path):
                return self._spec(parameter, value)
            keys = _ILLEGAL.sub("_", "_".join(map(str, path))).strip("_")
            stands_alone = keys[:1].isalpha() and path[0] not in self._shared_keys
            return self._spec(keys if stands_alone else f"{parameter}_{keys}".rstrip("_"), value)

        return nest.map_structure_with_tuple_paths(named, argument)

    def _spec(self, parameter: str, value: Any) -> object:
        if not isinstance(value, (np.ndarray, tf.Tensor, tf.TensorSpec)):
            return value
        stem = (value.name if isinstance(value, tf.TensorSpec) else None) or parameter
        numbered = (f"{stem}_{number}" if number else stem for number in itertools.count())
        name = next(candidate for candidate in numbered if candidate.lower() not in self._taken)
        self._taken.add(name.lower())
        if isinstance(value, tf.TensorSpec) and value.name:
            self.named.add(name)
        if stem == parameter and stem not in self._parameters:
            self.keyed.add(name)
        if isinstance(value, (np.ndarray, EagerTensor)):
            self.arrays[name] = value if isinstance(value, np.ndarray) else value._numpy()
        return tf.TensorSpec(value.shape, tf.as_dtype(value.dtype).base_dtype, name)


def _trace(target: Any, args: tuple[object, ...], kwargs: dict[str, object]) -> Traced:
    is_traced = isinstance(target, Function) or hasattr(target, "structured_outputs")
    # Only a traced function makes a ragged or sparse tensor of its spec.
    composite = (tf.RaggedTensorSpec, tf.SparseTensorSpec)
    is_traced |= any(isinstance(value, composite) for value in tf.nest.flatten((args, kwargs)))
    if not is_traced and not holds_state(target) and not branches_on_tensor(target, args, kwargs):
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


def _calling(thing: Callable[..., object]) -> Callable[..., object]:
    def model(*inputs: object, **options: object) -> object:
        return thing(*inputs, **options)

    return model


def _in_plain_graph(
    target: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]
) -> Traced:
    def placeholder(value: Any) -> object:
        is_spec = isinstance(value, tf.TensorSpec)
        return tf.placeholder(value.dtype, value.shape, value.name) if is_spec else value

    with tf.Graph().as_default() as graph, _users_part():
        args, kwargs = tf.nest.map_structure(placeholder, (args, kwargs))
        return Traced(graph, target(*args, **kwargs))
