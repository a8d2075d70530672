"""A NaN in eager code is blamed on its statement, at its step, by the rules of graphs."""

import gc
import importlib
import threading
import warnings
import weakref

import numpy as np
import pytest
import tensorflow as tf
from support.keras_kinds import IS_2_15, KINDS

import visualizable as vz
from visualizable._tensorflow.eager import backlog, op_hooks
from visualizable._tools.watch.nan import eager_checks

pytestmark = pytest.mark.skipif(not op_hooks.can_capture(), reason="needs the capture of eager ops")
KERAS = [kind.replace("tf.keras", "tensorflow.keras") for kind in KINDS][: 1 if IS_2_15 else None]
X, Y = np.arange(1, 9, dtype="f").reshape(4, 2) / 8, np.ones([4, 1], "f")


@pytest.fixture(params=KERAS)
def keras(request):
    return importlib.import_module(request.param)


@pytest.fixture
def graphs(monkeypatch):
    """List the graphs that the checks build."""
    built, real = [], eager_checks.EagerCase
    monkeypatch.setattr(eager_checks, "EagerCase", lambda *args: built.append(1) or real(*args))
    return built


def watched(program, *args, **options):
    """Return the finding of a watch, its warnings, and what the program returned."""
    returned = None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            with vz.watch(nan=True, **options) as watch:
                returned = program(*args)
        except vz.VisualizableError as error:
            assert str(error) == str(watch.nan)
    said = [str(one.message) for one in caught if one.category is vz.VisualizableWarning]
    return watch.nan, said, returned


def finding(program, *args, **options):
    found, said, _ = watched(program, *args, **options)
    assert found is not None and not said, said
    return found


def assert_healthy(program, *args):
    """It gets an all-clear, and ends with the bits that it has without a watch."""
    found, said, returned = watched(program, *args)
    assert (found, said) == (None, [])
    for one, other in zip(tf.nest.flatten(returned), tf.nest.flatten(program(*args))):
        assert np.asarray(one).tobytes() == np.asarray(other).tobytes()


def descend(loss_at, steps=5):
    """Train one weight by hand. `loss_at` takes it, and the step's number."""
    w = tf.Variable([1.0, 2.0], name="w")
    for step in range(1, steps + 1):
        with tf.GradientTape() as tape:
            loss = loss_at(w, step)
        w.assign_sub(0.01 * tape.gradient(loss, w))
    return w.numpy()


def dense(keras, *more):
    keras.utils.set_random_seed(0)
    layers = keras.layers
    return keras.Sequential([keras.Input((2,)), layers.Dense(3), *more, layers.Dense(1)])


def fit_by_hand(model, optimizer, batches):
    for x in batches:
        with tf.GradientTape() as tape:
            predicted = model(x, training=True)
            loss = tf.reduce_mean(tf.square(predicted - Y))
        gradients = tape.gradient(loss, model.trainable_weights)
        optimizer.apply_gradients(zip(gradients, model.trainable_weights))
    return model.get_weights()


@pytest.mark.parametrize("bad", [1, 3, 9, 12])
def test_a_nan_in_the_forward_pass(bad):
    def loss_at(w, step):
        logs = tf.math.log(w * (-1.0 if step == bad else 1.0))
        return tf.reduce_sum(logs)

    found = finding(descend, loss_at, 12)
    assert (found.step, found.kind, found.is_gradient) == (bad, "NaN", False)
    assert found.name.endswith("loss_at/logs") and "logs = " in found.origin.code


def distance(w, x):
    squares = tf.reduce_sum(tf.square(w - x))
    root = tf.sqrt(squares)
    return root


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function], ids=["eager", "function"])
@pytest.mark.parametrize("bad", [1, 4])
def test_an_inf_in_a_gradient(wrap, bad):
    measure = wrap(distance)
    found = finding(descend, lambda w, step: measure(w, w.numpy() * (step == bad)))
    assert (found.step, found.kind, found.is_gradient) == (bad, "Inf", True)
    assert found.origin.code == "root = tf.sqrt(squares)"


@pytest.mark.parametrize("factor", [-1.0, 0.0], ids=["forward", "gradient"])
def test_a_branch_that_the_first_step_did_not_take(factor):
    def loss_at(w, step):
        if step == 3:
            late = tf.sqrt(w * factor)
            return tf.reduce_sum(late)
        return tf.reduce_sum(w * w)

    found = finding(descend, loss_at)
    assert (found.step, found.is_gradient) == (3, not factor)
    assert found.origin.code == "late = tf.sqrt(w * factor)" and "late" in found.name


