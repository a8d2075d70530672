"""Old checkpoints and old strings keep working."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
import tf_slim as slim
from support.checkpoints import QUICK
from support.helpers import both_ways, built, keys, name, names, op_names, undecorated

import visualizable as vz
from visualizable import vfun


def network(vfun, vclass):
    """Every way to make a variable, and every kind of key derived from one."""

    def helper():
        return tf.Variable(tf.random_normal([4]))

    @vfun
    def forward(x):
        w = tf.Variable(tf.random_normal([4, 4]))
        b = tf.Variable(tf.zeros([4]), name="bias", use_resource=True)
        copy = tf.Variable(w.initial_value * 2)
        got = tf.get_variable("got", [4])
        parts = tf.get_variable("parts", [4], partitioner=tf.fixed_size_partitioner(2))
        other = helper()
        h = tf.matmul(x, w + copy) + b + got + other + tf.convert_to_tensor(parts)
        h = tf.layers.dense(h, 4)
        normal = tf.layers.batch_normalization(h, training=True)
        kept = tf.nn.dropout(normal, rate=0.25)
        slimmed = slim.fully_connected(kept, 4)
        out = tf.keras.layers.Dense(1, name="head")(slimmed)
        mean, variance = tf.nn.moments(out, [0])
        averages = tf.train.ExponentialMovingAverage(0.9, zero_debias=True)
        update = averages.apply([mean, got, w])
        tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, update)
        return out

    @vfun
    def training(out):
        loss = tf.reduce_mean(tf.square(out - 1))
        step = tf.train.get_or_create_global_step()
        with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
            train = tf.train.AdamOptimizer(0.01).minimize(loss, step)
        return train

    tf.set_random_seed(7)
    first = tf.Variable(1.0)
    train = training(forward(tf.random_normal([8, 4])))
    last = tf.Variable(2.0)
    tf.add_to_collection("train", train)


def train(graph, steps=5):
    with graph.as_default():
        config = tf.ConfigProto(inter_op_parallelism_threads=-1)
        config.MergeFrom(QUICK)  # It turns Grappler off.
        session = tf.Session(config=config)
        session.run(tf.global_variables_initializer())
    for _ in range(steps):
        session.run(graph.get_collection("train"))
    return session


def values(session):
    return session.run(session.graph.get_collection(tf.GraphKeys.GLOBAL_VARIABLES))


def assert_identical(these, those):
    assert len(these) == len(those) > 20
    assert [np.asarray(v).tobytes() for v in these] == [np.asarray(v).tobytes() for v in those]


def test_only_unnamed_direct_variables_and_their_slots_change_key():
    plain, named = both_ways(network)
    changed = {old: new for old, new in zip(keys(plain), keys(named)) if old != new}
    assert changed == {
        "Variable_1/ExponentialMovingAverage": "forward/w/ExponentialMovingAverage",
        **{
            old + slot: new + slot
            for old, new in [("Variable_1", "forward/w"), ("Variable_2", "forward/copy")]
            for slot in ("", "/Adam", "/Adam_1")
        },
    }


def test_no_key_changes_with_variables_false():
    plain = built(network, undecorated, undecorated)
    named = built(network, vfun(variables=False), undecorated)
    assert keys(named) == keys(plain)
    assert "training/loss" in op_names(named)


def test_variables_false_holds_for_the_functions_called(graph):
    @vfun
    def inner():
        w = tf.Variable(1.0)
        return w

    assert name(vfun(lambda: inner(), variables=False)()) == "Variable"


def test_seeded_training_without_grappler_is_bit_identical():
    plain, named = both_ways(network)
    assert_identical(values(train(plain)), values(train(named)))


def test_grappler_adds_in_the_order_of_the_names():
    """The manual says so. Rounding loses the 3 unless the large terms cancel first."""

    def total(x):
        z = x * 1e8
        y = x * -1e8
        a = x * 3.0
        return tf.add_n([z, y, a])

    def result(function, config=None):
        with tf.Graph().as_default(), tf.Session(config=config) as session:
            x = tf.placeholder(tf.float32, [])
            return session.run(function(x), {x: 1.0})

    assert result(total) == result(vfun(total), QUICK) == 3 != result(vfun(total))


@pytest.mark.parametrize("direction", [1, -1])
def test_checkpoints_pass_between_plain_and_decorated_code(tmp_path, direction):
    writer, reader = both_ways(network)[::direction]
    trained = train(writer)
    with writer.as_default():
        var_list = None if direction == 1 else vz.original_var_list()
        path = tf.train.Saver(var_list).save(trained, str(tmp_path / "model"))
    with reader.as_default(), tf.Session() as session:
        tf.train.Saver(vz.original_var_list() if direction == 1 else None).restore(session, path)
        assert_identical(values(session), values(trained))


def test_object_based_checkpoints_need_nothing(tmp_path):
    def model(decorate, value):
        @decorate
        class Model(tf.Module):
            def __init__(self):
                self.w = tf.Variable(value, use_resource=True)

        return Model()

    with tf.Graph().as_default(), tf.Session() as session:
        checkpoint = tf.train.Checkpoint(model=model(undecorated, 5.0))
        session.run(tf.global_variables_initializer())
        path = checkpoint.write(str(tmp_path / "model"))
    with tf.Graph().as_default(), tf.Session() as session:
        restored = model(vz.vclass, 0.0)
        tf.train.Checkpoint(model=restored).restore(path).run_restore_ops()
        assert (name(restored.w), session.run(restored.w)) == ("Model/w", 5.0)


def test_what_is_made_outside_keeps_its_name_and_number(graph):
    @vfun
    def f():
        w = tf.Variable(1.0)
        y = tf.abs(w)

    tf.Variable(0.0)
    f()
    outside = tf.Variable(2.0)
    with tf.name_scope("f"):
        later = tf.Variable(3.0)
    assert names([outside, tf.abs(outside), later]) == ["Variable_2", "Abs_1", "f/Variable"]


@pytest.mark.parametrize("op_first", [False, True])
def test_a_function_named_like_its_variable(graph, op_first):
    @vfun
    def embedding():
        ids = tf.constant([0]) if op_first else [0]
        table = tf.get_variable("embedding", [4, 2])
        rows = tf.gather(table, ids)
        return table, rows

    table, rows = embedding()
    assert name(table) == "embedding"
    assert name(rows).startswith("embedding/rows")


def test_an_op_steps_aside_for_a_later_key(graph):
    def weights(name):
        return tf.get_variable(name, [])

    @vfun
    def layer(key):
        with tf.variable_scope("layer"):
            w = tf.zeros([])
            b = tf.zeros([])
            g = tf.zeros([])
            return tf.get_variable("w", []), weights("b"), weights(key)

    assert names(layer("g")) == ["layer/w", "layer/b", "layer/g"]


def test_a_key_that_cannot_be_kept_is_reported_and_still_restores(graph):
    @vfun
    def layer():
        with tf.variable_scope("layer"):
            w = tf.zeros([])
            return tf.get_variable("W".lower(), [])

    with pytest.warns(vz.VisualizableWarning, match="'layer/w' became 'layer/w_1'") as caught:
        variable = layer()
    assert [w.filename for w in caught if w.category is vz.VisualizableWarning] == [__file__]
    assert vz.original_var_list() == {"layer/w": variable}


def test_a_key_that_merely_looks_derived_is_left_alone(graph):
    @vfun
    def model():
        w = tf.Variable(1.0)
        y = tf.abs(w)

    model()
    with tf.variable_scope("model"), tf.variable_scope("y"):
        first = tf.get_variable("kernel", [])
    second = tf.get_variable("model/w/kernel", [])
    assert names([first, second]) == ["model/y/kernel", "model/w/kernel"]
    assert set(vz.original_var_list()) == {"Variable", "model/y/kernel", "model/w/kernel"}


def test_keys_that_user_code_derives():
    def build(vfun, vclass):
        @vfun
        def f():
            w = tf.Variable(1.0)
            y = tf.abs(w)
            return w, y

        for thing in f():
            tf.get_variable(thing.op.name + "/adam_m", [])

    assert keys(both_ways(build)[1]) == ["f/w", "f/w/adam_m", "Abs/adam_m"]


def test_an_iterators_key_stays():
    def build(vfun, vclass):
        @vfun
        def f():
            iterator = tf.data.make_initializable_iterator(tf.data.Dataset.range(3))
            saveable = tf.data.experimental.make_saveable_from_iterator(iterator)
            tf.add_to_collection("saveable", saveable)

        f()

    plain, named = (graph.get_collection("saveable")[0].name for graph in both_ways(build))
    assert named == plain


def test_summary_tags_stay():
    def build(vfun, vclass):
        @vfun
        def f():
            w = tf.Variable(1.0)
            loss = tf.abs(w)
            tf.summary.scalar("loss", loss)
            with tf.name_scope("train"):
                summary = tf.summary.histogram("loss", loss, family="all")
            tf.summary.histogram(loss.op.name + "/activations", loss)
            tf.summary.histogram(w.name, w)

        f()
        f()

    def tags(graph):
        with graph.as_default(), tf.Session() as session:
            session.run(tf.global_variables_initializer())
            return [v.tag for v in tf.Summary.FromString(session.run(tf.summary.merge_all())).value]

    plain, named = both_ways(build)
    assert tags(named) == tags(plain)
    assert "loss_1" in tags(named)


def test_old_strings_still_resolve(graph):
    @vfun
    def f():
        x = tf.placeholder(tf.float32, name="input")
        y = tf.add(x, 1.0)
        return x, y

    x, y = f()
    assert graph.get_tensor_by_name("input:0") is x is graph.get_tensor_by_name("f/input:0")
    assert graph.get_operation_by_name("Add") is y.op
    assert [vz.original_name(thing) for thing in (x, y.op)] == ["input:0", "Add"]
    with tf.Session() as session:
        assert session.run("Add:0", {"input:0": 2.0}) == 3.0
    with pytest.raises(KeyError, match="missing"):
        graph.get_tensor_by_name("missing:0")


def test_an_old_name_is_not_given_to_another_op(x):
    @vfun
    def f():
        with tf.name_scope("s"):
            first = x * x
            mul = x + x
            return first, x * x

    first, second = f()
    assert x.graph.get_tensor_by_name("s/mul:0") is first
    assert x.graph.get_tensor_by_name("s/mul_1:0") is second


def test_a_string_with_two_meanings_is_reported(x):
    @vfun
    def f():
        with tf.name_scope("s"):
            mul = x + x
            product = x * x

    f()
    with pytest.warns(vz.VisualizableWarning, match="now 's/product'"):
        x.graph.get_tensor_by_name("s/mul:0")


def test_collections_are_filtered_by_the_old_names(x):
    @vfun
    def f():
        y = tf.abs(x)
        with tf.name_scope("tower_0") as scope:
            w = tf.Variable(1.0)
            h = tf.layers.batch_normalization(y, training=True)
        return scope, w

    scope, w = f()
    assert scope == "tower_0/"
    assert len(tf.get_collection(tf.GraphKeys.UPDATE_OPS, scope)) == 2
    assert names(tf.trainable_variables("tower_0/")) == ["tower_0/w"]
    assert names(tf.trainable_variables("tower_0/w")) == ["tower_0/w"]


def test_saved_model_signatures_stay(tmp_path):
    @vfun
    def f():
        x = tf.placeholder(tf.float32, name="input")
        w = tf.Variable(3.0)
        y = x * w
        return x, y

    with tf.Graph().as_default(), tf.Session() as session:
        x, y = f()
        session.run(tf.global_variables_initializer())
        tf.saved_model.simple_save(session, str(tmp_path / "m"), {"in": x}, {"out": y})
    with tf.Graph().as_default(), tf.Session() as session:
        meta = tf.saved_model.load(session, ["serve"], str(tmp_path / "m"))
        signature = meta.signature_def["serving_default"]
        assert session.run(signature.outputs["out"].name, {signature.inputs["in"].name: 2}) == 6


def test_imported_graphs_keep_their_names(x):
    imported = built(lambda: tf.constant(1.0, name="y")).as_graph_def()

    @vfun
    def f():
        (got,) = tf.import_graph_def(imported, return_elements=["y:0"], name="f")
        y = tf.abs(got)
        return got, y

    got, y = f()
    assert name(got) == "f/y" != name(y)


@pytest.mark.parametrize("wrong", ["w:0", 3, None])
def test_wrong_arguments(graph, wrong):
    with pytest.raises(TypeError, match="takes an op"):
        vz.original_name(wrong)
    with pytest.raises(TypeError, match="takes variables"):
        vz.original_var_list([wrong])
