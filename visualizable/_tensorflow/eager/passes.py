"""A forward pass, in a tape or outside any: which tensors are its results, and where it ends."""

from __future__ import annotations

import dataclasses
from typing import Any, Sequence

from visualizable._tensorflow.hooks import call_parts
from visualizable._tensorflow.protos.dtypes import INEXACT

from .eager_ops import CALL, FROM_WEIGHT, READ, EagerOp, EagerPort, EagerStep


def note_unused(forward_pass: EagerStep, op: EagerOp, outputs: Sequence[Any]) -> None:
    """Make an op's outputs results, in the place of its inputs if it could hand on their NaNs.

    A comparison or an `argmax` could not.
    """
    results, hands_on = forward_pass.results, bool(op.written)
    for number, tensor in enumerate(outputs) if op.type != READ else ():
        results[op, number] = tensor
        hands_on = hands_on or tensor._datatype_enum() in INEXACT
    for port in op.inputs if hands_on else ():
        results.pop(port, None)


def floats_of(ops: Sequence[EagerOp], results: dict[EagerPort, Any]) -> dict[EagerPort, Any]:
    """Return those results of some ops that could hold a NaN."""
    held = ((port, one) for port, one in results.items() if one is not None)
    floats = {port: one for port, one in held if one._datatype_enum() in INEXACT}
    own = set(ops if floats else ())
    return {port: one for port, one in floats.items() if port[0] in own}


def of_weights(results: dict[EagerPort, Any]) -> dict[EagerPort, Any]:
    """Return those results that come from a weight, and from no gradient."""
    return {port: one for port, one in results.items() if port[0].descent == FROM_WEIGHT}


def aside(step: EagerStep) -> dict[EagerPort, Any]:
    """Return the floats that a step has set aside, and whose NaNs nothing else would show."""
    floats = floats_of(step.ops, step.aside)
    found = {at: one for at, one in floats.items() if at not in step.results and _is_given(at)}
    for op in step.ops if found else ():
        for port in op.inputs:
            if port in found and (op.written or any(one[0] in INEXACT for one in op.outputs)):
                del found[port]
    return found


def _is_given(port: EagerPort) -> bool:
    """Say whether the program gets an output. A function gives a tape its inner tensors too."""
    op, number = port
    graph = op.traced() if op.traced else None
    return op.type != CALL or (graph is not None and number < len(call_parts.own_results(graph)))


def take_tape_of(target: EagerOp, taped: list[EagerStep]) -> dict[EagerPort, Any]:
    """Remove the pass that has computed what a tape differentiates, and return its results."""
    for at in reversed(range(len(taped))):
        if (taped[at].began or 0) < target.serial:
            is_its_own = any(op.serial >= target.serial for op, _ in taped[at].results)
            return taped.pop(at).results if is_its_own else {}
    return {}


def within(forward_pass: EagerStep, ops: Sequence[EagerOp]) -> EagerStep:
    """Return the part of a pass that is among some ops."""
    kept = set(ops)
    results = {port: one for port, one in forward_pass.results.items() if port[0] in kept}
    return EagerStep([op for op in forward_pass.ops if op in kept], results=results)


def cut(forward_pass: EagerStep) -> tuple[EagerStep, EagerStep]:
    """Part a pass after its last op that comes from a weight. The rest prepares the next."""
    ops = forward_pass.ops
    end = next((len(ops) - back for back, op in enumerate(reversed(ops)) if op.descent), 0)
    return dataclasses.replace(forward_pass, ops=ops[:end]), EagerStep(ops[end:])
