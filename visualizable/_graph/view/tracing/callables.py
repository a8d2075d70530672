"""The view of one call of a function, module or model."""

from __future__ import annotations

import os
import sys
from dataclasses import replace

import tensorflow.compat.v1 as tf

from visualizable._base.errors import VisualizableError, own_fault
from visualizable._graph.view.building.building import view_of_graph
from visualizable._graph.view.contents import Contents
from visualizable._graph.view.facts import Box
from visualizable._naming.record import record
from visualizable._source.include import Include
from visualizable._tensorflow.keras import keras_frames
from visualizable._tensorflow.keras.keras_backend import other_backend
from visualizable._tensorflow.live import live_values, objects, value_structures
from visualizable._tensorflow.types import Graph, Operation, Tensor

from . import keras_inputs, retracing, tracing
from .failures import explain, modules_behind


def view_of_call(target: object, args: tuple[object, ...], kwargs: dict[str, object]) -> Contents:
    """Trace a callable on its example arguments in a private graph, and make that graph's view."""
    args, kwargs = keras_inputs.without_symbols((args, kwargs))
    kwargs = keras_inputs.at_inference(target, len(args), kwargs)
    own_file = [file for file in tracing.own_file(target) if os.path.exists(file)]
    include = Include(own_file, own_code=True, also=record.current_include())
    name, given = tracing.name_of(target), tracing.named_arguments(target, args, kwargs)
    try:
        with record.RecordBlock(include).active(sys._getframe(), hides_callers=True):
            with retracing.fresh_functions() as clones:
                traced = tracing.trace(target, args, kwargs)._replace(clones=clones)
    except tracing.CallFailed as failure:
        cause = failure.__cause__ or failure
        if any(module.startswith("keras.") for module in modules_behind(cause)):
            refuse_other_backend(name)
        raise VisualizableError(explain(cause, name, given, include)) from cause
    except Exception as error:
        raise VisualizableError(f"{name} was not viewed: {own_fault(error)}") from error
    inputs, outputs = (
        value_structures.describe_arguments(given),
        value_structures.describe(traced.returned),
    )
    call = Box("call", name, None, inputs, outputs)
    made = view_of_graph(
        traced.graph, returned_tensors(traced.returned, traced.graph), traced, call
    )
    made.traced, made.facts = traced, replace(made.facts, name=_given_name(target))
    return made


def refuse_other_backend(name: str) -> None:
    """Raise an error about something that uses Keras, unless that runs on TensorFlow."""
    cause = other_backend()
    if cause is not None:
        raise VisualizableError(f"{name}: {cause}") from None


def _given_name(target: object) -> str | None:
    """Return the name that the user gave a model or module, rather than one that was made up."""
    is_named = live_values.is_layer(target) and not keras_frames.has_automatic_name(target)
    return objects.own_scope_name(target) if is_named else None


def returned_tensors(returned: object, graph: Graph) -> list[Tensor | Operation]:
    """List the tensors that a function returned, or else the ops that it runs for their effects."""
    found = tf.nest.flatten(returned, expand_composites=not live_values.is_variable(returned))
    own = [
        value for value in found if live_values.op_of(value) is not None and value.graph is graph
    ]
    return own or list(getattr(graph, "control_outputs", ()))


results_of = returned_tensors
