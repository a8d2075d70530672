"""A watch names the step and the line of a NaN, and changes nothing."""

import importlib.util
import runpy
import tracemalloc

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import TF2, needs_tf2
from support.keras_kinds import IS_2_15, KINDS
from support.programs import faults

import visualizable as vz
from visualizable._tools.watch.nan import journal

KERAS = [kind.replace("tf.keras", "tensorflow.keras") for kind in KINDS]
KERAS = KERAS[:1] if IS_2_15 else KERAS


@pytest.fixture(params=["each step", "replayed"])
def checking(request, monkeypatch):
    """Check the variables at every step, or never, so that all the steps have to be replayed."""
    monkeypatch.setattr(journal, "_CHECKING_SHARE", 1e9 if request.param == "each step" else 0)


def run(text, tmp_path):
    (tmp_path / "train.py").write_text(text)
    return runpy.run_path(str(tmp_path / "train.py"))


def blamed(fault, tmp_path):
    with pytest.raises(vz.VisualizableError) as raised, vz.watch(nan=True) as watch:
        run(fault.text, tmp_path)
    found = watch.nan
    assert str(raised.value) == str(found)
    assert (found.step, found.origin.line) == (fault.step, fault.line), str(found)
    assert found.is_gradient == fault.is_gradient


@pytest.mark.parametrize("name", faults.SESSIONS)
def test_a_fault_in_a_session(name, checking, tmp_path):
    blamed(faults.SESSIONS[name], tmp_path)


def test_a_fault_beside_a_result_that_races_with_the_update(monkeypatch, tmp_path):
    monkeypatch.setattr(journal, "_CHECKING_SHARE", 0)
    blamed(faults.RACE, tmp_path)


def test_a_fault_behind_a_queue(checking, tmp_path):
    blamed(faults.QUEUE, tmp_path)


@pytest.mark.skipif(
    not importlib.util.find_spec("tensorflow_estimator"), reason="TensorFlow 2.16 has no Estimator"
)
def test_a_fault_in_an_estimator(tmp_path):
    blamed(faults.ESTIMATOR, tmp_path)


@needs_tf2
def test_a_fault_in_a_function_that_reads_its_own_batches(checking, tmp_path):
    blamed(faults.FUNCTION, tmp_path)


def test_a_fault_while_gradients_are_added_up(checking, tmp_path):
    blamed(faults.ACCUMULATING, tmp_path)


@needs_tf2
def test_a_fault_while_a_function_adds_up_gradients(checking, tmp_path):
    blamed(faults.ACCUMULATING_FUNCTION, tmp_path)


@pytest.mark.slow
@needs_tf2
@pytest.mark.parametrize(
    "write",
    [
        "heat.assign(value)",
        "heat.assign_sub(heat - value)",
        "heat[:].assign(value)",
        "heat.scatter_nd_update([[0]], value)",
    ],
)
def test_a_fault_that_eager_code_causes_between_steps(write, checking, tmp_path):
    blamed(faults.annealed(write), tmp_path)


@needs_tf2
def test_a_replay_follows_a_schedule_of_rates(checking, tmp_path):
    blamed(faults.slowed("rate.assign(value)"), tmp_path)


@needs_tf2
@pytest.mark.parametrize("count", [1, 3])
def test_a_fault_in_a_function_that_is_given_its_variable(count, checking, tmp_path):
    blamed(faults.given_variables(count), tmp_path)


