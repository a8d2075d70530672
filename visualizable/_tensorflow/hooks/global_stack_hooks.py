"""These hooks notice every graph that any thread makes, builds in or runs, while asked to."""

from __future__ import annotations

import contextlib
import sys
from typing import Any, Callable, Iterator

from visualizable._tensorflow import private
from visualizable._tensorflow.live import frames

from . import op_creation_hooks, thread_stack_hooks


@contextlib.contextmanager
def patched(owner: type, name: str, replacement: Any) -> Iterator[None]:
    """Replace a class's attribute while the context is open."""
    original = vars(owner)[name]
    setattr(owner, name, replacement)
    try:
        yield
    finally:
        setattr(owner, name, original)


@contextlib.contextmanager
def graphs_in_use(
    used: Callable[[Any], None], entering: Callable[[Any], None], traced: Callable[[Any], None]
) -> Iterator[None]:
    """Report graphs as they are used, and function graphs as they are entered and finished."""
    stack, mark = type(private.STACK), op_creation_hooks.MARK
    get_default, get_controller = stack.get_default, stack.get_controller

    def watched_default(self: Any) -> Any:
        graphs = self.stack
        graph = graphs[-1] if graphs else get_default(self)
        if getattr(graph, mark, None) is None:
            used(graph)
        return graph

    def watched_controller(self: Any, default: Any) -> Any:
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

    with patched(stack, "get_default", watched_default):
        with patched(stack, "get_controller", watched_controller):
            for graph in private.STACK.stack:
                used(graph)
            yield


@contextlib.contextmanager
def _then(controller: Any, afterwards: Callable[[], None]) -> Iterator[Any]:
    try:
        with controller as graph:
            yield graph
    finally:
        afterwards()


def sessions_running(
    about_to_run: Callable[[Any], None],
) -> contextlib.AbstractContextManager[None]:
    """Report a session's graph before each run."""
    extend = private.BaseSession._extend_graph

    def watched_extend(self: Any) -> None:
        about_to_run(self.graph)
        extend(self)

    return patched(private.BaseSession, "_extend_graph", watched_extend)
