"""A view's contents, which the layers above read. Users see only `View`, which wraps them."""

from __future__ import annotations

import difflib
import re
import weakref
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Iterator, Mapping, NamedTuple, Sequence

from visualizable._base.errors import ArgumentError, VisualizableError
from visualizable._base.walks import grouped
from visualizable._source.display.notebook_cells import running_shell
from visualizable._tensorflow.formats import error_text
from visualizable._tensorflow.installation import require_supported
from visualizable._tensorflow.protos import proto_classes
from visualizable._tensorflow.types import Graph, GraphDef, MetaGraphDef

from .callers import leading_back
from .facts import SIGNATURE, Box, Facts, Origin, Shape, origin_at
from .op_index import KINDS, Found, OpIndex
from .runtime_names import after_each_call

if TYPE_CHECKING:
    from visualizable._graph.view.tracing.tracing import Traced

_PORT = re.compile(r":\d+$")


def _get_lines() -> str:
    """Say how to have a model recorded, in the way that suits where this runs."""
    if running_shell() is not None:
        return "run `%load_ext visualizable`, and then the cell that builds the model, to get lines"
    return "build the model under `visualizable.record()` or `visualizable run` to get lines"


class ShapeAnswer(NamedTuple):
    """What TensorFlow inferred of a graph's shapes when the analysis asked. A log stores these."""

    shapes: dict[int, tuple[Shape, ...]]  # of the ops that changed, by position in the program
    fits: bool  # Every op could take the shapes that its inputs were given.


