"""The names by which a user knows a notebook's cells, since their files are made up."""

from __future__ import annotations

import linecache
import os
import re
import sys
from types import FrameType
from typing import Any

from visualizable._source.cache import CodeTable, nested_code
from visualizable._source.compiled.frame_locals import with_callers

_CELL_NAME = re.compile(r"Cell In\[\d+\]")
_NUMBERED_FILE = re.compile(r"<ipython-input-(\d+)-\w+>")
_TIMED_FILES = ("<timed exec>", "<timed eval>")

_timed: CodeTable[str] = CodeTable()


def running_shell() -> Any:
    """Return the IPython shell of this process, or None if it has none."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def is_in_kernel() -> bool:
    """Tell whether this process runs a Jupyter kernel, for a notebook or a console."""
    return hasattr(running_shell(), "kernel")


def is_cell_name(file: str) -> bool:
    """Tell whether a frame's file is a cell's name, and so no path."""
    return _CELL_NAME.fullmatch(file) is not None


def file_of(frame: FrameType) -> str:
    """Return a frame's file. All that `%time` runs has one file name, so that gets its cell's."""
    code = frame.f_code
    if code.co_filename in _TIMED_FILES and code.co_name == "<module>":
        files = (caller.f_code.co_filename for caller in with_callers(frame))
        prompt = next(filter(None, map(_prompt_of, files)), None)
        for own in (code, *nested_code(code)) if prompt else ():
            _timed.put(own, f"<timed in Cell {prompt}>")
    return _timed.get(code) or code.co_filename


class CellNames:
    """Names the cells of one view as IPython's tracebacks do, such as `Cell In[3]`."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}

    def name_of(self, file: str) -> str:
        """Return the name of the cell that was compiled as a file, or else the file."""
        if file not in self._names:
            prompt = _prompt_of(file)
            name = f"Cell {prompt}"
            # Code that a tool sends unseen has the number of the next cell.
            self._names[file] = name if prompt and name not in self._names.values() else file
        return self._names[file]


def _prompt_of(file: str) -> str | None:
    """Return the `In[3]` beside the cell that was compiled as a file, or None if none was."""
    shell, numbered = running_shell(), _NUMBERED_FILE.fullmatch(file)
    if numbered:
        return f"In[{numbered.group(1)}]"
    if hasattr(getattr(shell, "compile", None), "format_code_name"):
        label = shell.compile.format_code_name(file)
        return str(label[1]) if label else None
    if getattr(shell, "history_manager", None) is None or os.path.exists(file):
        return None
    # IPython 7 does not keep the numbers, so the cell is found by its text.
    text = "".join(linecache.getlines(file)).strip()
    inputs = shell.history_manager.get_range(raw=False)
    numbers = [number for _, number, typed in inputs if text and typed.strip() == text]
    return f"In[{numbers[-1]}]" if numbers else None
