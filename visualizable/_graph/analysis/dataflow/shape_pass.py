"""TensorFlow's shape inference, run over a program through its calls, loops and branches.

Each op is made again from its inputs in one flat graph, so TensorFlow can follow sizes from one
function into the next. An op that cannot be made keeps the shapes that it states.
"""

from __future__ import annotations

import functools
from typing import Mapping, Sequence

from visualizable._base.errors import VisualizableError
from visualizable._base.walks import reach
from visualizable._graph.view.facts import Shape
from visualizable._tensorflow.live.shape_graph import ShapeGraph, fits, shape_of
from visualizable._tensorflow.protos import nodes, structures, tensor_shapes
from visualizable._tensorflow.protos.op_kinds import PLACEHOLDERS
from visualizable._tensorflow.types import Tensor

from . import flow
from .program import Op, Port, Program
from .running_order import handed_on, in_running_order, is_in_branch, next_values, varies
from .tensor_lists import TensorLists

_MOST_PASSES = 6
_Inputs = Mapping[Port, Shape]


def last_pass(
    program: Program, ops: list[Op] | None = None, narrowed: _Inputs | None = None
) -> ShapePass:
    """Infer the shapes of all ops, or of some `ops` from inputs with `narrowed` shapes."""
    # Some ops need all that they are computed from, in any iteration of a loop.
    needed = program.ops if ops is None else reach(ops, flow.producers)
    order = in_running_order(sorted(needed, key=lambda op: op.position))
    widened: dict[Op, Shape] = {}
    # A loop's variable is first taken to keep its shape. If it does not, all is worked out again.
    for passes_left in reversed(range(_MOST_PASSES)):
        found = ShapePass(program, order, widened, narrowed or {})
        changing = found.changing_variables()
        if not changing:
            break
        widened.update(changing if passes_left > 1 else dict.fromkeys(filter(next_values, order)))
    return found


