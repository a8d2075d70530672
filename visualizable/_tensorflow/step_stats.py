"""This module reads each node's time and memory from the statistics of a traced run."""

from __future__ import annotations

from typing import Any, NamedTuple


class Timing(NamedTuple):
    """A timing says what one node cost in a run, over all its calls."""

    node: str
    seconds: float
    bytes: int
    calls: int


def timings(metadata: Any) -> dict[str, Timing]:
    """Return the timings in a `RunMetadata` by node, in the order in which the nodes started."""
    # TensorFlow 1.15 lists each op again under `/host:CPU`, and a GPU lists its streams.
    devices = [stats for stats in metadata.step_stats.dev_stats if stats.device.startswith("/job:")]
    calls = [call for stats in devices for call in stats.node_stats if call.node_name != "_SOURCE"]
    found: dict[str, Timing] = {}
    for call in sorted(calls, key=lambda call: call.all_start_nanos):
        blocks = (output.tensor_description.allocation_description for output in call.output)
        size = sum(block.requested_bytes for block in blocks) + call.memory_stats.temp_memory_size
        seconds = (call.op_end_rel_nanos - call.op_start_rel_nanos) / 1e9
        name, earlier, most, count = found.get(call.node_name, (call.node_name, 0.0, 0, 0))
        found[name] = Timing(name, earlier + max(seconds, 0), max(most, size), count + 1)
    return found
