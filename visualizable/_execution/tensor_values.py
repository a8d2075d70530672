"""Runs a private copy of the graph, and keeps a preview of every tensor that it can."""

from __future__ import annotations

import re
from typing import Any, Iterator, Mapping

import numpy as np
import tensorflow.compat.v1 as tf

from .._analysis import flow
from .._analysis.analysis import Analysis
from .._analysis.inlining import inline_calls, is_inlined, runnable_graph
from .._analysis.program import Op
from .._progress import progress
from .._tensorflow import copies
from . import previews, run_plan

_MOST_BYTES = 2**30  # fetched in one run
_MOST_FAILURES = 8
_NO_NUMBERS = ("resource", "variant", "?")
_DEAD = re.compile(r"Retval\[(\d+)\] does not have value")
_FAILED = re.compile(r"\{\{node ([^}]+)\}\}|\[\[node (\S+)")


class Values:
    def __init__(self, analysis: Analysis, session: Any, feed_dict: Any) -> None:
        program = self._program = analysis.program
        self._previews: dict[Op, list[dict[str, Any] | None]] = {}
        self._why: dict[Op, str] = {}
        self._after: dict[Op, list[Op]] = {op: [] for op in program.ops}
        for op in program.ops:
            for source in set(flow.needs(op)):
                self._after[source].append(op)
        self._fed: set[Op] = set()
        self._asked: list[str] = []  # in the last run
        wanted = self._choose(analysis)
        self._plan = run_plan.prepare(analysis, wanted, session, feed_dict)
        self._fed = {program.port(name)[0] for name in self._plan.feeds}
        for op, why in self._plan.stopped.items():
            self._stop(op, why)
        graph_def = runnable_graph(analysis)
        inline_calls(graph_def, program)
        self._run(graph_def, wanted)

    def _choose(self, analysis: Analysis) -> list[Op]:
        """All that the results need, and the rest of the model, but no initializer or saver."""
        regions, roles = analysis.control.regions, analysis.roles
        needed = flow.reach((op for op, _ in roles.results), flow.needs)
        wanted = []
        for op in self._program.ops:
            around = regions.get(op, ())
            if any(region.side is None for region in around):
                self._why[op] = "It is inside a loop, and has another value in each turn."
            elif around or not is_inlined(op) or op.type in ("Switch", "RefSwitch"):
                self._why[op] = (
                    "It is inside a branch or a function, whose values cannot be fetched."
                )
            elif flow.WRITES.fullmatch(op.type) and not any(one.outputs for one in op.consumers):
                self._why[op] = "It changes a variable; its inputs show the change."
            elif op in roles.upkeep and op not in needed:
                self._why[op] = (
                    "It belongs to an initializer, a saver or an update, which is not run."
                )
            elif op.type == "Exit" and op not in needed and op in roles.gradients:
                self._stop(op, f"nothing uses {op.name}")  # and TensorFlow may leave it dead
            elif op.outputs:
                wanted.append(op)
        return wanted

    def _stop(self, start: Op, why: str) -> None:
        def following(op: Op) -> Iterator[Op]:
            return (one for one in self._after[op] if one not in self._fed)

        inside = [op for op in self._program.ops if op.body and op.top() is start]
        for op in flow.reach([start, *inside], following):
            self._why.setdefault(op, f"There is no value, since {why}.")

    def _run(self, graph_def: Any, wanted: list[Op]) -> None:
        try:
            copy = copies.Copy(graph_def, copies.unoptimised())
        except (ValueError, tf.errors.OpError) as error:
            self._why.update(dict.fromkeys(wanted, f"The graph cannot be run here: {error}"))
            return
        with copy.session:
            for _ in range(_MOST_FAILURES):
                try:
                    self._fetch(copy, [op for op in wanted if op not in self._why])
                    return
                except tf.errors.OpError as error:
                    failed, cause = self._failed_op(error), copies.cause_of(error)
                    if failed is None or failed in self._why:
                        break
                    self._stop(failed, f"{failed.name} failed: {cause}")
        self._why.update({op: f"The run failed: {cause}" for op in wanted if op not in self._why})

    def _failed_op(self, error: Any) -> Op | None:
        """One in a branch or a loop is named after the op that holds it."""
        dead = _DEAD.search(error.message)
        if dead:  # a session numbers its fetches in the order of their names
            return self._program.port(sorted(self._asked)[int(dead.group(1))])[0]
        names = [error.node_def.name] if error.node_def else []
        names += [a or b for a, b in _FAILED.findall(error.message)]
        for name in names:
            while name and name not in self._program.by_name:
                name = name.rpartition("/")[0]
            if name:
                return self._program.by_name[name]
        return None

    def _fetch(self, copy: copies.Copy, ops: list[Op]) -> None:
        """In as few runs as memory allows, all with the same variables and random numbers."""
        plan, budget = self._plan, previews.budget_for(len(ops))
        self._previews = {op: [None] * len(op.outputs) for op in ops}
        variables = self._starting_variables(copy)
        feeds = dict(plan.feeds)
        tensors = {}
        for op in ops:
            source = op.inputs[0][0] if op.type == "Identity" and not op.controls else op
            if source.name in variables and source.type != "VarHandleOp" or op.name in variables:
                # A ref variable shares its memory with its reads, so a later write would show.
                value = variables[source.name]
                self._previews[op][0] = previews.preview(value, _dtype(value), budget)
            else:
                ports = (i for i, one in enumerate(op.outputs) if one.dtype not in _NO_NUMBERS)
                tensors.update({f"{op.name}:{port}": (op, port) for port in ports})
        drawn = [name for name, (op, _) in tensors.items() if run_plan.is_random(op)]
        batches = list(_batches(tensors))
        with progress("Running", len(self._program.ops), len(batches)) as step_done:
            for number, batch in enumerate(batches):
                if number:
                    copy.load(variables)
                self._asked = list({*batch, *drawn} - feeds.keys())
                found = {**feeds, **copy.session.run(dict(zip(self._asked, self._asked)), feeds)}
                feeds.update({name: found[name] for name in drawn})
                for name in batch:
                    op, port = tensors[name]
                    dtype = op.output(port).dtype
                    self._previews[op][port] = previews.preview(
                        _typed(found.pop(name), dtype), dtype, budget
                    )
                step_done()

    def _starting_variables(self, copy: copies.Copy) -> dict[str, Any]:
        plan = self._plan
        copy.load(plan.variables)
        plan.variables.update(copy.initialise(plan.setup))
        plan.setup = []
        return plan.variables

    def _first_invalid(self) -> tuple[Op, str] | None:
        """The first op that makes either. A constant Inf is a mask, and so is no fault."""
        kinds = {
            op: {kind for one in found if one for kind in previews.invalid_kinds(one)}
            for op, found in self._previews.items()
        }
        for op in self._program.ops:
            if kinds.get(op):
                if "NaN" in kinds[op]:
                    return op, "NaN"
                if op.type != "Const" and not any(map(kinds.get, flow.producers(op))):
                    return op, "Inf"
        return None

    def pack(self) -> dict[str, Any]:
        invalid = self._first_invalid()
        reasons = {why: number for number, why in enumerate(dict.fromkeys(self._why.values()))}
        notes = list(self._plan.notes)
        if any(map(run_plan.is_random, self._previews)):
            notes.append("Random ops drew their own numbers, in a private copy of the graph.")
        return {
            "previews": {
                op.position: one for op, one in self._previews.items() if op not in self._why
            },
            "missing": {op.position: reasons[why] for op, why in self._why.items()},
            "reasons": list(reasons),
            "notes": notes,
            "firstInvalid": invalid and {"op": invalid[0].position, "kind": invalid[1]},
        }


def _typed(value: Any, dtype: str) -> Any:
    """A feed may be a list, or of another type than its tensor."""
    return np.asarray(value, tf.as_dtype(dtype).as_numpy_dtype)


def _dtype(array: Any) -> str:
    return str(tf.as_dtype(getattr(array, "dtype", object)).name)


def _batches(tensors: Mapping[str, tuple[Op, int]]) -> Iterator[list[str]]:
    batch: list[str] = []
    total = 0
    for name, (op, port) in tensors.items():
        size = 4
        for length in op.output(port).shape or ():
            size *= length or 1
        if batch and total + size > _MOST_BYTES:
            yield batch
            batch, total = [], 0
        batch.append(name)
        total += size
    yield batch
