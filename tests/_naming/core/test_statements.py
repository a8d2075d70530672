"""Which name each kind of statement gives."""

import functools

import pytest
import tensorflow.compat.v1 as tf
from support.helpers import both_ways, load, name, names, needs_python, op_names

from visualizable import vfun


class Box:
    pass


def helper(x):
    return tf.nn.relu(tf.abs(x))


def named_helper(x, name=None):
    with tf.name_scope(name or "anonymous"):
        return tf.abs(x)


def test_targets(x):
    @vfun
    def f(self, d, key):
        y: tf.Tensor = tf.abs(x)
        self.w = tf.abs(x)
        d["loss"] = tf.abs(x)
        d[key] = tf.abs(x)
        literal = {"wc1": tf.abs(x), "wc2": tf.abs(x)}
        called = dict(bias=tf.abs(x))
        c = e = tf.abs(x)
        y += x
        self.w *= x
        d["loss"] -= x

    f(Box(), {}, 3)
    assert op_names()[1:] == [
        *("f/y", "f/w", "f/loss", "f/d", "f/wc1", "f/wc2", "f/bias", "f/c"),
        *("f/y_1", "f/w_1", "f/loss_1"),
    ]


def test_unpacking(x):
    @vfun
    def f():
        r, s = tf.abs(x), tf.exp(x)
        p, q = tf.split(x, 2)
        _, second = tf.unstack(x)
        first, *rest = tf.unstack(x, axis=1)
        [a, (b, c)] = tf.abs(x), (tf.exp(x), tf.tanh(x))
        return r, s, p, second, first, a, b, c

    assert names(f()) == ["f/r", "f/s", "f/p_q", "f/second", "f/first_rest", "f/a", "f/b", "f/c"]


@needs_python(3, 8)
def test_assignment_expression(x, tmp_path):
    module = load(tmp_path, "@vfun\ndef f(x):\n    z = tf.exp(y := tf.abs(x))\n    return y, z")
    assert names(module.f(x)) == ["f/y", "f/z"]


@pytest.mark.parametrize("test", [True, False])
def test_the_branch_taken(x, test):
    @vfun
    def f():
        y = tf.abs(x) if test else tf.exp(x)
        z = None or tf.abs(x)
        return y, z

    assert names(f()) == ["f/y", "f/z"]


def test_only_the_outermost_call_is_named(x):
    @vfun
    def f():
        y = tf.exp(tf.abs(x))
        _ = tf.tanh(x)
        tf.sin(x)
        return tf.add(y, y)

    f()
    assert op_names()[1:] == ["f/Abs", "f/y", "f/Tanh", "f/Sin", "f/Add"]


def test_a_decorated_callee_has_its_own_scope(x):
    @vfun
    def inner(x):
        z = tf.abs(x)
        return z

    alias = inner

    @vfun
    def f():
        h = inner(x)
        k = alias(x)
        return h, k

    assert names(f()) == ["f/inner/z", "f/inner_1/z"]


def test_an_undecorated_callees_ops_go_under_the_variable(x):
    @vfun
    def f():
        h = helper(x)
        dense = tf.layers.dense(x, 8)
        out = tf.layers.dense(x, 8)
        loss = tf.losses.mean_squared_error(x, x)
        return h, dense, out, loss

    assert names(f()) == ["f/h/Relu", "f/dense/BiasAdd", "f/out/dense/BiasAdd", "f/loss/value"]
    assert "f/h/Abs" in op_names()


def test_a_name_the_user_chose_wins_however_it_was_passed(x):
    @vfun
    def f(**options):
        a = tf.add(x, x, name="keyword")
        b = tf.add(x, x, "position")
        c = tf.add(x, x, **options)
        d = tf.add(*[x, x, "star"])
        e = functools.partial(tf.add, name="partial")(x, x)
        g = tf.constant(1.0, name="Const")
        h = tf.layers.dense(x, 8, name="layer")
        i = named_helper(x, "helper")
        j = tf.losses.mean_squared_error(x, x, scope="mse")
        return a, b, c, d, e, g, h, i, j

    assert names(f(name="spread")) == [
        *("f/keyword", "f/position", "f/spread", "f/star", "f/partial", "f/Const"),
        *("f/layer/BiasAdd", "f/helper/Abs", "f/mse/value"),
    ]


def test_a_name_left_at_its_default_is_no_choice(x):
    @vfun
    def f(name=None, **options):
        a = tf.add(x, x, name=name)
        b = tf.constant(1.0, **options)
        c = named_helper(x, name=name)
        return a, b, c

    assert names(f()) == ["f/a", "f/b", "f/c/anonymous/Abs"]


