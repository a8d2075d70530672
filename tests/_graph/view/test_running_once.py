"""`view` runs the user's function once, whatever kind of graph it needs."""

import functools
import types

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import needs_tf2
from support.recorded import all_names

import visualizable as vz

SPEC = tf.TensorSpec([2, 4])
RUNS = []


@pytest.fixture(autouse=True)
def no_runs_yet():
    RUNS.clear()


def on_a_sum(x):
    RUNS.append(1)
    total = tf.reduce_sum(x)
    if total > 0:
        x = x + 1
    return x


def is_large(x):
    return tf.shape(x)[0] > 1


def in_a_helper(x):
    RUNS.append(1)
    return x + 1 if is_large(x) else x


def in_a_loop(x):
    RUNS.append(1)
    while tf.reduce_sum(x) < 10:
        x = x * 2
    return x


class Gate:
    def __call__(self, x):
        return self.open(x=x)

    def open(self, x):
        return on_a_sum(x)


TARGETS = [on_a_sum, in_a_helper, in_a_loop, Gate(), functools.partial(on_a_sum)]
TARGETS.append(lambda x: on_a_sum(x))


@pytest.mark.parametrize("target", TARGETS)
def test_a_function_that_branches_on_a_tensor(graph, target):
    view = vz.view(target, SPEC)
    assert RUNS == [1]
    assert {"If", "StatelessIf", "While", "StatelessWhile"} & {op.op for op in view.graph_def.node}


def test_branches_on_anything_else_leave_the_variables_in_a_plain_graph():
    def net(x, mask=None, is_training=True):
        RUNS.append(1)
        parts = tf.split(x, 2)
        if mask is not None or x.shape[0] > 1 and len(parts) > 1 and parts and is_training:
            x = x * tf.get_variable("w", [4])
        return x

    assert any("w/Initializer" in name for name in all_names(vz.view(net, SPEC)))
    assert RUNS == [1]


class Lazy(tf.Module):
    w = None

    def __call__(self, x):
        RUNS.append(1)
        if self.w is None:
            self.w = tf.Variable(tf.ones([4, 3]) * 2, use_resource=True)
            self.b = tf.Variable(lambda: tf.fill([3], 5.0), use_resource=True)
        y = tf.matmul(x, self.w) + self.b
        return y


def test_a_module_that_makes_its_variables_looks_as_it_does_once_it_has_them(graph):
    module = Lazy()
    first = vz.view(module, SPEC)
    assert RUNS == [1]
    assert all_names(first) == all_names(vz.view(module, SPEC))
    assert vz.summarize(first).rows[0].params == 15


@needs_tf2
def test_those_variables_have_their_values():
    module = Lazy()
    vz.view(module, SPEC)
    assert module(np.ones([1, 4], "float32")).numpy().tolist() == [[13.0] * 3]


@needs_tf2
def test_a_tensor_that_a_module_or_class_holds():
    settings = types.ModuleType("settings")
    settings.scale = tf.constant(2.0)

    class Constants:
        shift = tf.constant(1.0)

    for target in (
        lambda x: RUNS.append(1) or x * settings.scale,
        lambda x: RUNS.append(1) or x + Constants.shift,
    ):
        vz.view(target, SPEC)
    assert RUNS == [1, 1]


def test_a_branch_that_the_source_does_not_show_is_still_viewed(graph):
    def hidden(x):
        flags = [tf.reduce_sum(x) > 0]
        return x + 1 if flags[0] else x

    assert vz.view(hidden, SPEC).graph_def.library.function
