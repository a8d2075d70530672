"""An all-clear covers only what was checked, and only a bad model ends a run."""

import gc
import importlib
import warnings

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import TF2, needs_tf2
from support.keras_kinds import IS_2_15, KINDS
from tensorflow.python.eager import context

import visualizable as vz
from visualizable._tensorflow.eager import op_hooks
from visualizable._tools.watch.nan import journal

KERAS = [kind.replace("tf.keras", "tensorflow.keras") for kind in KINDS][: 1 if IS_2_15 else None]
X, Y = np.ones([8, 2], "f"), np.ones([8, 1], "f")


@pytest.fixture(params=KERAS)
def keras(request):
    with tf.device(None) if TF2 else tf.Graph().as_default():
        yield importlib.import_module(request.param)


def watched(program, *args):
    """Return the finding of a watch, and its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            with vz.watch(nan=True) as watch:
                program(*args)
        except vz.VisualizableError as error:
            assert str(error) == str(watch.nan)
    return watch.nan, [str(one.message) for one in caught if one.category is vz.VisualizableWarning]


def finding(program, *args):
    found, said = watched(program, *args)
    assert found is not None and not said, said
    return found


def in_session(build, steps=3):
    """`build` returns what each step runs."""
    with tf.Graph().as_default(), tf.Session() as session:
        fetches = build()
        session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        for _ in range(steps):
            session.run(fetches)


def minimize(loss):
    return tf.train.GradientDescentOptimizer(0.01).minimize(loss)


def linear(keras, loss="mse", **options):
    given = keras.Input((2,))
    model = keras.Model(given, keras.layers.Dense(1)(given))
    model.compile("sgd", loss, **options)
    return model


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_weight_that_is_bad_from_the_start_though_nothing_reads_that_row(value):
    def build():
        table = tf.Variable([[1.0], [value]], name="table")
        return minimize(tf.reduce_sum(tf.gather(table, [0])))

    found = finding(in_session, build)
    assert (found.step, found.index, found.origin.variable) == (1, (1, 0), "table")
    assert " before step 1: " in str(found)


def test_a_constant_inf_that_reaches_a_weight_is_no_mask():
    assert finding(in_session, lambda: tf.Variable(1.0).assign_add(-np.inf)).kind == "Inf"


def test_an_untrained_inf_and_a_trained_mask_are_no_fault():
    def build():
        best, allowed = tf.Variable(np.inf), tf.Variable([0.0, 1.0, -np.inf])
        loss = tf.nn.softmax(allowed)[0]
        with tf.control_dependencies([tf.assign(best, tf.minimum(best, loss))]):
            return minimize(loss)

    assert watched(in_session, build) == (None, [])


@needs_tf2
@pytest.mark.parametrize("steps_after", [0, 2])
def test_an_eager_assignment_that_spoils_a_weight_is_cited(steps_after):
    def program():
        w = tf.Variable([1.0, 0.0])
        train = tf.function(lambda: w.assign_sub([0.1, 0.0]), autograph=False)
        train(), train()
        w.assign(w / w)
        for _ in range(steps_after):
            train()

    report = str(finding(program))
    assert report.startswith("NaN after step 2: ")
    assert (
        f"last assigned at tests/_tools/watch/test_verdicts.py:{program.__code__.co_firstlineno + 4}"
        in report
    )


@pytest.mark.parametrize("call", ["fit", "evaluate", "predict"])
def test_a_nan_that_only_an_evaluation_or_a_prediction_has(keras, call):
    def program():
        given = keras.Input((2,))
        root = keras.layers.Lambda(lambda x: x**0.5)(given)
        model = keras.Model(given, keras.layers.Dense(1)(root))
        model.compile("sgd", "mse")
        model.fit(X, Y, 4, verbose=0, validation_data=(-X, Y) if call == "fit" else None)
        model.evaluate(-X, Y, verbose=0) if call == "evaluate" else model.predict(-X, verbose=0)

    found = finding(program)
    where = "a prediction" if call == "predict" else "an evaluation"
    assert str(found).startswith(f"NaN in {where} after step 2: ") and "x**0.5" in found.origin.code


@needs_tf2
def test_an_evaluation_that_only_updates_a_metric():
    def program():
        w, mean = tf.Variable(1.0), tf.keras.metrics.Mean()
        tf.function(lambda: w.assign_sub(0.1), autograph=False)()
        tf.function(lambda x: [mean.update_state(tf.log(w * x)), None][1], autograph=False)(-1.0)

    assert "(Log)" in str(finding(program))


@pytest.mark.parametrize("update", ["assign", "fused", "none"])
def test_eager_training_that_cannot_be_captured_gets_no_all_clear(update, monkeypatch):
    monkeypatch.setattr(op_hooks, "can_capture", lambda: False)  # So it is on TensorFlow 1.15.

    def program():
        w, double = tf.Variable(1.0), tf.function(lambda x: x * 2, autograph=False)
        with tf.GradientTape() as tape:
            loss = w * double(tf.ones([]))
        gradient = tape.gradient(loss, w)
        if update == "assign":
            w.assign_sub(gradient)
        elif update == "fused":
            tf.train.AdamOptimizer().apply_gradients([(gradient, w)])

    with context.eager_mode():
        found, said = watched(program)
    assert found is None
    assert ["the program trains in eager code, at " in each for each in said] == [True][
        : update != "none"
    ]


def test_training_in_a_partial_run_gets_no_all_clear(graph):
    def program():
        w = tf.Variable(1.0, use_resource=True)
        loss = w * w
        with tf.control_dependencies([minimize(loss)]):
            train = tf.identity(loss)
        with tf.Session() as session:
            session.run(w.initializer)
            session.run(loss)
            session.partial_run(session.partial_run_setup([loss, train]), [loss, train])

    assert "trains in partial_run" in watched(program)[1][0]


def test_a_bad_metric_in_a_session_is_reported_once():
    def build():
        w = tf.Variable([1.0, 2.0])
        loss = tf.reduce_sum(w * w)
        hits = tf.reduce_sum(tf.cast(w > 5, tf.float32))
        precision = hits / hits
        perplexity = tf.exp(loss * 100)
        return [minimize(loss), loss, precision, perplexity, tf.metrics.mean(precision)[1]]

    found, said = watched(in_session, build, 5)
    assert found is None and len(said) == 1
    assert "precision = hits / hits" in said[0] and "the run goes on" in said[0]


@pytest.mark.parametrize("then_spoiled", [False, True])
def test_a_bad_metric_in_fit_is_reported_once_and_hides_nothing(keras, then_spoiled):
    def share(truth, guess):
        return guess / tf.reduce_sum(truth - 1) * (truth - 1)

    def program():
        model = linear(keras, metrics=[share])
        model.fit(X, Y, 4, epochs=2, verbose=0, validation_data=(X, Y))
        model.fit(X * [1, np.nan][then_spoiled], Y, 4, verbose=0)

    found, said = watched(program)
    assert len(said) == 1 and "guess / tf.reduce_sum" in said[0], said
    assert (found and found.step) == (5 if then_spoiled else None)


@needs_tf2
def test_a_bad_metric_of_a_step_that_cannot_be_replayed_ends_nothing(keras):
    def undefined(truth, guess):
        return guess * np.nan

    options = {"metrics": [undefined], "steps_per_execution": 2}
    found, said = watched(lambda: linear(keras, **options).fit(X, Y, 2, verbose=0))
    assert found is None and len(said) == 1, found


def test_a_metric_of_labels_that_are_nan_on_purpose_ends_nothing(keras):
    def known_only(truth, guess):
        known = tf.where(tf.is_nan(truth), guess, truth)
        return tf.reduce_mean(tf.square(known - guess))

    def program():
        linear(keras, known_only, metrics=["mae"]).fit(X, Y * np.nan, 4, verbose=0)

    found, said = watched(program)
    assert found is None and len(said) == 1, found


def test_a_batch_with_unknown_labels_may_be_fetched(graph):
    def program():
        batch = tf.data.make_one_shot_iterator(tf.data.Dataset.from_tensors(np.nan)).get_next()
        tf.Session().run(batch)

    assert watched(program) == (None, [])


def test_a_new_infinity_in_a_masked_prediction_is_found(graph):
    def program():
        x = tf.placeholder(tf.float32, [3])
        logs = tf.log(x)
        masked = logs + [-np.inf, 0, 0]
        with tf.Session() as session:
            for last in (1, 2, 0):
                session.run(masked, {x: [1, 1, last]})

    found = finding(program)
    assert (found.step, found.origin.variable) == (3, "logs")


@pytest.mark.parametrize("is_first", [True, False])
def test_a_call_that_is_fed_its_weights_is_checked_from_the_start(graph, is_first):
    """This is how SciPy's L-BFGS is driven, often after some steps of another optimizer."""

    def program():
        w = tf.Variable(1.0, use_resource=False)
        root = tf.sqrt(w)
        train, (gradient,) = minimize(root), tf.gradients(root, w)
        with tf.Session() as session:
            session.run(w.initializer)
            session.run(w if is_first else train)
            session.run([root, gradient], {w: 0.0})

    found = finding(program)
    assert (found.origin.variable, found.is_gradient) == ("root", True)
    assert f" {'at' if is_first else 'after'} step 1: " in str(found)