def test_the_random_values_inside_a_function_are_kept():
    @tf.function
    def noisy(w, floor):
        kept = tf.nn.dropout(tf.tile(w, [50]), 0.02)
        return tf.reduce_sum(tf.math.log(kept + floor))

    def program():
        tf.random.set_seed(1)
        descend(lambda w, step: noisy(w, tf.constant(float(step < 3))), steps=20)

    found = finding(program)
    assert found.step >= 3 and "(Log)" in str(found)


@pytest.mark.parametrize("source", ["array", "dataset"])
def test_a_nan_in_a_batch(keras, source):
    batches = np.stack([X, X, X * [1, np.nan], X]).astype("f")
    batches = tf.data.Dataset.from_tensor_slices(batches) if source == "dataset" else batches
    model = dense(keras, keras.layers.Dropout(0.1))
    found = finding(fit_by_hand, model, keras.optimizers.Adam(), batches)
    assert found.step == 3 and "was bad before anything was computed" in str(found)


def test_a_nan_in_the_preparing_of_a_batch():
    def program():
        w = tf.Variable([1.0, 2.0])
        for spread in [1.0, 1.0, 0.0, 1.0]:
            scaled = tf.zeros(2) / spread
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(w * scaled)
            w.assign_sub(tape.gradient(loss, w))

    found = finding(program)
    assert found.step == 3 and found.name.endswith("scaled")


@pytest.mark.parametrize("kind", ["keras", "fused", "traced"])
@pytest.mark.slow
def test_a_nan_in_the_optimizer(keras, kind):
    def program():
        w = keras.Variable([1.0]) if hasattr(keras, "Variable") else tf.Variable([1.0])
        optimizer = keras.optimizers.Adam(epsilon=0.0, beta_1=0.0, beta_2=0.0)
        if kind == "fused":
            w, optimizer = tf.Variable([1.0]), tf.compat.v1.train.AdamOptimizer(0.1, 0.0, 0.0, 0.0)

        def apply(gradient):
            optimizer.apply_gradients([(gradient, w)])

        apply = tf.function(apply) if kind == "traced" else apply
        for factor in [1.0, 1.0, 0.0, 1.0]:
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(w * factor)
            apply(tape.gradient(loss, w))

    found = finding(program)
    assert found.step == 3 and "apply_gradients" in found.origin.code


def test_a_gradient_penalty_in_nested_tapes():
    def loss_at(w, step):
        x = tf.constant([1.0, 1.0])
        with tf.GradientTape() as inner:
            inner.watch(x)
            score = tf.reduce_sum(w * x * float(step != 3))
        slope = tf.sqrt(tf.reduce_sum(inner.gradient(score, x) ** 2))
        return (slope - 1) ** 2

    found = finding(descend, loss_at)
    assert found.step == 3 and found.is_gradient and "slope = " in found.origin.code


def gan(bad):
    maker, critic = tf.Variable(1.0), tf.Variable(1.0)
    for step in range(1, 6):
        fake = maker * 2.0
        with tf.GradientTape() as tape:
            loss = tf.square(critic * fake)
        critic.assign_sub(0.01 * tape.gradient(loss, critic))
        with tf.GradientTape() as tape:
            fooled = tf.math.log(critic * maker * float(step != bad))
        maker.assign_add(0.01 * tape.gradient(fooled, maker))
    return maker.numpy()


def accumulating(bad):
    w, total = tf.Variable([1.0, 2.0]), tf.Variable([0.0, 0.0], trainable=False)
    for step in range(1, 6):
        for part in range(3):
            with tf.GradientTape() as tape:
                fooled = tf.math.log(w * float((step, part) != (bad, 1)))
            total.assign_add(tape.gradient(fooled, w))
        w.assign_sub(0.01 * total)
        total.assign([0.0, 0.0])
    return w.numpy()


def carrying(bad):
    w, state = tf.Variable([0.5, 0.6]), tf.ones(2)
    for step in range(1, 6):
        with tf.GradientTape() as tape:
            for _ in range(step):
                state = tf.sigmoid(w * state)
            fooled = tf.math.log(state * float(step != bad))
        w.assign_sub(0.01 * tape.gradient(fooled, w))
    return w.numpy()


