"""A copy repeats a real step from its start, which is given in the live graph's names."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import needs_tf2

import visualizable as vz
from visualizable._graph.analysis.analysis import analysis_of
from visualizable._graph.execution.copy.replay import Replay
from visualizable._graph.execution.copy.start import CannotRun, Start
from visualizable._graph.execution.nan.nan_search import search
from visualizable._graph.execution.values.tensor_values import TensorValues


def test_steps_of_a_session_with_batches_and_random_draws(graph):
    with vz.record():
        rows = tf.data.Dataset.from_tensor_slices(np.float32([[1, 2, 3], [4, 5, 6]]))
        batch, w = tf.data.make_one_shot_iterator(rows).get_next(), tf.Variable(tf.ones([3]))
        drawn = tf.raw_ops.RandomUniform(shape=[3], dtype=tf.float32)
        logs = tf.log(batch * drawn * w)
        loss = tf.reduce_sum(logs)
        train = tf.train.MomentumOptimizer(0.1, 0.9).minimize(loss)
    analysis, held = analysis_of(vz.view(graph)), {v.op.name: v for v in tf.global_variables()}
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        start, real = Start([loss.name, train.name], {}, session.run(held), session), []
        for _ in range(2):
            value, _, feeds = session.run([loss, train, {batch.name: batch, drawn.name: drawn}])
            real.append((feeds, [value], session.run(held)))
    with Replay(analysis, start) as replay:
        with pytest.raises(CannotRun, match="input pipeline"):
            replay.step(start)
        for start.feeds, *expected in real:
            found = replay.step(start)
            np.testing.assert_equal(list(found), expected)
            start.variables = found[1]
    assert not search(analysis, start).findings
    start.feeds[drawn.name] = np.float32([1, 0, 1])
    found = search(analysis, start).findings[0].value
    assert (found.origin.variable, found.index) == ("logs", (1,))
    values = TensorValues.at(analysis, start).pack()
    assert analysis.program.ops[values["firstInvalid"]["op"]].name == found.name
    assert values["notes"] == []


@needs_tf2
def test_a_function_is_fed_inside_its_calls_and_leaves_its_iterator_alone():
    w, batches = tf.Variable(2.0), iter(tf.data.Dataset.from_tensor_slices([1.0, 2.0]))

    @tf.function
    def inner():
        share = w / next(batches)
        w.assign_add(share)
        return share

    with vz.record():
        graph = tf.function(lambda: inner()).get_concrete_function().graph
    (call,) = (op.name for op in graph.get_operations() if "PartitionedCall" in op.type)
    (handle,) = (inside.op.name for outside, inside in graph.captures if outside is w.handle)
    batch, analysis = f"{call}/IteratorGetNext:0", analysis_of(vz.view(graph))
    start = Start([graph.outputs[0].name], {batch: np.float32(4)}, {handle: np.float32(6)})
    with Replay(analysis, start) as replay:
        assert replay.step(start) == ([1.5], {handle: 7.5})
    start.feeds = {batch: np.float32(0)}
    assert search(analysis, start).findings[0].value.origin.variable == "share"
    assert TensorValues.at(analysis, start).pack()["firstInvalid"]["kind"] == "Inf"
    assert next(batches) == 1 and w.numpy() == 2
