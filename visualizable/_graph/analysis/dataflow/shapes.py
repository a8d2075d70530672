"""This module works out the shapes that a graph does not state, through calls, loops and branches.

Each op is made again from its inputs in one flat graph, so TensorFlow can follow sizes from one
function into the next. An op that cannot be made keeps the shapes that it states.
"""

from __future__ import annotations

import functools
from typing import Any, Mapping

from visualizable._base.errors import VisualizableError
from visualizable._base.walks import reach
from visualizable._graph.view.facts import Output, Shape
from visualizable._tensorflow.live import structures
from visualizable._tensorflow.live.shape_graph import ShapeGraph, fits, shape_of
from visualizable._tensorflow.protos import nodes
from visualizable._tensorflow.protos.nodes import CALLS

from . import flow
from .program import Op, Port, Program
from .running_order import handed_on, in_running_order, is_in_branch, next_values, varies
from .tensor_lists import TensorLists

_MOST_PASSES = 6


def infer(program: Program) -> None:
    """Give each op of a program the most exact shapes that follow from the graph's inputs."""
    graph_def = program.graph_def
    if _can_learn(program, graph_def):
        found = _last_pass(program, graph_def)
        found.check_chosen_shapes()
        found.apply()


def infer_with_misfits(program: Program, graph_def: Any) -> list[Op]:
    """Infer the shapes of a run that failed, and list the ops that cannot take their inputs'."""
    if not _can_learn(program, graph_def):
        return []
    found = _last_pass(program, graph_def)
    found.apply()
    return found.misfits()


def narrow(program: Program, inputs: Mapping[Port, Shape], ops: list[Op]) -> bool:
    """Fill in the sizes of some ops that follow from narrower `inputs`, and say whether those fit.

    A size that is known already stays as it is.
    """
    found = _last_pass(program, program.graph_def, ops, inputs)
    found.apply()
    return not found.contradicts and not found.misfits()


def _last_pass(
    program: Program,
    graph_def: Any,
    ops: list[Op] | None = None,
    narrowed: Mapping[Port, Shape] | None = None,
) -> _Pass:
    order = in_running_order(program.ops if ops is None else _with_loop_bodies(ops))
    widened: dict[Op, Shape] = {}
    # A loop's variable is first taken to keep its shape. If it does not, all is worked out again.
    for passes_left in reversed(range(_MOST_PASSES)):
        found = _Pass(program, graph_def, order, widened, narrowed or {})
        changing = found.changing_variables()
        if not changing:
            break
        widened.update(changing if passes_left > 1 else dict.fromkeys(filter(next_values, order)))
    return found


def _with_loop_bodies(ops: list[Op]) -> list[Op]:
    """List some ops and all that they are computed from, in any turn of a loop."""
    return sorted(reach(ops, flow.producers), key=lambda op: op.position)


def _can_learn(program: Program, graph_def: Any) -> bool:
    """Say whether inference could add anything to what TensorFlow knew when it built the graph."""
    for op in program.ops:
        is_vague = not all(_is_whole(output.shape) for output in op.outputs)
        if op.node.outputs is None and op.outputs:
            if nodes.SHAPES not in op.proto.attr:
                return True
            if op.type in nodes.PLACEHOLDERS:
                fed = nodes.fed_shape(op.proto, graph_def)
                if not nodes.are_compatible(fed, op.output(0).shape):
                    return True
        if is_vague and op.body and op.body.caller.type in CALLS:
            return True
    return bool(program.facts.input_shapes)


def _is_whole(shape: Shape) -> bool:
    return shape is not None and None not in shape


