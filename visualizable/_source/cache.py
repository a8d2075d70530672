"""Caches of facts about code objects, which do not keep those objects alive."""

from __future__ import annotations

import weakref
from types import CodeType, FrameType
from typing import Callable, Generic, Iterator, TypeVar, cast

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., object])


class CodeTable(Generic[T]):
    """A table by identity, as code objects hash slowly and are equal across files."""

    def __init__(self) -> None:
        self.by_id: dict[int, T] = {}
        self._watchers: dict[int, weakref.ref[CodeType]] = {}

    def get(self, code: CodeType) -> T | None:
        return self.by_id.get(id(code))

    def code(self, key: int) -> CodeType | None:
        """Return the code that has an id, or None if it is gone."""
        watcher = self._watchers.get(key)
        return watcher() if watcher else None

    def put(self, code: CodeType, value: T) -> T:
        key, values, watchers = id(code), self.by_id, self._watchers

        def forget(_: object) -> None:
            values.pop(key, None)
            watchers.pop(key, None)

        watchers[key] = weakref.ref(code, forget)
        values[key] = value
        return value


def per_code(compute: Callable[[CodeType], T]) -> Callable[[CodeType], T]:
    """Remember `compute(code)` while the code lives. The result must not refer to the code."""
    table: CodeTable[T] = CodeTable()

    def cached(code: CodeType) -> T:
        try:
            return table.by_id[id(code)]
        except KeyError:
            return table.put(code, compute(code))

    return cached


def per_instruction(compute: F) -> F:
    """Remember `compute(frame, ...)` for the instruction that the frame is running."""
    table: CodeTable[dict[int, object]] = CodeTable()

    def cached(frame: FrameType, *more: object) -> object:
        try:
            return table.by_id[id(frame.f_code)][frame.f_lasti]
        except KeyError:
            known = table.get(frame.f_code) or table.put(frame.f_code, {})
        known[frame.f_lasti] = compute(frame, *more)
        return known[frame.f_lasti]

    return cast(F, cached)


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """Yield every function, lambda, comprehension and class body written inside `code`."""
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from nested_code(constant)
