"""The patches through which each thread's capture hears of ops, constants, scopes and tapes.

A thread is followed from when it begins to listen itself, or else from its first tape. The replicas
of a strategy count as the thread that runs them.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import threading
from typing import Any, Callable, Iterator

import tensorflow.compat.v1 as tf

from visualizable._base import patches
from visualizable._base.patches import Edits, Patch, Reach
from visualizable._tensorflow import private
from visualizable._tensorflow.live import frames, variable_objects

from . import own_work
from .capture import Capture
from .eager_listeners import EagerListener, Want
from .own_work import is_deaf
from .sources import note_variable

Function = Callable[..., Any]
# The key is the id of a thread's list of callbacks, which the threads of its replicas share.
_captures: dict[int, Capture] = {}
_lock = threading.RLock()  # Nothing waits for another lock under this one.
_CALLBACK: Patch[Capture] = Patch(
    Reach.THREAD,
    "An op callback",
    "It lasts while a `record` block is open, or while `run` or a watch needs an eager step.",
)


def can_capture() -> bool:
    """Say whether this TensorFlow has all that the capture of eager code needs."""
    return private.CAN_CAPTURE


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
        for capture in list(_captures.values()):
            capture.refresh()
        with _lock:  # Another thread may be opening a block, or entering a tape.
            unused = [] if _TAPES.users else [_captures.pop(key) for key in list(_captures)]
        for capture in unused:
            capture.close(tells=False)


def finish(listener: EagerListener) -> None:
    """Tell a listener of the steps that have not ended by themselves, in all threads."""
    # A listener may want no more once any thread has finished, so those that train come first.
    for capture in sorted(_captures.values(), key=lambda capture: not capture.trains):
        capture.finish(listener)


def current() -> Capture | None:
    """Return the capture of the calling thread, or None if that is not followed."""
    return _captures.get(id(private.context.context().op_callbacks)) if _captures else None


def _own_capture() -> Capture:
    """Return the capture of the calling thread, and close those of the threads that have ended."""
    callbacks = private.context.context().op_callbacks
    with _lock:
        dead = [key for key, capture in list(_captures.items()) if not capture.thread.is_alive()]
        ended = list(map(_captures.pop, dead))
        if id(callbacks) not in _captures:
            _captures[id(callbacks)] = Capture(lambda: _TAPES.users, callbacks, _hooks)
        own = _captures[id(callbacks)]
    for capture in ended:
        capture.close()
    return own


def _leave_other_threads() -> None:
    """Drop the captures of the threads that a forked child lacks. Its parent tells of those."""
    _lock.release()
    for key, capture in list(_captures.items()):
        if capture.thread is not threading.current_thread():
            _captures.pop(key).abandon()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_leave_other_threads
    )


def _hooks(capture: Capture, wants: Want) -> contextlib.ExitStack:
    """Apply the patches for what a capture wants. The last such stack is closed after this."""
    for other in list(_captures.values()):  # The listeners are theirs too.
        if other is not capture:
            other.wake()
    with contextlib.ExitStack() as stack:
        if wants:
            stack.enter_context(_OPS.applied(capture))
            stack.enter_context(_CALLBACK.applied(capture))
        if Want.NAMES in wants:
            stack.enter_context(_NAMES.applied(capture))
        return stack.pop_all()


def _is_eager() -> bool:
    return not is_deaf() and bool(private.context.executing_eagerly())


def _has_other_callbacks() -> bool:
    callbacks = private.context.context().op_callbacks
    return any(type(getattr(one, "__self__", None)) is not Capture for one in callbacks)


@patches.declare(
    "`GradientTape`'s ways to begin and end its recording",
    "They last while any `record` block or watch is open, and for all of `run`.",
)
def _TAPES(edits: Edits[EagerListener]) -> None:
    def pushing(real: Function) -> Function:
        @functools.wraps(real)
        def _push_tape(tape: object) -> None:
            if edits.users and _HEARD_BY not in vars(tape) and _is_eager():
                # The tape of a `py_function` runs in one of TensorFlow's own threads.
                if current() or frames.users_line(sys._getframe()) is not None:
                    capture = _own_capture()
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
    "`imperative_grad` and its filling of zeros, a tape's Jacobians, the making and the loading of "
    "a variable, and the two switches by which TensorFlow calls op callbacks",
    "They last while any thread has that callback.",
)
def _OPS(edits: Edits[Capture]) -> None:
    def differentiating(real: Function) -> Function:
        @functools.wraps(real)
        def imperative_grad(tape: Any, target: Any, sources: Any, *args: Any, **more: Any) -> Any:
            capture = current()
            if capture is None or not capture.wants or is_deaf():
                return real(tape, target, sources, *args, **more)
            with capture.differentiating(target, sources, sys._getframe(1)):
                return real(tape, target, sources, *args, **more)

        return imperative_grad

    def vectorising(real: Function) -> Function:
        @functools.wraps(real)
        def jacobian(tape: Any, *args: Any, **kwargs: Any) -> Any:  # It traces its gradients.
            capture = current()
            if capture is None or not capture.wants or not _is_eager():
                return real(tape, *args, **kwargs)
            given = {**kwargs, **dict(zip(("target", "sources"), args))}
            sources = tf.nest.flatten(given.get("sources", given.get("source")))
            handles = [getattr(variable_objects.plain(one), "_handle", one) for one in sources]
            with capture.differentiating([given.get("target")], handles, sys._getframe(1)):
                return real(tape, *args, **kwargs)

        return jacobian

    def only_for_others(real: Function) -> Function:
        @functools.wraps(real)
        def should_invoke_op_callbacks() -> bool:  # Only the building of a graph asks this.
            return _has_other_callbacks() and bool(real())

        return should_invoke_op_callbacks

    def initialising(real: Function) -> Function:
        @functools.wraps(real)
        def build_unheard(*args: Any, **kwargs: Any) -> Any:  # No graph of a step has those ops.
            with own_work.unheard():
                return real(*args, **kwargs)

        return build_unheard

    def filling(real: Function) -> Function:
        @functools.wraps(real)
        def _fast_fill(value: object, *args: Any) -> Any:
            # Zeros are cached. Unheard, they are a constant in the first step as in all others.
            with contextlib.nullcontext() if value else own_work.unheard():
                return real(value, *args)

        return _fast_fill

    def loading(real: Function) -> Function:
        @functools.wraps(real)
        def __init__(variable: Any, *args: Any, **kwargs: Any) -> None:
            real(variable, *args, **kwargs)
            if type(variable._handle) is private.EagerTensor:
                note_variable(variable)  # A loaded function lists only its trainable ones.

        return __init__

    edits.wrap(private.UninitializedVariable, "__init__", loading)
    edits.wrap(private.ResourceVariable, "_init_from_args", initialising)
    edits.wrap(private.imperative_grad, "imperative_grad", differentiating)
    edits.wrap(private.backprop, "_fast_fill", filling)
    edits.wrap(tf.GradientTape, "jacobian", vectorising)
    edits.wrap(tf.GradientTape, "batch_jacobian", vectorising)
    edits.wrap(private.op_callbacks, "should_invoke_op_callbacks", only_for_others)
    edits.enter(_executing_with_callbacks())


@contextlib.contextmanager
def _executing_with_callbacks() -> Iterator[None]:
    """Do what `add_op_callback` does for all threads, which its removal would undo for all."""
    execute = private.execute
    is_ours = execute.execute is execute.quick_execute or _has_other_callbacks()
    execute.execute = execute.execute_with_callbacks
    try:
        yield
    finally:
        if is_ours and not _has_other_callbacks():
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
        return capture if capture in edits.users and not is_deaf() else None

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
            with own_work.unheard():  # A constant with a shape takes ops that a graph has not.
                tensor = real(context, value, *args)
            capture.made_constant(tensor, value, frame.f_locals.get("name"), frame.f_back or frame)
            return tensor

        return make_constant

    edits.wrap(private.ops, "name_scope", opening)
    edits.wrap(private.Context, "scope_name", noticing)
    edits.wrap(private.constant_op, "_constant_eager_impl", converting)
