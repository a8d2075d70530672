"""Layers: the parts of the scope tree that a reader would call steps of the model."""

from __future__ import annotations

from typing import Iterator

from visualizable._base.walks import walk
from visualizable._graph.analysis.costs.formulas import is_free
from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Op, Port
from visualizable._graph.analysis.outputs import REPORTS
from visualizable._graph.analysis.roles import Roles
from visualizable._graph.view.facts import Box

from .placement import PlacedVariable
from .scope_tree import Part, ScopeTree

_GRAPH = Box("call", "Graph", None, None, None)


class Layer:
    """A call, a module or a scope, with the tensors that cross its border."""

    def __init__(self, part: Part, box: Box, parent: Layer | None) -> None:
        self.part, self.box, self.parent = part, box, parent
        self.children: list[Layer] = []
        self.ops: list[Op] = []  # those that are in none of its children
        self.variables: list[PlacedVariable] = []
        self.inputs: dict[Port, None] = {}
        self.outputs: dict[Port, None] = {}

    def walk(self) -> Iterator[Layer]:
        """Yield this layer and all inside it, each before its children."""
        return walk([self], lambda layer: layer.children)

    def outwards(self) -> list[Layer]:
        """List this layer and those around it, innermost first."""
        return [self, *self.parent.outwards()] if self.parent else [self]


def find_layers(tree: ScopeTree, roles: Roles) -> Layer:
    """Return the outermost layer, which stands for the whole model."""
    root = Layer(tree.root, tree.root.box or _GRAPH, None)
    around = {None: root, tree.root: root}
    for part in tree.root.walk():
        layer = around[part.parent]
        if part.box is not None and part is not tree.root:
            layer.children.append(Layer(part, part.box, layer))
            layer = layer.children[-1]
        around[part] = layer
    for placed in tree.variables:
        around[tree.by_path[placed.path.rpartition("/")[0]]].variables.append(placed)
    for op, part in tree.homes.items():
        around[part].ops.append(op)
    for layer in reversed(list(root.walk())):
        if layer.parent and _is_no_step(layer, layer.parent, roles):
            position = layer.parent.children.index(layer)
            layer.parent.children[position : position + 1] = layer.children
            layer.parent.ops += layer.ops
            layer.parent.variables += layer.variables
            for child in layer.children:
                child.parent = layer.parent
    _connect(root, roles)
    return _traced_call(root, roles)


def _is_no_step(layer: Layer, parent: Layer, roles: Roles) -> bool:
    """Say whether a scope computes nothing, or is only a detail of the layer around it."""
    is_trial = _is_trial(layer, parent, roles)
    if is_trial or layer.variables:
        return is_trial
    ops, is_inferred = layer.ops, layer.box.kind == "inferred"
    steps = [
        op for op in filter(roles.is_model, ops) if op in roles.needed or op not in roles.tallied
    ]
    counts = not roles.needed.isdisjoint(ops) or not all(map(is_free, steps))
    if layer.children:  # A layer that opens a variable scope and then its own is listed once.
        return is_inferred and len(layer.children) == 1 and not counts
    if not ops and layer.box.outputs is not None:
        return False  # The layer ran and made no op, as dropout does at inference.
    is_detail = (
        bool(parent.variables)
        or parent.box.kind == "module"
        or all(op.body and op.body.part for op in ops)  # A branch repeats its op's name.
        or roles.dependent.isdisjoint(steps)
    )
    return (is_inferred and is_detail) or not counts


def _is_trial(layer: Layer, parent: Layer, roles: Roles) -> bool:
    """Say whether a call only finds the shapes for a loop, as an RNN's first of its cell does."""
    if layer.box.kind != "module" or not layer.ops:
        return False
    if any(op in roles.needed and op.inputs for op in layer.ops):
        return False
    alike = (other for other in parent.walk() if other.box.type == layer.box.type)
    return any(op in roles.needed for other in alike for op in other.ops if op.body)


def _connect(root: Layer, roles: Roles) -> None:
    """Note the tensors that enter and leave each layer."""
    needed = roles.needed
    homes = {op: layer for layer in root.walk() for op in layer.ops}
    around = {layer: set(layer.outwards()) for layer in root.walk()}
    weights = flow.with_reads(roles.variables)
    for op, home in homes.items():
        is_step = op in needed or (op in roles.forward and not flow.is_write(op))
        for port in op.sources() if is_step else ():
            source = homes[port[0]]
            if REPORTS.fullmatch(op.type) or REPORTS.fullmatch(port[0].type):
                continue
            is_resumed = port[0] in roles.inner_gradients and op in roles.resumed
            if source is home or port[0] in weights or not (is_resumed or roles.is_model(port[0])):
                continue
            if flow.is_learning_phase(port[0]):
                continue
            is_data = port[0] in roles.dependent or (not roles.dependent and bool(port[0].inputs))
            for layer in around[home] - around[source] if is_data else ():
                layer.inputs[port] = None
            # A gradient reads the tensors inside a layer, which that does not make its outputs.
            is_output = (op in needed or is_data) and op not in roles.gradients
            for layer in around[source] - around[home] if is_output else ():
                layer.outputs[port] = None
    for port in roles.shown_results():
        for layer in around[homes[port[0]]] if port[1] >= 0 and port[0] not in weights else ():
            layer.outputs[port] = None
    for call in roles.other_signatures:
        if homes[call] is not root:
            homes[call].outputs = dict.fromkeys((call, port) for port in range(len(call.outputs)))
    for op in homes:
        if op in needed and op in roles.dependent and not flow.is_captured_handle(op):
            if op.type.startswith(("Placeholder", "Iterator", "_Arg")):
                root.inputs.update(dict.fromkeys((op, port) for port in range(len(op.outputs))))


def _traced_call(root: Layer, roles: Roles) -> Layer:
    """Return the call that was traced, rather than the graph around it."""
    if root.box is _GRAPH or len(root.children) != 1 or root.variables:
        return root
    (only,) = root.children
    is_the_call = only.box.type in root.box.type.split(".") or only.box.kind == "module"
    if not is_the_call or not all(is_free(op) for op in root.ops if op in roles.needed):
        return root
    only.parent = None
    only.box = only.box._replace(inputs=root.box.inputs, outputs=root.box.outputs)
    if "." in root.box.type and len(only.children) == 1 and not only.variables:
        only.box = only.box._replace(type=root.box.type)  # It is an instance around its method.
        return _traced_call(only, roles)
    return only
