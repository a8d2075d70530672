"""The page, in Chromium, gives each layer the figures and repeats of its row in the table."""

import re

import pytest
import tensorflow.compat.v1 as tf
from support import browser
from support.helpers import needs_tf2
from support.programs import training_graph

import visualizable as vz

pytestmark = needs_tf2  # Playwright needs a later Python than TensorFlow 1.15 runs on


def with_library_layers():
    """Here a variable names a layer's last op, and a module holds an unused weight."""

    class Net(tf.Module):
        def __init__(self):
            self.unused = tf.Variable(tf.ones([7]))
            self.layers = [tf.keras.layers.Dense(4) for _ in range(3)]

        def __call__(self, x):
            h = self.layers[0](x)
            g = self.layers[1](h)
            return self.layers[2](g)

    return vz.view(Net(), tf.TensorSpec([2, 4]))


def unrecorded():
    """Its variables are made in one scope, and used in others."""
    with tf.Graph().as_default() as graph:
        with tf.name_scope("weights"):
            weights = [tf.Variable(tf.ones([4, 4])) for _ in range(2)]
        x = tf.placeholder(tf.float32, [2, 4])
        for name, weight in zip(["first", "second"], weights):
            with tf.name_scope(name):
                x = tf.tanh(x @ weight)
        tf.train.AdamOptimizer().minimize(tf.reduce_sum(x))
    return vz.view(graph)


VIEWS = {
    "whole graph": lambda: vz.view(training_graph.training()[0].graph),
    "training step": lambda: vz.view(training_graph.training()[2]),
    "library layers": with_library_layers,
    "unrecorded": unrecorded,
}


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize("kind", VIEWS)
def test_each_row_has_the_same_figures_on_the_page(page, tmp_path, kind, together):
    view = VIEWS[kind]()
    rows = [row for row in vz.summarize(view, compute_flops=True).rows if row.path]
    vz.explore(view).save(tmp_path / "page.html")
    assert len(rows) > 1
    with browser.watched(page):
        page.goto((tmp_path / "page.html").as_uri())
        viewer = browser.Viewer(page)
        if together and kind != "library layers":
            viewer.role("checkbox", "Gradients with forward ops").check()
        for row in rows[:4]:
            viewer.search(row.path)
            viewer.menu(row.path, "More information")
            figures = re.search(r"Parameters\s+(\S+)\s+FLOPs\s+(\S+)", viewer.text(".details"))
            assert figures.groups() == (f"{row.params:,}", f"{row.flops:,}"), row.path


def test_a_gradient_outside_the_results_still_shows_its_cost(page, tmp_path):
    vz.explore(training_graph.training()[1]).save(tmp_path / "page.html", "full")
    page.goto((tmp_path / "page.html").as_uri())
    viewer, name = browser.Viewer(page), "step/gradients/model/block_3/product_grad/MatMul"
    viewer.search(name)
    viewer.menu(name, "More information")
    assert re.search(r"outputs do not need\s+64\b", viewer.text(".details"))
    assert viewer.text(".line.current").strip() == "product = tf.matmul(x, w)"
    assert "return" in viewer.text(".keyword") and "A small training graph" in viewer.text(
        ".string"
    )
