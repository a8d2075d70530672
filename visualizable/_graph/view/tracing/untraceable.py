"""Advice for a callable that fails only because it is traced, and so has no values to look at."""

from __future__ import annotations

import inspect
import os
import re
import traceback
from typing import Iterable, Sequence

import tensorflow.compat.v1 as tf

from visualizable._tensorflow.eager import op_hooks

_TENSOR = r"'?(Symbolic)?Tensor\b'?"
_NEEDS_VALUE = re.compile(
    rf"{_TENSOR} object (has no attribute '_?numpy'|cannot be interpreted as an integer)"
    rf"|(number|integers or slices), not {_TENSOR}|format string passed to {_TENSOR}"
    r"|Cannot convert a symbolic|not well defined for a symbolic"
    r"|only available when eager execution is enabled"
)
_ONLY_IN_GRAPHS = ("OperatorNotAllowedInGraphError", "InaccessibleTensorError")
# This refuses the branches and loops that Python can run, and a graph cannot hold.
_CONTROL_FLOW = os.path.join("autograph", "operators", "control_flow.py")


def eager_way(call: str) -> str:
    """Return the lines that view a call which runs eagerly."""
    return f"    with visualizable.record():\n        y = {call}\n    visualizable.view(y)"


def advice(errors: Sequence[BaseException], target: object, parameters: Iterable[str]) -> str:
    """Return what to add to the message for a chain of errors, or "" unless tracing caused them."""
    if not (op_hooks.can_capture() and tf.executing_eagerly() and any(map(_is_of_tracing, errors))):
        return ""
    name = getattr(target, "__name__", "f") if inspect.isroutine(target) else "model"
    arguments = (one if one.isidentifier() else "..." for one in parameters)
    call = f"{name if name.isidentifier() else 'f'}({', '.join(arguments)})"
    return f"\n\nIt cannot be traced. Run it eagerly, and view its result:\n\n{eager_way(call)}"


def _is_of_tracing(error: BaseException) -> bool:
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    is_refused = isinstance(error, (ValueError, TypeError)) and "".join(files[-1:]).endswith(
        _CONTROL_FLOW
    )
    is_known = type(error).__name__ in _ONLY_IN_GRAPHS or _NEEDS_VALUE.search(str(error))
    return bool(is_known or is_refused)
