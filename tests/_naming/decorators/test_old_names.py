"""TensorFlow's functions that take a scope or an op's name, given those of the plain program."""

import gc
import inspect

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import built, op_names, undecorated
from tensorflow.python.framework import meta_graph
from tensorflow.python.ops import control_flow_util
from tensorflow.python.tools import optimize_for_inference_lib

from visualizable import VisualizableWarning, original_name, original_var_list, vfun

ONES = np.ones([2, 3], "float32")


def model(decorate, use_resource=False, has_flow=False):
    @decorate
    def net(x):
        with tf.variable_scope("enc", use_resource=use_resource):
            gain = tf.Variable(2.0, use_resource=use_resource)
            w = tf.get_variable("w", [3, 3], initializer=tf.ones_initializer())
            kept = tf.identity(x @ w)
            h = tf.nn.relu(kept * gain)
            if has_flow:
                h = tf.while_loop(lambda i, a: i < 2, lambda i, a: (i + 1, a * 2), (0, h))[1]
                h = tf.cond(h[0, 0] > 0, lambda: h + 1, lambda: h)
            cost = tf.losses.mean_squared_error(h, h)
            tf.summary.scalar("cost", cost)
            tf.add_to_collection("outputs", h)
        with tf.variable_scope("dec"):
            y = tf.tanh(h @ tf.get_variable("w", [3, 3], initializer=tf.ones_initializer()))
        return y

    return built(lambda: net(tf.placeholder(tf.float32, [2, 3], "x")))


def started(graph):
    session = tf.Session(graph=graph)
    session.run([variable.initializer for variable in graph.get_collection("variables")])
    return session


def wiring(graph_def):
    return {
        node.name: (node.op, sorted(source.replace(":0", "") for source in node.input))
        for node in graph_def.node
    }


@pytest.fixture(params=[False, True], ids=["ref", "resource"])
def use_resource(request):
    return request.param


@pytest.mark.parametrize("by_saver", [False, True])
@pytest.mark.parametrize("variables", [False, True])
def test_a_scope_is_exported_and_runs_again(use_resource, variables, by_saver, monkeypatch):
    monkeypatch.setattr(control_flow_util, "ENABLE_CONTROL_FLOW_V2", False)

    def exported(decorate):
        with model(decorate, use_resource, has_flow=True).as_default():
            exporter = tf.train.Saver() if by_saver else tf.train
            return exporter.export_meta_graph(export_scope="enc")

    plain, named = exported(undecorated), exported(vfun(variables=variables))
    assert wiring(named.graph_def) == wiring(plain.graph_def)
    assert set(named.collection_def) == set(plain.collection_def)
    for key in ("outputs", "variables", "unbound_inputs", "summaries"):
        assert named.collection_def[key] == plain.collection_def[key]
    with tf.Graph().as_default() as graph:
        feeds = {"$unbound_inputs_x": tf.constant(ONES)}
        meta_graph.import_scoped_meta_graph(named, import_scope="again", input_map=feeds)
        (output,) = tf.get_collection("outputs")
        gradient = tf.gradients(output, tf.trainable_variables()[0])[0]
    values = started(graph).run([output, gradient])
    assert (values[0] == 25).all() and values[1] == 72


def test_a_new_scope_is_exported_under_the_new_names():
    with model(vfun).as_default():
        assert "enc/h" in wiring(tf.train.export_meta_graph(export_scope="net").graph_def)


def test_a_scope_is_copied_and_its_variables_are_the_live_ones():
    def net():
        with tf.name_scope("one"):
            w = tf.Variable(2.0)
            y = tf.square(w)
        with tf.name_scope("two"):
            return y + 1

    graph = built(vfun(net))
    with graph.as_default():
        (live,) = tf.global_variables()
        assert meta_graph.export_scoped_meta_graph(export_scope="one")[1]["Variable:0"] is live
        assert list(meta_graph.copy_scoped_meta_graph("one", "copy")) == ["Variable:0"]
    assert started(graph).run("copy/Square:0") == 4


def test_freezing_by_old_names(use_resource):
    def frozen(decorate, **lists):
        graph = model(decorate, use_resource)
        freeze = tf.graph_util.convert_variables_to_constants
        return wiring(freeze(started(graph), graph.as_graph_def(), ["dec/Tanh"], **lists))

    for key in ("variable_names_whitelist", "variable_names_blacklist"):
        lists = {key: ["enc/Variable"]}
        assert frozen(vfun, **lists) == frozen(undecorated, **lists)


