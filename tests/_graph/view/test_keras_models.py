"""A live Keras model is viewed on its own inputs, and claims no line that did not make it."""

import importlib
import json

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import TF2, needs_tf2
from support.keras_kinds import KINDS
from support.refusals import refusal

import visualizable as vz
from visualizable._graph.analysis.analysis import analysis_of
from visualizable._tools.page import graph_data


@pytest.fixture(params=KINDS)
def keras(request):
    if TF2:
        yield importlib.import_module(request.param)
    else:
        with tf.Graph().as_default(), tf.Session():
            yield tf.keras if request.param == "tf.keras" else importlib.import_module("keras")


@pytest.fixture
def modern(keras):
    if not TF2 and keras is not tf.keras:
        pytest.skip("standalone Keras 2 takes no dictionaries, and cannot call a subclass")
    return keras


def first_row(*args, **kwargs):
    row = vz.summarize(*args, **kwargs).rows[0]
    return row.inputs, row.outputs, row.params


def error_of(model):
    with pytest.raises(vz.VisualizableError) as caught:
        vz.view(model)
    return str(caught.value)


def fed(view):
    nodes = (node for node in view.graph_def.node if node.op == "Placeholder")
    return [node.name for node in nodes if node.attr["dtype"].type != tf.resource]


def functional(keras):
    x = keras.Input((4,), name="x")
    return keras.Model(x, keras.layers.Dense(2)(x))


def sequential(keras):
    return keras.Sequential([keras.layers.Dense(2, input_shape=(4,))])


