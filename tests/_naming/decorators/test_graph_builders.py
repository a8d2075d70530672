"""Everywhere that graphs are built."""

import json
import socket

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import HEADER, TF2, both_ways, keys, name, names, needs_tf2, op_names
from support.processes import cold_python, python

import visualizable as vz
from visualizable import vclass, vfun

SPEC = tf.TensorSpec([2, 4])


def traced(function, *specs):
    return op_names(function.get_concrete_function(*(specs or [SPEC])).graph)


def all_names(graph):
    graph_def = graph.as_graph_def()
    inside = [node.name for function in graph_def.library.function for node in function.node_def]
    return [node.name for node in graph_def.node] + inside


def has(found, *ends):
    return all(any(f"/{one}".endswith("/" + end) for one in found) for end in ends)


def step(x):
    total = tf.reduce_sum(x)
    if total > 0:
        up = x + 1
        y = up
    else:
        down = x - 1
        y = down
    for _ in tf.range(2):
        y = y * 2
    return tf.abs(y)


@pytest.mark.parametrize("outer, inner", [(tf.function, vfun), (vfun, tf.function)])
def test_tf_function_in_both_orders(graph, outer, inner):
    function = outer(inner(step))
    concrete = function.get_concrete_function(SPEC)
    assert has(op_names(concrete.graph), "step/total", "step/Abs")
    assert has(all_names(concrete.graph), "up", "down", "y")
    assert not any("retval" in one or "body" in one for one in op_names(concrete.graph))
    assert len(op_names(concrete.graph)) == len(traced(tf.function(step)))
    assert names(concrete.graph.inputs) == ["x"]
    with tf.Session() as session:
        assert session.run(function(tf.ones([2, 4]))).tolist() == [[8.0] * 4] * 2


def test_statements_under_autograph(graph):
    class Box:
        pass

    @vfun
    def callee(x):
        if tf.reduce_sum(x) > 0:
            x = x + 1
        inner = tf.abs(x)
        return inner

    @tf.function
    @vfun
    def f(x, flag=True):
        def nested(x):
            z = tf.exp(x)
            return z

        box, d = Box(), {}
        box.w = tf.abs(x)
        d["loss"] = x * 2
        box.w += x
        p, q = tf.split(x, 2)
        chosen = tf.abs(x, name="mine")
        picked = tf.abs(x) if flag else tf.exp(x)
        literal = {"key": tf.abs(x)}
        a = nested(x)
        b = callee(x)
        for _ in range(2):
            t = tf.abs(x)
        return tf.add(a, b)

    wanted = "w loss w_1 p_q mine picked key nested/z callee/inner t t_1 Add"
    assert {"f/" + one for one in wanted.split()} <= set(traced(f))


def test_without_autograph(graph):
    @tf.function(autograph=False)
    @vfun
    def f(x):
        y = tf.abs(x)
        return y

    assert traced(f) == ["x", "f/y", "Identity"]


def test_outer_calls_stay_outside_a_traced_function(x):
    @tf.function
    def plain(x):
        return tf.abs(x)

    @tf.function
    @vfun
    def inner(x):
        y = tf.abs(x)
        return y

    @vfun
    def f():
        a = plain(x)
        b = inner(x)
        c = tf.abs(x)
        return c

    assert name(f()) == "f/c"
    assert traced(plain) == ["x", "Abs", "Identity"]
    assert traced(inner) == ["x", "inner/y", "Identity"]


def test_control_flow_and_dataset_bodies():
    def build(vfun, vclass):
        @vfun
        def f(x):
            def yes():
                up = x + 1
                return up

            def body(i, total):
                grown = total * x
                return i + 1, grown

            def parse(item):
                double = item * 2
                return double

            picked = tf.cond(x > 0, yes, lambda: x)
            _, power = tf.while_loop(lambda i, _: i < 3, body, [0, picked])
            data = tf.data.Dataset.range(3).map(parse)
            return power

        x = tf.constant(2.0)
        tf.add_to_collection("out", tf.gradients(f(x), x)[0])

    if TF2:  # the bodies are functions, whose ops are compared by running them
        plain, named = (tf.Graph(), tf.Graph())
        for graph, decorate in ((plain, lambda f: f), (named, vfun)):
            with graph.as_default():
                build(decorate, None)
    else:
        plain, named = both_ways(build)
    assert has(all_names(named), "yes/up", "body/grown", "parse/double")
    assert any(one.startswith("f/picked") for one in op_names(named))
    assert len(all_names(named)) == len(all_names(plain))
    with tf.Session(graph=named) as session:
        assert session.run(named.get_collection("out")) == [44.0]


@pytest.fixture
def v1_control_flow():
    enabled = tf.control_flow_v2_enabled()
    tf.disable_control_flow_v2()
    yield
    if enabled:
        tf.enable_control_flow_v2()


