"""A start is the state from which one real step of the user's program set out."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Mapping, Sequence

from visualizable._base.errors import VisualizableError


class CannotRun(VisualizableError):
    """A step needs something that must not or cannot run on a copy. The message says what."""


@dataclass
class Start:
    """This holds all that a copy needs to repeat one step. The names are the live graph's.

    Attributes:
        fetches: The tensors and ops that the step ran.
        feeds: The value of each fed tensor, and of the step's batches and random draws.
            The name of a tensor in a called function starts with that of the call.
        variables: The value of each variable, by its op or by the placeholder for its handle.
        session: The session that ran the step, for its tables and its device settings.
        resources: The eager handle of each other resource of a function, by its placeholder.
    """

    fetches: Sequence[str]
    feeds: Mapping[str, Any]
    variables: Mapping[str, Any]
    session: Any = None
    resources: Mapping[str, Any] = field(default_factory=dict)
