"""The functions in a graph's library, each renamed by the record of its own trace."""

from __future__ import annotations

from visualizable._graph.view import rewriting
from visualizable._graph.view.facts import Box, Node
from visualizable._naming.core.gradient_paths import forward_name
from visualizable._naming.core.scopes import join
from visualizable._naming.hindsight.keras.wired_stacks import WiredStacks
from visualizable._naming.hindsight.renaming import rename
from visualizable._naming.record.record import notes_of_function
from visualizable._naming.record.recording import GraphNotes
from visualizable._tensorflow.live import export, function_bodies
from visualizable._tensorflow.protos import graph_renaming
from visualizable._tensorflow.protos.function_calls import called_functions
from visualizable._tensorflow.types import FunctionDef, Graph, GraphDef

from .gathering import boxes_of, modules_of, node_of
from .stacks import StackTable


class Functions:
    """The facts of a GraphDef's functions, by their names. Making this renames their ops in place.

    Args:
        graph_def: The copy whose library is renamed.
        stacks: The table that takes the stacks of the functions' ops.
        graph: The live graph that it was copied from, or None.
    """

    def __init__(self, graph_def: GraphDef, stacks: StackTable, graph: Graph | None) -> None:
        self.nodes: dict[str, tuple[Node, ...]] = {}
        self.boxes: dict[str, dict[str, Box]] = {}
        self.traced_at: dict[str, int | None] = {}
        self.bodies: dict[int, list[str]] = {}  # The key is the id of the graph that was traced.
        self.from_run: set[str] = set()  # These parts of names are made of the program's data.
        self._stacks, self._graph = stacks, graph
        self._modules: dict[str, dict[int, str]] = {}
        self._forward: dict[str, str | None] = {}
        for function in graph_def.library.function:
            self._add(function)
        for name in list(self._forward):
            self._lead_back(name)

    def module_paths(self, graph_def: GraphDef) -> dict[int, str]:
        """Return the path of each module's box in the first function that has one, by its id."""
        unseen = {function.signature.name: function for function in graph_def.library.function}
        paths: dict[int, str] = {}
        callers = [("", graph_def.node)] if unseen else []
        for prefix, protos in callers:  # The list grows as the calls are followed.
            for proto in protos:
                for part, name in called_functions(proto, self.nodes):
                    if name in unseen:
                        scope = join(join(prefix, proto.name), part)
                        callers.append((scope, unseen.pop(name).node_def))
                        for module, path in self._modules[name].items():
                            paths.setdefault(module, join(scope, path))
        return paths

    def _add(self, function: FunctionDef) -> None:
        signature, graph = function.signature, self._graph
        name, notes = signature.name, notes_of_function(graph, signature.name) if graph else None
        arguments = [arg.name for arg in (*signature.input_arg, *signature.output_arg)]
        ops = rewriting.ops_of(function.node_def)
        ops = [op._replace(name=_as_recorded(op.name, notes)) for op in ops]
        named_ops, planned = rename(ops, notes, arguments, from_run=self.from_run)
        live = export.function_ops(graph, name)
        # On 1.15, a gradient works on an imported copy, whose tracebacks are those of the import.
        first = name if graph is None else function_bodies.as_first_traced(graph, name)
        made = live if first == name else export.function_ops(graph, first)
        callers = export.tracing_lines(made.values())
        if notes is not None:
            self.bodies.setdefault(notes.graph_id, []).append(name)
            tracer = WiredStacks().inside(notes.keras.around, notes.traced_by)
            self.traced_at[name] = self._stacks.add_expression(tracer)
        elif callers is not None:
            self.traced_at[name] = self._stacks.add_traceback(callers)
        nodes = []
        for named, op, proto in zip(named_ops, ops, function.node_def):
            stack = self.traced_at.get(name)
            if named.expression is not None:
                stack = self._stacks.add_expression(named.expression)
            elif named.is_lineless:
                stack = None
            elif proto.name in made:
                lines = export.traceback_below(made[proto.name], callers)
                stack = self._stacks.add_traceback(lines, stack)
            original = notes.originals.get(op.name, op.name) if notes else op.name
            nodes.append(node_of(named, proto.name, original, stack, live.get(proto.name)))
        self.nodes[name], self.boxes[name] = tuple(nodes), boxes_of(planned, self._stacks)
        self._modules[name] = modules_of(planned)
        self._forward[name] = function_bodies.forward_function(graph, function) if graph else None
        graph_renaming.rename_function(function, {node.live: node.name for node in nodes})

    def _lead_back(self, name: str) -> None:
        """Give each op of a function that is another's gradient the statement of its forward op."""
        forward = self._forward.pop(name, None)
        if forward is None or forward not in self.traced_at:
            return
        self._lead_back(forward)
        call = self.traced_at[name] = self.traced_at[forward]
        by_name = {node.live: node for node in self.nodes[forward]}
        # An op that has the name of an argument or result is listed with a `_0`.
        by_name = {**{live[:-2]: by_name[live] for live in by_name if live[-2:] == "_0"}, **by_name}
        origins = (by_name.get(forward_name(node.live, by_name) or "") for node in self.nodes[name])
        self.nodes[name] = tuple(
            node._replace(stack=origin.stack, variable=origin.variable)
            if origin
            else node._replace(stack=call, variable=None)
            for node, origin in zip(self.nodes[name], origins)
        )
        boxes = self.boxes[name]
        self.boxes[name] = {path: box._replace(stack=call) for path, box in boxes.items()}


def _as_recorded(name: str, notes: GraphNotes | None) -> str:
    """Undo the `_0` that a FunctionDef adds to an op named like an argument or a result."""
    renumbered = notes is not None and name not in notes.ops and name.endswith("_0")
    return name[:-2] if renumbered else name
