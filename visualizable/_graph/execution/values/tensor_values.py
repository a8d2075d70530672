"""A preview of each tensor of a graph, from a run of a private copy."""

from __future__ import annotations

import warnings
from typing import Any, Iterable, Iterator, Mapping, Sequence

import numpy as np

from visualizable._base.errors import VisualizableError, VisualizableWarning, own_fault
from visualizable._base.progress import progress
from visualizable._base.walks import reach
from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.analysis.dataflow import flow, state
from visualizable._graph.analysis.dataflow.inlining import is_inlined
from visualizable._graph.analysis.dataflow.program import Op, Port
from visualizable._graph.execution.copy import run_plan, snapshots
from visualizable._graph.execution.copy.copied_step import CopiedStep
from visualizable._graph.execution.copy.given import Feeds, Given, LiveOps, by_user
from visualizable._graph.execution.copy.start import Start
from visualizable._graph.execution.copy.step_graph import StepGraph
from visualizable._graph.execution.nan import nan_search
from visualizable._graph.execution.program_names import ProgramNames
from visualizable._tensorflow.formats import runtime_errors
from visualizable._tensorflow.live import copies
from visualizable._tensorflow.protos import dtypes, op_kinds, tensor_shapes
from visualizable._tensorflow.protos.tensor_names import op_of
from visualizable._tensorflow.types import Session

from . import nan_flag, planes, previews
from .previews import Budget, Preview

_MOST_BYTES = 2**30  # One run fetches no more than this.
_MOST_FAILURES = 8
_NO_NUMBERS = (*dtypes.HANDLES, "?")
_IN_LOOP = "It is inside a loop, and has another value in each turn."
_IN_BODY = "It is inside a branch or a function, whose values cannot be fetched."
_HOUSEKEEPING = "It belongs to an initializer, a saver or an update, which is not run."
_WRITE = "It changes a variable; its inputs show the change."
_SUMMARY = "It is a summary, which is not run."