def test_a_variable_gives_way_to_a_name_chosen_later(x):
    @vfun
    def f():
        logits = x * x
        loss = tf.reduce_sum(logits)
        tf.summary.scalar("loss", loss)
        return logits, tf.identity(logits, name="logits"), loss

    assert names(f()) == ["f/logits_1", "f/logits", "f/loss"]


def test_a_rebinding_keeps_the_layers_own_scope(x):
    @vfun
    def f(x):
        x = tf.layers.dense(x, 8)
        first = x
        x = tf.keras.layers.Dense(8, name="keras")(x)
        second = x
        x = helper(x)
        return first, second, x

    assert names(f(x)) == ["f/dense/BiasAdd", "f/keras/BiasAdd", "f/x/Relu"]


def test_loops_and_second_calls_are_numbered(x):
    @vfun
    def f():
        for _ in range(2):
            t = tf.abs(x)
            h = helper(x)

    f()
    f()
    assert op_names()[1:8] == [
        *("f/t", "f/h/Abs", "f/h/Relu", "f/t_1", "f/h_1/Abs", "f/h_1/Relu", "f_1/t")
    ]


def test_nested_functions(x):
    @vfun
    def f():
        def inner():
            z = tf.abs(x)
            return z

        short = lambda: tf.exp(x)
        a = inner()
        b = short()
        c = [tf.tanh(x) for _ in range(2)]
        d = inner()
        return [a, b, *c, d]

    assert names(f()) == ["f/inner/z", "f/Exp", "f/Tanh", "f/Tanh_1", "f/inner_1/z"]


def test_names_that_tensorflow_would_refuse(x):
    @vfun
    def _private():
        _hidden = tf.abs(x)
        größe = tf.abs(x)
        σ = tf.abs(x)
        权重 = tf.abs(x)
        d = {"val acc:top/1": tf.abs(x)}

    _private()
    spelled = ["hidden", "grosse", "sigma", "u6743_u91cd", "val_acc_top_1"]
    assert op_names()[1:] == ["private/" + one for one in spelled]


def test_a_call_that_makes_no_op_leaves_no_trace(x):
    @vfun
    def f(work):
        same = tf.cast(x, tf.float32)
        with tf.name_scope("empty"):
            pass
        y = tf.abs(x) if work else None
        return y

    f(False)
    assert name(f(True)) == "f/y"


def test_a_functions_own_scope_is_its_only_level(x):
    @vfun
    def norm(x, scope):
        assert x.shape.ndims == 2
        with tf.variable_scope(scope):
            u = tf.reduce_mean(x)
        return u

    @vfun
    def block(x):
        with tf.name_scope("h0"):
            return norm(x, "ln_1")

    assert name(block(x)) == "h0/ln_1/u"


def test_a_scope_around_part_of_the_work_is_inside_the_functions(x):
    @vfun
    def before():
        y = tf.abs(x)
        with tf.name_scope("part"):
            z = tf.abs(x)

    @vfun
    def after():
        with tf.name_scope("part"):
            z = tf.abs(x)
        y = tf.abs(x)

    before()
    after()
    assert op_names()[1:] == ["before/y", "before/part/z", "after/part/z", "after/y"]


def test_no_scope_repeats_its_neighbour(x):
    @vfun
    def encoder():
        y = tf.abs(x)
        with tf.name_scope("encoder"):
            z = tf.abs(x)

    @vfun
    def loss():
        loss = x + 1.0

    @vfun
    def layer():
        for index in range(2):
            with tf.name_scope(f"layer_{index}"):
                y = tf.abs(x)

    @vfun
    def decoder():
        y = tf.abs(x)

    encoder()
    with tf.name_scope("decoder"):
        decoder()
    loss()
    layer()
    assert op_names()[1:] == [
        *("encoder/y", "encoder/z", "decoder/y", "loss/y", "loss/loss", "layer_0/y", "layer_1/y")
    ]


def test_the_scope_option(x):
    @vfun(scope="chosen")
    def f():
        with tf.name_scope("own"):
            y = tf.abs(x)
            return y

    assert name(f()) == "chosen/own/y"


def test_absolute_scopes_stay_absolute(x):
    with tf.name_scope("early") as early:
        tf.abs(x)

    @vfun
    def f():
        a = tf.abs(x, name="top/")
        with tf.name_scope(early):
            b = tf.abs(x)
        with tf.name_scope(None):
            c = tf.abs(x)
        d = tf.abs(x)
        return a, b, c, d

    assert names(f()) == ["top", "early/b", "c", "f/d"]


def test_gradients_follow_the_forward_names():
    def build(vfun, vclass):
        @vfun
        def f(x):
            y = tf.square(x)
            return y

        x = tf.placeholder(tf.float32, [2])
        tf.gradients(f(x), x)

    _, named = both_ways(build)
    assert op_names(named)[-1].startswith("gradients/f/y_grad/")