def embedding(bad):
    table = tf.Variable(np.ones([6, 2], "f"))
    for step in range(1, 6):
        with tf.GradientTape() as tape:
            fooled = tf.math.log(tf.gather(table, [step]) * float(step != bad))
        table.scatter_sub(tape.gradient(fooled, table))
    return table.numpy()


@pytest.mark.parametrize("program", [gan, accumulating, carrying, embedding])
def test_other_shapes_of_step(program):
    assert_healthy(program, None)
    found = finding(program, 3)
    assert found.step == 3 and "/fooled" in found.name


def test_a_thread_that_trains_with_a_tape():
    def train():
        with pytest.raises(vz.VisualizableError):
            gan(3)

    def program():
        thread = threading.Thread(target=train)
        thread.start()
        thread.join()

    assert finding(program).step == 3


def test_a_thread_that_trains_without_one_gets_no_all_clear():
    def program():
        descend(lambda w, step: tf.reduce_sum(w))
        thread = threading.Thread(target=tf.Variable(1.0).assign_sub, args=[0.1])
        thread.start()
        thread.join()

    found, (said,), _ = watched(program)
    assert found is None and "in a thread that uses no tape" in said


def test_a_healthy_model_builds_no_graph(keras, graphs):
    def program():
        model = dense(keras, keras.layers.BatchNormalization(), keras.layers.Dropout(0.2, seed=1))
        return fit_by_hand(model, keras.optimizers.Adam(), [X] * 3), model(X), model(X)

    assert_healthy(program)
    assert not graphs


def test_masks_and_discarded_values_are_innocent(graphs):
    def program():
        mask = tf.Variable([0.0, -np.inf], trainable=False)
        best = tf.Variable(np.inf)

        def loss_at(w, step):
            best.assign(np.inf)
            safe = tf.where([True, True], w, tf.stop_gradient(tf.math.log(-w)))
            return tf.nn.softmax(safe + mask)[0]

        return descend(loss_at, steps=12)

    assert_healthy(program)
    assert len(graphs) <= 2


def test_a_bad_metric_is_reported_once(keras, graphs):
    def program():
        w, mean = tf.Variable([1.0, 2.0]), keras.metrics.Mean()
        for step in range(8):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(w * w)
            w.assign_sub(0.01 * tape.gradient(loss, w))
            ratio = tf.sqrt(loss * (1.0 - step))
            mean.update_state(ratio)
            mean.result()
        return "ended"

    found, (said,), returned = watched(program)
    assert (found, returned) == (None, "ended") and len(graphs) == 1
    assert said.startswith("NaN at step 3") and "ratio = " in said and "trains nothing" in said


@pytest.mark.parametrize("epochs", [1, 2])
def test_a_weight_that_is_assigned_a_nan(epochs):
    def program():
        w = tf.Variable([1.0, 2.0])
        for _ in range(epochs):
            for _ in range(2):
                with tf.GradientTape() as tape:
                    loss = tf.reduce_sum(w * w)
                w.assign_sub(0.01 * tape.gradient(loss, w))
            w.assign([1.0, np.nan])

    found = finding(program)
    line = program.__code__.co_firstlineno + 7
    assert str(found).startswith("NaN after step 2: the variable ")
    assert f"last assigned at tests/_tools/watch/test_eager_nans.py:{line}" in str(found)


def test_a_weight_that_is_bad_from_the_start():
    table = tf.Variable([[1.0], [np.nan]], name="table")
    found = finding(descend, lambda w, step: tf.reduce_sum(w * tf.gather(table, [0])))
    assert str(found).startswith("NaN before step 1: the variable") and "table" in found.name


@pytest.mark.parametrize("batches", [1, 3])
@pytest.mark.parametrize("epoch", [1, 2])
def test_a_nan_in_a_validation(batches, epoch):
    def program():
        w = tf.Variable([1.0, 2.0])
        for now in (1, 2):
            for _ in range(2):
                with tf.GradientTape() as tape:
                    loss = tf.reduce_sum(w * w)
                w.assign_sub(0.01 * tape.gradient(loss, w))
            for _ in range(batches):
                checked = tf.sqrt(w * X * (-1.0 if now == epoch else 1.0))
                float(tf.reduce_sum(checked))

    found = finding(program)
    assert str(found).startswith(f"NaN in a forward pass after step {2 * epoch}: ")
    assert found.name.endswith("checked")


