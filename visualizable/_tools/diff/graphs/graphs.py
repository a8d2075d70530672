"""The comparison of two analysed graphs, from matching their ops to the report."""

from __future__ import annotations

from collections import Counter
from typing import Iterator

from visualizable._base.collector import collector_paused
from visualizable._base.text import plural
from visualizable._graph.analysis.analysis import Analysis
from visualizable._tensorflow.protos import op_kinds
from visualizable._tensorflow.protos.structures import spell
from visualizable._tools.diff.graphs.pairing.extents import extents
from visualizable._tools.diff.graphs.pairing.matching import match
from visualizable._tools.diff.graphs.pairing.sides import Side, Vertex
from visualizable._tools.diff.graphs.pairing.statements import Statements
from visualizable._tools.diff.report.report import ADDED, REMOVED, Item, Report, Section, one_sided

from .consequences import consequence_items, mark_consequences
from .deltas import Delta, find_deltas
from .findings import Findings
from .script_runs import ScriptRuns
from .seeds import Seeds
from .source_edits import other_edits, unseen_edits
from .totals import totals
from .training import Training

ONLY_THIS_CALL = (
    "Not compared: what this call of the model does not run. In inference, that is its dropout."
)


@collector_paused()
def compare_graphs(before: Analysis, after: Analysis, of_signature: bool = False) -> Report:
    """Return all that differs between two graphs, apart from names.

    With `of_signature`, only what their results are computed from is compared.
    """
    old, new = map(Side, (before, after), extents(before, after, of_signature), (True, False))
    statements, seeds = Statements(old, new), Seeds(old, new)
    match(old, new)
    deltas = find_deltas(old, new, seeds)
    training, runs = Training(old, new, bool(deltas)), ScriptRuns(old, new)
    if deltas:
        mark_consequences(deltas, old, new)
    deltas = _merged([*deltas, *training.deltas, *runs.deltas])
    findings = tuple(Findings(old, new, statements).causes(deltas)) if deltas else ()
    findings = _with_training(findings, training.section)
    idle = () if new.is_bare else tuple(_idle_variables(before, after))
    if idle:
        findings += (Section("Variables that no op uses", None, None, idle),)
    unseen = (*_beyond_the_call(before, after), *training.notes(), *runs.notes)
    unseen += tuple(unseen_edits(before.facts, after.facts)) if unseen else ()
    edits = other_edits(before.facts, after.facts, findings) if findings or unseen else ()
    return Report(
        findings,
        tuple(consequence_items(deltas)),
        totals=tuple(totals(old, new, bool(findings))),
        notes=(*unseen, *_notes(old, new, seeds, bool(findings))),
        edits=tuple(edits),
        before=before,
        after=after,
        pairs={vertex.op.name: vertex.partner.op.name for vertex in old.vertices if vertex.partner},
    )


def _merged(deltas: list[Delta]) -> list[Delta]:
    """Make one of the causes that are about the same op."""
    merged: list[Delta] = []
    causes: dict[Vertex, Delta] = {}
    for delta in deltas:
        is_cause = delta.follows is None and delta.trainer is None
        first = causes.setdefault(delta.vertex, delta) if is_cause else delta
        if first is delta:
            merged.append(delta)
        else:
            first.details += delta.details
    return merged


def _with_training(findings: tuple[Section, ...], whole: Section | None) -> tuple[Section, ...]:
    """Put the settings of the whole first under the statement that trains."""
    if whole is None:
        return findings
    there = [found for found in findings if whole.after and found.after == whole.after]
    items = (*whole.items, *(item for found in there for item in found.items))
    return (*(found for found in findings if found not in there), whole._replace(items=items))


def _idle_variables(before: Analysis, after: Analysis) -> Iterator[Item]:
    """Compare, by their shapes, the variables that a module holds and does not use."""
    olds, news = _idle_shapes(before), _idle_shapes(after)
    for kind, own, others in ((REMOVED, olds, news), (ADDED, news, olds)):
        extra = Counter(own.values()) - Counter(others.values())
        for path, shape in sorted(own.items(), key=lambda item: others.get(item[0]) == item[1]):
            if extra[shape]:
                extra[shape] -= 1
                yield one_sided(kind, path, f"variable {shape}")


def _idle_shapes(analysis: Analysis) -> dict[str, str]:
    idle = {placed.path: placed.variable for placed in analysis.variables if placed.op is None}
    return {path: spell(one.dtype, one.shape) for path, one in idle.items() if not one.of_optimizer}


def _beyond_the_call(*sides: Analysis) -> Iterator[str]:
    calls = [side.program.boxes for side in sides if "" in side.program.boxes]
    has_module = any(box.kind == "module" for boxes in calls for box in boxes.values())
    if has_module and not all(side.roles.trains for side in sides):
        yield ONLY_THIS_CALL


def _notes(before: Side, after: Side, seeds: Seeds, differs: bool) -> Iterator[str]:
    if after.is_bare:
        yield (
            "Not compared: devices, control inputs, the order of the outputs, "
            "and the ops that the saved outputs do not need."
        )
    if after.is_beside_frozen:
        yield "Not compared: the values of the frozen weights."
    if seeds.count:
        yield (
            f"Not counted: the seed of {plural(seeds.count, 'op')} differs, but seems to be one "
            "that TensorFlow takes from an op's place in the graph, or that Keras draws."
        )
    emptied = max(len(side.facts.emptied) for side in (before, after))
    if emptied:
        yield f"Not compared: the values of {plural(emptied, 'op')}, which a side leaves out."
    weights = [*before.analysis.weights, *after.analysis.weights]
    if any(op and op.type != "Const" and held.trainable is None for held, op, _ in weights):
        yield "Not compared: which variables are marked as trainable, which a side does not say."
    calling = sum(vertex.type in op_kinds.PY_FUNCS for vertex in after.vertices)
    if calling:
        yield f"Not compared: the Python code that is called by {plural(calling, 'op')}."
    if differs and not (before.facts.frames or after.facts.frames):
        yield " ".join(after.analysis.contents.source_notes)