def test_a_v1_loop_can_be_differentiated_after_export(v1_control_flow):
    @vfun
    def f(x):
        _, power = tf.while_loop(lambda i, t: i < 3, lambda i, t: (i + 1, t * x), [0, x])
        return power

    with tf.Graph().as_default():
        y = f(tf.constant(2.0, name="x"))
        meta = tf.train.export_meta_graph()
    with tf.Graph().as_default() as graph, tf.Session() as session:
        tf.train.import_meta_graph(meta)
        slope = tf.gradients(graph.get_tensor_by_name(y.name), graph.get_tensor_by_name("x:0"))
        assert session.run(slope) == [32.0]


def test_gradients_through_a_tensor_array(v1_control_flow):
    def build(vfun, vclass):
        @vfun
        def gradients(x):
            squares = tf.map_fn(tf.square, x)
            once = tf.gradients(squares, x)
            twice = tf.gradients(squares * 2, x)
            tf.add_to_collection("out", once + twice)

        gradients(tf.constant([3.0]))

    _, named = both_ways(build)
    with tf.Session(graph=named) as session:
        assert np.ravel(session.run(named.get_collection("out"))).tolist() == [6.0, 12.0]


def test_modules(x):
    @vclass
    class Bare(tf.Module):
        def __call__(self, x):
            y = tf.abs(x)
            return y

    @vclass
    class Scoped(tf.Module):
        def __init__(self):
            super().__init__()
            with self.name_scope:
                self.w = tf.constant(1.0)
            self.b = tf.constant(1.0)

        @tf.Module.with_name_scope
        def __call__(self, x):
            y = tf.abs(x)
            return y

        @tf.Module.with_name_scope
        def loss(self, x):
            error = tf.abs(x)
            return error

    @vfun
    def f():
        module = Scoped()
        h = module(x)
        return module.w, module.b, h, module.loss(x)

    assert name(Bare()(x)) == "Bare/y"
    assert names(f()) == ["f/scoped/w", "f/scoped/b", "f/scoped/y", "f/scoped/loss/error"]


def test_a_traced_method_and_its_saved_model(tmp_path):
    @vclass
    class Model(tf.Module):
        def __init__(self):
            self.w = tf.Variable(2.0, use_resource=True)

        @tf.function(input_signature=[SPEC])
        def __call__(self, x):
            y = x * self.w
            return y

    model = Model()
    concrete = model.__call__.get_concrete_function()
    assert "Model/y" in op_names(concrete.graph)
    if TF2:
        tf.saved_model.save(model, str(tmp_path))
        signature = tf.saved_model.load_v2(str(tmp_path)).signatures["serving_default"]
        assert signature(x=tf.ones([2, 4]))["output_0"].numpy().sum() == 16


@needs_tf2
def test_sonnet():
    import sonnet as snt

    @vclass
    class Block(snt.Module):
        def __init__(self):
            super().__init__()
            self.linear = snt.Linear(3)

        def __call__(self, x):
            h = self.linear(x)
            y = tf.abs(h)
            return h, y

    block = Block()
    assert {"block/h/linear/Add", "block/y"} <= set(traced(tf.function(block)))
    assert names(block.variables) == ["block/linear/b", "block/linear/w"]


def test_keras_2():
    def build(vfun, vclass):
        @vclass
        class Scale(tf.keras.layers.Layer):
            def build(self, shape):
                self.factor = self.add_weight("factor", [])

            def call(self, x, training=None):
                y = x * self.factor
                return y

        @vfun
        def f(x):
            layer = Scale(name="scale")
            h = layer(x)

        f(tf.placeholder(tf.float32, [2]))

    plain, named = both_ways(build)
    assert op_names(named)[-1] == "f/scale/y"
    assert keys(named) == keys(plain) == ["scale/factor"]


@pytest.mark.slow
@pytest.mark.skipif(tf.__version__.startswith(("1.", "2.15.")), reason="Keras 3 came with TF 2.16")
def test_keras_3(tmp_path):
    script = tmp_path / "keras3.py"
    script.write_text(
        HEADER
        + """
import keras, numpy as np

@vclass
class Net(keras.Model):
    def __init__(self):
        super().__init__(name="net")
        self.dense = keras.layers.Dense(1, name="dense")

    def build(self, shape):
        self.factor = self.add_weight(shape=(), name="factor")

    def call(self, x, training=False):
        h = self.dense(x)
        y = h * self.factor
        return y

net = Net()
net.compile("sgd", "mse")
net.fit(np.ones((4, 2)), np.ones((4, 1)), verbose=0)
graph = tf.function(net).get_concrete_function(tf.TensorSpec([1, 2])).graph
print(keras.__version__[0], *[w.path for w in net.weights], *[op.name for op in graph.get_operations()])
"""
    )
    result = cold_python("-W", "error::UserWarning", script, env={"TF_USE_LEGACY_KERAS": None})
    printed = result.stdout.split()
    assert printed[:3] == ["3", "net/factor", "net/dense/kernel"]
    assert {"net_1/y", "net/y"} & set(printed)
    assert any("/h/dense" in one for one in printed)


