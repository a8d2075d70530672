"""The patches through which each thread's capture hears of ops, constants, scopes and tapes.

A thread is followed from when it begins to listen itself, or else from its first tape.
"""

from __future__ import annotations

import contextlib
import functools
import sys
from typing import Any, Callable, ContextManager, Iterator

import tensorflow.compat.v1 as tf

from visualizable._base import patches
from visualizable._base.patches import Edits, Patch, Reach
from visualizable._tensorflow import private
from visualizable._tensorflow.live import frames

from .capture import Capture
from .eager_listeners import EagerListener, Want

Function = Callable[..., Any]
# The key is the id of a thread's list of callbacks, which the threads of its replicas share.
_captures: dict[int, tuple[Capture, list[object]]] = {}
_CALLBACK: Patch[Capture] = Patch(
    Reach.THREAD,
    "An op callback",
    "It lasts while a `record` block is open, or while `run` or a watch needs an eager step.",
)


def can_capture() -> bool:
    """Say whether this TensorFlow has all that the capture of eager code needs."""
    return not (private.MISSING or private.MISSING_FOR_EAGER)


@contextlib.contextmanager
def following(listener: EagerListener) -> Iterator[None]:
    """Capture eager code for a listener while the context is open, if `can_capture`."""
    if not can_capture():
        yield
        return
    try:
        with _TAPES.applied(listener):
            _own_capture().refresh()
            try:
                yield
            finally:
                finish(listener)
    finally:
        for key, (capture, _) in list(_captures.items()):
            capture.refresh()
            if not _TAPES.users:
                _captures.pop(key, None)


def finish(listener: EagerListener) -> None:
    """Tell a listener of the steps that have not ended by themselves, in all threads."""
    for capture, _ in list(_captures.values()):
        capture.finish(listener)


def current() -> Capture | None:
    """Return the capture of the calling thread, or None if that is not followed."""
    found = _captures.get(id(private.context.context().op_callbacks)) if _captures else None
    return found[0] if found else None


def unheard() -> ContextManager[None]:
    """Capture nothing that this thread runs while the context is open."""
    capture = current()
    return capture.unheard() if capture else contextlib.nullcontext()


def _own_capture() -> Capture:
    callbacks = private.context.context().op_callbacks
    if id(callbacks) not in _captures:
        for key, (ended, _) in list(_captures.items()):
            if not ended.thread.is_alive():
                _captures.pop(key, None)
                ended.close()
        capture = Capture(lambda: _TAPES.users, functools.partial(_hooks, callbacks))
        _captures[id(callbacks)] = capture, callbacks
    return _captures[id(callbacks)][0]


def _hooks(callbacks: list[object], capture: Capture, wants: Want) -> contextlib.ExitStack:
    """Apply the patches for what a capture wants. The last such stack is closed after this."""
    with contextlib.ExitStack() as stack:
        if wants:
            stack.enter_context(_OPS.applied(capture))
            stack.enter_context(_CALLBACK.applied(capture))
        if Want.NAMES in wants:
            stack.enter_context(_NAMES.applied(capture))
        # TensorFlow may be going through this very list, and skips an item if one is removed.
        if wants and capture not in callbacks:
            callbacks.append(capture)
        elif not wants and capture in callbacks:
            callbacks.remove(capture)
        return stack.pop_all()


@patches.declare(
    "`GradientTape`'s ways to begin and end its recording",
    "They last while any `record` block or watch is open, and for all of `run`.",
)
def _TAPES(edits: Edits[EagerListener]) -> None:
    def pushing(real: Function) -> Function:
        @functools.wraps(real)
        def _push_tape(tape: object) -> None:
            if edits.users and not private.STACK.stack and private.context.executing_eagerly():
                # The tape of a `py_function` runs in one of TensorFlow's own threads.
                is_users = current() or frames.users_line(sys._getframe()) is not None
                capture = _own_capture() if is_users else None
                if capture is not None and not capture.is_deaf:
                    capture.enter_tape(sys._getframe(1))
                    setattr(tape, _HEARD_BY, capture)
            real(tape)

        return _push_tape

    def popping(real: Function) -> Function:
        @functools.wraps(real)
        def _pop_tape(tape: object) -> None:
            real(tape)
            capture = vars(tape).pop(_HEARD_BY, None)
            if capture is not None:
                capture.exit_tape()

        return _pop_tape

    edits.wrap(tf.GradientTape, "_push_tape", pushing)
    edits.wrap(tf.GradientTape, "_pop_tape", popping)