def scaled_program(kind, factor, steps):
    """Train in float16 with a gradient that overflows at first. With `factor` 0 it is always NaN."""
    w, scale = tf.Variable([1.0, 2.0]), tf.Variable(2.0**19, trainable=False)
    total = tf.Variable([0.0, 0.0], trainable=False)
    fed = tf.Variable(np.float16(factor), trainable=False)  # Grappler may fold a constant 0 away.

    def gradient():
        with tf.GradientTape() as tape:
            length = tf.sqrt(tf.reduce_sum(tf.square(tf.cast(w, tf.float16))) * fed)
            scaled = tf.cast(length, tf.float32) * scale
        return tape.gradient(scaled, w)

    def apply(gradient):
        def update():
            return w.assign_sub(0.001 * gradient / scale)[0]

        is_finite = tf.reduce_all(tf.is_finite(gradient))
        tf.cond(is_finite, update, lambda: scale.assign(scale * (1 if kind == "static" else 0.5)))
        total.assign([0.0, 0.0])
        return tf.norm(gradient)

    def compiled(function):
        return tf.function(function, autograph=False)

    calls = {
        "norm": [compiled(lambda: apply(gradient()))],
        "static": [compiled(lambda: [apply(gradient()), None][1])],
        "accumulated": [compiled(lambda: total.assign_add(gradient()))] * 2,
    }[kind] + [compiled(lambda: apply(tf.identity(total)))] * (kind == "accumulated")
    for _ in range(steps):
        for call in calls:
            call()
    assert w[0] != 1 or kind == "static" or not factor or steps < 4


