"""What a schedule holds. Sources are the view's names."""

from __future__ import annotations

from dataclasses import dataclass

from .lineage import Change


@dataclass(frozen=True)
class Pass:
    name: str
    round: int  # Grappler goes through its passes twice
    changes: tuple[Change, ...]


@dataclass(frozen=True)
class Fusion:
    type: str
    sources: tuple[str, ...]
    name: str  # of the node or instruction
    loops: str | None = None  # for one of XLA's that is no library call
    instructions: str | None = None


@dataclass(frozen=True)
class Step:
    """One op of the run. One in a loop stands for all its turns."""

    type: str
    sources: tuple[str, ...]
    time: float  # seconds
    bytes: int  # of its outputs and scratch space
    name: str
    calls: int
