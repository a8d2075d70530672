"""Keeps what is known about the instances of tracked classes, and stores nothing on them."""

from __future__ import annotations

import contextlib
import inspect
import weakref
from types import CodeType, FunctionType
from typing import Mapping

from visualizable._tensorflow.live import objects


class Instance:
    """Stands for one object, without keeping it alive."""

    def __init__(self, thing: object) -> None:
        self.class_name = type(thing).__name__
        self.identity = id(thing)
        self.variable: str | None = None  # Decorated code assigned the object to this name.
        self.recorded_as: str | None = None  # Recorded code assigned the object to this name.
        self.opens_own_scope = objects.opens_own_scope(type(thing))
        self._type = id(type(thing))
        self._reference: weakref.ref[object] | None = None

    def thing(self) -> object:
        """Return the object, or None if it is gone or allows no weak reference."""
        return self._reference() if self._reference else None

    def own_scope_name(self) -> str | None:
        """Return the name of the scope that the object opens by itself, if it opens one."""
        return objects.own_scope_name(self.thing() if self.opens_own_scope else None)


# An object that allows no weak reference is known by its address until its `__init__` runs again.
_instances: dict[int, Instance] = {}


def instance_of(thing: object, new: bool = False) -> Instance:
    """Return the `Instance` for an object. `new` says that the object is being initialised."""
    key = id(thing)
    known = _instances.get(key)
    if known is not None and known._type == id(type(thing)) and (known._reference or not new):
        return known
    instance = _instances[key] = Instance(thing)
    with contextlib.suppress(TypeError):
        instance._reference = weakref.ref(thing, lambda _, table=_instances: table.pop(key, None))  # type: ignore[misc]
    return instance


def self_in(code: CodeType, local: Mapping[str, object]) -> object:
    """Return the object whose method runs with these variables, whatever the method calls it."""
    if not code.co_argcount:
        return None
    thing = local.get(code.co_varnames[0])
    if code.co_varnames[0] == "self":
        return thing
    for base in type(thing).__mro__:
        method = vars(base).get(code.co_name)
        if isinstance(method, FunctionType):
            # AutoGraph converts equal code once, and so may stand for another class's copy.
            if getattr(inspect.unwrap(method), "__code__", None) == code:
                return thing
    return None
