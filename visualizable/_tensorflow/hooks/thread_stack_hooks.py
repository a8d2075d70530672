"""These hooks notice which graphs one thread builds in, for as long as they are asked to.

TensorFlow's stack of default graphs is thread-local, so shadowing two of its methods on the
instance affects one thread, costs two dictionary writes, and leaves nothing behind.
"""

from __future__ import annotations

import contextlib
import sys
from types import FrameType
from typing import Any, Callable

from visualizable._tensorflow.live import frames
from visualizable._tensorflow.private import STACK, context

_REPEATERS = set(
    map(id, (frames.APPLY_OP, frames.ENTER_SCOPE, frames.INIT_SCOPE, frames.ASK_IF_EAGER))
)
NOTHING = contextlib.nullcontext()
_STACK_TYPE = type(STACK)


def watcher(
    mark: str, unmarked: Callable[[Any], None], entering: Callable[[Any], None]
) -> Callable[[], bool]:
    """Return a function that starts watching its thread, or returns False if that has begun.

    Until `stop_watching`, `unmarked` gets each graph in use that lacks the attribute `mark`, and
    `entering` gets each function graph as it becomes the default.
    """

    def get_default() -> Any:
        graphs = STACK.stack
        graph = graphs[-1] if graphs else _STACK_TYPE.get_default(STACK)
        if not hasattr(graph, mark):
            unmarked(graph)
        return graph

    def get_controller(default: Any) -> Any:
        if not hasattr(default, mark):
            unmarked(default)
        graphs = STACK.stack
        if graphs and graphs[-1] is default:
            if is_needless_entry(sys._getframe(2)):
                return NOTHING
        elif default._building_function and default not in graphs:
            entering(default)
        return _STACK_TYPE.get_controller(STACK, default)

    def start_watching() -> bool:
        shadows = STACK.__dict__
        if "get_default" in shadows:
            return False
        shadows["get_default"], shadows["get_controller"] = get_default, get_controller
        return True

    return start_watching


def stop_watching() -> None:
    shadows = STACK.__dict__
    del shadows["get_default"], shadows["get_controller"]


def is_watching() -> bool:
    return "get_default" in STACK.__dict__


def is_needless_entry(frame: FrameType) -> bool:
    """Tell whether `frame` only makes the default graph the default again, as each op does.

    Skipping that pays for much of what the hooks cost.
    """
    return id(frame.f_code) in _REPEATERS and not context.executing_eagerly()


def tracing_function() -> bool:
    """Tell whether a `tf.function` is being traced, even where `init_scope` has left its graph."""
    return any(graph.building_function for graph in STACK.stack)
