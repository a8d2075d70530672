"""This module runs a private copy of a graph, and keeps a preview of every tensor that it can."""

from __future__ import annotations

import warnings
from typing import Any, Iterator, Mapping

from .._analysis import flow
from .._analysis.analysis import Analysis
from .._analysis.inlining import inline_calls, is_inlined, runnable_graph
from .._analysis.program import Op
from .._errors import VisualizableError, VisualizableWarning, own_fault
from .._naming.scopes import nearest_path
from .._progress import progress
from .._tensorflow import copies, nodes, runtime_errors
from . import previews, run_plan

_MOST_BYTES = 2**30  # One run fetches no more than this.
_MOST_FAILURES = 8
_NO_NUMBERS = ("resource", "variant", "?")
_IN_LOOP = "It is inside a loop, and has another value in each turn."
_IN_BODY = "It is inside a branch or a function, whose values cannot be fetched."
_UPKEEP = "It belongs to an initializer, a saver or an update, which is not run."


class TensorValues:
    """This holds a preview of each op's outputs, or else the reason why it has none."""

    def __init__(self, analysis: Analysis, session: Any, feed_dict: Any) -> None:
        program = self._program = analysis.program
        self._previews: dict[Op, list[dict[str, Any] | None]] = {}
        self._why: dict[Op, str] = {}
        self._after: dict[Op, list[Op]] = {op: [] for op in program.ops}
        for op in program.ops:
            for source in set(flow.needs(op)):
                self._after[source].append(op)
        self._fed: set[Op] = set()
        self._asked: list[str] = []  # These are the fetches of the last run.
        wanted = self._choose(analysis)
        self._plan = run_plan.prepare(analysis, wanted, session, feed_dict)
        self._fed = {program.port(name)[0] for name in self._plan.feeds}
        for op, why in self._plan.stopped.items():
            self._stop(op, why)
        try:
            self._run(analysis, wanted)
        except VisualizableError:
            raise
        except Exception as error:
            message = f"No values were computed: {own_fault(error)}."
            warnings.warn(message, VisualizableWarning, stacklevel=3)
            self._previews = {}
            self._give_up(wanted, message)

    def _choose(self, analysis: Analysis) -> list[Op]:
        """List what the results need and the rest of the model, but no initializer or saver."""
        regions, roles = analysis.control.regions, analysis.roles
        needed = flow.reach((op for op, _ in roles.results), flow.needs)
        wanted = []
        for op in self._program.ops:
            around = regions.get(op, ())
            if any(region.side is None for region in around):
                self._why[op] = _IN_LOOP
            elif around or not is_inlined(op) or op.type in ("Switch", "RefSwitch"):
                self._why[op] = _IN_BODY
            elif flow.WRITES.fullmatch(op.type) and not any(user.outputs for user in op.consumers):
                self._why[op] = "It changes a variable; its inputs show the change."
            elif op in roles.upkeep and op not in needed:
                self._why[op] = _UPKEEP
            elif op.type == "Exit" and op not in needed and op in roles.gradients:
                self._stop(op, f"nothing uses {op.name}")  # TensorFlow may leave it dead
            elif op.outputs:
                wanted.append(op)
        return wanted

    def _stop(self, start: Op, why: str) -> None:
        """Note why an op has no value, and so neither has any op that needs it."""

        def following(op: Op) -> Iterator[Op]:
            return (user for user in self._after[op] if user not in self._fed)

        inside = [op for op in self._program.ops if op.body and op.top() is start]
        for op in flow.reach([start, *inside], following):
            self._why.setdefault(op, f"There is no value, since {why}.")

    def _give_up(self, ops: list[Op], why: str) -> None:
        self._why.update({op: why for op in ops if op not in self._why})

    def _run(self, analysis: Analysis, wanted: list[Op]) -> None:
        """Fetch the values. After each op that fails, try again without it."""
        graph_def = runnable_graph(analysis)
        inline_calls(graph_def, self._program)
        try:
            copy = copies.Copy(graph_def, copies.unoptimised())
        except (VisualizableError, runtime_errors.OpError) as error:
            self._why.update(dict.fromkeys(wanted, f"The graph cannot be run here: {error}"))
            return
        with copy.session:
            for _ in range(_MOST_FAILURES):
                try:
                    self._fetch(copy, [op for op in wanted if op not in self._why])
                    return
                except runtime_errors.OpError as error:
                    failed, cause = self._failed_op(error), runtime_errors.cause_of(error)
                    if failed is None or failed in self._why:
                        break
                    self._stop(failed, f"{failed.name} failed: {cause}")
        self._give_up(wanted, f"The run failed: {cause}")

    def _failed_op(self, error: Exception) -> Op | None:
        """Return the op that failed, or the branch or loop that holds it, if the error says."""
        ops, failed = self._program.by_name, runtime_errors.failed_nodes(error, self._asked)
        names = (nearest_path(node, ops) for node in failed)
        return next((ops[name] for name in names if name), None)

    def _fetch(self, copy: copies.Copy, ops: list[Op]) -> None:
        """Fetch in as few runs as memory allows, with the same variables and random numbers."""
        plan, budget = self._plan, previews.budget_for(len(ops))
        self._previews = {op: [None] * len(op.outputs) for op in ops}
        copy.load(plan.variables)
        plan.variables.update(copy.initialise(plan.setup))
        plan.setup = []  # Another try starts from the same initial values.
        variables, feeds = plan.variables, dict(plan.feeds)
        tensors = {}
        for op in ops:
            source = op.inputs[0][0] if op.type == "Identity" and not op.controls else op
            if source.name in variables and source.type != "VarHandleOp" or op.name in variables:
                # A ref variable shares its memory with its reads, so a later write would show.
                value = variables[source.name]
                self._previews[op][0] = previews.preview(value, copies.dtype_of(value), budget)
            else:
                for port, output in enumerate(op.outputs):
                    if output.dtype not in _NO_NUMBERS:
                        tensors[f"{op.name}:{port}"] = op, port
        drawn = [name for name, (op, _) in tensors.items() if run_plan.is_random(op)]
        batches = list(_batches(tensors))
        with progress("Running", len(self._program.ops), len(batches)) as step_done:
            for number, batch in enumerate(batches):
                if number:
                    copy.load(variables)
                self._asked = list({*batch, *drawn} - feeds.keys())
                found = {**feeds, **copy.run(dict(zip(self._asked, self._asked)), feeds)}
                feeds.update({name: found[name] for name in drawn})
                for name in batch:
                    op, port = tensors[name]
                    dtype = op.output(port).dtype
                    array = copies.as_array(found.pop(name), dtype)  # A feed may be a list.
                    self._previews[op][port] = previews.preview(array, dtype, budget)
                step_done()

    def _first_invalid(self) -> tuple[Op, str] | None:
        """Return the first op that makes a NaN or an Inf. A constant Inf is only a mask."""
        kinds = {op: previews.invalid_kinds(outputs) for op, outputs in self._previews.items()}
        for op in filter(kinds.get, self._program.ops):
            if "NaN" in kinds[op]:
                return op, "NaN"
            if op.type != "Const" and not any(map(kinds.get, flow.producers(op))):
                return op, "Inf"
        return None

    def pack(self) -> dict[str, Any]:
        """Return the values as the page reads them."""
        invalid = self._first_invalid()
        reasons = {why: number for number, why in enumerate(dict.fromkeys(self._why.values()))}
        notes = list(self._plan.notes)
        if any(map(run_plan.is_random, self._previews)):
            notes.append("Random ops drew their own numbers, in a private copy of the graph.")
        shown = (op for op in self._previews if op not in self._why)
        return {
            "previews": {op.position: self._previews[op] for op in shown},
            "missing": {op.position: reasons[why] for op, why in self._why.items()},
            "reasons": list(reasons),
            "notes": notes,
            "firstInvalid": invalid and {"op": invalid[0].position, "kind": invalid[1]},
        }


def _batches(tensors: Mapping[str, tuple[Op, int]]) -> Iterator[list[str]]:
    """Split the tensors into groups that are each small enough to fetch in one run."""
    batch: list[str] = []
    total = 0
    for name, (op, port) in tensors.items():
        size = 4 * nodes.element_count(length or 1 for length in op.output(port).shape or ())
        if batch and total + size > _MOST_BYTES:
            yield batch
            batch, total = [], 0
        batch.append(name)
        total += size
    yield batch
