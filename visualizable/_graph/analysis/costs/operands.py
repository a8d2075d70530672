"""An op's shapes and attributes, as a FLOP formula reads them."""

from __future__ import annotations

from typing import Callable, Iterable, Sequence

from visualizable._graph.analysis.dataflow.flow import shape_at
from visualizable._graph.analysis.dataflow.program import Op
from visualizable._tensorflow.protos import nodes, tensor_shapes
from visualizable._tensorflow.types import AttrValue


class NoFormula(Exception):
    """Nothing is known of what an op computes."""


class UnknownRank(Exception):
    """A formula needs a shape of which not even the rank is known."""


class Operands:
    """An op's shapes, for a formula. An unknown size reads as 1, and is remembered."""

    def __init__(self, op: Op) -> None:
        self.op = op
        self.has_unknown_size = False

    def input(self, position: int, rank: int | None = None) -> Sequence[int | None]:
        """Return the shape of an input. One that is unknown has at least the `rank` of the op."""
        shape = shape_at(self.op.inputs[position])
        return (None,) * rank if shape is None and rank else _ranked(shape)

    def output(self) -> Sequence[int | None]:
        """Return the shape of the first output."""
        return _ranked(self.op.output(0).shape)

    def product(self, sizes: Iterable[int | None]) -> int:
        """Multiply sizes, taking an unknown one as 1."""
        sizes = list(sizes)
        self.has_unknown_size |= None in sizes
        return tensor_shapes.element_count(sizes)

    def read(self, position: int = 0) -> int:
        """Count the elements of an input."""
        return self.product(self.input(position))

    def written(self) -> int:
        """Count the elements of the first output."""
        return self.product(self.output())

    def elements(self, position: int | None) -> int:
        """Count the elements of an input, or of the first output if `position` is None."""
        return self.written() if position is None else self.read(position)

    def attribute(self, name: str) -> AttrValue:
        """Return one of the op's attributes, or its default."""
        return nodes.attribute(self.op.proto, name)


def _ranked(shape: Sequence[int | None] | None) -> Sequence[int | None]:
    if shape is None:
        raise UnknownRank
    return shape


Formula = Callable[[Operands], int]
