"""Hooks that notice which graphs one thread builds in.

TensorFlow's stack of default graphs is thread-local, so shadowing two of its methods on the
instance affects one thread, costs two dictionary writes, and leaves nothing behind.
"""

from __future__ import annotations

import contextlib
import sys
from types import FrameType
from typing import Callable

from visualizable._base.patches import Patch, Reach
from visualizable._tensorflow.live import frames
from visualizable._tensorflow.private import STACK, context
from visualizable._tensorflow.types import Graph

_REPEATERS = set(
    map(id, (frames.APPLY_OP, frames.ENTER_SCOPE, frames.INIT_SCOPE, frames.ASK_IF_EAGER))
)
NOTHING = contextlib.nullcontext()
_STACK_TYPE = type(STACK)
_METHODS = ("get_default", "get_controller")
_OWN_STACK: Patch[None] = Patch(
    Reach.THREAD,
    "`get_default` and `get_controller` of that thread's default-graph stack",
    "They last for the outermost decorated call.",
)


def watcher(
    mark: str, unmarked: Callable[[Graph], None], entering: Callable[[Graph], None]
) -> Callable[[], bool]:
    """Return a function that starts watching its thread, or returns False if that has begun.

    Until `stop_watching`, `unmarked` gets each graph in use that lacks the attribute `mark`, and
    `entering` gets each function graph as it becomes the default.
    """

    def get_default() -> Graph:
        graphs = STACK.stack
        graph: Graph = graphs[-1] if graphs else _STACK_TYPE.get_default(STACK)
        if not hasattr(graph, mark):
            unmarked(graph)
        return graph

    def get_controller(default: Graph) -> object:
        if not hasattr(default, mark):
            unmarked(default)
        graphs = STACK.stack
        if graphs and graphs[-1] is default:
            if is_needless_entry(sys._getframe(2)):
                return NOTHING
        elif default._building_function and default not in graphs:
            entering(default)
        return _STACK_TYPE.get_controller(STACK, default)

    replacements = dict(zip(_METHODS, (get_default, get_controller)))

    def start_watching() -> bool:
        shadows = STACK.__dict__
        if "get_default" in shadows:
            return False
        _OWN_STACK.shadow(shadows, replacements)
        return True

    return start_watching


def stop_watching() -> None:
    _OWN_STACK.unshadow(STACK.__dict__, _METHODS)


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
