"""The shapes of a saved graph, against those of the same code built at the chosen shape."""

import pytest
import tensorflow.compat.v1 as tf
from google.protobuf import text_format
from support.helpers import built, control_flow_v2, needs_tf2
from support.traces import start_fresh_trace
from tensorflow.compat.v2 import summary

import visualizable as vz
from visualizable._graph.analysis.analysis import analysis_of


def first_row(target, **options):
    return vz.summarize(target, compute_flops=True, **options).rows[0]


def shape(target, op, **options):
    return analysis_of(vz.view(target, **options)).program.by_name[op].output(0).shape


def attention(x):
    batch, steps = tf.shape(x)[0], tf.shape(x)[1]
    heads = tf.transpose(tf.reshape(x, [batch, steps, 2, 2]), [0, 2, 1, 3])
    scores = tf.matmul(heads, heads, transpose_b=True)
    return tf.tanh(tf.reshape(scores, [batch * steps, -1]))


def recurrent(x):
    def step(state, row):
        return tf.tanh(tf.matmul(state + row, tf.ones([4, 4])))

    steps = tf.transpose(x, [1, 0, 2])
    return tf.exp(tf.scan(step, tf.scan(step, steps)))


def branches(x):
    return tf.exp(tf.cond(tf.placeholder(tf.bool, []), lambda: tf.tanh(x), lambda: x * x + x))


def nested_calls(x):
    spec = [tf.TensorSpec([None, None, 4])]
    inner = tf.function(attention, input_signature=spec, autograph=False)
    size = tf.function(lambda y: tf.shape(y)[1], input_signature=spec, autograph=False)
    return tf.exp(tf.reshape(inner(x), [size(x), -1]))


@pytest.fixture(params=[False, True], ids=["switches", "functions"])
def control_flow(request):
    with control_flow_v2(request.param):
        yield


@pytest.mark.slow
@pytest.mark.parametrize("add_shapes", [False, True])
@pytest.mark.parametrize("model", [attention, recurrent, branches, nested_calls])
def test_a_chosen_shape_costs_what_it_does_when_built_so(control_flow, model, add_shapes):
    def build(sizes):
        tf.identity(model(tf.placeholder(tf.float32, sizes, "x")), "y")

    live = built(build, [3, 5, 4])
    saved = built(build, [None, None, 4]).as_graph_def(add_shapes=add_shapes)
    expected = first_row(live).flops
    assert expected and first_row(saved, inputs={"x": [3, 5, 4]}).flops == expected
    assert None not in shape(saved, "y", inputs={"x": [3, 5, 4]})
    assert first_row(saved).flops is None


def test_a_loop_variable_that_grows_has_no_fixed_size(control_flow, graph):
    x = tf.placeholder(tf.float32, [None, 4], "x")
    _, grown = tf.while_loop(
        lambda turn, rows: turn < 3, lambda turn, rows: (turn + 1, tf.concat([rows, x], 0)), (0, x)
    )
    tf.exp(grown, "y")
    assert shape(graph.as_graph_def(), "y", inputs={"x": [2, 4]}) == (None, 4)


def test_stale_shapes_give_way(graph, x):
    tf.exp(tf.matmul(x, tf.ones([4, 3])))
    saved = graph.as_graph_def(add_shapes=True)
    saved.node[0].attr["shape"].shape.dim[0].size = -1
    assert first_row(saved, inputs={"input": [5, 4]}).flops == 5 * 27


def test_one_stated_shape_does_not_stop_the_rest(graph, x):
    tf.matmul(x, tf.ones([4, 3]))
    saved = graph.as_graph_def()
    saved.node[0].CopyFrom(graph.as_graph_def(add_shapes=True).node[0])
    assert first_row(saved).flops == 48


def test_an_unknown_op_costs_no_other_its_shape(graph, x):
    odd = tf.tanh(tf.matmul(x, tf.ones([4, 3]), name="before"), "odd")
    tf.exp(tf.reshape(odd, [3, 2]), "after")
    saved = graph.as_graph_def()
    next(node for node in saved.node if node.name == "odd").op = "FromAnotherBuild"
    assert [shape(saved, op) for op in ("before", "odd", "after")] == [(2, 3), None, (3, 2)]


def test_a_size_that_the_model_cannot_take_is_an_error(graph):
    tf.matmul(tf.placeholder(tf.float32, [None, None], "x"), tf.ones([4, 3]), name="product")
    with pytest.raises(vz.VisualizableError, match=r"product \(MatMul\) cannot take \[2,5\] and"):
        first_row(graph.as_graph_def(), inputs={"x": [2, 5]})


RECURSIVE = """
versions { producer: 100 }
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "y" op: "Again" input: "x" }
library { function {
  signature {
    name: "Again" input_arg { name: "a" type: DT_FLOAT } output_arg { name: "b" type: DT_FLOAT }
  }
  node_def { name: "inner" op: "Again" input: "a" }
  ret { key: "b" value: "inner:b:0" }
} }
"""


def test_a_recursive_function_is_never_imported():
    saved = text_format.Parse(RECURSIVE, tf.GraphDef())
    assert first_row(saved, compute_vjp_flops=True).flops is None
    for feature in (vz.explore, vz.schedule):
        with pytest.raises(vz.VisualizableError, match="calls itself"):
            feature(saved, inputs={"x": 1.0})


TRACED = """
node {
  name: "x" op: "_Arg" attr { key: "T" value { type: DT_FLOAT } }
  attr { key: "_output_shapes" value { list { shape { dim { size: -1 } dim { size: 3 } } } } }
}
node {
  name: "w" op: "_Arg" attr { key: "T" value { type: DT_RESOURCE } }
  attr { key: "_handle_dtypes" value { list { type: DT_FLOAT } } }
  attr { key: "_handle_shapes" value { list { shape { dim { size: 3 } dim { size: 4 } } } } }
}
node { name: "r" op: "ReadVariableOp" input: "w" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "y" op: "MatMul" input: "x" input: "r" attr { key: "T" value { type: DT_FLOAT } } }
node { name: "result" op: "_Retval" input: "y" attr { key: "T" value { type: DT_FLOAT } } }
"""


@needs_tf2
def test_a_logged_trace_has_the_shapes_of_its_variables(tmp_path):
    weights, writer = tf.Variable(tf.ones([3, 4])), summary.create_file_writer(str(tmp_path))
    start_fresh_trace()
    tf.function(lambda x: tf.nn.relu(x @ weights))(tf.ones([2, 3]))
    with writer.as_default():
        summary.trace_export("trace", step=0)
    writer.close()
    assert first_row(tmp_path).flops == 56
    steps = vz.schedule(tmp_path, inputs={"x": tf.ones([2, 3])}).steps
    assert any("MatMul" in step.type for step in steps)


def test_the_arguments_of_a_traced_function_give_shapes():
    traced = text_format.Parse(TRACED, tf.GraphDef())
    assert shape(traced, "y") == (None, 4)
    assert first_row(traced, inputs={"x": [2, 3]}).flops == 48
