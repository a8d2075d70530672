"""Profiles of eager training. A sleep gives a time that no machine can undercut.

A busy machine can only lengthen a time. So that a sleep has not landed somewhere is told from the
sum of the parts, or from the names of the ops, and never from an upper limit.
"""

import gc
import inspect
import json
import time
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from support.keras_kinds import keras  # noqa: F401
from support.processes import python

import visualizable as vz
from visualizable._graph.analysis.analysis import analysis_of
from visualizable._graph.execution import observed_ops
from visualizable._tensorflow.eager import op_hooks
from visualizable._tools.watch.profile import eager_clock

pytestmark = pytest.mark.skipif(not op_hooks.can_capture(), reason="needs the eager capture")

NAP, HOUR = 0.01, 3600.0


@pytest.fixture
def idle(monkeypatch):
    """Return a sleep that only moves the profile's clock, by more than any machine could."""
    slept = []
    clock = SimpleNamespace(perf_counter=lambda: time.perf_counter() + sum(slept))
    monkeypatch.setattr(eager_clock, "time", clock)
    return lambda hours: slept.append(hours * HOUR)


def hours(seconds):
    return round(seconds / HOUR)


def profiled(program, *arguments):
    with vz.watch(profile=True) as seen:
        program(*arguments)
    return seen.profile


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    (offset,) = [at for at, line in enumerate(lines) if text in line]
    return f"test_eager_profiles.py:{first + offset}"


def figure(profile, title):
    (line,) = [line for line in str(profile).split("\n") if line.strip().startswith(title)]
    return line


def nap(value):
    time.sleep(NAP)
    return value


def slow(tensor):
    return tf.reshape(tf.numpy_function(nap, [tensor], tf.float32), tensor.shape)


def descend(steps, inside=lambda: None, between=lambda: None):
    weight = tf.Variable(tf.ones([4, 4]))
    for _ in range(steps):
        with tf.GradientTape() as tape:
            hidden = tf.tanh(weight)
            inside()
            loss = tf.reduce_sum(hidden)
        weight.assign_sub(0.1 * tape.gradient(loss, weight))
        between()
    return weight.numpy()


def test_ops_have_the_views_names_and_their_gradients_their_lines():
    profile = profiled(descend, 11)
    sources = {step.type: step.sources for step in profile.steps}
    assert sources["Tanh"][0].endswith("hidden") and "hidden_grad" in sources["TanhGrad"][0]
    times = {step.type: step.time for step in profile.steps}
    assert profile.time_by_line[line_of(descend, "tanh")] >= times["Tanh"] + times["TanhGrad"] > 0
    assert profile.traced == (2, 3, 4) and profile.is_warm
    assert str(profile).startswith("Profile of eager_step, 5 steps from 6 to 10: ")
    assert all(phase in figure(profile, "In ops") for phase in ("forward", "gradients", "updates"))
    assert json.loads(profile.to_json())["outside_ops"] == profile.outside_ops


def test_the_timed_steps_are_not_captured_and_nor_are_later_ones():
    wants = []
    profile = profiled(descend, 14, lambda: wants.append(bool(op_hooks.current().wants)))
    assert wants == [True] * 4 + [False] * 10
    assert "captured" not in str(profile) and "include tracing" not in str(profile)


@pytest.mark.parametrize("steps", [3, 11])
def test_the_users_python_is_charged_to_no_op(idle, steps):
    profile = profiled(descend, steps, lambda: idle(2), lambda: idle(1))
    assert (hours(profile.time), hours(profile.outside_ops)) == (3, 2)
    assert hours(sum(profile.time_by_line.values())) == 0
    assert "(33%)" in figure(profile, "Other work between steps")
    around = f"between {line_of(descend, 'tanh')} and {line_of(descend, 'reduce_sum')}"
    assert figure(profile, "Longest stretch").endswith(around)
    assert ("not warmed up" in str(profile)) == (steps == 3)


