"""`Pass` and `Fusion`, which a schedule holds."""

from __future__ import annotations

from dataclasses import dataclass

from visualizable._base.pickling import pickled_as
from visualizable._base.terminal import fits_stdout

from .lineage import Change


@pickled_as("Pass")
@dataclass(frozen=True)
class Pass:
    """One pass of Grappler or XLA, with what it changed.

    Attributes:
        name: The name of the pass, such as "remap" or "xla: fusion".
        round: 1 or 2, since Grappler goes through its passes twice.
        changes: What it did to the view's ops.
    """

    name: str
    round: int
    changes: tuple[Change, ...]


@pickled_as("Fusion")
@fits_stdout
@dataclass(frozen=True)
class Fusion:
    """One node or XLA instruction that does the work of several ops.

    Attributes:
        type: The node's op type, or the kind of XLA's fusion.
        sources: The ops that it does the work of, in the view's names.
        name: The name of the node or the instruction.
        loops: The loops of a fusion of XLA's that is no library call, if XLA wrote them out.
        instructions: The HLO inside a fusion of XLA's.
    """

    type: str
    sources: tuple[str, ...]
    name: str
    loops: str | None = None
    instructions: str | None = None
