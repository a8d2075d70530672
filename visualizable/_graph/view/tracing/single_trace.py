"""One trace of a function. `tf.function` would trace one that makes variables twice."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple, Sequence

import tensorflow.compat.v1 as tf

from visualizable._tensorflow.live import live_values
from visualizable._tensorflow.types import ConcreteFunction, Variable


class SingleTrace(NamedTuple):
    """A traced function, with what its making of variables left behind."""

    concrete: ConcreteFunction
    variables: list[Variable]  # The function holds only weak references to the variables it made.
    setup: frozenset[str]  # These ops only gave the variables their first values.


def trace_once(
    function: Callable[..., object], autograph: bool, args: Sequence[object], kwargs: dict[str, Any]
) -> SingleTrace:
    """Trace a function, and initialise the variables that it makes."""
    traced = tf.function(function, autograph=autograph)
    initialize, variables, first_values = traced._initialize_uninitialized_variables, [], []

    def initialize_and_forget(waiting: object) -> None:
        traced._created_variables = []  # These are the reason for a second trace.
        if waiting:  # With no variable, 1.15 would still add an op to the user's graph.
            initialize(waiting)

    def make_variable(make: Callable[..., Variable], **options: object) -> Variable:
        graph = tf.get_default_graph()
        before = graph.version
        variables.append(make(**options))
        if graph.building_function:
            first_values.append((graph, before, graph.version, options.get("initial_value")))
        return variables[-1]

    traced._initialize_uninitialized_variables = initialize_and_forget
    with tf.variable_creator_scope(make_variable):
        concrete = traced.get_concrete_function(*args, **kwargs)
    own = [made[1:] for made in first_values if made[0] is concrete.graph]
    return SingleTrace(concrete, variables, _only_setup(concrete.graph, own))


def _only_setup(graph: Any, first_values: list[tuple[int, int, object]]) -> frozenset[str]:
    """Name the ops that lead to nothing but the first values of variables.

    Each variable has the graph's version before and after it was made, and its `initial_value`.
    """
    if not first_values:
        return frozenset()
    ops = graph.get_operations()
    first = graph.version - len(ops)  # Each op raises the version by one.
    ends = {op for start, end, _ in first_values for op in ops[start - first : end - first]}
    ends.update(live_values.op_of(value) for _, _, value in first_values)
    needed = {tensor.op for tensor in (*graph.inputs, *graph.outputs)} | set(graph.control_outputs)
    setup = set()
    for op in reversed(ops):
        is_setup = op in ends and op not in needed
        if is_setup:
            setup.add(op.name)
        sources = [*(tensor.op for tensor in op.inputs), *op.control_inputs]
        (ends if is_setup else needed).update(sources)
    return frozenset(setup)
