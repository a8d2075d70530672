"""This module finds the lines of source that differ, which the page marks in both versions.

The line that was edited is often not the statement that it changed, as with a default argument.
"""

from __future__ import annotations

import os
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Dict, List, Mapping

from visualizable._source.display.blanking import equally_blanked

EditedLines = Dict[str, List[int]]  # by file


def edited_lines(
    before: Mapping[str, str], after: Mapping[str, str]
) -> tuple[EditedLines, EditedLines]:
    """Given each side's text by file, list each side's lines that the other version lacks."""
    removed: EditedLines = {}
    added: EditedLines = {}
    for old_file, new_file in paired_files(before, after):
        texts = (before[old_file].split("\n"), after[new_file].split("\n"))
        removed[old_file], added[new_file] = [], []
        for _, start, end, first, last in SequenceMatcher(None, *texts).get_opcodes():
            for old, new in zip_longest(range(start, end), range(first, last)):
                lines = () if old is None or new is None else (texts[0][old], texts[1][new])
                # Each side keeps the strings that its own graph holds.
                if not lines or len(set(equally_blanked(*lines))) > 1:
                    removed[old_file] += [] if old is None else [old + 1]
                    added[new_file] += [] if new is None else [new + 1]
    return removed, added


def paired_files(before: Mapping[str, str], after: Mapping[str, str]) -> list[tuple[str, str]]:
    """Pair the files that have the same path, or else a name that no other unpaired file has."""
    unpaired: dict[str, tuple[list[str], list[str]]] = {}
    for side, files in enumerate((before.keys() - after.keys(), after.keys() - before.keys())):
        for file in sorted(files):
            unpaired.setdefault(os.path.basename(file), ([], []))[side].append(file)
    moved = [(old[0], new[0]) for old, new in unpaired.values() if len(old) == len(new) == 1]
    return [(file, file) for file in before if file in after] + moved
