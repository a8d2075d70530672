"""The sides of a comparison with a checkpoint, each as one entry for each key."""

from __future__ import annotations

from typing import Iterable, Mapping, NamedTuple

from visualizable._graph.view.facts import Origin
from visualizable._tensorflow.formats.checkpoint_index import Index, TensorType
from visualizable._tensorflow.protos import structures, tensor_shapes

VALUE = "/.ATTRIBUTES/VARIABLE_VALUE"
SLOT = "/.OPTIMIZER_SLOT/"


class KeyEntry(NamedTuple):
    """A key that a checkpoint holds, or that a restore asks for."""

    key: str
    type: TensorType
    origin: Origin | None = None
    slot_of: str | None = None  # For an optimizer's slot, this is the key of its variable.
    is_inferred: bool = False  # Only its name and shape say that it is a slot.

    @property
    def label(self) -> str:
        """Return the key, or for an object's variable the path of attributes that leads to it."""
        return self.key[: -len(VALUE)] if self.key.endswith(VALUE) else self.key

    @property
    def spelled_type(self) -> str:
        """Return its dtype and shape, as in `float32[3,4]`."""
        return structures.spell(*self.type)


class Keys(NamedTuple):
    """The entries of one side."""

    entries: Mapping[str, KeyEntry]
    noun: str  # This is what a report calls the side, such as "the graph".
    is_checkpoint: bool = False


class Matched(NamedTuple):
    """The keys of a checkpoint that a graph or a model would restore from."""

    keys: Keys  # These are the graph's or the model's.
    stored_as: Mapping[str, str]  # Each key that is found has its key in the checkpoint.
    notes: tuple[str, ...] = ()


def stored_keys(index: Index, noun: str = "the checkpoint") -> Keys:
    """List the entries of a checkpoint."""
    entries = [KeyEntry(key, stated) for key, stated in index.types.items()]
    if index.objects is not None:
        return Keys({entry.key: with_object_slot(entry) for entry in entries}, noun, True)
    found = with_slots(entries, index.types)
    return Keys({key: entry._replace(is_inferred=True) for key, entry in found.items()}, noun, True)


def with_object_slot(entry: KeyEntry) -> KeyEntry:
    """Mark an entry of an object as a slot, if its path goes through an optimizer's slots."""
    variable, is_slot, _ = entry.key.partition(SLOT)
    return entry._replace(slot_of=variable + VALUE) if is_slot else entry


def with_slots(entries: Iterable[KeyEntry], candidates: Iterable[str]) -> dict[str, KeyEntry]:
    """Mark each candidate that is keyed after a variable of its shape, as `train/w/Adam` is."""
    by_key = {entry.key: entry for entry in entries}
    for key in candidates:
        parts = key.split("/")[:-1]
        owners = (by_key.get("/".join(parts[start:])) for start in range(len(parts)))
        shape = by_key[key].type.shape
        owner = next((owner.key for owner in owners if owner and owner.type.shape == shape), None)
        by_key[key] = by_key[key]._replace(slot_of=owner)
    return by_key


def fits(first: TensorType, second: TensorType) -> bool:
    """Say whether nothing that is known of two types differs."""
    return first.dtype == second.dtype and tensor_shapes.are_compatible(first.shape, second.shape)
