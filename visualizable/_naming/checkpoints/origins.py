"""Where each `tf.Variable(...)` of a graph came from: its statement, and those that led there.

Only statements that make variables count, so other ops change nothing. No source is needed.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any, Hashable, Iterator

from visualizable._base.text import cite
from visualizable._naming.core.tracking.notable_code import is_dispatch
from visualizable._source.assignments import joined
from visualizable._source.compiled.bytecode import Instruction
from visualizable._source.compiled.fingerprints import fingerprint, line_prints, skeleton
from visualizable._source.compiled.frame_locals import with_callers
from visualizable._source.sites import site_of
from visualizable._tensorflow.live import frames
from visualizable._tensorflow.live.dialect import TensorFlowDialect

_DIALECT = TensorFlowDialect()


@dataclass(eq=False)
class TrailStep:
    """One run of a statement on the way to a variable. A side file stores all but the last two."""

    caller: TrailStep | None
    function: str
    owner: str  # the class of a decorated method's instance, or ""
    line: str  # `file:line`
    target: str  # the Python variable that the statement assigns, or ""
    fingerprint: str  # of the function
    offset: int  # in the function's bytecode, which means something only beside the fingerprint
    iteration: int  # how often this call of the function had run the statement before
    skeleton: str = ""  # of the function. The first format has neither this nor the next.
    line_print: str = ""
    code: CodeType | None = None
    is_decorated: bool = False


@dataclass(eq=False)
class VariableOrigin:
    """One variable, with the statements that made it."""

    step: TrailStep
    key: str
    plain: str  # the key that it has without the decorators
    stem: str  # the plain key without TensorFlow's numbers
    shape: tuple[int | None, ...] | None = None  # A saved variable's is in the checkpoint.

    def trail(self) -> Iterator[TrailStep]:
        """Yield its own statement, and then that of each caller."""
        step: TrailStep | None = self.step
        while step is not None:
            yield step
            step = step.caller


class TrailSteps:
    """The statements that have made variables in one live graph."""

    def __init__(self) -> None:
        self._known: dict[Hashable, TrailStep] = {}
        self._iterations: Counter[Hashable] = Counter()

    def running(self, innermost: FrameType) -> TrailStep | None:
        """Return the step of the user's frame that is making a variable."""
        stack, step = _user_frames(innermost), None
        # Only a decorated call can be told from the next without holding its frame.
        callees = [dispatch["identity"] if dispatch else None for _, dispatch in stack[1:]]
        for (frame, dispatch), callee in zip(stack, [*callees, object()]):
            statement = (step, id(frame.f_code), frame.f_lasti)
            if (statement, callee) not in self._known:
                iteration = self._iterations[statement]
                self._known[statement, callee] = _step(step, frame, dispatch, iteration)
                self._iterations[statement] += 1
            step = self._known[statement, callee]
        return step


def _user_frames(innermost: FrameType) -> list[tuple[FrameType, dict[str, Any] | None]]:
    """List the user's frames, outermost first, each with the locals of its `dispatch.run`, if any.

    A comprehension counts as its statement.
    """
    stack, dispatches = [], []
    for frame in reversed(list(with_callers(innermost))):
        code = frame.f_code
        if is_dispatch(code):
            dispatches.append(frame.f_locals)
        elif not frames.is_framework(frame) and not code.co_name.endswith(("comp>", "expr>")):
            own = [local for local in dispatches if local["decoration"].code is code]
            stack.append((frame, own[-1] if own else None))
            dispatches = [] if own else dispatches
    return stack


def _step(
    caller: TrailStep | None, frame: FrameType, dispatch: dict[str, Any] | None, iteration: int
) -> TrailStep:
    code, instruction = frame.f_code, Instruction(frame.f_code, frame.f_lasti)
    target = site_of(frame, _DIALECT).target if dispatch else None
    owner = ""
    if dispatch and dispatch["decoration"].takes_self and dispatch["invocation"] is None:
        owner = type(dispatch["args"][0]).__name__ if dispatch["args"] else ""
    return TrailStep(
        caller=caller,
        function=code.co_name,
        owner=owner,
        line=cite(code.co_filename, frame.f_lineno),
        target=target or joined(instruction.stored_names()) or "",
        fingerprint=fingerprint(code),
        offset=instruction.offset,
        line_print=line_prints(code).get(frame.f_lineno, ""),
        iteration=iteration,
        skeleton=skeleton(code),
        code=code,
        is_decorated=dispatch is not None,
    )
