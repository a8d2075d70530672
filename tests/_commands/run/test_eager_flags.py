"""`run --nan` and `run --steps` on eager scripts, and what they leave in the log."""

import pytest
from support.processes import python

import visualizable as vz
from visualizable._graph.view.log import reader
from visualizable._tensorflow.eager import op_hooks

pytestmark = pytest.mark.skipif(not op_hooks.can_capture(), reason="needs the capture of eager ops")

TRAINING = """import sys, tensorflow as tf
w, layer = tf.Variable([[1.0, 2.0]]), tf.keras.layers.Dense(1)
optimizer = tf.keras.optimizers.Adam()
for step in range(1, 7):
    x = tf.ones([3, 1]) * float(str(step) not in sys.argv)
    with tf.GradientTape() as tape:
        root = tf.sqrt(tf.matmul(x, w))
        loss = tf.reduce_mean(layer(root) + tf.constant([1.0]))
    weights = [w, *layer.weights]
    optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
    print(step)
"""
PREDICTING = """import sys, tensorflow as tf
w = tf.Variable([1.0, 2.0])
for step in range(1, 7):
    logs = tf.math.log(w * float(str(step) not in sys.argv))
    print(step)
"""
IN_A_CHILD = """import multiprocessing
def train():
    import tensorflow as tf
    w = tf.Variable(1.0)
    for _ in range(4):
        with tf.GradientTape() as tape:
            root = tf.sqrt(w)
        w.assign_sub(9 * tape.gradient(root, w))
if __name__ == "__main__":
    child = multiprocessing.get_context("spawn").Process(target=train)
    child.start(), child.join()
"""


def run(folder, text, flags, *arguments):
    folder.mkdir(exist_ok=True)
    (folder / "train.py").write_text(text)
    command = "-m", "visualizable", "run", *flags.split(), "train.py", *arguments
    return python(*command, cwd=folder, check=False)


def only_run(folder):
    (found,) = reader.runs_in(str(folder / "logs" / "visualizable"))
    return vz.view(found)._contents.facts


def test_steps_stops_there_with_that_steps_values_and_the_first_ones_names(tmp_path):
    result = run(tmp_path / "stopped", TRAINING, "--steps 3")
    assert (result.returncode, result.stdout.split()) == (0, ["1", "2", "3"])
    assert result.stderr.count("stopped after 3 steps") == 1 and "Warning" not in result.stderr
    stopped = only_run(tmp_path / "stopped")
    assert (
        stopped.observed.values.step == 3 and len(stopped.observed.values.packed["reasons"]) == 1
    )  # A write has no value.
    run(tmp_path / "plain", TRAINING, "")
    names = (
        {node.name for node in facts.nodes} for facts in (stopped, only_run(tmp_path / "plain"))
    )
    assert next(names) == next(names)


@pytest.mark.slow
@pytest.mark.parametrize("steps", [1, 6])
def test_steps_at_the_first_and_the_last(tmp_path, steps):
    result = run(tmp_path, TRAINING, f"--nan --steps {steps}")
    assert (result.returncode, result.stdout.split()[-1]) == (0, str(steps))
    assert f"stopped after {steps} step" in result.stderr
    assert f"no NaN or Inf in {steps} step" in result.stderr


@pytest.mark.parametrize("text", [TRAINING, PREDICTING], ids=["training", "predicting"])
def test_nan_keeps_the_blame_and_the_values_in_the_one_run(tmp_path, text):
    result = run(tmp_path, text, "--nan", "4")
    assert result.returncode == 3 and "Inf at step 4: " in result.stderr
    assert "Traceback" not in result.stderr and result.stdout.split()[-1] == "4"
    facts = only_run(tmp_path)
    assert facts.observed.blame.step == facts.observed.values.step == 4
    assert facts.observed.blame.name in {node.name for node in facts.nodes}


def test_passes_stand_in_for_steps(tmp_path):
    result = run(tmp_path, PREDICTING.replace("tf.math.log", "tf.argmax"), "--nan --steps 2")
    assert only_run(tmp_path).observed.values.step == 2
    assert (result.returncode, result.stdout.split()) == (0, ["1", "2"])
    assert "no NaN or Inf in 2 runs of its most frequent call" in result.stderr
    assert "Eager code counts as returning" in result.stderr


@pytest.mark.slow
def test_a_child_that_trains_eagerly(tmp_path):
    result = run(tmp_path, IN_A_CHILD, "--nan")
    assert result.returncode == 3 and "NaN at step 2: " in result.stderr


