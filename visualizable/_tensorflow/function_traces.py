"""This module times the ops of a function's call, with TensorFlow's profiler.

A process can run only one profiler, so ours runs for one call at a time, and waits for the user's.
"""

from __future__ import annotations

import importlib
import re
import sys
import threading
from typing import Any, Callable, Iterator, NamedTuple

import tensorflow.compat.v1 as tf

from . import effects, private
from .step_stats import Timing, Trace, add_call, with_kernel_times

_USERS_PROFILERS = ("tensorflow.python.profiler.profiler_v2", "tensorflow.python.eager.profiler")
_OP = re.compile(r"([^:\s]+):(\w+)")
_OUTERMOST_ITERATOR = re.compile(r"Iterator::\w+")
_EXECUTOR = "ExecutorState::Process"
_PICOSECONDS = 1e12
_lock = threading.Lock()


class _Call(NamedTuple):
    """This is one call of a node, with its times in picoseconds."""

    start: int
    end: int
    node: str
    type: str
    run: str  # This tells the function's ops from those of a dataset's function, or of a thread.


def record(run: Callable[[], None]) -> bytes | None:
    """Call `run` under the profiler, and return its events, or None if a profiler is running."""
    is_taken = any(getattr(sys.modules.get(name), "_profiler", None) for name in _USERS_PROFILERS)
    if is_taken or not _lock.acquire(blocking=False):
        run()
        return None
    try:
        stop = _start()
        try:
            run()
        finally:
            events = stop() if stop else None
    finally:
        _lock.release()
    return events


def _start() -> Callable[[], bytes] | None:
    """Start the profiler and return what stops it, or None if a profiler server has started one."""
    if not hasattr(private.profiler, "ProfilerSession"):  # This is TensorFlow 1.15.
        private.profiler.start()
        return private.profiler.stop  # type: ignore[no-any-return]
    session = private.profiler.ProfilerSession()
    try:
        session.start("", {})
    except (tf.errors.AlreadyExistsError, tf.errors.UnavailableError):
        return None
    return session.stop  # type: ignore[no-any-return]


def traces_in(recorded: bytes) -> list[Trace]:
    """Return a trace for each function that ran while the events were recorded."""
    parsed = _message_type().FromString(recorded)
    gpus = {number for number, device in parsed.devices.items() if "/device:GPU" in device.name}
    kernels: dict[str, float] = {}
    for event in parsed.trace_events:
        if event.device_id in gpus and "tf_op" in event.args:
            node = event.args["tf_op"].partition(":")[0]
            kernels[node] = kernels.get(node, 0.0) + event.duration_ps / _PICOSECONDS
    on_host = (event for event in parsed.trace_events if event.device_id not in gpus)
    events = sorted(on_host, key=lambda event: (event.timestamp_ps, -event.duration_ps))
    runs: dict[str, tuple[dict[str, Timing], dict[str, str]]] = {}
    for call in sorted(_calls(events)):
        timings, types = runs.setdefault(call.run, ({}, {}))
        add_call(timings, call.node, (call.end - call.start) / _PICOSECONDS)
        types[call.node] = call.type
    return [Trace(with_kernel_times(timings, kernels), types) for timings, types in runs.values()]


def _message_type() -> Any:
    """Return the class of the profiler's output, which has moved between versions."""
    packages = ("tsl.profiler.protobuf", "core.profiler.protobuf", "core.protobuf")
    for package in packages:
        try:
            return importlib.import_module(f"tensorflow.{package}.trace_events_pb2").Trace
        except ImportError:
            continue
    raise ImportError(f"TensorFlow {tf.__version__} has no trace_events_pb2")


def _calls(events: list[Any]) -> Iterator[_Call]:
    """Yield the calls of nodes among the host's events, which are in the order of their starts."""
    running: dict[int, str] = {}  # This has the run that each thread last worked for.
    begun: dict[tuple[str, str], list[int]] = {}  # These are the starts of asynchronous nodes.
    reports_ends = any(event.name == f"{_EXECUTOR}Async::Done" for event in events)
    for position, event in enumerate(events):
        args, start = event.args, event.timestamp_ps
        if event.name == _EXECUTOR:
            running[event.resource_id] = args.get("id", "")
        elif event.name == f"{_EXECUTOR}Async::Start":
            begun.setdefault((args["step_id"], args["name"]), []).append(start)
        elif event.name == f"{_EXECUTOR}Async::Done":
            starts = begun.get((args["step_id"], args["name"]))
            if starts:
                yield _Call(
                    starts.pop(0), start, args["name"], args["kernel_type"], args["step_id"]
                )
        else:
            op = _OP.fullmatch(_long_name(event))
            if op is None or op.group(2) != event.name:
                continue
            # TensorFlow 1.15 puts the run in a label, as in "id=0,device=...".
            run = args.get("label", "").partition(",")[0] or running.get(event.resource_id, "")
            if reports_ends and (run, op.group(1)) in begun:
                continue
            end = start + event.duration_ps
            if effects.takes_input(event.name):
                end = max(end, _end_of_batch(events[position:]))
            yield _Call(start, end, op.group(1), event.name, run)


def _long_name(event: Any) -> str:
    return str(event.args.get("long_name") or event.args.get("long name") or event.name)


def _end_of_batch(later: list[Any]) -> int:
    """Return when the next batch was ready. An op that waits for one may report only its launch."""
    batches = (event for event in later if _OUTERMOST_ITERATOR.fullmatch(_long_name(event)))
    return next((int(event.timestamp_ps + event.duration_ps) for event in batches), 0)
