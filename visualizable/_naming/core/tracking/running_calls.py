"""Ties the calls that a tracker follows to their frames, for as long as those run."""

from __future__ import annotations

from types import FrameType

from visualizable._source.compiled.frame_locals import RESUMABLE
from visualizable._tensorflow.live import autograph

from . import frame_exits
from .calls import Call, Expression
from .exit_tracing import ExitWatch


class RunningCall:
    """Pairs a call with its frame, and with the frame that its expression has called.

    A frame's id stands for it only while it lives. So each is either held, or watched for its end.
    """

    watch: ExitWatch | None = None
    dispatch: FrameType | None = None  # This frame of `dispatch.run` announced the call.
    expression: Expression | None = None
    offset = -1
    targets: tuple[int, ...] = ()  # In a loop, the ids of what its statement's targets held.
    callee_id = id(None)
    _callee: FrameType | None = None
    _callee_watch: ExitWatch | None = None

    def __init__(self, frame: FrameType, call: Call) -> None:
        self.frame = frame
        self.call = call
        self.dialect = autograph.dialect_of(frame)

    def follow_callee(self, callee: FrameType | None, lasts: bool, is_last: bool) -> None:
        """Remember the frame that the call now waits for, so as to tell it from the next.

        Args:
            callee: The frame, or None if the call makes its request itself.
            lasts: Whether the frame outlasts the tracker, and so needs no watching.
            is_last: Whether no tracked call runs beneath it.
        """
        if self._callee_watch is not None:
            self.forget_callee()
        self.callee_id, self._callee = id(callee), callee
        reporter = frame_exits.reporter
        if reporter is None:
            return
        if callee is not None and not lasts:
            watch = self._callee_watch = frame_exits.watch(callee, self.forget_callee)
            if watch is not None:
                self._callee = None
                if watch.frame is None:  # The end of this frame will switch tracing on.
                    return
        if is_last:
            reporter.start()

    def forget_callee(self) -> None:
        """Let go of the callee's frame, which has ended."""
        if self._callee_watch is not None:
            self._callee_watch.cancel()
        self.callee_id, self._callee, self._callee_watch = 0, None, None

    def forget_if_called(self, frame: FrameType | None) -> None:
        """Let go of the callee's frame if it is `frame`, which is about to end."""
        if frame is not None and id(frame) == self.callee_id:
            if not frame.f_code.co_flags & RESUMABLE:
                self.forget_callee()

    def close(self) -> None:
        """Stop watching both frames."""
        self.forget_callee()
        if self.watch is not None:
            self.watch.cancel()
