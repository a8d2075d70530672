"""Finds the attribute or variable in which the user's code keeps a Keras layer or a tensor."""

from __future__ import annotations

from collections import deque
from itertools import islice
from types import FrameType, FunctionType, ModuleType
from typing import Any, Collection, Iterable, Iterator, Mapping, NamedTuple

import numpy as np

from visualizable._naming.core.tracking.instances import self_in
from visualizable._source import passive
from visualizable._source.compiled.bytecode import parameters
from visualizable._source.compiled.frame_locals import read_locals
from visualizable._source.places import Place
from visualizable._source.run_strings import RunString
from visualizable._tensorflow.keras import keras_frames
from visualizable._tensorflow.keras.plain_data import unproxied
from visualizable._tensorflow.live import authors
from visualizable._tensorflow.private import EagerTensor

from .spelling import spell

# Keras keeps lists of a model's layers under these attributes.
_KERAS_LISTS = {"_layers", "_self_tracked_trackables", "_operations", "_operations_by_depth"}
_KERAS_LISTS |= {"_input_layers", "_output_layers", "_layer_call_argspecs", "_functional"}
_DEEPEST_LIST = 3
_WIDEST, _MOST_HELD = 1000, 5000  # No more are looked at, of one container's items and of all.


class Held(NamedTuple):
    """A value, with what the code calls it and the variable that it is reached from."""

    name: str
    value: object
    variable: str
    outer: str = ""  # This is what the code calls the container or object that holds it.


def held_in(variables: Iterable[tuple[str, object]], attributes: Collection[str]) -> Iterator[Held]:
    """Yield some variables and then what they hold, nearest first. None of the user's code runs.

    An item is `weights_2` or has its key's name. Of an object, only these `attributes` count.
    """
    waiting = deque(Held(name, value, name) for name, value in variables)
    seen: set[int] = set()
    left = _MOST_HELD
    while waiting:
        held = waiting.popleft()
        if held.name.strip("_"):
            yield held
        if left > 0 and id(held.value) not in seen:
            seen.add(id(held.value))
            parts = list(islice(_parts_of(held.name, held.value, attributes), _WIDEST))
            inner = (part for part in parts if not _is_data(part[1]))
            waiting.extend(Held(*part, held.variable, held.name) for part in inner)
            left -= len(parts)


def _parts_of(
    name: str, value: object, attributes: Collection[str]
) -> Iterator[tuple[str, object]]:
    """Yield what a container or an object holds."""
    if _is_data(value) or passive.is_a(value, EagerTensor, np.ndarray, np.generic):
        return
    if passive.is_a(value, type):
        yield from _of_class(value, attributes)
        return
    if passive.is_a(value, list) and authors.is_theirs(value):
        value = passive.attribute(value, "_storage") or value  # A module tracks its lists so.
    value = unproxied(value)
    if passive.is_a(value, dict):
        for key, item in list(islice(dict.items(value), _WIDEST)):
            spelled = key if type(key) is str else f"{name}_{key}" if type(key) is int else None
            yield RunString(spelled) if spelled else name, item
    elif passive.is_a(value, list):
        yield from _numbered(name, list.__iter__(value))
    elif passive.is_a(value, tuple):
        fields = passive.entries_of(value)
        yield from fields.items() if fields else _numbered(name, tuple.__iter__(value))
    elif attributes and (not passive.is_a(value, ModuleType) or authors.is_users(value)):
        yield from (entry for entry in passive.state_of(value).items() if entry[0] in attributes)
        yield from _of_class(type(value), attributes)


def _of_class(kind: Any, attributes: Collection[str]) -> Iterator[tuple[str, object]]:
    """Yield what a class of the user's, or one of its bases, has under these attributes."""
    for base in filter(authors.is_users, kind.__mro__ if attributes else ()):
        for name, member in list(vars(base).items()):
            if name in attributes and not passive.is_a(member, FunctionType):
                yield name, member


def _numbered(name: str, items: Iterable[object]) -> Iterator[tuple[str, object]]:
    return ((type(name)(f"{name}_{number}"), item) for number, item in enumerate(items))


def _is_data(value: object) -> bool:
    return value is None or passive.is_a(value, int, float, str, bytes)


def attribute_holding(owner: object, layer: object) -> str | None:
    """Return `up` for `self.up`, `blocks_2` for `self.blocks[2]`, and a dictionary's key."""
    if owner is None or keras_frames.is_built_in(owner):
        return None
    attributes = [
        (name, value)
        for name, value in getattr(owner, "__dict__", {}).items()
        if name not in _KERAS_LISTS and "checkpoint" not in name and "_dependenc" not in name
    ]
    direct = (name for name, value in attributes if value is layer)
    listed = (found for name, value in attributes for found in _within(name, value, layer, 0))
    name = next(direct, None) or next(listed, None)
    return spell(name) if name and name.strip("_") else None


def _within(name: str, value: object, layer: object, depth: int) -> Iterator[str]:
    """Yield the name of each place in nested lists and dictionaries that holds `layer`."""
    if value is layer:
        yield name
    elif depth < _DEEPEST_LIST and isinstance(value, dict):
        for key, item in list(unproxied(value).items()):
            spelled = key if type(key) is str else f"{name}_{key}" if type(key) is int else name
            inner = name if spelled is name else RunString(spelled)
            yield from _within(inner, item, layer, depth + 1)
    elif depth < _DEEPEST_LIST and isinstance(value, (list, tuple)):
        for number, item in enumerate(value[:1000]):
            yield from _within(type(name)(f"{name}_{number}"), item, layer, depth + 1)


def holder_in(frame: FrameType, place: Place, layer: object) -> str | None:
    """Return what a frame calls a layer. A parameter or a loop's variable only passes it on."""
    code, local = frame.f_code, read_locals(frame)
    attribute = attribute_holding(local.get("self", self_in(code, local)), layer)
    passing = parameters(code) | {target.name for loop in place.loops for target in loop.variables}
    if attribute or any(local.get(name) is layer for name in passing):
        return attribute
    used = {name: frame.f_globals.get(name) for name in code.co_names}
    return _name_of(layer, local) or _name_of(layer, used)


def _name_of(layer: object, variables: Mapping[str, object]) -> str | None:
    names = [name for name, value in list(variables.items()) if value is layer and name != "self"]
    return next((spell(name) for name in names if name.strip("_0123456789")), None)
