"""Profiles of a program's own steps. A sleep gives a time that no machine can undercut."""

import gc
import inspect
import json
import runpy
import time

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import TF2, needs_tf2
from support.keras_kinds import keras  # noqa: F401
from tensorflow.python.eager import context

import visualizable as vz
from visualizable._tensorflow.hooks.events import listening
from visualizable._tools.watch.profile.profiler import Profiler

NAP = 0.02
BATCH = np.ones((64, 32), np.float32)
HIDDEN_BYTES = 64 * 512 * 4


def profiled(program, on_done=None):
    profiler = Profiler(on_done)
    with vz.record(), listening(profiler):
        result = program()
    return profiler.finish(), result


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    (offset,) = [at for at, line in enumerate(lines) if text in line]
    return f"test_profiler.py:{first + offset}"


def nap(value):
    time.sleep(NAP)
    return value


def slow_batch(index):
    return tf.reshape(tf.numpy_function(nap, [BATCH], tf.float32), BATCH.shape)


def slow_dataset():
    return tf.data.Dataset.range(100).map(slow_batch)


def network(batch, weights, bias):
    product = tf.matmul(batch, weights)
    hidden = tf.nn.relu(tf.nn.bias_add(product, bias))
    return tf.reduce_mean(hidden * hidden)


def new_variables():
    weights = tf.Variable(
        np.linspace(-1, 1, 32 * 512, dtype="f").reshape(32, 512), use_resource=True
    )
    return weights, tf.Variable(np.zeros(512, "f"), use_resource=True)


def in_session(steps, source="dataset"):
    with tf.Graph().as_default():
        tf.set_random_seed(1)
        if source == "queue":
            queued = tf.train.batch([slow_batch(0)], 1, capacity=1)[0]
        else:
            taken = tf.data.make_one_shot_iterator(slow_dataset()).get_next()
        fed = tf.placeholder(tf.float32, BATCH.shape)
        batch = queued if source == "queue" else fed if source == "feed" else taken
        weights, bias = new_variables()
        loss = network(tf.nn.dropout(batch, rate=0.5), weights, bias)
        train = tf.train.AdamOptimizer().minimize(loss)
        with tf.train.MonitoredSession() as session:
            for _ in range(steps):
                session.run(train, {fed: session.run(taken)} if source == "feed" else None)
            return session.run(weights)


def in_function(steps, takes_inside=False, before_step=lambda number: None):
    with context.eager_mode():
        weights, bias = new_variables()

        def train(batch):
            with tf.GradientTape() as tape:
                loss = network(batch, weights, bias)
            weights.assign_sub(0.1 * tape.gradient(loss, weights))
            return loss

        @tf.function
        def take_and_train(iterator):
            return train(next(iterator))

        spec = tf.TensorSpec([None, 32])
        iterator, step = iter(slow_dataset()), tf.function(train, input_signature=[spec])
        for number in range(1, steps + 1):
            before_step(number)
            if takes_inside:
                take_and_train(iterator)
            else:
                step(next(iterator))  # This waits between steps.
        return weights.numpy()


def assert_lines_are_timed(profile):
    for text in ("tf.matmul", "tf.nn.relu", "reduce_mean"):
        assert profile.time_by_line.get(line_of(network, text), 0) > 0, profile.steps
    assert profile.time_by_function["network"] > 0
    assert "Time by line" in str(profile)
    assert "product = tf.matmul(batch, weights)" in str(profile)


def test_a_session_behind_a_dataset():
    done = []
    profile, weights = profiled(lambda: (in_session(12), len(done)), done.append)
    assert weights[1] == 1 and done == [profile]
    assert weights[0].tobytes() == in_session(12).tobytes()
    assert profile.is_warm and profile.traced == (4, 5, 6, 7, 8, 9, 10)
    assert_lines_are_timed(profile)
    taking = line_of(in_session, "get_next")
    assert 0 < profile.input_wait <= profile.time_by_line[taking] < profile.time
    assert f"at {taking}" in str(profile)
    assert profile.peak_bytes >= profile.memory_by_line[line_of(network, "relu")] >= HIDDEN_BYTES
    (fused,) = [step for step in profile.steps if "FusedMatMul" in step.type]
    assert isinstance(fused, vz.Step) and len(fused.sources) == 3


