"""The keys of a checkpoint that a live module or model would restore from."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator, NamedTuple, Sequence

from visualizable._base.errors import VisualizableError
from visualizable._graph.view.building.stacks import StackTable
from visualizable._graph.view.facts import Facts, Origin, origin_at
from visualizable._naming.core import wiring
from visualizable._tensorflow import private
from visualizable._tensorflow.formats.checkpoint_index import Index, TensorType
from visualizable._tensorflow.live import live_values, variable_objects

from .checkpoint_entries import SLOT, VALUE, KeyEntry, Keys, Matched, with_object_slot

_SAVE_COUNTER = "save_counter" + VALUE  # A `tf.train.Checkpoint` makes this when it needs it.
_NOUN = "the model"


class Reached(NamedTuple):
    """A variable, with the key that it would be saved under and the object that holds it."""

    key: str
    variable: Any
    holder: object = None


def variables_in(root: object) -> list[Reached]:
    """List the variables that an object holds, each by its shortest path, and then their slots."""
    paths: list[tuple[object, str, object]] = [(root, "", None)]
    seen = {id(root)}
    for thing, path, _ in paths:
        for name, child in _children(thing).items():
            if id(child) not in seen:
                seen.add(id(child))
                paths.append((child, f"{path}/{_escaped(name)}", thing))
    found = [
        Reached(path[1:] + VALUE, thing, holder)
        for thing, path, holder in paths
        if live_values.is_variable(variable_objects.plain(thing))
    ]
    optimizers = [(thing, path) for thing, path, _ in paths if hasattr(thing, "get_slot_names")]
    return found + [
        Reached(f"{key[: -len(VALUE)]}{SLOT}{path[1:]}/{_escaped(name)}{VALUE}", slot)
        for optimizer, path in optimizers
        for key, variable, _ in found
        for name, slot in _slots(optimizer, variable)
    ]


def _bound_objects(root: object, saved: Sequence[Any], start: int) -> dict[int, object]:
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


def match_objects(root: object, index: Index, is_restored_so: bool = False) -> Matched:
    """Match the variables of an object, by their paths or else by their names.

    Unless `is_restored_so`, the checkpoint may also have the object as one of its attributes.
    """
    reached = [found for found in variables_in(root) if found.key != _SAVE_COUNTER]
    if not reached and not is_restored_so:
        raise without_variables(root, index.prefix)
    entries = list(map(_entry, reached, origins_of([found.holder for found in reached])))
    if index.objects is None:
        return _by_name(reached, entries, index)
    starts = {"": 0}
    if not is_restored_so:
        starts.update((child.local_name, child.node_id) for child in index.objects[0].children)
    matches = {name: _by_path(root, reached, entries, index, starts[name]) for name in starts}
    name = max(matches, key=lambda name: len(matches[name].stored_as))
    notes = []
    if name:
        notes.append(f"The model was compared as it is in tf.train.Checkpoint({name}=model).")
    if index.types.keys() - matches[name].stored_as.values():
        notes.append("A layer or optimizer that is built later still gets its keys then.")
    return matches[name]._replace(notes=tuple(notes))


def _by_path(
    root: object, reached: Sequence[Reached], entries: Sequence[KeyEntry], index: Index, start: int
) -> Matched:
    by_identity = {id(found.variable): found.key for found in reached}
    keys = {entry.key: with_object_slot(entry) for entry in entries}
    stored_as, others = {}, [_SAVE_COUNTER]
    for number, thing in _bound_objects(root, index.objects, start).items():
        for key in (attribute.checkpoint_key for attribute in index.objects[number].attributes):
            if id(thing) in by_identity and key.endswith(VALUE):
                stored_as[by_identity[id(thing)]] = key
            elif thing is None or not key.endswith(VALUE):
                others.append(key)
    # An iterator, a table or a slot that is yet to be made takes whatever the checkpoint has.
    for key in (key for key in others if key in index.types and key not in keys):
        keys[key], stored_as[key] = with_object_slot(KeyEntry(key, index.types[key])), key
    return Matched(Keys(keys, _NOUN), stored_as)


def _by_name(reached: Sequence[Reached], entries: Sequence[KeyEntry], index: Index) -> Matched:
    """Match as a restore does that finds a `Saver`'s checkpoint."""
    variables = (variable_objects.plain(found.variable) for found in reached)
    names = [variable_objects.describe(variable).key for variable in variables]
    if len(set(names)) < len(names):
        raise shared_names(index)
    keys = {name: entry._replace(key=name) for name, entry in zip(names, entries)}
    return Matched(Keys(keys, _NOUN), {name: name for name in names if name in index.types})


def without_variables(model: object, path: str) -> VisualizableError:
    """Return the error for a model that has not made its variables yet."""
    return VisualizableError(
        f"{type(model).__name__}: has no variables to compare with {path}; "
        "if it makes them at its first call, call or build it first"
    )


def shared_names(index: Index) -> VisualizableError:
    """Return the error for a model whose variables cannot be told apart by their names."""
    return VisualizableError(
        f"{index.prefix}: is keyed by the names of variables, and several variables of the model "
        "share a name, so the two cannot be compared"
    )


def _entry(found: Reached, origin: Origin | None) -> KeyEntry:
    variable = variable_objects.describe(found.variable)
    return KeyEntry(found.key, TensorType(variable.dtype, variable.shape), origin)


def origins_of(layers: Sequence[object]) -> list[Origin | None]:
    """Return the statement that made each Keras layer, where a record noted that."""
    table = StackTable()
    makings = (None if layer is None else wiring.making_of(layer) for layer in layers)
    rows = [making and table.add_expression(making.wiring.expression) for making in makings]
    facts = Facts((), {}, tuple(table.frames), tuple(table.rows))
    return [origin_at(facts.stack(row)) for row in rows]
