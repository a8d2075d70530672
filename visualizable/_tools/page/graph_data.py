"""An analysis, packed for `static/model/graph.js`."""

from __future__ import annotations

import json
from collections import defaultdict
from itertools import starmap
from typing import Any, Iterable, Mapping

from visualizable._base.text import first_few, plural
from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.analysis.costs.flops import Cost
from visualizable._graph.analysis.dataflow.program import Op, Port
from visualizable._graph.analysis.dataflow.running_order import handed_on
from visualizable._graph.analysis.structure.placement import PlacedVariable, Size, total_parameters
from visualizable._graph.analysis.structure.scope_tree import Part
from visualizable._graph.analysis.variable_kinds import PARAM
from visualizable._tensorflow.protos import attributes, op_kinds, structures

from . import advice
from .op_functions import finished_functions


class _SharedValues:
    """A list that holds equal values once, each known by its position."""

    def __init__(self) -> None:
        self.values: list[object] = []
        self._positions: dict[object, int] = {}

    def add(self, value: object) -> int:
        """Return the position of a value, which is stored if it is new."""
        key = json.dumps(value) if isinstance(value, dict) else value
        if key not in self._positions:
            self._positions[key] = len(self.values)
            self.values.append(value)
        return self._positions[key]


class _SharedPaths:
    """Paths, each stored as the position of its scope, and that of one more part."""

    def __init__(self) -> None:
        self._positions: dict[str, int] = {}
        self._scopes: list[int] = []
        self._ends: list[int] = []
        self._parts = _SharedValues()

    def add(self, path: str) -> int:
        if path not in self._positions:
            scope, _, part = path.rpartition("/")
            self._scopes.append(self.add(scope) if scope else -1)
            self._ends.append(self._parts.add(part))
            self._positions[path] = len(self._ends) - 1
        return self._positions[path]

    def packed(self) -> dict[str, object]:
        return {"scopes": self._scopes, "ends": self._ends, "parts": self._parts.values}


def pack(analysis: Analysis) -> dict[str, object]:
    """Pack all but the source and the values. An op is known by its position."""
    paths, shared, tree = _SharedPaths(), _SharedValues(), analysis.tree
    by_op = {placed.op: placed for placed in analysis.variables}
    emptied = len(analysis.facts.emptied)
    notes = [f"The values of {plural(emptied, 'constant')} were left out."] if emptied else []
    if analysis.facts.frames:
        notes += analysis.contents.source_notes
    notes += _idle_notes(analysis)

    def scope(part: Part) -> tuple[int | None, ...]:
        why, weights = shared.add(_why(tree.flops[part])), shared.add(_weights(part, by_op))
        kind = shared.add(analysis.kinds.get(part))
        return paths.add(part.path), tree.flops[part].flops, why, part.stack, weights, kind

    return {
        "title": analysis.title,
        "notes": [*notes, *analysis.contents.assumptions],
        "noSource": advice.why_no_source(analysis.contents),
        "columns": _columns(analysis, paths, shared),
        "rare": _rare_figures(analysis, shared),
        "scopes": [scope(part) for part in tree.flops if part.members and part.path],
        "repeats": [
            (run.is_chain, [[paths.add(part.path) for part in repeat] for repeat in run.repeats])
            for run in analysis.repeats
        ],
        "boxes": {
            path: {
                "type": analysis.shown_types.get(path, box.type),
                "stack": box.stack,
                "outputs": _returned(box.outputs),
            }
            for path, box in analysis.program.boxes.items()
            if path
        },
        "paths": paths.packed(),
        "shared": shared.values,
        "values": {"why": advice.why_no_values(analysis.contents)},
    }


def _idle_notes(analysis: Analysis) -> list[str]:
    """Tell of the layers that the table lists but the picture lacks, as they made no op."""
    parts = (part for part in analysis.tree.root.walk() if not part.members and part.op is None)
    idle = {part.path: part.box.type for part in parts if part.box and part.box.kind == "module"}
    if not idle:
        return []
    note = f"Layers that made no op are not drawn: {first_few(idle, 1)}."
    if any("Dropout" in class_name for class_name in idle.values()):
        note += f" {advice.why_no_dropout(analysis.contents)}"
    return [note]


