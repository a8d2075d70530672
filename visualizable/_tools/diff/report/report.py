"""What one comparison found, which the text, the JSON and the page all present."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Mapping, NamedTuple

from visualizable._base.pickling import pickled_as
from visualizable._base.terminal import fits_stdout
from visualizable._graph.analysis.variable_kinds import BATCH_STAT, PARAM
from visualizable._graph.view.facts import Frame, Origin

if TYPE_CHECKING:
    from visualizable._graph.analysis.analysis import Analysis
    from visualizable._graph.analysis.dataflow.program import Op

ADDED, REMOVED, CHANGED, REWIRED = "added", "removed", "changed", "rewired"


@pickled_as("Difference")
@fits_stdout
@dataclass(frozen=True)
class Difference:
    """One op, variable or checkpoint key that is not the same on both sides.

    Attributes:
        kind: It is "added", "removed", "changed" or "rewired".
        before: Its name on the first side, or None if it was added.
        after: Its name on the second side, or None if it was removed.
        origin: The statement that made it, on the second side if it is there. None if unknown.
        details: What differs, such as `padding: SAME → VALID`.
        follows: None for a cause. For a consequence of other changes, it says of which sort:
            "shapes", "initializers", "gradients" or "updates".
    """

    kind: str
    before: str | None
    after: str | None
    origin: Origin | None
    details: tuple[str, ...] = ()
    follows: str | None = None


class Item(NamedTuple):
    """One line of a report, which says alike differences once."""

    kind: str
    text: str
    differences: tuple[Difference, ...]


def one_sided(kind: str, name: str, what: str) -> Item:
    """Return the item for something that is added or removed, and has no statement."""
    before, after = (None, name) if kind == ADDED else (name, None)
    return Item(kind, f"{name}: {what}", (Difference(kind, before, after, None, (what,)),))


def weights_of(analysis: Analysis) -> set[Op]:
    """Return the variables that a report calls weights. Slots, counters and metrics are none."""
    return {one.op for one in analysis.variables if one.op and one.kind in (PARAM, BATCH_STAT)}


class Section(NamedTuple):
    """The causes at one statement, or in one scope where there is no source."""

    title: str  # such as "mlp, model.py:112"
    before: Frame | None  # the statement on each side, where it is known
    after: Frame | None
    items: tuple[Item, ...]


class Total(NamedTuple):
    """A figure of the whole graph, such as its parameters, on both sides."""

    name: str  # "Parameters", "FLOPs" or "Checkpoint keys"
    text: str  # such as "1,024 → 1,056 (+32)"
    before: int | None  # None where it is not known
    after: int | None


@dataclass(frozen=True)
class Report:
    """The comparison of one pair of graphs or checkpoints."""

    findings: tuple[Section, ...] = ()
    consequences: tuple[Item, ...] = ()
    totals: tuple[Total, ...] = ()
    notes: tuple[str, ...] = ()  # sentences on what could not be compared, or was not counted
    edits: tuple[Section, ...] = ()  # the edited statements that no finding shows, without items
    run: str | None = None  # the run's name, if two log directories are compared run by run
    is_of_keys: bool = False  # A checkpoint's keys were compared, and no ops.
    # A side is None if it is a checkpoint, or lacks this run.
    before: Analysis | None = None
    after: Analysis | None = None
    pairs: Mapping[str, str] = field(default_factory=dict)  # matched names, after by before

    @property
    def items(self) -> tuple[Item, ...]:
        """List all items, with the causes before their consequences."""
        return (*(item for found in self.findings for item in found.items), *self.consequences)

    @property
    def changes(self) -> tuple[Difference, ...]:
        """List all differences, with the causes before their consequences."""
        return tuple(change for item in self.items for change in item.differences)
