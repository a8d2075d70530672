"""A view's contents are what the layers above read. Users see only `View`, which wraps them."""

from __future__ import annotations

import difflib
import re
import weakref
from dataclasses import dataclass, field
from typing import Any, Iterator, Mapping, NamedTuple, Sequence

from .._errors import VisualizableError
from .._tensorflow import values
from .._tensorflow.tracing import Traced
from .facts import SIGNATURE, Box, Facts, Node, Origin

_PASTED = re.compile(r"""\{\{(?:\w*node )([^}]+)\}\}|node ['"]?([^\s'"]+)""", re.IGNORECASE)
_PORT = re.compile(r":\d+$")


class Found(NamedTuple):
    """This is an op that a look-up found, with the other nodes of its graph or function."""

    node: Node
    among: Sequence[Node]


@dataclass(eq=False)
class Contents:
    """This holds a renamed graph, its facts and where it came from, and looks up its ops."""

    graph_def: Any
    facts: Facts
    path: str | None = None  # the file that it was read from
    graph: weakref.ref[Any] | None = None  # the live graph that it was copied from
    bodies: Mapping[int, str] = field(default_factory=dict)  # function names, by their graph's id
    traced: Traced | None = None  # the private graph of a callable
    meta_graphs: Sequence[Any] = ()  # those of a file, of which the first is the one in view
    weights: str | None = None  # the prefix of the checkpoint with a file's weights
    arrays: Mapping[str, Any] = field(default_factory=dict)  # given as `inputs`, by tensor
    _indexes: dict[str, dict[str, Found]] = field(default_factory=dict)

    @property
    def live_graph(self) -> Any:
        """Return the live graph, or None if there was none or it is gone."""
        return self.graph and self.graph()

    @property
    def is_saved_without_source(self) -> bool:
        """Say whether this is a file that holds no source lines."""
        return self.path is not None and not self.facts.frames

    def name_of(self, thing: Any) -> str:
        """Return the name that an op, tensor or variable of the live graph has in the view."""
        return self.find_op(thing).node.name + "".join(_PORT.findall(thing.name))

    def origin(self, found: Found) -> Origin:
        """Return the statement that made an op, or for a gradient op its forward op."""
        node = found.node
        while node.forward is not None and found.among[node.forward].stack is not None:
            node = found.among[node.forward]
        stack = self.facts.stack(node.stack)
        if stack:
            last = stack[-1]
            return Origin(last.file, last.line, last.function, node.variable, last.code, stack)
        if self.is_saved_without_source:
            raise VisualizableError(
                f"{self.path}: a saved graph has no source lines; "
                "build it under `visualizable run` or `record()` to get them"
            )
        raise VisualizableError(
            f"{found.node.name}: has no source line, since no recorded code made it"
        )

    def find_op(self, thing: Any) -> Found:
        """Find an op, tensor or variable of the live graph."""
        op = values.op_of(thing)
        if op is None:
            raise TypeError(f"Pass an op, a graph tensor or a graph variable, not {thing!r:.80}.")
        function = self.bodies.get(id(op.graph))
        found = None
        if function is not None and op.graph.building_function:
            nodes, spellings = self.facts.functions[function], (op.name, op.name + "_0")
            found = next((Found(node, nodes) for node in nodes if node.live in spellings), None)
        if found is None and (self.graph is None or self.live_graph is op.graph):
            found = self.index("live").get(op.name)
        if found is None:
            raise VisualizableError(
                f"{op.name}: is not in this view; it is in another graph, or was made later"
            )
        return found

    def find_name(
        self, text: str, order: Sequence[str] = ("name", "live", "original")
    ) -> list[Found]:
        """List each op that `text` may mean, trying the kinds of name in `order`."""
        pasted = _PASTED.search(text)
        text = pasted.group(pasted.lastindex or 0) if pasted else text
        name = _PORT.sub("", text.strip(" ^'\""))
        for candidate in _without_call_prefixes(name, self.facts.boxes.get("", {})):
            matches = filter(None, (self.index(kind).get(candidate) for kind in order))
            unique = list({id(found.node): found for found in matches}.values())
            if unique:
                return unique
        where = f"{self.path}: " if self.path else ""
        raise VisualizableError(f"{where}no op is named {name!r}{self._suggest(name)}")

    def index(self, kind: str) -> dict[str, Found]:
        """Return all ops by one kind of name: "name", "live" or "original"."""
        if kind not in self._indexes:
            # The graph's own ops come last, so that they win over a function's of the same name.
            groups = [*self.facts.functions.values(), self.facts.nodes]
            self._indexes[kind] = {
                getattr(node, kind): Found(node, nodes) for nodes in groups for node in nodes
            }
        return self._indexes[kind]

    def _suggest(self, name: str) -> str:
        """Return the end of an error message that lists the known names nearest to `name`."""
        # difflib is too slow for every name of a large graph, so it first picks last parts.
        by_last_part: dict[str, list[str]] = {}
        for known in {**self.index("name"), **self.index("live"), **self.index("original")}:
            by_last_part.setdefault(known.rpartition("/")[2], []).append(known)
        parts = difflib.get_close_matches(name.rpartition("/")[2], by_last_part, n=20, cutoff=0.3)
        candidates = [known for part in parts for known in by_last_part[part][:500]]
        nearest = difflib.get_close_matches(name, candidates, n=3, cutoff=0)
        return f"; the nearest are {', '.join(nearest)}" if nearest else ""


def _without_call_prefixes(name: str, boxes: Mapping[str, Box]) -> Iterator[str]:
    """Yield a name, and then what is left of it after each function call in it.

    At run time a function's ops are named inside its call, as in `while/body/_1/while/add`.
    """
    yield name
    first, _, rest = name.partition("/")
    if first in boxes and boxes[first].type == SIGNATURE:
        yield rest
    for call in re.finditer(r"(PartitionedCall(_\d+)?|/_\d+)/", name):
        yield name[call.end() :]