@pytest.mark.parametrize("bad", [1, 3, 4, None])
def test_a_program_that_only_predicts(keras, bad):
    def program():
        model = dense(keras, keras.layers.BatchNormalization())
        for step in range(1, 5):
            logs = tf.math.log(model(X) ** 2 * (-1.0 if step == bad else 1.0))
        return logs

    if bad is None:
        return assert_healthy(program)
    found = finding(program)
    assert found.step == bad and found.name.endswith("logs")


@pytest.mark.parametrize("bad", ["nothing", "training", "validation", "metric"])
@pytest.mark.slow
def test_a_fit_that_runs_eagerly(keras, bad):
    def spread(labels, predicted):
        return tf.sqrt(-tf.square(predicted) - 1)

    def program():
        model = dense(keras)
        model.compile("sgd", "mse", metrics=[spread] if bad == "metric" else [], run_eagerly=True)
        x, spoiled = np.tile(X, [2, 1]), np.vstack([X, X * np.nan])
        data = [spoiled if bad == kind else x for kind in ("training", "validation")]
        y = np.tile(Y, [2, 1])
        model.fit(data[0], y, 4, 2, verbose=0, validation_data=(data[1], y), shuffle=False)
        return model.get_weights()

    if bad == "nothing":
        return assert_healthy(program)
    found, said, _ = watched(program)
    if bad == "metric":
        assert found is None and len(said) == 1 and "tf.sqrt(" in said[0]
    else:
        assert found.step == 2 and ("forward pass" in str(found)) == (bad == "validation")


def scaling(factor_at, steps):
    w, scale = tf.Variable([1.0, 2.0]), tf.Variable(2.0**18, trainable=False)
    for step in range(steps):
        with tf.GradientTape() as tape:
            root = tf.sqrt(tf.cast(w, tf.float16) * factor_at(step))
            scaled = tf.cast(tf.reduce_sum(root), tf.float32) * scale
        gradient = tape.gradient(scaled, w) / scale
        if tf.reduce_all(tf.math.is_finite(gradient)):
            w.assign_sub(0.01 * gradient)
        else:
            scale.assign(scale / 2)
    return w.numpy()


def test_gradients_that_a_loss_scaler_skips_are_innocent(graphs):
    assert_healthy(scaling, lambda step: 1.0, 8)
    assert not graphs


@pytest.mark.parametrize("steps", [10, 70])
def test_a_loss_scaler_that_no_scale_helps(steps):
    found = finding(scaling, lambda step: float(step < 6), steps)
    assert found.is_gradient and "root = " in found.origin.code and "scale of 1" in str(found)


@pytest.mark.slow
def test_the_loss_scaler_of_keras(keras):
    def program():
        model = dense(keras, keras.layers.Activation("tanh", dtype="mixed_float16"))
        optimizer = keras.mixed_precision.LossScaleOptimizer(
            keras.optimizers.SGD(), initial_scale=2.0**18
        )
        model.compile(optimizer, "mse", run_eagerly=True)
        model.fit(X, Y, 4, 8, verbose=0)
        return model.get_weights()

    assert_healthy(program)


def test_training_in_a_function_and_then_eagerly():
    def program():
        w = tf.Variable(1.0)
        train = tf.function(lambda: w.assign_sub(0.1), autograph=False)
        train(), train()
        assert not op_hooks.current().wants
        gan(2)

    assert finding(program).step == 4


def test_nothing_of_a_step_is_kept_alive():
    def program():
        references = []

        def loss_at(w, step):
            x = tf.ones(2) * step
            references.extend(map(weakref.ref, (x, w)))
            return tf.reduce_sum(w * x)

        descend(loss_at)
        descend(loss_at)
        gc.collect()
        return [reference() for reference in references[:10]]

    assert watched(program) == (None, [], [None] * 10)


@pytest.mark.parametrize("kind", ["through NumPy", "of a tensor"])
def test_a_gradient_that_no_op_applies_to_a_variable(kind):
    def program(bad):
        w = tf.Variable([1.0, 2.0]) if kind == "through NumPy" else tf.constant([1.0, 2.0])
        for step in range(1, 5):
            with tf.GradientTape() as tape:
                tape.watch(w)
                loss = distance(w, w.numpy() * (step == bad))
            moved = w.numpy() - 0.01 * tape.gradient(loss, w).numpy()
            if kind == "through NumPy":
                w.assign(moved)
            else:
                w = tf.constant(moved)
        return w.numpy()

    assert_healthy(program, None)
    found = finding(program, 2)
    assert found.is_gradient and found.origin.code == "root = tf.sqrt(squares)"


