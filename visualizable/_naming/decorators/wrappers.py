"""Wrappers that `inspect` takes for the same kind of function as they wrap.

cloudpickle stores a wrapper's code and the globals that it uses, so each of those is `pickled_as`.
"""

from __future__ import annotations

import functools
import inspect
import sys
import types
from typing import Any, AsyncGenerator, Callable, Generator

from visualizable._base.pickling import pickled_as
from visualizable._naming.core.tracking.calls import Invocation
from visualizable._naming.core.tracking.decoration import ATTRIBUTE, Decoration
from visualizable._source.cache import nested_code
from visualizable._tensorflow.live import frames

from .dispatch import run

# AutoGraph calls code from "<string>" as it is, and `run` then converts the function beneath.
_FILE = "<string>"
_TEMPLATE = """
def {name}({parameters}):
    return {run}({own}.{attribute}, None, ({positional}), {{{keywords}}})
"""


def wrap(decoration: Decoration) -> Callable[..., object]:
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
        wrapper = _function(function)
    functools.update_wrapper(wrapper, function)
    # The decoration is not in a closure, so that a notebook's autoreload updates old references.
    setattr(wrapper, ATTRIBUTE, decoration)
    if wrapper.__code__.co_filename != _FILE:
        wrapper.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
    elif decoration.name == "build" and sys.version_info < (3, 10) and _is_innermost(function):
        # Before 3.10, `signature` follows `__wrapped__` past a bound method and misleads Keras 3.
        del wrapper.__wrapped__  # type: ignore[attr-defined]
    return wrapper


def _is_innermost(function: object) -> bool:
    return inspect.isfunction(function) and not hasattr(function, "__wrapped__")


def decoration_of(function: object) -> Decoration | None:
    """Return the decoration of a function that is itself one of these wrappers, or else None."""
    is_ours = inspect.isfunction(function) and frames.is_ours(function.__code__)
    return getattr(function, ATTRIBUTE, None) if is_ours else None


def _function(function: Callable[..., object]) -> Callable[..., object]:
    """Return a wrapper that has the very parameters of `function`.

    `getfullargspec`, which Estimator uses, does not follow `__wrapped__`. Setting `__signature__`
    is no cure: `functools.wraps` copies it from a bound method with `self` in it, as Keras 3 does.
    """
    model = function if type(function) is types.FunctionType else _any_call
    namespace: dict[str, object] = {frames.WRAPPER_MARK: run, "__name__": __name__}
    code = _wrapper_code(model.__code__)
    wrapper = namespace["_visualizable_wrapper"] = types.FunctionType(code, namespace)
    wrapper.__defaults__, wrapper.__kwdefaults__ = model.__defaults__, model.__kwdefaults__
    return wrapper


def _any_call(*args: object, **kwargs: object) -> None:
    """Do nothing. A callable that has no code of its own borrows these parameters."""


def _wrapper_code(code: types.CodeType) -> types.CodeType:
    names = iter(code.co_varnames)
    positional = [next(names) for _ in range(code.co_argcount)]
    keyword_only = [next(names) for _ in range(code.co_kwonlyargcount)]
    star = ["*" + next(names)] if code.co_flags & inspect.CO_VARARGS else []
    stars = ["**" + next(names)] if code.co_flags & inspect.CO_VARKEYWORDS else []
    parameters = positional + (["*"] if keyword_only and not star else star) + keyword_only + stars
    if getattr(code, "co_posonlyargcount", 0):
        parameters.insert(code.co_posonlyargcount, "/")
    source = _TEMPLATE.format(
        name=code.co_name if code.co_name.isidentifier() else "decorated",
        parameters=", ".join(parameters),
        run=frames.WRAPPER_MARK,
        own="_visualizable_wrapper",
        attribute=ATTRIBUTE,
        positional="".join(name + ", " for name in positional + star),
        keywords=", ".join([f"{name!r}: {name}" for name in keyword_only] + stars),
    )
    return next(nested_code(compile(source, _FILE, "exec", dont_inherit=True)))


def _generator() -> Callable[..., object]:
    def decorated(*args: object, **kwargs: object) -> Generator[object, object, object]:
        decoration = getattr(decorated, ATTRIBUTE)
        steps = decoration.function(*args, **kwargs)
        return (yield from _resume(decoration, steps, _invocation(args, kwargs)))

    return decorated


def _coroutine() -> Callable[..., object]:
    async def decorated(*args: object, **kwargs: object) -> object:
        decoration = getattr(decorated, ATTRIBUTE)
        steps = decoration.function(*args, **kwargs)
        return await _resume(decoration, steps, _invocation(args, kwargs))

    return decorated


def _async_generator() -> Callable[..., object]:
    async def decorated(*args: object, **kwargs: object) -> AsyncGenerator[object, object]:
        decoration = getattr(decorated, ATTRIBUTE)
        items, invocation = decoration.function(*args, **kwargs), _invocation(args, kwargs)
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


@pickled_as("_Invocation")
def _invocation(args: tuple[object, ...], kwargs: dict[str, object]) -> Invocation:
    """Begin an `Invocation`. A pickled wrapper names this function, and so not the class."""
    return Invocation(args, kwargs)


@pickled_as("_resume")
@types.coroutine
def _resume(
    decoration: Decoration, steps: Any, invocation: Invocation
) -> Generator[object, object, object]:
    """Do as `yield from steps` does, but count the call as running only while `steps` runs."""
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
