"""`View`: the renamed graph, and the way back from any of its ops to the source."""

from __future__ import annotations

import difflib
import os
import re
import weakref
from typing import Any, Iterator, Mapping, NamedTuple, Sequence

from .._analysis.program import Program
from .._errors import VisualizableError
from .._tensorflow import values
from .._tensorflow.tracing import Traced
from . import storage
from .facts import Facts, Node, Origin

_PASTED = re.compile(r"""\{\{(?:\w*node )([^}]+)\}\}|node ['"]?([^\s'"]+)""", re.IGNORECASE)
_PORT = re.compile(r":\d+$")


class Found(NamedTuple):
    node: Node
    among: Sequence[Node]  # the graph's nodes, or one function's


class View:
    """A copy of a graph under readable names. `view` makes one; the live graph is untouched."""

    def __init__(
        self,
        graph_def: Any,
        facts: Facts,
        graph: Any = None,
        bodies: Mapping[int, str] | None = None,
        path: str | None = None,
    ) -> None:
        #: The same nodes in the same order, renamed. It imports and runs.
        self.graph_def = graph_def
        self._facts = facts
        self._graph = None if graph is None else weakref.ref(graph)
        self._bodies = bodies or {}
        self._path = path
        self._traced: Traced | None = None  # the private graph of a callable
        self._indexes: dict[str, dict[str, Found]] = {}

    def __repr__(self) -> str:
        lines = "" if self._facts.frames else ", without source lines"
        return f"<View of {len(self._facts.nodes):,} ops{lines}>"

    def name_of(self, op_or_tensor_or_variable: Any) -> str:
        """The `.name` that an op, tensor or variable of the live graph has in the view."""
        thing = op_or_tensor_or_variable
        name = self._find_op(thing).node.name
        return name + "".join(_PORT.findall(thing.name))

    def where(self, op_or_tensor_or_name: Any) -> Origin:
        """The statement that made an op; for a gradient op, the forward statement.

        A name may be the view's, the live graph's or the undecorated one, in that order.
        """
        thing = op_or_tensor_or_name
        return self._origin(
            self._find_name(thing)[0] if isinstance(thing, str) else self._find_op(thing)
        )

    def write(self, logdir: str | os.PathLike[str], source: bool = True) -> None:
        """Store the view for TensorBoard. `view(logdir)` reads it back.

        Args:
            logdir: The folder. It is made if need be, and event files in it are left alone.
            source: With False, files and lines are stored without their text, for sharing.
        """
        storage.write(self.graph_def, self._facts, os.fspath(logdir), source)

    def _program(self) -> Program:
        return Program(self.graph_def, self._facts)

    def _origin(self, found: Found) -> Origin:
        node = found.node
        while node.forward is not None and found.among[node.forward].stack is not None:
            node = found.among[node.forward]
        stack = self._facts.stack(node.stack)
        if stack:
            last = stack[-1]
            return Origin(last.file, last.line, last.function, node.variable, last.code, stack)
        if self._path is not None and not self._facts.frames:
            raise VisualizableError(
                f"{self._path}: a saved graph has no source lines; "
                "build it under `visualizable run` or `record()` to get them"
            )
        raise VisualizableError(
            f"{found.node.name}: has no source line, since no recorded code made it"
        )

    def _find_op(self, thing: Any) -> Found:
        op = values.op_of(thing)
        if op is None:
            raise TypeError(f"Pass an op, a graph tensor or a graph variable, not {thing!r:.80}.")
        function = self._bodies.get(id(op.graph))
        found = None
        if function is not None and op.graph.building_function:
            nodes, spellings = self._facts.functions[function], (op.name, op.name + "_0")
            found = next((Found(node, nodes) for node in nodes if node.live in spellings), None)
        if found is None and (self._graph is None or self._graph() is op.graph):
            found = self._index("live").get(op.name)
        if found is None:
            raise VisualizableError(
                f"{op.name}: is not in this view; it is in another graph, or was made later"
            )
        return found

    def _find_name(
        self, text: str, order: Sequence[str] = ("name", "live", "original")
    ) -> list[Found]:
        """Each op that `text` may mean, the likeliest first."""
        pasted = _PASTED.search(text)
        name = _PORT.sub(
            "", (pasted.group(pasted.lastindex or 0) if pasted else text).strip(" ^'\"")
        )
        for candidate in _without_call_prefixes(name):
            found = [self._index(field).get(candidate) for field in order]
            unique = list({id(one.node): one for one in found if one is not None}.values())
            if unique:
                return unique
        where = f"{self._path}: " if self._path else ""
        raise VisualizableError(f"{where}no op is named {name!r}{self._suggest(name)}")

    def _index(self, field: str) -> dict[str, Found]:
        if field not in self._indexes:
            groups = [*self._facts.functions.values(), self._facts.nodes]  # the graph's own win
            self._indexes[field] = {
                getattr(node, field): Found(node, nodes) for nodes in groups for node in nodes
            }
        return self._indexes[field]

    def _suggest(self, name: str) -> str:
        # difflib is too slow for every name of a large graph, so it first picks last parts.
        by_last_part: dict[str, list[str]] = {}
        for known in {**self._index("name"), **self._index("live"), **self._index("original")}:
            by_last_part.setdefault(known.rpartition("/")[2], []).append(known)
        parts = difflib.get_close_matches(name.rpartition("/")[2], by_last_part, n=20, cutoff=0.3)
        candidates = [known for part in parts for known in by_last_part[part][:500]]
        nearest = difflib.get_close_matches(name, candidates, n=3, cutoff=0)
        return f"; the nearest are {', '.join(nearest)}" if nearest else ""


def _without_call_prefixes(name: str) -> Iterator[str]:
    """At run time a function's ops are named inside its call: `while/body/_1/while/add`."""
    yield name
    for call in re.finditer(r"(PartitionedCall(_\d+)?|/_\d+)/", name):
        yield name[call.end() :]
