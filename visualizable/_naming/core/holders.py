"""Finds the attribute or variable in which the user's code keeps a Keras layer."""

from __future__ import annotations

from types import FrameType
from typing import Iterator, Mapping

from visualizable._naming.core.tracking.instances import self_in
from visualizable._source.compiled.bytecode import parameters
from visualizable._source.compiled.frame_locals import read_locals
from visualizable._source.places import Place
from visualizable._source.run_strings import RunString
from visualizable._tensorflow.keras import keras_frames
from visualizable._tensorflow.keras.plain_data import unproxied

from .spelling import spell

# Keras keeps lists of a model's layers under these attributes.
_KERAS_LISTS = {"_layers", "_self_tracked_trackables", "_operations", "_operations_by_depth"}
_KERAS_LISTS |= {"_input_layers", "_output_layers", "_layer_call_argspecs", "_functional"}
_DEEPEST_LIST = 3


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
