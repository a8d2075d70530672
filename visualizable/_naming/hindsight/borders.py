"""Names for the ops at the border of a traced function: its inputs, captures and results."""

from __future__ import annotations

import re
from typing import Container, Iterable, Mapping, Sequence

from visualizable._base.walks import grouped, walk
from visualizable._naming.core import wiring
from visualizable._naming.core.scopes import Kind, Scope
from visualizable._naming.core.spelling import spell
from visualizable._naming.record.layer_calls import LayerCall
from visualizable._naming.record.model_inputs import ModelInput
from visualizable._source.run_strings import RunString

from .tree import Tree
from .variable_homes import place_captured

_MADE_UP = re.compile(r"(keras_tensor|input_layer|IteratorGetNext)(_\d+)*")
_GENERIC = re.compile(r"(args|data|inputs?)(_\d+)*")  # Keras's functions call their arguments so.
_MOST_JOINED = 3


def name_inputs(tree: Tree, chosen: Container[str]) -> dict[int, dict[int, str]]:
    """Give each input of a Keras model its name and its line, unless its op's name was `chosen`.

    Returns:
        For each op that was renamed, the names of its outputs by their numbers.
    """
    claims = tree.notes.keras.inputs.items()
    by_op = grouped((tree.index_of(key), (port, found)) for (key, port), found in claims)
    named = {}
    for index, listed in by_op.items():
        if index is None or tree.ops[index].type not in ("Placeholder", "IteratorGetNext"):
            continue
        ports, live = dict(sorted(listed, key=lambda claim: claim[0])), tree.ops[index].name
        found = list(ports.values())
        tree.wired[index] = found[0].expression or tree.wired[index]
        is_generic = _GENERIC.fullmatch(live) and live not in chosen
        if is_generic or _MADE_UP.fullmatch(live) or live == found[0].made_up:
            tree.scopes[index] = Scope(tree.root, _joined(found), Kind.ASSIGNED)
            named[index] = {port: one.name for port, one in ports.items()}
    return named


def name_symbols(tree: Tree) -> dict[int, dict[int, str]]:
    """Name the placeholders that `keras.Input` made itself. They stay with the code that did."""
    named = {}
    for live, layer in tree.notes.keras.symbols.items():
        index, name = tree.index.get(live), wiring.name_of_input(layer)
        if index is not None and name is not None:
            parent = tree.scopes[index].parent
            while parent and parent.kind is Kind.ASSIGNED:  # It is named after the statement.
                parent = parent.parent
            tree.scopes[index], named[index] = Scope(parent, name, Kind.ASSIGNED), {0: name}
    return named


def _joined(inputs: Sequence[ModelInput]) -> str:
    """Name an op after its outputs, as for `x, y = ...`. In Keras 2, one gives the whole batch."""
    if len(inputs) == 1:
        return inputs[0].name
    names = [one.name for one in inputs]
    is_plain = len(names) <= _MOST_JOINED and RunString not in map(type, names)
    return "_".join(names) if is_plain else "batch"


def name_captures(tree: Tree, variables: Mapping[str, str]) -> dict[int, dict[int, str]]:
    """Place what a function captures: a large tensor at the top, and the rest where it is read.

    Args:
        tree: The function's graph.
        variables: A label for each placeholder that stands for a variable, by its name.

    Returns:
        The names of the large tensors, which are inputs, as `name_inputs` returns them.
    """
    labels, named = dict(variables), {}
    for live, name in tree.notes.captures.items():
        index = tree.index.get(live)
        if index is not None and tree.ops[index].type == "Const":
            labels[live] = name
        elif index is not None and live not in variables:
            tree.scopes[index], named[index] = Scope(tree.root, name, Kind.ASSIGNED), {0: name}
    place_captured(tree, labels)
    return named


def name_outputs(
    tree: Tree,
    outputs: Mapping[str, str | None],
    layers: Mapping[Scope, LayerCall],
    around: Sequence[LayerCall | None],
) -> None:
    """Name the op that hands out each result after its layer, or else its key or its variable.

    Args:
        tree: The function's graph.
        outputs: The key in a returned dictionary, if any, by the live name of each such op.
        layers: The scope of each call of a Keras layer.
        around: For each op, the innermost call that made it.
    """
    names = {call: scope.name for scope, call in layers.items()}
    # A layer that makes no op, such as a linear activation, returns that of the layer before it.
    last = {tree.index_of(op): call for call in names if _is_step(call) for op in call.returned}
    for index, key in zip(map(tree.index.get, outputs), outputs.values()):
        if index is None or tree.ops[index].type != "Identity" or index in tree.received:
            continue
        for source in tree.ops[index].inputs:
            calls = walk(filter(None, [around[source]]), lambda call: filter(None, [call.parent]))
            call = last.get(source) or next(filter(_is_step, calls), None)
            name = names[call] if call in names else _name_of_result(tree, source)
            if key and key != name and (call is None or call.is_metric):
                name = key if call and _is_made_of_names(key, call, names) else RunString(key)
            if name:
                tree.scopes[index] = Scope(tree.root, spell(name), Kind.ASSIGNED)
                tree.wired[index] = tree.wired[source] or tree.wired[index]


def _is_made_of_names(key: str, metric: LayerCall, calls: Iterable[LayerCall]) -> bool:
    """Say whether Keras joined a key from the names of an output and a metric, and not of data."""
    return any(key == f"{call.name}_{metric.name}" for call in calls)


def _name_of_result(tree: Tree, index: int) -> str | None:
    """Return the name that the code gave an op, unless the op itself has that at the top."""
    scope = tree.scopes[index]
    expression = tree.expressions[index]
    is_chosen = scope in tree.chosen and expression is not None and expression.callee.is_named
    name = tree.received.get(index) or (scope.name if is_chosen else None)
    return None if scope.parent is tree.root and scope.name == name else name


def _is_step(call: LayerCall) -> bool:
    """Say whether a call is of a layer that only models hold, and not a part of another layer."""
    return not call.is_model and (call.parent is None or call.parent.is_model)
