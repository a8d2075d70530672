"""The op that the explorer flags for a NaN, by the same search as `find_nan`."""

from __future__ import annotations

import re
from typing import Any, Mapping, Sequence

from visualizable._base.walks import reach
from visualizable._graph.analysis.dataflow import flow, state
from visualizable._graph.analysis.dataflow.program import Op, Port
from visualizable._graph.execution.copy.copied_step import CopiedStep, with_effects
from visualizable._graph.execution.copy.start import CannotRun
from visualizable._graph.execution.nan import nan_search, probing

from . import previews

# In 32 bits, these updates cannot overflow while no number exceeds `_SAFE`.
_LINEAR = re.compile(
    r"Assign(Add|Sub)?(VariableOp)?|(Resource)?(Scatter(Add|Sub|Update)|ApplyGradientDescent)"
)
_SAFE = 1e12

Shown = Mapping[Op, Sequence[Any]]


def flag(step: CopiedStep, results: Sequence[Port], shown: Shown) -> dict[str, object] | None:
    """Return the op to blame as the page reads it, or None. A search that fails adds a note."""
    analysis, plan = step.analysis, step.plan
    sizes = [previews.largest(output) for outputs in shown.values() for output in outputs if output]
    if max(sizes, default=0) < _SAFE and not _has_unseen_work(step, results, shown):
        return None
    held = {**step.given.held, **plan.variables}
    given = step.given._replace(feeds=plan.feeds, held=held)
    try:
        found = nan_search.search_results(analysis, results, given, may_skip=True)
    except CannotRun as error:
        if max(sizes, default=0) == float("inf"):
            plan.notes.append(f"Some values are not finite, but no op can be blamed: {error}.")
        return None
    ops = analysis.program.by_name
    return {"op": ops[found.name].position, "kind": found.kind} if found else None


def _has_unseen_work(step: CopiedStep, results: Sequence[Port], shown: Shown) -> bool:
    """Say whether a result or a variable could be bad although every preview is finite."""
    analysis = step.analysis
    tensors = ((op, op.output(port).dtype) for op, port in results if port >= 0)
    if any(flow.is_float(dtype) and op not in shown for op, dtype in tensors):
        return True
    needed = reach((op for op, _ in with_effects(analysis, results)), flow.needs)
    writes = (op for op in analysis.program.ops if state.changed_inputs(op))
    return any(op.top() in needed and not _is_safe(op, shown) for op in writes)


def _is_safe(write: Op, shown: Shown) -> bool:
    dtype = probing.written_dtype(write.proto)
    is_linear = dtype in ("float32", "float64") and _LINEAR.fullmatch(write.type) is not None
    return not flow.is_float(dtype) or (is_linear and all(op in shown for op, _ in write.inputs))
