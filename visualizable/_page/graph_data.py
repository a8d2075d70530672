"""Packs a view for the page. `static/graph.js` unpacks it."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from typing import Any

from .._analysis import flops, flow
from .._analysis.program import LOOP_VARIABLE, Op, Program
from .._analysis.scope_tree import Placed, place_variables
from .._analysis.variable_kinds import OPTIMIZER, PARAM
from .._summary.rows import size_of
from .._tensorflow import attributes, structures
from .._view.facts import Facts
from .._view.paths import relative_paths
from .._view.view import View

NO_VALUES = {
    "why": "There are no values: give `explore` example arrays, or a session and a feed_dict."
}
_CONSTANT = re.compile(r"Const|Fill|ZerosLike|OnesLike|NoOp|.*Summary.*")


class Table:
    """Equal values are stored once, and known by their position."""

    def __init__(self) -> None:
        self.values: list[Any] = []
        self._positions: dict[Any, int] = {}

    def add(self, value: Any) -> int:
        key = json.dumps(value) if isinstance(value, dict) else value
        if key not in self._positions:
            self._positions[key] = len(self.values)
            self.values.append(value)
        return self._positions[key]


class Paths(Table):
    """Each path is that of its scope, by position, and one more part."""

    def add(self, value: Any) -> int:
        if value not in self._positions:
            scope, _, part = value.rpartition("/")
            self.values.append((self.add(scope) if scope else -1, part))
            self._positions[value] = len(self.values) - 1
        return self._positions[value]


def pack(view: View, program: Program, roles: flow.Roles) -> dict[str, Any]:
    """All but the source and the values."""
    live = flow.feeding(roles.results)
    placed = place_variables(program, roles, live)
    params = {one.op: size_of(one).count for one in placed if one.kind == PARAM}
    costs = flops.count(program, {op for op in program.ops if op in live or op not in roles.upkeep})
    kinds = _kinds(program, roles, live, placed)
    index = {op: position for position, op in enumerate(program.ops)}
    paths, shared, ops = Paths(), Table(), program.ops
    cost = [costs.costs.get(op, flops.Cost(0)) for op in ops]
    columns: dict[str, list[Any]] = {
        "name": [paths.add(op.name) for op in ops],
        "live": [paths.add(op.node.live) for op in ops],
        "type": [shared.add(op.type.replace(LOOP_VARIABLE, "loop variable")) for op in ops],
        "role": [shared.add(kinds[op]) for op in ops],
        "outputs": [shared.add(tuple(structures.spell(*one) for one in op.outputs)) for op in ops],
        "variable": [shared.add(op.node.variable) for op in ops],
        "device": [shared.add(op.proto.device) for op in ops],
        "attributes": [shared.add(attributes.readable(op.proto)) for op in ops],
        "unknown": [shared.add(tuple(sorted(one.unknown))) for one in cost],
        "flops": [one.flops for one in cost],
        "params": [params.get(op, 0) for op in ops],
        "stack": [op.node.stack for op in ops],
        "forward": [index[op.forward] if op.forward else -1 for op in ops],
        "inputs": [[(index[source], port) for source, port in op.sources()] for op in ops],
        "controls": [[index[source] for source in op.controls] for op in ops],
    }
    for one in placed:  # a handle's own shape says nothing
        if one.op is not None:
            shape = structures.spell(one.variable.dtype, one.variable.shape)
            columns["outputs"][index[one.op]] = shared.add((shape,))
    return {
        "title": title(view),
        "notes": [f"The values of {len(view._facts.emptied)} large constants were left out."]
        * bool(view._facts.emptied),
        "noSource": "A saved graph has no source lines."
        if view._path
        else "There are no source lines: build the graph under `visualizable.record()`.",
        "paths": paths.values,
        "shared": shared.values,
        "columns": columns,
        "boxes": {
            path: {"type": box.type, "stack": box.stack, "output": _only_tensor(box.outputs)}
            for path, box in program.boxes.items()
            if path
        },
        "values": NO_VALUES,
    }


def title(view: View) -> str:
    call = view._facts.boxes[""].get("")
    if call is not None:
        return call.type
    return os.path.basename(os.path.abspath(view._path)) if view._path else "Graph"


def _only_tensor(structure: Any) -> str | None:
    first = next(structures.leaves(structure), None)
    return first if first != structures.HOLE and not isinstance(structure, dict) else None


def source_data(facts: Facts, with_text: bool) -> dict[str, Any]:
    stored = relative_paths({frame.file for frame in facts.frames})
    nodes = (node for group in (facts.nodes, *facts.functions.values()) for node in group)
    making = Counter(facts.stacks[node.stack][1] for node in nodes if node.stack is not None)
    by_file: Counter[str] = Counter()
    for frame, count in making.items():
        by_file[facts.frames[frame].file] += count
    busiest = max(by_file, key=by_file.__getitem__, default=None)
    return {
        "frames": [
            (stored[one.file], one.line, one.function, (one.code or "").count("\n") + 1)
            for one in facts.frames
        ],
        "stacks": facts.stacks,
        "sources": {stored[file]: text for file, text in facts.sources.items() if with_text},
        "mainFrame": next((one for one in making if facts.frames[one].file == busiest), None),
    }


def _kinds(
    program: Program, roles: flow.Roles, live: set[Op], placed: list[Placed]
) -> dict[Op, str]:
    """How each op is drawn. A "detail" is hidden until asked for, and a "read" is seen through."""
    variables = {one.op: one.kind for one in placed if one.op is not None}
    asked = {op for op, _ in program.results}
    kinds = {}
    for op in program.ops:
        source = op.inputs[0][0] if op.inputs else None
        is_arithmetic = op.outputs and all("int" in output.dtype for output in op.outputs)
        if op in variables:
            kinds[op] = "detail" if variables[op] == OPTIMIZER and op not in asked else "variable"
        elif op.type in ("Identity", "ReadVariableOp") and source in variables and op not in asked:
            kinds[op] = "read"
        elif op in roles.dependent and flow.is_input(op):
            kinds[op] = "input"
        elif op not in asked and (
            (op in roles.upkeep and not (op in live and flow.WRITES.fullmatch(op.type)))
            or (_CONSTANT.fullmatch(op.type) and not _is_step(op, roles))
            or (is_arithmetic and op not in roles.dependent and op.returns is None)
            or op.type in flow.SHAPE_OPS
        ):
            kinds[op] = "detail"
        else:
            is_update = op in roles.updates or (op.type == "NoOp" and _is_step(op, roles))
            kinds[op] = "gradient" if op in roles.gradients else "update" if is_update else "op"
    return kinds


def _is_step(op: Op, roles: flow.Roles) -> bool:
    """The op that a training loop runs."""
    return any(one in roles.updates and flow.WRITES.fullmatch(one.type) for one in op.controls)
