"""The table's rows, as data."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Iterable, Iterator, Mapping, NamedTuple

from visualizable._base.pickling import pickled_as
from visualizable._base.terminal import fits_stdout
from visualizable._base.text import cite
from visualizable._base.walks import reach
from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.analysis.dataflow.program import Port
from visualizable._graph.analysis.structure.placement import PlacedVariable, Size
from visualizable._tensorflow.protos import structures
from visualizable._tensorflow.protos.structures import Structure

UNKNOWN_WEIGHTS = "weights of an unknown size"
_MOST_LISTED = 16  # variables of the rows that `depth` leaves out, in the row around them


@pickled_as("_Entry")
class Entry(NamedTuple):
    """One variable, as a row lists it."""

    name: str
    kind: str
    shape: str


@pickled_as("Row")
@fits_stdout
@dataclass(frozen=True)
class Row:
    """One call, scope or module. Its sizes and FLOPs include those of the rows inside it.

    Attributes:
        path: The scope's name in the view.
        depth: Its level. The whole model has 0.
        type: The name of its function or class.
        source: The `file:line` of the call, if that is known.
        inputs: Lists and dictionaries of texts such as `float32[1,32]`, or None for no tensor.
        outputs: Likewise.
        variables: The `name`, `kind` and `shape` of those that no row inside it lists.
        state: The `count` and `bytes` of each kind of variable.
        params: The number of trainable weights.
        flops: The forward FLOPs, if they were asked for and are wholly known.
        vjp_flops: The backward FLOPs, likewise.
        flops_at_least: The forward FLOPs that are certain, if they were asked for.
        vjp_flops_at_least: The backward FLOPs, likewise.
        unknown: What kept a count from being exact.
    """

    path: str
    depth: int
    type: str
    source: str | None
    inputs: Structure
    outputs: Structure
    variables: tuple[Entry, ...]
    state: Mapping[str, Size]
    params: int
    flops: int | None
    vjp_flops: int | None
    flops_at_least: int | None
    vjp_flops_at_least: int | None
    unknown: tuple[str, ...]


def make_rows(analysis: Analysis, depth: int | None, flops: bool, vjp_flops: bool) -> Iterator[Row]:
    """Yield a row for each layer down to `depth`, with the FLOPs that are asked for."""
    forward = analysis.tree.flops if flops else {}
    backward = analysis.tree.totals(analysis.backward_flops) if vjp_flops else {}
    for layer in analysis.layers.walk():
        part, level = layer.part, len(layer.outwards()) - 1
        if depth is not None and level > depth:
            continue
        whole = part if level else analysis.tree.root  # The first row leaves nothing out.
        ahead, back = forward.get(whole), backward.get(whole)
        if any(outer.part in analysis.tree.apart for outer in layer.outwards()):
            back = None  # Only the results are differentiated.
        stack = analysis.facts.stack(part.stack)
        cut_off = layer.walk() if level == depth else ()
        within = [placed for inner in cut_off for placed in inner.variables]
        variables = within if 0 < len(within) <= _MOST_LISTED else layer.variables
        unknown = {why for cost in (ahead, back) if cost for why in cost.unknown}
        if whole.has_unknown_weights:
            unknown.add(UNKNOWN_WEIGHTS)
        yield Row(
            path=part.path,
            depth=level,
            type=layer.box.type,
            source=cite(stack[-1].file, stack[-1].line, "") if stack else None,
            inputs=_structure(layer.box.inputs, layer.inputs),
            outputs=_structure(layer.box.outputs, layer.outputs),
            variables=tuple(_listed(placed, part.path) for placed in variables),
            state=dict(part.state),
            params=part.params,
            flops=ahead.flops if ahead and not ahead.unknown else None,
            vjp_flops=back.flops if back and not back.unknown else None,
            flops_at_least=ahead.flops if ahead else None,
            vjp_flops_at_least=back.flops if back else None,
            unknown=tuple(sorted(unknown)),
        )


def flops_by_phase(analysis: Analysis) -> dict[str, int]:
    """Split the FLOPs of a graph that computes gradients. For any other, all are forward."""
    roles = analysis.roles
    if roles.gradients.isdisjoint(analysis.needed):
        return {}
    shares = dict.fromkeys(("forward", "gradients", "updates"), 0)
    sums = reach(roles.gradients, lambda op: (at for at in op.consumers if at.type == "AddN"))
    backward = roles.gradients | (sums & roles.updates)
    updates = (roles.stepping | roles.following | roles.housekeeping) - roles.intermediates
    for op, cost in analysis.flops.costs.items():
        if op in analysis.needed:
            phase = "gradients" if op in backward else "updates" if op in updates else "forward"
            shares[phase] += cost.flops
    return {phase: share for phase, share in shares.items() if share}


def _listed(placed: PlacedVariable, path: str) -> Entry:
    name = placed.path[len(path) + 1 :] if path and placed.path.startswith(path) else placed.path
    return Entry(name, placed.kind, structures.spell(placed.variable.dtype, placed.variable.shape))


def _structure(seen: Structure, ports: Iterable[Port]) -> Structure:
    """Return what was seen of a call, with its holes filled from the tensors at its border."""
    crossing = [structures.spell(*op.output(port)) for op, port in ports]
    known = Counter(structures.leaves(seen))
    holes = known.pop(structures.HOLE, 0)
    if seen is not None and not holes:
        return seen
    spare = []
    for text in crossing:
        known[text] -= 1
        if known[text] < 0:
            spare.append(text)
    if seen is not None and len(spare) == holes:
        return _fill(seen, iter(spare))
    return crossing[0] if len(crossing) == 1 else [*crossing] or None


def _fill(structure: Structure, spare: Iterator[str]) -> Structure:
    if isinstance(structure, dict):
        return {key: _fill(inner, spare) for key, inner in structure.items()}
    if isinstance(structure, list):
        return [_fill(inner, spare) for inner in structure]
    return next(spare) if structure == structures.HOLE else structure
