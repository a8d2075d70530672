"""A job for the worker, and the task of optimising and timing it."""

from __future__ import annotations

import time
from statistics import median
from typing import Callable, NamedTuple

from visualizable._tensorflow.formats import grappler_dumps, step_stats
from visualizable._tensorflow.live import copies
from visualizable._tensorflow.types import RunMetadata

WARM_UPS, MOST_RUNS = 3, 9
_FEWEST_RUNS = 3
_ENOUGH_SECONDS = 5.0


class Job(NamedTuple):
    """A job is a graph with all that one run of it needs, as plain data in the view's names."""

    graph: bytes  # This is a GraphDef.
    config: bytes  # This is a ConfigProto.
    fetches: list[str]  # These are tensors.
    targets: list[str]  # These are ops.
    inputs: list[str]  # These are the tensors that a run feeds.
    feeds: dict[str, object] | None  # This is None if the graph cannot be run.
    variables: dict[str, object]
    setup: list[str]


class Measured(NamedTuple):
    """What the runs of a job showed. Each time is the median over the runs."""

    partitions: list[bytes]  # These are the GraphDefs that ran.
    timings: list[step_stats.Timing]
    runs: int


def measure(job: Job, step_done: Callable[[], None]) -> Measured:
    """Have a session optimise the graph, and time its runs if it can be run."""
    graph_def = copies.parse_graph(job.graph)
    config = copies.one_op_at_a_time(job.config)
    config.gpu_options.ClearField("visible_device_list")  # The environment has chosen the GPUs.
    if job.feeds is None:
        with grappler_dumps.marked():
            copies.optimise(graph_def, config, job.inputs, job.fetches, job.targets)
        return Measured([], [], 0)
    copy = copies.Copy(graph_def, config)

    def run(with_partitions: bool = False) -> RunMetadata:
        metadata = copy.trace([job.fetches, job.targets], job.feeds, with_partitions)
        step_done()
        return metadata

    with copy.session:
        copy.load(job.variables)
        copy.initialise(job.setup)
        with grappler_dumps.marked():
            partitions = [graph.SerializeToString() for graph in run(True).partition_graphs]
        for _ in range(WARM_UPS - 1):
            run()
        runs: list[dict[str, step_stats.Timing]] = []
        deadline = time.monotonic() + _ENOUGH_SECONDS
        while len(runs) < _FEWEST_RUNS or (len(runs) < MOST_RUNS and time.monotonic() < deadline):
            runs.append(step_stats.timings(run()))
    timings = [
        last._replace(seconds=median(timed[name].seconds for timed in runs if name in timed))
        for name, last in runs[-1].items()
    ]
    return Measured(partitions, timings, len(runs))
