"""The state before one step of the user's program."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Mapping, Sequence

from visualizable._base.errors import VisualizableError
from visualizable._tensorflow.types import Session


class CannotRun(VisualizableError):
    """A step needs something that must not or cannot run on a copy. The message says what."""


@dataclass
class Start:
    """The variables and feeds before one training step, kept so that it can be replayed.

    The names are the live graph's.

    Attributes:
        fetches: The tensors and ops that the step ran.
        feeds: The value of each fed tensor, and of the step's batches and random values.
            The name of a tensor in a called function starts with that of the call.
        variables: The value of each variable, by its op or by the placeholder for its handle.
        session: The session that ran the step, for its tables and its device settings.
        resources: The eager handle of each other resource of a function, by its placeholder.
    """

    fetches: Sequence[str]
    feeds: Mapping[str, object]
    variables: Mapping[str, object]
    session: Session | None = None
    resources: Mapping[str, object] = field(default_factory=dict)
