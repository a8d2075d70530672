"""What the children of a crowded scope are: layers, the training, housekeeping or loose ops."""

from __future__ import annotations

from typing import Mapping, NamedTuple, Sequence

from visualizable._base.walks import grouped
from visualizable._naming.core.gradient_paths import gradient_scopes
from visualizable._naming.core.scopes import join
from visualizable._tensorflow.protos import op_kinds

from .tree import TreeOp

_FEW = 7  # More scopes of gradients or updates than this are a series themselves.


class Sorts(NamedTuple):
    """Holds the names of a scope's children by their sort. The others are loose ops.

    Attributes:
        layers: The scopes that are more than one op with its helpers.
        training: Those that hold gradients, change the variables of others, or only group ops.
        idle: Those that only test, set or report on something else.
    """

    layers: set[str]
    training: set[str]
    idle: set[str]


def sort_children(
    path: str, children: Mapping[str, Sequence[int]], names: Sequence[str], ops: Sequence[TreeOp]
) -> Sorts:
    """Sort the children of the scope at `path`, given the indexes of the ops in each."""
    homes = {index: child for child, own in children.items() for index in own}
    idle_ops = _idle_ops(list(homes), ops)
    idle = {child for child, own in children.items() if idle_ops.issuperset(own)}
    rest = {child: own for child, own in children.items() if child not in idle}
    scopes = {child for child, own in rest.items() if _is_scope(join(path, child), own, names, ops)}
    writes = (at for at in homes if ops[at].is_write)
    writing = {homes[at] for at in writes if homes.get(ops[at].inputs[0], homes[at]) != homes[at]}
    # A second call of a batch norm writes too, but the model goes on with its result.
    going_on = (at for child, own in rest.items() if child not in writing for at in own)
    sources = (source for at in going_on if at not in idle_ops for source in ops[at].inputs)
    # A counter is no result.
    read = {homes.get(source) for source in sources if ops[source].inputs}
    training = scopes & writing - read
    for child, own in rest.items():
        is_backward = 2 * sum(bool(gradient_scopes(ops[at].name)) for at in own) > len(own)
        if is_backward and child in scopes or all(ops[at].type == "NoOp" for at in own):
            training.add(child)
    training = training if len(training) <= _FEW else set()
    return Sorts(scopes - training, training, idle)


def _is_scope(path: str, own: Sequence[int], names: Sequence[str], ops: Sequence[TreeOp]) -> bool:
    """Say whether a child is no op's, or is named after a result and holds that layer's weights."""
    if len(own) == 1 and ops[own[0]].type == "Const":
        return False  # A cast that had nothing to do leaves only `Cast/x`.
    named = next((at for at in own if names[at] == path), None)
    return named is None or any(ops[at].type in op_kinds.VARIABLES for at in own if at != named)


def _idle_ops(indexes: list[int], ops: Sequence[TreeOp]) -> set[int]:
    """Return the summaries, the tests and settings of variables, and what only those read."""
    users = grouped((source, at) for at in indexes for source in ops[at].inputs)
    found = {at for at in indexes if _is_idle(ops[at], ops)}
    for at in indexes:
        op = ops[at]
        is_plain = op.type in ("Const", "ReadVariableOp", *op_kinds.PLACEHOLDERS)
        if is_plain and at in users and found.issuperset(users[at]):
            found.add(at)
    return found


def _is_idle(op: TreeOp, ops: Sequence[TreeOp]) -> bool:
    if op.type in op_kinds.ASSIGNMENTS:
        return len(op.inputs) == 2 and ops[op.inputs[1]].type in op_kinds.PLACEHOLDERS
    return op.type in op_kinds.INITIALIZED_TESTS or "Summary" in op.type