TWICE = """import numpy as np, tensorflow as tf
w, x, t = tf.Variable(1.0), tf.ones([5]), tf.ones([5])
states, carried = np.ones([5, 2], "f"), tf.ones([5])
for step in range(4):
    with tf.GradientTape() as outer:
        early = tf.sin(carried)
        with tf.GradientTape(persistent=True) as tape:
            tape.watch([x, t])
            u = tf.tanh(w * tf.stack((x, t), axis=1) + tf.sin(states))
            u_x = tape.gradient(u, x)
        loss = tf.reduce_mean(tape.gradient(u_x, x) * early * carried) * tf.reduce_sum(states)
    carried = u_x * 2
    w.assign_sub(0.1 * outer.gradient(loss, w))
"""
ROLLOUTS = """import numpy as np, tensorflow as tf
model, x = tf.keras.Sequential([tf.keras.Input((4,)), tf.keras.layers.Dense(1)]), np.ones((1, 4), "f")
optimizer = tf.keras.optimizers.SGD(0.1)
model.set_weights(model.get_weights())
for episode in range(3):
    for _ in range(4):
        ACT
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(model(x) ** 2)
    optimizer.apply_gradients(zip(tape.gradient(loss, model.weights), model.weights))
    print(episode)
"""
# This breaks a part of TensorFlow that only the building of a graph needs.
NO_GRAPHS = "import tensorflow as tf; del tf.Graph._create_op_internal\n"


def inputs_of(log):
    nodes = vz.view(str(log)).graph_def.node
    return {node.name for node in nodes if node.op == "Placeholder"} - {"w"}


@pytest.mark.parametrize(
    "flags",
    ["--steps 2", *(pytest.param(one, marks=pytest.mark.slow) for one in ("--steps 1", "--nan"))],
)
def test_a_flag_changes_neither_the_graph_nor_its_inputs(tmp_path, flags):
    for log, given in [("plain", ""), ("flagged", flags)]:
        assert "made at train.py:13" in run(tmp_path, TWICE, f"--logdir {log} {given}").stderr
        assert inputs_of(tmp_path / log) == {"x", "t", "states", "carried"}
    found = vz.diff(tmp_path / "plain", tmp_path / "flagged")
    assert not found, found


@pytest.mark.slow
def test_a_diff_says_that_its_steps_are_different_ones(tmp_path):
    for log, flags in [("first", ""), ("third", "--steps 3")]:
        run(tmp_path, TWICE.replace("0.1 *", "0.1 / (step + 1) *"), f"--logdir {log} {flags}")
    found = vz.diff(tmp_path / "first", tmp_path / "third")
    assert found and "different steps of eager code: the first and step 3." in str(found)


@pytest.mark.slow
def test_a_profile_is_the_last_word(tmp_path):
    said = run(tmp_path, TWICE.replace("range(4)", "range(12)"), "--profile").stderr
    assert "Profile" in said and "no step was seen" not in said


@pytest.mark.parametrize(
    "act", ["model(x)", pytest.param("model.predict(x, verbose=0)", marks=pytest.mark.slow)]
)
def test_steps_waits_for_the_training_after_a_rollout(tmp_path, act):
    result = run(tmp_path, ROLLOUTS.replace("ACT", act), "--steps 1")
    assert (result.returncode, result.stdout.split()) == (0, ["0"])
    assert result.stderr.count("waits for its training") == 1
    assert "stopped after 1 step" in result.stderr


@pytest.mark.slow
def test_an_optimizer_that_was_restored_is_not_waited_for(tmp_path):
    restored = "tf.raw_ops.AssignVariableOp(resource=count.handle, value=tf.constant(9, tf.int64))"
    made = f"optimizer = tf.keras.optimizers.SGD(); count = optimizer.iterations; {restored}\nw ="
    result = run(tmp_path, PREDICTING.replace("w =", made), "--steps 2")
    assert (result.returncode, result.stdout.split()) == (0, ["1", "2"])


def test_steps_stops_where_no_graph_can_be_built(tmp_path):
    result = run(tmp_path, NO_GRAPHS + TWICE + "    print(step)\n", "--steps 2")
    assert (result.returncode, result.stdout.split()) == (0, ["0", "1"])
    assert "a fault in visualizable" in result.stderr and "built no graph" not in result.stderr


@pytest.mark.parametrize("bad, line", [("loss = ", 12), ("w.assign_sub(", 14)])
def test_a_nan_is_reported_where_no_graph_can_be_built(tmp_path, bad, line):
    text = TWICE.replace(bad, bad + "[1.0, 1.0, np.nan, 1.0][step] * ")
    result = run(tmp_path, NO_GRAPHS + text, "--nan")
    assert result.returncode == 3 and "NaN at step 3: " in result.stderr
    assert f"  train.py:{line}: {bad}" in result.stderr and "cannot be searched" in result.stderr


@pytest.mark.slow
def test_a_layer_that_each_step_makes_anew_keeps_its_name(tmp_path):
    script = """import itertools, tensorflow as tf
w, numbers = tf.Variable([[1.0]]), itertools.count(1)
for step in range(3):
    with tf.GradientTape() as tape:
        fast = 2 * w
        with tf.name_scope(f"copy_{next(numbers)}"):
            adapted = tf.matmul(fast, fast)
    w.assign_sub(tape.gradient(adapted, w))
"""
    run(tmp_path, script, "--steps 2")
    assert "copy_1/adapted" in [node.name for node in only_run(tmp_path).nodes]
