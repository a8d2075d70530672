"""The kernels of eager ops, from TensorFlow's profiler, which runs while some steps do."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable, ContextManager, Iterator, NamedTuple

import tensorflow.compat.v2 as tf

from visualizable._base import patches
from visualizable._base.patches import Edits
from visualizable._base.walks import grouped
from visualizable._tensorflow import private

from . import function_traces
from .function_traces import PICOSECONDS, NodeCall

_MARK = "visualizable_op"


class Kernel(NamedTuple):
    """One run of an eager op's kernel, or of a function, without the dispatch around it."""

    type: str  # For a function this is its name.
    seconds: float
    nodes: list[NodeCall]  # These began while a function ran, in any thread.


class Window:
    """One run of the profiler. It ends early if the program starts a profiler of its own.

    Attributes:
        marks: How many times the capture has heard of an op in it.
        has_gpu: Whether a GPU was traced. This is known once the kernels have been read.
    """

    def __init__(self, stop: Callable[[], bytes]) -> None:
        self.marks, self.has_gpu, self.is_open = 0, False, True
        self._stop, self._recorded = stop, b""
        self._kernels: dict[int, list[Kernel]] | None = None
        self._patches = contextlib.ExitStack()
        self._patches.enter_context(_GIVING_WAY.applied(self))

    def mark(self, serial: int) -> ContextManager[object]:
        """Return the context in which the capture hears of the op that has just run."""
        self.marks += 1
        mark: ContextManager[object] = tf.profiler.experimental.Trace(_MARK, serial=serial)
        return mark

    def close(self) -> None:
        """Stop the profiler, if it still runs."""
        if self.is_open:
            self.is_open = False
            self._patches.close()
            self._recorded = self._stop()

    def kernels_before(self, serial: int) -> list[Kernel]:
        """List what ran between a mark and the one before it in its thread."""
        if self._kernels is None:
            self.close()
            events, on_gpus = function_traces.events_in(self._recorded)
            self._kernels, self._recorded = dict(_by_mark(events)), b""
            self.has_gpu = bool(on_gpus)
        return self._kernels.get(serial, [])


def _by_mark(events: list[Any]) -> Iterator[tuple[int, list[Kernel]]]:
    nodes = list(function_traces.calls_in(events))
    for own in grouped((event.resource_id, event) for event in events).values():
        kernels: list[Kernel] = []
        executing, busy_until = None, 0
        for event in own:
            start, end = event.timestamp_ps, event.timestamp_ps + event.duration_ps
            if start < busy_until:  # What runs while the capture works is not the program's.
                continue
            if event.name == _MARK:
                yield int(event.args["serial"]), kernels
                kernels, busy_until = [], end
            elif event.name == "EagerExecute":
                executing = event.args
            elif event.name == "EagerKernelExecute" and executing is not None:
                inner = nodes if executing.get("is_func") == "1" else ()
                inside = [node for node in inner if start <= node.start <= end]
                kernels.append(Kernel(executing["eager_op"], (end - start) / PICOSECONDS, inside))


@patches.declare(
    "The making of a `ProfilerSession`, which first stops ours, since only one can run",
    "It lasts while a profile traces eager steps.",
)
def _GIVING_WAY(edits: Edits[Window]) -> None:
    def giving_way(real: Callable[[], object]) -> Callable[[], object]:
        @functools.wraps(real, updated=())
        def ProfilerSession() -> object:
            for window in edits.users:
                window.close()
            return real()

        return ProfilerSession

    edits.wrap(private.profiler, "ProfilerSession", giving_way)
