"""Slim and `tf.contrib` read `.name`, and must still do what they do in the plain program."""

import numpy as np
import pytest
import tensorflow
import tensorflow.compat.v1 as tf
import tf_slim
from support.helpers import TF2, built, keys, undecorated

from visualizable import VisualizableWarning, original_name, original_var_list, vfun

needs_contrib = pytest.mark.skipif(TF2, reason="exists only in TensorFlow 1")


@pytest.fixture(params=["tf_slim", pytest.param("contrib", marks=needs_contrib)])
def slim(request):
    return tf_slim if request.param == "tf_slim" else tensorflow.contrib.slim


def layers(start=1.0):
    with tf.name_scope("body"):
        w = tf.Variable(start)
    with tf.name_scope("head"):
        b = tf.Variable(start + 1)
    return w * b


def test_variables_are_chosen_by_old_names(slim):
    with built(vfun(layers)).as_default():
        w, b = tf.global_variables()
        assert w.op.name == "body/w"
        assert slim.get_variables("body") == slim.get_variables_to_restore(exclude=["head"]) == [w]
        assert slim.get_variables_to_restore(include=["head"]) == [b]
        assert slim.get_variables_by_name("Variable") == [w, b]
        assert slim.get_unique_variable("head/Variable") is b
        assert slim.filter_variables([w, b], exclude_patterns=["^head"]) == [w]
        assert slim.filter_variables([w, b], ["head/Var"], reg_search=False) == [b]
        assert slim.filter_variables([w, b], ["/w:"]) == [w]
        with tf.Session() as session:
            session.run(*slim.assign_from_values({"body/Variable": np.array(5.0)}))
            assert session.run(w) == 5


@pytest.mark.skipif(TF2, reason="slim's gradient multipliers fail on a new TensorFlow")
def test_gradients_are_multiplied_by_old_names(slim):
    with built(vfun(layers)).as_default(), tf.Session() as session:
        given = [(tf.ones([]), variable) for variable in tf.global_variables()]
        pairs = slim.learning.multiply_gradients(given, {"body/Variable": 3.0})
        assert session.run([gradient for gradient, _ in pairs]) == [3, 1]


@pytest.mark.parametrize("writer", [undecorated, vfun])
@pytest.mark.parametrize("ignores", [False, True])
def test_assigning_from_a_checkpoint(slim, writer, ignores, tmp_path):
    with built(writer(layers), 7.0).as_default(), tf.Session() as session:
        session.run(tf.global_variables_initializer())
        path = tf.train.Saver().save(session, str(tmp_path / "model"))
    with built(vfun(layers)).as_default(), tf.Session() as session:
        variables = tf.global_variables()
        listed = variables + ([tf.Variable(0.0, name="added")] if ignores else [])
        session.run(*slim.assign_from_checkpoint(path, listed, ignores))
        assert session.run(variables) == [7, 8]
        session.run(tf.global_variables_initializer())
        slim.assign_from_checkpoint_fn(path, listed, ignores)(session)
        assert session.run(variables) == [7, 8]


def quantized(decorate, is_training, is_fused, **options):
    slim, quantize = tensorflow.contrib.slim, tensorflow.contrib.quantize
    norm = {"is_training": is_training, "fused": is_fused}

    @decorate
    def net(x):
        h = slim.conv2d(x, 2, 3, normalizer_fn=slim.batch_norm, normalizer_params=norm, scope="c1")
        skip = slim.conv2d(h, 2, 3, activation_fn=None, scope="res/c2")
        with tf.name_scope("res"):
            h = tf.nn.relu(skip + h)
        kernel = tf.Variable(tf.ones([1, 1, 2, 2]))
        mixed = tf.nn.conv2d(h, kernel, [1, 1, 1, 1], "SAME")
        y = tf.nn.relu6(tf.nn.bias_add(mixed, tf.Variable([0.0, 0.0])))
        return y

    with tf.Graph().as_default() as graph:
        tf.set_random_seed(0)
        y = net(tf.ones([1, 6, 6, 2]))
        if is_training:
            quantize.experimental_create_training_graph(quant_delay=2, **options)
        else:
            quantize.experimental_create_eval_graph(**options)
        with tf.Session() as session:
            session.run(tf.global_variables_initializer())
            value = session.run(y).tolist()
        originals = list(map(original_name, tf.global_variables()))
        return keys(graph), originals, list(original_var_list()), value


@needs_contrib
@pytest.mark.parametrize("is_fused", [False, True])
@pytest.mark.parametrize("is_training", [False, True])
def test_quantizing_gives_the_plain_keys(is_training, is_fused):
    plain = quantized(undecorated, is_training, is_fused)
    assert "c1/weights_quant/min" in plain[0]
    assert quantized(vfun(variables=False), is_training, is_fused) == plain
    assert quantized(vfun, is_training, is_fused)[1:] == plain[1:]


@needs_contrib
def test_quantizing_one_scope():
    plain = quantized(undecorated, False, True, scope="c1")
    assert quantized(vfun(variables=False), False, True, scope="c1") == plain
    with pytest.warns(VisualizableWarning, match="Nothing is quantized in 'net/c1/'"):
        quantized(vfun, False, True, scope="net/c1/")


@needs_contrib
def test_the_graph_editor_selects_by_old_names():
    editor = tensorflow.contrib.graph_editor
    plain, named = built(layers), built(vfun(layers))
    for select in (editor.get_name_scope_ops, editor.filter_ts_from_regex):
        expected = [thing.name for thing in select(plain, "head")]
        assert expected and list(map(original_name, select(named, "head"))) == expected
