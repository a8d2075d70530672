"""Probes: nodes that hand each op's tensors to Python, which keeps the runs that went bad."""

from __future__ import annotations

import re
from typing import Any, MutableSequence, NamedTuple, Sequence, Tuple

import numpy as np
import tensorflow.compat.v1 as tf

from visualizable._graph.analysis.dataflow import flow, state
from visualizable._graph.analysis.dataflow.control import Key
from visualizable._graph.analysis.dataflow.program import Op
from visualizable._graph.analysis.dataflow.running_order import handed_on
from visualizable._graph.execution.copy.copied_step import CopiedStep
from visualizable._tensorflow.live import copies
from visualizable._tensorflow.protos import dtypes, function_calls, node_edits, nodes, op_kinds
from visualizable._tensorflow.protos.tensor_names import op_of
from visualizable._tensorflow.types import FunctionDef, GraphDef, NodeDef

from .bad_elements import has_bad

# These ops keep values or fetch what was kept, and compute nothing.
STORES = re.compile(
    r"Tensor(Array|List).*|EmptyTensorList|Stack(Push|Pop)?(V2)?|Optional.*|ResourceGather(Nd)?"
)
_READS = re.compile(
    r"Ref(Identity|Switch|Enter|Exit|Merge|NextIteration)|ReadVariableOp"
    r"|PlaceholderWithDefault|DestroyTemporaryVariable|_Retval|Print|CheckNumerics(V2)?"
)
_NO_NUMBERS = (*dtypes.HANDLES, "string", "?")
_COMPILING = ("_XlaMustCompile", "_XlaCompile", "_lower_using_switch_merge")
_Typed = Tuple[str, int]  # It holds the name of a tensor and the number of its dtype.


class LoopRun:
    """One run of a loop, which counts its iterations."""

    def __init__(self, key: Key) -> None:
        self.key, self.iterations, self.is_over = key, 0, False


class Event(NamedTuple):
    """An event is one run of an op that gave a NaN or an Inf, or such a value that was given."""

    op: Op
    time: int  # Events are numbered as they happen. What was given has -1.
    inputs: Sequence[Any]  # An input that holds no numbers is None.
    outputs: dict[int, Any]  # The variables that an op changed are listed by their input.
    iterations: tuple[tuple[LoopRun, int], ...] = ()  # The outermost loop is first.


def only_passes(op: Op) -> bool:
    """Say whether an op gives only values that another op computed."""
    is_store = STORES.fullmatch(op.type) is not None
    return is_store or handed_on(op) is not None or _READS.fullmatch(op.type) is not None


class _Probe(NamedTuple):
    op: Op
    inputs: Sequence[_Typed | None]  # An input that holds no numbers is None.
    outputs: dict[int, _Typed]
    loop: Key | None = None  # If this is set, the one input says whether that loop goes on.


