"""Looks into objects without running their properties, `__getattr__` or `__getitem__`."""

from __future__ import annotations

import contextlib
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any, Mapping

_WRITTEN_IN_C = (GetSetDescriptorType, MemberDescriptorType)  # A slot is one of these.


def is_a(value: object, *kinds: type) -> bool:
    """Do as `isinstance` does, but without asking the value for its `__class__`."""
    return issubclass(type(value), kinds)


def state_of(value: object) -> dict[str, Any]:
    """Return an object's own attributes, apart from its slots."""
    return dict(_own_state(value))


def _own_state(value: object) -> Mapping[str, Any]:
    """Return those without a copy, where reading them runs no code. A module has thousands."""
    for base in type(value).__mro__:
        if is_a(vars(base).get("__dict__"), *_WRITTEN_IN_C):
            with contextlib.suppress(TypeError):  # A proxy has none of its own.
                state = vars(base)["__dict__"].__get__(value)
                is_subclass = is_a(state, dict) and type(state) is not dict
                return dict(dict.items(state)) if is_subclass else state
    return {}


def definitions(value: Any, name: str) -> list[tuple[type | None, Any]]:
    """List what an attribute is on an object, and then in each class that defines it.

    Each comes with that class, or with None if it is the object's. A property stays a property.
    """
    is_class, state = is_a(value, type), _own_state(value)
    own = state.get("_member_map_", {}) if is_class else state  # An enum's members are there.
    found: list[tuple[type | None, Any]] = [(None, own[name])] if name in own else []
    for base in (value if is_class else type(value)).__mro__:
        if name in vars(base):
            member = vars(base)[name]
            if is_class or not is_a(member, *_WRITTEN_IN_C):
                found.append((base, member))
            else:
                with contextlib.suppress(AttributeError):  # The slot is empty.
                    found.insert(0, (None, member.__get__(value)))
    return found


def attribute(value: object, name: str) -> Any:
    """Return an attribute that an object holds itself, or None."""
    return next((found for base, found in definitions(value, name) if base is None), None)


def closure_of(function: Any) -> dict[str, Any]:
    """Return the variables that a function closes over, but for those that are not set yet."""
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with contextlib.suppress(ValueError):
            found[name] = cell.cell_contents
    return found


def entries_of(value: Any) -> dict[Any, Any] | None:
    """Return what a dict or a named tuple holds, or None for anything else."""
    if is_a(value, dict):
        return dict(dict.items(value))
    fields = definitions(value, "_fields") if is_a(value, tuple) else ()
    return dict(zip(fields[0][1], tuple.__iter__(value))) if fields else None


def items_of(value: Any) -> list[Any] | None:
    """Return what a list or a tuple holds, or None for anything else."""
    if is_a(value, list):
        return list(list.__iter__(value))
    return list(tuple.__iter__(value)) if is_a(value, tuple) else None
