"""This module finds the edited statements that no finding shows, such as a hyperparameter's."""

from __future__ import annotations

import ast
import os
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Iterator, NamedTuple, Sequence

from visualizable._graph.view.facts import Facts, Frame
from visualizable._graph.view.log.paths import digest_of
from visualizable._source.display.blanking import blanked
from visualizable._source.display.one_line import node_on_one_line
from visualizable._source.syntax import UNREADABLE, parse, string_value
from visualizable._tools.diff.graphs.pairing.statement_keys import differ, without_local_names
from visualizable._tools.diff.report.page_lines import paired_files
from visualizable._tools.diff.report.report import Finding, line_of


class _Statement(NamedTuple):
    frame: Frame
    lines: range  # A compound statement has only those of its header.
    key: str
    outline: str  # This is the key with all strings blanked, since each side keeps other ones.


def other_edits(before: Facts, after: Facts, findings: Sequence[Finding]) -> Iterator[Finding]:
    """Yield each statement that differs in more than names, in the files that both sides hold."""
    shown = [
        {(frame.file, frame.line) for frame in frames if frame}
        for frames in zip(*((found.before, found.after) for found in findings))
    ] or [set(), set()]
    for old_file, new_file in paired_files(before.sources, after.sources):
        texts = before.sources[old_file], after.sources[new_file]
        if texts[0] == texts[1]:
            continue
        try:
            olds, news = map(_statements, (old_file, new_file), texts)
        except UNREADABLE:  # A log may hold syntax that this Python does not know.
            continue
        for pair in _differing(olds, news):
            if not any(map(_is_among, pair, shown)):
                old, new = (statement.frame if statement else None for statement in pair)
                frame = new or old
                assert frame is not None
                yield Finding(line_of(frame), old, new, ())


def unseen_edits(before: Facts, after: Facts) -> Iterator[str]:
    """Say which edited files a side holds without their strings, where an edit would not show."""
    for files in paired_files(before.sources, after.sources):
        sides = list(zip((before, after), files))
        if any(file in facts.digests for facts, file in sides):
            old, new = (
                facts.digests.get(at) or digest_of(facts.sources[at]) for facts, at in sides
            )
            if old != new:
                name = os.path.basename(files[1])
                yield f"Not compared: the strings that a log leaves out of the edited {name}."


def _is_among(statement: _Statement | None, places: set[tuple[str, int]]) -> bool:
    lines = statement.lines if statement else ()
    return any((statement and statement.frame.file, line) in places for line in lines)


def _statements(file: str, text: str) -> list[_Statement]:
    found = []
    for node in ast.walk(parse(text)):
        if not isinstance(node, ast.stmt) or isinstance(node, (ast.Import, ast.ImportFrom)):
            continue
        if isinstance(node, ast.Expr) and string_value(node.value) is not None:
            continue
        inner = (getattr(part, "lineno", 0) for part in ast.walk(node))
        last = node.body[0].lineno - 1 if hasattr(node, "body") else max(inner)
        code = node_on_one_line(node)
        lines = range(node.lineno, max(last, node.lineno) + 1)
        keys = map(without_local_names, (code, blanked(code, lambda literal: False)))
        found.append(_Statement(Frame(file, node.lineno, "", code), lines, *keys))
    return sorted(found, key=lambda statement: statement.frame.line)


def _differing(
    olds: list[_Statement], news: list[_Statement]
) -> Iterator[tuple[_Statement | None, _Statement | None]]:
    """Pair the statements that stand in each other's place. One that only moved is no edit."""
    kept = {old.key for old in olds} & {new.key for new in news}
    outlines = [[statement.outline for statement in side] for side in (olds, news)]
    for _, start, end, first, last in SequenceMatcher(None, outlines[0], outlines[1]).get_opcodes():
        for old, new in zip_longest(olds[start:end], news[first:last]):
            is_new = any(one and one.key not in kept for one in (old, new))
            if is_new and (not (old and new) or differ(old.frame.code, new.frame.code)):
                yield old, new
