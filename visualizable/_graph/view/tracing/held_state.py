"""Whether a callable uses state that lives outside it, read without running it."""

from __future__ import annotations

import functools
import inspect
from types import FunctionType
from typing import Iterable, Iterator

import tensorflow.compat.v1 as tf

from visualizable._source.cache import nested_code
from visualizable._source.passive import closure_of, is_a
from visualizable._tensorflow.live import live_values
from visualizable._tensorflow.live.authors import is_their_module
from visualizable._tensorflow.private import Variable

_SEARCH_DEPTH = 8
_MOST_ITEMS = 100  # No more items of one container are looked at.


def holds_state(target: object) -> bool:
    """Tell whether `target` reaches modules, variables or tensors that live outside it.

    Unlike `OwnCode`, which follows each read to its end, this takes in all that might be used.
    """
    level, seen = [target], {id(target): target}
    for _ in range(_SEARCH_DEPTH):
        if any(live_values.is_layer(thing) or is_a(thing, tf.Tensor, Variable) for thing in level):
            return True
        found = {id(inner): inner for thing in level for inner in _reachable(thing)}
        level = [thing for key, thing in found.items() if key not in seen]
        seen.update(found)
    return False


def _reachable(thing: object) -> Iterator[object]:
    if inspect.isfunction(thing):
        yield from () if is_their_module(thing.__module__) else _used_by(thing)
    elif inspect.ismethod(thing):
        yield from (thing.__self__, thing.__func__)
    elif isinstance(thing, functools.partial):
        yield from (thing.func, *thing.args, *thing.keywords.values())
    elif isinstance(thing, (list, tuple, dict)):
        yield from list(thing.values() if isinstance(thing, dict) else thing)[:_MOST_ITEMS]
    elif not (inspect.ismodule(thing) or inspect.isclass(thing)):
        yield from getattr(thing, "__dict__", {}).values()
        yield inspect.getattr_static(type(thing), "__call__", None)


def _used_by(function: FunctionType) -> list[object]:
    """List what a function names, with the attributes that it names of modules and classes."""
    codes = (function.__code__, *nested_code(function.__code__))
    names = {name for code in codes for name in code.co_names}
    used = [function.__globals__[name] for name in names & function.__globals__.keys()]
    used += [*(function.__defaults__ or ()), getattr(function, "__wrapped__", None)]
    used += closure_of(function).values()
    return [*used, *_attributes(used, names)]


def _attributes(things: Iterable[object], names: set[str]) -> Iterator[object]:
    for thing in things:
        if inspect.ismodule(thing) or inspect.isclass(thing):
            members = vars(thing)
            if not is_their_module(str(members.get("__module__") or members.get("__name__"))):
                yield from (members[name] for name in names & members.keys())