@pytest.mark.slow
def test_a_prediction_between_steps_ends_no_epoch(keras, idle):  # noqa: F811
    target = keras.Sequential([keras.Input([2]), keras.layers.Dense(1)])
    target.predict(np.ones([1, 2]), verbose=0)
    profile = profiled(
        descend, 11, lambda: None, lambda: (target.predict(np.ones([1, 2]), verbose=0), idle(1))
    )
    assert hours(profile.time) == 1 and "epoch" not in str(profile)


def test_the_named_step_is_never_timed(idle):
    sleeps = iter([5, 1])
    assert hours(profiled(descend, 2, lambda: idle(next(sleeps))).time) == 1


def with_functions(steps):
    weight, optimizer = tf.Variable(tf.ones([4, 4])), tf.keras.optimizers.SGD()

    @tf.custom_gradient
    def slow_to_differentiate(value):
        return tf.identity(value), slow

    @tf.function
    def model(batch):
        prepared = slow(batch)
        return slow_to_differentiate(prepared @ weight)

    apply = tf.function(lambda gradient: optimizer.apply_gradients([(gradient, weight)]))
    for _ in range(steps):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(model(tf.ones([4, 4])))
        apply(tape.gradient(loss, weight))


def test_functions_are_part_of_the_step_and_their_ops_are_timed():
    profile = profiled(with_functions, 11)
    assert str(profile).startswith("Profile of eager_step, 5 steps from 6 to 10")
    assert not profile.others
    forward, backward = (step for step in profile.steps if step.type == "PyFunc")
    assert min(forward.time, backward.time) >= NAP
    assert "model/slow" in forward.sources[0] and "grad" in backward.sources[0]
    assert profile.time_by_function["slow"] >= NAP
    assert not [step for step in profile.steps if "PartitionedCall" in step.type]
    assert any("Assign" in step.type or "Apply" in step.type for step in profile.steps)


def test_an_op_has_its_own_kernel_among_others_of_its_type():
    def train():
        weight, small, large = tf.Variable(tf.ones([2, 2])), tf.ones([2, 2]), tf.ones([700, 700])
        for _ in range(5):
            with tf.GradientTape() as tape:
                first = tf.matmul(small, weight)
                second = tf.matmul(large, large)
                third = tf.matmul(first, weight)
                loss = tf.reduce_sum(third) + second[0, 0]
            weight.assign_sub(1e-3 * tape.gradient(loss, weight))

    products = [step for step in profiled(train).steps if step.type == "MatMul"]
    (second,) = [step for step in products if step.sources[0].endswith("second")]
    # No processor does its 686 million operations in less, and no other product needs so long.
    assert len(products) > 3 and second.time > 1e-4


@pytest.mark.parametrize("is_inside", [False, True])
def test_a_slow_pipeline_is_a_wait_and_no_op(is_inside):
    def train():
        options = tf.data.Options()
        options.autotune.enabled = False
        options.experimental_optimization.apply_default_optimizations = False
        batches = iter(tf.data.Dataset.from_tensors(1.0).repeat().map(slow).with_options(options))
        weight = tf.Variable(1.0)
        for _ in range(11):
            batch = None if is_inside else next(batches)  # before
            with tf.GradientTape() as tape:
                loss = weight * (next(batches) if is_inside else batch)  # inside
            weight.assign_sub(tape.gradient(loss, weight))

    profile = profiled(train)
    assert profile.time >= profile.input_wait >= NAP
    assert not [step for step in profile.steps if "Iterator" in step.type]
    wait = figure(profile, "Waiting for input")
    assert wait.endswith(line_of(train, "# inside" if is_inside else "# before"))
    assert ("between steps" in wait) != is_inside


def test_validation_after_every_step_is_left_out(idle):
    def train():
        weight = tf.Variable(1.0)
        for _ in range(11):
            with tf.GradientTape() as tape:
                loss = weight * weight
                idle(1)
            weight.assign_sub(0.1 * tape.gradient(loss, weight))
            for _ in range(3):
                scaled = weight * 2.0
                idle(1)
                tf.exp(scaled)

    profile = profiled(train)
    assert hours(profile.time) == 1 and "validation" in figure(profile, "Left out")
    assert "Exp" not in {step.type for step in profile.steps}


