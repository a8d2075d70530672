"""Which of the ops of an eager step or pass are searched, and which count as its results."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any, Collection, Hashable, Iterable, Mapping, Sequence

from visualizable._base.walks import grouped, reach
from visualizable._graph.execution.nan.bad_elements import by_kind, has_bad, is_mask, kind_of
from visualizable._naming.record.eager import chosen_ops
from visualizable._tensorflow.eager import op_frames, passes
from visualizable._tensorflow.eager.eager_ops import (
    CALL,
    CONSTANT,
    FROM_GRADIENT,
    INPUT,
    READ,
    EagerOp,
    EagerPort,
    EagerStep,
    in_order,
    with_earlier,
)
from visualizable._tensorflow.live.authors import OWN_CODE
from visualizable._tensorflow.protos import op_kinds

from .step_state import Values, as_array, has_floats

Results = Mapping[EagerPort, Any]
_CHOOSING = ("ArgMax", "Multinomial", "StatelessMultinomial")
_MASKING = ("Select", "SelectV2", "Where")
_GIVES_FLAGS = re.compile("Is(Nan|Inf|Finite)|Logical.*|Reshape|ExpandDims|Squeeze")


def results_of(step: EagerStep, overflowed: Collection[object]) -> dict[EagerPort, Any]:
    """Return what counts as returned. `overflowed` has the results that hold an Inf and no NaN."""
    results = {at: value for at, value in step.results.items() if has_floats(value)}
    if step.began is not None:
        is_scaled = bool(tests_in(step.ops))  # A scaled loss may overflow.
        scaled = {at for at in results if is_scaled and at[0].type == "Mul" and at in overflowed}
        return {at: value for at, value in results.items() if at not in scaled}
    users = users_among(step.ops)
    # A metric's result is judged by its variables. A function's is judged when it returns.
    computed = fed_by_weights(users)
    return {
        (op, number): value
        for (op, number), value in results.items()
        if op in computed and op.type != CALL and not _is_spare((op, number), value, users)
    }


def users_among(ops: Iterable[EagerOp]) -> Mapping[EagerOp, list[EagerOp]]:
    """Map each op to those of some ops that read it."""
    return grouped((source, op) for op in ops for source, _ in op.inputs)


def fed_by_weights(users: Mapping[EagerOp, list[EagerOp]]) -> set[EagerOp]:
    """Return the weights that some users read, and all that those compute from them."""
    return reach([one for one in users if one.is_weight], users.__getitem__)


def results_of_tape(taped: EagerStep) -> EagerStep:
    """Return the forward pass of a tape that gave no gradient, with only its bad results."""
    bad = {at: value for at, value in taped.results.items() if has_bad(as_array(value))}
    ops = with_earlier(op for op, _ in taped.results) if bad else []
    return EagerStep(ops, results=bad_among(bad, ops), tapes=taped.tapes, began=taped.began)


def with_aside(step: EagerStep) -> EagerStep:
    """Return a step with the bad floats that it has set aside among its results."""
    return replace(step, results={**step.results, **bad_among(passes.aside(step), step.ops)})


def bad_among(results: Results, ops: Sequence[EagerOp]) -> dict[EagerPort, Any]:
    """Return those results of some ops that hold a NaN or an Inf, and are not meant to."""
    bad = {at: value for at, value in results.items() if has_bad(as_array(value))}
    users = users_among(ops if bad else ())
    return {at: value for at, value in bad.items() if not _is_spare(at, value, users)}


def _is_spare(port: EagerPort, value: Any, users: Mapping[EagerOp, list[EagerOp]]) -> bool:
    """Say whether a tensor is scratch memory, serves for a mask, or rules choices out by -Inf."""
    if port[1] and port[0].type.startswith("FusedBatchNorm"):
        return True
    takers = [op for op in users.get(port[0], ()) if port in op.inputs]
    if any(op.type in _CHOOSING for op in takers):
        return not any(flags.any() for flags in by_kind(as_array(value))[:2])
    flags = reach(takers, lambda op: users.get(op, ()) if _GIVES_FLAGS.fullmatch(op.type) else ())
    return any(op.type in _MASKING for op in flags)


def tests_in(ops: Iterable[EagerOp]) -> list[EagerOp]:
    """List the ops that ask whether a gradient is finite."""
    return [op for op in ops if op.type in op_kinds.FINITE_TESTS and op.descent & FROM_GRADIENT]


def ops_of(
    step: EagerStep, results: Results, bad: Collection[object], weights: Collection[object]
) -> list[EagerOp]:
    """List the ops of a step, with those beside it that have left a variable `bad`."""
    ops = set(chosen_ops.training(step) if step.updates else ())
    ends = [op for op, _ in results if op not in ops]
    if not step.updates:
        ends += (op for op, _ in step.results if step.began is None)  # Some may be integers.
        ends += (op for op in step.ops if op.written and _writes_computed(op))
    ops.update(with_earlier(ends))
    users = grouped((one.tensor_id, op) for op in step.ops for one, _ in op.inputs)
    for key in filter(bad.__contains__, users):
        last = max((op.serial for op in users[key] if op in ops), default=0)
        later = (op for op in users[key] if op.written and op.serial > last)
        ops.update(
            with_earlier(op for op in later if last or key in weights or _writes_computed(op))
        )
    own = set(step.ops)
    return in_order(reach(ops, lambda op: (at[0] for at in op.inputs if _is_needed(at, own))))


def _is_needed(port: EagerPort, own: set[EagerOp]) -> bool:
    """Say whether an input must be computed again: its value was not kept, or is bad already."""
    op, number = port
    if op not in own or op.type in (INPUT, CONSTANT):
        return False
    value = as_array(op.values[number]) if number in op.values else None
    return value is None or (has_bad(value) and not is_mask(value))


def bounds_in(step: EagerStep, before: Values, after: Values) -> set[Hashable]:
    """Return the scalars that were given an Inf, as a best loss is, and have not computed one."""
    writes = (op for op in step.ops if op.written and _writes_computed(op))
    computed = {source.tensor_id for op in writes for source in op.written}
    scalars = (key for key, value in after.items() if not value.ndim)
    kinds = ((key, kind_of(before.get(key, 0)), kind_of(after[key])) for key in scalars)
    return {
        key
        for key, old, new in kinds
        if "Inf" in (new or old) and (new == old or not new or key not in computed)
    }


def only_in_calls(step: EagerStep) -> set[Hashable]:
    """Return the variables that only functions use. Beside a step, those have their own check."""
    users = grouped(
        (one.tensor_id, op.type)
        for op in step.ops
        for one, _ in op.inputs
        if one.handle is not None
    )
    return {key for key, types in users.items() if set(types) == {CALL}}


def assignments(step: EagerStep, ops: Sequence[EagerOp]) -> dict[Hashable, tuple[str, int] | None]:
    """Return the user's line that last wrote each variable, beside the ops that are searched."""
    found: dict[Hashable, tuple[str, int] | None] = {}
    for op in in_order({op for op in step.ops if op.written}.difference(ops)):
        lines = (line[:2] for line in reversed(op_frames.lines_of(op.site)) if line[0] in OWN_CODE)
        found[op.written[0].tensor_id] = next(lines, None)
    return found


