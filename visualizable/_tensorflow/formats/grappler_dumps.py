"""Grappler's dumps of the graph after each of its passes: how to get and to read them."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path
from typing import Dict, Iterable, Iterator, NamedTuple

import tensorflow.compat.v1 as tf
from google.protobuf import text_format

from visualizable._tensorflow.protos import tensor_names
from visualizable._tensorflow.protos.lowering import is_carrier
from visualizable._tensorflow.types import NodeDef

_BEGIN, _END = "visualizable: passes begin", "visualizable: passes end"
_READ_AT_STARTUP = ("TF_", "XLA_", "CUDA_", "OMP_", "KMP_", "MKL_", "ONEDNN_", "DNNL_")
# Only the file's name is taken from the log, since its folder's may hold any byte.
_DUMPED = re.compile(r"[/\\]((before|after)_MetaOptimizer_iteration_(\d+)_?(.*?)_\d{6,}.*)")
_TEXT_FIELD = re.compile(r'^  (?:name|op|input): "(.*)"$', re.MULTILINE)
# Passes are reported as `RewriterConfig.optimizers` spells them.
_PASS_NAMES = {
    "model_pruner": "pruning",
    "constant_folding": "constfold",
    "remapper": "remap",
    "pin_to_host_optimizer": "small_op",
}


def startup_settings() -> dict[str, str]:
    """Return the environment variables that TensorFlow reads only once, when it starts."""
    return {key: value for key, value in os.environ.items() if key.startswith(_READ_AT_STARTUP)}


def environment(folder: Path) -> dict[str, str]:
    """Return an environment in which Grappler dumps to `folder`, and lists the dumps on stderr."""
    return {
        **{key: value for key, value in os.environ.items() if key != "TF_CPP_VLOG_FILENAME"},
        "TF_CPP_MIN_LOG_LEVEL": "0",
        "TF_CPP_VMODULE": "meta_optimizer=4",
        "TF_DUMP_GRAPH_PREFIX": str(folder),
        "TF_DUMP_GRAPH_FMT": "BIN",  # TensorFlow 1.15 ignores this, and writes text.
    }


@contextlib.contextmanager
def marked() -> Iterator[None]:
    """Mark in the log which dumps to read, since loading the variables is optimised too."""
    os.write(2, f"\n{_BEGIN}\n".encode())
    try:
        yield
    finally:
        os.write(2, f"\n{_END}\n".encode())


class StageNode:
    """A node at one stage. A node that a pass leaves alone stays the same object."""

    __slots__ = ("name", "type", "inputs", "controls", "_node")

    def __init__(
        self, name: str, op_type: str, references: Iterable[str], node: NodeDef | str
    ) -> None:
        self.name, self.type, self._node = name, op_type, node
        self.inputs: list[tuple[str, int]] = []
        self.controls: list[str] = []
        for text in references:
            source, port, _, is_control = tensor_names.parse(text)
            if is_control:
                self.controls.append(source)
            else:
                self.inputs.append((source, port or 0))

    @property
    def node(self) -> NodeDef:
        """Return the NodeDef. Text is slow to parse, so that waits until it is needed."""
        if isinstance(self._node, str):
            parsed: NodeDef = text_format.Parse(self._node, tf.NodeDef())
            self._node = parsed
        return self._node

    def has_attributes_of(self, other: StageNode) -> bool:
        """Compare attributes, but for those that a pass only notes, or strips as defaults."""
        if isinstance(self._node, str) and isinstance(other._node, str):
            if self._node.partition("  attr {")[2] == other._node.partition("  attr {")[2]:
                return True
        mine, theirs = self.node.attr, other.node.attr
        return all(mine[key] == theirs[key] for key in mine if key[0] != "_" and key in theirs)


StageGraph = Dict[str, StageNode]


class Stage(NamedTuple):
    """A stage is the graph after one pass."""

    name: str  # The name of the pass is empty for the graph that Grappler was given.
    round: int
    graph: StageGraph


class DumpReader:
    """A reader makes one object of each node, however many dumps hold it unchanged."""

    def __init__(self) -> None:
        self._known: dict[str | bytes, StageNode] = {}

    def stages(self, log: Path, folder: Path) -> Iterator[Stage]:
        """Yield the stages of the graph itself, and not those of the functions in its library."""
        listing = log.read_text("utf-8", "replace").partition(_BEGIN)[2].partition(_END)[0]
        last: tuple[bytes, StageGraph] | None = None
        for file, side, number, name in _DUMPED.findall(listing):
            is_start = (side, number) == ("before", "0")
            if is_start and last is not None:
                return
            if is_start or (side == "after" and name):
                data = (folder / file).read_bytes()
                if last is None or last[0] != data:
                    last = data, self._text(data) if file.endswith("txt") else self.binary([data])
                short = _PASS_NAMES.get(name) or re.sub(r"_optimizer(\{.*)?$", "", name)
                yield Stage(short, int(number) + 1, last[1])

    def binary(self, graph_defs: Iterable[bytes]) -> StageGraph:
        """Read serialised GraphDefs as one graph."""
        graph = {}
        for node in (node for data in graph_defs for node in tf.GraphDef.FromString(data).node):
            key = node.SerializeToString(deterministic=True)
            if key not in self._known:
                self._known[key] = StageNode(node.name, node.op, node.input, node)
            graph[node.name] = self._known[key]
        return graph

    def _text(self, data: bytes) -> StageGraph:
        graph = {}
        for block in ("\n" + data.decode("utf-8", "replace")).split("\nnode {\n")[1:]:
            text = block.partition("\n}")[0]
            if text not in self._known:
                name, op_type, *inputs = _TEXT_FIELD.findall(text.partition("  attr {")[0])
                self._known[text] = StageNode(name, op_type, inputs, text)
            graph[self._known[text].name] = self._known[text]
        return graph


def before_partitioning(partitions: StageGraph, last: StageGraph, feeds: list[str]) -> StageGraph:
    """Return the graph that ran, without the nodes that carry feeds, fetches and transfers.

    The nodes that were fed are put back from `last`, which is Grappler's last stage.
    """
    sent = {
        node.node.attr["tensor_name"].s: node.inputs[0]
        for node in partitions.values()
        if node.type.endswith("Send") and node.inputs
    }
    receivers = (node for node in partitions.values() if node.type.endswith("Recv"))
    keys = {node.name: node.node.attr["tensor_name"].s for node in receivers}
    graph, carried = {}, {name: sent[key] for name, key in keys.items() if key in sent}
    for tensor in feeds:
        op, port = tensor_names.op_of(tensor), tensor_names.port_of(tensor)
        prefix = f"_arg_{op}_{port}_"
        carried.update({name: (op, port) for name in partitions if name.startswith(prefix)})
        if op in last:
            graph[op] = last[op]
    for name, node in partitions.items():
        if not is_carrier(node.type) and name not in graph:
            inputs = ["{}:{}".format(*carried.get(port[0], port)) for port in node.inputs]
            controls = [f"^{control}" for control in node.controls]
            graph[name] = StageNode(name, node.type, inputs + controls, node.node)
    return graph