def test_accumulated_gradients_are_one_step(idle):
    def train():
        weight = tf.Variable(1.0)
        for _ in range(11):
            total = 0.0
            for _ in range(3):
                with tf.GradientTape() as tape:
                    loss = weight * weight
                    idle(1)
                total += tape.gradient(loss, weight)
            weight.assign_sub(0.01 * total)

    assert hours(profiled(train).time) == 3


def gan(steps, every, idle):
    critic, generator = tf.Variable(1.0), tf.Variable(2.0)
    for step in range(1, steps + 1):
        with tf.GradientTape() as tape:
            judged = tf.tanh(critic * generator)
            idle(1)
        critic.assign_sub(0.1 * tape.gradient(judged, critic))
        if step % every == 0:
            with tf.GradientTape() as tape:
                fooled = tf.sigmoid(critic * generator)
                idle(2)
            generator.assign_sub(0.1 * tape.gradient(fooled, generator))


@pytest.mark.parametrize(("every", "times"), [(1, [3]), (2, [3, 1]), (5, [3, 1])])
def test_a_gan_has_a_profile_for_each_kind_of_step(idle, every, times):
    profile = profiled(gan, 61, every, idle)
    assert [hours(one.time) for one in (profile, *profile.others)] == times
    names = {name.rpartition("/")[2] for step in profile.steps for name in step.sources}
    assert {"judged", "fooled"} <= names


def test_a_branch_that_the_first_step_did_not_take_has_its_line():
    def train():
        weight = tf.Variable(1.0)
        for step in range(5):
            with tf.GradientTape() as tape:
                loss = weight * weight
                if step:
                    loss = tf.exp(loss)
            weight.assign_sub(0.1 * tape.gradient(loss, weight))

    assert profiled(train).time_by_line[line_of(train, "tf.exp")] > 0


def square_step(weight):
    with tf.GradientTape() as tape:
        squared = tf.square(weight)
    weight.assign_sub(0.1 * tape.gradient(squared, weight))
    return squared


def test_a_first_step_outside_the_loop():
    def train():
        weight = tf.Variable(1.0)
        square_step(weight)
        for _ in range(12):
            square_step(weight)

    profile = profiled(train)
    assert profile.is_warm and all(step.sources for step in profile.steps)


def test_a_function_that_takes_over_has_its_own_profile():
    def train():
        weight, traced = tf.Variable(1.0), tf.function(square_step)
        square_step(weight)
        for _ in range(12):
            traced(weight)

    profile = profiled(train)
    assert str(profile).startswith("Profile of square_step") and profile.time_by_line
    assert "outside_ops" not in profile.to_json()


def test_updates_without_a_tape(idle):
    def train():
        weight = tf.Variable(1.0)
        for _ in range(12):
            error = weight * 2.0 - 1.0
            idle(1)
            weight.assign_sub(0.1 * error)

    profile = profiled(train)
    assert hours(profile.outside_ops) == 1 and line_of(train, "error =") in profile.time_by_line


def test_fit_that_runs_eagerly(keras):  # noqa: F811
    def train():
        layers = [keras.Input([4]), keras.layers.Dense(3, name="inner"), keras.layers.Dense(1)]
        model = keras.Sequential(layers)
        model.compile("sgd", "mse", run_eagerly=True)
        data = np.ones((20, 4), "f"), np.ones((20, 1), "f")
        model.fit(*data, batch_size=4, epochs=3, validation_split=0.2, verbose=0)

    profile = profiled(train)
    assert str(profile).startswith("Profile of eager_step") and profile.is_warm
    assert any("inner" in name for step in profile.steps for name in step.sources)
    assert profile.input_wait is not None and not profile.others


