"""The times of the ops in a function's call, from TensorFlow's profiler.

A process can run only one profiler, so ours runs briefly, and waits for the user's.
"""

from __future__ import annotations

import contextlib
import importlib
import itertools
import re
import sys
import threading
from typing import Any, Callable, Iterator, NamedTuple, Optional

import tensorflow.compat.v1 as tf

from visualizable._base.walks import grouped
from visualizable._tensorflow import private
from visualizable._tensorflow.formats.step_stats import Timing, Trace, add_call, with_kernel_times
from visualizable._tensorflow.protos import op_kinds

_USERS_PROFILERS = ("tensorflow.python.profiler.profiler_v2", "tensorflow.python.eager.profiler")
_OP = re.compile(r"([^:\s]+):(\w+)")
_OUTERMOST_ITERATOR = re.compile(r"Iterator::\w+")
_EXECUTOR = "ExecutorState::Process"
PICOSECONDS = 1e12
TypeOf = Callable[[str], Optional[str]]
_lock = threading.Lock()


class NodeCall(NamedTuple):
    """One call of a node, with its times in picoseconds."""

    start: int
    end: int
    node: str
    type: str
    run: str  # This tells the function's ops from those of a dataset's function. "" is unknown.
    thread: int


def record(run: Callable[[], None]) -> bytes | None:
    """Call `run` under the profiler, and return its events, or None if a profiler is running."""
    stop = begin()
    try:
        run()
    finally:
        events = stop() if stop else None
    return events


def begin() -> Callable[[], bytes] | None:
    """Start the profiler and return what stops it, or None if a profiler is running."""
    is_taken = any(getattr(sys.modules.get(name), "_profiler", None) for name in _USERS_PROFILERS)
    if is_taken or not _lock.acquire(blocking=False):
        return None
    with contextlib.ExitStack() as stack:
        stack.callback(_lock.release)
        stop = _start()
        if stop is None:
            return None
        held = stack.pop_all()

    def end() -> bytes:
        with held:
            return stop()

    return end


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


def trace_in(recorded: bytes, type_of: TypeOf) -> Trace | None:
    """Return the trace of one function, of all that ran meanwhile, or None if it has none.

    Args:
        recorded: What `record` returned.
        type_of: Gives the type of the function's op behind a node, or None if it has no such op.
    """
    events, kernels = events_in(recorded)
    trace = trace_of(list(calls_in(events)), type_of)
    return trace and trace._replace(timings=with_kernel_times(trace.timings, kernels))


def events_in(recorded: bytes) -> tuple[list[Any], dict[str, float]]:
    """Return the host's events in the order of their starts, and each node's time on GPUs."""
    parsed = _message_type().FromString(recorded)
    gpus = {number for number, device in parsed.devices.items() if "/device:GPU" in device.name}
    kernels: dict[str, float] = {}
    for event in parsed.trace_events:
        if event.device_id in gpus and "tf_op" in event.args:
            node = event.args["tf_op"].partition(":")[0]
            kernels[node] = kernels.get(node, 0.0) + event.duration_ps / PICOSECONDS
    on_host = (event for event in parsed.trace_events if event.device_id not in gpus)
    return sorted(on_host, key=lambda event: (event.timestamp_ps, -event.duration_ps)), kernels


def trace_of(among: list[NodeCall], type_of: TypeOf) -> Trace | None:
    """Return the trace of a function whose calls of nodes are `among` some, if it has any."""
    calls = _own_calls(among, type_of)
    timings: dict[str, Timing] = {}
    for call in sorted(calls):
        add_call(timings, call.node, (call.end - call.start) / PICOSECONDS)
    return Trace(timings, {call.node: call.type for call in calls}) if calls else None


def _own_calls(calls: list[NodeCall], type_of: TypeOf) -> list[NodeCall]:
    """Return the calls of the run that is most like the function, with those cut off from it.

    The executor's event, which names the run, is recorded when it ends. A function can return, and
    the profiler stop, before then. The last calls of such a thread are told by their names.
    """
    runs = grouped((call.run, call) for call in calls)
    cut_off = grouped((call.thread, call) for call in runs.pop("", []))
    types = {node: type_of(node) for node in {call.node for call in calls}}

    def matches(run: list[NodeCall]) -> int:
        return len({call.node for call in run if types[call.node] == call.type})

    best = max(runs.values(), key=matches, default=[])
    own = best if matches(best) else []
    for last in cut_off.values():
        if 2 * sum(types[call.node] is not None for call in last) > len(last):
            own += last
    return own


def _message_type() -> Any:
    """Return the class of the profiler's output, which has moved between versions."""
    for package in ("tsl.profiler.protobuf", "core.profiler.protobuf", "core.protobuf"):
        with contextlib.suppress(ImportError):
            return importlib.import_module(f"tensorflow.{package}.trace_events_pb2").Trace
    raise ImportError(f"TensorFlow {tf.__version__} has no trace_events_pb2")


def calls_in(events: list[Any]) -> Iterator[NodeCall]:
    """Yield the calls of nodes among the host's events, which are in the order of their starts."""
    running: dict[int, list[tuple[int, str]]] = {}  # Each thread's runs, with when it leaves them.
    begun: dict[tuple[str, str], list[int]] = {}  # Where each asynchronous node's starts stand.
    reports_ends = any(event.name == f"{_EXECUTOR}Async::Done" for event in events)
    for position, event in enumerate(events):
        args, start, thread = event.args, event.timestamp_ps, event.resource_id
        end = start + event.duration_ps
        around = running[thread] = [run for run in running.get(thread, ()) if run[0] >= start]
        if event.name == _EXECUTOR:
            around.append((end, args.get("id", "")))
        elif event.name == f"{_EXECUTOR}Async::Start":
            begun.setdefault((args["step_id"], args["name"]), []).append(position)
        elif event.name == f"{_EXECUTOR}Async::Done":
            starts = begun.get((args["step_id"], args["name"]))
            if starts:
                yield _begun_by(events[starts.pop(0)], start)
        else:
            op = _OP.fullmatch(_long_name(event))
            if op is None or op.group(2) != event.name:
                continue
            # TensorFlow 1.15 puts the run in a label, as in "id=0,device=...".
            run = args.get("label", "").partition(",")[0] or (around[-1][1] if around else "")
            if reports_ends and (run, op.group(1)) in begun:
                continue
            begun.pop((run, op.group(1)), None)
            if op_kinds.takes_batch(event.name):
                end = max(end, _end_of_batch(events[position:]))
            yield NodeCall(start, end, op.group(1), event.name, run, thread)
    # The profiler may stop before a node's end is recorded. That of its batch comes earlier.
    for position in itertools.chain.from_iterable(begun.values()):
        if op_kinds.takes_batch(events[position].args["kernel_type"]):
            end = _end_of_batch(events[position:])
            if end:
                yield _begun_by(events[position], end)


def _begun_by(event: Any, end: int) -> NodeCall:
    """Return the call of an asynchronous node, given the event of its start."""
    node, kind, run = (event.args[key] for key in ("name", "kernel_type", "step_id"))
    return NodeCall(event.timestamp_ps, end, node, kind, run, event.resource_id)


def _long_name(event: Any) -> str:
    return str(event.args.get("long_name") or event.args.get("long name") or event.name)


def _end_of_batch(later: list[Any]) -> int:
    """Return when the next batch was ready. An op that waits for one may report only its launch."""
    batches = (event for event in later if _OUTERMOST_ITERATOR.fullmatch(_long_name(event)))
    return next((int(event.timestamp_ps + event.duration_ps) for event in batches), 0)
