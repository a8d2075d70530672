"""The view of a Keras file that is not built. It has the layers' weights, and no ops."""

from __future__ import annotations

import re
from collections import Counter
from typing import Iterator, Mapping, NamedTuple

import tensorflow.compat.v1 as tf

from visualizable._base.errors import VisualizableError
from visualizable._graph.view.contents import Contents
from visualizable._graph.view.facts import Box, Facts, Variable
from visualizable._naming.core.scopes import join
from visualizable._naming.core.spelling import spell, stem
from visualizable._tensorflow.keras import keras_weights
from visualizable._tensorflow.keras.keras_building import NotBuilt
from visualizable._tensorflow.keras.keras_weights import KerasWeight, KerasWeights, WeightGroup

# The newer layout only numbers a layer's weights. In these layers, the last ones are statistics.
_STATISTICS = {
    "batchnormalization": ("moving_mean", "moving_variance"),
    "syncbatchnormalization": ("moving_mean", "moving_variance"),
    "normalization": ("mean", "variance", "count"),
}
_STATISTIC = re.compile(r"(.*/)?(.*(moving|running)_(mean|variance|std)|mean|variance|count)")

_Entry = Mapping[str, object]  # A model or a layer in a file's configuration, or its settings.


class _OuterLayer(NamedTuple):
    """One layer on the way to a weight."""

    name: str
    type: str | None = None  # its class, if the file's configuration has it
    is_frozen: bool = False


def view_of_weights(refusal: VisualizableError) -> Contents:
    """Return a view of the weights in a file that is not built. Raise any other refusal again."""
    if not isinstance(refusal, NotBuilt) or not refusal.file.weights:
        raise refusal
    stored = keras_weights.read(refusal.file)
    kind = spell(str(refusal.file.config.get("class_name", "Model")))
    boxes = {"": Box("call", kind, None, None, None)}
    variables = []
    for steps, name, weight in _weights(stored, refusal.file.config):
        path = ""
        for step in steps:
            path = join(path, spell(step.name))
            boxes.setdefault(path, Box("module", step.type or "Layer", None, None, None))
        is_fixed = any(step.is_frozen for step in steps) or _STATISTIC.fullmatch(name)
        trainable = "float" in weight.type.dtype and not is_fixed
        path = join(path, name if name.isdecimal() else spell(name))
        variables.append(Variable(path, path, None, *weight.type, trainable, False))
    facts = Facts((), {}, (), (), variables=tuple(variables), boxes={"": boxes})
    known = "statistics or as frozen" if refusal.file.config else "statistics"
    notes = (
        f"Only the stored weights are listed, with no FLOPs: the file {refusal.cause}.",
        f"All are taken to be trainable, unless the file shows them as {known}.",
    )
    return Contents(tf.GraphDef(), facts, stored.path, assumptions=notes, has_only_weights=True)


def _weights(
    stored: KerasWeights, config: _Entry
) -> Iterator[tuple[list[_OuterLayer], str, KerasWeight]]:
    """Yield each of the model's weights, with the layers around it and its name in the last."""
    for layer in stored.layers:
        if not stored.is_by_path:
            for weight in layer.weights:
                *scopes, name = weight.name.split("/")
                yield list(_steps(scopes, config, is_by_path=False)), name, weight
        elif not layer.is_training_state:
            scopes = [part for part in re.split(r"[/\\]", layer.key) if part not in ("", "layers")]
            steps = list(_steps(scopes, config, is_by_path=True))
            names = _names(layer, steps)
            if layer.name and layer.key.split("/")[-2:-1] == ["layers"]:  # Its key is its class.
                steps[-1] = steps[-1]._replace(name=layer.name)
            for name, weight in zip(names, layer.weights):
                yield steps, name, weight


def _names(layer: WeightGroup, steps: list[_OuterLayer]) -> list[str]:
    names = [weight.name.rpartition("/")[2] for weight in layer.weights]
    hints = [steps[-1].type or steps[-1].name if steps else "", layer.name or ""]
    last = next(filter(None, (_STATISTICS.get(_plain(stem(hint))) for hint in hints)), ())
    return [*names[: len(names) - len(last)], *last] if len(last) <= len(names) else names


def _steps(scopes: list[str], entry: _Entry, is_by_path: bool) -> Iterator[_OuterLayer]:
    """Follow a path through a model's configuration, as far as that lists the layers."""
    is_frozen = _settings(entry).get("trainable") is False
    for scope in scopes:
        inner = _layers_in(entry, is_by_path).get(_plain(scope) if is_by_path else scope)
        if inner is None:
            yield _OuterLayer(scope, None, is_frozen)
            continue
        entry, settings = inner, _settings(inner)
        is_frozen = is_frozen or settings.get("trainable") is False
        kind = str(entry.get("class_name")).rpartition(">")[2]
        yield _OuterLayer(str(settings.get("name", scope)), spell(kind), is_frozen)


def _layers_in(entry: _Entry, is_by_path: bool) -> dict[str, _Entry]:
    """Return the layers of a model's configuration, by what the weights' layout calls them."""
    listed = _settings(entry).get("layers", entry.get("config"))  # Old Sequential has just a list.
    found: dict[str, _Entry] = {}
    counts: Counter[str] = Counter()
    for layer in listed if isinstance(listed, list) else ():
        if isinstance(layer, dict):
            kind = _plain(str(layer.get("class_name")))
            numbered = f"{kind}{counts[kind] or ''}"
            counts[kind] += 1
            found[numbered if is_by_path else str(_settings(layer).get("name"))] = layer
    return found


def _settings(entry: _Entry) -> _Entry:
    settings = entry.get("config")
    return settings if isinstance(settings, dict) else {}


def _plain(name: str) -> str:
    """Return what a class's name shares with Keras's spelling of it, as `conv2d_transpose`."""
    return name.replace("_", "").lower()
