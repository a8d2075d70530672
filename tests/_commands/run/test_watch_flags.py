"""`run --nan` and `run --steps`, as a user types them."""

import pytest
from support.helpers import needs_tf2
from support.processes import ROOT, cold_python, python
from support.programs import faults

from visualizable._commands.cli import main

SWALLOWING = """
import tensorflow.compat.v1 as tf
tf.disable_v2_behavior()
w = tf.Variable(0.0)
train = w.assign_add(1.5)
with tf.Session() as session:
    session.run(w.initializer)
    for _ in range(9):
        try:
            print(session.run(train))
        except BaseException:
            pass
"""
EAGER = """import tensorflow as tf
w, halve = tf.Variable(1.0), tf.function(lambda x: x / 2, autograph=False)
for _ in range(4):
    with tf.GradientTape() as tape:
        loss = tf.sqrt(w * halve(tf.ones([])))
    w.assign_sub(9 * tape.gradient(loss, w))
"""
MIRRORED = """
import sys
import numpy as np, tensorflow as tf
import visualizable as vz
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])

def train(x):
    tf.keras.utils.set_random_seed(0)
    with strategy.scope():
        image = tf.keras.Input((3,))
        hidden = tf.keras.layers.Dropout(0.5)(tf.keras.layers.Dense(4)(image))
        model = tf.keras.Model(image, tf.keras.layers.Dense(1)(hidden))
        model.compile("adam", "mse")
    model.fit(x, np.ones((32, 1)), batch_size=8, shuffle=False, verbose=0)
    return b"".join(weight.tobytes() for weight in model.get_weights())

x = np.arange(96, dtype="float32").reshape(32, 3)
with vz.watch(nan=True):
    watched = train(x)
print(watched == train(x))
x[17] = np.nan
try:
    with vz.watch(nan=True) as watch:
        train(x)
except vz.VisualizableError:
    print(watch.nan.step)
"""


def run(folder, *arguments, python=python):
    return python("-m", "visualizable", "run", *arguments, cwd=folder, check=False)


@pytest.mark.slow
def test_nan_names_the_step_and_the_line_and_keeps_the_values(tmp_path):
    result = run(tmp_path, "--nan", ROOT / "examples" / "nan_in_training.py", python=cold_python)
    assert result.returncode == 3
    assert " at step 42: " in result.stderr and "the gradient of this statement" in result.stderr
    assert "nan_in_training.py:18: distance = tf.sqrt(squares)" in result.stderr
    assert "Traceback" not in result.stderr
    page = tmp_path / "page.html"
    assert main(["explore", str(tmp_path / "logs" / "visualizable"), "-o", str(page)]) == 0
    assert " at step 42: " in page.read_text(encoding="utf-8")


def test_steps_ends_a_script_that_catches_everything(tmp_path):
    (tmp_path / "train.py").write_text(SWALLOWING)
    result = run(tmp_path, "--steps", "3", "train.py")
    assert (result.returncode, result.stdout.split()) == (0, ["1.5", "3.0"])
    assert result.stderr.count("stopped after 3 steps") == 1


@pytest.mark.parametrize("trains", [True, False])
def test_steps_waits_for_the_training_that_the_graph_has(tmp_path, trains):
    lines = [
        *SWALLOWING.splitlines()[:4],
        "loss = w * tf.placeholder_with_default(1.0, [])",
        "train = tf.train.GradientDescentOptimizer(1).minimize(loss)" if trains else "train = loss",
        "session = tf.Session(); session.run(w.initializer)",
        "for fetch in [loss, loss, train, train]: session.run(fetch); print('ran')",
    ]
    (tmp_path / "train.py").write_text("\n".join(lines))
    result = run(tmp_path, "--steps", "1", "train.py")
    assert result.stdout.split() == ["ran"] * 2 * trains
    assert ("stopped after 1 step" if trains else "No training step has run") in result.stderr


def test_a_healthy_script_ends_as_usual(tmp_path):
    (tmp_path / "train.py").write_text(faults.HEALTHY.text + "print('done')\n")
    result = run(tmp_path, "--nan", "train.py")
    assert (result.returncode, result.stdout) == (0, "done\n")
    assert "no NaN or Inf in 8 steps" in result.stderr


def test_a_bad_metric_is_reported_once_and_gets_no_all_clear(tmp_path):
    text = faults.HEALTHY.text.replace("logits, best]", "unused]")
    (tmp_path / "train.py").write_text(text)
    result = run(tmp_path, "--nan", "train.py")
    assert result.returncode == 0 and result.stderr.count("unused = ") == 1
    assert "no NaN" not in result.stderr and "the model stayed finite in 8 steps" in result.stderr


@pytest.mark.parametrize("ending, code", [("", 2), ("exit(0)", 2), ("exit(5)", 5)])
def test_a_script_of_which_nothing_was_checked_does_not_pass(tmp_path, ending, code):
    (tmp_path / "train.py").write_text(f"import tensorflow\n{ending}\n")
    result = run(tmp_path, "--nan", "train.py")
    assert result.returncode == code and "no verdict on NaNs, as no step" in result.stderr


@needs_tf2
@pytest.mark.parametrize("flags", [[], ["--steps", "3"]])
def test_eager_training_beside_a_function_does_not_pass(tmp_path, flags):
    (tmp_path / "train.py").write_text(EAGER)
    result = run(tmp_path, "--nan", *flags, "train.py")
    assert result.returncode == 3 and "no NaN" not in result.stderr
    assert "NaN at step 2: " in result.stderr and "train.py:5: loss = " in result.stderr


def test_steps_takes_a_count(capsys):
    with pytest.raises(SystemExit):
        main(["run", "--steps", "0", "train.py"])
    assert "not a whole number from 1 up" in capsys.readouterr().err


@pytest.mark.slow
@needs_tf2
def test_a_mirrored_fit_ends_with_the_same_bits_and_is_watched(tmp_path):
    (tmp_path / "train.py").write_text(MIRRORED)
    assert python("train.py", cwd=tmp_path).stdout.split() == ["True", "3"]
