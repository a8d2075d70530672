"""Probes: nodes that hand tensors to Python while a copy runs, also in loops and functions."""

from __future__ import annotations

from typing import Callable, Sequence

import tensorflow.compat.v1 as tf

from visualizable._tensorflow.live import copies
from visualizable._tensorflow.protos import dtypes, node_edits, nodes, op_kinds
from visualizable._tensorflow.types import ConfigProto, FunctionDef, GraphDef, NodeDef

_COMPILING = ("_XlaMustCompile", "_XlaCompile", "_lower_using_switch_merge")


class ProbeReceiver:
    """Calls a function with each probe's number and arrays, for as long as it lives."""

    def __init__(self, receive: Callable[..., None]) -> None:
        with tf.Graph().as_default() as self._graph:
            self._token = tf.numpy_function(receive, [], []).get_attr("token")

    def probe(
        self, node: NodeDef, number: int, tensors: Sequence[tuple[str, int]], is_top: bool
    ) -> list[NodeDef]:
        """Return the nodes that report some tensors each time that `node` has run."""
        label = node_edits.constant(f"{node.name}/_number", number, "int32", [f"^{node.name}"])
        inputs = [outputs(label, is_top)[0][0], *(name for name, _ in tensors)]
        types = ["int32", *(dtype for _, dtype in tensors)]
        probe = node_edits.new(f"{node.name}/_probe", "PyFunc", inputs, Tin=types, Tout=[])
        probe.attr["token"].s = self._token
        return [label, probe]


def outputs(node: NodeDef, is_top: bool) -> list[tuple[str, int]]:
    """List each output's name and dtype. A function spells the name otherwise than a graph."""
    typed = nodes.output_types(node)
    groups = [group for group, _ in typed]
    return [
        (f"{node.name}:{port if is_top else f'{group}:{port - groups.index(group)}'}", dtype)
        for port, (group, dtype) in enumerate(typed)
    ]


def variable_copy(write: NodeDef, position: int, label: str, waits: Sequence[str]) -> NodeDef:
    """Return a node with the value of a variable that `write` takes, once `waits` have run."""
    name, inputs = f"{write.name}/_{label}_{position}", [write.input[position], *waits]
    if nodes.takes_reference(write.op):
        return node_edits.new(name, "DeepCopy", inputs, T=written_dtype(write))
    return node_edits.new(name, "ReadVariableOp", inputs, dtype=written_dtype(write))


def written_dtype(write: NodeDef) -> str:
    """Return the dtype of the variables that a node changes."""
    return dtypes.name_of(nodes.attribute(write, "T").type or nodes.attribute(write, "dtype").type)


def run_in_order(node: NodeDef) -> None:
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


def own_function(
    node: NodeDef, part: str, function: FunctionDef, graph_def: GraphDef
) -> FunctionDef:
    """Add a copy of a function to a graph, make `node` call it as `part`, and return it."""
    own: FunctionDef = graph_def.library.function.add()
    own.CopyFrom(function)
    own.ClearField("attr")
    own.signature.is_stateful = True
    name = own.signature.name = f"probed_{len(graph_def.library.function)}"
    if node.op == function.signature.name:
        node.op = name
    elif part.startswith("branch"):
        node.attr["branches"].list.func[int(part[len("branch") :])].name = name
    else:
        key = f"{part}_branch" if node.op in op_kinds.CHOICES else part or "f"
        node.attr[key].func.name = name
    return own


def always_run(function: FunctionDef, name: str) -> None:
    """Make a function wait for one of its nodes before it returns."""
    label = f"probe_{len(function.control_ret)}"
    function.signature.control_output.append(label)
    function.control_ret[label] = name


class SingleOps:
    """Runs one op at a time on arrays, with a small copy for each kind of op."""

    def __init__(self, config: ConfigProto) -> None:
        self._config = config
        self._copies: dict[bytes, copies.Copy] = {}

    def run(self, proto: NodeDef, inputs: Sequence[object], port: int) -> object:
        """Return one output of a NodeDef for these inputs."""
        names = [f"input_{position}" for position in range(len(inputs))]
        attributes = {key: value for key, value in proto.attr.items() if key[0] != "_"}
        node = tf.NodeDef(name="op", op=proto.op, input=names, attr=attributes)
        key = node.SerializeToString(deterministic=True)
        if key not in self._copies:
            typed = zip(names, nodes.input_types(node))
            fed = [node_edits.new(name, "Placeholder", [], dtype=dtype) for name, dtype in typed]
            graph_def = tf.GraphDef(node=[*fed, node])
            graph_def.versions.producer = tf.GRAPH_DEF_VERSION
            self._copies[key] = copies.Copy(graph_def, self._config)
        feeds = {f"{name}:0": value for name, value in zip(names, inputs)}
        return self._copies[key].run(f"op:{port}", feeds)

    def close(self) -> None:
        """Close the copies' sessions."""
        for copy in self._copies.values():
            copy.session.close()
