"""Where handles lead: which op uses a table, and which variable an op changes."""

from __future__ import annotations

from typing import Iterable

from visualizable._base.walks import reach
from visualizable._tensorflow.protos import nodes
from visualizable._tensorflow.protos.op_kinds import HANDS_ON_REFERENCE, VARIABLES
from visualizable._tensorflow.types import NodeDef

from . import flow
from .program import Op, Port
from .running_order import handed_on

_WITH_BOTH_DTYPES = ("LookupTableFindV2", "LookupTableInsertV2", "LookupTableImportV2")
_TABLE_READS = ("LookupTableFindV2", "LookupTableSizeV2", "LookupTableExportV2")


def users(handle: Op) -> list[Op]:
    """List the ops that work on a resource, past those that only hand it on."""
    passing = reach([handle], lambda op: (to for to in op.consumers if handed_on(to) is not None))
    found = {user for op in passing if op.returns is None for user in op.consumers} - passing
    return sorted(found, key=lambda op: op.position)


def captured_table(op: Op) -> NodeDef | None:
    """Return the NodeDef of a table to stand for a placeholder, or None unless it takes a table."""
    using = users(op) if op.type == "Placeholder" and flow.is_captured_handle(op) else []
    typed = next((user for user in using if user.type in _WITH_BOTH_DTYPES), None)
    if typed is None:
        return None
    from visualizable._tensorflow.protos import node_edits  # It makes TensorFlow's own messages.

    keys, values = (typed.proto.attr[name].type for name in ("Tin", "Tout"))
    defaults = (user.inputs[2] for user in using if user.type == "LookupTableFindV2")
    shape = next((source.output(port).shape for source, port in defaults), None) or ()
    is_written = any(user.type not in _TABLE_READS for user in using)
    return node_edits.table(op.name, keys, values, shape, is_written)


def is_variable(op: Op) -> bool:
    """Say whether an op is a variable, or takes a handle that may be that of one."""
    return op.type in (*VARIABLES, "TemporaryVariable") or flow.is_captured_handle(op)


def changed_inputs(op: Op) -> list[int]:
    """List the positions of the inputs that are variables which an op changes."""
    if not (flow.is_write(op) or op.type.endswith("StridedSliceAssign")):
        return []
    return nodes.variable_inputs(op.type)


def variables_behind(at: Port) -> list[Op]:
    """List the variables that a handle or a reference may stand for."""

    def earlier(at: Port) -> Iterable[Port]:
        op, port = at
        if op.type in HANDS_ON_REFERENCE or changed_inputs(op):
            return op.inputs if op.type == "RefMerge" else op.inputs[:1]
        return sum((handed_on(op) or [])[port : port + 1], [])

    return [op for op, _ in reach([at], earlier) if is_variable(op)]


def writes_by_variable(ops: Iterable[Op]) -> dict[Op, list[Port]]:
    """Map each variable that some ops change to those ops, each with the input that takes it."""
    found: dict[Op, list[Port]] = {}
    for op in sorted(ops, key=lambda op: op.position):
        for position in changed_inputs(op):
            for variable in variables_behind(op.inputs[position]):
                found.setdefault(variable, []).append((op, position))
    return found
