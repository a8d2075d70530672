"""An analysis is packed for the page here, and `static/graph.js` unpacks it."""

from __future__ import annotations

import json
import os
from typing import Any

from .._analysis.analysis import Analysis
from .._analysis.flops import Cost
from .._analysis.program import LOOP_VARIABLE
from .._analysis.variable_kinds import PARAM
from .._tensorflow import attributes, structures

_NO_VALUES = "There are no values: give `explore` example arrays, or a session and a feed_dict."


class SharedValues:
    """Equal values are stored once, and known by their position."""

    def __init__(self) -> None:
        self.values: list[Any] = []
        self._positions: dict[Any, int] = {}

    def add(self, value: Any) -> int:
        """Return the position of a value, which is stored if it is new."""
        key = json.dumps(value) if isinstance(value, dict) else value
        if key not in self._positions:
            self._positions[key] = len(self.values)
            self.values.append(value)
        return self._positions[key]


class _SharedPaths(SharedValues):
    """Each path is stored as the position of its scope, and one more part."""

    def add(self, value: Any) -> int:
        if value not in self._positions:
            scope, _, part = value.rpartition("/")
            self.values.append((self.add(scope) if scope else -1, part))
            self._positions[value] = len(self.values) - 1
        return self._positions[value]


def pack(analysis: Analysis) -> dict[str, Any]:
    """Pack all but the source and the values. An op is known by its position."""
    paths, shared, tree = _SharedPaths(), SharedValues(), analysis.tree
    emptied = len(analysis.facts.emptied)
    return {
        "title": _title(analysis),
        "notes": [f"The values of {emptied} large constants were left out."] * bool(emptied),
        "noSource": "A saved graph has no source lines."
        if analysis.contents.path
        else "There are no source lines: build the graph under `visualizable.record()`.",
        "columns": _columns(analysis, paths, shared),
        "scopes": [
            (paths.add(part.path), part.params, cost.flops, shared.add(_why(cost)), part.stack)
            for part, cost in tree.flops.items()
            if part.members and part.path
        ],
        "repeats": [
            [[paths.add(part.path) for part in repeat] for repeat in run] for run in tree.repeats
        ],
        "boxes": {
            path: {"type": box.type, "stack": box.stack, "output": _only_tensor(box.outputs)}
            for path, box in analysis.program.boxes.items()
            if path
        },
        "paths": paths.values,
        "shared": shared.values,
        "values": {"why": _NO_VALUES},
    }


def _columns(analysis: Analysis, paths: SharedValues, shared: SharedValues) -> dict[str, list[Any]]:
    ops, costs, spare = analysis.program.ops, analysis.flops.costs, analysis.spare_flops.costs
    params = {placed.op: placed.size.count for placed in analysis.variables if placed.kind == PARAM}
    # The shape of a variable's handle says nothing, so it is shown with the variable's.
    held = {placed.op: [placed.variable[3:5]] for placed in analysis.variables}
    outputs = (
        tuple(structures.spell(*output) for output in held.get(op, op.outputs)) for op in ops
    )
    return {
        "name": [paths.add(op.name) for op in ops],
        "live": [paths.add(op.node.live) for op in ops],
        "place": [paths.add(analysis.tree.homes[op].path) for op in ops],
        "type": [shared.add(op.type.replace(LOOP_VARIABLE, "loop variable")) for op in ops],
        "role": [shared.add(analysis.labels[op]) for op in ops],
        "outputs": list(map(shared.add, outputs)),
        "variable": [shared.add(op.node.variable) for op in ops],
        "device": [shared.add(op.proto.device) for op in ops],
        "attributes": [shared.add(attributes.readable(op.proto)) for op in ops],
        "unknown": [shared.add(_why(costs.get(op, Cost(0)))) for op in ops],
        "flops": [costs.get(op, Cost(0)).flops for op in ops],
        "spareUnknown": [shared.add(_why(spare.get(op, Cost(0)))) for op in ops],
        "spareFlops": [spare.get(op, Cost(0)).flops for op in ops],
        "params": [params.get(op, 0) for op in ops],
        "stack": [op.node.stack for op in ops],
        "source": list(map(analysis.source_of, ops)),
        "forward": [op.forward.position if op.forward else -1 for op in ops],
        "inputs": [[(source.position, port) for source, port in op.sources()] for op in ops],
        "controls": [[source.position for source in op.controls] for op in ops],
    }


def _why(cost: Cost) -> tuple[str, ...]:
    return tuple(sorted(cost.unknown))


def _title(analysis: Analysis) -> str:
    call, path = analysis.program.boxes.get(""), analysis.contents.path
    return call.type if call else os.path.basename(os.path.abspath(path)) if path else "Graph"


def _only_tensor(structure: Any) -> str | None:
    first = next(structures.leaves(structure), None)
    is_known = first not in (structures.HOLE, structures.UNREAD)
    return first if is_known and not isinstance(structure, dict) else None
