"""Eager code does the same, to the bit, however it is captured."""

import contextlib
import copy
import os
import pickle

import numpy as np
import pytest
import tensorflow as tf
from eager_listening import BLOCKS, Notes, heard
from support.eager_views import names_of, needs_capture, run_again
from support.keras_kinds import keras  # noqa: F401
from support.processes import python

import visualizable as vz
from visualizable._base import patches
from visualizable._tensorflow import private
from visualizable._tensorflow.eager import linking

pytestmark = needs_capture
PROGRAMS = {}


def program(function):
    PROGRAMS[function.__name__] = function
    return function


def train(loss_of, steps=5):
    w = tf.Variable([0.5, -1.5])
    for _ in range(steps):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(loss_of(w))
        w.assign_sub(0.1 * tf.convert_to_tensor(tape.gradient(loss, w)))
    return loss, w


@program
def random_values(folder):
    generator = tf.random.Generator.from_seed(3)
    return train(
        lambda w: tf.nn.dropout(w, 0.3) * tf.random.normal([2], seed=1) * generator.normal([2])
    )


@program
def functions(folder):
    noisy = tf.function(lambda x: tf.sin(x) * tf.random.uniform([2]))
    return train(noisy), noisy.experimental_get_tracing_count()


@program
def custom_gradients(folder):
    @tf.custom_gradient
    def halved(x):
        return x * 1.0, lambda grad: grad / 2

    return train(lambda w: tf.recompute_grad(tf.tanh)(halved(w * w)))


@program
def forward_mode(folder):
    x = tf.constant([1.0, 2.0])
    with tf.autodiff.ForwardAccumulator(x, tf.ones(2)) as accumulator:
        y = tf.sin(x) * x
    return y, accumulator.jvp(y)


@program
def jacobians(folder):
    w = tf.Variable([1.0, 2.0])
    with tf.GradientTape(persistent=True) as tape:
        y = w * w
    return tape.jacobian(y, w), tape.jacobian(y, w, experimental_use_pfor=False)


@program
def paused_tapes(folder):
    w = tf.Variable(2.0)
    for _ in range(5):
        with tf.GradientTape() as tape:
            _ = w * 7
            tape.reset()
            with tape.stop_recording():
                scale = w * 3
            loss = w * scale
            gradient = tape.gradient(loss, w)
        w.assign_sub(0.1 * gradient)
    return w


@program
def python_functions(folder):
    def loss_of(w):
        shift = tf.numpy_function(np.cos, [tf.ones(2)], tf.float32)
        return tf.py_function(lambda x: x * x, [w], tf.float32) + shift

    return train(loss_of)


@program
def pipelines(folder):
    batches = iter(tf.data.Dataset.range(10, output_type=tf.float32).shuffle(10).batch(2))
    return train(lambda w: w * next(batches))


@program
def tables_and_strings(folder):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [1, 0]), 0)
    words = tf.strings.split(["a b", "b"])
    return train(lambda w: tf.reduce_mean(tf.gather(w, table.lookup(words)), axis=1))


@program
def sparse_tensors(folder):
    sparse = tf.sparse.from_dense([[0.0, 2.0]])
    return train(lambda w: tf.sparse.sparse_dense_matmul(sparse, w[:, None]))


@program
def tensor_arrays(folder):
    def loss_of(w):
        array = tf.TensorArray(tf.float32, 2).write(0, w).write(1, w * w)
        parts = tf.split(array.stack(), 2)
        return parts.pop() * tf.cond(w[0] > 0, lambda: w, lambda: -w)

    return train(loss_of)


@program
def copies(folder):
    loss, w = train(tf.square)
    return [(pickle.loads(pickle.dumps(one)), copy.deepcopy(one)) for one in (loss, w)]


@program
def files(folder):
    module = tf.Module()
    module.w = tf.Variable(3.0)
    module.f = tf.function(lambda x: module.w * x, input_signature=[tf.TensorSpec([2])])
    with tf.summary.create_file_writer(str(folder)).as_default():
        tf.summary.write("w", module.w * 2, step=0)
    path = tf.train.Checkpoint(module).save(str(folder / "checkpoint"))
    module.w.assign(1.0)
    tf.train.Checkpoint(module).restore(path)
    tf.saved_model.save(module, str(folder))
    loaded = tf.saved_model.load(str(folder))
    return train(loaded.f), tf.train.list_variables(path)


