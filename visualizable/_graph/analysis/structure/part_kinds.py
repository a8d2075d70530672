"""What a scope is to a reader: a layer, loss, metric, optimizer, input pipeline or range."""

from __future__ import annotations

from typing import Iterable, Iterator

from visualizable._base.walks import reach
from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Op
from visualizable._graph.analysis.outputs import REPORTS
from visualizable._graph.analysis.roles import Roles
from visualizable._graph.analysis.variable_kinds import NOT_WEIGHTS
from visualizable._graph.view.facts import Facts
from visualizable._naming.core.scopes import last_part
from visualizable._naming.hindsight.grouping import may_be_range
from visualizable._tensorflow.protos.op_kinds import takes_batch

from .composite_layers import composite_layers
from .layers import Layer
from .scope_tree import Part, ScopeTree

LAYER, LOSS, METRIC, OPTIMIZER, RANGE = "layer", "loss", "metric", "optimizer", "range"
PIPELINE = "pipeline"


def find_kinds(tree: ScopeTree, roles: Roles, layers: Layer, facts: Facts) -> dict[Part, str]:
    """Give the kind of each scope that has one. A block, a model or a whole step has none."""

    def around(ops: Iterable[Op]) -> set[Part]:
        return _with_outer(tree.homes[op] for op in ops)

    weights = [placed for placed in tree.variables if placed.kind not in NOT_WEIGHTS]
    reads = flow.with_reads(placed.op for placed in weights if placed.op)
    backward = roles.gradients | roles.updates | roles.following
    learned = _computed_from(reads, backward - roles.inner_gradients)
    on_data = learned & roles.dependent - backward
    applying = {op for op in on_data if not reads.isdisjoint(flow.producers(op))}
    model = around([*applying, *reads & roles.variables])
    # The histogram of a gradient may be named after its weight, and so lie in the layer.
    training = around(op for op in backward if not REPORTS.fullmatch(op.type))
    scalars = _last_scalars(learned - reads)
    differentiated = _differentiated(roles) - backward
    optimizers = training - model - around(on_data & differentiated & roles.forward)
    optimizers -= around(roles.inner_gradients)
    metrics = around(roles.tallies) - model - training

    leaves = (layer for layer in _leaves(layers) if not _is_written_out(layer, applying, reads))
    kinds = {layer.part: LAYER for layer in leaves if layer.part not in training}
    composite = composite_layers(tree, roles, facts, reads)
    kinds.update((part, LAYER) for part in composite if part not in training)
    batches = (op for op in roles.dependent if takes_batch(op.type)) if model else ()
    kinds.update(dict.fromkeys(around(batches) - around(learned) - model - training, PIPELINE))
    kinds.update(dict.fromkeys(metrics, METRIC))
    # Where no gradient is taken of it, only its running total tells a metric from a loss.
    reported = scalars & on_data & _reported(roles) if roles.gradients else scalars
    losses = around(reported) - reach(metrics, lambda part: part.members)
    losses |= around(scalars) & around(differentiated)
    kinds.update(dict.fromkeys(losses - model - training, LOSS))
    kinds.update(dict.fromkeys(optimizers, OPTIMIZER))
    steps = (layer.part for layer in layers.walk() if layer.part not in optimizers)
    kinds.update((part, RANGE) for part in _with_outer(steps) if _is_range(part))
    return {part: kind for part, kind in kinds.items() if part.members and part.parent}


def _with_outer(parts: Iterable[Part]) -> set[Part]:
    return reach(parts, lambda part: [part.parent] if part.parent else [])


def _is_range(part: Part) -> bool:
    """Say whether a scope is one of ours, like `block_0-49`, which only spares TensorBoard."""
    scope, *members = (last_part(each.path) for each in (part, *part.members))
    return part.box is None and any(may_be_range(scope, member) for member in members)


def _leaves(root: Layer) -> Iterator[Layer]:
    """Yield the layers that hold no others. A function with all the parameters is the model."""
    for layer in root.walk():
        is_model = layer.box.kind != "module" and layer.part.params == root.part.params > 0
        steps = layer.children
        if layer.box.kind == "module":  # A batch norm has a scope for each statistic.
            steps = [step for step in steps if step.box.kind != "inferred" or step.part.params]
        if layer is not root and not steps and not is_model:
            yield layer


def _is_written_out(layer: Layer, applying: set[Op], reads: set[Op]) -> bool:
    """Say whether a function applies several kernels, and so holds layers that have no boxes."""
    ports = (port for op in applying.intersection(layer.ops) for port in op.inputs)
    kernels = {port for port in ports if port[0] in reads and len(flow.shape_at(port) or ()) > 1}
    return layer.box.kind == "call" and len(kernels) > 1


def _computed_from(reads: set[Op], backward: set[Op]) -> set[Op]:
    """Return the forward ops whose numbers follow the weights smoothly, unlike a class's index."""

    def following(op: Op) -> Iterator[Op]:
        for user in op.consumers:
            gives_floats = any(flow.is_float(output.dtype) for output in user.outputs)
            if gives_floats and user not in backward and not flow.is_write(user):
                yield user

    return reach(reads, following)


def _last_scalars(learned: set[Op]) -> set[Op]:
    """Return the scalars from which only scalars are computed, unlike the norm of a weight."""
    packs = (op for op in learned if op.type == "Pack")  # Keras 3 stacks its losses to add them.
    stacked = {op for op in packs if all(flow.shape_at(at) == () for at in op.inputs)}
    wider = (op for op in learned - stacked if op.returns is None and any(op.shapes))
    return {
        op
        for op in learned - reach(wider, lambda op: learned.intersection(flow.producers(op)))
        if op.shapes == ((),)
    }


def _reported(roles: Roles) -> set[Op]:
    """Return the ops that go into a running total, or into what a step is known to return."""
    totals = [write.inputs[-1] for write in roles.tallies]
    return flow.feeding(totals + roles.results if roles.has_stated_results else totals)


def _differentiated(roles: Roles) -> set[Op]:
    """Return the ops that a gradient belongs to, or whose tensors it reads."""
    saved = {source for op in roles.gradients for source in flow.producers(op)} - roles.gradients
    return saved.union(op.forward for op in roles.gradients if op.forward)
