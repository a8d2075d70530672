"""A script's steps: what it fetched from a graph and what it fed, as a log stores that."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple, Sequence

_VALUE_TYPES = (bool, int, float)


class SeenTensor(NamedTuple):
    """A tensor that a step was fed, or that it took from an input pipeline."""

    dtype: str
    shape: tuple[int, ...]
    value: Any = None  # Only a scalar has one, or a list of sizes that an op takes as a shape.


class ScriptStep(NamedTuple):
    """One kind of run that a script made. All names are the live graph's."""

    fetches: tuple[str, ...]  # These are tensors, and ops that are only run.
    trains: bool
    feeds: dict[str, SeenTensor]
    batches: dict[str, SeenTensor]  # These came from iterators, queues and Python functions.
    batch_size: int | None  # This is known for some functions that read an iterator.


def renamed(step: ScriptStep, rename: Callable[[str], str]) -> ScriptStep:
    """Return a step with each name passed through `rename`."""
    feeds, batches = (
        {rename(name): seen for name, seen in tensors.items()}
        for tensors in (step.feeds, step.batches)
    )
    return step._replace(fetches=tuple(map(rename, step.fetches)), feeds=feeds, batches=batches)


def without_numbers(step: ScriptStep) -> ScriptStep:
    """Return a step without the scalars that were fed, apart from truth values."""
    feeds = {
        name: seen if seen.dtype == "bool" or seen.shape else seen._replace(value=None)
        for name, seen in step.feeds.items()
    }
    return step._replace(feeds=feeds)


def parse(rows: Sequence[Any]) -> tuple[ScriptStep, ...]:
    """Rebuild the steps from their JSON, whose types cannot be trusted."""
    return tuple(
        ScriptStep(
            tuple(map(str, fetches)),
            bool(trains),
            _tensors(feeds),
            _tensors(batches),
            None if batch_size is None else checked_size(batch_size),
        )
        for fetches, trains, feeds, batches, batch_size in rows
    )


def _tensors(rows: dict[str, Any]) -> dict[str, SeenTensor]:
    found = {}
    for name, (dtype, shape, value) in rows.items():
        sizes = tuple(map(checked_size, shape))
        items = value if isinstance(value, list) else [value]
        is_whole = sizes == ((len(items),) if isinstance(value, list) else ())
        if value is not None and not (is_whole and all(type(x) in _VALUE_TYPES for x in items)):
            raise ValueError(f"{name} cannot have been fed {value!r:.40}")
        found[name] = SeenTensor(str(dtype), sizes, value)
    return found


def checked_size(size: object) -> int:
    """Return a size from JSON, having checked that it is one."""
    if type(size) is not int or size < 0:
        raise ValueError(f"{size!r:.40} is not a size")
    return size
