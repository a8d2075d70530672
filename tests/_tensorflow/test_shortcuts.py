"""The hooks take shortcuts through TensorFlow, and leave out none of its checks."""

import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.util import deprecation

import visualizable as vz
from visualizable._tensorflow import private


def recorded(build):
    with vz.record():
        build()


@pytest.fixture(params=[recorded, lambda build: vz.vfun(build)()], ids=["recorded", "decorated"])
def hooked(request):
    with tf.Graph().as_default():
        yield request.param


def test_the_deprecated_argument_of_create_op_still_warns(hooked, caplog, monkeypatch):
    def build():
        graph = tf.get_default_graph()
        graph.create_op("NoOp", [], [])
        assert "compute_shapes" not in caplog.text
        graph.create_op("NoOp", [], [], compute_shapes=True)
        with pytest.raises(TypeError, match="not a tensor"):
            graph.create_op("Identity", [1.0], [tf.float32])

    monkeypatch.setattr(deprecation, "_PRINTED_WARNING", {})
    monkeypatch.setattr(deprecation, "_PRINT_DEPRECATION_WARNINGS", True)
    monkeypatch.setattr(tf.get_logger(), "propagate", True)
    with caplog.at_level("WARNING", logger="tensorflow"):
        hooked(build)
    assert "compute_shapes" in caplog.text


def test_scopes_are_checked_numbered_and_closed(hooked):
    def build():
        graph = tf.get_default_graph()
        for name in ("a", "a", "a/", None):
            with graph.name_scope(name) as scope, tf.init_scope():
                scopes.append(
                    (scope, graph.get_name_scope() or "", tf.get_default_graph() is graph)
                )
        with pytest.raises(ValueError, match="not a valid"), graph.name_scope("a b"):
            pass
        scopes.append(graph.get_name_scope())

    scopes = []
    hooked(build)
    assert scopes == [
        ("a/", "a", True),
        ("a_1/", "a_1", True),
        ("a/", "a", True),
        ("", "", True),
        "",
    ]


def test_eager_execution_outside_functions_is_told_as_before():
    def ask():
        answers.append(private.executing_eagerly_outside_functions())

    def build():
        ask()
        tf.function(ask, autograph=False).get_concrete_function()

    for mode in (private.context.eager_mode, lambda: tf.Graph().as_default()):
        answers = []
        for run in (build, vz.vfun(build), lambda: recorded(build)):
            with mode():
                run()
        assert answers == [mode is private.context.eager_mode] * 6
