"""Each node's time and memory in the statistics of a traced run."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from itertools import accumulate
from typing import TYPE_CHECKING, Iterator, NamedTuple

from visualizable._tensorflow.types import RunMetadata

if TYPE_CHECKING:
    from tensorflow.core.framework.step_stats_pb2 import DeviceStepStats, NodeExecStats

_KERNELS = "/stream:all"  # Each GPU lists its kernels here, and again under their own streams.
_TYPE = re.compile(r" = (\w+)\(")
_KERNEL_OF = re.compile(r"[^:@#]*")  # A kernel is named `node:Type`, and more may follow.


class Timing(NamedTuple):
    """A timing says what one node cost in a run, over all its calls."""

    node: str
    seconds: float
    bytes: int
    calls: int


class Trace(NamedTuple):
    """A trace says what one run did. All names are those of the nodes that ran.

    Attributes:
        timings: The timing of each node, in the order in which the nodes started.
        types: The op type of each node.
        held: The bytes that each node held when the run held most, or None if that is unknown.
        lacks_kernels: Whether the run used a GPU, but its times are only those of the launches.
    """

    timings: dict[str, Timing]
    types: dict[str, str]
    held: dict[str, int] | None = None
    lacks_kernels: bool = False


def trace_of(metadata: RunMetadata) -> Trace:
    """Return the trace in a `RunMetadata`."""
    labels = ((call.node_name, _TYPE.search(call.timeline_label)) for call in _calls(metadata))
    types = {node: label.group(1) for node, label in labels if label}
    busy = (stats.device for stats in _devices(metadata) if stats.node_stats)
    lacks_kernels = any("GPU:" in device for device in busy) and not _kernel_seconds(metadata)
    return Trace(timings(metadata), types, _held_at_peak(metadata), lacks_kernels)


def timings(metadata: RunMetadata) -> dict[str, Timing]:
    """Return the timings in a `RunMetadata` by node, in the order in which the nodes started."""
    found: dict[str, Timing] = {}
    for call in sorted(_calls(metadata), key=lambda call: call.all_start_nanos):
        blocks = (output.tensor_description.allocation_description for output in call.output)
        size = sum(block.requested_bytes for block in blocks) + call.memory_stats.temp_memory_size
        seconds = (call.op_end_rel_nanos - call.op_start_rel_nanos) / 1e9
        add_call(found, call.node_name, max(seconds, 0), size)
    return with_kernel_times(found, _kernel_seconds(metadata))


def add_call(found: dict[str, Timing], node: str, seconds: float, size: int = 0) -> None:
    """Add one call of a node to the timings that were `found` so far."""
    _, earlier, most, count = found.get(node, (node, 0.0, 0, 0))
    found[node] = Timing(node, earlier + seconds, max(most, size), count + 1)


def with_kernel_times(found: dict[str, Timing], kernels: dict[str, float]) -> dict[str, Timing]:
    """Give each node that ran kernels on a GPU their time, in place of that of their launch."""
    return {
        node: timing._replace(seconds=kernels.get(node, timing.seconds))
        for node, timing in found.items()
    }


def _devices(metadata: RunMetadata) -> Iterator[DeviceStepStats]:
    """Yield the statistics of each device. TensorFlow 1.15 lists each op again as `/host:CPU`."""
    for stats in metadata.step_stats.dev_stats:
        if stats.device.startswith("/job:") and not re.search("/(stream:|memcpy)", stats.device):
            yield stats


def _calls(metadata: RunMetadata) -> Iterator[NodeExecStats]:
    for stats in _devices(metadata):
        yield from (call for call in stats.node_stats if call.node_name != "_SOURCE")


def _kernel_seconds(metadata: RunMetadata) -> dict[str, float]:
    """Add up the GPU kernels of each node. TensorFlow gives their times in microseconds only."""
    seconds: dict[str, float] = defaultdict(float)
    for stats in metadata.step_stats.dev_stats:
        for kernel in stats.node_stats if stats.device.endswith(_KERNELS) else ():
            seconds[_KERNEL_OF.findall(kernel.node_name)[0]] += kernel.all_end_rel_micros / 1e6
    return seconds


def _held_at_peak(metadata: RunMetadata) -> dict[str, int] | None:
    """Replay what was allocated and freed, and return who held what in the fullest memory."""
    changes: dict[tuple[str, str], list[tuple[int, int, str]]] = {}
    for stats in _devices(metadata):
        task = stats.device.rpartition("/")[0]
        for call in stats.node_stats:
            for memory in call.memory:
                changes.setdefault((task, memory.allocator_name), []).extend(
                    (record.alloc_micros, record.alloc_bytes, call.node_name)
                    for record in memory.allocation_records
                )
    peaks = map(_holders_at_peak, changes.values())
    return max(peaks, key=lambda held: sum(held.values()), default=None)


def _holders_at_peak(changes: list[tuple[int, int, str]]) -> dict[str, int]:
    """Return the bytes that each holder has at the peak, given each change's time, size and holder.

    Changes at the same time stay in their order.
    """
    changes = sorted(changes, key=lambda change: change[0])
    totals = [0, *accumulate(size for _, size, _ in changes)]
    held: Counter[str] = Counter()
    for _, size, holder in changes[: totals.index(max(totals))]:
        held[holder] += size
    return dict(+held)
