"""Times and memory, from statistics that are laid out as TensorFlow's source does for a GPU."""

import pytest
import tensorflow.compat.v1 as tf

from visualizable._tensorflow.formats import step_stats

GPU = "/job:localhost/replica:0/task:0/device:GPU:0"


def launches():
    metadata = tf.RunMetadata()
    calls = metadata.step_stats.dev_stats.add(device=GPU).node_stats
    for start, (node, kind) in enumerate([("conv", "Conv2D"), ("shape", "Shape")]):
        label = f"{node} = {kind}(x)"
        calls.add(
            node_name=node, timeline_label=label, all_start_nanos=start, op_end_rel_nanos=5000
        )
    return metadata


@pytest.mark.parametrize("device", ["/device:GPU:0", GPU])
def test_a_gpus_times_are_those_of_its_kernels(device):
    metadata = launches()
    for stream in ("all", "7"):
        kernels = metadata.step_stats.dev_stats.add(device=f"{device}/stream:{stream}").node_stats
        kernels.add(node_name="conv:Conv2D", all_end_rel_micros=300)
        kernels.add(node_name="conv:Conv2D#id=3#@@winograd", all_end_rel_micros=100)
        kernels.add(node_name="edge_2_x:MEMCPYHtoD", all_end_rel_micros=50)
    trace = step_stats.trace_of(metadata)
    assert list(trace.timings.values()) == [
        ("conv", pytest.approx(400e-6), 0, 1),
        ("shape", pytest.approx(5e-6), 0, 1),
    ]
    assert trace.types == {"conv": "Conv2D", "shape": "Shape"} and not trace.lacks_kernels


def test_launches_without_kernels_are_marked():
    assert step_stats.trace_of(launches()).lacks_kernels


def test_the_peak_is_that_of_the_fullest_allocator():
    metadata = launches()
    conv, shape = metadata.step_stats.dev_stats[0].node_stats
    for call, allocator, changes in [
        (conv, "GPU_0_bfc", [(1, 100), (2, 50), (3, -50), (6, -100)]),
        (shape, "GPU_0_bfc", [(4, 70), (5, -70)]),
        (shape, "gpu_host_bfc", [(4, 160)]),
    ]:
        records = call.memory.add(allocator_name=allocator).allocation_records
        for micros, size in changes:
            records.add(alloc_micros=micros, alloc_bytes=size)
    assert step_stats.trace_of(metadata).held == {"conv": 100, "shape": 70}
