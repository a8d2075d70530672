"""The source of running code, where it is provably what was compiled."""

from __future__ import annotations

import ast
import contextlib
import weakref
from types import CodeType, FrameType, SimpleNamespace
from typing import Callable, Dict, List, cast

import executing
from executing.executing import Executing

from visualizable._base.quiet import filtered
from visualizable._base.walks import grouped
from visualizable._source.compiled.bytecode import spelling_by_line, wording_by_line

from .cache import CodeTable, nested_code, per_code

_NOTEBOOK_FLAGS = getattr(ast, "PyCF_ALLOW_TOP_LEVEL_AWAIT", 0)

_ByLine = Callable[[CodeType], Dict[int, List[str]]]

_versions: dict[str, dict[executing.Source, None]] = {}  # The key is the file's name.
_verdicts: CodeTable[executing.Source | None] = CodeTable()
_compiled: weakref.WeakKeyDictionary[executing.Source, dict[str, list[CodeType]]]
_compiled = weakref.WeakKeyDictionary()


def source_of(frame: FrameType) -> executing.Source | None:
    """Return a frame's parsed file, or None if it has none or it was edited since import."""
    code = frame.f_code
    if id(code) not in _verdicts.by_id:
        with filtered():  # The user saw the file's SyntaxWarnings at import.
            source = executing.Source.for_frame(frame)
            trusted = _is_trusted(source, code, spelling_by_line)
        _verdicts.put(code, source if trusted else None)
    return _verdicts.get(code)


def statements_at(frame: FrameType) -> list[ast.stmt]:
    """Return the statements on the line that a frame is running, or none without its source."""
    source = source_of(frame)
    return statements_on(source, frame.f_lineno)


def statements_on(source: executing.Source | None, line: int) -> list[ast.stmt]:
    return cast("list[ast.stmt]", list(source.statements_at_line(line))) if source else []


def running_node(frame: FrameType, offset: int | None = None) -> Executing:
    """Ask `executing` what a frame is running, or what its instruction at an offset is.

    It gets a stand-in, as it leaves what it is given in a cycle, which would keep the locals alive.
    """
    fields = ("f_code", "f_globals", "f_lineno", "f_lasti")
    stand_in = SimpleNamespace(**{field: getattr(frame, field) for field in fields})
    stand_in.f_lasti = frame.f_lasti if offset is None else offset
    return executing.Source.executing(cast(FrameType, stand_in))


def current_text(file: str) -> executing.Source:
    """Return a file as it is now, without repeating the warnings that its import gave."""
    with filtered():
        return executing.Source.for_filename(file)


@per_code
def text_that_ran(code: CodeType) -> executing.Source | None:
    """Return the version of its file that some code was compiled from, or None if none is at hand.

    This is stricter than `source_of`, whose names survive an edit of a number or an operator.
    """
    versions = [*texts_that_ran(code.co_filename), current_text(code.co_filename)]
    with filtered():  # Compiling a version warns too.
        return next((text for text in versions if _is_trusted(text, code, wording_by_line)), None)


def texts_that_ran(file: str) -> list[executing.Source]:
    """List the versions of a file that some code is known to come from, with the latest first."""
    return list(_versions.get(file, {}))[::-1]


def lines_of(node: ast.AST) -> range:
    """Return the lines that a node spans. Python 3.7 records only where its parts start."""
    starts = [part.lineno for part in ast.walk(node) if hasattr(part, "lineno")]
    return range(min(starts), (getattr(node, "end_lineno", None) or max(starts)) + 1)


def _is_trusted(source: executing.Source, code: CodeType, by_line: _ByLine) -> bool:
    """Tell whether a file compiles to some code, and if so keep it, as it may be edited later."""
    is_trusted = source.tree is not None and _compiles_to(source, code, by_line)
    if is_trusted:
        _versions.setdefault(code.co_filename, {})[source] = None
    return is_trusted


def _compiles_to(source: executing.Source, code: CodeType, by_line: _ByLine) -> bool:
    candidates = _code_by_name(source).get(code.co_name, [])
    if any(fresh == code and _line_table(fresh) == _line_table(code) for fresh in candidates):
        return True
    # pytest rewrites asserts and notebooks compile a statement at a time, so the bytecode may
    # differ while every other line still spells the same names.
    assert source.tree is not None
    asserts = (node for node in ast.walk(source.tree) if isinstance(node, ast.Assert))
    rewritten = {line for node in asserts for line in lines_of(node)}
    running = {
        line: names
        for line, names in by_line(code).items()
        if line not in rewritten and not any(name.startswith("@py") for name in names)
    }
    return any(running.items() <= by_line(fresh).items() for fresh in candidates)


def _code_by_name(source: executing.Source) -> dict[str, list[CodeType]]:
    if source not in _compiled:
        assert isinstance(source.tree, ast.Module)
        codes = []
        with contextlib.suppress(SyntaxError, ValueError):
            module = compile(source.tree, source.filename, "exec", _NOTEBOOK_FLAGS, True)
            codes = [module, *nested_code(module)]
        _compiled[source] = grouped((code.co_name, code) for code in codes)
    return _compiled[source]


def _line_table(code: CodeType) -> object:
    return getattr(code, "co_linetable", None) or getattr(code, "co_lnotab", None)
