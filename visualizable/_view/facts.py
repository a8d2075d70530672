"""The facts are what a view knows besides its GraphDef. They are plain data, also on disk."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple, Optional, Tuple

from .._tensorflow.structures import Structure

Shape = Optional[Tuple[Optional[int], ...]]
SIGNATURE = "signature"  # This is the type of the box around the call of a signature.


class Frame(NamedTuple):
    """A frame is one statement on a call stack."""

    file: str
    line: int
    function: str
    code: str | None  # None where there is no source


@dataclass(frozen=True)
class Origin:
    """An origin is the statement that made an op, with the calls that led to it."""

    file: str
    line: int
    function: str
    variable: str | None  # the Python variable that the op, or its statement, is assigned to
    code: str | None
    stack: tuple[Frame, ...]  # outermost first, and ending with this statement


class Output(NamedTuple):
    """This is the dtype and static shape of one output of an op."""

    dtype: str
    shape: Shape


class Node(NamedTuple):
    """A node holds the facts of one op, of the graph or of a function in its library."""

    name: str  # in the view
    live: str  # in the user's graph
    original: str  # without the decorators
    variable: str | None
    stack: int | None  # a row of `Facts.stacks`
    forward: int | None  # for a gradient op, the position of the op that it is the gradient of
    outputs: tuple[Output, ...] | None  # None where the graph did not say


class Box(NamedTuple):
    """A box is a scope that holds more than the parts of one op."""

    kind: str  # "call", "module", "scope" if the user opened it, or else "inferred"
    type: str  # the function's or class's name
    stack: int | None
    inputs: Structure  # None where they were not seen
    outputs: Structure


class Variable(NamedTuple):
    """This describes a variable that the graph makes or captures, or that a module holds."""

    name: str  # in the view
    key: str  # TensorFlow's name for it
    node: int | None  # the position of the op that stands for it; None if the graph has none
    dtype: str
    shape: Shape
    trainable: bool | None  # None where a saved graph does not say
    of_optimizer: bool  # An optimizer or a metric keeps it, or it counts the steps.


@dataclass(frozen=True)
class Facts:
    """This holds everything that a view knows besides its GraphDef."""

    nodes: tuple[Node, ...]  # in the GraphDef's order
    functions: dict[str, tuple[Node, ...]]
    frames: tuple[Frame, ...]
    stacks: tuple[tuple[int | None, int], ...]  # the caller's row, and a position in `frames`
    results: tuple[str, ...] = ()  # the tensors or ops that the view was asked for, by view name
    emptied: tuple[str, ...] = ()  # the constants whose values were too large to keep
    missing: tuple[str, ...] = ()  # the placeholders that stand for ops which a file leaves out
    variables: tuple[Variable, ...] = ()
    # Boxes are kept by function, which is "" for the graph itself, and then by path.
    # The box with the path "" is the call that was traced.
    boxes: dict[str, dict[str, Box]] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)  # the text of each frame's file
    # The rest name tensors as the view does. Of a saved model's signatures, the default is first.
    signatures: dict[str, tuple[str, ...]] = field(default_factory=dict)  # each one's outputs
    signature_inputs: dict[str, dict[str, str]] = field(default_factory=dict)  # each one's, by key
    inputs: dict[str, str] = field(default_factory=dict)  # the default or chosen one's, by key
    input_shapes: dict[str, Shape] = field(default_factory=dict)  # those that the user chose

    def stack(self, row: int | None) -> tuple[Frame, ...]:
        """Return the frames that a row of `stacks` stands for, outermost first."""
        frames = []
        while row is not None:
            row, position = self.stacks[row]
            frames.append(self.frames[position])
        return tuple(reversed(frames))
