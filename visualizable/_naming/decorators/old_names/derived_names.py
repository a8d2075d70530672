"""Undoes the renaming in names that are built from others: `f/y_grad`, `f/w/Adam`, `update_f/w`.

TensorFlow and user code read `op.name` and so see the new name. Putting the old one back gives
the request that the plain program would have made.
"""

from __future__ import annotations

import re
from typing import Collection, Mapping

_BREAK = re.compile(r"[/_]")


def find_embedded(name: str, originals: Mapping[str, str]) -> tuple[str, ...]:
    """Return the new names within `name`, taking the longest at each place."""
    if name.endswith("_grad") and name[:-5] in originals:
        return (name[:-5],)
    if name.startswith("update_") and name[7:] in originals:
        return (name[7:],)
    if "/" not in name:
        return ()
    breaks = [match.start() for match in _BREAK.finditer(name)]
    found, taken = [], 0
    for start in [0] + [index + 1 for index in breaks]:
        for end in reversed([*breaks, len(name)]):
            if start < taken or end <= start:
                break
            part = name[start:end]
            # A single word is too likely to match by chance, unless it leads the path.
            if part in originals and ("/" in part or (start == 0 and name[end] == "/")):
                found.append(part)
                taken = end
    return tuple(found)


def put_back(name: str, embedded: Collection[str], originals: Mapping[str, str]) -> str:
    """Return `name` with the original names in place of the new names `embedded` in it."""
    if not embedded:
        return name
    if len(embedded) == 1:
        (new,) = embedded
        return name.replace(new, originals[new], 1)
    pattern = "|".join(map(re.escape, sorted(embedded, key=len, reverse=True)))
    return re.sub(pattern, lambda match: originals[match.group()], name)
