"""Masks: the infinities that a program means to have, and the NaNs that get past its guards."""

from __future__ import annotations

from typing import Mapping

import numpy as np

from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Op, Port
from visualizable._graph.execution.copy.copied_step import CopiedStep
from visualizable._tensorflow.protos import constants, dtypes, node_edits, op_kinds
from visualizable._tensorflow.types import GraphDef

from . import bad_elements
from .blame import Chain
from .provenance import Provenance


def made_finite(graph_def: GraphDef, given: Mapping[str, object]) -> dict[str, object] | None:
    """Change the infinite constants of a GraphDef, and return `given` with its masks changed too.

    A run with large numbers in their place shows which other infinities there are. Return None if
    neither has a mask.
    """
    changed = {name: _finite(value) for name, value in given.items() if bad_elements.is_mask(value)}
    has_masks = bool(changed)
    inner = [node for function in graph_def.library.function for node in function.node_def]
    for node in (*graph_def.node, *inner):
        dtype = dtypes.name_of(node.attr["dtype"].type) if node.op == "Const" else ""
        value = constants.value_of(node) if flow.is_float(dtype) else None
        if bad_elements.has_bad(value):
            has_masks = True
            finite = node_edits.constant("", _finite(value), dtype)
            node.attr["value"].CopyFrom(finite.attr["value"])
    return {**given, **changed} if has_masks else None


def _finite(value: object) -> np.ndarray:
    """Replace infinities by numbers that `exp` treats alike, and whose squares are finite."""
    array, numbers = np.asarray(value), bad_elements.as_numbers(value)
    large = 100 if array.dtype == np.float16 else 1e12
    return np.where(np.isinf(numbers), np.sign(numbers) * large, numbers).astype(array.dtype)


def with_leaks(step: CopiedStep, provenance: Provenance, chains: list[Chain]) -> list[Chain]:
    """Return the chains, with the leak of each that begins in a feed which the program masks.

    Such a NaN was given on purpose, as an unknown label is, and gets past what hides it.
    """
    starts = {chain.links[0].event.op for chain in chains if chain.is_given}
    masked = {
        op: flow.fed_by(_conditions(step, provenance, op))
        for op in starts - step.analysis.roles.variables
    }

    def with_leak(chain: Chain) -> Chain:
        after = masked.get(chain.links[0].event.op, ())
        return chain._replace(leak=next((at for at in chain.links if at.event.op in after), None))

    return list(map(with_leak, chains))


def _conditions(step: CopiedStep, provenance: Provenance, given: Op) -> set[Op]:
    """Return the forward ops that tell the program which elements of `given` to leave out."""

    def is_bad(tensor: Port) -> bool:
        return provenance.last_bad(tensor, np.inf) is not None

    derived, found = flow.fed_by({given}), set()
    for op in filter(step.analysis.roles.is_model, derived):
        if op.type in op_kinds.FINITE_TESTS and is_bad(op.inputs[0]):
            found.add(op)
        elif op.type.startswith("Select") and op.inputs[0][0] not in derived:
            # A step that fetches no loss may run only the gradient of a `where`.
            is_reached = op not in step.needed or any(map(is_bad, op.inputs[1:]))
            condition, port = op.inputs[0]
            if is_reached and not is_bad((op, 0)) and condition.output(port).shape != ():
                found.add(condition)
    return found
