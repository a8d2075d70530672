"""The order in which a program's ops run, and the ops that only hand values on."""

from __future__ import annotations

from typing import Iterator

from visualizable._base.walks import postorder
from visualizable._tensorflow.protos.op_kinds import HANDS_ON_NUMBERS, LOOP_VARIABLE, LOOPS, MERGES

from .program import Op, Port


def next_values(op: Op) -> list[Port]:
    """List the inputs that a loop's variable takes from the iteration before."""
    if op.type == LOOP_VARIABLE:
        return op.inputs[1:]
    return [at for at in op.inputs if "NextIteration" in at[0].type] if op.type in MERGES else []


def _before(op: Op) -> Iterator[Op]:
    """Yield the ops to look at before this one. A loop's end comes after all of its body."""
    later = next_values(op)
    yield from (port[0] for port in op.sources() if port not in later)
    ends = op.sources() if op.type in LOOPS else []
    if op.type == "Exit" and op.inputs:
        ends = op.inputs[0][0].inputs[:1]
    yield from (source for variable, _ in ends for source, _ in next_values(variable))


def in_running_order(ops: list[Op]) -> list[Op]:
    """List some ops and all that they need, each after its inputs."""
    return list(postorder(ops, _before))


def handed_on(op: Op) -> list[list[Port]] | None:
    """Return the possible sources of each output of an op that only hands values on, or None."""
    if op.returns is not None:
        return op.returns
    if op.type in HANDS_ON_NUMBERS:
        return [op.inputs[:1]] * len(op.outputs)
    if op.type == "IdentityN":
        return [[port] for port in op.inputs]
    if op.type in (LOOP_VARIABLE, "Merge"):
        return [[port for port in op.inputs if port not in next_values(op)]]
    return None


def varies(op: Op) -> bool:
    """Say whether an op is a loop's variable that the body does not hand on unchanged."""
    return any(_origin(following, op) is not op for following in next_values(op))


def _origin(at: Port, variable: Op) -> Op:
    """Follow a value back while it is handed on unchanged, but not past a loop's `variable`."""
    (op, port), seen = at, {variable}
    while op not in seen:
        seen.add(op)
        sources = (handed_on(op) or [])[port : port + 1]
        is_inner = op.type == LOOP_VARIABLE and not varies(op)
        if not sources or len(sources[0]) != 1 or (next_values(op) and not is_inner):
            break
        op, port = sources[0][0]
    return op


def is_in_branch(op: Op) -> bool:
    """Say whether an op lies in a branch of a choice, or opens one."""
    if op.type == "Switch":
        return len(op.inputs) > 1 and op.inputs[1][0].type != "LoopCond"
    return op.body is not None and op.body.part not in ("", "cond", "body")
