"""Pickles that name only the package itself, so that no move or rename inside it breaks them.

Each name that is given here is stored data. It must stay an attribute of the package: a public
one, or a private one in the table of `_moved.py`.
"""

from __future__ import annotations

import copyreg
import sys
from typing import Any, Callable, TypeVar

F = TypeVar("F", bound=Callable[..., object])
_PACKAGE = __name__.partition(".")[0]


def pickled_as(name: str) -> Callable[[F], F]:
    """Have a function, or each instance of a class, pickled by way of `visualizable.<name>`.

    A class keeps its own `__module__`, by which `inspect` finds its source.
    """

    def reduce(value: Any) -> tuple[Any, ...]:
        if isinstance(value, tuple):
            return new, (name, *value)
        arguments = value.args if isinstance(value, BaseException) else ()
        return new, (name, *arguments), vars(value)

    def register(thing: F) -> F:
        if isinstance(thing, type):
            copyreg.pickle(thing, reduce)
        else:
            thing.__module__, thing.__qualname__ = _PACKAGE, name
        return thing

    return register


@pickled_as("_new")
def new(name: str, *arguments: object) -> object:
    """Make an object of a stored class. Pickle then gives it its attributes."""
    cls = getattr(sys.modules[_PACKAGE], name)
    return cls.__new__(cls, *arguments)
