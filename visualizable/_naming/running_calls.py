"""Ties the calls that a tracker follows to their frames, for as long as those run."""

from __future__ import annotations

from types import FrameType

from .._source.frame_locals import RESUMABLE
from .._tensorflow import autograph
from .._tensorflow.dialect import TensorFlowDialect
from . import frame_exits
from .calls import Call, Expression
from .exit_tracing import Watch

_PYTHON = TensorFlowDialect()


class RunningCall:
    """Pairs a call with its frame, and with the frame that its expression has called.

    A frame's id stands for it only while it lives. So each is either held, or watched for its end.
    """

    watch: Watch | None = None
    dispatch: FrameType | None = None  # This frame of `dispatch.run` announced the call.
    expression: Expression | None = None
    offset = -1
    callee_id = id(None)
    _callee: FrameType | None = None
    _callee_watch: Watch | None = None

    def __init__(self, frame: FrameType, call: Call) -> None:
        self.frame = frame
        self.call = call
        self.dialect = autograph.conversion_of(frame.f_code) or _PYTHON

    def follow_callee(self, callee: FrameType | None, is_watched: bool) -> None:
        """Remember the frame that the call now waits for, so as to tell it from the next."""
        if self._callee_watch is not None:
            self._callee_watch.cancel()
        self.callee_id = id(callee)
        self._callee_watch = None
        if callee is not None and is_watched:
            self._callee_watch = frame_exits.watch(callee, self.forget_callee)
        self._callee = None if self._callee_watch else callee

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
