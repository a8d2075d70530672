"""A copy of a graph that takes feeds anywhere, and in which no op prints or writes."""

from __future__ import annotations

from typing import Iterable

from visualizable._base.walks import grouped, reach
from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.analysis.dataflow import state
from visualizable._graph.analysis.dataflow.inlining import inline_calls, is_inlined
from visualizable._graph.analysis.dataflow.program import Op, Port
from visualizable._graph.view.facts import Shape
from visualizable._tensorflow.live import copies
from visualizable._tensorflow.protos import dtypes, node_edits, op_kinds
from visualizable._tensorflow.protos.tensor_names import op_of
from visualizable._tensorflow.types import GraphDef

from . import harmless
from .given import Given


class StepGraph:
    """Holds the nodes of a copy with its calls written out, and tells what a run needs.

    Args:
        analysis: The analysis of the view to copy.
        given: What the copy is to be fed.
        keeps_checks: Whether assertions and checks of numbers may still stop a run.
    """

    def __init__(self, analysis: Analysis, given: Given, keeps_checks: bool = False) -> None:
        self.analysis, self.given, self._keeps_checks = analysis, given, keeps_checks
        program, regions = analysis.program, analysis.control.regions
        self._closed = {op for op in program.ops if op.type in op_kinds.CALLS and regions.get(op)}
        self._whole = analysis.runnable_graph()
        inline_calls(self._whole, program, self._closed)
        self.nodes = {node.name: node for node in self._whole.node}
        self._placeholders: dict[str, str] = {}  # The keys are the tensors that are fed.
        self._unused: set[Op] = set()
        self._quieten()
        self._replace_handles()
        self._take_feeds(given.feeds)

    def _quieten(self) -> None:
        """Silence the ops that only report, and give each random op a seed."""
        regions, ops = self.analysis.control.regions, self.analysis.program.by_name
        inner = [node for body in self._whole.library.function for node in body.node_def]
        for is_top, protos in (True, self._whole.node), (False, inner):
            for node in protos:
                node_edits.fix_seed(node)
                node.device = ""
                if harmless.is_silenced(node, self._keeps_checks):
                    # Only its inputs keep a node inside a loop or a branch that is no function.
                    node_edits.silence(node, is_top and bool(regions.get(ops[node.name])))

    def _replace_handles(self) -> None:
        """Put a variable where a handle comes from outside, if it is one or if nothing uses it."""
        for op in self.analysis.program.top:
            is_outside = self.nodes[op.name].op in ("Placeholder", "SummaryWriter")
            if not is_outside or op.output(0).dtype != "resource":
                continue
            if op.name in self.given.held:
                dtype = copies.dtype_of(self.given.held[op.name])
                self.nodes[op.name].CopyFrom(copies.variable_handle(op.name, dtype, None))
            elif all(map(self.is_silenced, state.users(op))):
                self._unused.add(op)
                self.nodes[op.name].CopyFrom(copies.variable_handle(op.name, "float32", None))

    def _take_feeds(self, tensors: Iterable[str]) -> None:
        """Put a placeholder in the place of each fed tensor, and let nothing wait for its op."""
        replaced = set()
        for tensor in tensors:
            op, port = self.analysis.program.port(tensor)
            self._placeholders[tensor] = tensor
            if self.nodes[op.name].op != "Placeholder":
                fed = self.placeholder(f"{op.name}/_{port}", *op.output(port))
                self._placeholders[tensor] = fed
                replaced.add(f"^{op.name}")
        for node in self.nodes.values() if replaced else ():
            inputs = (name for name in node.input if name not in replaced)
            node.input[:] = [self.tensor(name) for name in inputs]

    def placeholder(self, name: str, dtype: str, shape: Shape) -> str:
        """Add a placeholder, and return the name of its tensor."""
        self.nodes[name] = node_edits.new(name, "Placeholder", [])
        copies.make_placeholder(self.nodes[name], dtype, shape)
        return f"{name}:0"

    def tensor(self, name: str) -> str:
        """Return the copy's name for a tensor of the view, which differs if it is fed."""
        return self._placeholders.get(name if ":" in name else f"{name}:0", name)

    def is_fed(self, at: Port) -> bool:
        """Say whether a tensor is fed, or for the port -1 whether any output of the op is."""
        op, port = at
        ports = range(len(op.outputs)) if port < 0 else [port]
        return any(f"{op.name}:{number}" in self._placeholders for number in ports)

    def is_silenced(self, op: Op) -> bool:
        """Say whether an op only reports or checks, and so does nothing in this copy."""
        return harmless.is_silenced(op.proto, self._keeps_checks)

    def holder(self, op: Op) -> Op:
        """Return the op itself if it is one of the nodes, or else the one that it lies in."""
        is_node = is_inlined(op, self._closed)
        return op if op.body is None or is_node else self.holder(op.body.caller)

    def fetch(self, at: Port) -> str | None:
        """Return the name by which to fetch a result, or None for an op that a feed replaces."""
        op, port = at
        if port < 0:
            return None if self.is_fed(at) else op.name
        is_fetchable = op.output(port).dtype not in dtypes.HANDLES
        return self.tensor(f"{op.name}:{port}") if is_fetchable else op.name

    def before(self, names: Iterable[str]) -> set[str]:
        """Return the names of the nodes that must run for some tensors or nodes."""
        return reach(map(op_of, names), lambda name: map(op_of, self.nodes[name].input))

    def followers(self) -> dict[str, list[str]]:
        """Map the name of each node to those of the nodes that read it or wait for it."""
        return grouped((op_of(at), name) for name, node in self.nodes.items() for at in node.input)

    def needed(self, names: Iterable[str]) -> set[Op]:
        """Return the ops that do any work for some tensors or nodes, also inside functions."""
        kept = self.before(names) - set(map(op_of, self._placeholders.values()))
        ops = (op for op in self.analysis.program.ops if self.holder(op).name in kept)
        return {op for op in ops if not self.is_silenced(op)} - self._unused

    def graph_def(self, names: Iterable[str]) -> GraphDef:
        """Return a new GraphDef with just the nodes that some tensors or nodes need."""
        whole, kept = self._whole, self.before(names)
        graph_def: GraphDef = type(whole)(versions=whole.versions, library=whole.library)
        graph_def.node.extend(node for name, node in self.nodes.items() if name in kept)
        if not kept:  # A session refuses even to do nothing with an empty graph.
            graph_def.node.add(name="nothing", op="NoOp")
        return graph_def
