"""This module finds what running some fetches, or a function, does to variables and to chance."""

from __future__ import annotations

import functools
import re
from typing import Any, Callable, Iterable, Iterator, Mapping, NamedTuple, Sequence

import tensorflow.compat.v1 as tf

from visualizable._tensorflow.hooks.executions import Effects
from visualizable._tensorflow.live import live_values

from . import nodes
from .graph_variables import VARIABLE_OPS
from .node_edits import data_inputs

WRITES = re.compile(
    r"Assign.*|(Resource)?(Sparse)?Apply.*|(Resource)?Scatter(?!Nd(NonAliasingAdd)?$).*|CountUpTo"
)
# These change a variable too: a part of it, the state of a random generator, or a fused model's.
_ALSO_WRITES = re.compile(
    r"(Resource)?StridedSliceAssign|ResourceCountUpTo|Rng(ReadAnd)?Skip"
    r"|Stateful(Random|Standard|Truncated|Uniform).*|NegTrain|SdcaShrinkL1"
)
RANDOM = re.compile(
    r"Random(?!ShuffleQueue|Dataset|Index|GammaGrad).*|(Parameterized)?TruncatedNormal|Multinomial"
    r"|.*CandidateSampler|SampleDistortedBoundingBox.*|NonDeterministicInts|Fractional(Avg|Max)Pool"
)
_INPUTS = re.compile(
    r"IteratorGetNext(Sync|AsOptional)?|MultiDeviceIteratorGetNextFromShard|QueueDequeue.*"
    r"|ReaderRead.*|(Map|OrderedMap)?Unstage.*"
)
_BATCHES = re.compile(_INPUTS.pattern + r"|(Eager)?PyFunc|ReadFile|Timestamp")
# A private copy cannot have what these ops depend on.
_NOT_COPIED = re.compile(r"Collective.*|Nccl.*|.*Mutable.*Table.*|.*Accumulator.*|_?Recv")
# AutoGraph makes these of `for batch in dataset`, with the loop's body as their function.
DATASET_LOOPS = ("ReduceDataset", "ScanDataset", "ExperimentalScanDataset")
FINITE_TESTS = ("IsFinite", "IsNan", "IsInf")
SETS = ("Assign", "AssignVariableOp")
_HANDS_ON = ("Identity", "RefIdentity", "Switch", "RefSwitch", "Enter", "RefEnter", "Cast")
GIVEN = ("Placeholder", "Restore", "Const")
NO_VALUE = (tf.resource.as_datatype_enum, tf.variant.as_datatype_enum)

Library = Callable[[str], Any]  # It returns the FunctionDef of a name, or None.


def takes_input(op_type: str) -> bool:
    """Tell whether an op of this type takes a batch from an input pipeline, and may wait for it."""
    return _INPUTS.fullmatch(op_type) is not None


def is_drawn(op_type: str) -> bool:
    """Tell whether a second run of an op of this type gives other values than the first."""
    return bool(RANDOM.fullmatch(op_type) or _BATCHES.fullmatch(op_type))


def is_write(op_type: str) -> bool:
    """Tell whether an op of this type changes the variable that is its first input."""
    return bool(WRITES.fullmatch(op_type) or _ALSO_WRITES.fullmatch(op_type))


@functools.lru_cache(maxsize=None)
def _is_notable(op_type: str) -> bool:
    return is_write(op_type) or bool(_NOT_COPIED.fullmatch(op_type)) or is_drawn(op_type)


class _Body(NamedTuple):
    """Says what a function does."""

    written: set[int]  # These are the positions of the arguments whose variables it changes.
    drawn: list[str]
    unfetchable: list[str]
    op_types: set[str]


def _may_skip(op_types: set[str]) -> bool:
    """Tell whether some ops may choose by a test for NaN or Inf, as a loss scaler's do."""
    chooses = not op_types.isdisjoint((*nodes.CHOICES, "Switch"))
    return chooses and not op_types.isdisjoint(FINITE_TESTS)


def of_function(function: Any, library: Library, trainable: Mapping[int, str]) -> Effects:
    """Describe a FunctionDef, given the ops of its trainable arguments by their positions."""
    body = _Bodies(library).of(function)
    trained = tuple(name for position, name in trainable.items() if position in body.written)
    unfetchable = next(iter(body.unfetchable), None)
    writes, may_skip = bool(body.written), _may_skip(body.op_types)
    return Effects(trained, writes, writes, may_skip, tuple(body.drawn), unfetchable, False)


