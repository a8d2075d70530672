"""What one run of some fetches, or of a function, does: its writes, random values and batches."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass, field
from typing import Callable, Iterable, Iterator, Mapping, NamedTuple, Optional, Sequence

import tensorflow.compat.v1 as tf

from visualizable._base.walks import walk
from visualizable._tensorflow.protos import dtypes, nodes, op_defs, op_kinds
from visualizable._tensorflow.protos.function_calls import called_functions
from visualizable._tensorflow.protos.tensor_names import op_of
from visualizable._tensorflow.types import FunctionDef, Graph, NodeDef, Operation, Tensor, Variable

from . import function_bodies, live_values

# A private copy cannot have what these ops depend on.
_NOT_COPIED = re.compile(r"Collective.*|Nccl.*|.*Mutable.*Table.*|.*Accumulator.*|_?Recv")
_GIVEN = ("Placeholder", "Restore", "Const")  # The types of given values start with these.

Library = Callable[[str], Optional[FunctionDef]]


class Effects(NamedTuple):
    """What one run does. All names are the live graph's."""

    # It updates the trainable variables of these ops, and does not only set or restore them.
    trained: tuple[str, ...]
    writes: bool  # It changes some variable.
    updates: bool  # It computes some variable's value, and does not only set up or restore it.
    may_skip: bool  # It tests for NaN or Inf and has a branch, as a loss scaler's step does.
    # These tensors are random values and batches, which a second run would not give again.
    # The name of one in a called function starts with that of the call.
    unrepeatable: tuple[str, ...]
    # This op is like those, but cannot be fetched, such as one inside a loop.
    unfetchable: str | None
    fills_queue: bool  # It is the work of a queue runner.

    @property
    def trains(self) -> bool:
        """Say whether it updates a trainable variable."""
        return bool(self.trained)


@functools.lru_cache(maxsize=None)
def _is_notable(op_type: str) -> bool:
    tests = (op_kinds.is_write, op_kinds.is_unrepeatable, _NOT_COPIED.fullmatch)
    return any(test(op_type) for test in tests)


@dataclass
class _Doings:
    """What a function or a node does."""

    # These are the positions of the arguments whose variables it changes.
    written: set[int] = field(default_factory=set)
    unrepeatable: list[str] = field(default_factory=list)
    unfetchable: list[str] = field(default_factory=list)
    op_types: set[str] = field(default_factory=set)

    @property
    def may_skip(self) -> bool:
        """Tell whether its ops may choose by a test for NaN or Inf, as a loss scaler's do."""
        chooses = self.op_types & {*op_kinds.CHOICES, "Switch"}
        return bool(chooses and self.op_types & op_kinds.FINITE_TESTS)


def of_function(function: FunctionDef, library: Library, trainable: Mapping[int, str]) -> Effects:
    """Describe a FunctionDef, given the ops of its trainable arguments by their positions."""
    body = _Bodies(library).of(function)
    trained = tuple(name for position, name in trainable.items() if position in body.written)
    unfetchable = next(iter(body.unfetchable), None)
    writes, may_skip = bool(body.written), body.may_skip
    return Effects(trained, writes, writes, may_skip, tuple(body.unrepeatable), unfetchable, False)


class _Bodies:
    """Describes each function of a library once."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._known: dict[str, _Doings] = {}

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and not op_defs.definition(name) and bool(self._library(name))

    def of(self, function: FunctionDef) -> _Doings:
        """Describe a FunctionDef, with all that it calls."""
        name = function.signature.name
        if name not in self._known:
            body = self._known[name] = _Doings()  # A function may call itself.
            by_name = {node.name: node for node in function.node_def}
            arguments = {arg.name: at for at, arg in enumerate(function.signature.input_arg)}
            for node in function.node_def:
                inner = self.of_node(node)
                handles = (_origin(node.input[position], by_name) for position in inner.written)
                body.written.update(arguments[name] for name in handles if name in arguments)
                body.unrepeatable.extend(inner.unrepeatable)
                body.unfetchable.extend(inner.unfetchable)
                body.op_types.update(inner.op_types)
        return self._known[name]

    def of_node(self, node: NodeDef) -> _Doings:
        """Describe a NodeDef as if it were a function of its inputs."""
        written = {0} if op_kinds.is_write(node.op) and node.input else set()
        found = _Doings(written, op_types={node.op})
        if _NOT_COPIED.fullmatch(node.op):
            found.unfetchable.append(node.name)
        elif op_kinds.is_unrepeatable(node.op):
            types = [dtype for _, dtype in nodes.output_types(node)]
            if any(dtype in dtypes.NO_VALUE for dtype in types):
                found.unfetchable.append(node.name)
            else:
                found.unrepeatable.extend(f"{node.name}:{port}" for port in range(len(types)))
        if node.op in op_kinds.DATASET_LOOPS:
            self._add_dataset_loop(node, found)
        for _, name in called_functions(node, self) if not op_kinds.is_dataset_op(node.op) else ():
            function = self._library(name)
            shift = 1 if node.op in op_kinds.CHOICES else 0  # The first input is the condition.
            inner = self.of(function) if function else _Doings()
            found.op_types.update(inner.op_types)
            found.written.update(at + shift for at in inner.written)
            is_open = node.op in op_kinds.CALLS and not is_compiled(function)
            listed = found.unrepeatable if is_open else found.unfetchable
            listed.extend(f"{node.name}/{tensor}" for tensor in inner.unrepeatable)
            found.unfetchable.extend(f"{node.name}/{op}" for op in inner.unfetchable)
        return found

    def _add_dataset_loop(self, node: NodeDef, found: _Doings) -> None:
        """The last inputs of such an op are the last arguments of its function."""
        function = self._library(node.attr["f"].func.name)
        if function and self.of(function).written:
            shift = len(nodes.data_inputs(node)) - len(function.signature.input_arg)
            found.written.update(at + shift for at in self.of(function).written)
            found.unfetchable.append(node.name)
            found.op_types.update(self.of(function).op_types)


def is_compiled(function: FunctionDef | None) -> bool:
    """Tell whether XLA compiles a FunctionDef, so that one more result could change its sums."""
    marks = ("_XlaMustCompile", "_XlaCompile")
    return function is None or any(key in function.attr and function.attr[key].b for key in marks)


def _origin(reference: str, by_name: dict[str, NodeDef]) -> str:
    """Return the argument or op that an input of a FunctionDef's node is handed on from."""
    name = op_of(reference)
    while name in by_name and by_name[name].op in op_kinds.HANDS_ON_SOURCE:
        name = op_of(by_name[name].input[0])
    return name


