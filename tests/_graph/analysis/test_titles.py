"""A view is called after its model, or else after its code, its script or its file."""

import runpy

import pytest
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


def recorded(build):
    with tf.Graph().as_default() as graph, vz.record():
        build()
    return graph


def test_the_functions_that_run_and_train_a_model_are_passed_over():
    def learn_digits(x):
        loss = tf.reduce_sum(classifier(x))
        return tf.train.GradientDescentOptimizer(0.1).minimize(loss), loss

    def report():
        classifier(tf.placeholder(tf.float32, [2, 4]))

    def main():
        learn_digits(tf.placeholder(tf.float32, [2, 4]))

    assert title(recorded(main)) == title(recorded(report)) == "classifier"
    assert "classifier Summary" in vz.tabulate(recorded(main))


def test_a_keras_model_in_a_graph_has_its_name_class_or_builder(keras):  # noqa: F811
    class Tower(keras.Model):
        def __init__(self):
            super().__init__()
            self.top = keras.layers.Dense(2)

        def call(self, x):
            return self.top(x)

        def compute_output_shape(self, shape):
            return shape[0], 2

    def build_ranker(**given):
        inputs = keras.Input((4,))
        return keras.Model(inputs, keras.layers.Dense(2)(inputs), **given)

    def run(x):
        return model(x)

    for make, expected in (
        (Tower, "Tower"),
        (build_ranker, "build_ranker"),
        (lambda: build_ranker(name="pets"), "pets"),
    ):
        with vz.record():
            model = make()
        assert title(run, SPEC) == expected


@pytest.mark.parametrize(
    ("script", "expected"), [("main.py", "digits"), ("linear.py", "linear.py")]
)
def test_a_model_that_is_written_in_main_has_the_name_of_its_script(tmp_path, script, expected):
    path = tmp_path / "digits" / script
    path.parent.mkdir()
    path.write_text("def main():\n    tf.ones([2, 2]) @ tf.Variable(tf.ones([2, 2]))\nmain()\n")
    with tf.Graph().as_default() as graph, vz.record(path):
        runpy.run_path(str(path), {"tf": tf})
    assert title(graph) == expected