@pytest.mark.parametrize("source", ["queue", "feed"])
def test_the_wait_for_a_queue_or_for_a_batch_that_is_fed(source):
    profile, _ = profiled(lambda: in_session(10, source))
    assert 0 < profile.input_wait < profile.time
    assert ("), between steps" in str(profile)) == (source == "feed")
    assert_lines_are_timed(profile)


@pytest.mark.slow
@pytest.mark.parametrize("program", [in_session, in_function])
def test_a_short_program_is_not_warmed_up(program):
    profiler = Profiler()
    with vz.record(), listening(profiler):
        program(2)
    gc.collect()
    profile = profiler.finish()
    assert not profile.is_warm and profile.traced == (2,)
    assert "not warmed up" in str(profile)
    assert_lines_are_timed(profile)


@pytest.mark.parametrize("takes_inside", [False, True])
def test_a_function_behind_a_dataset(takes_inside):
    profile, weights = profiled(lambda: in_function(11, takes_inside))
    assert weights.tobytes() == in_function(11, takes_inside).tobytes()
    assert profile.traced == (4, 7, 10)
    assert_lines_are_timed(profile)
    assert 0 < profile.input_wait < profile.time
    assert f"at {line_of(in_function, 'train(next(' if takes_inside else '# This waits')}" in str(
        profile
    )
    assert "PyFunc" not in {step.type for step in profile.steps}
    assert (profile.peak_bytes, profile.memory_by_line) == (None, {})
    assert {step.bytes for step in profile.steps} == {None}
    assert "Peak memory: unknown" in str(profile) and "Memory by line" not in str(profile)


@needs_tf2
def test_the_users_profiler_is_left_alone(tmp_path):
    from tensorflow import profiler

    def before_step(number):
        if number == 4:
            profiler.experimental.start(str(tmp_path))
        if number == 6:
            profiler.experimental.stop()

    profile, _ = profiled(lambda: in_function(12, before_step=before_step))
    assert profile.traced == (6, 9, 12)
    (written,) = tmp_path.rglob("*.xplane.pb")
    assert b"FusedMatMul" in written.read_bytes()

    profiler.experimental.start(str(tmp_path))
    try:
        profile, _ = profiled(lambda: in_function(5))
    finally:
        profiler.experimental.stop(save=False)
    assert profile.steps == [] and profile.peak_bytes is None and profile.input_wait > 0
    assert "another profiler was running" in str(profile)


def test_keras_fit(keras):  # noqa: F811
    if not TF2 and keras is not tf.keras:
        pytest.skip("this Keras takes no dataset")

    def fit():
        model = keras.Sequential()
        model.add(keras.layers.Dense(512, activation="relu"))
        model.add(keras.layers.Dense(32))
        model.compile("sgd", "mse")
        pairs = slow_dataset().map(lambda batch: (batch, batch))
        model.fit(pairs, steps_per_epoch=11, verbose=0)

    profile, _ = profiled(fit)
    assert profile.is_warm and 0 < profile.input_wait < profile.time
    assert profile.peak_bytes is None if TF2 else profile.peak_bytes >= HIDDEN_BYTES
    if keras.__name__ == "tf_keras" and tf.__version__.startswith("2.15."):
        pytest.xfail("a view gives all the layers of this Keras the line of `fit`")
    assert profile.time_by_line[line_of(test_keras_fit, "Dense(512, " + "act")] > 0


@needs_tf2
def test_the_profiled_graph_is_the_one_that_a_log_opens(tmp_path):
    with vz.watch(profile=True, logdir=tmp_path):
        w = tf.Variable(1.0)

        @tf.function
        def train(is_last):
            loss = tf.square(tf.tanh(w) if is_last else w)
            w.assign_sub(0.1 * tf.gradients(loss, w)[0])

        for step in range(12):
            train(step == 11)
    assert "Tanh" not in {node.op for node in vz.view(tmp_path).graph_def.node}
    text = str(vz.schedule(tmp_path))
    assert "Time by line" in text and "slower.\n" in text


