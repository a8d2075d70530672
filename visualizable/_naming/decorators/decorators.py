"""This module defines the decorators `vfun` and `vclass`."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
import inspect
import re
import sysconfig
import types
from typing import Any, Callable, TypeVar, overload

from visualizable._naming.core.faults import can_name
from visualizable._naming.core.tracking.decoration import Decoration
from visualizable._tensorflow.live import objects

from .thread_state import note_wiring
from .wrappers import decoration_of, wrap

F = TypeVar("F")
C = TypeVar("C", bound=type)
Change = Callable[[Decoration], Decoration]

_SCOPE = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_.\-]*(/[A-Za-z0-9_.\-]+)*")
_STANDARD_LIBRARY = sysconfig.get_paths()["stdlib"]
# These special methods build graphs. Python calls the others at times of its own choosing.
_OPERATORS = "add sub mul matmul truediv floordiv mod pow and or xor".split()
_SPECIAL = {
    *"init post_init call enter exit iter next getitem neg abs invert".split(),
    *(side + operator for operator in _OPERATORS for side in ("", "r", "i")),
}


@overload
def vfun(function: F, *, scope: str | None = None, variables: bool = True) -> F: ...
@overload
def vfun(*, scope: str | None = None, variables: bool = True) -> Callable[[F], F]: ...
def vfun(function: Any = None, *, scope: str | None = None, variables: bool = True) -> Any:
    """Name the ops that a function makes after its variables, inside a scope for each call.

    Args:
        function: What to decorate. It is left as it was; a wrapper is returned.
        scope: The name of the scope. By default, the function's.
        variables: With False, a `tf.Variable` keeps its name, and so its checkpoint key.
    """
    _check_options(scope, variables)
    if function is None:
        return functools.partial(vfun, scope=scope, variables=variables)
    if inspect.isclass(function):
        raise TypeError(f"vfun takes a function, but {function.__name__} is a class: use vclass.")

    def change(old: Decoration) -> Decoration:
        # Without its class, a method is known only by a name that no function has.
        takes_self = old.takes_self or old.name in ("__init__", "__call__")
        new = dataclasses.replace(old, scope=scope or old.scope, takes_self=takes_self)
        return dataclasses.replace(new, variables=variables and old.variables)

    decorated = _decorate(function, change)
    if decorated is None:
        raise TypeError(
            f"vfun takes a function, not {_describe(function)}. Write @vfun or "
            '@vfun(scope="name") above a def; for an object, put @vclass above its class.'
        )
    return decorated


@overload
def vclass(cls: C, *, scope: str | None = None, variables: bool = True) -> C: ...
@overload
def vclass(*, scope: str | None = None, variables: bool = True) -> Callable[[C], C]: ...
def vclass(cls: Any = None, *, scope: str | None = None, variables: bool = True) -> Any:
    """Apply `vfun` to the methods that a class defines, with one scope for each instance.

    Args:
        cls: What to decorate. It is changed in place, and returned.
        scope: The name of the scope. By default, that of the variable which decorated code
            assigns the instance to, or else the class's.
        variables: With False, a `tf.Variable` keeps its name, and so its checkpoint key.
    """
    _check_options(scope, variables)
    if cls is None:
        return functools.partial(vclass, scope=scope, variables=variables)
    if not inspect.isclass(cls):
        raise TypeError(
            f"vclass takes a class, not {_describe(cls)}. Write @vclass or "
            '@vclass(scope="name") above a class; for a function, use vfun.'
        )

    def change(old: Decoration, name: str, takes_self: bool) -> Decoration:
        return dataclasses.replace(
            old,
            name=name.replace(f"_{cls.__name__.lstrip('_')}__", "__"),
            variables=variables and old.variables,
            takes_self=takes_self,
            class_name=cls.__name__,
            class_scope=scope or old.class_scope,
        )

    for name, member in list(vars(cls).items()):
        if inspect.isclass(member):
            if member.__qualname__ == f"{cls.__qualname__}.{name}":
                vclass(member, variables=variables)
        elif _is_method(name, member):
            takes_self = not isinstance(member, (staticmethod, classmethod))
            change_member = functools.partial(change, name=name, takes_self=takes_self)
            decorated = _decorate(member, change_member)
            if decorated is not None:
                type.__setattr__(cls, name, decorated)
    return cls


def _decorate(thing: Any, change: Change) -> Any:
    """Return a copy of `thing` whose function is wrapped, or None if it holds no function."""

    def inner(function: Any) -> Any:
        return _decorate(function, change) or function

    if callable(thing) and not can_name():
        return thing
    note_wiring()
    known = decoration_of(thing)
    if known is not None:
        return wrap(change(known))
    if isinstance(thing, (staticmethod, classmethod)):
        return type(thing)(inner(thing.__func__))
    if isinstance(thing, property):
        return thing.getter(inner(thing.fget)).setter(inner(thing.fset)).deleter(inner(thing.fdel))
    if type(thing).__name__ == "cached_property":
        twin = copy.copy(thing)
        twin.func = inner(thing.func)
        return twin
    if isinstance(thing, functools.partial):
        partial = functools.partial(inner(thing.func), *thing.args, **thing.keywords)
        partial.__dict__.update(thing.__dict__)
        return partial
    if inspect.ismethod(thing):
        return types.MethodType(inner(thing.__func__), thing.__self__)
    if objects.held_function(thing) is not None:
        return objects.holding(thing, inner(objects.held_function(thing)))
    for manager in (contextlib.contextmanager, contextlib.asynccontextmanager):
        # A context manager's body runs after the call has returned, so the wrapper goes beneath.
        if getattr(thing, "__code__", None) is manager(_no_function).__code__:
            return functools.wraps(thing)(manager(inner(thing.__wrapped__)))
    if not (callable(thing) and inspect.isfunction(inspect.unwrap(thing))):
        return None
    wrapper = wrap(change(Decoration(thing, getattr(thing, "__name__", "<lambda>"))))
    if not inspect.isfunction(thing):  # The wrappers of `lru_cache` and its like have methods.
        for name in dir(type(thing)):
            if not name.startswith("_"):
                setattr(wrapper, name, getattr(thing, name))
    return wrapper


def _no_function() -> Any:
    """Do nothing. Decorating this function shows the code of a decorator's wrapper."""


def _is_method(name: str, member: Any) -> bool:
    """Tell whether a member is a method that the class's author, or a dataclass, wrote."""
    if name.startswith("__") and name.endswith("__") and name[2:-2] not in _SPECIAL:
        return False
    function = getattr(member, "__func__", member) if _is_descriptor(member) else None
    file = function.__code__.co_filename if inspect.isfunction(function) else ""
    inherited = file.startswith(_STANDARD_LIBRARY) and "-packages" not in file
    return function is not None and not (inherited and not hasattr(function, "__wrapped__"))


def _is_descriptor(member: Any) -> bool:
    return hasattr(type(member), "__get__") and not inspect.ismethod(member)


def _check_options(scope: Any, variables: Any) -> None:
    if scope is not None and not isinstance(scope, str):
        raise TypeError(f"scope must be a string or None, not {_describe(scope)}.")
    if scope is not None and not _SCOPE.fullmatch(scope):
        raise ValueError(
            f"scope={scope!r} is not a name that TensorFlow accepts: start with a letter or "
            "digit, and go on with those or any of _ . - /"
        )
    if not isinstance(variables, bool):
        raise TypeError(f"variables must be True or False, not {_describe(variables)}.")


def _describe(thing: Any) -> str:
    return f"the string {thing!r}" if isinstance(thing, str) else f"a {type(thing).__name__}"
