"""A profile is of the usual step, and a weight's update goes with its layer."""

import re
import time

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import needs_tf2
from support.keras_kinds import IS_2_15, keras  # noqa: F401
from tensorflow.python.eager import context

import visualizable as vz
from visualizable._graph.analysis.analysis import analysis_of
from visualizable._graph.execution import step_times
from visualizable._tools.page.run_data import pack_times
from visualizable._tools.watch.profile.profiler_pauses import Pause, usual_pause

NAP = 0.02


def napping(value):
    return (
        tf.reshape(tf.numpy_function(lambda: time.sleep(NAP) or np.float32(1), [], tf.float32), [])
        * value
    )


def descend(weight, loss):
    with tf.GradientTape() as tape:
        value = loss()
    weight.assign_sub(tape.gradient(value, weight))
    return value


def pause(seconds, calls=0, in_calls=0.0, starts_epoch=False):
    return Pause(seconds, 0.5, "", calls, in_calls, starts_epoch, False)


@pytest.mark.parametrize(
    "pauses, seconds, left_out",
    [
        ([pause(1), pause(90), pause(2)], 2, 0),
        ([pause(90, starts_epoch=True), pause(1), pause(80, starts_epoch=True)], 1, 0),
        ([pause(90, 3, 70), pause(1), pause(80, 3, 70)], 1, 0),
        ([pause(71, 1, 70), pause(71, 1, 70), pause(200, 4, 190)], 1, 70),
        ([pause(90.5, starts_epoch=True)], 0.5, 90),
    ],
)
def test_the_usual_pause(pauses, seconds, left_out):
    found = usual_pause(pauses)
    assert (found.seconds, found.left_out) == (seconds, left_out)


def test_validation_after_each_step_is_left_out(graph):
    with vz.watch(profile=True) as watch, tf.Session() as session:
        w = tf.Variable(1.0)
        step, validation = w.assign_sub(tf.gradients(w * w, w)[0] * 0.1), napping(w)
        session.run(w.initializer)
        for _ in range(5):
            session.run(step), session.run(validation)
    (line,) = [line for line in str(watch.profile).splitlines() if "Left out" in line]
    assert float(line.split()[2]) >= NAP * 1000 and "ms between steps, for other calls" in line


def test_the_first_step_and_the_short_batch_of_an_epoch_are_passed_over(graph):
    with vz.watch(profile=True) as watch, tf.Session() as session:
        batches = tf.data.make_initializable_iterator(tf.data.Dataset.range(7).batch(2))
        batch, x, w = batches.get_next(), tf.placeholder(tf.float32, [None]), tf.Variable(1.0)
        step = tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(w * x))
        session.run(w.initializer)
        for _ in range(3):
            session.run(batches.initializer)
            for _ in range(4):
                session.run(step, {x: session.run(batch)})
    assert watch.profile.traced == (6, 7, 10, 11)


def test_eager_epochs():
    with context.eager_mode(), vz.watch(profile=True) as watch:
        w = tf.Variable(1.0, use_resource=True)
        step = tf.function(lambda x: descend(w, lambda: w * tf.reduce_sum(x)))
        for _ in range(4):
            for batch in tf.data.Dataset.from_tensor_slices(tf.ones([7])).batch(2):
                step(batch)
    assert (watch.profile.traced, watch.profile.others) == ((6, 10, 14), [])


def test_a_call_that_returns_before_its_work_is_done():
    with context.eager_mode(), vz.watch(profile=True) as watch:
        w = tf.Variable(1.0, use_resource=True)
        step = tf.function(lambda: descend(w, lambda: napping(w)))
        step()
        with context.execution_mode(context.ASYNC):
            for _ in range(3):
                step()
    assert watch.profile.time >= max(step.time for step in watch.profile.steps) >= NAP


def two_layers(is_resource):
    ids = tf.placeholder(tf.int32, [None])
    table = tf.Variable(tf.ones([50, 4]), use_resource=is_resource)
    kernel = tf.Variable(tf.ones([4, 3]), use_resource=is_resource)
    penalty = tf.nn.l2_loss(kernel)
    rows = tf.gather(table, ids)
    logits = tf.matmul(rows, kernel)
    return tf.reduce_sum(logits) + penalty, [table, kernel]


@pytest.mark.parametrize("is_resource", [False, True])
def test_an_update_goes_with_the_line_that_applies_its_weight(graph, is_resource):
    with vz.record():
        loss, weights = two_layers(is_resource)
        clipped, _ = tf.clip_by_global_norm(tf.gradients(loss, weights), 1.0)
        tf.train.AdamOptimizer().apply_gradients(zip(clipped, weights))
    analysis = analysis_of(vz.view(graph))

    def lines(ending):
        ops = [op for op in analysis.program.ops if op.type.endswith(ending)]
        found = step_times.by_line_and_function(analysis, dict.fromkeys(ops, 1.0))[0]
        return {total.code.partition(" =")[0] for total in found}

    assert lines("ApplyAdam") == {"logits"} and lines("ScatterAdd") == {"rows"}
    assert "clipped, _" in lines("Sqrt")
    (update,) = [op for op in analysis.program.ops if op.type.endswith("ApplyAdam")]
    step = vz.Step(update.type, (update.name,), 1.0, 0, update.name, 1)
    (position,) = pack_times(analysis, [step], None)["times"]
    assert analysis.program.ops[position].name.endswith("kernel")


@needs_tf2
@pytest.mark.skipif(IS_2_15, reason="there a layer's ops have the line of `fit`")
def test_fit_with_short_epochs(keras):  # noqa: F811
    with vz.watch(profile=True) as watch:
        model = keras.Sequential([keras.Input((4,))])
        model.add(keras.layers.Dense(2))
        model.compile("adam", "mse")
        model.fit(np.ones((6, 4)), np.ones((6, 2)), batch_size=2, epochs=4, verbose=0)
    assert watch.profile.traced == (5, 8, 11)
    (layer,) = [line for line in str(watch.profile).splitlines() if "Dense(2)" in line]
    updates = [
        step for step in watch.profile.steps if re.search("/(kernel|bias)/", step.sources[0])
    ]
    assert len(updates) >= 6
    assert watch.profile.time_by_line[layer.split()[3]] >= sum(step.time for step in updates)


@needs_tf2
def test_an_update_that_xla_compiles_goes_with_its_layer():
    with vz.record():
        weights = [tf.Variable(tf.ones([2, 2])) for _ in range(2)]
        update = tf.function(lambda w, gradient: w.assign_sub(gradient), jit_compile=True)

        @tf.function
        def step(x):
            hidden = tf.matmul(x, weights[0])
            logits = tf.matmul(hidden, weights[1])
            for weight, gradient in zip(weights, tf.gradients(logits, weights)):
                update(weight, gradient)

        traced = step.get_concrete_function(tf.ones([1, 2]))
    analysis = analysis_of(vz.view(traced.graph))
    calls = {op: 1.0 for op in analysis.program.ops if "Call" in op.type}
    lines = step_times.by_line_and_function(analysis, calls)[0]
    assert sorted(line.code.split()[0] for line in lines) == ["hidden", "logits"]
