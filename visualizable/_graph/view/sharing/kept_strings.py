"""The strings of the source that may be stored by default. Any other may be a secret."""

from __future__ import annotations

import re
from typing import Iterable, Iterator

from visualizable._graph.view.facts import Facts, Frame
from visualizable._source.display.blanking import Literal, literals_in
from visualizable._tensorflow.types import GraphDef

from .op_statements import is_only_for_ops

_FIELD = r"%\d*[dis]|\{\d?\}|/|:\d$"
_FIELDS = {False: re.compile(_FIELD), True: re.compile(rf"\{{[\w.\[\]+\-* ]+\}}|{_FIELD}")}
_NUMBERING = "0123456789_"
# Looking into an attribute is slow, and these are on most ops.
_NO_TEXT = frozenset({"T", "Tidx", "Tshape", "Index", "N", "dtype", "shape", "_output_shapes"})


class KeptStrings:
    """The strings of the statements that made ops, and those that the graph holds anyway.

    Args:
        graph_def: The view's graph.
        facts: Its facts.
        names: The names of its ops, variables and boxes as they are stored.
    """

    def __init__(self, graph_def: GraphDef, facts: Facts, names: Iterable[str]) -> None:
        whole = (
            frame.code
            for frame in _op_makers(facts)
            if frame.code and is_only_for_ops(frame.code, facts.sources.get(frame.file, ""))
        )
        self._written = {literal.text for code in whole for literal in literals_in(code)}
        parts = {part for name in names for part in name.split("/")}
        words = {word.lower() for word in (*parts, *set(_texts_of(graph_def, facts)), "__main__")}
        self._held = {"", *words, *(word.strip("_") for word in words)}
        self._held.update(word.rstrip(_NUMBERING) for word in words)

    def __contains__(self, literal: Literal) -> bool:
        text = literal.text.lower()
        if literal.names_flag or literal.text in self._written or text in self._held:
            return True
        pieces = _FIELDS["f" in literal.prefix].split(text)  # "h%d/w" is a name with a number.
        return all(piece.strip("_") in self._held for piece in pieces)


def _op_makers(facts: Facts) -> set[Frame]:
    """Return the statements that made ops by themselves. A caller's arguments make none."""
    frames = [facts.frames[frame] for _, frame in facts.stacks]
    rows = {node.stack for node in facts.all_nodes}
    callers = {
        frames[caller]
        for (caller, _), frame in zip(facts.stacks, frames)
        if caller is not None and frames[caller][:2] != frame[:2]  # A lambda is part of its line.
    }
    return {frames[row] for row in rows if row is not None} - callers


def _texts_of(graph_def: GraphDef, facts: Facts) -> Iterator[str]:
    """Yield a graph's op types, dtypes, devices, and the strings of its attributes."""
    yield from (output.dtype for node in facts.all_nodes for output in node.outputs or ())
    for nodes in (graph_def.node, *(body.node_def for body in graph_def.library.function)):
        for node in nodes:
            yield from (node.op, *node.device.split("/"))
            yield node.device.replace("device:", "")
            for key in set(node.attr) - _NO_TEXT:
                value = node.attr[key]
                texts = (value.s, *value.list.s, *value.tensor.string_val)
                yield from (text.decode("utf-8", "replace") for text in texts)
