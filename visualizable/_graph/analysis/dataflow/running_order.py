"""This module orders a program's ops for shape inference, and tells which only hand values on."""

from __future__ import annotations

from typing import Iterator

from visualizable._tensorflow.protos.nodes import LOOPS

from .program import LOOP_VARIABLE, Op, Port

_HANDING_ON = ("Identity", "Enter", "Exit", "Switch", "NextIteration", "StopGradient")


def next_values(op: Op) -> list[Port]:
    """List the inputs that a loop's variable takes from the turn before. Other ops have none."""
    if op.type == LOOP_VARIABLE:
        return op.inputs[1:]
    is_merge = op.type in ("Merge", "RefMerge")
    return [port for port in op.inputs if "NextIteration" in port[0].type] if is_merge else []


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
    order, seen = [], set()
    waiting: list[tuple[Op | None, Iterator[Op]]] = [(None, iter(ops))]
    while waiting:
        earlier = next((op for op in waiting[-1][1] if op not in seen), None)
        if earlier is not None:
            seen.add(earlier)
            waiting.append((earlier, _before(earlier)))
            continue
        done = waiting.pop()[0]
        order += [done] if done else []
    return order


def handed_on(op: Op) -> list[list[Port]] | None:
    """Return the possible sources of each output of an op that only hands values on, or None."""
    if op.returns is not None:
        return op.returns
    if op.type in _HANDING_ON:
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
