"""The settings of a view: what decides its training, and is in none of its ops."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator, Mapping, Sequence

from visualizable._graph.view.contents import Contents
from visualizable._graph.view.facts import DIGEST, Configured, Node
from visualizable._graph.view.log.paths import digest_of
from visualizable._graph.view.tracing.module_variables import HeldVariable
from visualizable._naming.core import wiring
from visualizable._naming.record.recording import GraphNotes
from visualizable._tensorflow.keras import keras_frames, keras_training
from visualizable._tensorflow.keras.keras_files import KerasFile
from visualizable._tensorflow.keras.keras_settings import Private, described
from visualizable._tensorflow.keras.setting_names import Settings, numbered
from visualizable._tensorflow.live import graph_state, variable_objects
from visualizable._tensorflow.protos.settings import RANDOM_MARK
from visualizable._tensorflow.types import Graph

from .stacks import StackTable
from .variables import Outside

_DIGEST_LENGTH = 16


def gathered(
    graph: Graph,
    notes: Sequence[GraphNotes],
    target: object,
    outside: Sequence[Outside],
    in_models: Mapping[int, HeldVariable],
    nodes: Sequence[Node],
    stacks: StackTable,
) -> tuple[Configured, ...]:
    """Return the settings of a live graph, and then those of each variable that it captures.

    Args:
        graph: The live graph.
        notes: What was recorded of it, and of the functions in its library.
        target: The function or model whose call the graph is, or None.
        outside: The variables that the graph did not make.
        in_models: Where the Keras models that it calls hold each variable, by its identity.
        nodes: The graph's ops.
        stacks: The table that takes the stack of the statement that trains.
    """
    trainings = {key: one for own in notes for key, one in own.trainings.items()}
    found: Settings = {}
    if keras_frames.is_layer(target):
        found = {**keras_training.of_model(target), **keras_training.of_own_steps(target)}
    for number, (_, settings) in enumerate(trainings.values(), 1):
        for name, value in settings.items():
            head, dot, rest = name.partition(".")
            if number == 1 or head == "optimizer":
                found[numbered(head, number) + dot + rest] = value
    if graph.building_function and found.get("jit_compile") != "True":
        is_compiled = graph_state.is_compiled(graph, target)
        if is_compiled or found or not keras_frames.is_layer(target):
            found["jit_compile"] = str(is_compiled)
    weights = list(_of_weights(outside, in_models, nodes))
    if any(RANDOM_MARK in name for weight in weights for name in weight.values):
        found = {**described("seed", graph.seed), **found}
    line = next((expression for expression, _ in trainings.values() if expression), None)
    whole = Configured(None, stacks.add_expression(line), _stored(found))
    return (whole, *weights)


def with_file(contents: Contents, file: KerasFile) -> Contents:
    """Add what a Keras file was compiled with, which is left out as its model is built."""
    if contents.traced is None or not contents.facts.settings:
        return contents
    whole = Configured(None, None, _stored(keras_training.of_file(file, contents.traced.target)))
    facts = replace(contents.facts, settings=(whole, *contents.facts.settings[1:]))
    return replace(contents, facts=facts)


def _of_weights(
    outside: Sequence[Outside], in_models: Mapping[int, HeldVariable], nodes: Sequence[Node]
) -> Iterator[Configured]:
    positions = {node.live: position for position, node in enumerate(nodes)}
    for _, held, placeholder in outside:
        if placeholder is None or placeholder not in positions:
            continue
        if not held.owners:
            held = in_models.get(variable_objects.identity(held.variable), held)
        layer = held.owners[-1].thing if held.owners and not held.of_optimizer else None
        found = wiring.settings_of(held.variable)
        if not found and keras_frames.is_layer(layer):
            found = keras_training.of_weight(layer, held.variable)
        if found:
            yield Configured(positions[placeholder], None, _stored(found))


def _stored(settings: Settings) -> Settings:
    return {
        name: DIGEST + digest_of(value)[:_DIGEST_LENGTH] if isinstance(value, Private) else value
        for name, value in settings.items()
    }
