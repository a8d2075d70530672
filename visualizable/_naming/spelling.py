"""Python names as legal op names. Variables' names are checkpoint keys, so this must not change."""

from __future__ import annotations

import functools
import re
import unicodedata

_LEGAL = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.\-]*")
_GREEK = re.compile(r"GREEK (SMALL|CAPITAL) LETTER (?:FINAL )?([A-Z]+)")
_NUMBER = re.compile(r"_\d+$")
# Letters that Unicode does not decompose.
_LATIN = dict(zip("ßæÆœŒøØđĐłŁþÞı", "ss ae AE oe OE o O d D l L th Th i".split()))


@functools.lru_cache(maxsize=4096)
def spell(name: str) -> str:
    """`_hidden` -> `hidden`, `größe` -> `grosse`, `σ` -> `sigma`, `权重` -> `u6743_u91cd`."""
    if _LEGAL.fullmatch(name):
        return name
    if name.startswith("__"):
        name = name.rstrip("_")
    letters = (c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    spelled = re.sub(r"_? +_?", "_", "".join(map(_spell_letter, letters)).strip())
    return spelled.lstrip("_.-") or "unnamed"


def stem(name: str) -> str:
    """A name without TensorFlow's `_1`."""
    return _NUMBER.sub("", name) if name[-1:].isdigit() else name


def _spell_letter(letter: str) -> str:
    """Spaces stand for the breaks between words."""
    if letter.isascii():
        return letter if letter.isalnum() or letter in "_.-" else " "
    if letter in _LATIN:
        return _LATIN[letter]
    greek = _GREEK.fullmatch(unicodedata.name(letter, ""))
    if greek:
        word = greek.group(2).replace("LAMDA", "LAMBDA")
        return f" {word.lower() if greek.group(1) == 'SMALL' else word.title()} "
    return f" u{ord(letter):04x} "
