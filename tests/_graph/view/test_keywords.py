"""A callable's own argument is never lost to an option of the same name."""

import functools

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import needs_tf2
from support.keras_kinds import keras  # noqa: F401

import visualizable as vz

PAIR = tf.TensorSpec([2])


def flops(*args, **kwargs):
    return vz.summarize(*args, compute_flops=True, **kwargs).rows[0].flops


def tower(x, depth):
    for _ in range(depth):
        x = x * 2
    return x


def with_default(x, depth=1, method="sum", session=None, fold=2, xla=False):
    return tower(x, depth)


def loss(logits, target):
    return tf.sqrt(logits - target)


@pytest.mark.parametrize("wrap", [lambda plain: plain, tf.function, vz.vfun, functools.partial])
def test_an_argument_that_the_call_needs_is_passed_on(wrap):
    assert flops(wrap(tower), PAIR, depth=3) == 6
    assert flops(wrap(loss), logits=PAIR, target=PAIR) == 4


def test_a_tensor_is_never_an_option():
    def fuse(rgb, depth=None):
        return rgb + depth

    assert flops(fuse, PAIR, depth=PAIR) == 2
    assert flops(lambda **named: fuse(**named), rgb=PAIR, depth=np.ones(2, "f")) == 2


def test_every_function_passes_on_a_target():
    arrays = dict(logits=np.zeros(2, "f"), target=np.ones(2, "f"))
    assert "Sub" in {node.op for node in vz.view(loss, **arrays).graph_def.node}
    assert "Forward FLOPs: 4" in vz.tabulate(loss, compute_flops=True, fold=False, **arrays)
    assert "4 ops" in repr(vz.explore(loss, **arrays))
    assert "sqrt" in str(vz.find_nan(loss, **arrays))


def test_an_argument_that_is_already_given_leaves_the_keyword_to_the_option():
    for call in ((tower, PAIR, 3), (functools.partial(with_default, depth=3), PAIR)):
        assert flops(*call, depth=0) == 6 and len(vz.summarize(*call, depth=0).rows) == 1
    assert vz.view(target=tf.negative, x=PAIR).graph_def.node


@pytest.mark.parametrize(
    "function, name",
    [
        ("summarize", "depth"),
        ("summarize", "method"),
        ("tabulate", "fold"),
        ("explore", "session"),
        ("find_nan", "session"),
        ("schedule", "xla"),
    ],
)
def test_a_keyword_that_both_could_take_is_refused(function, name):
    with pytest.raises(vz.VisualizableError, match=rf"{name} is both.*{function}\(view\("):
        getattr(vz, function)(with_default, PAIR, **{name: 3})


def test_the_error_s_advice_works_and_unused_options_do_not_clash():
    assert flops(vz.view(with_default, PAIR, depth=3)) == 6
    assert "with_default" in vz.tabulate(with_default, PAIR)


def test_the_chosen_method_has_the_say():
    class Net(tf.Module):
        def encode(self, x, depth):
            return tower(x, depth)

        def __call__(self, x, method):
            return getattr(tf, method)(x)

    assert flops(Net().__call__, PAIR, method="exp") == 2
    del Net.__call__
    assert flops(Net(), PAIR, method="encode", depth=3) == 6


@needs_tf2
def test_the_call_of_a_keras_model(keras):  # noqa: F811
    class Tower(keras.Model):
        def call(self, x, depth, target):
            return tower(x, depth) - target

    assert flops(Tower(), PAIR, depth=3, target=PAIR) == 8