class Probes:
    """Adds probes to a step's GraphDef, and gathers the events while that runs."""

    def __init__(self, step: CopiedStep, graph_def: GraphDef) -> None:
        self.events: dict[Op, list[Event]] = {}
        self._library = graph_def.library.function
        self._functions = {body.signature.name: body for body in self._library}
        self._regions = step.analysis.control.regions
        self._probes: list[_Probe] = []
        self._loops: dict[Key, LoopRun] = {}
        self._time = 0
        with tf.Graph().as_default() as self._graph:  # The token is valid while its graph lives.
            self._token = tf.numpy_function(self._receive, [], []).get_attr("token")
        self._bodies: dict[tuple[Op, str] | None, dict[str, Op]] = {}
        for op in step.needed:
            self._bodies.setdefault(op.body, {})[op.proto.name] = op
        top = {op.name: op for op in step.needed if step.graph.holder(op) is op}
        added = self._add(graph_def.node, top, is_top=True)
        results = map(op_of, step.fetches.values())
        #: A run must fetch these probes. Each of the others is waited for by what follows its op.
        self.targets = [added[name] for name in results if name in added]

    def _add(
        self, protos: MutableSequence[NodeDef], ops: dict[str, Op], is_top: bool
    ) -> dict[str, str]:
        """Probe the nodes of a graph or a function, and return each probe's name by its node's."""
        own, added = list(protos), {}
        names = {node.name for node in own}
        new: list[NodeDef] = []
        for node in own:
            _run_in_order(node)
            if node.name in ops:
                made = self._probe(node, ops[node.name], names, is_top)
                if made:
                    added[node.name] = made[-1].name
                new += made
        for node in own:
            earlier = dict.fromkeys(map(op_of, node.input))
            node.input.extend(f"^{added[name]}" for name in earlier if name in added)
        protos.extend(new)
        return added

    def _probe(self, node: NodeDef, op: Op, names: set[str], is_top: bool) -> list[NodeDef]:
        """Return the nodes that report on one op, of which the last is the probe."""
        if op.returns is not None:
            for part, name in list(function_calls.called_functions(node, self._functions)):
                self._probe_function(node, op, part, name)
            return []
        if op.type == "LoopCond":
            loop = self._regions[op][-1].key
            return self._report(node, _Probe(op, _outputs(node, is_top), {}, loop), is_top)
        changed = state.changed_inputs(op)
        if changed and flow.is_float(written_dtype(node)):
            return self._probe_write(node, op, names, is_top)
        if changed or only_passes(op) or not op.inputs:
            return []
        outputs = enumerate(_outputs(node, is_top))
        floats = {port: at for port, at in outputs if flow.is_float(dtypes.name_of(at[1]))}
        probe = _Probe(op, _numeric_inputs(node), floats)
        return self._report(node, probe, is_top) if floats else []

    def _probe_write(self, node: NodeDef, op: Op, names: set[str], is_top: bool) -> list[NodeDef]:
        """Report an op's variables from just before it and just after it, with its other inputs."""
        changed, inputs = state.changed_inputs(op), _numeric_inputs(node)
        waits = [f"^{name}" for name in dict.fromkeys(map(op_of, node.input)) if name in names]
        copied = []
        for position in changed:
            inputs[position] = None
            if op.type not in op_kinds.ASSIGNMENTS:
                copied.append(_variable_copy(node, position, "before", waits))
                inputs[position] = _outputs(copied[-1], is_top)[0]
        node.input.extend(f"^{before.name}" for before in copied)
        after = [_variable_copy(node, at, "after", [f"^{node.name}"]) for at in changed]
        outputs = {at: _outputs(read, is_top)[0] for at, read in zip(changed, after)}
        return [*copied, *after, *self._report(node, _Probe(op, inputs, outputs), is_top)]

    def _probe_function(self, node: NodeDef, caller: Op, part: str, name: str) -> None:
        """Give a call its own copy of a function, since each call's ops are told apart."""
        function = self._own_function(node, part, name)
        added = self._add(function.node_def, self._bodies.get((caller, part), {}), is_top=False)
        if part == "cond":
            (result,) = function.signature.output_arg
            goes_on = [(function.ret[result.name], result.type)]
            start = node_edits.new("_iteration", "NoOp", [])
            made = self._report(start, _Probe(caller, goes_on, {}, caller), is_top=False)
            function.node_def.extend([start, *made])
            added[start.name] = made[-1].name
        for probe in added.values():
            label = f"probe_{len(function.control_ret)}"  # The function waits for each probe.
            function.signature.control_output.append(label)
            function.control_ret[label] = probe

    def _own_function(self, node: NodeDef, part: str, name: str) -> FunctionDef:
        """Add a copy of a function to the library, make `node` call it as `part`, and return it."""
        own: FunctionDef = self._library.add()
        own.CopyFrom(self._functions[name])
        own.ClearField("attr")
        own.signature.is_stateful = True
        own.signature.name = f"probed_{len(self._library)}"
        if node.op == name:
            node.op = own.signature.name
        elif part.startswith("branch"):
            node.attr["branches"].list.func[int(part[len("branch") :])].name = own.signature.name
        else:
            key = f"{part}_branch" if node.op in op_kinds.CHOICES else part or "f"
            node.attr[key].func.name = own.signature.name
        return own

    def _report(self, node: NodeDef, probe: _Probe, is_top: bool) -> list[NodeDef]:
        """Return the nodes that report a probe's tensors each time that `node` has run."""
        number, waits = len(self._probes), [f"^{node.name}"]
        self._probes.append(probe)
        label = node_edits.constant(f"{node.name}/_number", number, "int32", waits)
        tensors = [*_outputs(label, is_top), *filter(None, probe.inputs), *probe.outputs.values()]
        inputs, types = zip(*tensors)
        call = node_edits.new(f"{node.name}/_probe", "PyFunc", inputs, Tin=list(types), Tout=[])
        call.attr["token"].s = self._token
        return [label, call]

    def _receive(self, number: np.ndarray, *arrays: np.ndarray) -> None:
        probe = self._probes[int(number)]
        if probe.loop is not None:
            if probe.loop not in self._loops or self._loops[probe.loop].is_over:
                self._loops[probe.loop] = LoopRun(probe.loop)
            loop = self._loops[probe.loop]
            loop.is_over = not np.all(arrays[0])
            loop.iterations += not loop.is_over
        elif any(map(has_bad, arrays[-len(probe.outputs) :])):
            kept = map(np.array, arrays)  # TensorFlow may use their memory again.
            inputs = [next(kept) if tensor else None for tensor in probe.inputs]
            runs = (self._loops.get(region.key) for region in self._regions.get(probe.op, ()))
            iterations = tuple((run, run.iterations) for run in runs if run)
            self._time += 1
            event = Event(probe.op, self._time, inputs, dict(zip(probe.outputs, kept)), iterations)
            self.events.setdefault(probe.op, []).append(event)