@pytest.mark.parametrize("started_after", [0, 2])
def test_the_users_profiler_starts_whenever_it_likes(tmp_path, started_after):
    steps = iter(range(99))

    def start():
        if next(steps) == started_after:
            tf.profiler.experimental.start(str(tmp_path))

    try:
        profile = profiled(descend, 7, start)
    finally:
        tf.profiler.experimental.stop()
    assert list(tmp_path.rglob("*.xplane.pb"))
    assert ("another profiler was running" in str(profile)) == (not started_after)
    assert (profile.outside_ops is None) == (not started_after)


def predict():
    weight = tf.Variable(1.0)
    for _ in range(9):
        weight * 2.0


def differentiate():
    weight = tf.Variable(1.0)
    for _ in range(5):
        with tf.GradientTape() as tape:
            squared = tf.square(weight)
        tape.gradient(squared, weight)


def under_record():
    with vz.record():
        descend(5)


@pytest.mark.parametrize(
    ("program", "excuse"),
    [
        (predict, "no eager step that updates"),
        (differentiate, "no update of a weight"),
        (lambda: descend(1), "two eager steps"),
        (under_record, "inside `record`"),
    ],
)
def test_a_program_without_a_profile_is_told_why(program, excuse):
    with pytest.warns(vz.VisualizableWarning, match=f"There is no profile: .*{excuse}"):
        assert profiled(program) is None


def test_an_error_in_a_traced_step_stops_the_profiler(tmp_path):
    failing = iter([1, 1, 0])
    with pytest.raises(ZeroDivisionError):
        profiled(descend, 5, lambda: 1 / next(failing))
    tf.profiler.experimental.start(str(tmp_path))
    tf.profiler.experimental.stop()


def test_a_profile_that_is_made_holds_no_variable():
    with vz.watch(profile=True):
        weight = tf.Variable(1.0)
        for _ in range(12):
            square_step(weight)
        weight = weakref.ref(weight)
        gc.collect()
        assert weight() is None


def test_functions_that_train_nothing_are_soon_not_captured():
    double = tf.function(lambda value: 2 * value)
    with vz.watch(profile=True) as seen:
        for _ in range(4):
            double(tf.constant(1.0))
        assert not op_hooks.current().wants
    assert seen.profile.outside_ops is None


def test_the_program_ends_with_the_same_bits():
    with vz.watch(profile=True):
        watched = descend(12)
    assert watched.tobytes() == descend(12).tobytes()


SCRIPT = """
import tensorflow as tf
weight = tf.Variable(tf.ones([4, 4]))
for step in range(20):
    with tf.GradientTape() as tape:
        hidden = tf.tanh(weight)
        loss = tf.reduce_sum(hidden)
    weight.assign_sub(0.1 * tape.gradient(loss, weight))
"""


@pytest.mark.parametrize("flags", [[], ["--nan"], ["--steps", "3"], ["--nan", "--steps", "15"]])
def test_run_stores_the_times_with_the_one_step(tmp_path, flags):
    (tmp_path / "train.py").write_text(SCRIPT)
    ran = python("-m", "visualizable", "run", "--profile", *flags, "train.py", cwd=tmp_path)
    assert ran.stderr.count("visualizable: Profile of eager_step") == 1
    (run,) = (tmp_path / "logs" / "visualizable").glob("eager_*")
    analysis = analysis_of(vz.view(str(run)))
    steps = observed_ops.steps_of(observed_ops.observed_times(analysis.program), analysis.program)
    assert [step.sources for step in steps if step.type == "Tanh"] == [("hidden",)]
    assert (analysis.facts.observed.values is not None) == ("--steps" in flags)


def test_a_nan_ends_the_profile_and_shares_its_run(tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT.replace("(hidden)", "(hidden) * tf.sqrt(5.0 - step)"))
    arguments = "-m", "visualizable", "run", "--profile", "--nan", "train.py"
    ran = python(*arguments, cwd=tmp_path, check=False)
    assert ran.returncode == 3 and "Profile of eager_step" in ran.stderr
    (run,) = (tmp_path / "logs" / "visualizable").glob("eager_*")
    observed = analysis_of(vz.view(str(run))).facts.observed
    assert observed.times.nodes and observed.blame.step == 7
