"""The thin layer that every decorated call passes through."""

from __future__ import annotations

import os
import sys
from typing import Callable

from visualizable._base.pickling import pickled_as
from visualizable._naming.checkpoints import keeper, reader_hooks
from visualizable._naming.core.faults import can_name
from visualizable._naming.core.tracking.calls import Invocation
from visualizable._naming.core.tracking.decoration import Decoration
from visualizable._naming.core.tracking.notable_code import runs_decorated
from visualizable._tensorflow.hooks import name_request_hooks, thread_stack_hooks
from visualizable._tensorflow.live import autograph
from visualizable._tensorflow.private import MISSING
from visualizable._tensorflow.types import Graph

from . import live_names, thread_state


def _attach(graph: Graph) -> None:
    """Take on a graph that decorated code builds in. Without names, restores still find values."""
    if os.environ.get("VISUALIZABLE_DISABLE", "0") in ("", "0"):
        live_names.attach(graph)
    else:
        setattr(graph, name_request_hooks.MARK, None)
    keeper.attach(graph)


_start_watching = thread_stack_hooks.watcher(
    name_request_hooks.MARK, _attach, live_names.begin_function
)
_stop_watching = thread_stack_hooks.stop_watching
_AUTOGRAPH = frozenset(map(id, autograph.UNCONVERTED_CALLERS))
_THREAD = thread_state.THREAD
_getframe = sys._getframe

if not MISSING:  # A wrapper from a pickle imports this module, and no decorator.
    reader_hooks.install()


@pickled_as("_run")
def run(
    decoration: Decoration,
    function: Callable[..., object] | None,
    args: tuple[object, ...],
    kwargs: dict[str, object],
    invocation: Invocation | None = None,
) -> object:
    """Call `function`, by default the decorated one.

    The tracker finds this frame on the stack and reads its arguments. Pickled wrappers call this,
    so its parameters must stay.
    """
    if function is None:
        function = decoration.function
        try:
            if id(_getframe(2).f_code) in _AUTOGRAPH:
                function = autograph.converting(function, _getframe(2))
        except ValueError:  # The wrapper is the first frame of its thread.
            pass
    if MISSING and not can_name():  # Only a wrapper from a pickle gets this far then.
        return function(*args, **kwargs)
    identity = object()  # noqa: F841  (A variable's origin tells calls apart by this.)
    if not _start_watching():
        if decoration.name == "__init__" and args:
            thread_state.name_instance(args[0], _getframe(1))
        try:
            return function(*args, **kwargs)
        finally:
            if _THREAD.tracker is not None:
                _THREAD.tracker.dispatched(_getframe())
    try:
        return function(*args, **kwargs)
    finally:
        _stop_watching()
        if _THREAD.tracker is not None:
            _THREAD.tracker.close()
            _THREAD.tracker = None


runs_decorated(run.__code__)