@program
def errors(folder):
    tape, messages = tf.GradientTape(), []
    for wrong in (
        lambda: tf.ones(2) + tf.ones(3),
        lambda: tf.ones(2) + tf.ones(2, tf.int32),
        lambda: tf.constant("a", tf.float32),
        lambda: tf.Variable(None),
        lambda: tape.gradient(tf.ones(2), tf.ones(2)),
        lambda: train(lambda w: tf.reshape(w, [3])),
        lambda: tape.__enter__().__enter__(),
    ):
        with pytest.raises(Exception) as caught:  # noqa: PT011
            wrong()
        messages.append(f"{caught.type}: {caught.value}")
    tape.__exit__(None, None, None)
    return messages, train(tf.square)


def bits(run, block):
    tf.random.set_seed(7)
    try:
        with block():
            results = tf.nest.flatten(run())
    finally:
        tf.random.set_seed(None)
    return [np.array(result).tobytes() for result in results]


@pytest.mark.parametrize(
    "name",
    [pytest.param(one, marks=[pytest.mark.slow] * (one == "files")) for one in PROGRAMS],
)
def test_the_results_are_the_same(name, tmp_path):
    plain = bits(lambda: PROGRAMS[name](tmp_path), contextlib.nullcontext)
    for block in BLOCKS.values():
        assert bits(lambda: PROGRAMS[name](tmp_path), block) == plain
    assert [patch.what for patch in patches.active() if not patch.stays] == []


@pytest.mark.parametrize(
    "name",
    ["random_values", "custom_gradients", "pipelines", "sparse_tensors", "tensor_arrays"],
)
def test_each_op_is_in_the_graph_or_gives_an_input(name, tmp_path):
    with vz.record():
        loss, _ = PROGRAMS[name](tmp_path)
    view = vz.view(loss)
    assert "Sum" in {node.op for node in view.graph_def.node}
    if name != "random_values":
        np.testing.assert_allclose(run_again(view)[0], loss, rtol=1e-6)


@pytest.mark.parametrize("name", ["tables_and_strings", "python_functions"])
def test_a_history_goes_on_through_an_op_that_cannot_run_again(name, tmp_path):
    with vz.record():
        loss, _ = PROGRAMS[name](tmp_path)
    view = vz.view(loss)
    assert names_of(view, "LookupTableFindV2") or names_of(view, "EagerPyFunc")


@pytest.mark.slow
def test_keras_trains_to_the_same_weights(keras):  # noqa: F811
    def run():
        keras.utils.set_random_seed(1)
        layers = [
            keras.layers.Dense(3),
            keras.layers.BatchNormalization(),
            keras.layers.Dropout(0.5),
        ]
        model, optimizer = keras.Sequential(layers), keras.optimizers.Adam()
        for _ in range(5):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(model(tf.random.normal([4, 2]), training=True) ** 3)
            weights = model.trainable_weights
            optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
        return model.get_weights()

    plain = bits(run, contextlib.nullcontext)
    assert all(bits(run, block) == plain for block in BLOCKS.values())


@pytest.mark.parametrize("order", ["+()-", "+(-)", "(+-)", "(+)-"])
def test_check_numerics_goes_on_beside_a_block(order):
    block, is_on = contextlib.ExitStack(), False
    actions = {
        "+": tf.debugging.enable_check_numerics,
        "-": tf.debugging.disable_check_numerics,
        "(": lambda: block.enter_context(vz.record()),
        ")": block.close,
    }
    for action in order:
        actions[action]()
        is_on = action == "+" or (is_on and action != "-")
        for log in (tf.math.log, tf.function(lambda x: tf.math.log(x))):
            stopped = pytest.raises(tf.errors.InvalidArgumentError, match="NaN")
            with stopped if is_on else contextlib.nullcontext():
                log(tf.constant(-1.0))
    assert private.execute.execute is private.execute.quick_execute
    assert not private.context.context().op_callbacks


