"""These are the records that a schedule holds. Their sources are ops, in the view's names."""

from __future__ import annotations

from dataclasses import dataclass

from visualizable._base.terminal import fits_stdout
from visualizable._graph.execution.step_times import Step as Step

from .lineage import Change


@dataclass(frozen=True)
class Pass:
    """A pass is one step of Grappler or XLA, with what it changed."""

    name: str
    round: int  # Grappler goes through its passes twice.
    changes: tuple[Change, ...]


@fits_stdout
@dataclass(frozen=True)
class Fusion:
    """A fusion is one node or XLA instruction that does the work of several ops."""

    type: str
    sources: tuple[str, ...]
    name: str  # This names the node or the instruction.
    loops: str | None = None  # Only a fusion of XLA's that is no library call has loops.
    instructions: str | None = None
