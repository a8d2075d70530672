"""A forward pass, in a tape or outside any: which tensors are its results, and where it ends."""

from __future__ import annotations

import dataclasses
from typing import Any, Sequence

from visualizable._tensorflow.protos.dtypes import INEXACT

from .eager_ops import READ, EagerOp, EagerPort, EagerStep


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


def drop_tape_of(target: EagerOp, taped: list[EagerStep]) -> None:
    """Remove the pass that has computed what a tape differentiates."""
    for at in reversed(range(len(taped))):
        if (taped[at].began or 0) < target.serial:
            if any(op.serial >= target.serial for op, _ in taped[at].results):
                del taped[at]
            return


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
