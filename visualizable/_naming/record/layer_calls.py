"""Records each call of a Keras layer, operation or metric that runs while a graph is built."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from types import FrameType
from typing import Callable, Sequence

from visualizable._naming.core import wiring
from visualizable._naming.core.faults import Warner
from visualizable._naming.core.holders import attribute_holding, held_in, holder_in
from visualizable._naming.core.open_scopes import OpenScope
from visualizable._naming.core.scopes import Kind, Scope, last_part
from visualizable._naming.core.spelling import spell, stem
from visualizable._naming.core.tracking.calls import Expression
from visualizable._naming.core.tracking.instances import Instance, instance_of
from visualizable._naming.core.wiring import Wiring
from visualizable._source.compiled.frame_locals import with_callers
from visualizable._tensorflow.keras import keras_frames
from visualizable._tensorflow.keras.keras_frames import Runner
from visualizable._tensorflow.live import frames, live_values, objects, value_structures
from visualizable._tensorflow.live.live_values import OpKey
from visualizable._tensorflow.protos.structures import Structure
from visualizable._tensorflow.types import KerasLayer

from .model_inputs import InputFollower, ModelInputs

STEP_COUNT = 0  # No weight has this id.


@dataclass(eq=False)
class LayerCall:
    """Stands for one call of a layer. An operation or a metric is like a layer without a scope."""

    layer: Instance
    name: str  # This is Keras's own name for the layer.
    is_named: bool  # Somebody chose that name.
    parent: LayerCall | None  # This call was running, perhaps in another graph.
    expression: Expression | None  # This is the user's expression that waited for the call.
    is_own: bool  # That expression runs in the graph, and does not only trace it as `fit` does.
    is_run_by_model: bool = False  # No line of the user's calls it, as it was wired earlier.
    wiring: Wiring | None = None
    model_made: Wiring | None = None  # The model that runs it was made here.
    holder: str | None = None
    is_metric: bool = False
    is_model: bool = False
    after: str | None = None  # This op was the last that was made before the call.
    inputs: Structure = None
    outputs: Structure = None
    returned: Sequence[OpKey] = ()  # These ops give its outputs.


class LayerNotes:
    """Holds the Keras calls of one graph, in the order in which they began.

    Attributes:
        around: The call that the whole graph is traced for, as the loop of an RNN is.
        scopes: The scope that Keras opened for each call, or None if it opened none.
        builds: The layer of each scope that Keras opened only to build it.
        members: For a call without a scope, the scopes that were asked for during it.
        updates: For each scope that an optimizer asked for, the id of the weight that it updated,
            or `STEP_COUNT`.
        inputs: What the graph's inputs are to the model that Keras runs on them.
        symbols: The layer of each placeholder that `keras.Input` made, as it does in TF1's graphs.
    """

    def __init__(self) -> None:
        self.around = _RUNNING.call
        self.scopes: dict[LayerCall, Scope | None] = {}
        self.builds: dict[Scope, Instance] = {}
        self.members: dict[Scope, LayerCall] = {}
        self.updates: dict[Scope, int] = {}
        self.inputs: ModelInputs = {}
        self.symbols: dict[str, Instance] = {}


class _Running(threading.local):
    call: LayerCall | None = None
    layer: KerasLayer | None = None


_RUNNING = _Running()


def is_in_layer() -> bool:
    """Say whether this thread is in a recorded call of a layer."""
    return _RUNNING.call is not None


class LayerFollower:
    """Fills in the `LayerNotes` of one graph.

    Args:
        notes: The notes to fill in.
        locate: Returns the user's expression that waits for a frame, and the frames below it.
        is_own: Says whether an expression runs in the graph, and does not only have it traced.
        warner: Reports our own faults.
    """

    def __init__(
        self,
        notes: LayerNotes,
        locate: Callable[[FrameType], tuple[Expression | None, Sequence[FrameType]]],
        is_own: Callable[[Expression | None], bool],
        warner: Warner,
    ) -> None:
        self._notes, self._locate, self._is_own, self._warner = notes, locate, is_own, warner
        self._inputs = InputFollower(notes.inputs)
        self._opened: set[Scope] = set()
        self._without_scope: dict[object, LayerCall] = {}

    def opened(
        self, opened: OpenScope, outer: OpenScope, frame: FrameType, after: str | None
    ) -> Callable[[], None] | None:
        """Note a call if `frame` has opened a layer's scope, and return what ends that call."""
        asker = frames.requester(frame)
        running = keras_frames.running_layer(asker)
        if running is None:
            built = keras_frames.building_layer(asker)
            if built is not None:
                self._notes.builds[opened.scope] = instance_of(built)
            return None
        layer, outer_call, outer_layer = running.layer, _RUNNING.call, _RUNNING.layer
        expression, below = self._locate(frame)
        runner = keras_frames.runner_of(running, below)
        call = _describe(layer, runner, expression, self._is_own(expression))
        call.after, call.inputs = after, running.inputs()
        if outer_call is None:
            self._inputs.began(layer, frame, call.is_own)
        elif runner.node is not None and outer_call.parent is None:
            self._inputs.ran_node(with_callers(frame))
        if not call.is_run_by_model:
            call.holder = attribute_holding(outer_layer, layer) or _holder(layer, expression, below)
        making = wiring.making_of(layer)
        call.holder = call.holder or (making.wiring.holder if making else None)
        is_inner = expression is None or outer.opened_by(expression)
        parent = outer.scope if is_inner else opened.scope.parent
        opened.scope = self._notes.scopes[call] = self._own_scope(opened.scope, parent)
        _RUNNING.call, _RUNNING.layer = call, layer

        def end() -> None:
            _RUNNING.call, _RUNNING.layer = outer_call, outer_layer
            try:
                outputs = running.outputs()
                call.outputs = value_structures.describe(outputs)
                parts = (held.value for held in held_in([("outputs", outputs)], ()))
                call.returned = list(filter(None, map(live_values.op_key, parts)))
            except Exception as error:
                self._warner.fault(error)

        return end

    def keep_only(self, scopes: set[Scope]) -> None:
        """Forget the calls that the notes have dropped, which left only these scopes."""
        self._opened &= scopes
        calls = self._without_scope.items()
        self._without_scope = {key: call for key, call in calls if call in self._notes.scopes}

    def _own_scope(self, planned: Scope, parent: Scope | None) -> Scope:
        """Return a scope that no other call has. Keras 2 opens one for all calls of a layer."""
        if planned in self._opened:
            name = last_part(planned.name)
            planned = Scope(parent, name, Kind.REQUESTED, planned.original, planned.asked_in)
        self._opened.add(planned)
        return planned

    def requested(
        self, scope: Scope, expression: Expression | None, below: Sequence[FrameType]
    ) -> None:
        """Note whether a name is asked for by an operation like `a + b`, a metric or an update."""
        weight = None if _RUNNING.call else keras_frames.updated_weight(below)
        if weight is not None:
            self._notes.updates[scope] = id(weight)
        elif not _RUNNING.call and keras_frames.counts_step(below):
            self._notes.updates[scope] = STEP_COUNT
        if not self._opened:
            return
        node = keras_frames.running_node(reversed(below)) if _RUNNING.call else None
        if node and _RUNNING.call and _RUNNING.call.parent is None:
            self._inputs.ran_node(reversed(below))
        operation = node and keras_frames.layer_of(node)
        thing = operation if _RUNNING.call else keras_frames.running_metric(below)
        if thing is None or keras_frames.is_layer(operation):
            return
        if expression is not None and expression.call.instance is instance_of(thing):
            return  # The user wrote this metric, so its methods have scopes already.
        if not node and objects.own_scope_name(thing) in [*map(stem, scope.asked_in.split("/"))]:
            return  # TensorFlow 1.15 opens a scope for each metric.
        key = (_RUNNING.call, id(node)) if node else (instance_of(thing), expression)
        if key not in self._without_scope:
            call = _describe(thing, Runner(None, node), expression, self._is_own(expression))
            call.is_metric = node is None
            self._without_scope[key], self._notes.scopes[call] = call, None
        self._notes.members[scope] = self._without_scope[key]


def _describe(
    layer: object, runner: Runner, expression: Expression | None, is_own: bool
) -> LayerCall:
    making, wired = wiring.making_of(layer), wiring.wiring_of(layer, runner)
    model = runner.sequential if runner.sequential is not None else _RUNNING.layer
    model_making = None if model is None else wiring.making_of(model)
    return LayerCall(
        layer=instance_of(layer),
        name=spell(objects.own_scope_name(layer) or type(layer).__name__),
        is_named=bool(making and making.is_named) or not keras_frames.has_automatic_name(layer),
        parent=_RUNNING.call,
        expression=expression,
        is_own=is_own,
        is_run_by_model=runner.sequential is not None or runner.node is not None,
        wiring=wired,
        model_made=(wired and wired.original) or (model_making.wiring if model_making else None),
        holder=wired.holder if wired else None,
        is_model=keras_frames.is_model(layer),
    )


def _holder(
    layer: KerasLayer, expression: Expression | None, below: Sequence[FrameType]
) -> str | None:
    """Return what the user's function that waits for a layer calls it."""
    frame = below[0].f_back if below else None
    return holder_in(frame, expression.statement.place, layer) if frame and expression else None
