"""A restore that ends the script is explained by its keys, in place of a long traceback."""

import os
import sys

import pytest
import tensorflow as tf
import tensorflow.compat.v1 as v1
from support.checkpoints import QUICK, save
from support.keras_kinds import keras  # noqa: F401
from support.messages import listening
from support.processes import python

import visualizable as vz

MISSING = "added   net/b: float32[3], missing from the checkpoint"
RESHAPED = "changed net/w: float32[2] in the checkpoint, float32[5] in the "


def net(width=2, has_bias=False, dtype=tf.float32):
    v1.train.get_or_create_global_step()
    with v1.variable_scope("net"):
        w = v1.get_variable("w", [width], dtype, use_resource=False)
        return [w, v1.get_variable("b", [3])] if has_bias else [w]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return save(net, tmp_path_factory.mktemp("saved") / "model")


@pytest.fixture
def ended(capsys, monkeypatch):
    """Return a function that runs a failing program, and gives what replaces its traceback."""

    def end(program, *args, **options):
        with pytest.raises(Exception) as caught:
            program(*args, **options)
        assert "visualizable" not in capsys.readouterr().err
        if not messages.replace_traceback(caught.value):
            messages.explain(caught.value)
        return capsys.readouterr().err

    monkeypatch.setattr(sys, "excepthook", sys.__excepthook__)
    with listening() as messages:
        yield end


def restore(path, build=net, **options):
    with tf.Graph().as_default(), v1.Session(config=QUICK) as session:
        build(**options)
        v1.train.Saver([v1.train.get_or_create_global_step()])
        v1.train.Saver().restore(session, path)


def monitor(path, **options):
    with tf.Graph().as_default():
        net(**options)
        v1.train.MonitoredTrainingSession(checkpoint_dir=os.path.dirname(path), config=QUICK)


def initialize(path, assign=lambda variables: {"net/": "net/"}, **options):
    with tf.Graph().as_default(), v1.Session(config=QUICK) as session:
        v1.train.init_from_checkpoint(path, assign(net(**options)))
        session.run(v1.global_variables_initializer())


def warm_start(path, **options):
    with tf.Graph().as_default(), v1.Session(config=QUICK) as session:
        net(**options)
        v1.train.warm_start(os.path.dirname(path))
        session.run(v1.global_variables_initializer())


@pytest.mark.parametrize("program", [restore, monitor, initialize, warm_start])
def test_each_way_to_restore_and_each_misfit(program, saved, ended):
    text = ended(program, saved, has_bias=True)
    assert MISSING in text and 'v1.get_variable("b", [3])' in text
    assert f"visualizable: the checkpoint {saved} could not be restored, at test_restore" in text
    assert text.count("Traceback") == 1 and "site-packages" not in text
    assert RESHAPED in ended(program, saved, width=5)
    assert "float32[2] in the checkpoint, float64[2]" in ended(program, saved, dtype=tf.float64)


def test_an_assignment_map_of_names(saved, ended):
    text = ended(initialize, saved, lambda variables: {"old/w": "net/w"})
    assert "old/w: missing from the checkpoint, where it is likely net/w" in text


@pytest.mark.skipif(not hasattr(v1, "estimator"), reason="this TensorFlow has no Estimator")
def test_an_estimator(saved, ended):
    def model(features, mode):
        return v1.estimator.EstimatorSpec(mode, predictions=net(has_bias=True)[0] + 0)

    estimator = v1.estimator.Estimator(model, os.path.dirname(saved))
    assert MISSING in ended(next, estimator.predict(lambda: tf.ones([1])))


def test_decorated_code(saved, ended):
    @vz.vfun
    def build():
        scale = tf.Variable(1.0)
        return net(), scale

    assert "build/scale: float32[], missing from the checkpoint" in ended(restore, saved, build)


def test_a_failure_that_the_keys_do_not_explain_keeps_its_traceback(saved, ended):
    assert ended(restore, saved + "-absent") == ""


def test_the_scripts_own_error_keeps_its_traceback(saved, ended):
    def handle(is_cause):
        try:
            restore(saved, has_bias=True)
        except tf.errors.NotFoundError as error:
            raise RuntimeError("no model") from (error if is_cause else None)

    text = ended(handle, True)
    assert MISSING in text and "Traceback" not in text
    assert MISSING not in ended(handle, False)


def test_the_scripts_own_hook_is_left_to_print(saved, ended, monkeypatch):
    monkeypatch.setattr(sys, "excepthook", print)
    text = ended(restore, saved, has_bias=True)
    assert MISSING in text and "Traceback" not in text


def test_objects(ended, tmp_path):
    def holder(**sizes):
        return tf.train.Checkpoint(**{key: tf.Variable(tf.ones([sizes[key]])) for key in sizes})

    def load(**sizes):
        holder(**sizes).restore(path).assert_consumed()

    with tf.Graph().as_default(), v1.Session(config=QUICK) as session:
        checkpoint = holder(w=2, b=3)
        session.run(v1.global_variables_initializer())
        path = checkpoint.save(str(tmp_path / "model"))
    if tf.executing_eagerly():
        assert "w: float32[2] in the checkpoint, float32[4] in the model" in ended(load, w=4, b=3)
    assert "b: float32[3], not used by the model" in ended(load, w=2)
    assert "c: float32[1], missing from the checkpoint" in ended(load, w=2, b=3, c=1)


def test_keras_weights(keras, ended, tmp_path):  # noqa: F811
    def build(units):
        return keras.Sequential([keras.layers.Dense(units, use_bias=False, input_shape=[3])])

    if not tf.executing_eagerly() or getattr(keras, "__version__", "").startswith("3."):
        pytest.skip("this Keras writes no checkpoint, or does not check its shapes")
    build(2).save_weights(str(tmp_path / "weights"))
    text = ended(build(4).load_weights, str(tmp_path / "weights"))
    assert "kernel: float32[3,2] in the checkpoint, float32[3,4] in the model" in text
    assert "keras.layers.Dense(units" in text


def test_the_command(saved, tmp_path):
    script = tmp_path / "load.py"
    script.write_text(
        "import tensorflow.compat.v1 as tf\n"
        "with tf.Graph().as_default():\n"
        "    b = tf.get_variable('net/b', [3])\n"
        f"    tf.train.Saver().restore(tf.Session(), {saved!r})\n"
    )
    result = python("-m", "visualizable", "run", script, check=False, cwd=tmp_path)
    lines = result.stderr[result.stderr.index("Traceback") :].splitlines()
    assert result.returncode == 1 and len(lines) < 20 and f"    {MISSING}" in lines
    lines = [line for line in lines if line.strip("~^ ")]  # Python 3.13 underlines the call.
    assert lines[1].endswith('load.py", line 4, in <module>')
    assert lines[3].startswith("NotFoundError: Restoring from checkpoint failed.")
    assert lines[4] == f"visualizable: the checkpoint {saved} could not be restored, at load.py:4."
