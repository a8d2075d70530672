"""The tree of planned names, and the table that numbers them."""

from __future__ import annotations

import enum
from typing import Container, Iterable, Iterator

from visualizable._base.walks import walk

from .spelling import stem


class Kind(enum.Enum):
    """Says where the name of a planned scope comes from."""

    REQUESTED = enum.auto()  # TensorFlow or the user asked for this name.
    FIXED = enum.auto()  # The name is a whole path that must not move, such as a checkpoint key.
    ASSIGNED = enum.auto()  # The name is that of the Python variable which receives the op.
    CALL = enum.auto()  # The scope stands for a function call or an instance.
    RECURSION = enum.auto()  # The scope stands for a call inside a call of the same function.
    LAYER = enum.auto()  # The scope stands for one call of a Keras layer.
    SHARED = enum.auto()  # The scope stands for a module that also opens it by itself.


class Scope:
    """Stands for a planned name: of an op, of a scope around ops, or of both.

    It takes no name from the table until an op needs it, so a call that makes no op leaves no
    trace.

    Attributes:
        original: The whole path in the plain program, which is kept if `asked_in` has not moved.
        asked_in: The original path of the scope that was open when the name was asked for.
        gives_way: Whether to take a number, because something later wants the bare name.
        path: The name of the op, once the table has given one.
        interior: The prefix of what lies inside, once the table has given one.
    """

    __slots__ = ("parent", "name", "kind", "original", "asked_in", "gives_way", "path", "interior")

    def __init__(
        self,
        parent: Scope | None,
        name: str,
        kind: Kind,
        original: str | None = None,
        asked_in: str = "",
        gives_way: bool = False,
    ) -> None:
        self.parent = parent
        self.name = name
        self.kind = kind
        self.original = original
        self.asked_in = asked_in
        self.gives_way = gives_way
        self.path: str | None = None
        self.interior: str | None = None


def fixed(path: str) -> Scope:
    """Plan a whole path that never moves."""
    return Scope(None, path, Kind.FIXED, path)


def join(prefix: str, name: str) -> str:
    return f"{prefix}/{name}" if prefix and name else prefix or name


def last_part(path: str) -> str:
    return path.rpartition("/")[2]


def nearest_path(path: str, among: Container[str]) -> str:
    """Return the innermost of `path` and its scopes that is `among` some, or "" if none is."""
    while path and path not in among:
        path = path.rpartition("/")[0]
    return path


class NameTable:
    """Hands out paths with TensorFlow's numbering, which ignores case.

    Args:
        in_use: How often each path, in lower case, has been asked for.
        off_limits: The original names of renamed ops, which must keep their meaning.
        merges: Whether a scope that has not moved keeps its name even if that is in use.
    """

    def __init__(
        self, in_use: dict[str, int], off_limits: Container[str] = (), merges: bool = True
    ) -> None:
        self._merges = merges
        self._in_use = in_use
        self._off_limits = off_limits

    def copy(self) -> NameTable:
        """Return a table that goes on from this one, and leaves it as it is."""
        return NameTable(dict(self._in_use), self._off_limits, self._merges)

    def path(self, scope: Scope) -> str:
        """Return the name of the op that `scope` stands for."""
        if scope.path is None:
            prefix = self.interior(scope.parent)
            kept = scope.original if prefix == scope.asked_in else None
            if kept is not None and (self._merges or kept.lower() not in self._in_use or not kept):
                scope.path = self.reserve(kept)
            else:
                scope.path = self._allocate(scope, prefix)
        return scope.path

    def interior(self, scope: Scope | None) -> str:
        """Return the prefix of what lies inside `scope`."""
        waiting = []
        while scope is not None and scope.interior is None:
            waiting.append(scope)
            scope = scope.parent
        prefix = (scope and scope.interior) or ""
        for scope in reversed(waiting):
            prefix = scope.interior = prefix if _repeats(scope, prefix) else self.path(scope)
        return prefix

    def unique(self, path: str, taken: bool = False) -> str:
        """Take `path`, with a number after it if it is in use or is said to be `taken`."""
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
        """Take `path` as it is, even if it is in use."""
        self._in_use.setdefault(path.lower(), 1)
        return path

    def share(self, path: str) -> None:
        """Let a function's scope have the name of the variable that it made."""
        self._in_use.pop(path.lower(), None)

    def _allocate(self, scope: Scope, prefix: str) -> str:
        """Take a new name for a scope that has moved, or that the plain program lacks."""
        if scope.kind is Kind.SHARED:
            return join(prefix, scope.name)
        head, _, rest = scope.name.partition("/")
        name = rest if rest and stem(head) == stem(last_part(prefix)) else scope.name
        path = join(prefix, name)
        if path in self._off_limits and scope.kind in (Kind.ASSIGNED, Kind.REQUESTED):
            path += "_"  # A number would give the original name of TensorFlow's next such op.
        return self.unique(path, scope.gives_way)


def _repeats(scope: Scope, prefix: str) -> bool:
    """Say whether `scope` would give the name outside it again, where the plain graph did not."""
    name = stem(scope.name)
    if name not in prefix or name != stem(last_part(prefix)):
        return False
    if scope.kind is Kind.REQUESTED:
        return name != stem(last_part(scope.asked_in))
    return scope.kind not in (Kind.FIXED, Kind.RECURSION, Kind.LAYER)


def with_outer(scopes: Iterable[Scope]) -> Iterator[Scope]:
    """Yield some scopes and all those around them, each once."""
    return walk(scopes, lambda scope: [scope.parent] if scope.parent else ())
