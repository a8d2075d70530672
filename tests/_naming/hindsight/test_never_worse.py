"""A view keeps what the plain graph already showed well, and shows no plumbing."""

import functools
import re

import pytest
import tensorflow.compat.v1 as tf
from support.helpers import TF2
from support.recorded import all_names, viewed
from tensorflow.python.ops import gen_state_ops

import visualizable as vz

needs_cells = pytest.mark.skipif(TF2, reason="TensorFlow 2 has these cells only through Keras 2")
PENALTIES = [
    lambda weights: sum(tf.nn.l2_loss(weight) for weight in weights),
    lambda weights: tf.add_n([0.1 * tf.reduce_sum(tf.abs(weight)) for weight in weights]),
    lambda weights: tf.norm(tf.concat([tf.reshape(weight, [-1]) for weight in weights], 0)),
]


def layer(x, name, weight=None):
    def new_weight():
        return tf.Variable(tf.ones([4, 4]), name="w")

    with tf.name_scope(name):
        return tf.matmul(x, new_weight() if weight is None else weight)


def cost(y, penalty):
    return tf.reduce_mean(y) + penalty(tf.trainable_variables())


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("is_made_ahead", [False, True])
def test_a_weight_stays_in_its_layer_when_a_penalty_reads_it(penalty, is_made_ahead):
    def f(x):
        for name in ("conv1", "conv2"):
            x = layer(x, name, tf.Variable(tf.ones([4, 4]), name="w") if is_made_ahead else None)
        tf.train.GradientDescentOptimizer(0.1).minimize(cost(x, penalty))
        return tf.trainable_variables()

    assert [name.split("/")[:2] for name in viewed(f)[1]] == [["f", "conv1"], ["f", "conv2"]]


def test_a_captured_weight_is_not_placed_with_a_penalty_that_reads_it_first():
    def decay(weight):
        return tf.nn.l2_loss(weight)

    def f(x):
        return decay(weight) + layer(x, "fc", weight)

    with tf.Graph().as_default():
        weight = tf.Variable(tf.ones([4, 4]), name="w", use_resource=True)
        with vz.record():
            traced = tf.function(f, autograph=False).get_concrete_function(tf.TensorSpec([2, 4]))
    view = vz.view(traced.graph)
    assert "/fc/" in view.name_of(traced.graph.internal_captures[0])


def scopes_of(view, op_type):
    return [node.name.rpartition("/")[0] for node in view.graph_def.node if node.op == op_type]


@needs_cells
@pytest.mark.parametrize("steps", [4, 10])
def test_each_step_of_a_cell_has_a_box(steps):
    def f(x):
        tf.nn.static_rnn(tf.nn.rnn_cell.LSTMCell(4), [x] * steps, dtype=tf.float32)

    view = viewed(f)[0]
    assert len(set(scopes_of(view, "MatMul"))) == steps
    assert set(scopes_of(view, "Sigmoid")) == set(scopes_of(view, "MatMul"))


@needs_cells
def test_stacked_cells_share_the_box_of_their_step():
    def f(x):
        cell = tf.nn.rnn_cell.MultiRNNCell([tf.nn.rnn_cell.BasicRNNCell(4) for _ in range(2)])
        tf.nn.static_rnn(cell, [x] * 4, dtype=tf.float32)

    assert scopes_of(viewed(f)[0], "MatMul")[-4:] == [
        f"f/rnn/rnn_{step}/multi_rnn_cell/cell_{level}/basic_rnn_cell"
        for step in (2, 3)
        for level in (0, 1)
    ]


@pytest.mark.parametrize("use_resource", [False, True])
@pytest.mark.parametrize("shares_weights", [True, False])
def test_without_a_record_steps_show_in_the_weights_they_share(x, shares_weights, use_resource):
    new_weight = functools.partial(tf.Variable, [[1.0] * 4] * 4, use_resource=use_resource)
    state, shared = tf.abs(x), new_weight()
    for _ in range(20):
        weight = shared if shares_weights else new_weight()
        state = tf.tanh(tf.sigmoid(tf.matmul(state, weight)) * state)
    view = vz.view(tf.exp(state))
    if shares_weights:
        assert scopes_of(view, "MatMul") == [f"step_{number}" for number in range(20)]
        assert scopes_of(view, "Tanh") == scopes_of(view, "MatMul")
    else:
        assert not any("step" in name for name in all_names(view))


def test_an_op_goes_only_under_a_target_that_it_helps_to_compute():
    def f(x):
        feeds = {
            "pair": [tf.sin(x), tf.cos(x)],
            "many": [tf.tan(x) for _ in range(1)],
            3: tf.sqrt(x),
            "y": tf.exp(tf.abs(x)),
        }
        total = tf.add(tf.sign(x), dict(inner=tf.floor(x))["inner"])
        listed, z = [tf.square(x)], tf.tanh(x)

    names = all_names(viewed(f)[0])[1:]
    assert [name.rpartition("/")[0] for name in names[:4]] == ["f/pair", "f/pair", "f", "f"]
    assert names[4:] == ["f/y/Abs", "f/y", "f/total/Sign", "f/inner", "f/total", "f/Square", "f/z"]


