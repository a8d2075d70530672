"""A `tf.function` that was traced earlier is viewed as a new one is, and keeps its cache."""

import gc

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import TF2, needs_tf2

import visualizable as vz
from visualizable._tensorflow.private import Function

X = np.ones((8, 4), "f")


@pytest.fixture(autouse=True)
def default_graph():
    if TF2:
        yield
    else:
        with tf.Graph().as_default():
            yield


def keras_model(traces):
    class Inner(tf.keras.layers.Layer):
        @tf.function
        def call(self, x):
            traces.append("inner")
            squashed = tf.tanh(x)
            return squashed

    class Net(tf.keras.Model):
        def __init__(self):
            super().__init__(name="net")
            self.dense, self.inner = tf.keras.layers.Dense(4, name="dense"), Inner(name="inner")

        @tf.function
        def call(self, x):
            traces.append("net")
            return self.inner(self.dense(x)) + 1

    return Net()


def module(traces):
    class Scale(tf.Module):
        def __init__(self):
            super().__init__()
            self.w = tf.Variable(tf.ones((4, 4)), name="w")

        @tf.function(input_signature=[tf.TensorSpec([8, 4])])
        def __call__(self, x):
            traces.append("scale")
            squashed = tf.tanh(tf.matmul(x, self.w))
            return squashed

    return Scale()


def plain_function(traces):
    @tf.function
    def squash(x):
        traces.append("squash")
        squashed = tf.tanh(x)
        return squashed

    return lambda x: squash(x) + squash(x)


def op_names(view):
    bodies = view.graph_def.library.function
    return {node.name.rpartition("/")[2] for body in bodies for node in body.node_def}


def figures(view):
    rows = vz.summarize(view, compute_flops=True).rows
    return [(row.path, row.type, row.inputs, row.outputs, row.params, row.flops) for row in rows]


@pytest.mark.slow
@pytest.mark.parametrize("make", [keras_model, module, plain_function])
def test_an_earlier_trace_changes_nothing_and_is_kept(make):
    traces = []
    model, unused = make(traces), make([])
    model(tf.constant(X))
    view = vz.view(model, X)
    gc.collect()
    assert "squashed" in op_names(view)
    assert figures(view) == figures(vz.view(unused, X))
    traces.clear()
    model(tf.constant(X))
    assert traces == []


def test_a_traced_method_has_one_view_before_and_after_its_first_trace():
    class Shift(tf.Module):
        @tf.function
        def apply(self, x):
            return x + 1.0

    def seen():
        view = vz.view(shift.apply, spec)
        return [node.name for node in view.graph_def.node], vz.summarize(view).rows[0].type

    shift, spec = Shift(), tf.TensorSpec([1])
    before = seen()
    shift.apply.get_concrete_function(spec)
    assert seen() == before and before[0][0] == "x"
    with pytest.raises(vz.VisualizableError, match=r"^Shift\.apply failed"):
        vz.view(shift.apply, tf.TensorSpec([1], tf.string))
    orphan = Shift().apply
    gc.collect()
    assert vz.view(orphan, spec).graph_def.node


def test_a_view_adds_no_trace_to_a_cache():
    traces = []
    function = plain_function(traces)
    vz.view(function, X)
    assert traces == ["squash"]
    function(tf.constant(X))
    assert traces == ["squash", "squash"]


def test_a_layer_inside_an_earlier_trace_has_its_figures():
    net = keras_model([])
    net(tf.constant(X))
    (dense,) = [row for row in figures(vz.view(net, X)) if row[1] == "Dense"]
    assert dense[2:] == ("float32[8,4]", "float32[8,4]", 20, 288)


def test_tensorflow_is_as_it_was_after_a_call_that_fails():
    before = Function.__call__
    with pytest.raises(vz.VisualizableError, match="ZeroDivisionError"):
        vz.view(lambda x: tf.function(lambda y: 1 / 0)(x), X)
    assert Function.__call__ is before


@needs_tf2
def test_a_loaded_function_is_called_as_it_was_saved(tmp_path):
    tf.saved_model.save(module([]), str(tmp_path))
    loaded = tf.saved_model.load_v2(str(tmp_path))
    assert figures(vz.view(lambda x: loaded(x), X))[0][3] == "float32[8,4]"
