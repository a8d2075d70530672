"""Which tensors are images with their channels last, for the previews' planes.

It is decided once for all the tensors that share their axes, and not by each one's own shape.
So an op's input and its output are cut along the same axes, whatever their sizes.
"""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Iterable, Iterator, Sequence

from visualizable._base.walks import reach
from visualizable._graph.analysis.dataflow.program import Op, Port

_IMAGE_RANK = 4
_MOVES_AXES = ("Transpose", "ConjugateTranspose", "Reshape")
_CONVOLUTION = re.compile(r"(Conv[23]D|DepthwiseConv2dNative|Dilation2D).*")
_ON_IMAGES = re.compile(
    rf"{_CONVOLUTION.pattern}|(Max|Avg)Pool.*|FusedBatchNorm.*|Resize.*|LRN"
    r"|DepthToSpace|SpaceToDepth"
)
_ON_MATRICES = re.compile(r"BatchMatMul.*|Einsum")


def channels_last(ops: Sequence[Op]) -> set[Port]:
    """Return the tensors whose planes are a height and a width that come before the channels."""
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
    return any(len(shape) == _IMAGE_RANK and _is_square_image(*shape[1:]) for shape in shapes)


def _is_square_image(height: int | None, width: int | None, channels: int | None) -> bool:
    return height == width != channels and height != 1