@needs_tf2
@pytest.mark.parametrize("kind, steps", [("norm", 8), ("norm", 2), ("accumulated", 8)])
def test_an_overflow_that_a_scaler_skips_is_innocent(kind, steps):
    assert watched(scaled_program, kind, 1, steps) == (None, [])


@needs_tf2
@pytest.mark.parametrize(
    "kind, factor, steps",
    [("norm", 0, 4), ("norm", 0, 400), ("accumulated", 0, 8), ("static", 1, 8)],
)
def test_a_scaler_that_never_recovers_is_a_finding(kind, factor, steps):
    found = finding(scaled_program, kind, factor, steps)
    assert found.origin.variable == ("scaled" if factor else "length") and found.is_gradient
    assert "updates were skipped" in str(found) and found.step == 1 + 6 * (kind == "accumulated")


@pytest.mark.parametrize("part", ["inputs", "labels"])
def test_a_bad_part_of_keras_batch_is_named(keras, part):
    x, y = (X * np.nan, Y) if part == "inputs" else (X, Y * np.nan)
    report = str(finding(lambda: linear(keras).fit(x, y, verbose=0)))
    assert (f" {part} was bad" if TF2 else {"inputs": "given", "labels": "_target"}[part]) in report


@needs_tf2
def test_a_bad_part_of_an_argument_has_the_name_that_it_is_unpacked_to(tmp_path):
    def program():
        w = tf.Variable(1.0)

        @tf.function
        def step(batch):
            images, labels = batch
            w.assign_sub(images * labels["my secret"])

        step((tf.ones([]), {"my secret": tf.constant(np.nan)}))

    with pytest.raises(vz.VisualizableError, match=r"the feed labels\['my secret'\] was bad"):
        with vz.watch(nan=True, logdir=tmp_path):
            program()
    report = vz.view(tmp_path)._contents.facts.observed.blame.report
    assert "the feed labels[" in report and "secret" not in report


def test_a_bad_part_of_a_batch_has_the_name_of_its_variable():
    def build():
        source = tf.data.Dataset.from_tensors((1.0, np.nan)).repeat()
        images, labels = tf.data.make_one_shot_iterator(source).get_next()
        return minimize(tf.Variable(1.0) * images * labels)

    assert "the batch labels was bad" in str(finding(in_session, build))


@pytest.mark.parametrize("is_own", [False, True])
def test_a_py_func_in_mid_graph_is_blamed_only_for_its_own_nan(is_own):
    def build():
        w = tf.Variable([1.0, 0.0 + is_own])
        root = tf.sqrt(w)
        factor = np.float32(np.nan if is_own else 1)
        averaged = tf.py_func(lambda g: g * factor, tf.gradients(root, w), tf.float32)
        return tf.assign_sub(w, tf.reshape(averaged, [2]))

    found = finding(in_session, build)
    assert found.origin.variable == ("averaged" if is_own else "root")
    assert "it began in" in str(found)


