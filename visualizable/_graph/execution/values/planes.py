"""Planes, which are slices of an array along two axes, and their heat maps."""

from __future__ import annotations

import base64
import re
from collections import defaultdict
from typing import Iterable, Iterator, Sequence, TypeVar

import numpy as np

from visualizable._base.walks import reach
from visualizable._graph.analysis.dataflow.program import Op, Port
from visualizable._graph.execution.nan.bad_elements import Index

_NOT_FINITE = 255
_Whole = TypeVar("_Whole", slice, str)
_IMAGE_RANK = 4
_MOVES_AXES = ("Transpose", "ConjugateTranspose", "Reshape")
_CONVOLUTION = re.compile(r"(Conv[23]D|DepthwiseConv2dNative|Dilation2D).*")
_ON_IMAGES = re.compile(
    rf"{_CONVOLUTION.pattern}|(Max|Avg)Pool.*|FusedBatchNorm.*|Resize.*|LRN"
    r"|DepthToSpace|SpaceToDepth"
)
_ON_MATRICES = re.compile(r"BatchMatMul.*|Einsum")


class Planes:
    """The planes of one array. Each is known by the index of any element in it."""

    def __init__(self, array: np.ndarray, has_channels_last: bool) -> None:
        self._array = array
        axes = list(range(array.ndim))
        self._axes = axes[-3:-1] if has_channels_last and array.ndim >= 4 else axes[-2:]
        if all(array.shape[axis] == 1 for axis in self._axes):  # One number makes no picture.
            self._axes = [axis for axis in axes if array.shape[axis] != 1][-2:] or self._axes

    def first(self, most: int) -> list[Index]:
        """List the first planes, which have the same indices in arrays of other sizes.

        They are the first few channels or heads, and then the second example.
        """
        shape = self._array.shape
        others = [axis for axis in range(len(shape)) if axis not in self._axes]
        steps = [(others[-1], at) for at in range(1, most)] if others else []
        if steps and len(others) > 1:
            steps[-1] = others[0], 1
        further = (
            tuple(at if axis == moved else 0 for axis in range(len(shape)))
            for moved, at in steps
            if at < shape[moved]
        )
        return [(0,) * len(shape), *further]

    def at(self, index: Index) -> np.ndarray:
        """Return the plane that holds an element, as a matrix."""
        if not self._array.size:
            return self._array.reshape(0, 0)
        return np.atleast_2d(self._array[(*self._cut(index, slice(None)), ...)])

    def name(self, index: Index) -> str:
        """Spell the plane that holds an element, as in `[0,:,:,2]`."""
        return spell(self._cut(index, ":") if self._array.size else ())

    def cell(self, index: Index) -> Index:
        """Return the row and the column that an element has in its plane."""
        return (0, 0, *(index[axis] for axis in self._axes))[-2:]

    def _cut(self, index: Index, whole: _Whole) -> list[int | _Whole]:
        return [whole if axis in self._axes else at for axis, at in enumerate(index)]


def spell(index: Sequence[object]) -> str:
    """Spell an index as Python does, without spaces."""
    return f"[{','.join(map(str, index))}]"


def real(array: np.ndarray) -> np.ndarray:
    """Return an array as floats that NumPy computes with, and complex numbers as magnitudes."""
    if array.dtype.kind == "c":
        return np.asarray(np.abs(array))
    return array if array.dtype in (np.float32, np.float64) else array.astype(np.float64)


def heat_map(plane: np.ndarray, side: int, may_be_bad: bool) -> dict[str, object]:
    """Return a heat map of a whole plane, in which each cell stands for a block of elements.

    A cell shows its block's first element, unless any in the block is not finite.
    """
    rows, columns = (np.arange(min(size, side)) * size // min(size, side) for size in plane.shape)
    cells = real(plane[np.ix_(rows, columns)]).astype(np.float64)
    is_finite = np.isfinite(cells)
    if may_be_bad:
        by_row = np.logical_and.reduceat(np.isfinite(real(plane)), rows, axis=0)
        is_finite = np.logical_and.reduceat(by_row, columns, axis=1)
    cells = np.where(is_finite, cells, cells[is_finite][0] if is_finite.any() else 0)
    least, greatest = float(cells.min()), float(cells.max())
    # Everything is halved, so that the differences cannot overflow.
    shares = (cells / 2 - least / 2) / ((greatest / 2 - least / 2) or 1)
    scaled = np.where(is_finite, (shares * (_NOT_FINITE - 1)).round(), _NOT_FINITE)
    return {
        "bytes": base64.b64encode(scaled.astype(np.uint8).tobytes()).decode(),
        "height": len(rows),
        "width": len(columns),
        "least": least,
        "greatest": greatest,
    }


def channels_last(ops: Sequence[Op]) -> set[Port]:
    """Return the tensors whose planes are a height and a width that come before the channels.

    It is decided once for all the tensors that share their axes, and not by each one's own shape.
    So an op's input and its output are cut along the same axes, whatever their sizes.
    """
    neighbours: dict[Port, list[Port]] = defaultdict(list)
    for op in ops:
        for port in range(len(op.outputs)):
            alike = list(_sharing_axes(op, port))
            for tensor in alike:
                neighbours[alike[0]].append(tensor)
                neighbours[tensor].append(alike[0])
    images: set[Port] = set()
    while neighbours:
        family = reach([next(iter(neighbours))], neighbours.pop)
        if _has_channels_last(family):
            images.update(family)
    return images


def _sharing_axes(op: Op, port: int) -> Iterator[Port]:
    """Yield an output and the inputs whose axes mean the same, if they may be images."""
    tensors = [(op, port), *([] if op.type in _MOVES_AXES else op.sources(port))]
    if _CONVOLUTION.fullmatch(op.type):  # A kernel, or its gradient, has axes of its own.
        kernel = 0 if "BackpropFilter" in op.type else 2
        del tensors[kernel : kernel + 1]
    for source, output in tensors:
        shape = source.output(output).shape
        if shape is None or len(shape) >= _IMAGE_RANK:
            yield source, output


def _has_channels_last(family: Iterable[Port]) -> bool:
    """Go by the ops that make these tensors. Failing those, go by a square among the shapes."""
    makers = sorted((op for op, _ in family), key=lambda op: op.position)
    for op in makers:
        if _ON_IMAGES.fullmatch(op.type) and "BackpropFilter" not in op.type:
            layout = op.proto.attr.get("data_format")
            return layout is None or not layout.s.startswith(b"NC")
    if any(_ON_MATRICES.fullmatch(op.type) for op in makers):
        return False
    shapes = (op.output(port).shape or () for op, port in family)
    images = (shape[1:] for shape in shapes if len(shape) == _IMAGE_RANK)
    return any(height == width != channels and height != 1 for height, width, channels in images)
