"""The shapes that tensor lists and arrays hold, such as a recurrent layer's steps.

TensorFlow knows neither a list's length, nor the shape of what a loop writes to it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable

from visualizable._graph.view.facts import Shape
from visualizable._tensorflow.protos import nodes, tensor_shapes

from .program import Op, Port

# Each op that writes has the position of its value, and whether that is a stack of elements.
_WRITES = {
    "TensorListSetItem": (2, False),
    "TensorListPushBack": (1, False),
    "TensorArrayWriteV3": (2, False),
    "TensorArrayScatterV3": (2, True),
}
_READS = {"TensorListGetItem": 0, "TensorListPopBack": 1, "TensorArrayReadV3": 0}  # the port


@dataclass
class _Elements:
    """What one list holds, through all the ops that hand it on."""

    length: int | None = None
    element: Shape = None
    is_written: bool = False

    def write(self, shape: Shape) -> None:
        self.element = tensor_shapes.common(self.element, shape) if self.is_written else shape
        self.is_written = True

    def stacked(self, length: int | None) -> Shape:
        return None if self.element is None else (length, *self.element)


class TensorLists:
    """The list behind each port. It must be shown the ops in the order that they run."""

    def __init__(self, shape_at: Callable[[Port], Shape], size_at: Callable[[Port], int | None]):
        self._shape_at, self._size_at = shape_at, size_at
        self._held: dict[Port, _Elements] = {}

    def hand_on(self, sources: list[Port], to: Port) -> None:
        """Note that a port gives one of some others. If those are different lists, forget them."""
        lists = [self._held.get(source) for source in sources]
        if lists and lists[0] is not None and all(held is lists[0] for held in lists):
            self._held[to] = lists[0]

    def follow(self, op: Op) -> dict[int, Shape]:
        """Note what an op does to a list, and return the shapes that it takes out, by port."""
        if not (op.inputs and op.type.startswith(("TensorList", "TensorArray", "EmptyTensorList"))):
            return {}
        held = self._held.get(op.inputs[0]) or self._made_by(op)
        if held is None:
            return {}
        self._held[op, 0] = held
        may_grow = nodes.attribute(op.proto, "resize_if_index_out_of_bounds").b
        if may_grow or op.type.endswith(("Back", "Resize", "IntoExistingList")):
            held.length = None
        if op.type in _WRITES and len(op.inputs) > _WRITES[op.type][0]:
            position, is_stack = _WRITES[op.type]
            shape = self._shape_at(op.inputs[position])
            held.write(shape and shape[1:] if is_stack else shape)
        elif op.type in _READS:
            return {_READS[op.type]: held.element}
        elif op.type == "TensorListStack":
            return {0: held.stacked(held.length)}
        elif op.type in ("TensorListGather", "TensorArrayGatherV3") and len(op.inputs) > 1:
            return {0: held.stacked((self._shape_at(op.inputs[1]) or (None,))[0])}
        return {}

    def length(self, op: Op) -> int | None:
        """Return the length that an op asks a list for, or None for any other op."""
        is_asking = op.type in ("TensorListLength", "TensorArraySizeV3") and op.inputs
        held = self._held.get(op.inputs[0]) if is_asking else None
        return held.length if held else None

    def _made_by(self, op: Op) -> _Elements | None:
        if op.type == "TensorListFromTensor":
            shape = self._shape_at(op.inputs[0])
            return _Elements(shape[0], shape[1:], True) if shape else _Elements(is_written=True)
        if op.type == "TensorListReserve":
            return _Elements(self._size_at(op.inputs[-1]))
        if op.type == "TensorArrayV3":
            may_grow = nodes.attribute(op.proto, "dynamic_size").b
            return _Elements(None if may_grow else self._size_at(op.inputs[0]))
        return _Elements() if op.type == "EmptyTensorList" else None
