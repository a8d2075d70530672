"""Finds a loss scaler in eager code that no scale can help. A skipped batch ends no step there."""

from __future__ import annotations

from bisect import bisect
from dataclasses import replace
from typing import Callable, Sequence

import numpy as np

from visualizable._base.walks import grouped
from visualizable._graph.execution.copy.start import CannotRun
from visualizable._graph.execution.nan import loss_scaling, nan_search
from visualizable._graph.execution.nan.bad_value import noted
from visualizable._graph.execution.nan.stakes import Stake
from visualizable._tensorflow.eager.eager_ops import (
    EagerOp,
    EagerPort,
    EagerStep,
    with_earlier,
)

from .checks import Checks
from .eager_cases import EagerCase
from .judge import NEVER_UPDATED, STILL, Ending
from .replays import live_analysis
from .searched_ops import tests_in
from .stalls import IN_A_ROW, STALLED

CaseOf = Callable[[Sequence[EagerOp], Sequence[EagerPort]], EagerCase]


def judge(step: EagerStep, case_of: CaseOf, checks: Checks, is_last: bool) -> None:
    """Search the last batches of a step that has updated nothing, and then the first."""
    losses = sorted(op.serial for op, _ in step.results)
    batches = list(grouped((bisect(losses, op.serial), op) for op in tests_in(step.ops)).values())
    if is_last and batches and not checks.counter.trains:
        checks.coverage.remark(NEVER_UPDATED)
    if len(batches) < IN_A_ROW:
        return
    ending, number = None, checks.counter.last_real + 1
    for tests in [*reversed(batches[1:][-IN_A_ROW:]), batches[0]]:
        tested = [test.inputs[0] for test in tests]
        case = case_of(with_earlier(op for op, _ in tested), tested)
        analysis, start = live_analysis(case.graph), case.start({})
        scales = {op.node.live for op in loss_scaling.scales(analysis)} & start.variables.keys()
        start = case.start({case.keys[at]: np.ones_like(start.variables[at]) for at in scales})
        try:
            findings = nan_search.search(analysis, start).findings
        except CannotRun as error:
            return checks.coverage.note("gaps", STILL + str(error).rstrip("."))
        found = next((each.value for each in findings if each.stake <= Stake.GRADIENT), None)
        if found is None:
            # The first batches may only have overflowed, before the gradients went bad for good.
            ending = ending if tests is batches[0] and len(batches) > IN_A_ROW else None
            break
        when = "even at a scale of 1" if scales else "at each of them"
        found = noted(replace(found, step=number), STALLED.format(len(batches), when))
        ending = Ending(case.graph, number, start, found)
    checks.judge.ending = checks.ending or ending
