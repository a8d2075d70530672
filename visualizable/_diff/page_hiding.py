"""This module takes the strings that came from the run out of a report, for `source=False`."""

from __future__ import annotations

import re
from typing import Iterable

from .._analysis.analysis import Analysis
from .._view.sharing import Hider
from .repeated_names import pattern

_WORD = re.compile(r"[\w*](?:[\w.*\-]*[\w*])?")


class ReportHider:
    """This hides what came from either side's run, since one text may name ops of both."""

    def __init__(self, sides: Iterable[Analysis]) -> None:
        self._hiders: list[Hider] = []
        hidden: set[str] = set()
        shown: set[str] = set()
        for side in (side for side in sides if side.facts.from_run):
            self._hiders.append(Hider(side.facts))
            paths = (*side.program.by_name, *side.tree.by_path)
            for part in {part for path in paths for part in path.split("/")}:
                (shown if self._hiders[-1].name(part) == part else hidden).add(_stem(part))
        # A report says repeats once, by their names without the numbers, which a `Hider` misses.
        self._stems = {stem for stem in hidden - shown if any(map(str.isalpha, stem))}

    def text(self, text: str) -> str:
        """Return a text or a name with a neutral word in place of each that came from the run."""
        for hider in self._hiders:
            text = hider.text(text)
        return _WORD.sub(self._word, text) if self._stems else text

    def _word(self, match: re.Match[str]) -> str:
        return "item_*" if _stem(match.group()) in self._stems else match.group()


def _stem(word: str) -> str:
    return pattern(word.replace("*", "0")).strip(".-")
