"""What a decorator knows about one function."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from types import CodeType
from typing import Any, Callable

from visualizable._base.pickling import pickled_as
from visualizable._source.passive import closure_of

ATTRIBUTE = "_visualizable"
SETUP_METHODS = {"__init__", "__post_init__", "build"}
# These put their ops directly in the instance's scope.
DIRECT_METHODS = {*SETUP_METHODS, "__call__", "call"}


@pickled_as("_Decoration")
@dataclass(frozen=True)
class Decoration:
    """Describes one decorated function. Pickles store these fields, so they must stay."""

    function: Callable[..., object]
    name: str
    scope: str | None = None
    variables: bool = True
    takes_self: bool = False
    class_name: str | None = None  # Only `vclass` sets this and the next field.
    class_scope: str | None = None

    @property
    def code(self) -> CodeType | None:
        """Return the code whose statements give the names, beneath any other decorators."""
        function = self.function
        if hasattr(function, "__wrapped__"):
            function = inspect.unwrap(function)
        if self.class_name is not None and getattr(function, "__name__", None) != self.name:
            function = _method_within(function, self.name, depth=4) or function
        return getattr(function, "__code__", None)


def _method_within(function: Any, name: str, depth: int) -> Any:
    """Find a method in its wrapper's closure, as Sonnet wraps without `functools.wraps`."""
    function = inspect.unwrap(function)
    if getattr(function, "__name__", None) == name:
        return function
    if depth and getattr(function, "__closure__", None):
        for inner in filter(inspect.isfunction, closure_of(function).values()):
            found = _method_within(inner, name, depth - 1)
            if found is not None:
                return found
    return None


def decoration_within(function: object) -> Decoration | None:
    """Return the decoration of `function`, or of a function that it wraps."""
    return getattr(function, ATTRIBUTE, None)