def _numeric_inputs(node: NodeDef) -> list[_Typed | None]:
    """List the name and the dtype of each input of a node, or None for one without numbers."""
    typed = zip(nodes.data_inputs(node), nodes.input_types(node))
    return [None if dtypes.name_of(at[1]) in _NO_NUMBERS else at for at in typed]


def _outputs(node: NodeDef, is_top: bool) -> list[_Typed]:
    """List each output's name and dtype. A function spells the name otherwise than a graph."""
    typed = nodes.output_types(node)
    groups = [group for group, _ in typed]
    return [
        (f"{node.name}:{port if is_top else f'{group}:{port - groups.index(group)}'}", dtype)
        for port, (group, dtype) in enumerate(typed)
    ]


def _variable_copy(write: NodeDef, position: int, label: str, waits: Sequence[str]) -> NodeDef:
    """Return a node with the value of a variable that `write` takes, once `waits` have run."""
    name, inputs = f"{write.name}/_{label}_{position}", [write.input[position], *waits]
    if nodes.takes_reference(write.op):
        return node_edits.new(name, "DeepCopy", inputs, T=written_dtype(write))
    return node_edits.new(name, "ReadVariableOp", inputs, dtype=written_dtype(write))


def written_dtype(write: NodeDef) -> str:
    """Return the dtype of the variables that a node changes."""
    return dtypes.name_of(nodes.attribute(write, "T").type or nodes.attribute(write, "dtype").type)


def _run_in_order(node: NodeDef) -> None:
    """Make a loop finish each iteration before the next, and keep functions as they are written."""
    for key in _COMPILING:
        node.attr.pop(key, None)
    if node.op in op_kinds.ENTERS:
        node.attr["parallel_iterations"].i = 1
    elif node.op in op_kinds.CALLS:
        node.op = "StatefulPartitionedCall"
        node.attr["config_proto"].s = copies.unoptimised(None).SerializeToString()
    elif node.op in op_kinds.LOOPS | op_kinds.CHOICES:
        node.op = node.op.replace("Stateless", "")
