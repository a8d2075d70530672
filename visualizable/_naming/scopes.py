"""The tree of planned names, and the table that numbers them. Knows no TensorFlow."""

from __future__ import annotations

import enum
from typing import Container

from .spelling import stem


class Kind(enum.Enum):
    REQUESTED = enum.auto()  # TensorFlow's own name, or the user's
    FIXED = enum.auto()  # a whole path that must not move, such as a checkpoint key
    VARIABLE = enum.auto()  # named after the Python variable that receives it
    CALL = enum.auto()  # a function call or an instance
    RECURSION = enum.auto()  # a call inside a call of the same function
    SHARED = enum.auto()  # the box of a module that also opens it by itself


class Scope:
    """A planned name: of an op, of a scope around ops, or of both.

    It takes no name from the table until an op needs it, so a call that makes no op leaves no
    trace.
    """

    __slots__ = ("parent", "name", "kind", "original", "inside", "gives_way", "path", "interior")

    def __init__(
        self,
        parent: Scope | None,
        name: str,
        kind: Kind,
        original: str | None = None,
        inside: str = "",
        gives_way: bool = False,
    ) -> None:
        self.parent = parent
        self.name = name
        self.kind = kind
        self.original = original  # the whole path, kept if the scope `inside` has not moved
        self.inside = inside
        self.gives_way = gives_way  # the unnumbered name is wanted by something later
        self.path: str | None = None  # these two are set by the table
        self.interior: str | None = None


def fixed(path: str) -> Scope:
    return Scope(None, path, Kind.FIXED, path)


def join(prefix: str, name: str) -> str:
    return f"{prefix}/{name}" if prefix and name else prefix or name


def last_part(path: str) -> str:
    return path.rpartition("/")[2]


class NameTable:
    """Hands out paths with TensorFlow's numbering, which ignores case."""

    def __init__(
        self, in_use: dict[str, int], off_limits: Container[str] = (), merges: bool = True
    ) -> None:
        self._merges = merges  # a scope that has not moved keeps its name, even one already in use
        self._in_use = in_use
        self._off_limits = off_limits  # the old names of renamed ops must keep their meaning

    def path(self, scope: Scope) -> str:
        """The name of the op that `scope` stands for."""
        if scope.path is None:
            prefix = scope.parent.interior if scope.parent else ""
            if prefix is None:
                prefix = self.interior(scope.parent)
            kept = scope.original if prefix == scope.inside else None
            if kept is not None and (self._merges or kept.lower() not in self._in_use or not kept):
                scope.path = kept
                self._in_use.setdefault(kept.lower(), 1)
            else:
                scope.path = self._allocate(scope, prefix)
        return scope.path

    def interior(self, scope: Scope | None) -> str:
        """The prefix of what lies inside `scope`."""
        waiting = []
        while scope is not None and scope.interior is None:
            waiting.append(scope)
            scope = scope.parent
        prefix = (scope and scope.interior) or ""
        for scope in reversed(waiting):
            prefix = scope.interior = prefix if _repeats(scope, prefix) else self.path(scope)
        return prefix

    def unique(self, path: str, taken: bool = False) -> str:
        key = path.lower()
        count = self._in_use.get(key, 0)
        if not (count or taken):
            self._in_use[key] = 1
            return path
        number = max(count, 1)
        while f"{key}_{number}" in self._in_use or f"{path}_{number}" in self._off_limits:
            number += 1
        if count:
            self._in_use[key] = number + 1
        self._in_use[f"{key}_{number}"] = 1
        return f"{path}_{number}"

    def reserve(self, path: str) -> str:
        self._in_use.setdefault(path.lower(), 1)
        return path

    def share(self, path: str) -> None:
        """Let a function's scope have the name of the variable that it made."""
        self._in_use.pop(path.lower(), None)

    def _allocate(self, scope: Scope, prefix: str) -> str:
        if scope.kind is Kind.SHARED:
            return join(prefix, scope.name)
        head, _, rest = scope.name.partition("/")
        name = rest if rest and stem(head) == stem(last_part(prefix)) else scope.name
        path = join(prefix, name)
        if scope.kind in (Kind.VARIABLE, Kind.REQUESTED) and path in self._off_limits:
            path += "_"  # a number would be the old name of TensorFlow's next such op
        return self.unique(path, scope.gives_way)


def _repeats(scope: Scope, prefix: str) -> bool:
    """Whether `scope` would say the name outside it again, where the plain graph did not."""
    name = stem(scope.name)
    if (
        name not in prefix
        or scope.kind in (Kind.FIXED, Kind.RECURSION)
        or name != stem(last_part(prefix))
    ):
        return False
    return scope.kind is not Kind.REQUESTED or name != stem(last_part(scope.inside))
