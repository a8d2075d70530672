"""Each attribute that names an op follows it, in a view and in a GraphDef with original names."""

import pytest
import tensorflow.compat.v1 as tf

import visualizable
from visualizable._tensorflow.live import graph_names
from visualizable._tensorflow.protos import graph_renaming
from visualizable._tensorflow.protos.tensor_names import op_of


def model(x):
    hidden = tf.tanh(x)
    with tf.colocate_with(hidden):
        beside = tf.exp(x)
    # It has no `var_name`, and so goes by its op's name.
    scratch = tf.raw_ops.TemporaryVariable(shape=[2], dtype=tf.float32)
    filled = tf.assign(scratch, beside)
    total = tf.raw_ops.DestroyTemporaryVariable(ref=filled, var_name=scratch.op.name)
    attributes = {"T": tf.AttrValue(type=1), "tensor_name": tf.AttrValue(s=hidden.name.encode())}
    watched = x.graph.create_op("DebugIdentity", [total], attrs=attributes)
    count = tf.while_loop(lambda i: i < 3, lambda i: i + 1, [0])
    return watched, count


@pytest.fixture(autouse=True)
def v1_loops():
    was_enabled = tf.control_flow_v2_enabled()
    tf.disable_control_flow_v2()
    yield
    if was_enabled:
        tf.enable_control_flow_v2()


def built(function):
    with tf.Graph().as_default() as graph:
        function(tf.placeholder(tf.float32, [2]))
    return graph


def in_a_view():
    with visualizable.record():
        graph = built(model)
    return visualizable.view(graph).graph_def


def with_original_names():
    graph = built(visualizable.vfun(model))
    assert graph.as_graph_def() != built(model).as_graph_def()
    return graph_names.with_original_names(graph.as_graph_def(), graph_names.of_graph(graph))


@pytest.mark.parametrize("renamed, tanh", [(in_a_view, "hidden"), (with_original_names, "Tanh")])
def test_attributes_follow_their_ops(renamed, tanh):
    by_type = {node.op: node for node in renamed().node}
    hidden = by_type["Tanh"].name
    assert hidden.rpartition("/")[2] == tanh
    assert by_type["Exp"].attr["_class"].list.s == [f"loc:@{hidden}".encode()]
    scratch = by_type["DestroyTemporaryVariable"].attr["var_name"].s.decode()
    assert scratch == by_type["TemporaryVariable"].name
    assert op_of(by_type["DebugIdentity"].attr["tensor_name"].s.decode()) == hidden
    assert by_type["Enter"].attr["frame_name"].s == b"while/while_context"


def test_a_loop_is_renamed_where_that_is_asked_for():
    graph_def = built(model).as_graph_def()
    copy = graph_renaming.renamed_graph(
        graph_def, {}, {"while/while_context": "count/while_context"}
    )
    assert graph_renaming.loops_in(copy.node) == {"count/while_context"}
    assert graph_renaming.loops_in(graph_def.node) == {"while/while_context"}


def test_bytes_that_are_no_text_are_kept():
    node = tf.NodeDef(name="a", op="Copy", input=["^a", "b:1"])
    node.attr["_class"].list.s.extend([b"loc:@\xff", b"loc:@a", b"other:a"])
    node.attr["tensor_name"].s = b"\xff:0"
    graph_renaming.rename_nodes([node], {"a": "x", "b": "y"})
    assert (node.name, list(node.input)) == ("x", ["^x", "y:1"])
    assert node.attr["_class"].list.s == [b"loc:@\xff", b"loc:@x", b"other:a"]
    assert node.attr["tensor_name"].s == b"\xff:0"