class _Bodies:
    """Describes each function of a library once."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._known: dict[str, _Body] = {}

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and not nodes.definition(name) and bool(self._library(name))

    def of(self, function: Any) -> _Body:
        """Describe a FunctionDef, with all that it calls."""
        name = function.signature.name
        if name not in self._known:
            body = self._known[name] = _Body(set(), [], [], set())  # A function may call itself.
            by_name = {node.name: node for node in function.node_def}
            arguments = {arg.name: at for at, arg in enumerate(function.signature.input_arg)}
            for node in function.node_def:
                inner = self.of_node(node)
                handles = (_origin(node.input[position], by_name) for position in inner.written)
                body.written.update(arguments[name] for name in handles if name in arguments)
                body.drawn.extend(inner.drawn)
                body.unfetchable.extend(inner.unfetchable)
                body.op_types.update(inner.op_types)
        return self._known[name]

    def of_node(self, node: Any) -> _Body:
        """Describe a NodeDef as if it were a function of its inputs."""
        found = _Body({0} if is_write(node.op) and node.input else set(), [], [], {node.op})
        if _NOT_COPIED.fullmatch(node.op):
            found.unfetchable.append(node.name)
        elif is_drawn(node.op):
            types = [dtype for _, dtype in nodes.output_types(node)]
            if any(dtype in NO_VALUE for dtype in types):
                found.unfetchable.append(node.name)
            else:
                found.drawn.extend(f"{node.name}:{port}" for port in range(len(types)))
        if node.op in DATASET_LOOPS:
            self._add_dataset_loop(node, found)
        for _, name in nodes.called_functions(node, self) if "Dataset" not in node.op else ():
            function = self._library(name)
            inner = self.of(function) if function else _Body(set(), [], [], set())
            found.op_types.update(inner.op_types)
            found.written.update(at + (node.op in nodes.CHOICES) for at in inner.written)
            is_open = node.op in nodes.CALLS and not is_compiled(function)
            listed = found.drawn if is_open else found.unfetchable
            listed.extend(f"{node.name}/{tensor}" for tensor in inner.drawn)
            found.unfetchable.extend(f"{node.name}/{op}" for op in inner.unfetchable)
        return found

    def _add_dataset_loop(self, node: Any, found: _Body) -> None:
        """The last inputs of such an op are the last arguments of its function."""
        function = self._library(node.attr["f"].func.name)
        if function and self.of(function).written:
            shift = len(data_inputs(node)) - len(function.signature.input_arg)
            found.written.update(at + shift for at in self.of(function).written)
            found.unfetchable.append(node.name)
            found.op_types.update(self.of(function).op_types)


def is_compiled(function: Any) -> bool:
    """Tell whether XLA compiles a FunctionDef, so that one more result could change its sums."""
    marks = ("_XlaMustCompile", "_XlaCompile")
    return function is None or any(key in function.attr and function.attr[key].b for key in marks)


def _origin(reference: str, by_name: dict[str, Any]) -> str:
    """Return the argument or op that an input of a FunctionDef's node is handed on from."""
    name = reference.partition(":")[0]
    while name in by_name and by_name[name].op in _HANDS_ON:
        name = by_name[name].input[0].partition(":")[0]
    return name


def trainable_ops(graph: Any) -> set[Any]:
    """Return the ops of a graph's trainable variables."""
    listed = graph.get_collection(tf.GraphKeys.TRAINABLE_VARIABLES)
    return {live_values.op_of(part) for variable in listed for part in components(variable)}


def of_fetches(
    graph: Any, fetches: Iterable[str], feeds: Sequence[str], flags: Mapping[str, bool]
) -> Effects:
    """Describe a run of a live graph's tensors and ops. `flags` are the truth values fed to it."""
    bodies = _Bodies(lambda name: _function_in(graph, name))
    trainable = trainable_ops(graph)
    writes = updates = fills_queue = False
    trained: list[str] = []
    op_types: set[str] = set()
    drawn: list[str] = []
    unfetchable: list[str] = []
    for op in needed_ops(graph, fetches, feeds):
        op_types.add(op.type)
        fills_queue |= op.type.startswith("QueueEnqueue")
        is_plain = op.type not in (*nodes.CALLS, *nodes.CHOICES, *nodes.LOOPS, *DATASET_LOOPS)
        if is_plain and not (_is_notable(op.type) or op.type in bodies):
            continue
        found = bodies.of_node(op.node_def)
        variables = [source_op(op.inputs[position]) for position in found.written]
        op_types |= found.op_types
        changes = any(variable.type in VARIABLE_OPS for variable in variables)
        writes |= changes
        if changes and not _only_sets(op):
            updates = True
            trained += [variable.name for variable in variables if variable in trainable]
        runs = _runs_once(op, flags) if is_plain and op.type not in bodies else None
        (drawn if runs else unfetchable).extend(() if runs is False else found.drawn)
        unfetchable += found.unfetchable
    fed = set(feeds)
    drawn = [name for name in drawn if name not in fed]
    first = next((name.partition(":")[0] for name in unfetchable), None)
    may_skip = _may_skip(op_types)
    return Effects(tuple(trained), writes, updates, may_skip, tuple(drawn), first, fills_queue)


def _runs_once(op: Any, flags: Mapping[str, bool]) -> bool | None:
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


def needed_ops(graph: Any, fetches: Iterable[str], feeds: Iterable[str]) -> Iterator[Any]:
    """Yield the live ops that a run executes, but none that only fills an input pipeline."""
    fed = set(feeds)
    names = [name.partition(":")[0] for name in fetches if name not in fed]
    waiting = [graph.get_operation_by_name(name) for name in dict.fromkeys(names)]
    seen = set(waiting)
    while waiting:
        op = waiting.pop()
        yield op
        inputs = (tensor.op for tensor in op.inputs if not fed or tensor.name not in fed)
        for earlier in (*inputs, *op.control_inputs):
            if earlier not in seen:
                seen.add(earlier)
                waiting.append(earlier)


def components(variable: Any) -> Iterable[Any]:
    """Return the variable of each device, for a mirrored one."""
    return getattr(variable, "_values", None) or (variable,)


def source_op(tensor: Any) -> Any:
    """Return the op that a tensor comes from, past those that only hand it on."""
    op = tensor.op
    while op.type in _HANDS_ON:
        op = op.inputs[0].op
    return op


def _only_sets(write: Any) -> bool:
    """Tell whether a write is an initializer, a restore, or the loading of a given value."""
    if write.type not in SETS:
        return False
    initializer = f"{source_op(write.inputs[0]).name}/Assign"
    return bool(write.name == initializer or source_op(write.inputs[1]).type.startswith(GIVEN))


def _function_in(graph: Any, name: str) -> Any:
    function = graph._functions.get(name)
    return function and (getattr(function, "cached_definition", None) or function.definition)