def test_a_step_with_a_ctc_loss_is_replayed():
    def build():
        logs = tf.log(tf.Variable(-tf.ones([1, 5, 4])))
        return minimize(tf.nn.ctc_loss_v2(tf.constant([[1]]), logs, [1], [5], False))

    assert finding(in_session, build).origin.variable == "logs"


def descending(w, scale=None):
    """Return a step whose gradient is NaN if it is given 0. With a `scale` it then skips."""

    def step(factor):
        with tf.GradientTape() as tape:
            length = tf.sqrt(tf.reduce_sum(tf.square(w * factor)))
        gradient = tape.gradient(length, w)
        is_finite = tf.reduce_all(tf.is_finite(gradient)) if scale is not None else True
        tf.cond(
            tf.convert_to_tensor(is_finite),
            lambda: w.assign_sub(0.001 * gradient)[0],
            lambda: 0.0 if scale is None else scale.assign(scale / 2),
        )

    return step


@needs_tf2
def test_a_weight_that_is_assigned_a_negative_infinity_is_no_mask():
    def program():
        w = tf.Variable([1.0, 2.0])
        tf.function(descending(w))(tf.ones([]))
        w.assign([0.0, -np.inf])

    assert "Inf after step 1: " in str(finding(program))


@needs_tf2
def test_a_restore_hides_no_nan(monkeypatch, tmp_path):
    def program():
        w = tf.Variable([1.0, 2.0])
        checkpoint, step = tf.compat.v2.train.Checkpoint(w=w), tf.function(descending(w))
        best = checkpoint.save(str(tmp_path / "best"))
        for factor in tf.constant([1.0, 1.0, 0.0]):
            step(factor)
        checkpoint.restore(best)

    monkeypatch.setattr(journal, "_CHECKING_SHARE", 0)
    found = finding(program)
    assert (found.step, found.origin.variable) == (3, "length")


@needs_tf2
@pytest.mark.parametrize("first_bad, steps", [(7, 12), (7, 300), (150, 300)])
def test_a_scaler_that_stalls_later_is_blamed_at_its_first_skip(first_bad, steps, monkeypatch):
    def program():
        step = tf.function(descending(tf.Variable([1.0, 2.0]), tf.Variable(8.0, trainable=False)))
        for number in range(1, steps + 1):
            step(tf.constant(float(number < first_bad)))

    monkeypatch.setattr(journal, "_CHECKING_SHARE", 0)
    found = finding(program)
    assert found.step == first_bad and f"last {steps - first_bad + 1} updates" in str(found)


@needs_tf2
def test_a_loop_over_a_dataset_is_a_step():
    def program(factors):
        step = descending(tf.Variable([1.0, 2.0]))

        @tf.function
        def epoch(dataset):
            for factor in dataset:
                step(factor)

        for factor in factors:
            epoch(tf.data.Dataset.from_tensor_slices([1.0, factor]))

    assert watched(program, [1.0, 1.0]) == (None, [])
    found = finding(program, [1.0, 0.0, 1.0])
    assert "NaN at step 2: " in str(found) and "feed it" not in str(found)


@needs_tf2
def test_a_metric_beside_the_finite_loss_of_a_test_function_ends_nothing():
    def program():
        w, total = tf.Variable([1.0, 2.0]), tf.Variable(0.0, trainable=False)
        tf.function(descending(w))(tf.ones([]))
        tf.function(lambda x: [tf.norm(w), total.assign_add(w[0] / x)][0])(tf.zeros([]))

    found, (said,) = watched(program)
    assert found is None and "That trains nothing" in said


@pytest.mark.parametrize("reduce", [tf.identity, tf.reduce_sum])
def test_the_log_of_zeros_and_ones_masks_logits_but_no_loss(reduce):
    def build():
        logits = tf.Variable([1.0, 2.0]) + tf.log(tf.constant([1.0, 0.0]))
        return reduce(logits), tf.nn.softmax(logits)

    found, said = watched(in_session, build)
    assert (found is None) == (reduce is tf.identity) and not said


def test_a_call_that_fails_on_a_nan_is_searched(graph):
    def program():
        x, w = tf.placeholder(tf.float32, []), tf.Variable(1.0)
        logs = tf.log(w * x)
        train, summary = minimize(logs), tf.summary.histogram("logs", logs)
        with tf.Session() as session:
            session.run(w.initializer)
            for value in (1, 1, -1):
                session.run(summary, {x: value})
                session.run(train, {x: value})

    found = finding(program)
    assert found.origin.variable == "logs" and "after step 2" in str(found)