def loads_after(step: EagerStep) -> list[EagerOp]:
    """List the ops that have set a weight to a given value since the step's last update."""
    later = (op for op in step.ops if step.updates and op.serial > step.updates[-1].serial)
    writes = (op for op in later if op.type != CALL and op.written and op.written[0].is_weight)
    return [op for op in writes if not _writes_computed(op)]


def undone(loads: Sequence[EagerOp], step: EagerStep, ops: Sequence[EagerOp]) -> Values:
    """Return each bad value that some ops read of an updated weight, before a load replaced it."""
    loaded = {op.written[0].tensor_id: op.serial for op in reversed(loads)}
    since = (op for op in ops if op.serial > step.updates[-1].serial)
    reads = ((op, op.inputs[0][0].tensor_id) for op in since if op.type == READ and op.values)
    values = {key: as_array(op.values[0]) for op, key in reads if op.serial < loaded.get(key, 0)}
    return {key: value for key, value in values.items() if has_bad(value)}


def _writes_computed(write: EagerOp) -> bool:
    """Say whether an op writes what comes from a weight, and not just a given value."""
    return any(one.descent and one not in write.written for one, _ in write.inputs)


def finite_totals(ops: Sequence[EagerOp], values: Values) -> list[EagerPort]:
    """List what a pass has put into scalars that are finite, as Keras does with its loss."""
    writes = (op for op in ops if op.written and op.type != CALL)
    totals = ((op, values.get(op.written[0].tensor_id)) for op in writes)
    return [op.inputs[-1] for op, at in totals if at is not None and not (at.ndim or has_bad(at))]


def computes_with_weights(step: EagerStep) -> bool:
    """Say whether eager ops read a weight and compute with it, as `weight.numpy()` does not."""
    own = [op for op in step.ops if op.descent and op.type != CALL and not op.written]
    computes = any(op.type not in (READ, "Identity") for op in own)
    return computes and any(one.is_weight for op in own for one, _ in op.inputs)
