"""What a decorator knows about one function. Travels with it through pickle."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from types import CodeType
from typing import Any, Callable

ATTRIBUTE = "_visualizable"
# These put their ops directly in the instance's scope.
_DIRECT_METHODS = {"__init__", "__post_init__", "build", "__call__", "call"}


@dataclass(frozen=True)
class Decoration:
    function: Callable[..., Any]
    name: str
    scope: str | None = None
    variables: bool = True
    takes_self: bool = False
    class_name: str | None = None  # set by vclass
    class_scope: str | None = None

    @property
    def code(self) -> CodeType | None:
        """The code whose statements are named, beneath any other decorators."""
        return getattr(inspect.unwrap(self.function), "__code__", None)


def is_direct(method: str) -> bool:
    return method in _DIRECT_METHODS


def decoration_within(function: Any) -> Decoration | None:
    """The decoration of `function`, or of a function that it wraps."""
    return getattr(function, ATTRIBUTE, None)
