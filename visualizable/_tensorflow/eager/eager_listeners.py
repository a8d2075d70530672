"""What the layers above ask of the capture of eager code, and what they give it."""

from __future__ import annotations

import abc
import enum
from types import FrameType
from typing import Callable, Iterable, Optional, Sequence

from visualizable._tensorflow.types import Tensor

from .eager_ops import CallSite, EagerOp, EagerStep

MOST_OPS = 50_000  # No step, and no tensor's history, is captured with more ops than this.
# Given the attributes that a tape has kept, this returns their op.
Differentiated = Callable[[object], Optional[EagerOp]]


class Want(enum.Flag):
    """What a listener needs. Without any, eager code runs at its full speed."""

    NOTHING = 0
    STEPS = enum.auto()  # Each step's ops are held until it ends. This takes microseconds an op.
    VALUES = enum.auto()  # So are the values that a second run of them would need.
    NAMES = enum.auto()  # Each op is named as in a graph, which makes a step several times slower.
    VIEWS = enum.auto()  # A tensor's history lasts while the tensor does, for up to two steps.


class Namer(abc.ABC):
    """Names the ops of one thread while they run. Each `frame` is the one that asks."""

    @abc.abstractmethod
    def enter_scope(
        self, name: str | None, default: str | None, frame: FrameType, gives_path: bool
    ) -> None:
        """Open a name scope. Unless it `gives_path`, it is one that only a graph would open."""

    @abc.abstractmethod
    def exit_scope(self) -> None:
        """Close the innermost scope, if any is open."""

    @abc.abstractmethod
    def name_op(self, op: EagerOp, name: str | None, frame: FrameType) -> None:
        """Name an op, and the inputs that were made for it without a name."""

    @abc.abstractmethod
    def name_part(self, part: EagerOp, argument: str) -> None:
        """Have the next op name what was made of one of its arguments."""

    @abc.abstractmethod
    def name_source(self, op: EagerOp, frame: FrameType) -> None:
        """Note the statement that first takes something from outside."""

    @abc.abstractmethod
    def label(self, value: object, frame: FrameType) -> str | None:
        """Return what the running code calls a tensor, a variable's handle or an array."""

    @abc.abstractmethod
    def is_in_statement(self, op: EagerOp, frame: FrameType) -> bool:
        """Say whether the statement that made an op is still running."""

    @abc.abstractmethod
    def keep_only(self, ops: Iterable[EagerOp]) -> None:
        """Drop the notes that none of these ops needs."""

    @abc.abstractmethod
    def end_step(self) -> None:
        """Drop what is only true of the step that has ended."""

    @abc.abstractmethod
    def close(self) -> None:
        """Close all scopes, and let go of the program's frames."""


class Stopwatch(abc.ABC):
    """Times the program, and stands still while the capture hears of one op."""

    @abc.abstractmethod
    def stop(self) -> None:
        """Note that an op has run, and that our own work begins."""

    @abc.abstractmethod
    def start(self) -> None:
        """Note that the program goes on."""

    @abc.abstractmethod
    def entered_tape(self) -> None:
        """Note that any tape is entered. Unlike the listeners, it always hears of that at once."""


class EagerListener:
    """Hears of eager steps, in the thread that runs them. What it runs itself is not heard.

    After each event the capture looks at `wants` again. An error of a listener's stops the program.
    """

    wants = Want.NOTHING
    skips_steps = False  # It can do without the ops of a step that repeats the last.

    def new_namer(self, differentiated: Differentiated) -> Namer:
        """Return a namer for one thread. Only a listener that wants names is asked."""
        raise NotImplementedError

    def is_outside(self, array: object) -> bool:
        """Say whether a NumPy array is known to be older than all that is captured."""
        return False

    def entered_tape(self, site: CallSite) -> None:
        """Note that an outermost tape begins to record. This is told even if nothing is wanted."""

    def ended_step(self, step: EagerStep) -> None:
        """Note that weights were updated, and that the next forward pass or the end has come."""

    def needs_step(self, written: Sequence[Tensor], results: Sequence[Tensor]) -> bool:
        """Say whether to be told of such a step, by the handles that it wrote and its losses."""
        return True

    def skipped_step(self) -> None:
        """Note the end of a step that no listener has needed."""

    def ended_pass(self, step: EagerStep) -> None:
        """Note that a forward pass outside any tape is followed by its like, or by the end."""

    def ended_iteration(self, step: EagerStep) -> None:
        """Note that a tape comes again whose gradient was by tensors, and no variable trains."""

    def overflowed(self, step: EagerStep) -> None:
        """Note that a step has passed `MOST_OPS`. Its ops so far are dropped after this."""

    def trained_in_graph(self) -> None:
        """Note that a function has updated weights by itself, and so is a step of its own."""

    def finished(self, rest: EagerStep) -> None:
        """Note that the listening ends in one thread, with the ops since its last step."""

    def failed(self, error: Exception) -> None:
        """Note that a fault of ours has ended the capture in this thread."""
