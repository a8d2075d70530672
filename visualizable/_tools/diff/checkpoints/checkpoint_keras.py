"""A Keras weights file against a model or another file, paired as `load_weights` pairs."""

from __future__ import annotations

import os
from collections import Counter
from dataclasses import replace
from difflib import SequenceMatcher
from typing import Callable, Hashable, Iterable, Iterator, Sequence

from visualizable._base.errors import VisualizableError
from visualizable._tensorflow.keras import keras_building, keras_files, keras_frames, keras_weights
from visualizable._tensorflow.keras.keras_files import KerasFile
from visualizable._tensorflow.keras.keras_weights import TOP_LEVEL, KerasWeights, WeightGroup
from visualizable._tensorflow.types import KerasLayer
from visualizable._tools.diff.report.report import Report

from . import keras_layouts
from .checkpoint_entries import KeyEntry, Keys
from .checkpoint_object_side import origins_of, without_variables
from .checkpoint_report import report_on

_NO_STATE = "The state of optimizers and metrics was not compared."


def compare_weights(before: object, after: object) -> Report | None:
    """Compare the weights of two targets, or return None unless one is a file with no graph."""
    files = [_file_at(before), _file_at(after)]
    refusals = [keras_building.refusal_of(file) if file else None for file in files]
    unbuilt = [refusal for refusal in refusals if refusal is not None and refusal.file.weights]
    if not unbuilt:
        return None
    is_first = unbuilt[0] is refusals[0]
    stored = keras_weights.read(unbuilt[0].file)
    other, other_file = (after, files[1]) if is_first else (before, files[0])
    if len(unbuilt) == 2:
        report = _between_files(stored, keras_weights.read(unbuilt[1].file))
    elif other_file is not None:
        report = keras_building.apart(
            lambda: against_model(stored, keras_building.build(other_file), is_first)
        )
    elif keras_frames.is_layer(other):
        report = against_model(stored, other, is_first)
    else:
        raise VisualizableError(
            f"{stored.path}: {unbuilt[0].cause}, so it can be compared only with a Keras model "
            "or another Keras file"
        )
    models = [refusal for refusal in unbuilt if refusal.file.config]
    if models and all(file and file.config for file in files) and not report.changes:
        raise VisualizableError(  # Two whole models may differ in all but their weights.
            f"{models[0].file.path}: {models[0].cause}, and was not built. The shapes of the "
            "weights are the same; to compare the layers too, load both models yourself and pass "
            "those"
        )
    notes = (f"The model in {model.file.path} was not built; `view` says why." for model in models)
    return replace(report, notes=(*notes, *report.notes))


def _file_at(target: object) -> KerasFile | None:
    if not isinstance(target, (str, os.PathLike)):
        return None
    return keras_files.read_path(os.fspath(target))


def against_model(
    stored: KerasWeights, model: KerasLayer, is_first: bool = True, by_name: bool = False
) -> Report:
    """Compare a file with a live model. `by_name` is as for `load_weights`."""
    theirs: Sequence[WeightGroup] = stored.layers
    if not stored.is_by_path:
        ours = keras_layouts.in_order(model)
    elif keras_layouts.reads_by_path(model):
        ours = list(keras_layouts.by_path(model))
    else:
        raise VisualizableError(
            f"{stored.path}: has the layout of Keras 2.13 and later, which the model's Keras "
            "cannot read; save it there under a name that ends in .h5, but not in .weights.h5"
        )
    if not any(layer.weights and not layer.is_training_state for layer in ours):
        raise without_variables(model, stored.path)
    if by_name:  # Keras passes over a layer that only one of them has.
        both = {layer.key for layer in ours} & {layer.key for layer in theirs}
        ours, theirs = ([layer for layer in side if layer.key in both] for side in (ours, theirs))
    sides = [(theirs, "the checkpoint", True), (ours, "the model", False)]
    report = _compare(sides if is_first else sides[::-1], stored.is_by_path or by_name)
    return replace(report, notes=(*report.notes, *misleading_name(stored, model)))


