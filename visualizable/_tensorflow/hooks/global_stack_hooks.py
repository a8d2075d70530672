"""Hooks that notice every graph that any thread makes or builds in."""

from __future__ import annotations

import contextlib
import sys
from typing import Any, Callable, ContextManager, Iterator

from visualizable._base import patches
from visualizable._base.patches import Edits
from visualizable._tensorflow import private
from visualizable._tensorflow.live import frames
from visualizable._tensorflow.types import Graph

from . import op_creation_hooks, thread_stack_hooks

Notice = Callable[[Graph], None]


@contextlib.contextmanager
def graphs_in_use(used: Notice, entering: Notice, traced: Notice) -> Iterator[None]:
    """Report graphs as they are used, and function graphs as they are entered and finished.

    Contexts that overlap must pass the same functions, since each op calls them directly.
    """
    with _STACK_CLASS.applied((used, entering, traced)):
        for graph in private.STACK.stack:
            used(graph)
        yield


@patches.declare(
    "`get_default` and `get_controller` of the class of the default-graph stack",
    "They last while any `record` block is open, and for all of `run`.",
)
def _STACK_CLASS(edits: Edits[tuple[Notice, Notice, Notice]]) -> None:
    stack, mark = type(private.STACK), op_creation_hooks.MARK
    get_default, get_controller = stack.get_default, stack.get_controller
    used, entering, traced = edits.users[0]

    def watched_default(self: Any) -> Graph:
        graphs = self.stack
        graph: Graph = graphs[-1] if graphs else get_default(self)
        if getattr(graph, mark, None) is None and edits.users:
            used(graph)
        return graph

    def watched_controller(self: Any, default: Graph) -> object:
        if not edits.users:
            return get_controller(self, default)
        if getattr(default, mark, None) is None:
            used(default)
        if self.stack and self.stack[-1] is default:
            if thread_stack_hooks.is_needless_entry(sys._getframe(2)):
                return thread_stack_hooks.NOTHING
        controller = get_controller(self, default)
        if not default._building_function or default in self.stack:
            return controller
        entering(default)
        is_outermost = not any(graph._building_function for graph in self.stack)
        if is_outermost and type(default) is private.FuncGraph:
            if frames.traces_function(sys._getframe(1)):
                return _then(controller, lambda: traced(default))
        return controller

    edits.set(stack, "get_default", watched_default)
    edits.set(stack, "get_controller", watched_controller)


@contextlib.contextmanager
def _then(controller: ContextManager[Graph], afterwards: Callable[[], None]) -> Iterator[Graph]:
    try:
        with controller as graph:
            yield graph
    finally:
        afterwards()
