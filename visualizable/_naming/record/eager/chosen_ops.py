"""Which of the ops that have run make up a tensor's history, a training step or a model's call."""

from __future__ import annotations

from collections import Counter
from typing import Callable, Hashable, Iterable, NamedTuple, Sequence

from visualizable._base.walks import grouped, reach
from visualizable._naming.core.tracking.callees import Role
from visualizable._naming.core.tracking.calls import Expression, stack_of
from visualizable._tensorflow.eager.eager_ops import (
    CONSTANT,
    FROM_GRADIENT,
    FROM_WEIGHT,
    INPUT,
    READ,
    EagerOp,
    EagerStep,
    earlier,
    in_order,
)

from .eager_recording import EagerRecording
from .kept_notes import scopes_of, with_outer

_GIVEN = (CONSTANT, INPUT, READ)


def history(ends: Sequence[EagerOp]) -> list[EagerOp]:
    """List the ops that led to some, with the writes of their layers, such as moving averages."""
    found, namer = reach(ends, earlier), ends[0].namer
    if isinstance(namer, EagerRecording):
        around = scopes_of(found, namer) - {namer.root}
        writes = (op for op in namer.writes if op.note and op.step is ends[0].step)
        own = (op for op in writes if not around.isdisjoint(with_outer([op.note.scope])))
        found |= reach((op for op in own if not op.descent & FROM_GRADIENT), earlier)
    return in_order(found)


def training(step: EagerStep) -> list[EagerOp]:
    """List a step's ops, without the data's preparation and whatever else only ran before it."""
    inside = set(filter(_inside(step), step.ops))
    last_write: dict[EagerOp, EagerOp] = {}
    needs: dict[EagerOp, list[EagerOp]] = {}
    for op in filter(inside.__contains__, step.ops):
        needs[op] = [one for one in earlier(op) if one in inside]
        needs[op] += [last_write[one] for one, _ in op.inputs if one in last_write]
        last_write.update(dict.fromkeys(op.written, op))
    ends = [*step.updates, *(op for op, _ in step.results), *(op for op in needs if op.is_gradient)]
    found = reach(filter(inside.__contains__, ends), needs.__getitem__)
    first = min(op.serial for op in found if op.descent)

    def new_needs(op: EagerOp) -> list[EagerOp]:
        return [one for one in needs[op] if one not in found]

    # What goes on from those is kept too: metrics, moving averages, and the count of steps.
    for op in needs:
        is_following = any(one in found and one.type not in _GIVEN for one, _ in op.inputs)
        if op not in found and op.serial > first and (is_following or op.written):
            found.update(reach([op], new_needs))
    return in_order(found)


def _inside(step: EagerStep) -> Callable[[EagerOp], bool]:
    """Return a test for the ops in the loop that trains, or without one in the function."""
    target = next((op for op, _ in step.results), None)
    first = _expression(target or next(op for op in step.ops if op.descent & FROM_WEIGHT))
    last = _expression(step.updates[-1])
    loops = [loop for loop in _loops(last) if loop in _loops(first)] or (
        _loops(last) if target is None else []
    )
    calls = {outer.call for outer in stack_of(first)}
    call = next((at.call for at in stack_of(last) if at.call in calls and at.call.name), None)

    def is_inside(op: EagerOp) -> bool:
        if step.began is not None and op.serial > step.began:
            return True
        if loops:
            return loops[-1] in _loops(_expression(op))
        return bool(op.descent) or any(at.call is call for at in stack_of(_expression(op)))

    return is_inside


def _expression(op: EagerOp) -> Expression | None:
    expression: Expression | None = op.note.expression if op.note else None
    return expression


def _loops(expression: Expression | None) -> list[object]:
    return [at.loop.node for at in expression.statement.iterations] if expression else []


def most_frequent_call(ops: Sequence[EagerOp]) -> list[EagerOp]:
    """List the ops of one run of the call that reads weights most often, or none if none does.

    What runs only once, such as `main`, is looked into. If nothing repeats, all the ops count.
    """
    paths = {op: _runs_around(op) for op in ops}
    reads = [op for op in ops if any(source.is_weight for source, _ in op.inputs)]
    by_run = grouped((run, op) for op in reads for run in paths[op])
    counts = Counter(run.place for run in by_run)
    repeated = (next((run for run in paths[op] if counts[run.place] > 1), None) for op in reads)
    chosen = max(filter(None, repeated), key=lambda run: counts[run.place], default=None)
    if chosen is not None:
        weights, path = _weights(by_run[chosen]), paths[by_run[chosen][0]]
        for run in path[path.index(chosen) :]:  # An epoch holds batches, and a batch holds a call.
            if _weights(by_run[run]) == weights and (run.is_call or not run.is_expression):
                chosen = run
    own = {op for op in ops if chosen is None or chosen in paths[op]}
    if chosen is None:  # The data is prepared outside the calls that read weights.
        calls = {paths[op][0] for op in reads if paths[op]}
        own = {op for op in own if op.descent or calls.intersection(paths[op][:1])}
    computed = [op for op in own if op.descent and op.type != READ and not op.written]
    found = reach(computed, lambda op: filter(own.__contains__, earlier(op)))
    return in_order(found | {op for op in own if op.written and found.intersection(earlier(op))})


class _Run(NamedTuple):
    """One run of an expression, or of a loop's body."""

    place: Hashable  # All the runs of it that the same statements lead to share this.
    identity: Hashable
    is_expression: bool = False
    is_call: bool = False  # It calls a function or a layer, and not one of TensorFlow's ops.


def _runs_around(op: EagerOp) -> list[_Run]:
    """List the runs that an op is in, outermost first, as far as the first model or layer."""
    runs: list[_Run] = []
    place: Hashable = None
    depth = 0
    for expression in reversed(list(stack_of(_expression(op)))):
        if expression.call.instance is not None and expression.call.is_direct:
            break
        iterations = expression.statement.iterations
        runs += [_Run((place, at.loop.node), at.id) for at in iterations[depth:]]
        place, depth = (place, id(expression.site)), len(iterations)
        is_call = expression.callee.role in (Role.TRACKED, Role.OTHER)
        runs.append(_Run(place, expression, True, is_call))
    return runs


def _weights(reads: Iterable[EagerOp]) -> set[int | None]:
    return {source.tensor_id for op in reads for source, _ in op.inputs if source.is_weight}
