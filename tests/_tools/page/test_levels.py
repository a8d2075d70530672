"""`depth` counts the levels that a reader sees, and the first picture shows the model's steps."""

from xml.etree import ElementTree

import pytest
import tensorflow.compat.v1 as tf
from support import browser
from support.helpers import needs_tf2

import visualizable as vz

pytestmark = needs_tf2  # Playwright is installed only beside TensorFlow 2.


@pytest.fixture(scope="module")
def draw(tmp_path_factory):
    """Return a function that gives the open boxes in the picture of what a function builds."""

    def draw(build, depth=None, open=()):
        with tf.Graph().as_default() as graph, vz.record():
            build()
        browser.open_saved(page, vz.explore(graph), tmp_path_factory.mktemp("page"))
        choice = {"depth": depth, "open": list(open), "hide": []}
        answer = page.locator(".viewer").evaluate("(v, choice) => v.drawPicture(choice)", choice)
        assert not page.get_by_role("checkbox", name="Constants").is_checked()
        shapes = ElementTree.fromstring(answer["text"]).iter()
        return {one.get("data-node") for one in shapes if "open" in one.get("class", "").split()}

    with browser.chromium() as page:
        yield draw


def dense(x, units):
    w = tf.Variable(tf.ones([x.shape[-1], units]))
    return tf.tanh(x @ w)


def pair(x, units):
    return dense(dense(x, units), units + 1)


def squared_error(y):
    return tf.reduce_mean(tf.square(tf.abs(y - 1.0)))


def flat():
    x = tf.placeholder(tf.float32, [1, 2])
    tf.train.AdamOptimizer().minimize(squared_error(dense(dense(x, 3), 4)))


def two_blocks():
    x = tf.placeholder(tf.float32, [1, 2])
    tf.train.AdamOptimizer().minimize(squared_error(pair(pair(x, 3), 5)))


def stack_fn(x):
    return pair(pair(x, 3), 5)


def test_layers_the_loss_and_the_optimizer_stay_closed_unless_they_are_named(draw):
    assert draw(flat, 1) == draw(flat, 9) == draw(flat) == {"flat"}
    named = {"flat/dense_1", "flat/squared_error", "flat/Adam"}
    assert draw(flat, 2, named) == {"flat", *named}


def test_a_lone_main_costs_no_level_and_has_no_frame(draw):
    def main():
        two_blocks()

    assert draw(two_blocks, 1) == {"two_blocks"}
    assert draw(main, 1) == {"main/two_blocks"}
    blocks = {"main/two_blocks/pair", "main/two_blocks/pair_1"}
    assert draw(main, 2) == {"main/two_blocks", *blocks}


def test_a_lone_stack_between_layers_costs_no_level(draw):
    def net():
        dense(stack_fn(dense(tf.placeholder(tf.float32, [1, 2]), 7)), 8)

    assert draw(net, 1) == {"net", "net/stack_fn"}
    assert draw(net, 2) - draw(net, 1) == {"net/stack_fn/pair", "net/stack_fn/pair_1"}


def test_one_small_block_among_layers_costs_a_level(draw):
    def net():
        x = pair(tf.placeholder(tf.float32, [1, 2]), 3)
        for units in (5, 6, 7):
            x = dense(x, units)

    assert draw(net, 1) == {"net"} and draw(net, 2) == {"net", "net/pair"}


def test_a_function_of_plain_ops_is_opened_if_it_is_all_there_is(draw):
    def formula():
        tf.exp(tf.tanh(tf.placeholder(tf.float32, [2])))

    assert draw(formula, 1) == draw(formula) == {"formula"}


def test_the_first_picture_shows_a_small_model_beside_a_large_loss_and_many_inputs(draw):
    def long_loss(y):
        for term in (tf.sin, tf.cos, tf.exp, tf.abs, tf.square, tf.tanh, tf.sqrt, tf.sigmoid):
            y = term(term(y) * y)
        return tf.reduce_mean(y)

    def main():
        columns = []
        for width in range(1, 30):
            columns.append(tf.placeholder(tf.float32, [1, width]))
        tf.train.AdamOptimizer().minimize(long_loss(pair(tf.concat(columns, 1), 3)))

    assert draw(main) == {"main/pair"}


def test_a_range_hides_no_layer_in_the_first_picture(draw):
    def main():
        x = tf.placeholder(tf.float32, [1, 2])
        for units in range(1, 65):
            x = dense(x, units)
        tf.train.GradientDescentOptimizer(0.1).minimize(squared_error(x))

    assert draw(main) == {"main/dense_0-31", "main/dense_32-63"}


def test_a_function_that_applies_several_kernels_is_a_block(draw):
    def main():
        first, second = tf.Variable(tf.ones([2, 3])), tf.Variable(tf.ones([3, 4]))

        def net(x):
            return tf.tanh(x @ first) @ second

        net(tf.placeholder(tf.float32, [1, 2]))
        tf.sin(net(tf.placeholder(tf.float32, [5, 2])))

    assert draw(main, 1) == set() and draw(main, 2) == {"main/net", "main/net_1"}


def test_opening_an_optimizer_that_ends_in_a_step_counter_opens_nothing_else(draw):
    def net():
        x = tf.placeholder(tf.float32, [1, 2])
        count = tf.Variable(0, trainable=False)
        step = tf.train.AdamOptimizer().minimize(squared_error(dense(dense(x, 3), 4)), count)
        return step

    def main():
        net()

    assert draw(main, 1, ["main/net/step"]) == {"main/net", "main/net/step"}


def test_the_first_picture_shows_a_large_model_beside_many_outputs(draw):
    def net(x):
        for units in range(3, 33):
            x = dense(x, units)
        return x

    def main():
        y = net(tf.placeholder(tf.float32, [1, 2]))
        for last in (tf.sin, tf.cos, tf.exp, tf.abs, tf.square, tf.tanh):
            last(y)

    assert draw(main) == {"main/net"}


def test_a_box_of_the_loss_and_the_optimizer_opens_to_show_the_loss(draw):
    def fit(y):
        loss = squared_error(y)
        with tf.name_scope("training"):
            tf.train.AdamOptimizer().minimize(loss)

    def build():
        fit(pair(pair(pair(tf.placeholder(tf.float32, [1, 2]), 3), 5), 7))

    assert draw(build) == {"build", "build/fit"}
