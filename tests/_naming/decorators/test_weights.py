"""A variable keeps the name that the user gave it, and TensorBoard shows it in its call."""

import pytest
import tensorflow
import tensorflow.compat.v1 as tf
import tf_slim as slim
from support import graphcheck
from support.helpers import TF2, both_ways, built, keys, name, op_names, undecorated

from visualizable import vfun


def variables_in(graph_def):
    return [node.name for node in graph_def.node if node.op in ("VariableV2", "VarHandleOp")]


def logged(folder):
    """Return the last graph in a folder's event file."""
    (path,) = folder.glob("*tfevents*")
    graphs = [event.graph_def for event in tf.train.summary_iterator(str(path)) if event.graph_def]
    return tf.GraphDef.FromString(graphs[-1])


def shown(graph, folder):
    with graph.as_default():
        tf.summary.FileWriter(str(folder), graph).close()
    return logged(folder)


def the_table(vfun, vclass=None):
    @vfun
    def dense():
        w = tf.Variable(0.0)
        tf.Variable(0.0)

    @vfun
    def f():
        w = tf.Variable(0.0)
        g = tf.Variable(0.0, name="g_w")
        with tf.variable_scope("target"):
            dense()
            dense()
            scale = tf.Variable(0.0)
            tf.Variable(0.0)
        with tf.variable_scope("conv0"):
            weight = tf.get_variable("weight", [])

    f()


def test_live_names_and_places(tmp_path):
    graph = both_ways(the_table)[1]
    assert list(zip(keys(graph), variables_in(shown(graph, tmp_path)))) == [
        ("f/w", "f/w"),
        ("g_w", "f/g_w"),
        ("target/dense/w", "f/target/dense/w"),
        ("target/dense/Variable", "f/target/dense/Variable"),
        ("target/dense_1/w", "f/target/dense_1/w"),
        ("target/dense_1/Variable", "f/target/dense_1/Variable"),
        ("target/scale", "f/target/scale"),
        ("target/Variable_5", "f/target/Variable"),
        ("conv0/weight", "f/conv0/weight"),
    ]


def test_a_name_stays_however_it_is_passed_and_whatever_came_before():
    def build(vfun, vclass):
        @vfun
        def make(key, **options):
            passed = tf.Variable(0.0, name=key)
            spread = tf.Variable(0.0, **options)

        @vfun
        def f():
            tf.Variable(0.0, name="make")
            with tf.name_scope("s"):
                w = tf.Variable(0.0)
                make("w", name="b")
                make("w", name="b")

        f()

    plain, named = map(keys, both_ways(build))
    assert named == [plain[0], "s/w_", *plain[2:]]


def layers(vfun, vclass=None):
    def helper():
        return tf.Variable(1.0)

    @vfun
    def get_weight():
        return tf.get_variable("weight", [2, 2])

    @vfun
    def net(x):
        h = tf.layers.dense(tf.abs(x), 2, use_bias=False)
        x = slim.fully_connected(h, 2, biases_initializer=None, scope="fc")
        k = tf.keras.layers.Dense(2, use_bias=False, name="keras")(x)
        parts = tf.get_variable("parts", [2], partitioner=tf.fixed_size_partitioner(2))
        gain = helper()
        with tf.variable_scope("block"):
            y = k @ get_weight() * gain
        return y

    @vfun
    def train(y):
        with tf.variable_scope("opt"):
            tf.train.MomentumOptimizer(1, 1).minimize(y, var_list=tf.trainable_variables("fc"))
        tf.train.ExponentialMovingAverage(0.9).apply([y])

    train(net(tf.ones([2, 2])))


PLACES = [
    *("net/h/dense/kernel", "net/fc/weights", "net/k/keras/kernel", "net/parts/part_0"),
    *("net/parts/part_1", "net/gain/Variable", "net/block/get_weight/weight"),
    *("net/fc/weights/Momentum", "train/net/block/y/ExponentialMovingAverage"),
]


def test_each_kind_of_weight_moves_and_nothing_else_does(tmp_path):
    plain, graph = both_ways(layers)
    live = op_names(graph)
    stored = shown(graph, tmp_path)
    assert variables_in(stored) == PLACES
    assert keys(graph) == keys(plain) and op_names(graph) == live
    for node, before in zip(stored.node, live):
        is_own = any(f"{before}/".startswith(key + "/") for key in keys(graph))
        assert (node.name != before) == is_own, before
    assert not graphcheck.differences(graph.as_graph_def(add_shapes=True), stored)
    with tf.Graph().as_default():
        tf.import_graph_def(stored)


def with_writer(graph, folder):
    with tf.summary.FileWriter(folder) as writer:
        writer.add_graph(graph)


def with_graph_def(graph, folder):
    tf.summary.FileWriter(folder, graph.as_graph_def()).close()


def with_monitored_session(graph, folder):
    tf.train.get_or_create_global_step()
    tf.train.MonitoredTrainingSession(checkpoint_dir=folder).close()
    tf.summary.FileWriterCache.clear()


@pytest.mark.parametrize("write", [with_writer, with_graph_def, with_monitored_session])
def test_each_way_to_write_a_graph(graph, tmp_path, write):
    the_table(vfun)
    write(graph, str(tmp_path))
    assert {"f/g_w", "f/conv0/weight"} < set(variables_in(logged(tmp_path)))


@pytest.mark.skipif(not TF2, reason="needs eager execution")
def test_the_summary_that_keras_writes(tmp_path):
    graph, writer = built(the_table, vfun), tensorflow.summary.create_file_writer(str(tmp_path))
    with writer.as_default():
        tensorflow.summary.graph(graph)
    writer.close()
    assert "f/conv0/weight" in variables_in(logged(tmp_path))


@pytest.mark.skipif(not hasattr(tf, "estimator"), reason="this TensorFlow has no Estimator")
def test_an_estimator(tmp_path):
    def model_fn(features, mode):
        the_table(vfun)
        step = tf.assign_add(tf.train.get_global_step(), 1)
        return tf.estimator.EstimatorSpec(mode, loss=features, train_op=step)

    tf.estimator.Estimator(model_fn, str(tmp_path)).train(lambda: tf.ones([]), steps=1)
    assert "f/conv0/weight" in variables_in(logged(tmp_path))


def test_a_plain_graph_of_the_same_code_stays_as_it_is(tmp_path):
    shown(built(layers, vfun), tmp_path / "decorated")
    plain = built(layers, undecorated)
    assert [node.name for node in shown(plain, tmp_path / "plain").node] == op_names(plain)


def test_showing_a_graph_changes_no_later_name(graph, tmp_path):
    @vfun
    def block(key, x=None):
        w = tf.get_variable(key, [])
        return None if x is None else x * w

    block("a")
    assert variables_in(shown(graph, tmp_path / "first")) == ["block/a"]
    assert name(block("b", 2.0)) == "block/mul"
    assert variables_in(shown(graph, tmp_path / "second")) == ["block_1/a", "block/b"]


def test_the_ops_of_a_function_that_is_named_like_its_variable_stay(graph, tmp_path):
    @vfun
    def embedding():
        table = tf.get_variable("embedding", [4, 2])
        rows = tf.gather(table, [0])
        return rows

    rows, stored = embedding(), shown(graph, tmp_path)
    assert variables_in(stored) == ["embedding/embedding"]
    assert name(rows) in [node.name for node in stored.node]
