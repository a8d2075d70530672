"""What XLA did to a view's ops: its passes, its fusions and their order."""

from __future__ import annotations

from pathlib import Path
from typing import Iterable, Iterator, NamedTuple

from visualizable._graph.execution.program_names import ProgramNames

from . import hlo_text
from .hlo_text import HloInstruction, without_notes
from .lineage import FUSED, REMOVED, REWRITTEN, Change
from .records import Fusion, Pass


class XlaReport(NamedTuple):
    """XLA's part of a report, with the HLO from before and after its passes."""

    passes: list[Pass]
    fusions: list[Fusion]
    members: list[list[str]]  # For each fusion, these are the ops that are drawn inside it.
    order: list[HloInstruction]
    before: str
    after: str


def read(before: str, after: str, dumps: Path, names: ProgramNames) -> XlaReport:
    """Make a report from the HLO before and after optimising, and from the folder of dumps."""
    files, find_sources = sorted(dumps.iterdir()), names.sources
    order, outermost = hlo_text.parse(after, find_sources)
    fused = [step for step in outermost.values() if step.fusion_kind is not None]
    fusions = []
    for step, loops in zip(fused, hlo_text.loop_nests(fused, files)):
        body = "\n".join(without_notes(part.line).strip() for part in step.inner)
        kind = f"XLA {step.fusion_kind} fusion"
        fusions.append(Fusion(kind, step.sources, step.name, loops, body))
    passes, last = [], None
    for name, text in hlo_text.passes(files):
        now = hlo_text.parse(text, find_sources).outermost
        if last is not None:
            passes.append(Pass(f"xla: {name}", 1, tuple(_changes(last, now))))
        last = now
    members = list(_members(fused, outermost.values()))
    return XlaReport(passes, fusions, members, order, without_notes(before), without_notes(after))


def _members(fused: list[HloInstruction], every: Iterable[HloInstruction]) -> Iterator[list[str]]:
    """Yield the ops to draw in each fusion. Each op goes to the first one that computes it.

    An op that is nothing but a broadcast goes to the first one that holds it.
    """
    computed = {source for step in every for source in step.computes}
    taken: set[str] = set()
    for step in fused:
        own = step.computes.union(source for source in step.sources if source not in computed)
        yield [source for source in step.sources if source in own and source not in taken]
        taken |= own


def _changes(old: dict[str, HloInstruction], new: dict[str, HloInstruction]) -> Iterator[Change]:
    """Yield what a pass made, grouped by kind and sources, and then the sources that it lost."""
    added: dict[tuple[str, tuple[str, ...]], list[HloInstruction]] = {}
    for step in (new[name] for name in new if name not in old):
        kind = REWRITTEN if step.fusion_kind is None else FUSED
        added.setdefault((kind, step.sources), []).append(step)
    for (kind, sources), made in added.items():
        yield Change(kind, sources, tuple(step.name for step in made), made[-1].opcode)
    kept = {source for step in new.values() for source in step.sources}
    had = dict.fromkeys(source for step in old.values() for source in step.sources)
    yield from (Change(REMOVED, (source,), ()) for source in had if source not in kept)
