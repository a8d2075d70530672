"""Two Keras models' calls with `training=True`, for what only runs then, such as dropout."""

from __future__ import annotations

import contextlib
import random
from dataclasses import replace
from typing import Iterator, Mapping

import tensorflow.compat.v1 as tf

from visualizable._base.errors import VisualizableError
from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.view.contents import Contents
from visualizable._graph.view.loading.choices import choose
from visualizable._graph.view.targets import view
from visualizable._graph.view.tracing.keras_inputs import is_standalone
from visualizable._graph.view.tracing.keras_models import view_of_model
from visualizable._graph.view.view import View
from visualizable._tensorflow.keras import keras_building, keras_frames
from visualizable._tools.diff.graphs.graphs import ONLY_THIS_CALL, compare_graphs
from visualizable._tools.diff.report.report import Report, Section

_GENERATOR = "_random_generator"


def with_training_calls(report: Report, inputs: Mapping[str, object] | None) -> list[Report]:
    """Add a report on the calls that train, if they differ in a place that `report` lacks."""
    assert report.before is not None and report.after is not None
    sides = report.before.contents, report.after.contents
    if not all(side.traced and keras_frames.is_layer(side.traced.target) for side in sides):
        return [report]
    try:
        old, new = (Analysis(choose(_in_training(side), inputs)) for side in sides)
    except VisualizableError:
        return [report]
    training = compare_graphs(old, new)
    notes = dict.fromkeys((*report.notes, *training.notes))
    report = replace(report, notes=tuple(note for note in notes if note != ONLY_THIS_CALL))
    said = {found.title for found in report.findings} | {item.text for item in report.items}

    def is_new(found: Section) -> bool:
        is_known_place = found.title in said and (found.after or found.before)
        return not is_known_place and any(item.text not in said for item in found.items)

    findings = tuple(filter(is_new, training.findings))
    if not findings:
        return [report]
    training = replace(training, findings=findings, edits=(), notes=(), run="training")
    return [replace(report, run="inference"), training]


def in_inference(target: object) -> View:
    """Return the view of a callable. A Keras model is called so that it does not train."""
    if not keras_frames.is_layer(target):
        return view(target)
    with _phase(target, training=False):
        return view(target)


def _in_training(contents: Contents) -> Contents:
    assert contents.traced is not None
    model = contents.traced.target
    args, kwargs = contents.traced.graph.structured_input_signature

    def trace() -> Contents:
        with _phase(model, training=True) as options:
            return view_of_model(model, args, {**kwargs, **options})

    called = trace() if contents.path is None else keras_building.apart(trace)
    # The first report has the settings of the whole.
    whole, *others = called.facts.settings or ()
    facts = replace(called.facts, settings=(whole._replace(values={}), *others))
    return replace(called, path=contents.path, facts=facts)


@contextlib.contextmanager
def _phase(model: object, training: bool) -> Iterator[dict[str, bool]]:
    """Yield the keywords for a call of a model in the block, in which it trains or does not."""
    if not is_standalone(model):
        with _first_seeds(model):
            yield {"training": training}
    else:  # The models of standalone Keras 2 take no such keyword.
        with tf.keras.backend.learning_phase_scope(int(training)):
            yield {}


@contextlib.contextmanager
def _first_seeds(model: object) -> Iterator[None]:
    """In Keras 2, each trace of a random layer takes the seed after that of the last trace."""
    layers = model._flatten_layers() if hasattr(model, "_flatten_layers") else ()
    states = [(vars(own[_GENERATOR]), own) for own in map(vars, layers) if _GENERATOR in own]
    copies, numbers = [dict(state) for state, _ in states], random.getstate()
    for state, own in states:
        if own.get("seed") is not None:
            state["_seed"] = own["seed"]
    try:
        yield
    finally:
        random.setstate(numbers)
        for (state, _), copy in zip(states, copies):
            state.update(copy)
