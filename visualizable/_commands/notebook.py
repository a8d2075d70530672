"""`%load_ext visualizable`: one record that lasts from cell to cell."""

from __future__ import annotations

import contextlib
import sys
import warnings
from types import FrameType
from typing import Any

from visualizable._base.errors import VisualizableError, VisualizableWarning
from visualizable._base.patches import after_import
from visualizable._source.compiled.frame_locals import with_callers
from visualizable._source.include import Include
from visualizable._tensorflow.installation import require_supported

_records: dict[object, contextlib.ExitStack] = {}  # by shell


def load(shell: Any) -> None:
    """Record a shell's cells from its import of TensorFlow, which a cell may have to prepare."""
    if shell not in _records:
        record = _records[shell] = contextlib.ExitStack()
        after_import("tensorflow", lambda: _begin(shell, record))


def unload(shell: Any) -> None:
    """Stop recording. What has been recorded keeps its names and lines."""
    if shell in _records:
        _records.pop(shell).close()


def _begin(shell: Any, record: contextlib.ExitStack) -> None:
    if _records.get(shell) is not record:  # It was unloaded before TensorFlow came.
        return
    try:
        require_supported()
    except VisualizableError as error:  # This must not fail the user's import.
        return warnings.warn(f"Nothing is recorded: {error}", VisualizableWarning, stacklevel=1)
    from visualizable._naming.record.record import RecordBlock

    block = RecordBlock(Include(own_code=True), keeps_tensors=True)
    record.enter_context(block.active(_starter(), hides_callers=True))
    # This reads what a cell's last statement assigned, and lets go of that cell's frames.
    shell.events.register("post_execute", block.settle)
    record.callback(shell.events.unregister, "post_execute", block.settle)


def _starter() -> FrameType | None:
    """Return the frame that started the shell, such as a function that embeds it."""
    starter = None
    for frame in with_callers(sys._getframe()):
        if str(frame.f_globals.get("__name__")).startswith("IPython."):
            starter = frame.f_back
    return starter
