"""This module makes the view of one call of a function, module or model."""

from __future__ import annotations

import os
import sys
from typing import Any

import tensorflow.compat.v1 as tf

from .._errors import VisualizableError, own_fault
from .._record import record
from .._record.include import Include
from .._tensorflow import structures, tracing, values
from .building import view_of_graph
from .contents import Contents
from .facts import Box
from .failures import explain


def view_of_call(target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Contents:
    """Trace a callable on its example arguments in a private graph, and make that graph's view."""
    own_file = [file for file in tracing.own_file(target) if os.path.exists(file)]
    include = Include(own_file, own_code=True, also=record.current_include())
    name, given = tracing.name_of(target), tracing.named_arguments(target, args, kwargs)
    try:
        with record.RecordBlock(include).active(sys._getframe(), hides_callers=True):
            traced = tracing.trace(target, args, kwargs)
    except tracing.CallFailed as failure:
        cause = failure.__cause__ or failure
        raise VisualizableError(explain(cause, name, given, include)) from cause
    except Exception as error:
        raise VisualizableError(f"{name} was not viewed: {own_fault(error)}") from error
    inputs, outputs = structures.describe_arguments(given), structures.describe(traced.returned)
    call = Box("call", name, None, inputs, outputs)
    made = view_of_graph(traced.graph, results_of(traced.returned, traced.graph), target, call)
    made.traced = traced
    return made


def results_of(returned: Any, graph: Any) -> list[Any]:
    """List the tensors that a function returned, or else the ops that it runs for their effects."""
    found = tf.nest.flatten(returned, expand_composites=not values.is_variable(returned))
    own = [value for value in found if values.op_of(value) is not None and value.graph is graph]
    return own or list(getattr(graph, "control_outputs", ()))