def test_calls_that_add_up_gradients_get_a_profile(graph):
    def accumulate():
        w, total = tf.Variable(1.0), tf.Variable(0.0, trainable=False)
        slow = tf.reshape(tf.numpy_function(nap, [1.0], tf.float32), [])
        add = total.assign_add(tf.gradients(w * slow, w)[0]).op
        apply = w.assign_sub(total * 0.1).op
        with tf.Session() as session:
            session.run(tf.global_variables_initializer())
            for op in [add, add, apply] * 12:
                session.run(op)

    profile, _ = profiled(accumulate)
    (adding,) = [found for found in (profile, *profile.others) if len(set(found.traced)) < 7]
    assert adding.time_by_line[line_of(accumulate, "slow = ")] >= NAP
    assert "7 calls adding up gradients, up to step 6: " in str(adding)


def test_each_kind_of_step_gets_a_profile(graph):
    def alternate():
        first, second = tf.Variable(1.0), tf.Variable(1.0)
        slow = first.assign_add(tf.reshape(tf.numpy_function(nap, [second], tf.float32), []))
        quick = second.assign_add(first * 0.1)
        with tf.Session() as session:
            session.run(tf.global_variables_initializer())
            for _ in range(10):
                session.run(slow)
                session.run(quick)

    profile, _ = profiled(alternate)
    both = sorted([profile, *profile.others], key=lambda found: found.traced)
    assert [found.traced[-1] for found in both] == [19, 20]
    assert both[0].time_by_line[line_of(alternate, "slow = ")] >= NAP
    assert profile.input_wait is None and "Waiting for input: unknown" in str(profile)


def test_a_program_that_trains_nothing_or_runs_nothing(x):
    def predict():
        y = tf.tanh(x)
        with tf.Session() as session:
            for _ in range(30):
                session.run(y, {x: np.ones((2, 4))})

    profile, _ = profiled(predict)
    assert list(profile.time_by_line) == [line_of(predict, "tanh")]
    assert "No training was seen" in str(profile)
    assert profiled(lambda: None) == (None, None)


@needs_tf2
def test_a_step_that_xla_compiles_says_so():
    def compiled():
        weights = tf.Variable(1.0)
        step = tf.function(lambda: weights.assign_add(tf.sin(weights)), jit_compile=True)
        for _ in range(4):
            step()

    profile, _ = profiled(compiled)
    assert profile.steps == [] and profile.peak_bytes is None
    assert "XLA" in str(profile) and "Peak memory: unknown" in str(profile)


@pytest.mark.skipif(TF2, reason="TensorFlow 2.16 dropped Estimators")
def test_an_estimator(tmp_path):
    def model_fn(features, mode):
        loss = network(features, *new_variables())
        train = tf.train.AdamOptimizer().minimize(loss, tf.train.get_global_step())
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train)

    estimator = tf.estimator.Estimator(model_fn, str(tmp_path))
    profile, _ = profiled(lambda: estimator.train(slow_dataset, steps=12))
    assert profile.is_warm and 0 < profile.input_wait < profile.time
    assert_lines_are_timed(profile)


def test_a_session_on_a_server(graph):
    def train():
        update = tf.train.AdamOptimizer().minimize(network(BATCH, *new_variables()))
        with tf.Session(tf.train.Server.create_local_server().target) as session:
            session.run(tf.global_variables_initializer())
            for _ in range(5):
                session.run(update)

    profile, _ = profiled(train)
    assert profile.traced == (4, 5) and profile.peak_bytes >= HIDDEN_BYTES
    assert_lines_are_timed(profile)


def test_files_of_one_name_stay_apart(graph, tmp_path):
    with vz.watch(profile=True) as watch:
        y = x = tf.placeholder(tf.float32, [64, 64])
        for folder, op in ("encoder", "tanh"), ("decoder", "sin"):
            file = tmp_path / folder / "model.py"
            file.parent.mkdir()
            file.write_text(f"def build(tf, x):\n    return tf.{op}(x)\n")
            y = runpy.run_path(str(file))["build"](tf, y)
        with tf.Session() as session:
            for _ in range(12):
                session.run(y, {x: np.ones([64, 64])})
    profile = watch.profile
    assert set(profile.time_by_line) == {"encoder/model.py:2", "decoder/model.py:2"}
    assert {"build (encoder/model.py)", "build (decoder/model.py)"} < set(profile.time_by_function)
    assert "decoder/model.py:2  return tf.sin(x)" in str(profile)
    assert profile.to_markdown() == f"```text\n{profile}\n```\n"
    stored = json.loads(profile.to_json())
    assert stored["time_by_line"] == profile.time_by_line and "_text" not in stored
