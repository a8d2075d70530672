"""A side is one trial's version of a graph: its analysis, with the notes on what happened to it."""

from __future__ import annotations

from typing import Iterable, Mapping

from .._analysis.analysis import Analysis
from .._analysis.program import Op
from .._view import storage
from .._view.facts import Frame
from .notes import GraphNotes


class Side:
    """Joins the notes on a graph, which know ops by their live names, with its analysis."""

    def __init__(self, notes: GraphNotes) -> None:
        self.notes = notes
        self.analysis = Analysis(storage.read(notes.folder))
        self.by_live_name = {op.node.live: op for op in self.analysis.program.top}

    def ops(self, live_names: Iterable[str]) -> set[Op]:
        """Return the ops of some live names."""
        return {self.by_live_name[name] for name in live_names if name in self.by_live_name}

    def statement_of(self, op: Op) -> Frame | None:
        """Return the statement that made an op, if that is known."""
        return next(reversed(self.analysis.stack_of(op)), None)


def paired_ops(plain: Side, decorated: Side, names: Mapping[str, str]) -> dict[Op, Op]:
    """Map the plain graph's own ops to their partners, given the names that a comparison paired."""
    partners = decorated.analysis.program.by_name
    return {op: partners[names[op.name]] for op in plain.analysis.program.top if op.name in names}
