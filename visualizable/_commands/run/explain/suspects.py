"""The ops that a failed run's error may mean.

A name alone does not tell: each function has names of its own, and a fused op has its last part's.
"""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Mapping, NamedTuple, Sequence

from visualizable._graph.analysis.dataflow import shapes
from visualizable._graph.analysis.dataflow.program import Body, Op, Program
from visualizable._graph.analysis.dataflow.running_order import is_in_branch
from visualizable._graph.execution.program_names import ProgramNames
from visualizable._graph.view.building.building import view_of_graph
from visualizable._graph.view.contents import Contents
from visualizable._graph.view.facts import Frame, Shape
from visualizable._tensorflow.formats import error_text
from visualizable._tensorflow.protos import function_calls, fused_ops
from visualizable._tensorflow.protos.tensor_names import renamed
from visualizable._tensorflow.types import Graph

from .failed_runs import FailedRun

_LONGEST_FUSION = 8
BROADCAST = "BroadcastGradientArgs"  # It takes the shapes of a forward op's two operands.


class Suspect(NamedTuple):
    """An op of a program."""

    op: Op
    program: Program
    in_gradient: bool = False  # Its inputs do not fit, and its gradient was the first to notice.

    @property
    def forward(self) -> Op:
        """Return the op that this one is the gradient of, if its own function has it, or itself."""
        return self.op if self.op.node.forward is None else self.op.leading_back()

    @property
    def stack(self) -> tuple[Frame, ...]:
        """Return the statements that made the op, or for a gradient its forward op."""
        row = self.forward.node.stack
        return self.program.facts.stack(self.op.leading_back().node.stack if row is None else row)


def program_of(
    contents: Contents, fed: Mapping[str, Shape] | None = None
) -> tuple[Program, list[Op]]:
    """Return a view's ops with the shapes that were `fed`, and those that cannot take theirs."""
    names = {node.live: node.name for node in contents.facts.nodes}
    given = {renamed(tensor, names): shape for tensor, shape in (fed or {}).items()}
    program = Program(contents.graph_def, replace(contents.facts, input_shapes=given))
    return program, shapes.infer_with_misfits(program)


def find_suspects(run: FailedRun, datasets: Sequence[tuple[str, Contents]]) -> list[Suspect]:
    """List each op that may have failed. `datasets` are the datasets' functions, by name."""
    failed, *around = error_text.nodes_in(run.text)
    name, function = failed
    own: list[Suspect] = []
    in_datasets: list[Suspect] = []
    misfits: list[Op] = []
    if run.graph is not None:
        contents = view_of_graph(run.graph)
        program, misfits = program_of(contents, run.fed)
        matches = _matches(program, name)
        holder = function if function in contents.facts.functions else ""
        exact = [op for op, within in matches if within == holder]
        callers = {node.name for node in around}
        is_in_call = any(op.returns is not None and op.node.live in callers for op in program.ops)
        is_vague = not holder and (run.is_compiled or is_in_call)
        if exact and holder and any(map(_is_in_dataset, exact)):
            matches, datasets = [(op, holder) for op in exact], _named(datasets, holder)
        in_datasets = [Suspect(op, program) for op, _ in matches if _is_in_dataset(op)]
        likely = exact if exact and not is_vague else [op for op, _ in matches]
        own = [Suspect(op, program) for op in likely if not _is_in_dataset(op)]
    if error_text.mentions_a_dataset(run.text):
        is_named = bool(function and _named(datasets, function))
        traced = _in_views(_named(datasets, function or "") or datasets, name)
        in_datasets = _with_shapes(in_datasets, traced, run.graph)
        if run.is_in_dataset_function or is_named:  # Some errors name nothing but the iterator.
            own = [suspect for suspect in own if not around and "Iterator" in suspect.op.type]
    elif own:
        in_datasets = []
    parts = [
        Suspect(part, suspect.program)
        for suspect in (*in_datasets, *own)
        for part in _fused_into(suspect.op, run.cause)
    ]
    parts = [_at_cause(part, misfits) for part in parts]
    certain = [part for part in parts if part.op in misfits and not _may_be_skipped(part.op)]
    return certain if certain and not in_datasets else parts


def _at_cause(suspect: Suspect, misfits: list[Op]) -> Suspect:
    """Lead from a gradient that failed to its forward op, if that op's inputs are what clashes.

    The gradient of a broadcast needs only its operands' shapes, so it may run before the op does.
    """
    op, forward = suspect.op, suspect.forward
    is_cause = forward is not op and (op.type == BROADCAST or forward in misfits)
    return Suspect(forward, suspect.program, in_gradient=True) if is_cause else suspect


def _matches(program: Program, name: str) -> list[tuple[Op, str]]:
    """List each op that has a name in some function around it, with that function's name."""
    names = ProgramNames(program, live=True)
    found = ((names.op_of(name, body), body) for body in names.bodies)
    matches = [(op, _function_of(body, program)) for op, body in found if op]
    return sorted(matches, key=lambda match: match[0].position)


def _function_of(body: Body | None, program: Program) -> str:
    """Return the name of a body's function, which is "" for the graph itself."""
    if body is None:
        return ""
    called = dict(function_calls.called_functions(body.caller.proto, program.facts.functions))
    return called.get(body.part) or next(iter(called.values()))


def _is_in_dataset(op: Op) -> bool:
    return op.body is not None and (
        op.body.caller.returns is None or _is_in_dataset(op.body.caller)
    )


def _may_be_skipped(op: Op) -> bool:
    return op.body is not None and (is_in_branch(op) or _may_be_skipped(op.body.caller))


def _named(datasets: Sequence[tuple[str, Contents]], function: str) -> list[tuple[str, Contents]]:
    """List the datasets' functions that may have this name in a library."""
    return [pair for pair in datasets if re.search(rf"_{re.escape(pair[0])}_\d+$", function)]


def _in_views(datasets: Sequence[tuple[str, Contents]], name: str) -> list[Suspect]:
    programs = [program_of(contents)[0] for _, contents in datasets]
    return [Suspect(op, program) for program in programs for op, _ in _matches(program, name)]


def _with_shapes(
    in_library: list[Suspect], traced: list[Suspect], graph: Graph | None
) -> list[Suspect]:
    """Join the ops in a graph's library with those that were seen as their functions were traced.

    Only the latter are sure to have shapes. A session runs no function from outside its library.
    """
    stacks = {suspect.stack for suspect in in_library}
    if graph is not None and not graph.building_function:
        traced = [suspect for suspect in traced if suspect.stack in stacks]
    known = {suspect.stack for suspect in traced}
    return traced + [suspect for suspect in in_library if suspect.stack not in known]


def _fused_into(op: Op, cause: str) -> list[Op]:
    """List the ops that may have failed under one op's name."""
    types = fused_ops.types_that_say(cause)
    earlier = _fusable_before(op, _LONGEST_FUSION)
    if op.type in types or not earlier:
        return [op]
    chain = list(dict.fromkeys([*earlier, op]))
    harmless = {"Identity", *fused_ops.NEVER_FAILING}
    worded = [part for part in chain if part.type in types]
    return worded or [part for part in chain if part.type not in harmless]


def _fusable_before(op: Op, length: int) -> list[Op]:
    """List the ops from each product that may be fused with `op`, up to the op before it."""
    found: list[Op] = []
    for source, _ in op.inputs if length and op.type in fused_ops.LATER else ():
        earlier = _fusable_before(source, length - 1)
        if earlier or source.type in fused_ops.FIRST:
            found += [*earlier, source]
    return found