class _Pass:
    """This goes through the ops once. `widened` has the shapes of loop variables that change."""

    def __init__(
        self,
        program: Program,
        graph_def: Any,
        order: list[Op],
        widened: dict[Op, Shape],
        narrowed: Mapping[Port, Shape],
    ) -> None:
        self.contradicts = False  # The `narrowed` inputs gave an op another size than it has.
        self._order, self._narrowed = order, narrowed
        self.shapes: dict[Port, Shape] = {}
        self._program, self._graph_def, self._widened = program, graph_def, widened
        self._graph = ShapeGraph()
        self._tensors: dict[Port, Any] = {}
        self._lists = TensorLists(
            self.shapes.get, lambda at: self._graph.size_in(self._tensors.get(at))
        )
        chosen = program.facts.input_shapes.items()
        self._chosen = {program.port(name): shape for name, shape in chosen if program.has(name)}
        self._stale: set[Op] = set()  # What these ops state was true of other inputs.
        self._refused: list[Op] = []
        for op in order:
            self._visit(op)

    def apply(self) -> None:
        """Give each op the shapes that this pass has found."""
        for op in self._order:
            op.outputs = [Output(old.dtype, self.shapes[op, i]) for i, old in enumerate(op.outputs)]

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
            if port in listed and nodes.are_compatible(shape, listed[port]):
                shape = nodes.merged(shape, listed[port])
            self._settle((op, port), tensor, shape)

    def _one_of(self, op: Op, sources: list[Port]) -> tuple[Any, Shape]:
        """Return the tensor, if it is always the same, and the shape of what an op hands on."""
        if not sources:
            return None, None
        shapes = [self.shapes.get(source) for source in sources]
        shapes += [self._widened[op]] if op in self._widened else []
        tensors = [self._tensors.get(source) for source in sources]
        is_same = all(tensor is tensors[0] for tensor in tensors) and not varies(op)
        return tensors[0] if is_same else None, functools.reduce(nodes.common, shapes)

    def _make(self, op: Op) -> list[Any]:
        """Make an op again from its inputs, and return its outputs, or none if that fails."""
        graph, length = self._graph, self._lists.length(op)
        if op.type in nodes.PLACEHOLDERS:
            return [graph.stand_in(op.output(0).dtype, nodes.fed_shape(op.proto, self._graph_def))]
        if op.type == "_Arg":
            return [graph.variable(op.proto)]
        if length is not None:
            return [graph.size(length)]
        inputs = [self._tensor(*typed) for typed in zip(op.inputs, nodes.input_types(op.proto))]
        made = None if any(tensor is None for tensor in inputs) else graph.add(op.proto, inputs)
        self._refused += [op] if made is None else []
        return made or []

    def _tensor(self, at: Port, dtype: int) -> Any:
        """Return a port's tensor. Only its user knows the dtype of an unknown op's output."""
        tensor = self._tensors.get(at)
        is_usable = tensor is not None and fits(tensor, dtype)
        return tensor if is_usable else self._graph.stand_in(dtype, self.shapes.get(at))

    def _settle(self, at: Port, tensor: Any, shape: Shape) -> None:
        """Put together what was inferred, chosen and stated of one output."""
        op = at[0]
        if at in self._chosen:
            if not nodes.are_compatible(shape, self._chosen[at]):
                takes, given = (structures.spell("", sizes) for sizes in (shape, self._chosen[at]))
                raise VisualizableError(f"the input {op.name} is {takes}, and cannot be {given}")
            tensor, shape = None, nodes.merged(shape, self._chosen[at])
        stated = self._narrowed.get(at, op.output(at[1]).shape)
        if not nodes.are_compatible(shape, stated):
            if self._narrowed:
                self.contradicts, tensor, shape = True, None, stated
            else:
                self._stale.add(op)
        if op not in self._stale:
            shape = nodes.merged(shape, stated)
        if (
            tensor is not None
            and shape != shape_of(tensor)
            and op.output(at[1]).dtype != "resource"
        ):
            tensor = None  # Other ops may share the tensor, so a stand-in takes its place.
        self.shapes[at], self._tensors[at] = shape, tensor

    def changing_variables(self) -> dict[Op, Shape]:
        """Return a wider shape for each loop variable whose next value does not fit its own."""
        changing = {}
        for op in self._order:
            for following in next_values(op):
                shape = self.shapes.get((op, 0))
                wider = nodes.common(shape, self.shapes.get(following))
                stated = None if op in self._stale else op.output(0).shape
                if nodes.merged(wider, stated) != shape:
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
        is_typed = len(vague) == len(op.inputs) and all(tensor is not None for tensor in vague)
        return is_typed and self._graph.add(op.proto, vague) is not None
