"""A frame's callers and variables, read without leaving a mark on the frame.

Before Python 3.13, `f_locals` refills one dictionary, the snapshot, which is also what `locals()`
returns and where a debugger keeps the values that are set at its prompt.
"""

from __future__ import annotations

import dis
import inspect
import sys
from types import CodeType, FrameType
from typing import Any, Iterator, Mapping

from visualizable._source.cache import per_code

from . import locals_pointer

RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_SNAPSHOT_USERS = {"locals", "vars", "exec", "eval"}
_PROMPT = "interaction"  # This method of pdb, and of the debuggers built on it, runs the prompt.
_REFILLS_ONCE = sys.version_info[:2] == (3, 11)


def read_locals(frame: FrameType, exactly: bool = False) -> Mapping[str, Any]:
    """Return a frame's variables, or none if reading them could change what the program does.

    Unless asked to look `exactly`, this takes `self.vars` and `loss.eval()` for the builtins. The
    decorators' names rest on that, and some of those names are checkpoint keys.
    """
    code = frame.f_code
    if not locals_pointer.HAS_SNAPSHOTS or not code.co_flags & inspect.CO_OPTIMIZED:
        return frame.f_locals
    if (_calls_snapshot_user if exactly else uses_snapshot)(code) or _is_behind_prompt(frame):
        return {}
    if locals_pointer.is_held(frame):
        return locals_pointer.read_aside(frame)
    snapshot = frame.f_locals
    variables = dict(snapshot)
    # A full snapshot would keep alive what the function goes on to delete.
    if frame.f_trace is None:
        snapshot.clear()
        for added in variables.keys() - _variable_names(code):
            snapshot[added] = variables.pop(added)
        if _REFILLS_ONCE:
            locals_pointer.forget_read(frame)
    return variables


def read_all_locals(frame: FrameType) -> Mapping[str, Any]:
    """Return a frame's variables, also if it may keep its snapshot, which is then left alone."""
    has_snapshot = locals_pointer.HAS_SNAPSHOTS and _calls_snapshot_user(frame.f_code)
    if has_snapshot and not _is_behind_prompt(frame):
        return locals_pointer.read_aside(frame)
    return read_locals(frame, exactly=True)


def with_callers(frame: FrameType | None) -> Iterator[FrameType]:
    """Yield a frame, and then each frame that waits for it."""
    while frame is not None:
        yield frame
        frame = frame.f_back


@per_code
def _variable_names(code: CodeType) -> frozenset[str]:
    return frozenset(code.co_varnames + code.co_cellvars + code.co_freevars)


def takes_snapshots(code: CodeType) -> bool:
    """Say whether a function may take the snapshot of any frame, such as its caller's."""
    return "f_locals" in code.co_names


@per_code
def uses_snapshot(code: CodeType) -> bool:
    """Say whether a function may keep its snapshot, as `settings = locals()` does."""
    is_function = bool(code.co_flags & inspect.CO_OPTIMIZED)
    return is_function and not _SNAPSHOT_USERS.isdisjoint(code.co_names)


@per_code
def _calls_snapshot_user(code: CodeType) -> bool:
    """Say whether a function uses such a builtin, and not just an attribute of the same name."""
    if not uses_snapshot(code):
        return False
    loads = (load for load in dis.get_instructions(code) if load.opname == "LOAD_GLOBAL")
    names = {load.argval for load in loads}
    return not _SNAPSHOT_USERS.isdisjoint(names) or any("builtin" in name for name in code.co_names)


def _is_behind_prompt(frame: FrameType) -> bool:
    """Say whether the running code was typed at a debugger's prompt, and `frame` is not its own."""
    running: FrameType | None = sys._getframe(2)
    while running is not None and running is not frame:
        if running.f_code.co_name == _PROMPT:
            return True
        running = running.f_back
    return False
