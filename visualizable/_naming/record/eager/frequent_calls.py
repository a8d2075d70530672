"""What stands for a program that does not train: its most frequent call that reads variables."""

from __future__ import annotations

from collections import Counter
from typing import Container, Hashable, Iterable, NamedTuple, Sequence

from visualizable._base.walks import grouped, reach
from visualizable._naming.core.tracking.callees import Role
from visualizable._naming.core.tracking.calls import stack_of
from visualizable._tensorflow.eager.eager_ops import READ, EagerOp, earlier, in_order

_HANDING_ON = (READ, "Identity")  # A variable's `numpy()` runs these.


class _Run(NamedTuple):
    """One run of an expression, or of a loop's body."""

    place: Hashable  # All the runs of it that the same statements lead to share this.
    identity: Hashable
    is_expression: bool = False
    is_call: bool = False  # It calls a function or a layer, and not one of TensorFlow's ops.


def most_frequent_call(ops: Sequence[EagerOp]) -> list[EagerOp]:
    """List the ops of one run of the call that reads weights most often, or none if none does.

    What runs only once, such as `main`, is looked into. If nothing repeats, all the ops count.
    """
    weights = _weights(ops)
    if not weights:
        return []
    descended = set(weights)
    for op in ops:
        if (
            op.is_gradient
            and op.inputs
            or not descended.isdisjoint(source for source, _ in op.inputs)
        ):
            descended.add(op)
    computed = [op for op in ops if op in descended and op.type not in _HANDING_ON]
    # What only goes into a variable sets the model up. A function may write on the way.
    used = {source for op in ops for source, _ in op.inputs}
    computed = [op for op in computed if op not in used and (op.function or not op.written)]
    useful = reach(computed, earlier)
    reads = [op for op in ops if op in useful and _read_by([op], weights)]
    paths = {op: _runs_around(op) for op in ops}
    chosen = _chosen_run(reads, paths, weights)
    if chosen is not None:
        own = {op for op in ops if chosen in paths[op]}
    else:  # The data is prepared outside the calls that read weights.
        calls = {paths[op][0] for op in reads if paths[op]}
        own = {op for op in ops if op in descended or calls.intersection(paths[op][:1])}
    found = reach(own & useful & descended, lambda op: filter(own.__contains__, earlier(op)))
    writes = (op for op in own if op.written and not found.isdisjoint(earlier(op)))
    return in_order(found.union(writes))


def _weights(ops: Sequence[EagerOp]) -> set[EagerOp]:
    """Find the trainable variables, or for a frozen model those that never change once in use."""
    used: set[EagerOp] = set()
    changed: set[EagerOp] = set()
    for op in ops:
        changed.update(used.intersection(op.written))
        if op.function or not op.written:
            # A loaded function does not tell which of its resources are variables.
            held = (source for source, _ in op.inputs if source.handle is not None)
            used.update(source for source in held if source.variable is not None or op.function)
        else:
            changed.update(op.written if op.type != "AssignVariableOp" else ())
    return {source for source in used if source.is_weight} or used - changed


def _chosen_run(
    reads: Sequence[EagerOp], paths: dict[EagerOp, list[_Run]], weights: Container[EagerOp]
) -> _Run | None:
    by_run = grouped((run, op) for op in reads for run in paths[op])
    counts = Counter(run.place for run in by_run)
    repeated = (next((run for run in paths[op] if counts[run.place] > 1), None) for op in reads)
    chosen = max(filter(None, repeated), key=lambda run: counts[run.place], default=None)
    if chosen is not None:
        read, path = _read_by(by_run[chosen], weights), paths[by_run[chosen][0]]
        for run in path[path.index(chosen) :]:  # An epoch holds batches, and a batch holds a call.
            if _read_by(by_run[run], weights) == read and (run.is_call or not run.is_expression):
                chosen = run
    return chosen


def _runs_around(op: EagerOp) -> list[_Run]:
    """List the runs that an op is in, outermost first, as far as the first model or layer."""
    runs: list[_Run] = []
    place: Hashable = None
    depth = 0
    for expression in reversed(list(stack_of(op.note and op.note.expression))):
        if expression.call.instance is not None and expression.call.is_direct:
            break
        iterations = expression.statement.iterations
        runs += [_Run((place, at.loop.node), at.id) for at in iterations[depth:]]
        place, depth = (place, id(expression.site)), len(iterations)
        is_call = expression.callee.role in (Role.TRACKED, Role.OTHER)
        runs.append(_Run(place, expression, True, is_call))
    return runs


def _read_by(ops: Iterable[EagerOp], weights: Container[EagerOp]) -> set[int | None]:
    return {source.tensor_id for op in ops for source, _ in op.inputs if source in weights}