def subclassed(keras, forward=lambda net, x: net.dense(x)):
    class Net(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense = keras.layers.Dense(2)

        def call(self, x):
            return forward(self, x)

    return Net()


@pytest.mark.parametrize("make", [functional, sequential])
def test_a_wired_model_needs_no_examples_and_takes_its_own_inputs(keras, make):
    model, expected = make(keras), ("float32[?,4]", "float32[?,2]", 10)
    assert first_row(model) == first_row(model, model.inputs) == expected
    assert first_row(model, model.inputs[0]) == first_row(model, *model.inputs) == expected
    assert first_row(model, keras.Input((4,))) == expected
    assert vz.summarize(model).rows[1].type == "Dense"
    assert model.layers[-1].output is model.outputs[0]
    assert first_row(lambda x: model(x), model.inputs[0]) == expected


def test_options_of_the_call_go_with_the_models_own_inputs(modern):
    model = modern.Sequential([modern.layers.Dropout(0.5, input_shape=(4,))])
    for training in (False, True):
        nodes = vz.view(model, training=training).graph_def.node
        assert any("Random" in node.op for node in nodes) == training


def test_a_batch_size_that_was_wired_stays(keras):
    x = keras.Input(batch_shape=(5, 4))
    assert first_row(keras.Model(x, keras.layers.Dense(2)(x)))[0] == "float32[5,4]"


def test_a_subclass_that_was_called_has_an_open_batch_size(modern):
    net = subclassed(modern)
    assert "Net does not know the shape of its argument `x`" in error_of(net)
    net(tf.ones((8, 4)))
    assert first_row(net) == ("float32[?,4]", "float32[?,2]", 10)
    assert ("taken to be float32" in vz.tabulate(net)) == hasattr(modern, "ops")


def test_a_subclass_that_needs_its_batch_size_says_what_to_pass(modern):
    net = subclassed(modern, lambda net, x: tf.reshape(x, [int(x.shape[0]), -1]))
    net(tf.ones((8, 4)))
    assert "with an open batch size; pass example arguments" in error_of(net)


def test_a_second_argument_is_never_made_up(modern):
    class Pair(modern.Model):
        def call(self, x, y):
            return x + y

        def build(self, input_shape):
            self.built = True

    pair = Pair()
    pair(tf.ones((8, 4)), tf.ones((8, 4)))
    assert "its argument `y`" in error_of(pair)


def test_the_keys_of_a_model_name_its_inputs(modern):
    inputs = {"price": modern.Input((3,)), "Size": modern.Input((2,))}
    model = modern.Model(inputs, modern.layers.concatenate(list(inputs.values())))
    arrays = {"price": np.ones((1, 3), "f"), "Size": np.ones((1, 2), "f")}
    for args in ((), (model.input,), (model.inputs,), (arrays,)):
        view = vz.view(model, *args)
        assert set(fed(view)) == {"Size", "price"}
        assert set(first_row(view)[0]) == {"price", "Size"}
    assert first_row(model)[0] == {"price": "float32[?,3]", "Size": "float32[?,2]"}


def test_the_keys_of_a_subclass_name_its_inputs(modern):
    net = subclassed(modern, lambda net, x: net.dense(x["left"]) + net.dense(x["right"]))
    net({"left": tf.ones((8, 4)), "right": tf.ones((8, 4))})
    assert fed(vz.view(net)) == ["left", "right"]


@pytest.mark.parametrize("wrap", [lambda function: function, tf.function])
def test_the_keys_of_any_callable_name_its_inputs(wrap):
    def total(batch, other):
        return tf.add_n(tf.nest.flatten([batch, other]))

    x = np.ones(2, "f")
    batch = {"image": {"left": x, "right": x}, "boxes": [x, x], "a b/c": x, "mask": x, "7": x}
    view = vz.view(wrap(total), batch, {"mask": x})
    assert set(fed(view)) == {
        *("image_left", "image_right", "boxes_0", "boxes_1", "a_b_c", "batch_7"),
        *("batch_mask", "other_mask"),
    }
    assert first_row(view)[0]["batch"]["image"] == {"left": "float32[2]", "right": "float32[2]"}
    assert set(analysis_of(view).contents.traced.examples) == set(fed(view))


@needs_tf2
def test_a_sparse_input_stays_sparse(keras):
    x = keras.Input((4,), sparse=True)
    view = vz.view(keras.Model(x, keras.layers.Dense(2)(x)))
    assert len(fed(view)) == 3 and first_row(view)[2] == 10
    assert len(fed(vz.view(lambda x: tf.sparse.to_dense(x), x))) == 3


def test_a_file_without_input_shapes_is_viewed_on_those_given(modern, tmp_path):
    path = tmp_path / "model.json"
    path.write_text(modern.Sequential([modern.layers.Dense(2)]).to_json())
    assert "does not state the shapes of its inputs; give one" in refusal(path)
    assert first_row(path, inputs={"x": [None, 4]}) == ("float32[?,4]", "float32[?,2]", 10)
    assert first_row(path, inputs={"my x": np.ones((3, 5))}) == ("float32[3,5]", "float32[3,2]", 12)
    with pytest.raises(vz.VisualizableError, match="the input 'x' cannot be"):
        vz.view(path, inputs={"x": [1.5]})


def test_the_line_that_asks_for_a_view_made_no_layer(keras):
    view = vz.view(keras.Sequential([keras.layers.SimpleRNN(2, input_shape=(3, 4))]))
    bodies = [node for body in view.graph_def.library.function for node in body.node_def]
    for node in (*view.graph_def.node, *bodies):
        with pytest.raises(vz.VisualizableError, match="no source line.*record.*run"):
            view.where(node.name)
    assert {row.source for row in vz.summarize(view).rows} == {None}
    page = json.dumps(graph_data.pack(analysis_of(view)))
    for text in (vz.tabulate(view), page):
        assert "There are no source lines; build the model under" in text


@pytest.mark.slow
@needs_tf2
def test_the_schedule_and_a_concrete_function_claim_no_line_either(keras):
    model = functional(keras)
    text = str(vz.schedule(model))
    assert "There are no source lines" in text and ".py" not in text
    concrete = tf.function(model).get_concrete_function(tf.TensorSpec([1, 4]))
    assert "without source lines" in repr(vz.view(concrete))


def test_a_custom_layer_has_its_lines_among_layers_that_have_none(modern):
    class Doubler(modern.layers.Layer):
        def call(self, x):
            doubled = x * 2
            return doubled

    view = vz.view(modern.Sequential([modern.layers.Dense(2, input_shape=(4,)), Doubler()]))
    (name,) = [node.name for node in view.graph_def.node if node.op == "Mul"]
    assert [frame.code for frame in view.where(name).stack] == ["doubled = x * 2"]
    assert "Some layers have no source line" in vz.tabulate(view)


def test_examples_take_the_names_of_their_inputs(keras):  # noqa: F811
    inputs = [keras.Input((4,), name="left"), keras.Input((4,)), keras.Input((4,), name="right")]
    model = keras.Model(inputs, keras.layers.Add()(inputs))
    nodes = vz.view(model, [np.ones((2, 4), "f")] * 3).graph_def.node
    left, unnamed, right = (node.name for node in nodes if node.op == "Placeholder")
    assert (left, right) == ("left", "right") and unnamed in ("input", "inputs")


def op_types(*args, **kwargs):
    graph_def = vz.view(*args, **kwargs).graph_def
    bodies = (node for body in graph_def.library.function for node in body.node_def)
    return " ".join(node.op for node in (*graph_def.node, *bodies))


def test_a_model_is_viewed_as_at_inference_whatever_its_default(keras):
    class Noise(keras.layers.Layer):
        def call(self, x, training=True):
            return x + tf.random.normal([1]) if training else x

    class Plain(keras.layers.Layer):
        def __call__(self, x):
            return -x

    layer, x = Noise(), tf.TensorSpec([2, 4])
    assert "Random" not in op_types(layer, x) + op_types(layer.call, x) + op_types(Plain(), x)
    assert "Random" in op_types(layer, x, training=True)
    assert "Random" in op_types(layer.call, x, True)


@needs_tf2
def test_augmentation_is_off_in_a_model_and_in_its_file(keras, tmp_path):
    class Outer(keras.Model):
        def __init__(self):
            super().__init__()
            self.flip = keras.layers.RandomFlip()

        def call(self, x):
            return self.flip(x)

    model = keras.Sequential([keras.Input((2, 2, 1)), keras.layers.RandomFlip()])
    model.save(str(tmp_path / "model.keras"))
    for call in ([model], [tmp_path / "model.keras"], [Outer(), tf.ones([1, 2, 2, 1])]):
        assert "Random" not in op_types(*call)
    assert "Random" in op_types(model, training=True)


def test_a_model_on_another_backend_gets_one_line(monkeypatch, tmp_path):
    keras = pytest.importorskip("keras", "3")
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(2)])
    model.save(str(tmp_path / "model.keras"))
    # No other backend is installed, so only Keras's setting is changed.
    monkeypatch.setattr(keras.src.backend.config, "_BACKEND", "jax")
    for call in ([model], [tmp_path / "model.keras"], [lambda x: model(x), tf.TensorSpec([1, 3])]):
        with pytest.raises(vz.VisualizableError, match=r"^.*: Keras runs on jax.*=tensorflow.*$"):
            vz.tabulate(*call)
