"""What a view knows besides its GraphDef: plain data, the same in memory and on disk."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Optional, Tuple

Shape = Optional[Tuple[Optional[int], ...]]


class Frame(NamedTuple):
    """One statement on a call stack."""

    file: str
    line: int
    function: str
    code: str | None  # None where there is no source


@dataclass(frozen=True)
class Origin:
    """The statement that made an op."""

    file: str
    line: int
    function: str
    variable: str | None  # the Python variable that the op, or its statement, is assigned to
    code: str | None
    stack: tuple[Frame, ...]  # outermost first, and ending with this statement


class Output(NamedTuple):
    dtype: str
    shape: Shape


class Node(NamedTuple):
    """One op, of the graph or of a function in its library."""

    name: str  # in the view
    live: str  # in the user's graph
    original: str  # without the decorators
    variable: str | None
    stack: int | None  # a row of `Facts.stacks`
    forward: int | None  # for a gradient op, the position of the op that it is the gradient of
    outputs: tuple[Output, ...] | None  # None where the graph did not say


@dataclass(frozen=True)
class Facts:
    nodes: tuple[Node, ...]  # in the GraphDef's order
    functions: dict[str, tuple[Node, ...]]
    frames: tuple[Frame, ...]
    stacks: tuple[tuple[int | None, int], ...]  # the caller's row, and a position in `frames`
    results: tuple[str, ...] = ()  # the tensors or ops that the view was asked for, by view name
    emptied: tuple[str, ...] = ()  # the constants whose values were too large to keep

    def stack(self, row: int | None) -> tuple[Frame, ...]:
        frames = []
        while row is not None:
            row, position = self.stacks[row]
            frames.append(self.frames[position])
        return tuple(reversed(frames))
