"""The calls with which Keras builds a model in a graph, before a larger model calls it again."""

from __future__ import annotations

import re

from visualizable._base.walks import reach
from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Op, Program
from visualizable._naming.core.scopes import nearest_path

from .phases import Phases

_UNNAMED_INPUT = re.compile(r"(.*/)?input_\d+")
_OF_COMPILE = re.compile(r".*_sample_weights(_\d+)?")


def find_left_overs(program: Program, phases: Phases) -> set[Op]:
    """Return what a nested Keras model computes from inputs of its own, which no step feeds."""
    if not phases.trains:
        return set()
    placeholders = [op for op in program.top if flow.needs_feeding(op) and op in phases.dependent]
    compiled = {op for op in placeholders if _OF_COMPILE.fullmatch(op.node.original)}
    inputs = [op for op in placeholders if compiled or _is_named_by_keras(op)]
    if not inputs:
        return set()
    differentiated = phases.gradients.union(op.forward for op in phases.gradients if op.forward)
    trained = set(filter(phases.is_model, reach(differentiated, flow.needs)))
    reads = flow.with_reads(phases.variables)
    idle = set(filter(phases.is_model, program.ops)) - trained - phases.variables
    neighbours: dict[Op, set[Op]] = {op: set() for op in idle}
    for op in idle:
        for source in idle.intersection(flow.needs(op)):
            neighbours[op].add(source)
            neighbours[source].add(op)

    found: set[Op] = set()
    layers: set[str] = set()
    for start in idle.intersection(inputs):
        call = reach([start], neighbours.__getitem__)
        taken = {source for op in call for source in flow.producers(op)} - call
        weights = reach(taken & reads, lambda op: reads.intersection(flow.producers(op)))
        weights &= phases.variables
        is_apart = all(map(flow.is_learning_phase, taken & phases.dependent - reads))
        if is_apart and compiled.isdisjoint(call):
            if weights and all(_is_used_nested(weight, start, trained) for weight in weights):
                found |= call
                layers.update(weight.node.original.rpartition("/")[0] for weight in weights)
    # No data leads to some ops of such a layer, as to the branch that updates a moving mean.
    return found.union(op for op in idle if nearest_path(op.top().node.original, layers))


def _is_named_by_keras(placeholder: Op) -> bool:
    """The input of a Sequential model is named after its first layer."""
    name = placeholder.node.original
    scopes = (user.node.original.rpartition("/")[0] for user in placeholder.consumers)
    return bool(_UNNAMED_INPUT.fullmatch(name)) or any(name == f"{at}_input" for at in scopes)


def _is_used_nested(weight: Op, start: Op, trained: set[Op]) -> bool:
    """Say whether the step uses `dense/kernel` in a later `model/dense`, if `start` came first."""
    layers = set(weight.node.original.split("/")[:-1])
    users = trained.intersection(flow.readers(weight))
    nested = (user.top().node.original.split("/")[1:-1] for user in users)
    return start.position < weight.position and not all(map(layers.isdisjoint, nested))