def test_a_function_whose_random_values_are_out_of_reach():
    @tf.function
    def noisy(w, sign):
        for _ in tf.range(2):
            w = tf.nn.dropout(w, 0.1) + 1
        return tf.reduce_sum(tf.sqrt(w * sign))

    found = finding(descend, lambda w, step: noisy(w, tf.constant(-1.0 if step == 2 else 1.0)))
    assert found.step == 2 and "(Sqrt)" in str(found)


def test_a_best_loss_of_inf_beside_a_bad_metric():
    def program():
        best, worst = tf.Variable(np.inf), tf.Variable(0.0, trainable=False)

        def loss_at(w, step):
            loss = tf.reduce_sum(w * w)
            worst.assign(tf.sqrt(-loss))
            if step > 1 and loss < best:
                best.assign(loss)
            return loss + 0 * tf.cast(loss < best, tf.float32)

        descend(loss_at)

    found, (said,), _ = watched(program)
    assert found is None and "tf.sqrt(-loss)" in said


@pytest.mark.slow
def test_a_step_that_is_too_long_gets_no_all_clear(monkeypatch):
    monkeypatch.setattr(backlog, "MOST_OPS", 5000)

    def loss_at(w, step):
        for _ in range(6000 if step == 2 else 1):
            w = tf.identity(w)
        return tf.reduce_sum(w)

    found, said, _ = watched(descend, loss_at, 3)
    assert found is None and "no verdict" in said[-1] and "without ending a step" in said[-1]


@pytest.mark.parametrize("has_tape", [False, True])
def test_updates_without_a_tape_are_steps_until_one_has_a_tape(has_tape):
    def program():
        w = tf.Variable([4.0, 9.0])
        for sign in [1.0, 1.0, 1.0 if has_tape else -1.0]:
            w.assign(tf.sqrt(w * sign))
        if has_tape:
            gan(2)

    assert finding(program).step == (2 if has_tape else 3)


@pytest.mark.parametrize("bad", ["pass", "last step"])
def test_a_pass_before_every_step(bad):
    def program():
        w = tf.Variable([1.0, 2.0])
        for step in range(1, 16):
            acted = tf.sqrt(w * X * (-1.0 if (step, bad) == (12, "pass") else 1.0))
            np.argmax(acted)
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(w * w) / float(step < 15)
            w.assign_sub(0.01 * tape.gradient(loss, w))

    when = "NaN in a forward pass after step 11: " if bad == "pass" else "Inf at step 15: "
    assert str(finding(program)).startswith(when)


def test_variables_of_other_types():
    def program(bad):
        half, text = tf.Variable(tf.ones(2, tf.bfloat16)), tf.Variable("a")

        def loss_at(w, step):
            text.assign(tf.constant("b"))
            half.assign(tf.sqrt(half * (-1.0 if step == bad else 1.0)))
            return tf.reduce_sum(w * tf.cast(half, tf.float32))

        return descend(loss_at)

    assert_healthy(program, None)
    found = finding(program, 3)
    assert found.origin.code.startswith("half.assign("), str(found)


def test_a_statistic_that_goes_bad_before_its_step_reads_a_weight(keras):
    model = keras.Sequential([keras.layers.BatchNormalization(), keras.layers.Dense(1)])
    found = finding(
        fit_by_hand, model, keras.optimizers.SGD(), [X * factor for factor in [1] * 7 + [np.nan, 1]]
    )
    assert str(found).startswith("NaN at step 8: the feed x was bad")


@pytest.mark.parametrize("bad", [1, 9])
def test_a_slot_of_a_fused_update_that_overflows(bad):
    def program():
        w, optimizer = tf.Variable([1.0]), tf.compat.v1.train.AdamOptimizer()
        for step in range(1, 12):
            optimizer.minimize(lambda factor=1e30 if step == bad else 1.0: w * factor, var_list=[w])

    found = finding(program)
    assert (found.step, found.kind) == (bad, "Inf") and "(ResourceApplyAdam)" in str(found)
    assert ("were not seen before" in str(found)) == (bad == 1)
