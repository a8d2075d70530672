"""The graph after each of Grappler's passes, read from what the real session dumped."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Dict, Iterable, Iterator, NamedTuple

import tensorflow.compat.v1 as tf
from google.protobuf import text_format

from .._execution.jobs import BEGIN, END

_DUMPED = re.compile(
    r"Dumped \w+ to (.*(before|after)_MetaOptimizer_iteration_(\d+)_?(.*?)_\d{6,}.*)"
)
_TEXT_FIELD = re.compile(r'^  (name|op|input): "(.*)"$', re.MULTILINE)
# As `RewriterConfig.optimizers` spells them.
_NAMES = {
    "model_pruner": "pruning",
    "constant_folding": "constfold",
    "remapper": "remap",
    "pin_to_host_optimizer": "small_op",
}


class Version:
    """A node at one stage. One that a pass leaves alone stays the same object."""

    __slots__ = ("name", "type", "inputs", "controls", "_node")

    def __init__(self, name: str, op_type: str, references: Iterable[str], node: Any) -> None:
        self.name, self.type, self._node = name, op_type, node
        self.inputs: list[tuple[str, int]] = []
        self.controls: list[str] = []
        for text in references:
            if text[0] == "^":
                self.controls.append(text[1:])
            else:
                source, _, port = text.partition(":")
                self.inputs.append((source, int(port or 0)))

    @property
    def node(self) -> Any:
        """Text is slow to parse, so only when it is needed."""
        if isinstance(self._node, str):
            self._node = text_format.Parse(self._node, tf.NodeDef())
        return self._node

    def has_attributes_of(self, other: Version) -> bool:
        """But for those that a pass only notes, or strips because they are the default."""
        if isinstance(self._node, str) and isinstance(other._node, str):
            if self._node.partition("  attr {")[2] == other._node.partition("  attr {")[2]:
                return True
        mine, theirs = self.node.attr, other.node.attr
        return all(mine[key] == theirs[key] for key in mine if key[0] != "_" and key in theirs)


Graph = Dict[str, Version]


class Stage(NamedTuple):
    name: str  # of the pass that led to it; empty for the graph that Grappler was given
    round: int
    graph: Graph


class Reader:
    def __init__(self) -> None:
        self._known: dict[Any, Version] = {}

    def stages(self, log: Path) -> Iterator[Stage]:
        """Of the graph itself. The functions in its library, optimised afterwards, are left out."""
        marked = log.read_text("utf-8", "replace").partition(BEGIN)[2].partition(END)[0]
        last: tuple[bytes, Graph] | None = None
        for path, side, number, name in _DUMPED.findall(marked):
            is_start = (side, number) == ("before", "0")
            if is_start and last is not None:
                return
            if is_start or (side == "after" and name):
                data = Path(path).read_bytes()
                if last is None or last[0] != data:
                    last = data, self._text(data) if path.endswith("txt") else self.binary([data])
                short = _NAMES.get(name) or re.sub(r"_optimizer(\{.*)?$", "", name)
                yield Stage(short, int(number) + 1, last[1])

    def binary(self, graph_defs: Iterable[bytes]) -> Graph:
        graph = {}
        for node in (node for data in graph_defs for node in tf.GraphDef.FromString(data).node):
            key = node.SerializeToString(deterministic=True)
            if key not in self._known:
                self._known[key] = Version(node.name, node.op, node.input, node)
            graph[node.name] = self._known[key]
        return graph

    def _text(self, data: bytes) -> Graph:
        graph = {}
        for block in ("\n" + data.decode("utf-8", "replace")).split("\nnode {\n")[1:]:
            text = block.partition("\n}")[0]
            if text not in self._known:
                (_, name), (_, op_type), *inputs = _TEXT_FIELD.findall(
                    text.partition("  attr {")[0]
                )
                self._known[text] = Version(name, op_type, [value for _, value in inputs], text)
            graph[self._known[text].name] = self._known[text]
        return graph
