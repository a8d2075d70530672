"""The decorators `vfun` and `vclass`."""

from __future__ import annotations

import contextlib
import copy
import functools
import inspect
import re
import sysconfig
import types
from dataclasses import replace
from typing import Any, Callable, TypeVar, overload

from visualizable._base.errors import ArgumentError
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
def vfun(
    function: F | None = None, *, scope: str | None = None, variables: bool = True
) -> F | Callable[[F], F]:
    """Name the ops that a function makes after its variables, inside a scope for each call.

    >>> import tensorflow.compat.v1 as tf
    >>> from visualizable import vfun
    >>> @vfun
    ... def layer(x):
    ...     hidden = tf.tanh(x)
    ...     return hidden
    >>> with tf.Graph().as_default():
    ...     layer(layer(tf.ones([2]))).op.name
    'layer_1/hidden'

    Args:
        function: What to decorate. It is left as it was; a wrapper is returned.
        scope: The name of the scope. By default, the function's.
        variables: With False, a `tf.Variable` keeps its name, and so its checkpoint key.

    Returns:
        The wrapper or, without `function`, a decorator that has these options.

    Raises:
        ArgumentError: If `function` is no function, or `scope` is no name that TensorFlow accepts.
    """
    _check_options(scope, variables)
    if function is None:
        return functools.partial(vfun, scope=scope, variables=variables)
    if inspect.isclass(function):
        raise ArgumentError(
            f"vfun takes a function, but {function.__name__} is a class: use vclass."
        )

    def change(old: Decoration) -> Decoration:
        # Without its class, a method is known only by a name that no function has.
        takes_self = old.takes_self or old.name in ("__init__", "__call__")
        renames = variables and old.variables
        return replace(old, scope=scope or old.scope, takes_self=takes_self, variables=renames)

    decorated: F | None = _decorate(function, change)
    if decorated is None:
        raise ArgumentError(
            f"vfun takes a function, not {_describe(function)}. Write @vfun or "
            '@vfun(scope="name") above a def; for an object, put @vclass above its class.'
        )
    return decorated


@overload
def vclass(cls: C, *, scope: str | None = None, variables: bool = True) -> C: ...
@overload
def vclass(*, scope: str | None = None, variables: bool = True) -> Callable[[C], C]: ...
def vclass(
    cls: C | None = None, *, scope: str | None = None, variables: bool = True
) -> C | Callable[[C], C]:
    """Apply `vfun` to the methods that a class defines, with one scope for each instance.

    >>> import tensorflow.compat.v1 as tf
    >>> from visualizable import vclass
    >>> @vclass
    ... class Policy:
    ...     def act(self, x):
    ...         action = tf.tanh(x)
    ...         return action
    >>> with tf.Graph().as_default():
    ...     Policy().act(tf.ones([2])).op.name
    'Policy/act/action'

    Args:
        cls: What to decorate. It is changed in place, and returned.
        scope: The name of the scope. By default, that of the variable which decorated code
            assigns the instance to, or else the class's.
        variables: With False, a `tf.Variable` keeps its name, and so its checkpoint key.

    Returns:
        The class or, without `cls`, a decorator that has these options.

    Raises:
        ArgumentError: If `cls` is no class, or `scope` is no name that TensorFlow accepts.
    """
    _check_options(scope, variables)
    if cls is None:
        return functools.partial(vclass, scope=scope, variables=variables)
    if not inspect.isclass(cls):
        raise ArgumentError(
            f"vclass takes a class, not {_describe(cls)}. Write @vclass or "
            '@vclass(scope="name") above a class; for a function, use vfun.'
        )

    def change(old: Decoration, name: str, takes_self: bool) -> Decoration:
        return replace(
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
        copied = copy.copy(thing)
        copied.func = inner(thing.func)
        return copied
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
        if getattr(thing, "__code__", None) is manager(inner).__code__:
            return functools.wraps(thing)(manager(inner(thing.__wrapped__)))
    if not (callable(thing) and inspect.isfunction(inspect.unwrap(thing))):
        return None
    wrapper = wrap(change(Decoration(thing, getattr(thing, "__name__", "<lambda>"))))
    if not inspect.isfunction(thing):  # The wrappers of `lru_cache` and its like have methods.
        for name in dir(type(thing)):
            if not name.startswith("_"):
                setattr(wrapper, name, getattr(thing, name))
    return wrapper


def _is_method(name: str, member: object) -> bool:
    """Tell whether a member is a method that the class's author, or a dataclass, wrote."""
    if name.startswith("__") and name.endswith("__") and name[2:-2] not in _SPECIAL:
        return False
    function = getattr(member, "__func__", member) if _is_descriptor(member) else None
    file = function.__code__.co_filename if inspect.isfunction(function) else ""
    inherited = file.startswith(_STANDARD_LIBRARY) and "-packages" not in file
    return function is not None and not (inherited and not hasattr(function, "__wrapped__"))


def _is_descriptor(member: object) -> bool:
    return hasattr(type(member), "__get__") and not inspect.ismethod(member)


def _check_options(scope: object, variables: object) -> None:
    if scope is not None and not isinstance(scope, str):
        raise ArgumentError(f"scope must be a string or None, not {_describe(scope)}.")
    if scope is not None and not _SCOPE.fullmatch(scope):
        raise ArgumentError(
            f"scope={scope!r} is not a name that TensorFlow accepts: start with a letter or "
            "digit, and go on with those or any of _ . - /"
        )
    if not isinstance(variables, bool):
        raise ArgumentError(f"variables must be True or False, not {_describe(variables)}.")


def _describe(thing: object) -> str:
    return f"the string {thing!r}" if isinstance(thing, str) else f"a {type(thing).__name__}"
