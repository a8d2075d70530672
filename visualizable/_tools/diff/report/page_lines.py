"""The lines of source that differ, which the page marks in both versions.

The line that was edited is often not the statement that it changed, as with a default argument.
"""

from __future__ import annotations

import os
from typing import Dict, List, Mapping

from visualizable._source.display.blanking import equally_blanked
from visualizable._tools.diff.groups import aligned, sole_pairs

EditedLines = Dict[str, List[int]]  # by file


def edited_lines(
    before: Mapping[str, str], after: Mapping[str, str]
) -> tuple[EditedLines, EditedLines]:
    """Given each side's text by file, list each side's lines that the other version lacks."""
    removed: EditedLines = {}
    added: EditedLines = {}
    for old_file, new_file in paired_files(before, after):
        olds, news = before[old_file].split("\n"), after[new_file].split("\n")
        edited = [
            (old, new)
            for old, new in aligned(olds, news)
            # Each side keeps the strings that its own graph holds.
            if old is None or new is None or len(set(equally_blanked(olds[old], news[new]))) > 1
        ]
        removed[old_file] = [old + 1 for old, _ in edited if old is not None]
        added[new_file] = [new + 1 for _, new in edited if new is not None]
    return removed, added


def paired_files(before: Mapping[str, str], after: Mapping[str, str]) -> list[tuple[str, str]]:
    """Pair the files that have the same path, or else a name that no other unpaired file has."""
    unpaired = sorted(before.keys() - after.keys()), sorted(after.keys() - before.keys())
    moved = sole_pairs(*unpaired, key=os.path.basename)
    return [(file, file) for file in before if file in after] + moved
