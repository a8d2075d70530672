"""The variables that a module or any other object has, whether a call uses them or not."""

from __future__ import annotations

import inspect
from typing import Any, Iterator, NamedTuple

from . import graph_variables, objects, values
from .tracing import PACKAGES, python_function

_DEEPEST = 12


class Owner(NamedTuple):
    thing: Any
    name: str


class Held(NamedTuple):
    variable: Any
    owners: tuple[Owner, ...] = ()  # outermost first
    attribute: str | None = None
    is_frozen: bool = False  # tf-keras freezes a layer, and leaves its variables as they are
    of_optimizer: bool = False


def holdings(target: Any) -> dict[int, Held]:
    """By `state.identity`. A shared variable is listed where it is met first."""
    found: dict[int, Held] = {}
    target = getattr(target, "__self__", target)
    if _may_hold(target):
        owner = Owner(target, "")
        for variable in _listed(vars(target).get("optimizer")):
            found[graph_variables.identity(variable)] = Held(variable, (owner,), of_optimizer=True)
        _collect((owner,), found, set())
    return found


def names_around(target: Any) -> dict[int, str]:
    """What a function calls the variables that it closes over, by their identity."""
    function = python_function(target)
    if not inspect.isfunction(function):
        return {}
    try:
        outer = inspect.getclosurevars(inspect.unwrap(function))
    except (TypeError, ValueError):  # a cell that is not yet filled
        return {}
    members = _members({**outer.globals, **outer.nonlocals})
    return {graph_variables.identity(one): name for name, one in members if values.is_variable(one)}


def _collect(owners: tuple[Owner, ...], found: dict[int, Held], seen: set[int]) -> None:
    thing = owners[-1].thing
    seen.add(id(thing))
    members = list(_members(vars(thing)))
    listed = _listed(thing) if objects.is_module(thing) else []
    within: dict[int, Held] = {}
    for name, member in members if len(owners) < _DEEPEST else ():
        if id(member) not in seen and _may_hold(member):
            _collect((*owners, Owner(member, _own_name(member) or name)), within, seen)
    own = {id(one): (name, one) for name, one in members if values.is_variable(one)}
    frozen = set(map(id, getattr(thing, "non_trainable_weights", ()))) if listed else set()
    for attribute, variable in (*own.values(), *((None, one) for one in listed)):
        held = Held(variable, owners, attribute, id(variable) in frozen)
        within.setdefault(graph_variables.identity(variable), held)
    # A Keras model also has step counters and metrics, which it does not count as its own.
    counted = (
        set(map(graph_variables.identity, listed))
        if hasattr(type(thing), "count_params")
        else within
    )
    for identity, held in within.items():
        if identity in counted:
            found.setdefault(identity, held)


def _may_hold(thing: Any) -> bool:
    if objects.is_module(thing):
        return True
    if inspect.isroutine(thing) or inspect.isclass(thing) or inspect.ismodule(thing):
        return False
    is_theirs = any((base.__module__ or "").startswith(PACKAGES) for base in type(thing).__mro__)
    return not is_theirs and isinstance(getattr(thing, "__dict__", None), dict)


def _own_name(thing: Any) -> str | None:
    return objects.own_scope_name(thing) if objects.opens_own_scope(type(thing)) else None


def _members(attributes: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in list(attributes.items()):
        if isinstance(value, dict):
            yield from ((key, one) for key, one in value.items() if isinstance(key, str))
        elif isinstance(value, (list, tuple)):
            yield from ((f"{name}_{number}", one) for number, one in enumerate(value[:1000]))
        else:
            yield name, value


def _listed(owner: Any) -> list[Any]:
    try:
        variables = getattr(owner, "variables", ())
        return list(variables() if callable(variables) else variables)
    except ValueError:  # Keras and Sonnet object to a model that has none yet
        return []
