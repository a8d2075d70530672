"""The stretch of a program's ops that one training step takes: an iteration, or else a call."""

from __future__ import annotations

from itertools import takewhile
from typing import Callable, Iterable, Sequence

from visualizable._naming.core.tracking.calls import Iteration
from visualizable._tensorflow.eager import op_frames
from visualizable._tensorflow.eager.eager_ops import CallSite, EagerOp


def in_same_loop(ops: Iterable[EagerOp], first: EagerOp, last: EagerOp) -> list[EagerOp]:
    """List those ops that are in the outermost loop around two others, if there is one."""
    loops = _shared_loops(first, last)[:1]
    return [op for op in ops if not (loops and op.note) or loops == _loops(op)[:1]]


def between(ops: Sequence[EagerOp], first: EagerOp, last: EagerOp) -> list[EagerOp]:
    """List the ops from a step's first to its last, and those around them that run with them."""
    depth = len(_shared_loops(first, last))
    callers = _shared_callers(first.site, last.site)
    functions = [function for _, _, function in op_frames.lines_of(callers)]
    is_in_fit = "train_step" in _functions(last) and "fit" in functions  # That loop is Keras's.
    before = [op for op in ops if op.serial < first.serial][::-1]
    after = [op for op in ops if op.serial > last.serial]
    if depth and not is_in_fit:
        before = list(takewhile(_in_iteration(first, depth), before))
        after = list(takewhile(_in_iteration(last, depth), after))
    else:

        def is_in_call(op: EagerOp) -> bool:
            return not op.site or op.site[len(op.site) - len(callers) :] == callers

        # What needs no weight prepares the data, if no function holds it together with the step.
        is_bare = _functions(last)[len(functions) :][:1] == ["<module>"]
        before = [op for op in takewhile(is_in_call, before) if op.descent or not is_bare]
        before = [op for op in before if not any(one.is_weight for one in op.written)]
        after = list(takewhile(is_in_call, after))
    return [*before[::-1], *(op for op in ops if first.serial <= op.serial <= last.serial), *after]


def _in_iteration(like: EagerOp, depth: int) -> Callable[[EagerOp], bool]:
    own = _iterations(like)[depth - 1].id

    def is_inside(op: EagerOp) -> bool:
        is_unplaced = not (op.note and op.note.expression)
        return is_unplaced or any(iteration.id == own for iteration in _iterations(op))

    return is_inside


def _shared_callers(one: CallSite, other: CallSite) -> CallSite:
    """Return the outer frames that two call sites have in common. Each takes two items."""
    pairs = zip(one[::-1], other[::-1])
    count = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs))) // 2 * 2
    return one[len(one) - count :]


def _shared_loops(first: EagerOp, last: EagerOp) -> list[object]:
    pairs = zip(_loops(first), _loops(last))
    return [one for one, _ in takewhile(lambda pair: pair[0] is pair[1], pairs)]


def _loops(op: EagerOp) -> list[object]:
    return [iteration.loop.node for iteration in _iterations(op)]


def _iterations(op: EagerOp) -> Sequence[Iteration]:
    return op.note.expression.statement.iterations if op.note and op.note.expression else ()


def _functions(op: EagerOp) -> list[str]:
    return [function for _, _, function in op_frames.lines_of(op.site)]
