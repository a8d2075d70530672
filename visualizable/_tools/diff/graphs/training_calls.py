"""Calls two Keras models again with `training=True`, for what only runs then, such as dropout."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Mapping

from visualizable._base.errors import VisualizableError
from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.view.contents import Contents
from visualizable._graph.view.loading.choices import choose
from visualizable._graph.view.targets import view
from visualizable._graph.view.tracing.keras_models import view_of_model
from visualizable._graph.view.view import View
from visualizable._tensorflow.keras import keras_building, keras_frames
from visualizable._tools.diff.report.report import Report

from . import keras_phases
from .graphs import ONLY_THIS_CALL, compare_graphs


def with_training_calls(report: Report, inputs: Mapping[str, Any] | None) -> list[Report]:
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
    findings = tuple(
        found
        for found in training.findings
        if not (found.title in said and (found.after or found.before))
        if not all(item.text in said for item in found.items)
    )
    if not findings:
        return [report]
    training = replace(training, findings=findings, edits=(), notes=(), run="training")
    return [replace(report, run="inference"), training]


def in_inference(target: Any) -> View:
    """Return the view of a callable. A Keras model is called so that it does not train."""
    if not keras_frames.is_layer(target):
        return view(target)
    with keras_phases.phase(target, training=False):
        return view(target)


def _in_training(contents: Contents) -> Contents:
    assert contents.traced is not None
    model = contents.traced.target
    args, kwargs = contents.traced.graph.structured_input_signature

    def trace() -> Contents:
        with keras_phases.phase(model, training=True) as options:
            return view_of_model(model, args, {**kwargs, **options})

    called = trace() if contents.path is None else keras_building.apart(trace)
    # The first report has the settings of the whole.
    whole, *others = called.facts.settings or ()
    facts = replace(called.facts, settings=(whole._replace(values={}), *others))
    return replace(called, path=contents.path, facts=facts)
