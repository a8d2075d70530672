"""This module finds the lines of source that differ, which the page marks in both versions.

The line that was edited is often not the statement that it changed, as with a default argument.
"""

from __future__ import annotations

import os
from difflib import SequenceMatcher
from typing import Dict, List, Mapping

EditedLines = Dict[str, List[int]]  # by file


def edited_lines(
    before: Mapping[str, str], after: Mapping[str, str]
) -> tuple[EditedLines, EditedLines]:
    """Given each side's text by file, list each side's lines that the other version lacks."""
    removed: EditedLines = {}
    added: EditedLines = {}
    for old_file, new_file in paired_files(before, after):
        texts = (before[old_file].split("\n"), after[new_file].split("\n"))
        edits = [edit for edit in SequenceMatcher(None, *texts).get_opcodes() if edit[0] != "equal"]
        removed[old_file] = [at + 1 for _, start, end, _, _ in edits for at in range(start, end)]
        added[new_file] = [at + 1 for _, _, _, start, end in edits for at in range(start, end)]
    return removed, added


def paired_files(before: Mapping[str, str], after: Mapping[str, str]) -> list[tuple[str, str]]:
    """Pair the files that have the same path, or else a name that no other unpaired file has."""
    unpaired: dict[str, tuple[list[str], list[str]]] = {}
    for side, files in enumerate((before.keys() - after.keys(), after.keys() - before.keys())):
        for file in sorted(files):
            unpaired.setdefault(os.path.basename(file), ([], []))[side].append(file)
    moved = [(old[0], new[0]) for old, new in unpaired.values() if len(old) == len(new) == 1]
    return [(file, file) for file in before if file in after] + moved
