"""A saved copy is no difference, and one edit to a Keras model is one line."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import needs_tf2
from support.keras_kinds import KINDS, keras  # noqa: F401

import visualizable as vz
from visualizable._commands.cli import main


def stacked(keras, *layers, shape=(4,)):  # noqa: F811
    return keras.Sequential([keras.layers.InputLayer(shape), *layers])


def lines(found):
    findings = found._reports[0].findings
    return [f"{item.kind} {item.text}" for finding in findings for item in finding.items]


@needs_tf2
def test_a_model_its_export_and_its_frozen_copy(keras, tmp_path):  # noqa: F811
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    def model(activation):
        layers = keras.layers.Embedding(5, 2), keras.layers.SimpleRNN(2, activation=activation)
        return stacked(keras, *layers, shape=(3,))

    own, other, saved = model("tanh"), vz.view(model("relu")), tmp_path / "saved"
    own.export(str(saved))
    traced = tf.function(own).get_concrete_function(tf.TensorSpec([None, 3]))
    frozen = convert_variables_to_constants_v2(traced).graph.as_graph_def()
    for copy in (vz.view(saved), vz.view(frozen)):
        assert not vz.diff(own, copy), str(vz.diff(own, copy))
        assert "renamed" not in str(vz.diff(own, copy))
        (line,) = lines(vz.diff(copy, other))
        assert "Tanh → Relu" in line


def classifier(activation, rate=0.5):
    x = tf.placeholder(tf.float32, [None, 2], name="x")
    w = tf.get_variable("w", [2, 2])
    y = activation(tf.matmul(x, w) * np.float32([1, 2]), name="y")
    tf.train.GradientDescentOptimizer(rate).minimize(tf.reduce_sum(y))
    return x, y


def test_a_sessions_graph_its_export_and_its_frozen_copy(tmp_path):
    def viewed(*arguments):
        with tf.Graph().as_default() as graph:
            classifier(*arguments)
        return vz.view(graph)

    with tf.Graph().as_default() as graph, tf.Session() as session:
        x, y = classifier(tf.tanh)
        session.run(tf.global_variables_initializer())
        frozen = tf.graph_util.convert_variables_to_constants(session, graph.as_graph_def(), ["y"])
        tf.saved_model.simple_save(session, str(tmp_path / "saved"), {"x": x}, {"y": y})
    stripped = tf.graph_util.remove_training_nodes(frozen)
    for copy in (tmp_path / "saved", frozen, stripped):
        assert not vz.diff(viewed(tf.tanh), copy), str(vz.diff(viewed(tf.tanh), copy))
        assert any("Sigmoid → Tanh" in line for line in lines(vz.diff(viewed(tf.sigmoid), copy)))
    assert vz.diff(viewed(tf.tanh, 0.25), tmp_path / "saved")


@needs_tf2
def test_the_command_takes_an_input_and_a_signature(tmp_path, capsys):
    for name, batch, other in (("a", None, tf.sin), ("b", 1, tf.cos)):
        spec = tf.TensorSpec([batch, 2], name="x")
        functions = {"kept": lambda x: -x, "edited": lambda x, other=other: other(x)}
        traced = {key: tf.function(f).get_concrete_function(spec) for key, f in functions.items()}
        tf.saved_model.save(tf.Module(), str(tmp_path / name), traced)
    command = ["diff", str(tmp_path / "a"), str(tmp_path / "b")]
    assert main([*command, "--signature", "kept"]) == 1
    assert "shape: [?,2] → [1,2]" in capsys.readouterr().out
    assert main([*command, "--signature", "kept", "--input", "x=1,2"]) == 0
    assert main([*command, "--signature", "edited", "--input", "x=1,2"]) == 1
    assert main([*command, "--signature", "other"]) == 2
    assert "has no signature 'other'" in capsys.readouterr().err


def test_a_layer_in_front_is_one_added_layer_without_source(keras):  # noqa: F811
    def viewed(*layers):
        made = [keras.layers.Dense(n, activation=f, name=name) for name, (n, f) in layers]
        return vz.view(stacked(keras, *made))

    names, rest = ("dense", "dense_1", "dense_2"), [(3, "relu"), (4, "relu")]
    for front in ((3, "tanh"), (8, "relu"), (4, None)):
        (line,) = lines(vz.diff(viewed(*zip(names, rest)), viewed(*zip(names, [front, *rest]))))
        assert line.startswith("added") and "/dense: Dense" in line


@needs_tf2
def test_another_activation_is_one_change(keras):  # noqa: F811
    models = (stacked(keras, keras.layers.Dense(2, activation=name)) for name in ("relu", "gelu"))
    (line,) = lines(vz.diff(*models))
    assert line.startswith("changed") and line.endswith(": Relu → Gelu")


@pytest.mark.skipif(KINDS != ["keras", "tf_keras"], reason="needs both Keras 2 and 3")
def test_batch_norms_weights_are_paired_by_their_use():
    def viewed(name):
        module = __import__(name)
        layers = [module.layers.BatchNormalization() for _ in range(2)]
        return vz.view(stacked(module, *layers, shape=(2, 2, 3)))

    found = vz.diff(viewed("tf_keras"), viewed("keras"))
    pairs = [[name.split("/")[-1] for name in pair] for pair in found._reports[0].pairs.items()]
    names = ["beta", "gamma", "moving_mean", "moving_variance"]
    assert sorted(pair for pair in pairs if pair[0] in names) == sorted([n, n] for n in names * 2)


@needs_tf2
@pytest.mark.parametrize("pack", [list, lambda pair: dict(zip("ba", pair))])
def test_outputs_that_change_their_keys_are_a_difference(pack, tmp_path):
    def saved(name, order):
        module = tf.Module()
        specs = [tf.TensorSpec([2], name="x")]
        module.call = tf.function(lambda x: pack([tf.tanh(x), tf.exp(x)][::order]), specs)
        tf.compat.v2.saved_model.save(module, str(tmp_path / name), module.call)
        return vz.view(module.call, *specs), tmp_path / name

    (live, good), (_, bad) = saved("good", 1), saved("bad", -1)
    assert not vz.diff(live, good) and vz.diff(live, bad)
    assert vz.diff(good, bad, signature="serving_default")
