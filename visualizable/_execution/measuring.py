"""In the worker: has a session optimise a graph, and times its runs."""

from __future__ import annotations

import contextlib
import os
import time
from statistics import median
from typing import Any, Callable, Iterator

import tensorflow.compat.v1 as tf

from .._tensorflow import copies
from .jobs import BEGIN, END, Job, Measured, Timing

WARM_UPS, MOST_RUNS = 3, 9
_FEWEST_RUNS = 3
_ENOUGH = 5.0  # seconds of measuring


def run(job: Job, step_done: Callable[[], None]) -> Measured:
    config = tf.ConfigProto.FromString(job.config)
    config.allow_soft_placement = True
    config.inter_op_parallelism_threads = -1  # one op at a time, so that the order is the same
    config.ClearField("session_inter_op_thread_pool")
    config.use_per_session_threads = False
    graph_def = tf.GraphDef.FromString(job.graph)
    if job.feeds is None:
        with _marked():
            copies.optimise(graph_def, config, job.inputs, job.fetches, job.targets)
        return Measured([], [], 0)
    copy = copies.Copy(graph_def, config)
    with copy.session:
        copy.load(job.variables)
        copy.initialise(job.setup)
        options = tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE, output_partition_graphs=True)

        def once() -> Any:
            metadata = tf.RunMetadata()
            copy.session.run([job.fetches, job.targets], job.feeds, options, metadata)
            options.output_partition_graphs = False
            step_done()
            return metadata

        with _marked():
            partitions = [graph.SerializeToString() for graph in once().partition_graphs]
        for _ in range(WARM_UPS - 1):
            once()
        runs: list[dict[str, Timing]] = []
        deadline = time.monotonic() + _ENOUGH
        while len(runs) < _FEWEST_RUNS or (len(runs) < MOST_RUNS and time.monotonic() < deadline):
            runs.append(_timings(once().step_stats))
    timings = [
        first._replace(seconds=median(one[name].seconds for one in runs if name in one))
        for name, first in runs[-1].items()
    ]
    return Measured(partitions, timings, len(runs))


@contextlib.contextmanager
def _marked() -> Iterator[None]:
    """Loading the variables is optimised too. The marks tell the dumps apart."""
    os.write(2, f"\n{BEGIN}\n".encode())
    try:
        yield
    finally:
        os.write(2, f"\n{END}\n".encode())


def _timings(step_stats: Any) -> dict[str, Timing]:
    """1.15 lists each op again under `/host:CPU`, and a GPU lists its streams."""
    devices = [one for one in step_stats.dev_stats if one.device.startswith("/job:")]
    stats = [one for device in devices for one in device.node_stats if one.node_name != "_SOURCE"]
    found: dict[str, Timing] = {}
    for one in sorted(stats, key=lambda one: one.all_start_nanos):
        sizes = (
            out.tensor_description.allocation_description.requested_bytes for out in one.output
        )
        size = sum(sizes) + one.memory_stats.temp_memory_size
        seconds = (one.op_end_rel_nanos - one.op_start_rel_nanos) / 1e9
        name, before, most, calls = found.get(one.node_name, (one.node_name, 0.0, 0, 0))
        found[name] = Timing(name, before + max(seconds, 0), max(most, size), calls + 1)
    return found


def cause_of(error: Exception) -> str:
    if isinstance(error, tf.errors.OpError):
        return copies.cause_of(error)
    return str(error).strip().partition("\n")[0][:400] or type(error).__name__
