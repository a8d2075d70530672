"""What the hooks assume about TensorFlow's private parts. After an upgrade, read these first."""

import inspect
import threading
from types import SimpleNamespace

import pytest
import tensorflow.compat.v1 as tf
from tensorflow.core.protobuf import config_pb2
from tensorflow.python.framework import ops
from tensorflow.python.ops import control_flow_util

from visualizable._naming.record import tape
from visualizable._tensorflow import private
from visualizable._tensorflow.hooks import name_request_hooks
from visualizable._tensorflow.live import autograph, export, frames, graph_state, objects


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
    assert isinstance(private.STACK, threading.local)
    private.STACK.get_default = lambda: "shadowed"
    try:
        assert tf.get_default_graph() == "shadowed"
    finally:
        del private.STACK.get_default


def test_the_name_stack_is_kept_for_each_thread(graph):
    with tf.name_scope("A"):
        assert graph._thread_local._name_stack == graph_state.scope_path(graph) == "A"
        tf.no_op("b")
    assert graph_state.names_in_use(graph, ["A/b"]) == {"a": 1, "a/b": 1}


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
    assert {op.type for op in graph.get_operations()} & graph_state.STATE_OPS == {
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


@pytest.mark.parametrize("paths", private.NEEDED)
def test_each_private_name_exists(paths):
    prefixes = tuple(paths.replace(":", ".").split("|"))
    assert [name for name in private.MISSING if name.startswith(prefixes)] == []


def test_instances_have_the_attributes_that_their_classes_promise(graph):
    seeded = type(private.context.context())()
    seeded._set_global_seed(1)
    with tf.Session() as session:
        instances = {
            "eager.context:Context": seeded,
            "framework.func_graph:FuncGraph": private.FuncGraph("f"),
            "framework.ops:Graph": graph,
            "data.ops.dataset_ops:DatasetV1Adapter": tf.data.Dataset.range(1),
            "client.session:BaseSession": session,
            "eager.def_function:Function": tf.function(lambda: None),
            "ops.template:Template": tf.make_template("t", lambda: None),
            "ops.resource_variable_ops:ResourceVariable": tf.Variable(1.0, use_resource=True),
            "training.saver:Saver": tf.train.Saver(),
        }
    promising = {paths for paths, members in private.NEEDED.items() if "self." in "".join(members)}
    assert promising == set(instances)
    for paths, instance in instances.items():
        for member in private.NEEDED[paths]:
            assert any(hasattr(instance, name) for name in member.replace("self.", "").split("|"))


def test_a_tensor_arrays_gradient_is_found_by_a_name_alone():
    gradient = SimpleNamespace(name="outer/gradients_1/while/Read_grad/x:0")
    assert private.read_gradient_source(gradient) == "outer/gradients_1"


def test_the_gradient_source_is_looked_up_in_its_module_at_each_call(x, monkeypatch):
    monkeypatch.setattr(control_flow_util, "ENABLE_CONTROL_FLOW_V2", False)
    array = tf.raw_ops.TensorArrayV3(size=1, dtype=tf.float32)
    flow = tf.raw_ops.TensorArrayWriteV3(handle=array.handle, index=0, value=x, flow_in=array.flow)
    read = tf.raw_ops.TensorArrayReadV3(handle=array.handle, index=0, flow_in=flow, dtype=x.dtype)
    monkeypatch.setattr(private.tensor_array_grad, "_GetGradSource", lambda gradient: "patched")
    tf.gradients(read, x)
    made = [op for op in x.graph.get_operations() if op.type == "TensorArrayGradV3"]
    assert {op.get_attr("source") for op in made} == {b"patched"}


def test_a_session_extends_its_graph_before_each_run(graph, monkeypatch):
    seen, real = [], vars(private.BaseSession)["_extend_graph"]
    monkeypatch.setattr(
        private.BaseSession, "_extend_graph", lambda self: (seen.append(self.graph), real(self))
    )
    with tf.Session() as session:
        two = tf.constant(2)
        assert [session.run(two), session.run(two)] == [2, 2]
    assert seen == [graph, graph]


def test_a_tape_differentiates_in_a_frame_that_tells_the_forward_op(x):
    with tf.GradientTape() as gradient_tape:
        gradient_tape.watch(x)
        y = tf.tanh(x)
    found, real = set(), x.graph.name_scope

    def name_scope(name):
        frame = inspect.currentframe()
        while frame is not None and frame.f_code is not tape.DIFFERENTIATE:
            frame = frame.f_back
        if frame is not None:
            found.add(tape.forward_op(frame, x.graph))
        return real(name)

    x.graph.name_scope = name_scope
    gradient_tape.gradient(y, x)
    assert found == {y.op}


def test_every_op_is_finished_by_one_method_of_its_graph(graph):
    seen, real = [], graph._create_op_helper

    def finish(op, compute_device=True):
        real(op, compute_device=compute_device)
        seen.append(op)

    graph._create_op_helper = finish
    tf.abs(tf.constant(1.0))
    tf.import_graph_def(graph.as_graph_def())
    assert len(seen) == 4 and set(seen) == set(graph.get_operations())


def test_making_a_callable_prepares_a_run_and_does_not_run_it(graph):
    count = tf.Variable(0, use_resource=True)
    step = count.assign_add(1)
    with tf.Session() as session:
        session.run(count.initializer)
        with pytest.raises(tf.errors.OpError, match="absent"):
            session._make_callable_from_options(config_pb2.CallableOptions(fetch=["absent:0"]))
        run = session._make_callable_from_options(config_pb2.CallableOptions(target=[step.op.name]))
        assert session.run(count) == 0
        run()
        assert session.run(count) == 1


def test_a_function_in_the_library_keeps_its_graph(x):
    tf.function(lambda value: tf.tanh(value, name="inner"))(x)
    (function,) = x.graph.as_graph_def().library.function
    assert export.function_ops(x.graph, function.signature.name)["inner"].type == "Tanh"
