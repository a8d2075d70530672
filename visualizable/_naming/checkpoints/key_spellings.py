"""The spellings of a checkpoint key, and what they alone say of where a value is stored."""

from __future__ import annotations

import functools
import os
import re
from typing import Callable, Collection, Iterable, Mapping, NamedTuple

from visualizable._base.walks import grouped
from visualizable._naming.core.slots import primary_of, with_primary
from visualizable._tensorflow.protos.graph_variables import DEFAULT_NAME


class Spellings(NamedTuple):
    """One key, as the checkpoint of each kind of program has it."""

    plain: str
    live: str
    former: str  # Release 0.1.0 also renamed named variables, and put its scopes before the user's.


def plain_spelling(key: str, holder: str, original: Callable[[str], str]) -> str:
    """Return the key that plain code would ask for, given the variable that receives the value.

    Programs edit names, as in `{v.op.name.replace("teacher/", ""): v}`. What the decorators did to
    the holder's name is undone in the key.
    """
    live, plain = holder.split("/"), original(holder).split("/")
    start = len(os.path.commonprefix([live[:-1], plain[:-1]]))
    live, plain = live[start:], plain[start:]
    while len(live) > 1 and len(plain) > 1 and live[-1] == plain[-1]:
        live, plain = live[:-1], plain[:-1]
    undone = with_primary(key, "/".join(live), "/".join(plain))
    return original(key) if key == holder or undone == key else undone


def by_keys_alone(
    asked: Mapping[str, Spellings], others: Iterable[Spellings], stored: Mapping[str, str]
) -> dict[str, str | None]:
    """Find each key in the one spelling that the checkpoint has. None stands for a doubt.

    Args:
        asked: The keys to find.
        others: The keys of the graph's other variables.
        stored: The checkpoint's keys, by their plain spelling where a side file gives that.
    """
    keys = set(stored.values())
    found = [
        {key: stored.get(ways.plain) for key, ways in asked.items()},
        {key: ways.live if ways.live in keys else None for key, ways in asked.items()},
        {key: _as_quantized(ways.former, keys) for key, ways in asked.items()},
    ]
    whole = [kind for kind, names in enumerate(found) if all(names.values())] or range(len(found))
    graph = [*asked.values(), *others]

    @functools.lru_cache(maxsize=None)
    def in_doubt(kind: int) -> set[str]:
        is_all = set(found[kind].values()) == keys
        return set() if is_all else _in_doubt({ways[kind] for ways in graph}, keys)

    def answer(key: str) -> str | None:
        options = {found[kind][key]: kind for kind in reversed(whole) if found[kind][key]}
        if len(options) != 1:
            return None
        ((name, kind),) = options.items()
        is_plain = name == found[0][key] or asked[key][kind] == asked[key].plain
        return name if is_plain or name not in in_doubt(kind) else None

    return {key: answer(key) for key in asked}


def _in_doubt(live: set[str], stored: set[str]) -> set[str]:
    """Return the keys whose numbers may have shifted. Ours shift where TensorFlow's do not."""
    # Slots and the likes of `beta1_power` say nothing of the model.
    names = {key for key in stored if "/.ATTRIBUTES/" not in key}  # Objects have both.
    extra = (key for key in names - live if "/" in key or key.startswith(DEFAULT_NAME))
    is_same_model = all(primary_of(key, stored) for key in extra)
    siblings = grouped((re.sub(r"(_\d+)+(?=[/:]|$)", "", key), key) for key in live | stored)
    shared = live & stored if is_same_model else set()
    shifted = (keys for keys in siblings.values() if len(keys) > 1 and not shared.issuperset(keys))
    return {key for keys in shifted for key in keys}


def _as_quantized(key: str, stored: Collection[str]) -> str | None:
    """The first release stored the ranges of `tf.contrib.quantize` under the decorators' scopes."""
    if "_quant/" not in key or key in stored:
        return key if key in stored else None
    within_scopes = re.compile("(.+/)?" + "/(.+/)?".join(map(re.escape, key.split("/"))))
    found = list(filter(within_scopes.fullmatch, stored))
    return found[0] if len(found) == 1 else None
