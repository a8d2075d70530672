"""What hindsight names, and that the live graph stays as it was."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support import graphcheck
from support.helpers import TF2, built, needs_tf2, op_names
from support.recorded import all_names, viewed

import visualizable as vz


def body_names(view):
    functions = view.graph_def.library.function
    return all_names(view) + [node.name for function in functions for node in function.node_def]


def test_the_op_that_a_variable_received_carries_its_name():
    def unnamed(x):
        return tf.nn.relu(x)

    def named(x):
        innermost = tf.nn.relu(x)
        return innermost

    def f(x):
        a = unnamed(x)
        b = named(x)
        dropped = tf.nn.dropout(x, rate=0.5)
        h = tf.layers.dense(x, 4)
        h = tf.layers.dense(h, 4, name="fc")
        mean, variance = tf.nn.moments(x, [0])
        picked = tf.nn.top_k(x).values
        total = sum([x, x, x])
        mine = tf.abs(x, name="chosen")
        d = {}
        for key in ["k"]:
            d[key] = unnamed(x)
        return a, b, dropped, h, mean, variance, picked, total, mine, d["k"]

    assert viewed(f)[1] == [
        *("f/unnamed/a", "f/named/innermost", "f/dropped", "f/fc/h", "f/mean", "f/variance"),
        *("f/picked", "f/total", "f/chosen", "f/unnamed_1/d"),
    ]


def test_helpers_go_under_the_statements_name():
    def f(x):
        y = tf.reduce_mean(tf.abs(x))
        p, q = tf.exp(tf.sin(x)), tf.exp(tf.cos(x))
        z = tf.stack([tf.tanh(x) for _ in range(1)])

    assert all_names(viewed(f)[0])[1:] == [
        *("f/y/Abs", "f/y/Const", "f/y", "f/p/Sin", "f/p", "f/q/Cos", "f/q", "f/z/Tanh", "f/z")
    ]


def test_instances_and_own_scopes():
    class Cell:
        def __call__(self, x):
            y = tf.abs(x)
            return y

    class Net:
        def __init__(self):
            self.first = Cell()

        def loss(self, x):
            return self.first(x)

    def block(x):
        with tf.variable_scope("h0"):
            u = tf.abs(x)
            return u

    def f(x):
        net = Net()
        return net.loss(x), block(x)

    assert viewed(f)[1] == ["f/net/loss/first/y", "f/h0/u"]


def test_a_variable_sits_with_its_layer_and_training_mirrors_the_forward_names():
    def layer(x, w):
        y = tf.matmul(x, w)
        return y

    def weight():
        initial = tf.ones([4, 4])
        return tf.Variable(initial)

    def f(x):
        w = weight()
        tf.summary.histogram("w", w)
        with tf.variable_scope("elsewhere"):
            b = tf.get_variable("b", [4])
        y = layer(x, w)
        loss = tf.reduce_sum(layer(y, tf.ones([4, 1]) * b))
        adam = tf.train.AdamOptimizer()
        step = adam.minimize(loss)
        return w, b, adam.get_slot(w, "m"), adam.get_slot(w, "v"), step

    view, names = viewed(f)
    assert names == ["f/layer/w", "f/b", "f/layer/w/Adam", "f/layer/w/Adam_1", "f/step"]
    everything = all_names(view)
    assert "f/layer/w/initial" in everything
    assert any(one.endswith("gradients/f/layer/y_grad/MatMul") for one in everything)
    assert any("step/update_f/layer/w/" in one for one in everything)


def test_a_shared_variable_stays_in_the_layer_that_made_it():
    def layer(x):
        with tf.variable_scope("fc", reuse=tf.AUTO_REUSE):
            w = tf.get_variable("w", [], regularizer=tf.nn.l2_loss)
            y = x * w
            tf.summary.histogram("y", y)
            return w

    def f(x):
        layer(x)
        return layer(x)

    assert viewed(f)[1] == ["f/fc/w"]


@pytest.mark.parametrize(
    "items, expected",
    [
        (range(3), "f/b_2"),
        (range(40), "f/item_39/b"),
        ([f"name{n}x" for n in range(40)], "f/name39x/b"),
        ([float(n) for n in range(40)], "f/item_39/b"),
        (range(200), "f/item_150-199/item_199/b"),
    ],
)
def test_a_crowding_loop_gets_a_scope_for_each_turn(items, expected):
    def f(x):
        for item in items:  # noqa: B007
            a = tf.abs(x)
            b = tf.exp(a)
        return b

    view, names = viewed(f)
    assert names == [expected]
    assert graphcheck.shape(view.graph_def)["widest"] <= 60


def test_nested_loops_and_while_loops():
    def f(x):
        for i in range(2):  # noqa: B007
            n = 0
            while n < 40:
                n += 1
                a = tf.abs(x)
                b = tf.exp(a)
        return b

    assert viewed(f)[1] == ["f/i_1/turn_39/b"]


def test_a_loop_over_variables_is_named_after_them():
    def update(variables):
        for variable in variables:
            half = variable * 0.5
            step = variable.assign(half)
        return step

    def f(x):
        with tf.variable_scope("net"):
            variables = [tf.get_variable(f"w{n}", []) for n in range(40)]
            y = tf.add_n(variables)
        return update(variables).op

    assert viewed(f)[1][0].startswith("f/update/net/w39/")


def test_no_scope_is_crowded_even_without_a_loop_or_a_record():
    def build():
        for n in range(4000):
            tf.no_op(f"op{n}x")

    view = vz.view(built(build))
    assert graphcheck.shape(view.graph_def)["widest"] <= 60
    assert len(set(all_names(view))) == 4000


def control_flow(x):
    def yes():
        up = x + 1
        return up

    def body(i, total):
        grown = total * x
        return i + 1, grown

    picked = tf.cond(tf.reduce_sum(x) > 0, yes, lambda: x)
    _, power = tf.while_loop(lambda i, _: i < 3, body, [0, picked])
    slope = tf.gradients(power, x)[0]
    return power, slope


def test_the_copy_gives_the_same_numbers_through_control_flow_and_gradients():
    view, names = viewed(control_flow)
    for end in ("yes/up", "body/grown"):
        assert any(one.endswith(end) for one in body_names(view))
    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(view.graph_def, name="")
        power, slope = session.run([n + ":0" for n in names], {"input:0": np.full([2, 4], 2.0)})
    assert (power[0, 0], slope[0, 0]) == (24.0, 44.0)


def test_a_called_tf_function_is_named_inside():
    @tf.function
    def step(x):
        y = tf.abs(x)
        return y

    def f(x):
        out = step(x)
        return out

    view, names = viewed(f)
    assert names == ["f/out"]
    assert "step/y" in body_names(view)
    assert view.where("step/y").code == "y = tf.abs(x)"


def test_with_decorators_an_op_has_three_names(graph):
    @vz.vfun(scope="chosen")
    def f():
        w = tf.Variable(1.0)
        y = tf.exp(tf.abs(w))
        return tf.train.AdamOptimizer().minimize(y), y.op.inputs[0]

    def build():
        return f()[1]

    unrecorded = built(build)
    with vz.record():
        build()
    helper = graph.get_tensor_by_name("Abs:0")
    assert op_names() == op_names(unrecorded)
    view = vz.view(graph)
    names = [view.name_of(helper.op), helper.op.name, vz.original_name(helper.op)]
    assert names == ["build/chosen/y/Abs", "chosen/Abs", "Abs"]
    assert {view.where(name).variable for name in names} == {"y"}
    assert "build/chosen/w/Adam" in all_names(view)


def test_targets_in_a_live_graph(x):
    with vz.record():
        y = tf.abs(x)
    view = vz.view(x.graph)
    for target in (y, y.op, [x, y], view):
        assert vz.view(target).graph_def == view.graph_def
    with tf.Graph().as_default():
        stranger = tf.ones([], name="Abs")
    with pytest.raises(vz.VisualizableError, match="another graph"):
        view.name_of(stranger)
    with pytest.raises(vz.VisualizableError, match="not all in one graph"):
        vz.view([y, stranger])
    for wrong in (3, [], None):
        with pytest.raises(TypeError, match="view takes a tf.Graph"):
            vz.view(wrong)


def tf1_style(x, scale=1):
    w = tf.get_variable("w", [4, 4])
    y = tf.matmul(x, w) * scale
    return y


@pytest.mark.parametrize("example", [tf.TensorSpec([2, 4]), np.ones([2, 4], "float32"), None])
def test_a_function_with_example_arguments(x, example):
    view = vz.view(tf1_style, x if example is None else example, scale=2)
    assert {"x", "tf1_style/w", "tf1_style/y"} <= set(all_names(view))
    assert op_names() == ["input"]


def branching(x):
    if tf.reduce_sum(x) > 0:
        up = x + 1
    else:
        up = x - 1
    return up


def test_autograph_gives_the_users_own_lines(graph):
    function = tf.function(branching)
    function.get_concrete_function(tf.TensorSpec([2]))  # already traced, and unrecorded
    before = op_names()
    for target in (function, branching):
        view = vz.view(target, tf.TensorSpec([2]))
        nodes = [node for body in view._facts.functions.values() for node in body]
        origins = [view.where(node.live) for node in nodes if node.name.endswith("up")]
        inner = {(o.file, o.function, o.code) for o in origins}
        assert inner == {(__file__, "branching", f"up = x {sign} 1") for sign in "+-"}
        assert all([frame.function for frame in o.stack] == ["branching"] for o in origins)
    assert op_names() == before


class Scale(tf.Module):
    def __init__(self):
        super().__init__()
        self.w = tf.Variable(2.0, use_resource=True)

    def __call__(self, x):
        y = x * self.w
        return y

    @tf.function
    def traced(self, x):
        z = self(x) + 1
        return z


def test_modules_and_keras_models():
    with tf.Graph().as_default() if not TF2 else tf.device(None):
        module, spec = Scale(), tf.TensorSpec([2, 4])
        assert "Scale/y" in all_names(vz.view(module, spec))
        assert "Scale/traced/z" in all_names(vz.view(module.traced, spec))
        assert "Scale/y" in all_names(vz.view(lambda x: module(x), spec))
        model = tf.keras.Sequential([tf.keras.layers.Dense(3, name="fc")], name="net")
        assert "net/fc/MatMul" in all_names(vz.view(model, spec))
        assert model.count_params() == 15


@needs_tf2
def test_a_sonnet_module():
    import sonnet as snt

    class Block(snt.Module):
        def __call__(self, x):
            y = tf.abs(x)
            return y

    assert "block/y" in all_names(vz.view(Block(), tf.ones([2])))


@needs_tf2
def test_a_tapes_gradients_mirror_the_forward_names():
    w = tf.Variable(tf.ones([4, 3]))

    def step(x):
        with tf.GradientTape() as tape:
            product = tf.matmul(x, w)
            loss = tf.reduce_sum(tf.tanh(product))
        return tape.gradient(loss, w)

    view = vz.view(step, tf.TensorSpec([2, 4]))
    _, backward = [node.name for node in view.graph_def.node if node.op == "MatMul"][:2]
    assert "gradient_tape/step/product_grad/" in backward
    assert view.where(backward).code == "product = tf.matmul(x, w)"


def test_origins(x):
    def inner(x):
        y = tf.square(
            x,
        )
        return y

    with vz.record():
        out = inner(x)
        (slope,) = tf.gradients(out, x)
    view, first = vz.view(x.graph), inner.__code__.co_firstlineno
    origin = view.where(out)
    assert (origin.file, origin.line, origin.function) == (__file__, first + 1, "inner")
    assert (origin.variable, origin.code) == ("y", "y = tf.square(\n    x,\n)")
    own = [frame for frame in origin.stack if frame.file != "<string>"]  # xdist starts with `-c`
    assert [(frame.function, frame.line) for frame in own] == [
        *(("test_origins", first + 7), ("inner", first + 1))
    ]
    pasted = ["inner/y", "Square", "Square:0", "^Square", "[[{{node Square}}]]", "node 'Square'"]
    assert all(view.where(thing) == origin for thing in [out.op, slope, *pasted])
    assert "placeholder" in view.where("input").code  # not recorded, but TensorFlow noted it
    with pytest.raises(
        vz.VisualizableError, match="no op is named 'iner/y'; the nearest are inner/y"
    ):
        view.where("iner/y")
