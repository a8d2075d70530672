"""What the explorer and the table fold, and how the folded picture reads."""

import re

import pytest
import tensorflow.compat.v1 as tf
from support import browser
from support.helpers import needs_tf2

import visualizable as vz

pytestmark = needs_tf2  # Playwright needs a later Python than TensorFlow 1.15 runs on

ROWS, IMAGES = tf.TensorSpec([2, 4]), tf.TensorSpec([1, 16, 16, 4])
COLOURS = """nodes => nodes.map((node) => {
  const style = (selector) => getComputedStyle(node.querySelector(selector));
  const fills = [".body", ".heat", ".title", ".caption"].map((selector) => style(selector).fill);
  return [Number(style(".heat").fillOpacity), ...fills];
})"""


@pytest.fixture
def show(page, tmp_path):
    """Open a model in the explorer, and return that with its table."""

    def show(model, *examples):
        view = vz.view(model, *examples)
        browser.open_saved(page, vz.explore(view), tmp_path)
        return browser.Viewer(page), vz.tabulate(view, console_kwargs={"width": 200})

    with browser.watched(page):
        yield show


def badges(viewer):
    return viewer.frame.locator(".badge text").all_text_contents()


def edges(viewer, selector=""):
    ends = "edges => edges.map(({ dataset }) => [dataset.source, dataset.target])"
    found = viewer.frame.locator(".edge.head-to" + selector).evaluate_all(ends)
    return {tuple(path.rpartition("/")[2] for path in edge) for edge in found}


def last_parts(names):
    return {name.rpartition("/")[2] for name in names}


def dense(x):
    w = tf.Variable(tf.ones([4, 4]))
    product = tf.matmul(x, w)
    active = tf.tanh(product)
    squared = tf.square(active)
    return squared


def chain(x):
    start = tf.negative(x)
    for _ in range(4):
        start = dense(start)
    end = tf.abs(start)
    return end


def test_a_pair_of_layers_repeats_as_a_pair(show):
    layers = tf.keras.layers
    pairs = [
        (layers.Conv2D(4, 3, padding="same", name=f"conv{i}"), layers.Dropout(0.5, name=f"drop{i}"))
        for i in range(2)
    ]
    model = tf.keras.Sequential([layer for pair in pairs for layer in pair])
    viewer, table = show(lambda x: model(x, training=True), IMAGES)
    assert badges(viewer) == ["×2"] and "(conv0, drop0) ×2" in table and table.count("×2") == 1
    assert ("conv0", "drop0") in edges(viewer) and edges(viewer, ".loop") == {("drop0", "conv0")}
    viewer.frame.locator(".badge").click()
    assert {("conv0", "drop0"), ("drop0", "conv1"), ("conv1", "drop1")} <= edges(viewer)


@pytest.mark.parametrize("windows, expected", [((3, 5, 9, 13), []), ((5,) * 4, ["pool ×4"])])
def test_pools_fold_only_if_their_windows_are_the_same(show, windows, expected):
    def pool(x, window):
        pooled = tf.nn.max_pool2d(x, window, 1, "SAME")
        return tf.tanh(pooled)

    def model(x):
        for window in windows:
            x = pool(x, window)
        return x

    viewer, table = show(model, IMAGES)
    assert badges(viewer) == expected and ("×" in table) == bool(expected)


def test_a_skip_ends_a_run(show):
    def model(x):
        results = []
        for _ in range(6):
            x = dense(x)
            results.append(x)
        total = x + results[2]
        return total

    viewer, table = show(model, ROWS)
    assert badges(viewer) == ["dense ×3"] * 2
    assert {("dense", "total"), ("dense", "dense_3"), ("dense_3", "total")} <= edges(viewer)
    assert "dense … dense_2 ×3" in table and "dense_3 … dense_5 ×3" in table


def test_parallel_heads_are_no_chain(show):
    viewer, table = show(lambda x: tf.concat([dense(x) for _ in range(4)], 1), ROWS)
    assert badges(viewer) == ["dense ×4 side by side"] and "×4 side by side" in table
    assert not edges(viewer, ".loop") and viewer.frame.locator(".behind").count()


@pytest.mark.parametrize(
    "direction, lit, dark",
    [
        ("outputs", {"active", "squared", "end"}, {"product", "start"}),
        ("inputs", {"active", "product", "start"}, {"squared", "end"}),
    ],
)
def test_a_trace_inside_a_fold_lights_one_side(show, direction, lit, dark):
    viewer, _ = show(chain, ROWS)
    viewer.search("chain/dense/active")
    viewer.menu("chain/dense/active", f"Trace {direction}")
    assert badges(viewer) == ["dense ×4"]
    assert lit <= last_parts(viewer.names(".traced"))
    assert dark <= last_parts(viewer.names(":not(.traced)"))


def test_a_fold_names_every_line_that_made_it(show):
    def model(x):
        x = dense(x)
        x = dense(x)
        return x

    viewer, table = show(model, ROWS)
    lines = [f"test_folding.py:{model.__code__.co_firstlineno + step}" for step in (1, 2)]
    viewer.node("model/dense").click(position={"x": 20, "y": 12})
    assert all(line in table and line in viewer.text(".fold-sources") for line in lines)
    viewer.role("button", lines[1]).click()
    assert viewer.names(".selected") == {"model/dense_1"} and not viewer.text(".fold-sources")


def test_a_chain_of_boxes_opens_and_closes_as_one(show):
    with tf.Graph().as_default():
        x = tf.placeholder(tf.float32, [2, 4], "x")
        for function in (tf.sin, tf.cos, tf.exp):
            x = function(x)
        with tf.name_scope("outer"), tf.name_scope("middle"), tf.name_scope("inner"):
            x = tf.abs(tf.tanh(x))
    viewer, _ = show(x)
    assert viewer.names(".scope:not(.open)") == {"outer"}
    viewer.node("outer").click()
    assert viewer.names(".open") == {"outer", "outer/middle", "outer/middle/inner"}
    viewer.node("outer/middle/inner").dblclick()
    assert viewer.names(".scope") == viewer.names(".selected") == {"outer"}


def luminance(colour):
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in colour]
    return sum(weight * c for weight, c in zip((0.2126, 0.7152, 0.0722), linear))


def contrasts(opacity, *fills):
    """Yield the WCAG contrast of each text with the heat that lies over its box."""
    body, heat, *texts = ([int(c) / 255 for c in re.findall(r"\d+", fill)] for fill in fills)
    behind = [under + opacity * (over - under) for under, over in zip(body, heat)]
    for text in texts:
        darker, lighter = sorted(map(luminance, (behind, text)))
        yield (lighter + 0.05) / (darker + 0.05)


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_text_can_be_read_on_the_hottest_box_of_every_role(show, theme):
    viewer, _ = show(chain, ROWS)
    viewer.frame.locator(".viewer").evaluate("(root, theme) => root.dataset.theme = theme", theme)
    for colour in ("params", "flops"):
        viewer.role("combobox", "Colour").select_option(colour)
        hottest = viewer.node("chain/dense")
        for role in ("op", "scope", "input", "variable", "gradient", "update"):
            hottest.evaluate("(node, role) => node.classList.add(role)", role)
            if role == "op":
                hottest.evaluate("node => node.classList.remove('scope')")
            nodes = viewer.frame.locator(".node").evaluate_all(COLOURS)
            assert max(opacity for opacity, *_ in nodes) > 0.5
            assert min(ratio for node in nodes for ratio in contrasts(*node)) >= 4.5, role