def of_fetches(
    graph: Graph, fetches: Iterable[str], feeds: Sequence[str], flags: Mapping[str, bool]
) -> Effects:
    """Describe a run of a live graph's tensors and ops. `flags` are the truth values fed to it."""
    bodies = _Bodies(lambda name: function_bodies.definition_in(graph, name))
    listed = graph.get_collection(tf.GraphKeys.TRAINABLE_VARIABLES)
    trainable = {live_values.op_of(part) for variable in listed for part in components(variable)}
    writes = updates = fills_queue = False
    trained: list[str] = []
    run = _Doings()
    for op in needed_ops(graph, fetches, feeds):
        run.op_types.add(op.type)
        fills_queue |= op.type.startswith("QueueEnqueue")
        is_plain = op.type not in op_kinds.CALLERS and op.type not in op_kinds.DATASET_LOOPS
        if is_plain and not (_is_notable(op.type) or op.type in bodies):
            continue
        found = bodies.of_node(op.node_def)
        variables = [source_op(op.inputs[position]) for position in found.written]
        run.op_types |= found.op_types
        changes = any(variable.type in op_kinds.VARIABLES for variable in variables)
        writes |= changes
        if changes and not _only_sets(op):
            updates = True
            trained += [variable.name for variable in variables if variable in trainable]
        runs = _runs_once(op, flags) if is_plain and op.type not in bodies else None
        if runs is not False:
            (run.unrepeatable if runs else run.unfetchable).extend(found.unrepeatable)
        run.unfetchable += found.unfetchable
    fed = set(feeds)
    unfed = tuple(name for name in run.unrepeatable if name not in fed)
    first = next(map(op_of, run.unfetchable), None)
    return Effects(tuple(trained), writes, updates, run.may_skip, unfed, first, fills_queue)


def _runs_once(op: Operation, flags: Mapping[str, bool]) -> bool | None:
    """Say whether an op runs once or never, or return None if it may loop or flags do not tell."""
    context = op._control_flow_context
    while context is not None:
        predicate = source_op(context.pred) if context.IsCondContext() else None
        if predicate is not None and predicate.type == "Squeeze":
            predicate = source_op(predicate.inputs[0])
        value = None if predicate is None else flags.get(predicate.outputs[0].name)
        if value is None and predicate is not None and predicate.type == "PlaceholderWithDefault":
            value = tf.get_static_value(predicate.inputs[0])
        if value is None or bool(value) != bool(context.branch):
            return None if value is None else False
        context = context.outer_context
    return True


def needed_ops(graph: Graph, fetches: Iterable[str], feeds: Iterable[str]) -> Iterator[Operation]:
    """Yield the live ops that a run executes, but none that only fills an input pipeline."""
    fed = set(feeds)

    def earlier(op: Operation) -> list[Operation]:
        inputs = [tensor.op for tensor in op.inputs if not fed or tensor.name not in fed]
        return [*inputs, *op.control_inputs][::-1]

    names = [op_of(name) for name in fetches if name not in fed]
    return walk(map(graph.get_operation_by_name, reversed(names)), earlier)


def components(variable: Variable) -> Iterable[Variable]:
    """Return the variable of each device, for a mirrored one."""
    return getattr(variable, "_values", None) or (variable,)


def source_op(tensor: Tensor) -> Operation:
    """Return the op that a tensor comes from, past those that only hand it on."""
    op = tensor.op
    while op.type in op_kinds.HANDS_ON_SOURCE:
        op = op.inputs[0].op
    return op


def _only_sets(write: Operation) -> bool:
    """Tell whether a write is an initializer, a restore, or the loading of a given value."""
    if write.type not in op_kinds.ASSIGNMENTS:
        return False
    initializer = f"{source_op(write.inputs[0]).name}/Assign"
    return bool(write.name == initializer or source_op(write.inputs[1]).type.startswith(_GIVEN))
