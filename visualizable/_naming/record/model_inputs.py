"""Notes which input of a Keras model each argument of a traced function is fed to."""

from __future__ import annotations

import enum
from types import FrameType
from typing import Dict, Iterable, NamedTuple, Tuple

from visualizable._naming.core import wiring
from visualizable._naming.core.holders import held_in
from visualizable._naming.core.spelling import spell, stem
from visualizable._naming.core.tracking.calls import Expression
from visualizable._naming.core.tracking.instances import instance_of
from visualizable._source.compiled.frame_locals import read_locals
from visualizable._source.run_strings import RunString
from visualizable._tensorflow.keras import keras_frames, keras_symbols
from visualizable._tensorflow.keras.keras_symbols import Feed
from visualizable._tensorflow.live import live_values
from visualizable._tensorflow.live.live_values import OpKey
from visualizable._tensorflow.types import KerasLayer


class Evidence(enum.IntEnum):
    """Says where an input's name comes from. The first is the best."""

    MODEL = enum.auto()  # It is the `keras.Input` of the model that Keras runs.
    STEP = enum.auto()  # It is a variable of `train_step`, or a parameter of the model's `call`.
    INNER_MODEL = enum.auto()  # It is the `keras.Input` of a model that such a step calls.


class ModelInput(NamedTuple):
    """Says what one tensor that comes into the graph is to the model."""

    evidence: Evidence
    name: str
    expression: Expression | None = None  # This made the `keras.Input`.
    made_up: str | None = None  # Keras gave the input this name.


ModelInputs = Dict[Tuple[OpKey, int], ModelInput]  # A key is an op and one of its outputs.


class InputFollower:
    """Fills in the inputs of one graph, if Keras and not the user's own function takes them."""

    def __init__(self, inputs: ModelInputs) -> None:
        self._inputs = inputs
        self._waiting: Evidence | None = None  # The model that has just begun is such evidence.
        self._is_sequential = False

    def began(self, layer: KerasLayer, frame: FrameType, is_own: bool) -> None:
        """Note that an outermost layer runs. `is_own` says that the user's code calls it."""
        self._is_sequential = keras_frames.is_sequential(layer)
        step = keras_symbols.running_step(frame)
        if step is None:
            self._waiting = None if is_own else Evidence.MODEL
            return
        local = read_locals(step, exactly=True)
        self._waiting = Evidence.MODEL if local["self"] is layer else Evidence.INNER_MODEL
        is_stock = keras_frames.is_keras(step)
        for name, value, variable, _ in held_in(local.items(), ()):
            is_key = isinstance(name, RunString)
            if is_stock and variable == "x" and not is_key and stem(name) == "x":
                name = keras_symbols.first_parameter(layer) + name[1:]
            elif is_stock and variable != "x":
                name, is_key = variable if is_key else name, False  # A label's key is an output's.
            if is_key or variable != "data":
                self._claim(live_values.port_key(value), ModelInput(Evidence.STEP, spell(name)))

    def ran_node(self, frames: Iterable[FrameType]) -> None:
        """Note that the outermost layer runs one of its nodes in some frames, innermost first."""
        evidence, self._waiting = self._waiting, None
        for feed in keras_symbols.feeds(frames) if evidence else ():
            making, name = wiring.making_of(feed.layer), _name_of(feed, self._is_sequential)
            if evidence and name:
                expression = making.wiring.expression if making and making.is_direct else None
                for suffix, part in keras_symbols.parts_as_given(feed.value):
                    label = spell(type(name)(name + suffix))
                    found = ModelInput(evidence, label, expression, feed.layer.name)
                    self._claim(live_values.port_key(part), found)

    def _claim(self, port: tuple[OpKey, int] | None, found: ModelInput) -> None:
        if port and (port not in self._inputs or found.evidence < self._inputs[port].evidence):
            self._inputs[port] = found


def _name_of(feed: Feed, is_sequential: bool) -> str | None:
    """Name an input as the user did, or else after its key or its variable."""
    making, variable = wiring.making_of(feed.layer), wiring.name_of_input(instance_of(feed.layer))
    is_direct = making is not None and making.is_direct
    if making.is_named if making and is_direct else keras_symbols.is_chosen(feed.name, feed.model):
        return feed.name
    if feed.key is not None and feed.key != variable:
        return RunString(feed.key)
    is_plain = is_direct or (making is not None and is_sequential)  # A file's inputs keep theirs.
    return variable or ("inputs" if is_plain or stem(feed.name) == "keras_tensor" else None)