def test_a_later_callback_misses_no_op_as_the_capture_stops():
    class Once(Notes):
        def ended_step(self, step):
            self.wants = type(self.wants).NOTHING

    def types_seen(block):
        seen = []

        def note(kind, *more):
            seen.append(kind)

        with block:
            private.op_callbacks.add_op_callback(note)
            train(tf.square)
            private.op_callbacks.remove_op_callback(note)
        return seen

    assert types_seen(heard(Once())) == types_seen(contextlib.nullcontext())


def test_a_fault_of_ours_warns_once_and_the_program_goes_on(monkeypatch):
    plain = bits(lambda: train(tf.square), contextlib.nullcontext)
    monkeypatch.setattr(linking, "described", None)
    with pytest.warns(vz.VisualizableWarning, match="a fault in visualizable") as caught:
        assert bits(lambda: train(tf.square), vz.record) == plain
    assert [warning.category for warning in caught].count(vz.VisualizableWarning) == 1
    monkeypatch.undo()
    with vz.record():
        y = tf.square(2.0)
    assert names_of(vz.view(y), "Square") == ["y"]


def test_a_record_goes_on_after_ctrl_c_inside_the_capture(monkeypatch):
    def interrupt(tensor):
        monkeypatch.undo()
        raise KeyboardInterrupt

    x = tf.constant(2.0)
    with vz.record():
        monkeypatch.setattr(linking, "described", interrupt)
        with pytest.raises(KeyboardInterrupt), tf.GradientTape():
            tf.sin(x)
        y = tf.square(x)
    assert names_of(vz.view(y)) == ["x", "y"]


def test_a_tape_that_a_listener_has_refused_is_not_counted():
    class Refusing(Notes):
        def entered_tape(self, site):
            raise ValueError

    with heard(Notes()) as notes:
        with heard(Refusing()), pytest.raises(ValueError), tf.GradientTape():
            pass
        w = tf.Variable(1.0)
        for _ in range(2):
            tf.square(w)
    assert notes.passes == [["ReadVariableOp", "Square"]] * 2


def test_blocks_may_overlap():
    x, first = tf.constant(2.0), contextlib.ExitStack()
    first.enter_context(vz.record())
    a = tf.sin(x)
    with vz.record():
        b = tf.cos(a)
        first.close()
        c = tf.square(b)
    assert names_of(vz.view(c)) == ["x", "a", "b", "c"]


def test_a_block_that_ends_does_not_cut_the_step_of_another():
    a, b = tf.Variable(1.0), tf.Variable(1.0)
    with heard(Notes()) as outer:
        for _ in range(2):
            with heard(Notes()) as inner:
                a.assign(tf.sin(a))
            b.assign(tf.cos(b))
    assert [{"Sin", "Cos"} <= set(step) for step in outer.steps] == [True, True]
    assert "Cos" not in inner.steps[-1]


@pytest.mark.parametrize("block", ["named", "linked"])
def test_a_record_begins_with_its_block_inside_another_capture(block):
    w = tf.Variable(2.0)
    with BLOCKS[block]():
        before = tf.sin(w)
        with vz.record():
            y = tf.square(before)
        views = [vz.view(y)]
        train(tf.square)
    for view in [*views, vz.view(y)]:
        assert names_of(view) == ["before", "y"]
        np.testing.assert_allclose(run_again(view)[0], y)


@pytest.mark.slow
def test_replicas_train_as_they_would():
    script = """
import contextlib, sys
sys.path.insert(0, sys.argv[1])
import tensorflow as tf
from eager_listening import BLOCKS
[cpu] = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])

def step(w):
    with tf.GradientTape() as tape:
        loss = tf.sin(w) * w
    w.assign_sub(0.1 * tape.gradient(loss, w))

for block in [contextlib.nullcontext, *BLOCKS.values()]:
    with block() as notes:
        with strategy.scope():
            w = tf.Variable(1.0, aggregation=tf.VariableAggregation.MEAN)
        for _ in range(6):
            strategy.run(step, (w,))
    print(w.numpy().tobytes().hex(), len(notes.steps) if notes else 6)
"""
    lines = python("-c", script, os.path.dirname(__file__))
    assert "visualizable" not in lines.stderr
    assert len(set(lines.stdout.splitlines())) == 1 and len(lines.stdout.splitlines()) == 5
