"""A view is called after its model, or else after its code, its script or its file."""

import runpy
from concurrent.futures import ThreadPoolExecutor

import pytest
import tensorflow.compat.v1 as tf
from support.helpers import built, needs_tf2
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


def test_a_class_says_more_than_the_method_that_builds_its_graph():
    class DeepFM:
        def __init__(self):
            self._init_graph()

        def _init_graph(self):
            logits = tf.placeholder(tf.float32, [2, 4]) @ tf.Variable(tf.ones([4, 4]))
            tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(logits))

    assert title(recorded(DeepFM)) == "DeepFM"


def test_a_framework_that_calls_a_scripts_model_gives_no_title(tmp_path):
    (tmp_path / "tower.py").write_text(
        "class TowerFunc:\n    def __call__(self, model):\n        return model.build_graph()\n"
    )
    (tmp_path / "resnet.py").write_text(
        "class Model:\n"
        "    def build_graph(self):\n"
        "        return tf.ones([2, 2]) @ tf.Variable(tf.ones([2, 2]))\n"
        "TowerFunc()(Model())\n"
    )
    tower = runpy.run_path(str(tmp_path / "tower.py"))["TowerFunc"]
    with tf.Graph().as_default() as graph, vz.record(tmp_path):
        runpy.run_path(str(tmp_path / "resnet.py"), {"tf": tf, "TowerFunc": tower})
    assert title(graph) == "resnet.py"


@needs_tf2
@pytest.mark.parametrize("variable", ["model", "m2"])
def test_a_keras_model_without_a_script_has_its_variable(keras, variable):  # noqa: F811
    lines = ["x = keras.Input((4,))", f"{variable} = keras.Model(x, keras.layers.Dense(2)(x))"]
    cell = "\n    ".join(["with vz.record():", *lines])
    namespace = {"keras": keras, "vz": vz, "__name__": "__main__"}
    with ThreadPoolExecutor() as pool:  # As in a notebook, no function of the user's is around it.
        pool.submit(exec, compile(cell, "<ipython-input-1-0123abcd>", "exec"), namespace).result()
    assert title(namespace[variable]) == variable