class TensorValues:
    """Holds a preview of each op's outputs, or else the reason why it has none."""

    @classmethod
    def of(
        cls, analysis: Analysis, session: Session | None, feed_dict: Feeds | None
    ) -> TensorValues:
        """Compute the values from a session's variables, some feeds or a call's arguments."""
        results = nan_search.ports_to_search(analysis)
        return cls(analysis, results, by_user(analysis, session, feed_dict))

    @classmethod
    def at(cls, analysis: Analysis, start: Start) -> TensorValues:
        """Compute the values of one real step."""
        return cls(analysis, *LiveOps(analysis).of_start(start))

    def __init__(self, analysis: Analysis, results: Sequence[Port], given: Given) -> None:
        self._program = analysis.program
        self._previews: dict[Op, list[Preview | None]] = {}
        self._why: dict[Op, str] = {}
        self._notes: list[str] = []
        self._flag: dict[str, object] | None = None
        self._asked: list[str] = []  # These are the fetches of the last run.
        self._needed = reach((op for op, _ in results), flow.needs)
        wanted = self._choose(analysis)
        try:
            self._compute(StepGraph(analysis, given, keeps_checks=True), wanted, results)
        except VisualizableError:
            raise
        except Exception as error:
            message = f"No values were computed: {own_fault(error)}."
            warnings.warn(message, VisualizableWarning, stacklevel=5)
            self._previews = {}
            self._give_up(wanted, message)

    def _choose(self, analysis: Analysis) -> list[Op]:
        """List what the results need and the rest of the model, but no initializer or saver."""
        regions, roles = analysis.control.regions, analysis.roles
        wanted = []
        for op in self._program.ops:
            around = regions.get(op, ())
            if any(region.side is None for region in around):
                self._why[op] = _IN_LOOP
            elif around or not is_inlined(op) or op.type in op_kinds.SWITCHES:
                self._why[op] = _IN_BODY
            elif op_kinds.UPDATES.fullmatch(op.type) and not _has_lasting_value(op):
                self._why[op] = _WRITE
            elif op in roles.housekeeping and op not in self._needed:
                self._why[op] = _HOUSEKEEPING
            elif op.type.endswith(("Summary", "SummaryV2")):
                self._why[op] = _SUMMARY
            elif op.outputs:
                wanted.append(op)
        return wanted

    def _compute(self, graph: StepGraph, wanted: list[Op], results: Sequence[Port]) -> None:
        self._followers = graph.followers()
        for op in wanted:
            is_unused = op.type == "Exit" and op not in self._needed
            if is_unused and op in graph.analysis.roles.gradients:
                self._stop(op.name, f"nothing uses {op.name}")  # TensorFlow may leave it dead.
        step = self._step = CopiedStep(graph, self._tensors(wanted).values())
        self._note_missing(step.blocked())
        self._notes = step.plan.notes
        self._run(wanted)
        shown = {op: outputs for op, outputs in self._previews.items() if op not in self._why}
        random = (op for op in shown if run_plan.is_random(op) and not graph.is_fed((op, -1)))
        if any(random):
            self._notes.append("Random ops drew their own numbers, in a private copy of the graph.")
        self._flag = nan_flag.flag(step, results, shown) if shown else None

    def _tensors(self, ops: Iterable[Op]) -> dict[str, Port]:
        """Name the outputs that hold numbers, of those ops that may still have a value."""
        ports = ((op, port) for op in ops if op not in self._why for port in range(len(op.outputs)))
        return {
            f"{op.name}:{port}": (op, port)
            for op, port in ports
            if op.output(port).dtype not in _NO_NUMBERS or state.is_variable(op)
        }

    def _stop(self, start: str, why: str) -> None:
        """Note why a node has no value, and so neither has any that needs it."""
        self._note_missing(dict.fromkeys(reach([start], self._followers.__getitem__), why))

    def _note_missing(self, reasons: Mapping[str, str]) -> None:
        for name in reasons.keys() & self._program.by_name.keys():
            op = self._program.by_name[name]
            self._why.setdefault(op, f"There is no value, since {reasons[name]}.")

    def _give_up(self, ops: Iterable[Op], why: str) -> None:
        self._why.update({op: why for op in ops if op not in self._why})

    def _run(self, wanted: list[Op]) -> None:
        """Fetch the values. After each op that fails, try again without it."""
        step = self._step
        try:
            step.fix_initial_values()
            snapshots.skip_unread_writes(step, wanted)
            before = snapshots.feed_reads(step)
            names = [name for name in self._tensors(wanted) if self._held(name, before) is None]
            graph_def = step.graph_def(map(step.graph.tensor, names))
            copies.keep_from_xla(graph_def)
            copy = step.open(graph_def, copies.unoptimised(step.given.session))
        except (VisualizableError, runtime_errors.OpError) as error:
            self._give_up(wanted, f"The graph cannot be run here: {error}")
            return
        with copy.session:
            for spared in (set(), set(wanted) - self._needed):
                self._give_up(spared, "It is not needed, and too many ops failed to try it.")
                for _ in range(_MOST_FAILURES):
                    try:
                        self._fetch(copy, wanted, before)
                        return
                    except runtime_errors.OpError as error:
                        failed, cause = self._failed_op(error), runtime_errors.cause_of(error)
                        if failed is None:
                            break
                        self._stop(failed.name, f"{failed.name} failed: {cause}")
        self._give_up(wanted, f"The run failed: {cause}")

    def _failed_op(self, error: Exception) -> Op | None:
        """Return the op that failed, or the branch or loop that holds it, if the error says."""
        names = ProgramNames(self._program, live=False)
        failed = map(names.served_by, runtime_errors.failed_nodes(error, self._asked))
        return next((self._step.graph.holder(op) for op in failed if op), None)

    def _held(self, tensor: str, before: Mapping[str, object]) -> object:
        """Return a variable's value for it and its plain reads, which so need no second copy."""
        graph = self._step.graph
        node = graph.nodes[op_of(graph.tensor(tensor))]
        while node.op == "Identity":
            node = graph.nodes[op_of(node.input[0])]
        own = f"{op_of(tensor)}/_before:0"
        return before.get(own if own in before else f"{node.name}:0")

    def _fetch(self, copy: copies.Copy, wanted: list[Op], before: dict[str, object]) -> None:
        """Fetch in as few runs as memory allows, with the same variables and random numbers."""
        step, ops = self._step, [op for op in wanted if op not in self._why]
        self._previews = {op: [None] * len(op.outputs) for op in ops}
        budget, tensors = previews.budget_for(len(ops)), {}
        images = planes.channels_last(self._program.ops)
        of_variable: dict[int, Preview] = {}
        for name, (op, port) in self._tensors(ops).items():
            value = self._held(name, before)
            if value is not None:
                if id(value) not in of_variable:
                    of_variable[id(value)] = _variable_preview((op, port), value, budget)
                self._previews[op][port] = of_variable[id(value)]
            elif op.output(port).dtype not in _NO_NUMBERS:
                tensors[step.graph.tensor(name)] = op, port
        feeds = step.feeds(copy, {**step.given.feeds, **before})
        random = [name for name in {*tensors} - {*feeds} if run_plan.is_random(tensors[name][0])]
        batches = list(_batches(tensors))
        with progress("Running", len(self._program.ops), len(batches)) as step_done:
            for batch in batches:
                step.load(copy, step.plan.variables)
                self._asked = list({*batch, *random} - feeds.keys())
                found = {**feeds, **copy.run(dict(zip(self._asked, self._asked)), feeds)}
                feeds.update({name: found[name] for name in random})
                self._keep({tensors[name]: found.pop(name) for name in batch}, budget, images)
                step_done()
        step.plan.feeds.update({name: feeds[name] for name in random})

    def _keep(self, values: dict[Port, object], budget: Budget, images: set[Port]) -> None:
        """Keep the previews of the tensors of one run, among which a feed may be a list."""
        kinds = {(op, port): op.output(port).dtype for op, port in values}
        arrays = {at: copies.as_array(values[at], kinds[at]) for at in values}
        for at, spots in previews.spots_of(arrays).items():
            shown = previews.preview(arrays[at], kinds[at], budget, spots, at in images)
            self._previews[at[0]][at[1]] = shown

    def pack(self) -> dict[str, Any]:
        """Return the values as the page reads them."""
        reasons = {why: number for number, why in enumerate(dict.fromkeys(self._why.values()))}
        shown = (op for op in self._previews if op not in self._why)
        return {
            "previews": {op.position: self._previews[op] for op in shown},
            "missing": {op.position: reasons[why] for op, why in self._why.items()},
            "reasons": list(reasons),
            "notes": self._notes,
            "firstInvalid": self._flag,
        }


def _variable_preview(port: Port, value: object, budget: Budget) -> Preview:
    """Return a variable's preview. Each read repeats it in the page, so it has few planes."""
    array = np.asarray(value)
    spots = previews.spots_of({port: array})[port]
    return previews.preview(array, copies.dtype_of(value), budget._replace(planes=1), spots, False)


def _has_lasting_value(write: Op) -> bool:
    """Say whether a write's output is used, and is not overwritten by an op that uses it."""
    users = write.consumers
    is_overwritten = any(flow.is_write(user) and user.inputs[0][0] is write for user in users)
    return any(user.outputs for user in users) and not is_overwritten


def _batches(tensors: Mapping[str, Port]) -> Iterator[list[str]]:
    """Split the tensors into groups that are each small enough to fetch in one run."""
    batch: list[str] = []
    total = 0
    for name, (op, port) in tensors.items():
        shape = op.output(port).shape or ()
        size = 4 * tensor_shapes.element_count(length or 1 for length in shape)
        if batch and total + size > _MOST_BYTES:
            yield batch
            batch, total = [], 0
        batch.append(name)
        total += size
    yield batch