@needs_tf2
def test_a_signature_that_outlives_its_model(tmp_path):
    module = tf.Module()
    module.w = tf.Variable(1.0)
    module.call = tf.function(lambda x: tf.log(x * module.w), [tf.TensorSpec([])])
    tf.compat.v2.saved_model.save(module, str(tmp_path), module.call)
    signature = tf.compat.v2.saved_model.load(str(tmp_path)).signatures["serving_default"]
    gc.collect()
    assert finding(lambda: signature(x=-tf.ones([]))).kind == "NaN"


@pytest.mark.parametrize("with_step", [True, False])
@pytest.mark.parametrize("is_loss", [True, False])
def test_a_scalar_that_is_only_returned_in_a_summary(graph, with_step, is_loss):
    def program():
        x, w = tf.placeholder(tf.float32, []), tf.Variable(1.0)
        logs = tf.log(x)
        loss = tf.abs(w - (logs if is_loss else x))
        train = minimize(loss)
        summary = tf.summary.merge([tf.summary.scalar("a", loss), tf.summary.scalar("b", logs)])
        with tf.Session() as session:
            session.run(w.initializer)
            session.run(train, {x: 1})
            for value in (1, 1, 0, 0):
                session.run([train, summary] if with_step else summary, {x: value})

    found, said = watched(program)
    if is_loss:
        assert found.origin.variable == "logs" and not said
    else:
        assert found is None and len(said) == 1 and "That trains nothing" in said[0]


@pytest.mark.parametrize("use_resource", [True, False])
@pytest.mark.parametrize("label", [0, 1])
def test_a_weight_that_masks_from_the_start_may_be_fetched(graph, use_resource, label):
    def program():
        prior = tf.Variable([0.0, -np.inf, 1.0], use_resource=use_resource)
        logits = tf.ones([1, 3]) + prior
        loss = tf.losses.sparse_softmax_cross_entropy([label], logits)
        train = minimize(loss)
        with tf.Session() as session:
            session.run(prior.initializer)
            for fetches in ([train, loss], prior, [train, loss, prior], logits):
                session.run(fetches)

    found, said = watched(program)
    assert (found is None) == (label == 0) and not said


@needs_tf2
@pytest.mark.parametrize("trains", [True, False])
@pytest.mark.parametrize("is_returned", [True, False])
@pytest.mark.parametrize("is_loss", [True, False])
def test_a_loop_over_a_dataset_tells_its_loss_from_a_count(trains, is_returned, is_loss):
    def program():
        w, kept = tf.Variable([1.0, 2.0]), tf.Variable(0.0, trainable=False)

        @tf.function
        def epoch(dataset):
            total = 0.0
            for x in dataset:
                with tf.GradientTape() as tape:
                    loss = tf.reduce_sum(tf.abs(w - tf.log(x)))
                if trains:
                    w.assign_sub(0.01 * tape.gradient(loss, w))
                value = loss if is_loss else 1 / tf.cast(w[0] > 9, tf.float32)
                if is_returned:
                    total += value
                else:
                    kept.assign_add(value)
            return total

        tf.function(descending(w))(tf.ones([]))
        epoch(tf.data.Dataset.from_tensor_slices([1.0, float(not is_loss)]))

    found, said = watched(program)
    assert (found is not None, len(said)) == (is_loss, not is_loss)


@needs_tf2
@pytest.mark.parametrize("epochs", [([1.0] * 3, [0.0] * 3), ([1.0] + [0.0] * 20,)])
def test_a_scaler_that_stalls_inside_a_loop_gets_no_all_clear(epochs):
    def program():
        w, scale = tf.Variable([1.0, 2.0]), tf.Variable(8.0, trainable=False)

        @tf.function
        def epoch(dataset):
            for factor in dataset:
                with tf.GradientTape() as tape:
                    scaled = tf.sqrt(tf.reduce_sum(tf.square(w * factor))) * scale
                gradient = tape.gradient(scaled, w)
                if tf.reduce_all(tf.is_finite(gradient)):
                    w.assign_sub(0.001 * gradient)
                else:
                    scale.assign(scale / 2)

        for factors in epochs:
            epoch(tf.data.Dataset.from_tensor_slices(factors))

    found, (said,) = watched(program)
    assert found is None and "no verdict" in said and "the weights stopped changing" in said
