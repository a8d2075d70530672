"""What the hooks assume about TensorFlow's private parts. After an upgrade, read these first."""

import inspect
import threading

import tensorflow.compat.v1 as tf
from tensorflow.python.framework import ops

from visualizable._tensorflow import (
    autograph,
    frames,
    graphs,
    name_request_hooks,
    objects,
    thread_stack_hooks,
)


def requests(graph, build):
    """The code of each frame that asks `graph` for a scope."""
    seen, real = [], graph.name_scope

    def name_scope(name):
        seen.append(frames.requester(inspect.currentframe().f_back).f_code)
        return real(name)

    graph.name_scope = name_scope
    build()
    return seen


def test_the_default_graph_stack_is_thread_local_and_asked_on_the_instance():
    assert isinstance(thread_stack_hooks.STACK, threading.local)
    thread_stack_hooks.STACK.get_default = lambda: "shadowed"
    try:
        assert tf.get_default_graph() == "shadowed"
    finally:
        del thread_stack_hooks.STACK.get_default


def test_the_name_stack_is_kept_for_each_thread(graph):
    with tf.name_scope("A"):
        assert graph._thread_local._name_stack == graphs.scope_path(graph) == "A"
        tf.no_op("b")
    assert graphs.names_in_use(graph, ["A/b"]) == {"a": 1, "a/b": 1}


def test_where_an_ops_name_is_passed():
    parameters = list(inspect.signature(ops.Graph._create_op_internal).parameters)
    assert parameters[1] == "op_type"
    assert parameters[2 + name_request_hooks._NAME_POSITION] == "name"


def test_op_functions_ask_through_one_helper(x):
    assert requests(x.graph, lambda: tf.tanh(x)) == [frames.APPLY_OP]


def test_variables_are_recognised(graph):
    for use_resource in (False, True):
        asked = requests(graph, lambda: tf.Variable(1.0, use_resource=use_resource))
        assert any(map(frames.builds_variable, asked))
    assert {op.type for op in graph.get_operations()} & graphs.STATE_OPS == {
        "VariableV2",
        "VarHandleOp",
    }


def test_layers_are_not_op_functions():
    assert frames.is_op_library(inspect.unwrap(tf.reduce_mean).__code__)
    assert not frames.is_op_library(inspect.unwrap(tf.layers.dense).__code__)


def test_autograph_tells_its_original(graph):
    def function():
        look()

    @tf.autograph.experimental.do_not_convert
    def look():
        frame = inspect.currentframe()
        while frame.f_code.co_name != "tf__function":
            frame = frame.f_back
        seen.append(autograph.original_code(frame))

    seen = []
    tf.function(function).get_concrete_function()
    assert seen == [function.__code__]


def test_functions_and_templates_give_up_what_they_hold():
    def function():
        pass

    assert objects.held_function(tf.function(function)) is function
    assert objects.held_function(tf.make_template("t", function)) is function