def misleading_name(stored: KerasWeights, model: KerasLayer) -> Iterator[str]:
    """Say so if a file's suffix makes the model's Keras expect the other layout."""
    is_newer = stored.path.endswith((".weights.h5", ".keras"))
    is_hdf5 = stored.path.endswith((".h5", ".hdf5"))
    if is_hdf5 and is_newer != stored.is_by_path and keras_layouts.reads_by_path(model):
        layout, ending = ("older", ".h5 alone") if is_newer else ("newer", ".weights.h5")
        yield (
            f"The file has Keras's {layout} layout, and Keras goes by the suffix: "
            f"to load it, give it a name that ends in {ending}."
        )


def _between_files(first: KerasWeights, second: KerasWeights) -> Report:
    if first.is_by_path != second.is_by_path:
        older, newer = (second, first) if first.is_by_path else (first, second)
        raise VisualizableError(
            f"{older.path}: lists its layers in order and {newer.path} by their paths, "
            "so the two cannot be paired; compare each with the model"
        )
    before = first.layers, "the first checkpoint", True
    after = second.layers, "the second checkpoint", True
    return _compare([before, after], first.is_by_path)


def _compare(sides: Sequence[tuple[Sequence[WeightGroup], str, bool]], is_by_key: bool) -> Report:
    """Each side has its layers, its noun, and whether it is a file."""
    listed = [side[0] for side in sides]
    # A live model knows which paths are layers, where a file only suggests it.
    known = [layer for layers, _, is_file in sides for layer in layers if not is_file]
    is_state = {layer.key: layer.is_training_state for layer in (*listed[0], *listed[1], *known)}
    old, new = ([layer for layer in side if not is_state[layer.key]] for side in listed)
    entries = [_entries(old), _entries(new)]
    pairs = [
        (first.key, second.key)
        for before, after in (_by_key if is_by_key else _in_order)(old, new)
        for first, second in zip(entries[0][before], entries[1][after])
    ]
    first, second = (
        Keys({entry.key: entry for layer in found for entry in layer}, noun, is_file)
        for found, (_, noun, is_file) in zip(entries, sides)
    )
    report = report_on(first, second, pairs)
    has_state = any(layer.weights and is_state[layer.key] for side in listed for layer in side)
    return replace(report, notes=(*report.notes, _NO_STATE)) if has_state else report


def _entries(layers: Sequence[WeightGroup]) -> list[list[KeyEntry]]:
    """List each layer's entries. Weights that share a name are told apart by a number."""
    origins = iter(origins_of([weight.owner for layer in layers for weight in layer.weights]))
    counts: Counter[str] = Counter()

    def unique(name: str) -> str:
        counts[name] += 1
        return name if counts[name] == 1 else f"{name} ({counts[name]})"

    return [
        [KeyEntry(unique(weight.name), weight.type, next(origins)) for weight in layer.weights]
        for layer in layers
    ]


def _by_key(old: Sequence[WeightGroup], new: Sequence[WeightGroup]) -> Iterable[tuple[int, int]]:
    positions = {layer.key: at for at, layer in enumerate(new)}
    return [(at, positions[layer.key]) for at, layer in enumerate(old) if layer.key in positions]


def _in_order(old: Sequence[WeightGroup], new: Sequence[WeightGroup]) -> Iterable[tuple[int, int]]:
    """Pair layers by position, or if one side has more, around those that are alike."""
    own = [pair for pair in _by_key(old, new) if old[pair[0]].key == TOP_LEVEL]
    old, new = ([layer for layer in side if layer.key != TOP_LEVEL] for side in (old, new))
    if len(old) == len(new):
        return [*zip(range(len(old)), range(len(new))), *own]

    def aligned(trait: Callable[[WeightGroup], Hashable]) -> SequenceMatcher[Hashable]:
        return SequenceMatcher(None, [*map(trait, old)], [*map(trait, new)], autojunk=False)

    def shapes(layer: WeightGroup) -> Hashable:
        return tuple(weight.type.shape for weight in layer.weights)

    choices = aligned(lambda layer: (layer.key, shapes(layer))), aligned(shapes)
    pairs = own
    for _, start, end, new_start, new_end in max(choices, key=SequenceMatcher.ratio).get_opcodes():
        if end - start == new_end - new_start:
            pairs += zip(range(start, end), range(new_start, new_end))
        else:
            named = _by_key(old[start:end], new[new_start:new_end])
            pairs += ((start + before, new_start + after) for before, after in named)
    return pairs
