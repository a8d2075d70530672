"""The edited statements that no finding shows, such as a hyperparameter's."""

from __future__ import annotations

import ast
import os
from typing import Callable, Hashable, Iterable, Iterator, NamedTuple, Optional, Sequence, Tuple

from visualizable._base.text import cite
from visualizable._graph.view.facts import Facts, Frame
from visualizable._graph.view.log.paths import digest_of
from visualizable._source.display.blanking import blanked
from visualizable._source.display.one_line import node_on_one_line
from visualizable._source.syntax import UNREADABLE, parse, string_value
from visualizable._tools.diff.graphs.pairing.statement_keys import (
    differ,
    local_names,
    without_local_names,
)
from visualizable._tools.diff.groups import aligned, paired_files, shared_groups
from visualizable._tools.diff.report.report import Section


class _SourceStatement(NamedTuple):
    frame: Frame
    lines: tuple[tuple[str, int], ...]  # A compound statement has only those of its header.
    key: str
    outline: str  # This is the key with all strings blanked, since each side keeps other ones.
    setting: str | None  # This is its target, if it is like `width = 256`.


_Pair = Tuple[Optional[_SourceStatement], Optional[_SourceStatement]]


def other_edits(before: Facts, after: Facts, findings: Sequence[Section]) -> Iterator[Section]:
    """Yield each statement that differs in more than names, in the files that both sides hold."""
    shown = _lines_of(one.before for one in findings), _lines_of(one.after for one in findings)
    for old_file, new_file in paired_files(before.sources, after.sources):
        texts = before.sources[old_file], after.sources[new_file]
        if texts[0] == texts[1]:
            continue
        try:
            olds, news = map(_statements, (old_file, new_file), texts)
        except UNREADABLE:  # A log may hold syntax that this Python does not know.
            continue
        for pair in _differing(olds, news):
            if all(lines.isdisjoint(one.lines) for one, lines in zip(pair, shown) if one):
                old, new = (statement.frame if statement else None for statement in pair)
                frame = new or old
                assert frame is not None
                yield Section(cite(frame.file, frame.line), old, new, ())


def unseen_edits(before: Facts, after: Facts) -> Iterator[str]:
    """Say which edited files a side holds without their strings, where an edit would not show."""
    for old, new in paired_files(before.sources, after.sources):
        is_blanked = old in before.digests or new in after.digests
        if is_blanked and _digest(before, old) != _digest(after, new):
            name = os.path.basename(new)
            yield f"Not compared: the strings that a log leaves out of the edited {name}."


def _digest(facts: Facts, file: str) -> str:
    return facts.digests.get(file) or digest_of(facts.sources[file])


def _lines_of(frames: Iterable[Frame | None]) -> set[tuple[str, int]]:
    return {(frame.file, frame.line) for frame in frames if frame}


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
        lines = tuple((file, line) for line in range(node.lineno, max(last, node.lineno) + 1))
        has_strings = "'" in code or '"' in code
        outline = blanked(code, lambda literal: False) if has_strings else code
        key, outline = map(without_local_names, (code, outline))
        frame = Frame(file, node.lineno, "", code)
        found.append(_SourceStatement(frame, lines, key, outline, _setting_of(node)))
    return sorted(found, key=lambda statement: statement.frame.line)


def _setting_of(node: ast.stmt) -> str | None:
    """Return the target of a statement that reads no variable, and so has only that to go by."""
    if not isinstance(node, (ast.Assign, ast.AnnAssign)) or node.value is None:
        return None
    target = node.targets[0] if isinstance(node, ast.Assign) else node.target
    return None if local_names(node.value) else ast.dump(target)


def _differing(olds: list[_SourceStatement], news: list[_SourceStatement]) -> list[_Pair]:
    """Pair the statements that stand in each other's place. One that only moved is no edit."""
    # `width = 128` is not `size = 128` under another name, if both sides have a `width`.
    lasting = {old.setting for old in olds} & {new.setting for new in news}

    def name(statement: _SourceStatement) -> str | None:
        return statement.setting if statement.setting in lasting else None

    def is_edit(old: _SourceStatement | None, new: _SourceStatement | None) -> bool:
        return not (old and new) or (old.key != new.key and differ(old.frame.code, new.frame.code))

    in_place = aligned(olds, news, lambda one: (name(one), one.outline))
    pairs = [
        (old, new)
        for old, new in in_place
        if is_edit(old, new) or (old and new and name(old) != name(new))
    ]
    pairs = _joined(_joined(pairs, lambda one: (name(one), one.key)), name)
    return [pair for pair in pairs if is_edit(*pair)]


def _joined(pairs: list[_Pair], key: Callable[[_SourceStatement], Hashable]) -> list[_Pair]:
    """Take the statements that share a key from their partners, and pair them with each other."""
    olds, news = [old for old, _ in pairs if old], [new for _, new in pairs if new]
    groups = shared_groups(olds, news, key)
    earlier = {new: old for both in groups for old, new in zip(*both)}
    taken = set(earlier.values())
    joined: list[_Pair] = []
    for old, new in pairs:
        left = None if old in taken else old
        joined += [(left, None), (earlier[new], new)] if new in earlier else [(left, new)]
    return [pair for pair in joined if any(pair)]
