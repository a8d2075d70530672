"""The edited statements that no finding shows, such as a hyperparameter's."""

from __future__ import annotations

import ast
import os
from typing import Iterator, NamedTuple, Sequence

from visualizable._base.text import cite
from visualizable._graph.view.facts import Facts, Frame
from visualizable._graph.view.log.paths import digest_of
from visualizable._source.display.blanking import blanked
from visualizable._source.display.one_line import node_on_one_line
from visualizable._source.syntax import UNREADABLE, parse, string_value
from visualizable._tools.diff.graphs.pairing.statement_keys import differ, without_local_names
from visualizable._tools.diff.groups import aligned, paired_files
from visualizable._tools.diff.report.report import Section


class _SourceStatement(NamedTuple):
    frame: Frame
    lines: range  # A compound statement has only those of its header.
    key: str
    outline: str  # This is the key with all strings blanked, since each side keeps other ones.


def other_edits(before: Facts, after: Facts, findings: Sequence[Section]) -> Iterator[Section]:
    """Yield each statement that differs in more than names, in the files that both sides hold."""
    shown = [
        {(frame.file, frame.line) for frame in frames if frame}
        for frames in ([one.before for one in findings], [one.after for one in findings])
    ]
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
                yield Section(cite(frame.file, frame.line), old, new, ())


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


def _is_among(statement: _SourceStatement | None, places: set[tuple[str, int]]) -> bool:
    lines = statement.lines if statement else ()
    return any((statement and statement.frame.file, line) in places for line in lines)


def _statements(file: str, text: str) -> list[_SourceStatement]:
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
        has_strings = "'" in code or '"' in code
        outline = blanked(code, lambda literal: False) if has_strings else code
        keys = map(without_local_names, (code, outline))
        found.append(_SourceStatement(Frame(file, node.lineno, "", code), lines, *keys))
    return sorted(found, key=lambda statement: statement.frame.line)


def _differing(
    olds: list[_SourceStatement], news: list[_SourceStatement]
) -> Iterator[tuple[_SourceStatement | None, _SourceStatement | None]]:
    """Pair the statements that stand in each other's place. One that only moved is no edit."""
    kept = {old.key for old in olds} & {new.key for new in news}
    outlines = [[statement.outline for statement in side] for side in (olds, news)]
    for first, second in aligned(*outlines):
        old, new = None if first is None else olds[first], None if second is None else news[second]
        is_new = any(one and one.key not in kept for one in (old, new))
        if is_new and (not (old and new) or differ(old.frame.code, new.frame.code)):
            yield old, new
