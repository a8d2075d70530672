"""FLOPs with an open batch size, counted on the shapes that follow from a batch of 1.

Taking each unknown size as 1 is not enough: after a reshape to `[-1, 8]`, or the `SpaceToBatchND`
of a dilated convolution, one unknown size stands for many rows of each example.
"""

from __future__ import annotations

from visualizable._base.walks import reach
from visualizable._graph.analysis.dataflow import flow, shapes
from visualizable._graph.analysis.dataflow.control import Control
from visualizable._graph.analysis.dataflow.program import Op, Port, Program
from visualizable._graph.view.facts import Shape

from . import flops
from .flops import Cost, Counted

OPEN_BATCH = "a batch of unknown size, counted as one example"
_READS_SHAPE = (*flow.SHAPE_OPS, "ZerosLike", "OnesLike")


def count(
    program: Program, control: Control, ops: list[Op], results: list[Port], answers: shapes.Answers
) -> Counted:
    """Count some of a program's ops, for one example if the size of its batch is open."""
    wanted = [op for op, _ in results]
    unneeded = _only_for_shapes(ops, wanted)
    stated = flops.count(control, [op for op in ops if op not in unneeded])
    is_vague = any(cost.unknown for cost in stated.costs.values())
    batches = open_batches(program) if is_vague else {}
    if not batches:
        return stated
    example = Program(program.graph_def, program.facts)  # The view keeps its open sizes.
    for copy, op in zip(example.ops, program.ops):
        copy.outputs = op.outputs
    inputs = {(example.ops[op.position], port): shape for (op, port), shape in batches.items()}
    # A loop's trips and a choice's side may follow from the batch, and no counted op reads them.
    deciding = [op for op in program.ops if op.guards or op.type == "LoopCond"]
    fits = shapes.narrow(example, answers, inputs, _same(example, [*stated.costs, *deciding]))
    leads = all((op.output(port).shape or ())[0] is None for op, port in batches)
    unneeded = _only_for_shapes(_same(example, ops), _same(example, wanted)) if fits else set()
    counted = flops.count(Control(example), _same(example, list(stated.costs)))
    costs = {}
    for op, before in stated.costs.items():
        if example.ops[op.position] in unneeded:
            continue
        after = counted.costs[example.ops[op.position]]
        if before.unknown - after.unknown or (before.unknown and before.flops != after.flops):
            after = Cost(after.flops, after.unknown | {OPEN_BATCH})
            if not (fits and leads):  # This is no one example, but each count is a lower bound.
                after = Cost(max(before.flops, after.flops), before.unknown)
        costs[op] = after
    skipped = {program.ops[op.position]: why for op, why in counted.skipped.items()}
    return Counted(costs, counted.chose_branch or stated.chose_branch, skipped=skipped)


def _only_for_shapes(ops: list[Op], results: list[Op]) -> set[Op]:
    """Return the ops that give nothing but a shape which is known, and so need not run.

    With a mask, Keras calls an RNN's cell once more, for zeros that are shaped like its output.
    """
    asking = (op for op in ops if op.type in _READS_SHAPE)
    known = {op for op in asking if all(flow.is_whole(flow.shape_at(at)) for at in op.inputs)}
    behind = reach((source for op in known for source, _ in op.inputs), flow.producers)
    others = [*results, *(op for op in ops if op not in behind)] if behind else []
    return behind - reach(others, lambda op: () if op in known else flow.producers(op))


def open_batches(program: Program) -> dict[Port, Shape]:
    """Return the shape with a batch of 1 for each input whose batch size is open.

    The batch is the first axis, or else the only open one, as in a time-major sequence.
    """
    batches: dict[Port, Shape] = {}
    for op in filter(_gives_batches, program.ops):
        for port, (_, shape) in enumerate(op.outputs):
            if shape and (shape[0] is None or shape.count(None) == 1):
                axis = shape.index(None)
                batches[op, port] = (*shape[:axis], 1, *shape[axis + 1 :])
    return batches


def _gives_batches(op: Op) -> bool:
    if op.type == "OptionalGetValue":
        return any(source.type == "IteratorGetNextAsOptional" for source in flow.producers(op))
    return flow.is_input(op) or op.type == "MultiDeviceIteratorGetNextFromShard"


def _same(example: Program, ops: list[Op]) -> list[Op]:
    return [example.ops[op.position] for op in ops]
