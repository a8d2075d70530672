"""The shapes that a graph does not state: those that its log holds, or else TensorFlow's."""

from __future__ import annotations

import hashlib
import json
from typing import Dict, Mapping

from visualizable._graph.view.contents import ShapeAnswer
from visualizable._graph.view.facts import Output, Shape
from visualizable._tensorflow.installation import require_supported
from visualizable._tensorflow.protos import nodes, tensor_shapes
from visualizable._tensorflow.protos.op_kinds import CALLS, PLACEHOLDERS

from . import flow
from .program import Op, Port, Program

Answers = Dict[str, ShapeAnswer]  # A new answer is added, under its question.


def infer(program: Program, answers: Answers) -> None:
    """Give each op of a program the most exact shapes that follow from the graph's inputs."""
    if can_learn(program):
        narrow(program, answers, {}, None)


def infer_with_misfits(program: Program) -> list[Op]:
    """Infer the shapes of a run that failed, and list the ops that cannot take their inputs'."""
    if not can_learn(program):
        return []
    from .shape_pass import last_pass

    found = last_pass(program)
    _apply(program, found.changed_shapes())
    return found.misfits()


def narrow(
    program: Program, answers: Answers, inputs: Mapping[Port, Shape], ops: list[Op] | None
) -> bool:
    """Fill in the sizes of some ops that follow from narrower `inputs`, and say whether those fit.

    A size that is known already stays as it is. With `ops` None, the whole graph is inferred.
    """
    question = _question(program, ops, inputs)
    if question not in answers or not _is_about(answers[question], program):
        require_supported("shapes that the log does not hold, such as an older one's or an input's")
        from .shape_pass import last_pass

        found = last_pass(program, ops, inputs)
        if ops is None:
            found.check_chosen_shapes()
        fits = ops is None or not (found.contradicts or found.misfits())
        answers[question] = ShapeAnswer(found.changed_shapes(), fits)
    _apply(program, answers[question].shapes)
    return answers[question].fits


def _question(program: Program, ops: list[Op] | None, inputs: Mapping[Port, Shape]) -> str:
    """Return a digest of all that an answer depends on, beside the ops' attributes.

    It has no name in it. A reader that lays the graph out otherwise finds no answer under it.
    Logs store it, so any change here makes theirs take TensorFlow again.
    """
    given = program.chosen_shapes()
    wiring = [
        (op.type, [(at.position, port) for at, port in op.inputs], op.shapes) for op in program.ops
    ]
    results = [(op.position, port) for op, port in program.results if given]
    positions = None if ops is None else sorted(op.position for op in ops)
    chosen = [(op.position, port, shape) for (op, port), shape in given.items()]
    narrowed = [(op.position, port, shape) for (op, port), shape in inputs.items()]
    asked = wiring, results, positions, chosen, narrowed
    return hashlib.sha256(json.dumps(asked).encode()).hexdigest()[:32]


def _is_about(answer: ShapeAnswer, program: Program) -> bool:
    """Say whether an answer, which may come from a damaged log, has the ops of a program."""
    ops = program.ops
    return all(
        0 <= position < len(ops) and len(shapes) == len(ops[position].outputs)
        for position, shapes in answer.shapes.items()
    )


def _apply(program: Program, changed: Mapping[int, tuple[Shape, ...]]) -> None:
    for position, shapes in changed.items():
        op = program.ops[position]
        op.outputs = [Output(old.dtype, shape) for old, shape in zip(op.outputs, shapes)]


def can_learn(program: Program) -> bool:
    """Say whether inference could add anything to what TensorFlow knew when it built the graph."""
    for op in program.ops:
        if op.node.outputs is None and op.outputs:
            if nodes.SHAPES not in op.proto.attr:
                return True
            if op.type in PLACEHOLDERS:
                fed = nodes.fed_shape(op.proto, program.graph_def)
                if not tensor_shapes.are_compatible(fed, op.output(0).shape):
                    return True
        if op.body and op.body.caller.type in CALLS and not all(map(flow.is_whole, op.shapes)):
            return True
    return bool(program.facts.input_shapes)
