"""The search for where the NaNs and Infs of one step began.

The step first runs as the user's would, with its optimisations. Only if a result or a variable
is then bad does it run again, with a probe on every op.
"""

from __future__ import annotations

import contextlib
from typing import Dict, NamedTuple, Sequence

import numpy as np

from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.analysis.dataflow import flow, state
from visualizable._graph.analysis.dataflow.program import Op, Port
from visualizable._graph.execution.copy import snapshots
from visualizable._graph.execution.copy.copied_step import CopiedStep, failures, with_effects
from visualizable._graph.execution.copy.given import Feeds, Given, LiveOps
from visualizable._graph.execution.copy.start import CannotRun, Start
from visualizable._graph.execution.copy.step_graph import StepGraph
from visualizable._graph.view.tracing import tracing
from visualizable._tensorflow.eager.eager_graphs import EagerGraph
from visualizable._tensorflow.live import copies
from visualizable._tensorflow.protos import constants, dtypes, node_edits, op_kinds
from visualizable._tensorflow.protos.tensor_names import op_of
from visualizable._tensorflow.types import ConfigProto, GraphDef

from . import loss_scaling
from .bad_elements import as_numbers, has_bad, is_bad, is_mask
from .bad_value import BadValue, noted
from .bad_value_text import describe
from .blame import Chain, Chains, End, float_inputs
from .culprits import SingleOps
from .probing import Probes
from .provenance import Provenance
from .stakes import Stake, Stakes

_Ends = Dict[Port, np.ndarray]  # It holds the bad results and variables of one run.


class Cause(NamedTuple):
    """Where one chain of bad values began, and what it spoils."""

    value: BadValue
    stake: Stake
    given: str | None  # It was in the feed or variable of this live op before the step.


class SearchOutcome(NamedTuple):
    """What a search of one step found."""

    findings: list[Cause]  # There is at most one of each stake, and the gravest is first.
    bad: set[str]  # The live names of the ops of the bad results and variables, masks' too.


@failures()
def search(analysis: Analysis, start: Start, with_tests: bool = False) -> SearchOutcome:
    """Find where the bad values of a real step's results and variables began.

    `with_tests` adds the tensors that make the step skip its update if they are not finite.

    Raises:
        CannotRun: The step needs something that must not or cannot run on a copy.
    """
    fetched, given = LiveOps(analysis).of_start(start)
    graph, results = StepGraph(analysis, given), with_effects(analysis, fetched)
    step = CopiedStep(graph, results)
    if with_tests:
        tested = (at for at in loss_scaling.tested_tensors(analysis) if at[0] in step.needed)
        outside = (at for at in tested if not analysis.control.regions.get(at[0]))
        fetchable = (at for at in outside if graph.holder(at[0]) is at[0])
        step = CopiedStep(graph, [*results, *fetchable])
    real, chains = _chains(step)
    stakes = Stakes(step, fetched, set(real))
    first: dict[Stake, Chain] = {}
    for chain in chains:
        first.setdefault(stakes.of(chain), chain)
    findings = []
    for stake, chain in sorted(first.items()):
        source = chain.links[0].event.op.node.live if chain.is_given else None
        findings.append(Cause(describe(analysis, chain, stake is Stake.METRIC), stake, source))
    return SearchOutcome(findings, {op.node.live for op, _ in real})


def ports_to_search(analysis: Analysis) -> list[Port]:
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
    step = CopiedStep(graph, with_effects(analysis, results))
    blocked = step.blocked() if may_skip else {}
    runnable = [at for at, name in step.fetches.items() if op_of(name) not in blocked]
    if blocked and runnable:
        step = CopiedStep(graph, runnable)
    chains = _chains(step)[1]
    if not chains:
        return None
    return _inside_call(analysis, chains[0], given) or describe(analysis, chains[0])


def _inside_call(analysis: Analysis, chain: Chain, given: Given) -> BadValue | None:
    """Search a call afresh whose results were fed, as a record does not keep its random values."""
    call, port = chain.links[0].event.op, chain.links[0].port
    feeds = {name: value for name, value in given.feeds.items() if op_of(name) != call.name}
    if call.type not in op_kinds.CALLS or len(feeds) == len(given.feeds):
        return None
    with contextlib.suppress(CannotRun):
        found = search_results(analysis, [(call, port)], given._replace(feeds=feeds))
        return found and noted(found, f"This is a new run of {call.name}, with new random values.")
    return None