@dataclass(eq=False)
class Contents:
    """A renamed graph, its facts and where it came from, with look-ups of its ops.

    A log that is read while TensorFlow is not imported has TensorBoard's class of GraphDef.
    """

    graph_def: GraphDef
    facts: Facts
    path: str | None = None  # the file that it was read from
    graph: weakref.ref[Graph] | None = None  # the live graph that it was copied from
    bodies: Mapping[int, Sequence[str]] = field(default_factory=dict)  # functions, by graph id
    traced: Traced | None = None  # the private graph of a callable
    meta_graphs: Sequence[MetaGraphDef] = ()  # those of a file; the first is the one in view
    output_keys: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by signature
    weights: str | None = None  # the prefix of the checkpoint with a file's weights
    arrays: Mapping[str, object] = field(default_factory=dict)  # given as `inputs`, by tensor
    assumptions: tuple[str, ...] = ()  # sentences on what had to be assumed to trace a model
    has_only_weights: bool = False  # It is of a Keras file that was not built.
    choice: str | None = None  # a sentence on why it was chosen among a log's runs
    shape_answers: dict[str, ShapeAnswer] = field(default_factory=dict)  # by question
    _index: OpIndex | None = field(default=None, init=False)

    @property
    def live_graph(self) -> Graph | None:
        """Return the live graph, or None if there was none or it is gone."""
        return self.graph() if self.graph else None

    @property
    def has_inputs(self) -> bool:
        """Say whether example arrays came with the target, or it needs none."""
        traced = self.traced
        return bool(self.arrays or (traced and (traced.examples or not traced.has_specs)))

    @property
    def is_function(self) -> bool:
        """Say whether the live graph is that of a traced function."""
        return bool(getattr(self.live_graph, "building_function", False))

    @property
    def is_eager(self) -> bool:
        """Say whether this is the view of some eager tensors, for which nothing was called."""
        return self.traced is not None and self.traced.target is None

    @property
    def is_saved_without_source(self) -> bool:
        """Say whether this is a file that holds no source lines."""
        return self.path is not None and not self.facts.frames

    @property
    def index(self) -> OpIndex:
        """Return the index of the ops, which is made when it is first needed."""
        if self._index is None:
            self._index = OpIndex(self.graph_def, self.facts)
        return self._index

    @property
    def source_notes(self) -> list[str]:
        """Say that the view or some of its layers have no source lines, and how to get them."""
        if self.is_saved_without_source:
            return ["A saved graph has no source lines."]
        if not self.facts.frames:
            return [f"There are no source lines; {_get_lines()}."]
        boxes = self.facts.boxes.get("", {}) if self.traced else {}
        layers = (box for path, box in boxes.items() if box.kind == "module" and "/" in path)
        lacks_lines = any(box.stack is None for box in layers)
        return [f"Some layers have no source line; {_get_lines()}."] if lacks_lines else []

    def use_tensorflow(self, needed_for: str = "") -> None:
        """Import TensorFlow, and make the GraphDef one that it takes."""
        require_supported(needed_for)
        self.graph_def = proto_classes.for_tensorflow(self.graph_def)

    def name_of(self, thing: object) -> str:
        """Return the name that an op, tensor or variable of the live graph has in the view."""
        thing = self._in_graph(thing)
        return self.find_op(thing).node.name + "".join(_PORT.findall(getattr(thing, "name", "")))

    def origin(self, found: Found) -> Origin:
        """Return the statement that made an op, or for a gradient op its forward op."""
        node, stack = leading_back(found.node, found.among), self.index.stack_of(found)
        origin = origin_at(stack, node.variable)
        if origin is not None:
            return origin
        if self.is_saved_without_source:
            raise VisualizableError(
                f"{self.path}: a saved graph has no source lines; "
                "build it under `visualizable run` or `record()` to get them"
            )
        raise VisualizableError(
            f"{found.node.name}: has no source line, since no recorded code made it; {_get_lines()}"
        )

    def find_op(self, thing: object) -> Found:
        """Find an op, tensor or variable of the live graph."""
        thing = self._in_graph(thing)
        from visualizable._tensorflow.live import live_values

        op = live_values.op_of(thing)
        if op is None:
            raise ArgumentError(
                f"Pass an op, a graph tensor or a graph variable, not {thing!r:.80}."
            )
        found = None
        if op.graph.building_function:
            found = self.index.traced_as(op.name, self.bodies.get(id(op.graph), ()))
        if found is None and (self.graph is None or self.live_graph is op.graph):
            found = next(self.index.find(op.name, "live"), None)
        if found is None:
            raise VisualizableError(
                f"{op.name}: is not in this view; it is in another graph, or was made later"
            )
        return found

    def _in_graph(self, thing: object) -> object:
        """Return what stands for an eager tensor or variable, if this is a view of eager code."""
        require_supported("a live op")
        from visualizable._tensorflow.eager.eager_graphs import EagerGraph

        graph = self.live_graph
        if not (isinstance(graph, EagerGraph) and hasattr(thing, "numpy")):
            return thing
        found = graph.tensor_for(thing)
        if found is None:
            raise VisualizableError(
                "This tensor or variable is not in the view, as it did not lead to what was viewed."
            )
        return found

    def find_name(self, text: str, order: Sequence[str] = KINDS) -> list[Found]:
        """List each op that `text` may mean, trying the kinds of name in `order`."""
        name = bare_name(next((node.name for node in error_text.nodes_in(text)), text))
        matches = self.matches(name, order)
        if not matches:
            raise no_such_op(name, [self], self.path)
        return matches

    def matches(self, name: str, order: Sequence[str]) -> list[Found]:
        """List the ops of a name, or else of what is left of it without the calls in front."""
        for candidate in _without_call_prefixes(name, self.facts.boxes.get("", {})):
            matches = (found for kind in order for found in self.index.find(candidate, kind))
            unique = list({found.identity: found for found in matches}.values())
            if unique:
                return unique
        return []


def bare_name(text: str) -> str:
    """Return an op's name without the quotes, control mark or output number around it."""
    return _PORT.sub("", text.strip().strip(" ^'\""))


def no_such_op(name: str, graphs: Sequence[Contents], path: str | None) -> VisualizableError:
    """Return the error for a name that no graph has, which lists the known names nearest to it."""
    # difflib is too slow for every name of a large graph, so it first picks last parts.
    names = dict.fromkeys(known for graph in graphs for known in graph.index.names())
    by_last_part = grouped((known.rpartition("/")[2], known) for known in names)
    parts = difflib.get_close_matches(name.rpartition("/")[2], by_last_part, n=20, cutoff=0.3)
    candidates = [known for part in parts for known in by_last_part[part][:500]]
    nearest = difflib.get_close_matches(name, candidates, n=3, cutoff=0)
    hint = f"; the nearest are {', '.join(nearest)}" if nearest else ""
    return VisualizableError(f"{f'{path}: ' if path else ''}no op is named {name!r}{hint}")


def _without_call_prefixes(name: str, boxes: Mapping[str, Box]) -> Iterator[str]:
    """Yield a name, and then what is left of it after each function call in it.

    At run time a function's ops are named inside its call, as in `while/body/_1/while/add`.
    """
    yield name
    first, _, rest = name.partition("/")
    if first in boxes and boxes[first].type == SIGNATURE:
        yield rest
    yield from after_each_call(name)
