"""What the worker is asked, and what it answers. Plain data, by view name."""

from __future__ import annotations

from typing import Any, NamedTuple

BEGIN, END = "visualizable: passes begin", "visualizable: passes end"  # marks in the worker's log


class Job(NamedTuple):
    graph: bytes  # a GraphDef
    config: bytes  # a ConfigProto
    fetches: list[str]  # tensors
    targets: list[str]  # ops
    inputs: list[str]  # the tensors that a run feeds
    feeds: dict[str, Any] | None  # None if it cannot be run
    variables: dict[str, Any]
    setup: list[str]

    @property
    def roots(self) -> list[str]:
        """The ops that a run is asked for."""
        return [name.partition(":")[0] for name in (*self.fetches, *self.targets)]


class Timing(NamedTuple):
    """One node, over the measured runs."""

    node: str
    seconds: float  # the median of each run's total
    bytes: int
    calls: int


class Measured(NamedTuple):
    partitions: list[bytes]  # GraphDefs
    timings: list[Timing]  # in the order in which they first started
    runs: int


class Compiled(NamedTuple):
    before: str  # HLO
    after: str


class Failed(NamedTuple):
    cause: str