@needs_tf2
def test_a_fault_beside_a_function_that_only_draws_numbers(checking, tmp_path):
    blamed(faults.WITH_A_GENERATOR, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("name", KERAS)
def test_validation_and_prediction_are_no_steps(name):
    keras, x, y = importlib.import_module(name), np.ones((4, 3, 1), "f"), np.ones((4, 1), "f")
    with tf.Graph().as_default() if not TF2 else tf.device(None):
        with pytest.raises(vz.VisualizableError), vz.watch(nan=True) as watch:
            inputs = keras.Input(batch_shape=(2, 3, 1))
            model = keras.Model(inputs, keras.layers.SimpleRNN(1, stateful=True)(inputs))
            model.compile("sgd", "mse", metrics=["mae"])
            for factor in (1, 1, np.nan):
                model.fit(x * factor, y, 2, verbose=0, validation_data=(x, y), shuffle=False)
                model.predict(x, batch_size=2, verbose=0)
    assert watch.nan.step == 5


RAW = "tf.raw_ops.AssignVariableOp(resource={}.handle, value=value)"


@needs_tf2
@pytest.mark.parametrize(
    "fault, report",
    [
        # No weight goes into this result, so it is a metric.
        (faults.slowed(RAW.format("rate"), result="tf.sqrt(x)"), vz.VisualizableWarning),
        (faults.slowed(RAW.format("w")), vz.VisualizableError),
    ],
    ids=["a rate that it does not change", "a loss that stayed finite"],
)
def test_a_replay_that_goes_astray_blames_nothing(fault, report, monkeypatch, tmp_path):
    monkeypatch.setattr(journal, "_CHECKING_SHARE", 0)
    with pytest.raises(report) as raised, vz.watch(nan=True) as watch:
        run(fault.text, tmp_path)
    if report is vz.VisualizableError:
        assert (watch.nan.kind, watch.nan.step) == ("NaN", fault.step)
    else:
        assert watch.nan is None
    assert str(raised.value).startswith(f"NaN by step {fault.step}: ")
    assert "changed a variable between the steps" in str(raised.value)


@needs_tf2
def test_a_step_that_writes_nothing_is_searched_whatever_changed_before(checking, tmp_path):
    fault = faults.annealed(RAW.format("heat"))
    blamed(fault._replace(text=fault.text.replace("w.assign_sub", "")), tmp_path)


@pytest.mark.parametrize("keras", KERAS)
def test_a_fault_in_fit(keras, checking, tmp_path):
    with tf.Graph().as_default() if not TF2 else tf.device(None):
        blamed(faults.in_fit(keras), tmp_path)


def test_masks_raise_no_alarm_and_change_no_bit(checking, tmp_path):
    with vz.watch(nan=True) as watch:
        watched = run(faults.HEALTHY.text, tmp_path)["result"]
    assert watch.nan is None
    assert watched.tobytes() == run(faults.HEALTHY.text, tmp_path)["result"].tobytes()


def train_with_dropout(target="", steps=5, bad_from=None):
    with tf.Graph().as_default() as graph:
        tf.set_random_seed(1)
        floor = tf.placeholder(tf.float32, [])
        w = tf.Variable(tf.random_normal([8, 8]), name="w")
        hidden = tf.nn.dropout(tf.random_normal([4, 8]) @ w, rate=0.5)
        loss = tf.log(tf.reduce_sum(hidden * hidden) * floor)
        train = tf.train.AdamOptimizer().minimize(loss)
        with tf.Session(target) as session:
            session.run(tf.global_variables_initializer())
            ops = len(graph.get_operations())
            for step in range(1, steps + 1):
                session.run(train, {floor: float(step != bad_from)})
            assert len(graph.get_operations()) == ops
            return session.run(w).tobytes()


def test_a_session_ends_with_the_same_bits(checking):
    with vz.watch(nan=True):
        watched = train_with_dropout()
    assert watched == train_with_dropout()


def test_a_loopback_cluster_ends_with_the_same_bits_and_is_watched():
    def server():
        return tf.train.Server({"local": ["localhost:0"]}, protocol="grpc").target

    with vz.watch(nan=True):
        watched = train_with_dropout(server())
    assert watched == train_with_dropout(server())
    with pytest.raises(vz.VisualizableError), vz.watch(nan=True) as watch:
        train_with_dropout(server(), bad_from=3)
    assert (watch.nan.step, watch.nan.origin.variable) == (3, "loss")


@needs_tf2
def test_a_function_keeps_its_seeded_numbers_also_after_the_watch():
    def train(watch):
        tf.set_random_seed(1)
        w = tf.Variable(tf.ones([8]))
        step = tf.function(lambda: w.assign_add(tf.random_uniform([8])), autograph=False)
        with watch:
            step(), step()
        return step().numpy().tobytes()

    assert train(vz.watch(nan=True)) == train(tf.device(None))


def test_a_step_that_cannot_be_replayed_says_so(graph):
    with pytest.raises(vz.VisualizableError) as raised, vz.watch(nan=True) as watch:
        weights, floor = tf.Variable(1.0), tf.placeholder(tf.float32, [])
        table = tf.raw_ops.MutableHashTableV2(key_dtype=tf.int64, value_dtype=tf.float32)
        scale = tf.raw_ops.LookupTableFindV2(
            table_handle=table, keys=tf.constant(0, tf.int64), default_value=floor
        )
        train = weights.assign_sub(1 / tf.reshape(scale, [])).op
        with tf.Session() as session:
            session.run(weights.initializer)
            for value in (1, 1, 0, 1, 1):
                session.run(train, {floor: value})
    assert (watch.nan.step, watch.nan.origin.variable) == (3, "weights")
    assert "cannot be replayed" in str(raised.value)


def test_without_training_the_most_frequent_call_is_the_step(graph):
    with pytest.raises(vz.VisualizableError), vz.watch(nan=True) as watch:
        x = tf.placeholder(tf.float32, [])
        root = tf.sqrt(x)
        with tf.Session() as session:
            for value in (1, 4, -1):
                session.run(root, {x: value})
    assert (watch.nan.step, watch.nan.origin.variable) == (3, "root")
    assert str(watch.nan).endswith("the most frequent call counts as the step.")


def test_a_watch_that_saw_no_step_says_so():
    with pytest.warns(vz.VisualizableWarning, match="no step was seen"), vz.watch(nan=True):
        pass


@pytest.mark.slow
def test_memory_is_bounded_over_10_000_steps(graph):
    x, w = tf.placeholder(tf.float32, [256]), tf.Variable(tf.ones([256]))
    train, batch = w.assign_sub(x * 1e-9).op, np.ones(256, "f")
    with vz.watch(nan=True), tf.Session() as session:
        session.run(w.initializer)
        for _ in range(9_000):
            session.run(train, {x: batch})
        tracemalloc.start()
        for _ in range(1_000):
            session.run(train, {x: batch})
        kept, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert kept < 500 * batch.nbytes


def test_the_log_has_the_graph_and_what_was_seen(tmp_path):
    with pytest.raises(vz.VisualizableError), vz.watch(nan=True, logdir=tmp_path / "logs"):
        train_with_dropout(bad_from=2)
    vz.explore(tmp_path / "logs").save(tmp_path / "page.html")
    assert "Inf at step 2: " in (tmp_path / "page.html").read_text(encoding="utf-8")
