"""This module finds where the NaNs and Infs of one step began.

The step first runs as the user's would, with its optimisations. Only if a result or a variable
is then bad does it run again, with a probe on every op.
"""

from __future__ import annotations

import contextlib
from typing import Any, Mapping, Sequence

import numpy as np

from .._analysis import flow, state
from .._analysis.analysis import Analysis
from .._analysis.program import Port
from .._tensorflow import copies, tracing
from .._tensorflow.graph_names import op_of
from .._tensorflow.probes import SingleOps
from . import snapshots
from .bad_elements import has_bad, is_bad
from .bad_value import BadValue as BadValue
from .bad_value import describe
from .blame import Chains, End
from .given import Given, LiveOps
from .probing import Probes
from .provenance import Provenance
from .start import CannotRun as CannotRun
from .start import Start
from .step import Step, failures, with_effects
from .step_graph import StepGraph


def search(analysis: Analysis, start: Start) -> BadValue | None:
    """Return where a real step's bad values began, or None if its results and variables have none.

    Raises:
        CannotRun: The step needs something that must not or cannot run on a copy.
    """
    live = LiveOps(analysis)
    return search_results(analysis, list(map(live.port, start.fetches)), live.given(start))


def results_of(analysis: Analysis) -> list[Port]:
    """List what a view was asked for, or else its model's outputs and its training steps."""
    roles, regions = analysis.roles, analysis.control.regions
    if roles.has_stated_results:
        return list(roles.results)
    top = (op for op in analysis.program.top if not regions.get(op))
    steps = (op for op in top if roles.is_step(op) or (op in roles.updates and flow.is_write(op)))
    # A tensor of a branch that is not taken has no value.
    outputs = (at for at in roles.results if not regions.get(at[0]) and "Switch" not in at[0].type)
    return [*outputs, *((op, -1) for op in steps)]


@failures()
def search_results(
    analysis: Analysis, results: Sequence[Port], given: Given, may_skip: bool = False
) -> BadValue | None:
    """Search some results. With `may_skip`, those that cannot run are left out if others can."""
    graph = StepGraph(analysis, given)
    step = Step(graph, with_effects(analysis, results), given)
    blocked = step.blocked() if may_skip else {}
    runnable = [at for at, name in step.fetches.items() if op_of(name) not in blocked]
    if blocked and runnable:
        step = Step(graph, runnable, given)
    step.require_all()
    step.draw_initial_values()
    real = _bad_ends(step, step.graph_def(step.fetches.values()), _users_config(analysis, given))
    return _trace_back(step, real) if real else None


def _users_config(analysis: Analysis, given: Given) -> Any:
    """Return the configuration of the user's own run. Eager code is not optimised at all."""
    traced = analysis.contents.traced
    if traced is not None and given.session is None and tracing.runs_eagerly(traced.target):
        return copies.unoptimised(None)
    return copies.config_of(given.session, analysis.contents.is_function)


def _bad_ends(
    step: Step,
    graph_def: Any,
    config: Any,
    more: Mapping[str, Any] = {},
    probes: Sequence[str] = (),
) -> dict[Port, Any]:
    """Run a step with `more` feeds, and return the results and changed variables that are bad."""
    copy = step.open(graph_def, config)
    asked = [op for op, port in step.fetches if port >= 0 and state.is_variable(op)]
    variables = {op.name: op for op in (*step.written(), *asked)}
    with copy.session:
        loaded = step.load(copy, step.plan.variables)
        feeds = step.feeds(copy, {**step.plan.feeds, **more})
        found, _ = copy.run([list(step.fetches.values()), list(probes)], feeds)
        ends = {at: np.asarray(value) for at, value in zip(step.fetches, found) if has_bad(value)}
        for name, value in copy.read_in_turn(filter(variables.get, loaded)):
            ends.update({(variables[name], 0): np.asarray(value)} if has_bad(value) else {})
    return ends


def _trace_back(step: Step, real: dict[Port, Any]) -> BadValue | None:
    """Run a step with probes, and blame an op for the elements that the `real` run has bad too."""
    analysis, config = step.graph.analysis, copies.unoptimised(step.given.session)
    before = snapshots.feed_reads(step)
    graph_def = step.graph_def(step.fetches.values())
    probes = Probes(step, graph_def)
    ends = []
    for tensor, array in _bad_ends(step, graph_def, config, before, probes.targets).items():
        if tensor in real:
            flags = is_bad(array)
            flags = flags & is_bad(real[tensor]) if array.shape == real[tensor].shape else flags
            ends += [End(tensor, array, flags)] if flags.any() else []
    if not ends:
        name = next(iter(real))[0].name
        raise CannotRun(
            f"{name} is not finite as TensorFlow optimises and orders the ops, "
            "but is finite when each op runs as it is written"
        )
    with contextlib.closing(SingleOps(config)) as single_ops:
        element = Chains(analysis, Provenance(step, probes.events), single_ops).blame(ends)
    return element and describe(analysis, element)