class ShapePass:
    """One pass through the ops. `widened` has the shapes of loop variables that change."""

    def __init__(
        self, program: Program, order: list[Op], widened: dict[Op, Shape], narrowed: _Inputs
    ) -> None:
        self.contradicts = False  # The `narrowed` inputs gave an op another size than it has.
        self._order, self._narrowed = order, narrowed
        self.shapes: dict[Port, Shape] = {}
        self._program, self._widened = program, widened
        self._graph = ShapeGraph()
        self._tensors: dict[Port, Tensor | None] = {}
        self._lists = TensorLists(
            self.shapes.get, lambda at: self._graph.size_in(self._tensors.get(at))
        )
        self._chosen = program.chosen_shapes()
        self._stale: set[Op] = set()  # What these ops state was true of other inputs.
        self._refused: list[Op] = []
        for op in order:
            self._visit(op)

    def changed_shapes(self) -> dict[int, tuple[Shape, ...]]:
        """Return the shapes that this pass has found, by position, where an op has others."""
        found = {
            op: tuple(self.shapes[op, i] for i in range(len(op.outputs))) for op in self._order
        }
        return {op.position: shapes for op, shapes in found.items() if shapes != op.shapes}

    def misfits(self) -> list[Op]:
        """List the ops that TensorFlow refuses because of their inputs' shapes."""
        return list(filter(self._is_misfit, self._refused))

    def _visit(self, op: Op) -> None:
        if any(source in self._stale for source, _ in op.sources()):
            self._stale.add(op)
        handed = handed_on(op)
        made = [] if handed is not None else self._make(op)
        listed = self._lists.follow(op)
        for port in range(len(op.outputs)):
            if handed is not None:
                sources = handed[port] if port < len(handed) else []
                tensor, shape = self._one_of(op, sources)
                self._lists.hand_on(sources, (op, port))
            else:
                tensor = made[port] if port < len(made) else None
                shape = None if tensor is None else shape_of(tensor)
            if port in listed and tensor_shapes.are_compatible(shape, listed[port]):
                shape = tensor_shapes.merged(shape, listed[port])
            self._settle((op, port), tensor, shape)

    def _one_of(self, op: Op, sources: list[Port]) -> tuple[Tensor | None, Shape]:
        """Return the tensor, if it is always the same, and the shape of what an op hands on."""
        if not sources:
            return None, None
        shapes = [self.shapes.get(source) for source in sources]
        shapes += [self._widened[op]] if op in self._widened else []
        tensors = [self._tensors.get(source) for source in sources]
        is_same = all(tensor is tensors[0] for tensor in tensors) and not varies(op)
        return tensors[0] if is_same else None, functools.reduce(tensor_shapes.common, shapes)

    def _make(self, op: Op) -> Sequence[Tensor | None]:
        """Make an op again from its inputs, and return its outputs, or none if that fails."""
        graph, length = self._graph, self._lists.length(op)
        if op.type in PLACEHOLDERS:
            fed = nodes.fed_shape(op.proto, self._program.graph_def)
            return [graph.stand_in(op.output(0).dtype, fed)]
        if op.type == "_Arg":
            return [graph.variable(op.proto)]
        if length is not None:
            return [graph.size(length)]
        types = nodes.input_types(op.proto)
        if len(op.inputs) < len(types):  # The arguments of a dataset's function come from no op.
            return []
        made = graph.add(op.proto, [self._tensor(*typed) for typed in zip(op.inputs, types)])
        if made is None:
            self._refused.append(op)
        return made or []

    def _tensor(self, at: Port, dtype: int) -> Tensor | None:
        """Return a port's tensor. Only its user knows the dtype of an unknown op's output."""
        tensor = self._tensors.get(at)
        is_usable = tensor is not None and fits(tensor, dtype)
        return tensor if is_usable else self._graph.stand_in(dtype, self.shapes.get(at))

    def _settle(self, at: Port, tensor: Tensor | None, shape: Shape) -> None:
        """Put together what was inferred, chosen and stated of one output."""
        op = at[0]
        if at in self._chosen:
            if not tensor_shapes.are_compatible(shape, self._chosen[at]):
                takes, given = (structures.spell("", sizes) for sizes in (shape, self._chosen[at]))
                raise VisualizableError(f"the input {op.name} is {takes}, and cannot be {given}")
            tensor, shape = None, tensor_shapes.merged(shape, self._chosen[at])
        stated = self._narrowed.get(at, op.output(at[1]).shape)
        if not tensor_shapes.are_compatible(shape, stated):
            if self._narrowed:
                self.contradicts, tensor, shape = True, None, stated
            else:
                self._stale.add(op)
        if op not in self._stale:
            shape = tensor_shapes.merged(shape, stated)
        is_handle = op.output(at[1]).dtype == "resource"
        if tensor is not None and shape != shape_of(tensor) and not is_handle:
            tensor = None  # Other ops may share the tensor, so a stand-in takes its place.
        self.shapes[at], self._tensors[at] = shape, tensor

    def changing_variables(self) -> dict[Op, Shape]:
        """Return a wider shape for each loop variable whose next value does not fit its own."""
        changing = {}
        for op in self._order:
            for following in next_values(op):
                shape = self.shapes.get((op, 0))
                wider = tensor_shapes.common(shape, self.shapes.get(following))
                stated = None if op in self._stale else op.output(0).shape
                if tensor_shapes.merged(wider, stated) != shape:
                    changing[op] = wider
        return changing

    def check_chosen_shapes(self) -> None:
        """Raise an error if an op that the results always need cannot take the chosen shapes."""
        results = self._program.results
        needed = set(in_running_order([op for op, _ in results] or self._program.ops))
        for op in self._refused if self._chosen else ():
            earlier = set(in_running_order([op])) if op in needed and self._is_misfit(op) else set()
            is_optional = any(is_in_branch(source) for source in earlier)
            if not is_optional and any(source in earlier for source, _ in self._chosen):
                given = (structures.spell("", self.shapes.get(port)) for port in op.inputs)
                raise VisualizableError(
                    f"the chosen input shapes do not fit the model: {op.name} ({op.type}) "
                    f"cannot take {' and '.join(given)}"
                )

    def _is_misfit(self, op: Op) -> bool:
        """Say whether a refused op can be made from inputs of which nothing is known."""
        vague = [self._graph.stand_in(dtype, None) for dtype in nodes.input_types(op.proto)]
        return len(vague) == len(op.inputs) and self._graph.add(op.proto, vague) is not None