def _columns(analysis: Analysis, paths: _SharedPaths, shared: _SharedValues) -> dict[str, object]:
    ops, costs, spare = analysis.program.ops, analysis.flops.costs, analysis.spare_flops.costs
    params = {placed.op: placed.size.count for placed in analysis.variables if placed.kind == PARAM}
    # The shape of a variable's handle says nothing, so it is shown with the variable's.
    held = {placed.op: [placed.variable[3:5]] for placed in analysis.variables}
    outputs = (tuple(starmap(structures.spell, held.get(op, op.outputs))) for op in ops)
    return {
        "name": [paths.add(op.name) for op in ops],
        "live": [paths.add(op.node.live) for op in ops],
        "place": [paths.add(analysis.tree.homes[op].path) for op in ops],
        "type": [shared.add(_type_of(op, op in held)) for op in ops],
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
        "inputs": [list(starmap(_tensor, op.sources())) for op in ops],
        "controls": [[source.position for source in op.controls] for op in ops],
    }


def _tensor(source: Op, port: int) -> int | tuple[int, int]:
    """Give an op's position, and the port only if it is not the first."""
    return (source.position, port) if port else source.position


def _type_of(op: Op, is_variable: bool) -> str:
    """Give an op's type. A function takes a variable through a placeholder, which is no input."""
    if is_variable and op.type == "Placeholder":
        return "variable"
    return op.type.replace(op_kinds.LOOP_VARIABLE, "loop variable")


def _results(analysis: Analysis) -> list[Port]:
    """List the graph's results.

    Where none are stated, any output of a last op may be meant, but no loose end of control flow.
    """
    results = analysis.roles.shown_results()
    if analysis.roles.has_stated_results:
        return [(op, port) for op, port in results if 0 <= port < len(op.outputs)]
    ends = dict.fromkeys(op for op, _ in results if handed_on(op) is None)
    return [(op, port) for op in ends for port in range(len(op.outputs))]


def _why(cost: Cost) -> tuple[str, ...]:
    return tuple(sorted(cost.unknown))


def _non_trainable(state: Iterable[tuple[str, Size]]) -> int:
    """Count the weights that the table's total has besides the trainable ones."""
    return total_parameters((kind, size) for kind, size in state if kind != PARAM).count


def _weights(part: Part, by_op: Mapping[Op | None, PlacedVariable]) -> tuple[int, int, bool]:
    """Return a scope's trainable and other weights, and whether there may be more.

    The tree counts a variable in the scope around it, but its own box must show it too.
    """
    own = [by_op[part.op]] if part.op and part.op in by_op else []
    params = part.params + sum(placed.size.count for placed in own if placed.kind == PARAM)
    state = [*part.state.items(), *((placed.kind, placed.size) for placed in own)]
    is_vague = part.has_unknown_weights or not all(placed.has_known_size for placed in own)
    return params, _non_trainable(state), is_vague


def _rare_figures(analysis: Analysis, shared: _SharedValues) -> list[tuple[int, int]]:
    """Pair the few ops that have them with the figures that are not worth a column."""
    figures: dict[Op, dict[str, Any]] = defaultdict(dict)
    for placed in analysis.variables:
        fixed = _non_trainable([(placed.kind, placed.size)])
        if placed.op and (fixed or not placed.has_known_size):
            figures[placed.op].update(fixed=fixed, hasUnknownWeights=not placed.has_known_size)
    for counted in (analysis.flops, analysis.spare_flops):
        for op, (flops, where) in counted.skipped.items():
            figures[op]["skipped"] = {"flops": flops, "where": where}
    for what, names in (("values", analysis.facts.emptied), ("op", analysis.facts.missing)):
        for name in filter(analysis.program.has, names):
            figures[analysis.program.by_name[name]]["leftOut"] = what
    for op, name in finished_functions(analysis):
        figures[op]["finishes"] = name
    for op, port in _results(analysis):
        figures[op].setdefault("results", []).append(port)
    return [(op.position, shared.add(own)) for op, own in figures.items()]


def _returned(structure: structures.Structure) -> tuple[str, ...] | None:
    """List the tensors that a call was seen to return, unless some could not be read."""
    leaves = tuple(structures.leaves(structure))
    return leaves if leaves and {structures.HOLE, structures.UNREAD}.isdisjoint(leaves) else None
