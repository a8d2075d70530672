"""A view is called after its model, or else after its code, its script or its file."""

import tensorflow.compat.v1 as tf
from support.helpers import built
from support.keras_kinds import keras  # noqa: F401

import visualizable as vz
from visualizable._graph.analysis.analysis import analysis_of

SPEC = tf.TensorSpec([2, 4])


def title(*target):
    return analysis_of(vz.view(*target)).title


def classifier(x):
    return x @ tf.Variable(tf.ones([4, 4]))


class Encoder(tf.Module):
    def __call__(self, x):
        return tf.tanh(x)


def test_a_name_that_the_user_gave_comes_first_and_is_stored(keras, tmp_path):  # noqa: F811
    model = keras.Sequential([keras.layers.Dense(2)], name="pets")
    vz.view(model, SPEC).write(tmp_path / "log")
    assert title(model, SPEC) == title(tmp_path / "log") == "pets"


def test_a_callable_has_the_name_of_its_class_or_function():
    assert title(Encoder(), SPEC) == "Encoder"
    assert title(Encoder(name="text"), SPEC) == "text"
    assert title(Encoder().__call__, SPEC) == "Encoder"


def test_a_graph_has_the_name_of_the_call_that_holds_its_parameters(tmp_path):
    with tf.Graph().as_default() as graph, vz.record():
        logits = classifier(tf.placeholder(tf.float32, [2, 4]))
        tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(logits))
    vz.view(graph).write(tmp_path / "graph")
    assert title(graph) == title(tmp_path / "graph") == "classifier"


def test_a_saved_model_has_the_name_of_its_folder(tmp_path):
    with tf.Session(graph=built(lambda: tf.placeholder(tf.float32) + 1)) as session:
        builder = tf.saved_model.Builder(str(tmp_path / "ranker"))
        builder.add_meta_graph_and_variables(session, ["serve"])
        builder.save()
    assert title(tmp_path / "ranker") == title(tmp_path / "ranker" / "saved_model.pb") == "ranker"
