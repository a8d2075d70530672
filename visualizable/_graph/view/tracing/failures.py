"""The message for a call that failed on its example arguments: where, and on what shapes."""

from __future__ import annotations

import traceback
from types import FrameType
from typing import Mapping

from visualizable._base.text import cite
from visualizable._source import returns
from visualizable._source.include import Include
from visualizable._tensorflow.live import autograph, frames, value_structures
from visualizable._tensorflow.protos import structures

_NAMED_IN_MESSAGE = ("in user code", "in converted code")


def explain(error: BaseException, name: str, given: Mapping[str, object], include: Include) -> str:
    """Return the message for a failed call: its shapes, the user's innermost line and the cause."""
    text = f"{name} failed on the example arguments ({_shapes(given)})"
    for frame, line in reversed(_traceback(error)):
        conversion = autograph.conversion_of(frame.f_code)
        where = conversion.origin(frame.f_code.co_filename, line) if conversion else None
        file, line, function = where or (frame.f_code.co_filename, line, frame.f_code.co_name)
        if file in include and not frames.is_library(frame.f_code):
            held = _shapes(returns.arguments(frame.f_code, frame.f_locals))
            text += f", in {function} ({held}) at {cite(file, line, '')}"
            break
    causes = (link for link in _chain(error) if not str(link).startswith(_NAMED_IN_MESSAGE))
    cause = next(causes, error)
    return f"{text}: {type(cause).__name__}: {cause}"


def modules_behind(error: BaseException) -> set[str]:
    """Name the modules whose code was running when a call failed."""
    return {str(frame.f_globals.get("__name__")) for frame, _ in _traceback(error)}


def _traceback(error: BaseException) -> list[tuple[FrameType, int]]:
    return [step for link in _chain(error) for step in traceback.walk_tb(link.__traceback__)]


def _chain(error: BaseException) -> list[BaseException]:
    """List an error and those that were being handled when it was raised.

    AutoGraph raises its own copy of an error, and only the one that it caught has the frames.
    """
    chain = [error]
    while chain[-1].__context__ is not None and len(chain) < 10:
        chain.append(chain[-1].__context__)
    return chain


def _shapes(arguments: Mapping[str, object]) -> str:
    described = value_structures.describe(dict(arguments)) or {}
    parts = [f"{name}: {' '.join(structures.leaves(held))}" for name, held in described.items()]
    return ", ".join(parts) or "no tensors"
