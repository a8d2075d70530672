"""The Python names of the variables and tensors that a traced function takes from outside."""

from __future__ import annotations

import functools
import weakref
from itertools import chain, islice
from types import FrameType
from typing import Any, Callable, Iterable, Iterator, Mapping, Sequence

from visualizable._naming.core.holders import Held, held_in
from visualizable._naming.core.spelling import spell
from visualizable._naming.core.tracking.instances import Instance, instance_of, self_in
from visualizable._source.compiled.frame_locals import read_locals, with_callers
from visualizable._source.run_strings import RunString
from visualizable._tensorflow.keras import keras_frames
from visualizable._tensorflow.live import autograph, frames, live_values, variable_objects

Read = Callable[[FrameType], Mapping[str, Any]]
_READ_EXACTLY: Read = functools.partial(read_locals, exactly=True)
_CAPTURE_DEPTH = 16  # `FuncGraph.capture` is within this many frames of the op that it makes.
# What a branch or an inner function captures, its caller captures later, at no line that names it.
_last_names: weakref.WeakKeyDictionary[Instance, str] = weakref.WeakKeyDictionary()


def captured_by(frame: FrameType) -> object:
    """Return the outside tensor for which `frame` is making an op, or None if it is for none."""
    for caller in islice(with_callers(frame), _CAPTURE_DEPTH):
        if caller.f_code is frames.CAPTURE:
            return caller.f_locals["tensor"]
    return None


def is_outside(tensor: object) -> bool:
    """Say whether a tensor is of no traced function, and so is no argument of a branch or loop."""
    op = live_values.op_of(tensor)
    return op is None or not op.graph.building_function


def nearest_caller(frame: FrameType) -> list[FrameType]:
    """List the frame that called TensorFlow on the way to `frame`, if that is one of Keras."""
    outside = (caller for caller in with_callers(frame) if not frames.is_library(caller.f_code))
    return [caller for caller in islice(outside, 1) if keras_frames.is_keras(caller)]


def name_of_capture(
    tensor: object, running: Sequence[FrameType], read: Read = _READ_EXACTLY
) -> str | None:
    """Return what the `running` functions, innermost first, call a tensor or its variable."""
    identity = variable_objects.identity_behind(tensor)
    words = {word for frame in running for word in frame.f_code.co_names}
    for held in held_in(_variables_of(running, read, lasting=True), words):
        if variable_objects.identity_behind(held.value) == identity:
            others = held_in(_variables_of(running, read, lasting=True), words)
            return _remembered(tensor, _told_apart(held, others, running))
    for held in held_in(_variables_of(running[::-1], read, lasting=False), words):
        if variable_objects.identity_behind(held.value) == identity:
            return _last_names.get(instance_of(tensor)) or spell(held.name)
    return _last_names.get(instance_of(tensor))


def _told_apart(held: Held, others: Iterable[Held], running: Sequence[FrameType]) -> str:
    """Put a dictionary's name before a key that another has too, if the code spells out both."""
    keys = [name for name in (held.outer, held.name) if isinstance(name, RunString)]
    if not isinstance(held.name, RunString) or not all(map(str.isidentifier, keys)):
        return held.name
    written = {text for frame in running for text in frame.f_code.co_consts if type(text) is str}
    namesakes = (other for other in others if other.name == held.name)
    is_shared = written.issuperset(keys) and any(one.value is not held.value for one in namesakes)
    return f"{held.outer}_{held.name}" if is_shared else held.name


def _remembered(tensor: object, name: str) -> str:
    _last_names[instance_of(tensor)] = spell(name)
    return spell(name)


def _variables_of(
    running: Sequence[FrameType], read: Read, lasting: bool
) -> Iterator[tuple[str, object]]:
    """Yield the globals, closures and instances that some functions use, or else their locals.

    A parameter or a loop's variable only passes a value on, and so says less of it.
    """
    for frame in running:
        code, local = frame.f_code, read(frame)
        conversion = autograph.conversion_of(code)
        # To a branch that AutoGraph made a function of, the locals around it are closures.
        outer = () if autograph.is_block(code) else code.co_freevars
        found = chain(
            ((name, frame.f_globals.get(name)) for name in code.co_names),
            ((name, local.get(name)) for name in outer),
            [("self", self_in(code, local))],
        )
        for name, value in found if lasting else local.items():
            if name == "self" or conversion is None or conversion.is_users(name):
                yield name, value