_HEARD_BY = "_visualizable_capture"


@patches.declare(
    "`imperative_grad`, and the two switches by which TensorFlow calls op callbacks",
    "They last while any thread has that callback.",
)
def _OPS(edits: Edits[Capture]) -> None:
    def differentiating(real: Function) -> Function:
        @functools.wraps(real)
        def imperative_grad(tape: Any, target: Any, sources: Any, *args: Any, **more: Any) -> Any:
            capture = current()
            if capture is None or not capture.wants or capture.is_deaf:
                return real(tape, target, sources, *args, **more)
            with capture.differentiating(target, sources):
                return real(tape, target, sources, *args, **more)

        return imperative_grad

    def only_for_others(real: Function) -> Function:
        @functools.wraps(real)
        def should_invoke_op_callbacks() -> bool:  # Only the building of a graph asks this.
            callbacks = private.context.context().op_callbacks
            return any(type(one) is not Capture for one in callbacks) and bool(real())

        return should_invoke_op_callbacks

    edits.wrap(private.imperative_grad, "imperative_grad", differentiating)
    edits.wrap(private.op_callbacks, "should_invoke_op_callbacks", only_for_others)
    edits.enter(_executing_with_callbacks())


@contextlib.contextmanager
def _executing_with_callbacks() -> Iterator[None]:
    """Do what `add_op_callback` does for all threads, which its removal would undo for all."""
    execute = private.execute
    was_direct, execute.execute = (
        execute.execute is execute.quick_execute,
        execute.execute_with_callbacks,
    )
    try:
        yield
    finally:
        others = [one for one in private.context.context().op_callbacks if type(one) is not Capture]
        if was_direct and not others:
            execute.execute = execute.quick_execute


class _SkippedScope:
    """A name scope that only a graph would open. As in eager code, it gives None."""

    def __init__(self, capture: Capture, name: str | None, default: str | None) -> None:
        self._capture, self._name, self._default = capture, name, default

    def __enter__(self) -> None:
        self._capture.enter_scope(self._name, self._default, sys._getframe(1), gives_path=False)

    def __exit__(self, *error: object) -> None:
        self._capture.exit_scope()


@patches.declare(
    "`ops.name_scope`, the context's `scope_name` and the making of eager constants",
    "They last while eager ops are named.",
)
def _NAMES(edits: Edits[Capture]) -> None:
    def listening() -> Capture | None:
        capture = current()
        return capture if capture in edits.users and not (capture and capture.is_deaf) else None

    def opening(real: Function) -> Function:
        @functools.wraps(real)
        def name_scope(name: Any, default_name: Any = None, *args: Any, **kwargs: Any) -> object:
            scope = real(name, default_name, *args, **kwargs)
            capture = listening() if type(scope) is private.SkippedScope else None
            return scope if capture is None else _SkippedScope(capture, name, default_name)

        return name_scope

    def noticing(real: property) -> property:
        def name_scope(context: object, path: str) -> None:
            real.__set__(context, path)
            capture, frame = listening(), sys._getframe(1)
            if capture is not None and frame.f_code.co_name == "__enter__":
                capture.enter_scope(frame.f_locals["name"], None, frame, gives_path=True)
            elif capture is not None:
                capture.exit_scope()

        return real.setter(name_scope)

    def converting(real: Function) -> Function:
        @functools.wraps(real)
        def make_constant(context: object, value: object, *args: object) -> object:
            capture, frame = listening(), sys._getframe(1)
            if capture is None or isinstance(value, private.EagerTensor):
                return real(context, value, *args)
            with capture.unheard():  # A constant with a shape takes ops that a graph has not.
                tensor = real(context, value, *args)
            capture.made_constant(tensor, value, frame.f_locals.get("name"), frame.f_back or frame)
            return tensor

        return make_constant

    edits.wrap(private.ops, "name_scope", opening)
    edits.wrap(private.Context, "scope_name", noticing)
    edits.wrap(private.constant_op, "_constant_eager_impl", converting)
