"""The variables that an object has, whether a call uses them or not."""

from __future__ import annotations

import inspect
from typing import Any, Iterable, Iterator, NamedTuple

from visualizable._source.run_strings import RunString
from visualizable._tensorflow.live import live_values, objects, variable_objects
from visualizable._tensorflow.live.authors import derives_from_theirs
from visualizable._tensorflow.types import Variable

_DEEPEST = 12


class Owner(NamedTuple):
    thing: object
    name: str


class HeldVariable(NamedTuple):
    variable: Variable
    owners: tuple[Owner, ...] = ()  # The outermost owner comes first.
    attribute: str | None = None
    is_frozen: bool = False  # Freezing a tf-keras layer leaves its variables as they are.
    of_optimizer: bool = False


def holdings(target: object) -> dict[int, HeldVariable]:
    """Map each variable's identity to where `target` holds it. A shared one is listed once."""
    found: dict[int, HeldVariable] = {}
    target = getattr(target, "__self__", target)
    if _may_hold(target):
        owner = Owner(target, "")
        for variable in _listed(vars(target).get("optimizer")):
            held = HeldVariable(variable, (owner,), of_optimizer=True)
            found[variable_objects.identity(variable)] = held
        _collect((owner,), found, set())
    return found


def _variables(members: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Variable]]:
    return ((name, member) for name, member in members if live_values.is_variable(member))


def _collect(owners: tuple[Owner, ...], found: dict[int, HeldVariable], seen: set[int]) -> None:
    thing = owners[-1].thing
    seen.add(id(thing))
    members = list(_members(vars(thing)))
    listed = _listed(thing) if objects.is_module(thing) else []
    within: dict[int, HeldVariable] = {}
    for name, member in members if len(owners) < _DEEPEST else ():
        if id(member) not in seen and _may_hold(member):
            _collect((*owners, Owner(member, _own_name(member) or name)), within, seen)
    own = {id(variable): (name, variable) for name, variable in _variables(members)}
    frozen = set(map(id, getattr(thing, "non_trainable_weights", ()))) if listed else set()
    for attribute, variable in (*own.values(), *((None, weight) for weight in listed)):
        held = HeldVariable(variable, owners, attribute, id(variable) in frozen)
        within.setdefault(variable_objects.identity(variable), held)
    # A Keras model also has step counters and metrics, which it does not count as its own.
    is_keras = hasattr(type(thing), "count_params")
    counted = set(map(variable_objects.identity, listed)) if is_keras else within
    for identity, held in within.items():
        if identity in counted:
            is_frozen = held.is_frozen or id(held.variable) in frozen  # A whole model may be.
            found.setdefault(identity, held._replace(is_frozen=is_frozen))


def _may_hold(thing: object) -> bool:
    if objects.is_module(thing):
        return True
    if inspect.isroutine(thing) or inspect.isclass(thing) or inspect.ismodule(thing):
        return False
    return not derives_from_theirs(thing) and isinstance(getattr(thing, "__dict__", None), dict)


def _own_name(thing: object) -> str | None:
    return objects.own_scope_name(thing) if objects.opens_own_scope(type(thing)) else None


def _members(attributes: dict[str, object]) -> Iterator[tuple[str, object]]:
    for name, value in list(attributes.items()):
        if isinstance(value, dict):
            yield from ((RunString(key), one) for key, one in value.items() if isinstance(key, str))
        elif isinstance(value, (list, tuple)):
            yield from ((f"{name}_{number}", item) for number, item in enumerate(value[:1000]))
        else:
            yield name, value


def _listed(owner: object) -> list[Variable]:
    try:
        variables = getattr(owner, "variables", None)
        if variables is None:  # Standalone Keras 2 has only this name for them.
            variables = getattr(owner, "weights", ())
        listed = variables() if callable(variables) else variables
        # Keras 2 lists the table of a lookup layer as a weight, though that has no shape.
        return [variable for variable in listed if hasattr(variable, "shape")]
    except ValueError:  # Keras and Sonnet object to a model that has no variables yet.
        return []
