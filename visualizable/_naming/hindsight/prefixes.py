"""The blocks that siblings' own names spell, as `conv3_block1_2_bn` does `conv3_block1`."""

from __future__ import annotations

import re
from typing import Iterable

from visualizable._base.walks import grouped
from visualizable._naming.core.spelling import stem

from .siblings import Siblings

# A block's name ends in a numbered word. The first may have a number more, as `block35_1` has.
_WORD = r"(?:[A-Za-z]+_)*?[A-Za-z]+(?:\d+[a-z]?{}|_\d+)(?=_|$)"
_FIRST_WORD, _NEXT_WORD = re.compile(_WORD.format(r"(?:_\d+(?=_))?")), re.compile(_WORD.format(""))
_LARGEST_BLOCK = 16  # A prefix that more children share is split, if their names go on to do so.


def group_by_prefix(siblings: Siblings) -> dict[str, str]:
    """Return the block of each child that has one, unless less than half of them have."""
    children = siblings.readers.keys()
    blocks: dict[str, list[str]] = {}
    for prefix, members in _by_numbered_word(children, "").items():
        blocks.update(_split(prefix, members))
    groups = _members(blocks, fewest_roles=2)
    unnumbered = _by_first_word(child for child in children if child not in groups)
    groups = {**_members(unnumbered, fewest_roles=3), **groups}
    # A block may have the name of a child only if that child is inside it.
    clashing = {child for child in children if groups.get(child) != child}
    groups = {child: block for child, block in groups.items() if block not in clashing}
    groups = _without_cycles(siblings, groups)
    is_useful = len(groups) * 2 >= len(children) and len(set(groups.values())) > 1
    return _with_own_constants(siblings, groups) if is_useful else {}


def _by_numbered_word(children: Iterable[str], prefix: str) -> dict[str, list[str]]:
    """Sort children by their names up to the first numbered word after `prefix`."""
    pattern, start = (_NEXT_WORD, len(prefix) + 1) if prefix else (_FIRST_WORD, 0)
    words = filter(None, (pattern.match(child, start) for child in children))
    return grouped((word.string[: word.end()], word.string) for word in words)


def _split(prefix: str, members: list[str]) -> dict[str, list[str]]:
    """Split a large stage, such as `conv3`, into its blocks."""
    inner = _by_numbered_word(members, prefix) if len(members) > _LARGEST_BLOCK else {}
    if len(_members(inner, fewest_roles=2)) * 4 < len(members) * 3:
        return {prefix: members}
    return {name: part for block in inner.items() for name, part in _split(*block).items()}


def _by_first_word(children: Iterable[str]) -> dict[str, list[str]]:
    """Sort children by their first word, and name each set after all the words that it shares."""
    alike = grouped((child.partition("_")[0], child) for child in children)
    blocks = {}
    for members in (alike[first] for first in alike if first.isalpha()):
        columns = list(zip(*(stem(member).split("_") for member in members)))
        count = next((at for at, words in enumerate(columns) if len(set(words)) > 1), len(columns))
        blocks["_".join(words[0] for words in columns[:count])] = members
    return blocks


def _members(blocks: dict[str, list[str]], fewest_roles: int) -> dict[str, str]:
    """Map each member to its block. A mere series, such as `dense_1` and `dense_2`, is none."""
    groups = {}
    for prefix, members in blocks.items():
        roles = {stem(member[len(prefix) :]) for member in members} - {""}
        if len(roles) >= fewest_roles:
            groups.update(dict.fromkeys(members, prefix))
    return groups


def _without_cycles(siblings: Siblings, groups: dict[str, str]) -> dict[str, str]:
    """Have a block take in the few children that lie between its members, or else give it up."""
    blocks = grouped((block, child) for child, block in groups.items())
    kept = {}
    for unit in siblings.merged(groups).units():
        tangled = [name for name in unit if name in blocks]
        if len(tangled) == 1 and len(unit) - 1 <= 2 * len(blocks[tangled[0]]):
            between = [name for name in unit if name not in blocks]
            kept.update(dict.fromkeys(blocks[tangled[0]] + between, tangled[0]))
    return kept


def _with_own_constants(siblings: Siblings, groups: dict[str, str]) -> dict[str, str]:
    """Move into a block each constant, such as `Const_3`, that only this block reads."""
    moved = dict(groups)
    computed = set().union(*siblings.readers.values())
    for child, reading in siblings.readers.items():
        homes = {groups.get(reader, "") for reader in reading}
        if stem(child) == "Const" and child not in computed and len(homes) == 1 and all(homes):
            (moved[child],) = homes
    return moved
