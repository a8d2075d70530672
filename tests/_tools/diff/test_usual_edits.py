"""The edits that people make to a training script each read as one short finding."""

import json
import runpy

import pytest
import tensorflow.compat.v1 as tf

import visualizable as vz
from visualizable._tools.diff.report import report_formats

SCRIPT = """
import tensorflow.compat.v1 as tf
def build():
    tf.set_random_seed(7)
    ids = tf.placeholder(tf.int32, [2])
    table = tf.Variable(tf.random_normal([9, 4]), trainable=True)
    w = tf.Variable(tf.random_normal([4, 4]))
    scale = tf.Variable(tf.random_normal([4]))
    shift = tf.Variable(tf.random_normal([4]))
    rows = tf.matmul(tf.gather(table, ids), w) * scale + shift
    images = tf.reshape(rows, [2, 1, 1, 4])
    images = tf.nn.fused_batch_norm(images, scale, shift)[0]
    real = tf.reduce_mean(tf.square(images))
    fake = tf.reduce_mean(tf.nn.softplus(tf.abs(images) * 2))
    optimizer = tf.train.AdamOptimizer(0.5)
    pairs = optimizer.compute_gradients(real)
    step = optimizer.apply_gradients(pairs)
    for gradient, variable in pairs:
        tf.summary.scalar("zeros", tf.nn.zero_fraction(gradient))
    tf.train.Saver()
"""


@pytest.fixture
def edited(tmp_path_factory):
    def viewed(text):
        path = tmp_path_factory.mktemp("side") / "train.py"
        path.write_text(text)
        build = runpy.run_path(str(path))["build"]
        with tf.Graph().as_default() as graph, vz.record():
            build()
        return vz.view(graph)

    def edited(old, new):
        assert old in SCRIPT
        found = vz.diff(viewed(SCRIPT), viewed(SCRIPT.replace(old, new)))
        (report,) = found._reports
        assert len(report.findings) == 1, str(found)
        return report, str(found)

    return edited


def test_another_optimizer(edited):
    report, text = edited("AdamOptimizer", "RMSPropOptimizer")
    removed, added = report.findings[0].items[:2]
    assert "ApplyAdam" in removed.text and "ApplyRMSProp" in added.text and "renamed" not in text
    assert "+ optimizer = tf.train.RMSPropOptimizer(0.5)" in text.partition("Other edits")[2]
    (edit,) = json.loads(report_formats.render([report], "json"))["runs"][0]["edits"]
    assert "Adam" in edit["before"]["code"] and "RMSProp" in edit["after"]["code"]
    assert "\n+ optimizer = " in report_formats.render([report], "markdown")


def test_a_frozen_embedding(edited):
    report, text = edited("trainable=True", "trainable=False")
    assert [item.text for item in report.findings[0].items] == [
        "build/table: trainable: True → False"
    ]
    assert not report.edits and "Shapes" not in text
    assert "Parameters: 60, as before\nTrainable: 60 → 24 (-36)\n" in text


def test_another_loss_is_listed_where_its_gradient_is_taken(edited):
    report, _ = edited("compute_gradients(real)", "compute_gradients(fake)")
    assert report.findings[0].after.code == "pairs = optimizer.compute_gradients(fake)"
    assert len(report.findings[0].items) <= 5


def test_a_batch_norm_that_goes(edited):
    report, _ = edited("    images = tf.nn.fused_batch_norm(images, scale, shift)[0]\n", "")
    assert "fused_batch_norm" in report.findings[0].before.code and not report.edits


def test_a_graphs_seed_is_one_change(edited):
    _, text = edited("seed(7)", "seed(8)")
    assert "seed: 7 → 8 (here and at 3 other statements)" in text
    assert "- tf.set_random_seed(7)" in text


@pytest.mark.parametrize(
    ("new", "edits"),
    [
        ("size = 128; other = 256; width = 128", [("width = 256", "width = 128")]),
        (
            "size = 256; other = 256; width = 128",
            [("size = 128", "size = 256"), ("width = 256", "width = 128")],
        ),
        ("other = 256; size = 128; width = 128", [("width = 256", "width = 128")]),
        ("count = 128; other = 256; width = 128", [("width = 256", "width = 128")]),
        (
            "size = 128; more = 128; other = 256; width = 64",
            [(None, "more = 128"), ("width = 256", "width = 64")],
        ),
        ("size = 128; width = 128", [("other = 256", None), ("width = 256", "width = 128")]),
    ],
)
def test_an_edit_is_listed_though_another_setting_has_its_value(new, edits, tmp_path_factory):
    def viewed(settings):
        path = tmp_path_factory.mktemp("side") / "train.py"
        path.write_text(settings.replace("; ", "\n") + "\nx = tf.placeholder('float32', [width])")
        with tf.Graph().as_default() as graph, vz.record():
            runpy.run_path(str(path), {"tf": tf})
        return vz.view(graph)

    found = vz.diff(viewed("size = 128; other = 256; width = 256"), viewed(new))
    (report,) = found._reports
    pairs = [(edit.before, edit.after) for edit in report.edits]
    assert [tuple(side and side.code for side in pair) for pair in pairs] == edits
