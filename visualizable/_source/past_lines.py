"""The text of a traceback's lines as they ran, which the traceback does not keep."""

from __future__ import annotations

import dis
import gc
import linecache
import os
import sys
import time
from itertools import chain, starmap
from types import CodeType, FunctionType
from typing import Iterable

import executing

from visualizable._base.walks import grouped
from visualizable._source.compiled.frame_locals import with_callers

from .cache import nested_code
from .source_text import current_text, text_that_ran, texts_that_ran

_IMPORTED_AT = time.time()


class PastLines:
    """Checks a file against the code from it that is alive, in one look at all code."""

    def __init__(self) -> None:
        running = (frame.f_code for frame in with_callers(sys._getframe()))
        self._running = _by_file(running)
        self._functions: dict[str, list[CodeType]] | None = None

    def source(self, file: str, line: int, function: str) -> executing.Source | None:
        """Return the file as it was when a line of a function ran, or None if that is not known."""
        codes = _holding(self._running[file], line, function)
        codes = codes or _holding(self._alive(file), line, function)
        found = set(map(text_that_ran, codes)) if codes else {self._if_untouched(file)}
        # A module that was edited and reloaded has run in two versions, and either may be meant.
        lines = {
            source and tuple(source.lines[line - 1 : line])
            for source in (*found, *texts_that_ran(file))
        }
        return found.pop() if len(lines) == 1 else None

    def _alive(self, file: str) -> list[CodeType]:
        if self._functions is None:
            # This is one call of C code, so no other thread runs while we hold a tuple that it
            # is still building, which would crash it.
            callables = list(filter(callable, chain.from_iterable(starmap(gc.get_objects, [()]))))
            functions = (thing for thing in callables if type(thing) is FunctionType)
            self._functions = _by_file(function.__code__ for function in functions)
        return self._functions[file]

    def _if_untouched(self, file: str) -> executing.Source | None:
        """Return an unedited file, for a line whose code is gone, as an imported module's is."""
        source = current_text(file)
        if os.path.exists(file):
            is_old = os.path.getmtime(file) < _IMPORTED_AT
            return source if is_old and all(map(text_that_ran, self._alive(file))) else None
        # A notebook gives each cell's text to `linecache`, with no time, and never changes it.
        return source if linecache.cache.get(file, ())[1:2] == (None,) else None


def _by_file(codes: Iterable[CodeType]) -> dict[str, list[CodeType]]:
    return grouped((code.co_filename, code) for code in {id(code): code for code in codes}.values())


def _holding(outermost: list[CodeType], line: int, function: str) -> list[CodeType]:
    """List the code of this name that spans a line, among some code and what is written in it."""
    codes = (code for outer in outermost for code in (outer, *nested_code(outer)))
    return [
        code
        for code in codes
        if code.co_name == function
        and code.co_firstlineno <= line <= max(start or 0 for _, start in dis.findlinestarts(code))
    ]