@pytest.mark.skipif(not hasattr(tf, "estimator"), reason="Estimator ended with TF 2.15")
def test_estimator(tmp_path):
    def model_fn(features, mode, params):
        out = tf.layers.dense(features, 1)
        loss = tf.reduce_mean(tf.square(out - params["goal"]))
        train = tf.train.AdamOptimizer().minimize(loss, tf.train.get_global_step())
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train)

    for function in (model_fn, vfun(model_fn)):
        estimator = tf.estimator.Estimator(function, str(tmp_path), params={"goal": 1.0})
        estimator.train(vfun(lambda: tf.ones([2, 3])), steps=2)
    assert estimator.get_variable_value("global_step") == 4
    assert '"model_fn/loss"' in (tmp_path / "graph.pbtxt").read_text()


def test_mirrored_strategy(tmp_path):
    script = tmp_path / "mirrored.py"
    script.write_text(
        HEADER
        + """
import json, visualizable as vz

cpu = tf.config.experimental.list_physical_devices("CPU")[0]
tf.config.experimental.set_virtual_device_configuration(
    cpu, [tf.config.experimental.VirtualDeviceConfiguration()] * 2
)

def build(vfun):
    @vfun
    def model():
        w = tf.Variable(3.0)
        return w

    @vfun
    def step(w):
        loss = tf.square(w * 1.0)
        return loss, optimizer.minimize(loss)

    @vfun
    def train(w):
        return (getattr(strategy, "run", None) or strategy.experimental_run_v2)(step, (w,))

    with tf.Graph().as_default() as graph:
        strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
        with strategy.scope():
            optimizer = tf.train.MomentumOptimizer(0.1, 0.9)
            w = model()
            losses, update = train(w)
        names = [vz.original_name(op) for op in graph.get_operations()]
        with tf.Session(config=tf.ConfigProto(device_count={"CPU": 2})) as session:
            session.run(tf.global_variables_initializer())
            session.run(strategy.experimental_local_results(update))
            saver = tf.train.Saver(vz.original_var_list())
            path = saver.save(session, __file__ + vfun.__name__.strip("<>"))
        return {
            "original": names,
            "saved": {k: float(tf.train.load_variable(path, k)) for k, _ in tf.train.list_variables(path)},
            "named": [t.op.name for t in strategy.experimental_local_results(losses)]
            + [v.op.name for v in strategy.experimental_local_results(w)],
        }

print(json.dumps([build(lambda f: f), build(vfun)]))
"""
    )
    plain, named = json.loads(python(script).stdout.splitlines()[-1])
    assert named["original"] == plain["original"]
    assert named["saved"] == plain["saved"] != {}
    assert named["named"] == [
        *("train/step/loss", "train/replica_1/step/loss", "model/w", "model/w/replica_1")
    ]


def test_replica_device_setter_on_a_cluster():
    def free_address():
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            return f"127.0.0.1:{probe.getsockname()[1]}"

    cluster = tf.train.ClusterSpec(
        {"ps": [free_address(), free_address()], "worker": [free_address()]}
    )

    def build(vfun, vclass):
        @vfun
        def f():
            a = tf.Variable(1.0)
            b = tf.get_variable("b", initializer=2.0)
            total = a + b
            tf.add_to_collection("out", total)

        with tf.device(tf.train.replica_device_setter(cluster=cluster)):
            f()
        tf.add_to_collection("init", tf.global_variables_initializer())

    _, named = both_ways(build)
    assert [v.device for v in named.get_collection("variables")] == [
        *("/job:ps/task:0", "/job:ps/task:1")
    ]
    tasks = [("ps", 0), ("ps", 1), ("worker", 0)]
    servers = [tf.train.Server(cluster, job, index) for job, index in tasks]
    with tf.Session(servers[-1].target, graph=named) as session:
        session.run(named.get_collection("init"))
        assert session.run("f/total:0") == 3.0


@needs_tf2
def test_in_eager_mode_the_function_just_runs():
    @vfun
    def f(x):
        w = tf.Variable(2.0)
        y = x * w
        return w, y

    w, y = f(tf.constant([1.0]))
    np.testing.assert_equal(y.numpy(), [2.0])
    assert w.name == vz.original_name(w) == "Variable:0"


def test_a_graph_made_inside_the_function():
    @vfun
    def main():
        with tf.Graph().as_default():
            y = tf.constant(1.0)
            return y

    assert name(main()) == "main/y"
