"""What eager code hides from a check by guarding against it, and what it only looks at."""

import contextlib
import importlib
import warnings

import numpy as np
import pytest
import tensorflow as tf
from support.keras_kinds import IS_2_15, KINDS

import visualizable as vz
from visualizable._tensorflow.eager import held_values, op_hooks
from visualizable._tools.watch.watch import Watch, watching_steps

pytestmark = pytest.mark.skipif(not op_hooks.can_capture(), reason="needs the capture of eager ops")
KERAS = [kind.replace("tf.keras", "tensorflow.keras") for kind in KINDS][: 1 if IS_2_15 else None]
X = np.arange(1, 9, dtype="f").reshape(4, 2) / 8
LABELS = np.array([[1, 1], [np.nan, 1], [2, 2], [3, 3]], "f")


@pytest.fixture(params=KERAS)
def keras(request):
    return importlib.import_module(request.param)


def outcome(program, *args):
    """Return the report that ends a program, or "", and those after which it goes on."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with contextlib.suppress(vz.VisualizableError), vz.watch(nan=True) as watch:
            program(*args)
    said = [str(one.message) for one in caught if one.category is vz.VisualizableWarning]
    return str(watch.nan or ""), said


def train(after=lambda w, step: None, is_guarded=lambda loss: False, bad=None, by=-1.0, steps=9):
    w = tf.Variable(tf.ones([2, 2]))
    for step in range(1, steps + 1):
        with tf.GradientTape() as tape:
            root = tf.sqrt(X @ w * (by if step == bad else 1.0))
            loss = tf.reduce_mean(root)
        if is_guarded(loss):
            continue
        w.assign_sub(0.01 * tape.gradient(loss, w))
        after(w, step)
    return w


def refuse(loss):
    assert not np.isnan(loss), "diverged"


@pytest.mark.parametrize(
    "guard, bad", [(np.isnan, 1), (np.isnan, 7), (tf.math.is_nan, 9), (refuse, 1), (refuse, 7)]
)
def test_a_loss_whose_gradient_is_never_taken(guard, bad):
    report, said = outcome(lambda: train(is_guarded=guard, bad=bad))
    assert report.startswith(f"NaN at step {bad}: ") and "root = tf.sqrt" in report and not said


def test_a_guard_on_the_second_tape_of_a_step():
    def generate(w, step):
        with tf.GradientTape() as tape:
            fooled = tf.reduce_sum(tf.math.log(X @ w * maker * (-1.0 if step == 6 else 1.0)))
        if not np.isnan(fooled):
            maker.assign_add(0.01 * tape.gradient(fooled, maker))

    maker = tf.Variable(1.0)
    report, _ = outcome(train, generate)
    assert report.startswith("NaN at step 6: ") and "fooled = " in report


def test_a_validation_in_a_tape_after_each_step():
    def validate(w, step):
        with tf.GradientTape():
            tf.reduce_sum(tf.math.log(X @ w * (-1.0 if step == 7 else 1.0)))

    report, _ = outcome(train, validate)
    assert report.startswith("NaN in a forward pass after step 7: ") and "(Log)" in report


def test_tapes_that_are_differentiated_later_are_checked_once():
    def program():
        w = tf.Variable([1.0, 2.0])
        for _ in range(3):
            with tf.GradientTape() as first:
                one, _ = tf.reduce_sum(w * w), tf.sqrt(-w)
            with tf.GradientTape() as second:
                other = tf.reduce_sum(w)
            w.assign_sub(0.01 * (first.gradient(one, w) + second.gradient(other, w)))

    report, (said,) = outcome(program)
    assert not report and said.startswith("NaN at step 1: ") and "(Sqrt)" in said


def train_beside(place, figure, steps=9):
    """Train, and at one place in each step compute a figure that nothing uses."""
    w = tf.Variable(tf.ones([2, 2]))
    for step in range(1, steps + 1):
        with tf.GradientTape() as tape:
            out = X @ w
            loss = tf.reduce_mean(out)
            place == "in the tape" and figure(out, step)
        place == "before the gradient" and figure(X @ w, step)
        gradient = tape.gradient(loss, w)
        place == "before the update" and figure(X @ w, step)
        w.assign_sub(0.01 * gradient)
        place == "after the update" and figure(out, step)


PLACES = ["in the tape", "before the gradient", "before the update", "after the update"]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("bad", [1, 7, 9])
def test_a_figure_that_is_only_printed(place, bad):
    def figure(out, step):
        logs = tf.math.log(out * (-1.0 if step == bad else 1.0))
        float(tf.reduce_mean(logs))

    report, (said,) = outcome(train_beside, place, figure)
    assert said.startswith(f"NaN at step {bad}: ") and "logs = " in said
    assert not report and "the run goes on" in said


@pytest.mark.parametrize("place", PLACES)
def test_a_second_result_of_a_function(place):
    both = tf.function(lambda out, by: (out, tf.math.log(out * by)), autograph=False)
    report, said = outcome(
        train_beside, place, lambda out, step: both(out, tf.constant(6.5 - step))
    )
    (told,) = filter(None, [report, *said])
    assert told.startswith("NaN ") and "(Log)" in told


@pytest.mark.parametrize("place", PLACES)
def test_masks_beside_a_step_are_innocent(place):
    masked = tf.function(lambda out: tf.exp(tf.math.log(out * [1.0, 0.0])), autograph=False)

    def choose(out, step):
        tf.where(tf.math.is_nan(out - LABELS), 0.0, out)
        tf.random.categorical(tf.math.log(out * [1.0, 0.0]), 1)
        tf.math.top_k(tf.where(X > 0.2, out, -np.inf), 2)
        masked(out)

    assert outcome(train_beside, place, choose, 4) == ("", [])


def test_a_loss_beside_updates_by_hand():
    def program():
        w = tf.Variable(tf.ones([2, 2]))
        for step in range(1, 10):
            out = X @ w
            loss = tf.reduce_mean(tf.math.log(out * (6.5 - step)))
            float(loss)
            w.assign_sub(0.01 * tf.matmul(X, out, transpose_a=True))

    report, _ = outcome(program)
    assert report.startswith("NaN at step 7: ") and "loss = " in report


@pytest.mark.parametrize(
    "use",
    [
        lambda logs: bool(tf.reduce_mean(logs) < 1),
        lambda logs: tf.argmax(tf.nn.softmax(logs), 1),
        lambda logs: tf.reduce_mean(tf.cast(logs > 0, tf.float32)),
        lambda logs: bool(tf.reduce_any(tf.math.is_nan(logs))),
    ],
    ids=["compared", "argmax", "accuracy", "tested"],
)
def test_a_result_that_only_becomes_flags_or_integers(use):
    def validate(w, step):
        logs = tf.math.log(X @ w * (-1.0 if step == 7 else 1.0))
        use(logs)

    report, _ = outcome(train, validate)
    assert report.startswith("NaN in a forward pass after step 7: ") and "logs = " in report


@pytest.mark.parametrize("bad", [7, 9])
@pytest.mark.parametrize("batches", [1, 3], ids=["single", "longer at first"])
@pytest.mark.parametrize("has_metric", [False, True])
def test_a_validation_of_one_batch_after_each_step(bad, batches, has_metric):
    hits = tf.Variable(0, dtype=tf.int64)

    def validate(w, step):
        for _ in range(batches if step == 1 else 1):
            chosen = tf.argmax(tf.sqrt(X @ w * (-1.0 if step == bad else 1.0)), 1)
            if has_metric:
                hits.assign_add(tf.reduce_sum(chosen))

    assert outcome(train, validate)[0].startswith(f"NaN in a forward pass after step {bad}: ")


@pytest.mark.parametrize(
    "use",
    [
        lambda out: tf.where(tf.math.is_nan(out - LABELS), 0.0, out),
        lambda out: tf.boolean_mask(out, ~tf.math.is_nan(out - LABELS)),
        lambda out: tf.random.categorical(tf.math.log(out * [1.0, 0.0]), 1),
        lambda out: tf.argmin(tf.where(X > 0.2, out, np.inf), 1),
    ],
    ids=["where", "boolean_mask", "sample", "argmin"],
)
def test_masks_and_choices_are_innocent(use):
    assert outcome(lambda: train(lambda w, step: use(X @ w), steps=2)) == ("", [])


@pytest.mark.parametrize(
    "look",
    [
        lambda w: tf.math.log(tf.abs(w - tf.reduce_max(w))),
        lambda w: tf.norm(w - w) / tf.norm(w - w),
        lambda w: tf.abs(X @ w - LABELS),
    ],
    ids=["histogram", "ratio", "errors"],
)
def test_what_is_only_looked_at_is_reported_once(look):
    report, (said,) = outcome(train, lambda w, step: look(w).numpy())
    assert not report and "the run goes on" in said


def test_a_statistic_before_the_first_step():
    def program():
        tf.math.log(tf.Variable([0.0, 1.0])).numpy()
        train(steps=2)

    report, (said,) = outcome(program)
    assert not report and "the run goes on" in said


@pytest.mark.parametrize(
    "evaluate",
    [lambda w: LABELS @ w, lambda w: tf.reduce_mean(X @ w - LABELS)],
    ids=["prediction", "loss"],
)
def test_a_bad_batch_in_an_evaluation_ends_the_run(evaluate):
    report, _ = outcome(train, lambda w, step: evaluate(w))
    assert report.startswith("NaN in a forward pass after step 1: ")


@pytest.mark.parametrize("looks, bad", [(True, 3), (True, 9), (False, 7)])
def test_a_step_that_is_rolled_back(looks, bad):
    def roll_back(w, step):
        if np.isnan(w.numpy()).any() if looks else step == bad:
            w.assign(tf.ones([2, 2]))

    report, _ = outcome(lambda: train(roll_back, bad=bad, by=0.0))
    assert report.startswith(f"Inf at step {bad}: ") and "(SqrtGrad)" in report


def test_a_weight_that_is_read_and_then_assigned_a_nan():
    report, _ = outcome(train, lambda w, step: step == 2 and w.assign(w.numpy() * np.nan))
    assert report.startswith("NaN after step 2: the variable ") and "w is bad" in report


@pytest.mark.parametrize("by", ["input", "weight"])
def test_a_prediction_after_a_gradient_that_is_not_applied(by):
    def program():
        w, x = train(steps=2), tf.constant(X)
        with tf.GradientTape() as tape:
            tape.watch(x)
            score = x @ w
        tape.gradient(score, x if by == "input" else w)
        tf.math.log(-(x @ w))

    assert outcome(program)[0].startswith("NaN in a forward pass after step 2: ")


@pytest.mark.slow
def test_a_prediction_after_fit(keras):
    def program(x):
        model = keras.Sequential([keras.Input([2]), keras.layers.Dense(2)])
        model.compile("sgd", "mse")
        for _ in range(2):
            model.fit(X, X, verbose=0)
            model.evaluate(X, X, verbose=0)
        model(x)

    assert outcome(program, X) == ("", [])
    assert outcome(program, LABELS)[0].startswith("NaN in a forward pass after step 2: ")


def test_the_verdict_says_what_followed_a_function_unseen():
    with watching_steps(Watch(), True, False, None, pytest.fail, pytest.fail) as checks:
        w = tf.Variable(1.0)
        tf.function(lambda: w.assign_sub(0.1), autograph=False)()
    assert "after a tf.function that trains was not looked at" in checks.coverage.verdict()


@pytest.mark.slow
def test_a_jacobian_is_part_of_its_step():
    def program():
        w = tf.Variable(tf.ones([2, 1]))
        for step in range(1, 4):
            with tf.GradientTape() as tape:
                root = tf.sqrt(X @ w * float(step != 3))
            w.assign_sub(0.01 * tf.reduce_sum(tape.jacobian(root, w), [0, 1]))

    report, _ = outcome(program)
    assert report.startswith("Inf at step 3: ") and "root = " in report.splitlines()[1]


@pytest.mark.parametrize("bad", [1, 7])
@pytest.mark.parametrize("is_first", [False, True])
def test_a_state_that_the_step_before_has_spoiled(bad, is_first):
    def program():
        w, state = tf.Variable(tf.ones([2, 2])), tf.zeros([4, 2])
        for step in range(1, 10):
            with tf.GradientTape() as tape:
                hidden = tf.tanh((X + state) @ w if is_first else X @ w + state)
                loss = tf.reduce_mean(hidden**2)
            w.assign_sub(0.01 * tape.gradient(loss, w))
            state = hidden * 0 / float(step != bad)

    report, said = outcome(program)
    assert report.startswith(f"NaN at step {bad}: ") and "(RealDiv)" in report and not said
    assert f"Step {bad + 1} takes it" in report


def test_find_nan_in_a_function_whose_random_values_were_not_kept():
    @tf.function
    def noisy(x):
        draw = tf.random.uniform([], 1, 2, seed=1)
        return tf.sqrt(-x * draw)

    with vz.record():
        y = noisy(tf.constant(1.0)) * 2
    report = str(vz.find_nan(y))
    assert "(Sqrt)" in report and "with new random values" in report


def test_a_guarded_loss_comes_before_the_evaluation_that_it_has_spoiled():
    def program():
        w, mean = tf.Variable([1.0, 2.0]), tf.Variable([0.0, 0.0], trainable=False)
        with tf.GradientTape():
            root = tf.sqrt(-w)
            mean.assign(root)
        tf.reduce_sum(w * X - mean)

    report, _ = outcome(program)
    assert report.startswith("NaN at step 1: ") and "root = " in report


def test_a_guarded_loss_of_a_tensor_that_is_no_variable():
    def program():
        w = tf.constant([1.0, 2.0])
        for _ in range(3):
            with tf.GradientTape() as tape:
                tape.watch(w)
                loss = tf.reduce_sum(tf.sqrt(w))
            if np.isnan(loss):
                break
            w -= 3 * tape.gradient(loss, w)

    report, said = outcome(program)
    assert "(Sqrt)" in report and not said


def test_results_that_were_let_go_leave_the_others_checked(monkeypatch):
    monkeypatch.setattr(held_values, "MOST_BYTES", 2**16)

    def predict(w, step):
        outputs = tf.ones([2**14, 2]) @ w
        for factor in (1.0, 2.0, 3.0):
            outputs * factor

    report, said = outcome(lambda: train(predict, bad=3, steps=3))
    assert report.startswith("NaN at step 3: ") and not said
