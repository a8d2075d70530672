"""Six trained models go through every format, and keep their parameters and FLOPs."""

import re

import numpy as np
import pytest
import tensorflow
import tensorflow.compat.v1 as tf
from support.helpers import TF2, needs_tf2
from support.traces import start_fresh_trace

import visualizable as vz

SHAPE = [2, 4, 4, 3]
IMAGES = np.random.RandomState(0).rand(*SHAPE).astype("float32")


def cnn(layers, x):
    x = layers.BatchNormalization()(layers.Conv2D(4, 3, padding="same")(x))
    return layers.Dense(2)(layers.Dropout(0.1)(layers.Flatten()(layers.MaxPool2D()(x))))


def rnn(layers, x):
    return layers.Dense(2)(layers.LSTM(5)(layers.Reshape([4, 12])(x)))


def transformer(layers, x):
    x = layers.Reshape([4, 12])(x)
    if TF2:
        attended = layers.MultiHeadAttention(2, 3)(x, x)
    else:
        attended = layers.Attention()([layers.Dense(12)(x), layers.Dense(12)(x)])
    x = layers.LayerNormalization()(layers.Add()([x, attended]))
    return layers.Dense(2)(layers.GlobalAveragePooling1D()(x))


def shared(layers, x):
    twice = layers.Dense(3, activation="tanh")
    return layers.Dense(2)(layers.Flatten()(twice(twice(x))))


def frozen_base(layers, x):
    x = layers.Conv2D(4, 3, trainable=False, bias_initializer="random_normal")(x)
    return layers.Dense(2)(layers.Flatten()(x))


def several_outputs(layers, x):
    x = layers.Dense(6)(layers.Flatten()(x))
    return [layers.Dense(2)(x), layers.Dense(3)(x)]


MODELS = pytest.mark.parametrize(
    "body", [cnn, rnn, transformer, shared, frozen_base, several_outputs]
)


def trained(keras, body, batch=None):
    image = keras.Input(SHAPE[1:], batch, name="image")
    model = keras.Model(image, body(keras.layers, image))
    model.compile("adam", ["mse"] * len(model.outputs))
    targets = [np.ones([2, int(output.shape[1])], "float32") for output in model.outputs]
    model.train_on_batch(IMAGES, targets)
    return model


def figures(*target, **options):
    summary = vz.summarize(*target, compute_flops=True, **options)
    total = re.search(r"Total Parameters: (.*)", str(summary)).group(1).split(" (")[0]
    return total, summary.rows[0].flops, summary.rows[0].flops_at_least


def disagreements(model, flops, found, bounds=()):
    """Only the formats in `bounds` may give a lower bound, and none may give another figure."""
    return {
        name: (total, exact, least)
        for name, (total, exact, least) in found.items()
        if total != f"{model.count_params():,}"
        or not (exact == flops or (name in bounds and exact is None and 0 < least <= flops))
    }


@pytest.mark.slow
@needs_tf2
@MODELS
@pytest.mark.parametrize("library", ["tf.keras", "Keras 3"])
def test_eager_models(tmp_path, library, body):
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    keras = tf.keras if library == "tf.keras" else pytest.importorskip("keras", "3")
    model, spec = trained(keras, body), tf.TensorSpec(SHAPE, name="image")
    function = tf.function(lambda image: model(image))
    concrete = function.get_concrete_function(spec)
    found = {"live": figures(model, spec)}

    vz.view(model, spec).write(tmp_path / "log")
    with tensorflow.summary.create_file_writer(str(tmp_path / "graph")).as_default():
        tensorflow.summary.graph(concrete.graph.as_graph_def(add_shapes=True))
    start_fresh_trace()
    with tensorflow.summary.create_file_writer(str(tmp_path / "trace")).as_default():
        function(tf.constant(IMAGES))
        tensorflow.summary.trace_export("trace", step=0)
    frozen = convert_variables_to_constants_v2(concrete, lower_control_flow=False).graph
    for name in ("frozen.pb", "frozen.pbtxt"):
        tf.io.write_graph(frozen, str(tmp_path), name, as_text=name.endswith("txt"))
    found.update({path.name: figures(path) for path in tmp_path.iterdir()})

    model.save(str(tmp_path / "model.keras"))
    model.save(str(tmp_path / "model.h5"))
    (model.save if library == "tf.keras" else model.export)(str(tmp_path / "saved"))
    for name in ("model.keras", "model.h5", "saved"):
        found[name] = figures(tmp_path / name, inputs={"image": SHAPE})
    found["saved, any batch"] = figures(tmp_path / "saved")
    assert found["live"][1] > 0
    assert not disagreements(model, found["live"][1], found, {"saved, any batch", "trace"})


@pytest.mark.slow
@MODELS
def test_models_in_a_session(tmp_path, graph, body):
    with tf.Session() as session:
        tf.keras.backend.set_session(session)
        model = trained(tf.keras, body, SHAPE[0])
        tf.train.Saver().save(session, str(tmp_path / "checkpoint" / "model"))
        tf.io.write_graph(graph, str(tmp_path), "graph.pb", as_text=False)
        tf.summary.FileWriter(str(tmp_path / "events"), graph).close()
        outputs = {output.op.name: output for output in model.outputs}
        tf.saved_model.simple_save(
            session, str(tmp_path / "saved"), {"image": model.input}, outputs
        )
        freeze = tf.graph_util.convert_variables_to_constants
        frozen = freeze(session, graph.as_graph_def(), list(outputs))
        tf.io.write_graph(frozen, str(tmp_path), "frozen.pb", as_text=False)
        model.save(str(tmp_path / "model.h5"))
    # The first group has the model's outputs, and the second its loss too.
    for live, names in [
        (model.outputs, ["saved", "frozen.pb"]),
        (graph, ["checkpoint", "graph.pb", "events"]),
    ]:
        found = {"live": figures(live), **{name: figures(tmp_path / name) for name in names}}
        assert found["live"][1] and not disagreements(model, found["live"][1], found)
    assert figures(tmp_path / "model.h5")[0] == f"{model.count_params():,}"