def stored_graph():
    with tf.Graph().as_default() as graph:
        tf.Variable([1.0], name="W")
        with tf.name_scope("fc"):
            tf.identity(tf.constant(1.0, name="a"), name="out")
        tf.constant(2.0, name="y")
        return tf.train.export_meta_graph(), [op.name for op in graph.get_operations()]


@pytest.mark.parametrize("scope", [None, "old"])
def test_imported_ops_keep_their_names(graph, scope):
    meta, names = stored_graph()
    with vz.record():
        y = tf.constant(0.0)
        saver = tf.train.import_meta_graph(meta, import_scope=scope)
    found = all_names(vz.view(graph))
    assert found[1 : len(names) + 1] == [f"old/{name}" if scope else name for name in names]
    assert len(set(found)) == len(found)


def test_imported_ops_move_with_the_scope_around_them():
    meta, names = stored_graph()

    def f(x):
        with tf.name_scope("tower"):
            (out,) = tf.import_graph_def(meta.graph_def, return_elements=["fc/out:0"], name="net")
            y = tf.abs(out)
        z = tf.abs(y)

    view = viewed(f)[0]
    assert all_names(view)[1:] == [*(f"f/tower/net/{name}" for name in names), "f/tower/y", "f/z"]
    assert "import_graph_def" in view.where("f/tower/net/W").code


def test_a_layers_last_op_stays_inside_it():
    def f(x):
        h = tf.layers.dense(x, 4, tf.nn.relu)
        return h

    assert viewed(f)[1] == ["f/h/dense/h"]


def branching(x, is_on=True):
    if is_on:
        y = tf.abs(x)
    else:
        y = x
    for _ in range(2):
        y = tf.exp(y)
    return y


def making_a_function():
    def made(x):
        return tf.sin(x)

    return made


@pytest.mark.parametrize("is_recorded", [True, False])
def test_code_from_to_graph_reads_as_it_was_written(x, is_recorded):
    converted, made = tf.autograph.to_graph(branching), tf.autograph.to_graph(making_a_function)()
    with vz.record() if is_recorded else x.graph.as_default():
        made(converted(x))
    view = vz.view(x.graph)
    assert not re.search("tf__|_body|if_true|retval", " ".join(all_names(view)))
    origins = [view.where(op) for op in x.graph.get_operations()[1:]]
    files = {frame.file for origin in origins for frame in origin.stack}
    assert files - {"<string>"} == {__file__}  # A worker of pytest-xdist starts from a string.
    assert (origins[0].function, origins[0].code) == ("branching", "y = tf.abs(x)")
    if is_recorded:
        assert all_names(view)[1].startswith("branching/")


def taking_its_name(function):
    @functools.wraps(function)
    def stand_in(x, name):
        with tf.variable_scope(name):
            outputs = function(x)
        return outputs

    return stand_in


def passing_anything_on(function):
    def stand_in(x, name, *args):
        with tf.variable_scope(name):
            return function(x, *args)

    return stand_in


def named_as_a_wrapper(function):
    def wrapped_func(x, name):
        with tf.variable_scope(name):
            return function(x)

    return wrapped_func


def taking_anything(function):
    def wrapped_func(*args, **kwargs):
        with tf.variable_scope(args[1]):
            return function(args[0])

    return wrapped_func


@pytest.mark.parametrize(
    "decorator", [taking_its_name, passing_anything_on, named_as_a_wrapper, taking_anything]
)
def test_a_wrapper_names_nothing(decorator):
    @decorator
    def conv(x):
        return tf.abs(x)

    def f(x):
        y = conv(x, "first")
        return y

    view, names = viewed(f)
    assert names == ["f/first/conv/y"]
    assert not {"wrapped_func", "stand_in"} & {row.type for row in vz.summarize(view).rows}


def test_a_closure_that_does_work_of_its_own_is_no_wrapper():
    def residual(function):
        def block(x):
            return x + function(x)

        return block

    assert viewed(residual(tf.abs))[1] == ["residual/add"]


@pytest.mark.parametrize("given", ["", "scratch", "TemporaryVariable"])
def test_a_temporary_variable_is_still_found_by_its_name(given):
    with tf.Graph().as_default(), vz.record():
        total = gen_state_ops.temporary_variable([1], tf.float32, var_name=given)
        filled = tf.assign(total, [3.0])
        out = gen_state_ops.destroy_temporary_variable(filled, var_name=given or total.op.name)
    view = vz.view(out)
    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(view.graph_def, name="")
        assert session.run(view.name_of(out)).tolist() == [3.0]


def test_a_result_does_not_move_under_a_variable_that_its_statement_makes(x):
    with vz.record():
        loss = tf.reduce_sum(x @ tf.Variable(tf.ones([4, 2])))
    assert vz.view(loss).name_of(loss) == "loss:0"
