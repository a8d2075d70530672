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