def _chains(step: CopiedStep) -> tuple[_Ends, list[Chain]]:
    """Run a step, and return its bad results and variables, and the chains that lead to them."""
    analysis = step.analysis
    step.require_all()
    step.fix_initial_values()
    real = _bad_ends(step, step.graph_def(), _users_config(analysis, step.given), {}, ())
    chains = _trace_back(step, real) if real else []
    earlier: dict[Op, list[Chain]] = {}
    for position, chain in enumerate(chains):
        op = chain.links[0].event.op
        if op not in earlier:
            # What a `py_func` or a shuffle gave is fed to the copy, but may have begun before it.
            taken = float_inputs(op) if chain.links[0].event.time < 0 else []
            graph = StepGraph(analysis, step.given) if taken else None
            earlier[op] = _chains(CopiedStep(graph, taken))[1] if graph else []
        for before in earlier[op][:1]:
            chains[position] = before._replace(links=before.links + chain.links, end=chain.end)
    return real, chains


def _users_config(analysis: Analysis, given: Given) -> ConfigProto:
    """Return the configuration of the user's own run. Eager code is not optimised at all."""
    traced = analysis.contents.traced
    if isinstance(analysis.contents.live_graph, EagerGraph):
        return copies.unoptimised(None)
    if traced is not None and given.session is None and tracing.runs_eagerly(traced.target):
        return copies.unoptimised(None)
    return copies.config_of(given.session, analysis.contents.is_function)


def _bad_ends(
    step: CopiedStep, graph_def: GraphDef, config: ConfigProto, more: Feeds, probes: Sequence[str]
) -> _Ends:
    """Run a step with `more` feeds, and return the results and changed variables that are bad."""
    copy = step.open(graph_def, config)
    asked = [op for op, port in step.fetches if port >= 0 and state.is_variable(op)]
    variables = {op.name: op for op in (*state.writes_by_variable(step.needed), *asked)}
    with copy.session:
        loaded = step.load(copy, step.plan.variables)
        feeds = step.feeds(copy, {**step.plan.feeds, **more})
        found, _ = copy.run([list(step.fetches.values()), list(probes)], feeds)
        ends = {at: np.asarray(value) for at, value in zip(step.fetches, found) if has_bad(value)}
        for name, value in copy.read_in_turn(filter(variables.get, loaded)):
            if has_bad(value):
                ends[variables[name], 0] = np.asarray(value)
    return ends


def _trace_back(step: CopiedStep, real: _Ends) -> list[Chain]:
    """Run a step with probes, and follow back the elements that the `real` run has bad too."""
    config = copies.unoptimised(step.given.session)
    before = snapshots.feed_reads(step)
    unmasked: _Ends = {}  # These stay bad when large numbers stand for the infinities of masks.
    if any(np.isinf(as_numbers(array)).any() for array in real.values()):
        graph_def = step.graph_def()
        given = _without_masks(graph_def, {**step.plan.feeds, **before})
        unmasked = {} if given is None else _bad_ends(step, graph_def, config, given, ())
    graph_def = step.graph_def()
    probes = Probes(step, graph_def)
    ends = []
    for tensor, array in _bad_ends(step, graph_def, config, before, probes.targets).items():
        if tensor in real:
            flags = _shared(is_bad(array), real[tensor])
            # Only a few elements are followed, so those that no mask explains are followed apart.
            parts = [_shared(flags, unmasked[tensor]), flags] if tensor in unmasked else [flags]
            ends += [End(tensor, array, part) for part in parts if np.any(part)]
    if not ends:
        name = next(iter(real))[0].name
        raise CannotRun(
            f"{name} is not finite as TensorFlow optimises and orders the ops, "
            "but is finite when each op runs as it is written"
        )
    with contextlib.closing(SingleOps(config)) as single_ops:
        return Chains(step, Provenance(step, probes.events), single_ops).follow(ends)


def _shared(flags: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Keep the flags of those elements that are bad in another run's array too."""
    return flags & is_bad(other) if flags.shape == other.shape else flags


def _without_masks(graph_def: GraphDef, given: dict[str, object]) -> dict[str, object] | None:
    """Change the infinite constants of a GraphDef, and return `given` with its masks changed too.

    A run with large numbers in their place shows which other infinities there are. Return None if
    neither has a mask.
    """
    changed = {name: _finite(value) for name, value in given.items() if is_mask(value)}
    has_masks = bool(changed)
    inner = [node for function in graph_def.library.function for node in function.node_def]
    for node in (*graph_def.node, *inner):
        dtype = dtypes.name_of(node.attr["dtype"].type) if node.op == "Const" else ""
        value = constants.value_of(node) if flow.is_float(dtype) else None
        if has_bad(value):
            has_masks = True
            finite = node_edits.constant("", _finite(value), dtype)
            node.attr["value"].CopyFrom(finite.attr["value"])
    return {**given, **changed} if has_masks else None


def _finite(value: object) -> np.ndarray:
    """Replace infinities by numbers that `exp` treats alike, and whose squares are finite."""
    array, numbers = np.asarray(value), as_numbers(value)
    large = 100 if array.dtype == np.float16 else 1e12
    return np.where(np.isinf(numbers), np.sign(numbers) * large, numbers).astype(array.dtype)
