"""Changes that eager code makes to variables, which no replay of a step would see."""

from __future__ import annotations

import sys
from typing import Callable

import tensorflow.compat.v1 as tf

from visualizable._graph.execution.nan.bad_value_text import cited
from visualizable._tensorflow import private
from visualizable._tensorflow.eager import op_hooks
from visualizable._tensorflow.hooks.executions import Listener
from visualizable._tensorflow.live import effects, frames, variable_objects
from visualizable._tensorflow.live.live_values import eager_value
from visualizable._tensorflow.types import Variable


class EagerChanges(Listener):
    """Hands on each assignment, and notices training where eager code cannot be captured.

    Its sign is that a variable changes after a tape gave its gradient.

    Args:
        assigning: This is called before a variable is assigned, or with None before a restore.
        trains: This is called once, with words that say where eager code trains.
    """

    def __init__(
        self, assigning: Callable[[Variable | None], None], trains: Callable[[str], None]
    ) -> None:
        self._assigning, self._trains, self._has_noticed = assigning, trains, False
        self._place: tuple[str, int] | None = None  # the line of the last gradient
        self._before: list[tuple[Variable, bytes]] = []  # its variables, with their values then

    def writing(self, variable: Variable | None) -> None:
        self._assigning(variable)

    def taking_gradient(self, sources: object) -> None:
        self.compare()
        if not (self._has_noticed or op_hooks.can_capture()):
            self._place = frames.users_line(sys._getframe())
            self._before = [(each, eager_value(each).tobytes()) for each in variables_in(sources)]

    def compare(self) -> None:
        """Look for an update since the last gradient. Call this before any watched update."""
        before, self._before = self._before, []
        if any(eager_value(variable).tobytes() != old for variable, old in before):
            self._has_noticed, place = True, self._place
            self._trains(f"in eager code, at {cited(*place)}" if place else "in eager code")


def variables_in(sources: object) -> list[Variable]:
    """List the TensorFlow variables among what a tape differentiates by."""
    variables = map(variable_objects.plain, tf.nest.flatten(sources))
    parts = (part for variable in variables for part in effects.components(variable))
    return [part for part in parts if isinstance(part, private.BaseResourceVariable)]
