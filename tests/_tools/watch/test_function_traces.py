"""A function's ops are picked from a real recording of TensorFlow's profiler."""

import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.eager import context

from visualizable._tools.watch.profile import function_traces


@pytest.fixture(scope="module")
def recording():
    """Return the events of a step that takes a batch, and what gives the type of a step's op."""
    with context.eager_mode():
        dataset = tf.data.Dataset.range(9).map(lambda i: tf.cos(tf.cast(i, tf.float32), "in_map"))
        iterator = iter(dataset)

        @tf.function
        def step():
            batch = next(iterator)
            return tf.tanh(batch, "left"), tf.exp(batch, "right")

        step()
        types = {op.name: op.type for op in step.get_concrete_function().graph.get_operations()}
        return function_traces.record(step), types.get


def test_the_ops_of_a_datasets_function_are_left_out(recording):
    events, type_of = recording
    ran = set(function_traces.trace_in(events, type_of).timings)
    assert {"left", "right"} <= ran and any(node.startswith("IteratorGetNext") for node in ran)
    assert "in_map" not in ran
    assert function_traces.trace_in(events, {}.get) is None


@pytest.mark.parametrize("name", ["ExecutorState::Process", "ExecutorState::ProcessAsync::Done"])
def test_no_op_is_lost_when_the_profiler_stops_before_an_event_ends(recording, name):
    events, type_of = recording
    whole = function_traces.trace_in(events, type_of)
    parse = function_traces._message_type().FromString
    in_order = sorted(enumerate(parse(events).trace_events), key=lambda pair: pair[1].timestamp_ps)
    last_of_thread = {event.resource_id: at for at, event in in_order if event.name == name}
    if not last_of_thread:
        pytest.skip("this recording has no such event")
    for unfinished in last_of_thread.values():
        cut = parse(events)
        del cut.trace_events[unfinished]
        trace = function_traces.trace_in(cut.SerializeToString(), type_of)
        assert trace.types == whole.types
        assert all(timing.calls == 1 for timing in trace.timings.values())
        assert all(t.seconds > 0 for node, t in trace.timings.items() if "GetNext" in node)