def test_freezing_by_a_new_name_keeps_the_new_names():
    graph = model(vfun)
    frozen = tf.graph_util.convert_variables_to_constants(
        started(graph), graph.as_graph_def(), ["net/dec/y"], None, ["enc/Variable"]
    )
    assert wiring(frozen)["enc/gain"][0] == "VariableV2"


@pytest.mark.parametrize(
    "transform",
    [
        lambda stored: tf.graph_util.extract_sub_graph(stored, ["enc/Relu"]),
        lambda stored: tf.graph_util.remove_training_nodes(stored, ["enc/Identity"]),
        lambda stored: optimize_for_inference_lib.optimize_for_inference(
            stored, ["enc/Relu"], ["dec/Tanh"], tf.float32.as_datatype_enum
        ),
    ],
)
def test_a_graph_def_is_cut_by_old_names_after_its_graph_has_gone(transform):
    plain, named = model(undecorated).as_graph_def(), model(vfun).as_graph_def()
    gc.collect()
    assert wiring(transform(named)) == wiring(transform(plain))


def test_a_graph_def_is_imported_by_old_names():
    stored = model(vfun).as_graph_def()
    with tf.Graph().as_default(), tf.Session() as session:
        (h,) = tf.import_graph_def(stored, {"enc/mul:0": -tf.ones([2, 3])}, ["enc/Relu:0"])
        assert not session.run(h).any()


def test_an_old_name_that_two_graphs_explain_differently_is_not_guessed():
    def first(x):
        one = tf.abs(x)
        two = tf.abs(x)

    def second(x):
        two = tf.abs(x)
        one = tf.abs(x)

    for function in (first, second):
        stored = built(lambda: vfun(function, scope="f")(tf.constant(1))).as_graph_def()
    with pytest.warns(VisualizableWarning, match="several decorated graphs"):
        tf.graph_util.remove_training_nodes(stored, ["Abs"])


def test_other_graphs_and_the_functions_themselves_are_as_before():
    model(vfun).as_graph_def()
    other = built(lambda: (tf.no_op("net/enc/h"), tf.no_op("elsewhere"))).as_graph_def()
    with pytest.raises(AssertionError, match="enc/Relu is not in graph"):
        tf.graph_util.extract_sub_graph(other, ["enc/Relu"])
    with pytest.raises(TypeError, match="dest_nodes"):
        tf.graph_util.extract_sub_graph(other)
    assert "export_scope" in inspect.signature(meta_graph.export_scoped_meta_graph).parameters


def test_collections_by_an_old_scope():
    with model(vfun).as_default():
        assert list(map(original_name, tf.trainable_variables("enc"))) == [
            "enc/Variable:0",
            "enc/w:0",
        ]
        assert len(tf.losses.get_losses("enc")) == 1 and not tf.losses.get_losses("dec")
        assert tf.summary.merge_all(scope="enc") is not None


def test_callables_and_partial_runs():
    session = started(model(vfun))
    assert (session.make_callable("enc/Relu:0", ["enc/mul:0"])(ONES) == 1).all()
    handle = session.partial_run_setup(["enc/Relu:0"], ["enc/mul:0"])
    assert (session.partial_run(handle, "enc/Relu:0", {"enc/mul:0": ONES}) == 1).all()


def test_a_wrapped_function_is_pruned():
    @vfun
    def net(x):
        h = tf.abs(x)
        y = tf.square(h)
        return y

    wrapped = tf.wrap_function(net, [tf.TensorSpec([])])
    assert "net/y" in op_names(wrapped.graph)
    with tf.Graph().as_default(), tf.Session() as session:
        assert session.run(wrapped.prune("Abs:0", "Square:0")(tf.constant(3.0))) == 9


def test_tables_and_iterators_have_the_plain_savers_keys(tmp_path):
    def build():
        step = tf.Variable(0)
        users = tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, 0.0, -1, -2)
        items = tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, 0.0, -1, -2)
        tags = tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, 0.0, -1, -2, name="t")
        for _ in range(2):
            batches = tf.data.make_one_shot_iterator(tf.data.Dataset.range(3))
            state = tf.data.experimental.make_saveable_from_iterator(batches)
            tf.add_to_collection(tf.GraphKeys.SAVEABLE_OBJECTS, state)

    def written(function, var_list):
        with built(function).as_default() as graph:
            path = tf.train.Saver(var_list()).save(started(graph), str(tmp_path / "model"))
        return tf.train.list_variables(path)

    assert written(vfun(build), original_var_list) == written(build, lambda: None)
