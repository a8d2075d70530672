"""Live objects, walked as `tf.train.Checkpoint` does, and left unchanged."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator, NamedTuple, Sequence

from visualizable._tensorflow import private
from visualizable._tensorflow.live import live_values, variable_objects

VALUE = "/.ATTRIBUTES/VARIABLE_VALUE"
SLOT = "/.OPTIMIZER_SLOT/"


class Reached(NamedTuple):
    """A variable, with the key that it would be saved under and the objects around it."""

    key: str
    variable: Any
    holders: tuple[object, ...]  # The outermost is first.


def holds_variables(thing: object) -> bool:
    """Say whether something is a module, a Keras layer, a `tf.train.Checkpoint` or the like."""
    return isinstance(thing, private.AutoTrackable)


def variables_in(root: object) -> list[Reached]:
    """List the variables that an object holds, each by its shortest path, and then their slots."""
    paths: list[tuple[object, str, tuple[object, ...]]] = [(root, "", ())]
    seen = {id(root)}
    for thing, path, holders in paths:
        for name, child in _children(thing).items():
            if id(child) not in seen:
                seen.add(id(child))
                paths.append((child, f"{path}/{_escaped(name)}", (*holders, thing)))
    found = [
        Reached(path[1:] + VALUE, thing, holders)
        for thing, path, holders in paths
        if live_values.is_variable(variable_objects.plain(thing))
    ]
    optimizers = [(thing, path) for thing, path, _ in paths if hasattr(thing, "get_slot_names")]
    slots = [
        Reached(f"{key[: -len(VALUE)]}{SLOT}{path[1:]}/{_escaped(name)}{VALUE}", slot, ())
        for optimizer, path in optimizers
        for key, variable, _ in found
        for name, slot in _slots(optimizer, variable)
    ]
    return found + slots


def bound_objects(root: object, saved: Sequence[Any], start: int) -> dict[int, object]:
    """Return the live object that a restore gives each saved one to, if `root` gets `start`.

    A slot that does not exist yet has None, since its optimizer makes it at the restore.
    """
    bound, waiting = {start: root}, [start]
    for number in waiting:
        children = _children(bound[number])
        for child in saved[number].children:
            if child.node_id not in bound and child.local_name in children:
                bound[child.node_id] = children[child.local_name]
                waiting.append(child.node_id)
    for number in waiting:
        for slot in saved[number].slot_variables:
            if slot.original_variable_node_id in bound:
                made = dict(_slots(bound[number], bound[slot.original_variable_node_id]))
                bound[slot.slot_variable_node_id] = made.get(slot.slot_name)
    return bound


def _children(thing: object) -> dict[str, object]:
    if not isinstance(thing, private.Trackable):
        return {}
    thing._maybe_initialize_trackable()
    if hasattr(thing, "_trackable_children"):
        return dict(thing._trackable_children())
    return dict(thing._checkpoint_dependencies)


def _slots(optimizer: Any, variable: object) -> Iterator[tuple[str, object]]:
    for name in getattr(optimizer, "get_slot_names", list)():
        with contextlib.suppress(AttributeError, KeyError):  # It does not train this variable.
            slot = optimizer.get_slot(variable, name)
            if slot is not None:
                yield name, slot


def _escaped(name: str) -> str:
    return name.replace(".", "..").replace("/", ".S")
