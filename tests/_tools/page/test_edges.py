"""An edge in Chromium says what it carries, and can be followed from its source."""

import itertools

import pytest
import tensorflow.compat.v1 as tf
from support import browser
from support.drawn_picture import faults_of
from support.helpers import needs_tf2
from support.keras_kinds import keras  # noqa: F401

import visualizable as vz

pytestmark = needs_tf2  # Playwright needs a later Python than TensorFlow 1.15 runs on.


@pytest.fixture
def show(page, tmp_path):
    def show(*target):
        return browser.Viewer(browser.open_saved(page, vz.explore(*target), tmp_path))

    with browser.watched(page):
        yield show


def arriving(viewer, target, selector):
    """List the source, the words and the dashes of each element that ends at a node."""
    found = viewer.frame.locator(f'{selector}[data-target="{target}"]:not([data-loop])')
    return sorted(
        found.evaluate_all(
            """all => all.map(drawn => [
                drawn.dataset.source,
                drawn.lastChild?.data ?? getComputedStyle(drawn).strokeDasharray,
            ])"""
        )
    )


def test_shared_weights_are_not_drawn_as_data(show, keras):  # noqa: F811
    tower = keras.layers.Dense(3, name="tower")
    left, right = keras.Input((8,), name="left"), keras.Input((8,), name="right")
    with vz.record():
        viewer = show(keras.Model([left, right], [tower(left), tower(right)], name="siam"))
    (_, of_input), of_weights = arriving(viewer, "siam/tower_1", ".edge")
    assert (of_input, of_weights) == ("none", ["siam/tower", "7px, 3px"])
    assert arriving(viewer, "siam/tower_1", ".edge-note") == [["siam/tower", "weights"]]
    viewer.menu("siam/tower_1", "More information")
    assert "0; it shares 27 that are counted elsewhere" in viewer.text(".details")
    viewer.node("siam/tower").click()  # The variables now speak for themselves.
    assert not viewer.frame.locator(".weights").count()


@pytest.mark.parametrize(
    ("calls", "dashes", "words"),
    [(2, ["none"], []), (4, ["7px, 3px", "none"], ["weights to each"])],
)
def test_weights_have_an_edge_only_where_no_data_goes(show, keras, calls, dashes, words):  # noqa: F811
    tied, x = keras.layers.Dense(8, name="tied"), keras.Input((8,))
    end = x
    for _ in range(calls):
        end = tied(end)
    viewer = show(keras.Model(x, end, name="net"))
    assert arriving(viewer, "net/tied_1", ".edge") == [["net/tied", style] for style in dashes]
    assert arriving(viewer, "net/tied_1", ".edge-note") == [["net/tied", text] for text in words]


def test_each_source_has_its_own_way_through_open_boxes(show):
    def inner(a, b, c):
        total = tf.add_n([a, b, c])
        return tf.tanh(total), tf.exp(b), tf.sin(c)

    def outer(a, b, c):
        first, second, third = inner(a, b, c)
        return tf.cos(first), second, third

    with tf.Graph().as_default() as graph, vz.record():
        tf.add_n(outer(*(tf.placeholder(tf.float32, [2], name) for name in "abc")))
    viewer = show(graph)
    viewer.search("outer/inner/total")
    assert_can_be_followed(viewer)


def test_an_edge_that_runs_upwards_is_not_broken(show):
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [2])
        for scope in "abab":
            with tf.name_scope(scope + "/"):
                x = tf.tanh(x)
    viewer = show(graph)
    assert faults_of(viewer.page) == ["runs upwards: b -> a"]
    assert arriving(viewer, "a", ".returning.head-to") == [["b", "none"]]
    viewer.search("a/Tanh")
    viewer.search("b/Tanh")
    assert faults_of(viewer.page) == ["runs upwards: b/Tanh -> a"]
    assert_can_be_followed(viewer)


def test_a_gradient_that_only_runs_back_through_a_fold_has_no_words(show):
    def layer(h):
        return tf.tanh(h * tf.Variable([1.0, 2.0]))

    with tf.Graph().as_default() as graph, vz.record():
        h = x = tf.placeholder(tf.float32, [2])
        for _ in range(5):
            h = layer(h)
        tf.gradients(h, x)
    viewer = show(graph)
    viewer.role("checkbox", "Gradients with forward ops").click()
    assert viewer.frame.locator(".edge.backward.loop.head-from").count() == 1
    assert not viewer.frame.locator(".edge-note").count()
    assert not faults_of(viewer.page)


def assert_can_be_followed(viewer):
    """No two sources start a segment at one point, and each goes on from where it has got to."""
    ends = viewer.frame.locator(".edge").evaluate_all(
        """edges => edges.map(edge => [edge.dataset.source, ...[0, edge.getTotalLength()].map(
            length => [edge.getPointAtLength(length).x, edge.getPointAtLength(length).y]
        ), edge.matches(".head-to")])"""
    )
    starts = [(source, *start) for source, start, _, _ in ends]
    for (source, x, y), (other, other_x, other_y) in itertools.combinations(starts, 2):
        assert source == other or abs(y - other_y) > 1 or abs(x - other_x) > 10
    for source, _, end, is_last in ends:
        assert is_last or (source, *(pytest.approx(at, abs=0.2) for at in end)) in starts
