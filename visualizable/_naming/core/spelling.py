"""Spells Python names as op names. Some become checkpoint keys, so this must not change."""

from __future__ import annotations

import functools
import re
import unicodedata
from itertools import filterfalse

from visualizable._source.run_strings import RunString

_LEGAL = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.\-]*")
_GREEK = re.compile(r"GREEK (SMALL|CAPITAL) LETTER (?:FINAL )?([A-Z]+)")
_NUMBER = re.compile(r"_\d+$")
# Unicode does not decompose these letters.
_LATIN = dict(zip("ßæÆœŒøØđĐłŁþÞı", "ss ae AE oe OE o O d D l L th Th i".split()))


@functools.lru_cache(maxsize=4096, typed=True)
def spell(name: str) -> str:
    """Return a legal op name for a Python name.

    `_hidden` gives `hidden`, `größe` gives `grosse`, `σ` gives `sigma` and `权` gives `u6743`.
    """
    if _LEGAL.fullmatch(name):
        return name
    mark = RunString if isinstance(name, RunString) else str
    if name.startswith("__"):
        name = name.rstrip("_")
    letters = filterfalse(unicodedata.combining, unicodedata.normalize("NFKD", name))
    spelled = re.sub(r"_? +_?", "_", "".join(map(_spell_letter, letters)).strip())
    return mark(spelled.lstrip("_.-") or "unnamed")


def stem(name: str) -> str:
    """Return a name without the number that TensorFlow adds, such as `_1`."""
    return _NUMBER.sub("", name) if name[-1:].isdigit() else name


def _spell_letter(letter: str) -> str:
    """Spell one letter in ASCII, with spaces for the breaks between words."""
    if letter.isascii():
        return letter if letter.isalnum() or letter in "_.-" else " "
    if letter in _LATIN:
        return _LATIN[letter]
    greek = _GREEK.fullmatch(unicodedata.name(letter, ""))
    if greek:
        word = greek.group(2).replace("LAMDA", "LAMBDA")
        return f" {word.lower() if greek.group(1) == 'SMALL' else word.title()} "
    return f" u{ord(letter):04x} "
