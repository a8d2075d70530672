"""The listeners of one capture, and the error with which one of them stops the program."""

from __future__ import annotations

from typing import Callable, Iterable, Sequence

from visualizable._tensorflow import private
from visualizable._tensorflow.types import Tensor

from .eager_listeners import EagerListener


class Audience:
    """Tells the listeners of events. An error of theirs waits until our own work is done.

    Attributes:
        listeners: Returns the listeners, the earliest first.
        has_heard: Whether they have heard something, and so may want less or more than before.
        is_hearing: Whether one of them is at work now.
    """

    def __init__(self, listeners: Callable[[], Sequence[EagerListener]]) -> None:
        self.listeners = listeners
        self.has_heard = self.is_hearing = False
        self._raised: BaseException | None = None

    def tell(
        self, event: str, *arguments: object, only: Iterable[EagerListener] | None = None
    ) -> None:
        """Call a method of each listener, or of `only` some."""
        self.has_heard = self.is_hearing = True
        try:
            with private.stop_recording():
                for listener in self.listeners() if only is None else only:
                    try:
                        getattr(listener, event)(*arguments)
                    except BaseException as error:
                        self._raised = self._raised or error
        finally:
            self.is_hearing = False

    def needs_step(self, written: Sequence[Tensor], results: Sequence[Tensor]) -> bool:
        """Say whether any listener needs the ops of a step that has repeated the last."""
        with private.stop_recording():
            return any(one.needs_step(written, results) for one in self.listeners() if one.wants)

    def raise_error(self) -> None:
        """Raise the first error of a listener's since the last call, if there was any."""
        if self._raised is not None:
            try:
                raise self._raised
            finally:
                self._raised = None

    def is_outside(self, array: object) -> bool:
        """Say whether a NumPy array is older than all that is captured."""
        return any(listener.is_outside(array) for listener in self.listeners())
