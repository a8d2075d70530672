"""Wrappers that `inspect` takes for the same kind of function as the one they wrap."""

from __future__ import annotations

import functools
import inspect
import types
from typing import Any, Callable, Generator

from .calls import Invocation
from .options import ATTRIBUTE, Decoration
from .running import run


def wrap(decoration: Decoration) -> Callable[..., Any]:
    function = decoration.function
    if inspect.isasyncgenfunction(function):
        wrapper = _async_generator()
    elif inspect.iscoroutinefunction(function):
        wrapper = _coroutine()
    elif inspect.isgeneratorfunction(function):
        wrapper = _generator()
        if function.__code__.co_flags & inspect.CO_ITERABLE_COROUTINE:
            wrapper = types.coroutine(wrapper)
    else:
        wrapper = _function()
    functools.update_wrapper(wrapper, function)
    # An attribute, not a closure: a notebook's autoreload then updates old references too.
    setattr(wrapper, ATTRIBUTE, decoration)
    if inspect.isfunction(function) and not _only_forwards(function):
        # getfullargspec, which Estimator and Keras use, does not follow __wrapped__.
        wrapper.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
    return wrapper


def decoration_of(function: Any) -> Decoration | None:
    """The decoration, if `function` is one of these wrappers itself."""
    is_ours = inspect.isfunction(function) and function.__code__.co_filename == _FILE
    return getattr(function, ATTRIBUTE, None) if is_ours else None


def _only_forwards(function: Any) -> bool:
    code = function.__code__
    return hasattr(function, "__wrapped__") and bool(code.co_flags & inspect.CO_VARARGS)


def _function() -> Callable[..., Any]:
    def decorated(*args: Any, **kwargs: Any) -> Any:
        decoration = decorated._visualizable  # type: ignore[attr-defined]
        return run(decoration, decoration.function, args, kwargs)

    return decorated


def _generator() -> Callable[..., Any]:
    def decorated(*args: Any, **kwargs: Any) -> Any:
        decoration = getattr(decorated, ATTRIBUTE)
        steps = decoration.function(*args, **kwargs)
        return (yield from _resume(decoration, steps, Invocation(args, kwargs)))

    return decorated


def _coroutine() -> Callable[..., Any]:
    async def decorated(*args: Any, **kwargs: Any) -> Any:
        decoration = getattr(decorated, ATTRIBUTE)
        steps = decoration.function(*args, **kwargs)
        return await _resume(decoration, steps, Invocation(args, kwargs))

    return decorated


def _async_generator() -> Callable[..., Any]:
    async def decorated(*args: Any, **kwargs: Any) -> Any:
        decoration = getattr(decorated, ATTRIBUTE)
        items, invocation = decoration.function(*args, **kwargs), Invocation(args, kwargs)
        step = items.asend(None)
        while True:
            try:
                item = await _resume(decoration, step, invocation)
            except StopAsyncIteration:
                return
            try:
                step = items.asend((yield item))
            except GeneratorExit:
                await _resume(decoration, items.aclose(), invocation)
                raise
            except BaseException as error:
                step = items.athrow(error)

    return decorated


@types.coroutine
def _resume(decoration: Decoration, steps: Any, invocation: Invocation) -> Generator[Any, Any, Any]:
    """Like `yield from steps`, but the call counts as running only while `steps` does."""
    method, value = steps.send, None
    while True:
        try:
            item = run(decoration, method, (value,), {}, invocation)
        except StopIteration as stop:
            return stop.value
        try:
            method, value = steps.send, (yield item)
        except GeneratorExit:
            run(decoration, steps.close, (), {}, invocation)
            raise
        except BaseException as error:
            method, value = steps.throw, error


_FILE = _function.__code__.co_filename
