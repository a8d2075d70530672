"""Lists a view's variables: those of its graph, those it captures, and a module's unused ones."""

from __future__ import annotations

from typing import Any, Container, Iterator, Mapping, Sequence

from .._naming.scopes import join, last_part
from .._naming.spelling import spell, stem
from .._tensorflow import state
from .._tensorflow.holdings import Held, Owner, holdings, names_around
from .facts import Box, Node, Variable


def declared(
    protos: Sequence[Any], nodes: Sequence[Node], trainable: Container[str] | None
) -> Iterator[Variable]:
    """`protos` have their live names, and so has `trainable`."""
    for position, (proto, node) in enumerate(zip(protos, nodes)):
        found = state.declared(proto)
        if found is not None:
            is_trainable = None if trainable is None else node.live in trainable
            yield Variable(node.name, node.original, position, *found, is_trainable, False)


def outside(
    graph: Any,
    nodes: Sequence[Node],
    target: Any,
    modules: Mapping[int, str],
    boxes: dict[str, Box],
) -> Iterator[Variable]:
    """`modules` gives each module's box by its id. A module that made no op is added to `boxes`."""
    held, names = holdings(target), names_around(target)
    positions = {node.live: position for position, node in enumerate(nodes)}
    used = {}
    for variable, op in state.captured(graph, [one.variable for one in held.values()]):
        identity = state.identity(variable)
        held.setdefault(identity, Held(variable, attribute=names.get(identity)))
        used[identity] = positions.get(op.name)
    for identity, one in held.items():
        key, dtype, shape, trainable = state.describe(one.variable)
        label, position = last_part(key), used.get(identity)
        if stem(label).lower() == "variable":
            label = spell(one.attribute or label)
        if position is None:
            label = join(_home(one.owners, modules, boxes), label)
        trainable = trainable and not one.is_frozen
        yield Variable(label, key, position, dtype, shape, trainable, one.of_optimizer)


def _home(owners: Sequence[Owner], modules: Mapping[int, str], boxes: dict[str, Box]) -> str:
    path = ""
    for thing, name in owners:
        if id(thing) in modules:
            path = modules[id(thing)]
        elif name:
            path = join(path, spell(name))
            boxes.setdefault(path, Box("module", type(thing).__name__, None, None, None))
    return path
