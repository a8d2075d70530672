"""The combined view of a schedule, in Chromium."""

import pytest
import tensorflow.compat.v1 as tf
from support import browser
from support.helpers import needs_tf2
from support.processes import python
from support.programs.fusable_net import IMAGES, XLA_WRITES_LOOPS, net

import visualizable as vz

pytestmark = needs_tf2  # Playwright needs a later Python than TensorFlow 1.15 runs on


@pytest.fixture(params=["file", "notebook", "tab"])
def viewer(request, page, tmp_path):
    with browser.watched(page):
        if request.param == "tab":
            vz.view(net, tf.TensorSpec(IMAGES.shape)).write(tmp_path)
            with browser.tensorboard(tmp_path) as url:
                page.goto(url.partition("#")[0] + "#visualizable")
                frame = page.frame_locator("plugins-component iframe")
                frame.get_by_label("Show", exact=True).select_option("timed")
                frame.get_by_label("Steps").wait_for()
                yield browser.Viewer(page, frame)
                page.goto("about:blank")
            return
        schedule, file = vz.schedule(net, IMAGES, xla=True), tmp_path / "page.html"
        if request.param == "file":
            schedule.save(file)
        else:
            file.write_text("<meta charset=utf-8>" + schedule._repr_html_(), encoding="utf-8")
        page.goto(file.as_uri())
        yield browser.Viewer(
            page, page.frame_locator("iframe") if request.param != "file" else None
        )


def test_a_walk_through_the_steps(viewer):
    def choose(title):
        viewer.frame.locator(".step", has_text=title).first.click()

    steps = viewer.role("region", "Steps")
    assert steps.bounding_box()["x"] < viewer.node("net/features").bounding_box()["x"]
    assert "float32[4,32,32,16]" in viewer.node("net/features").text_content()
    choose("pruning")
    assert viewer.names(".removed") == {"net/unused"}
    choose("constfold")
    assert viewer.names(".changed") == {"net/scale"} and "net/unused" not in viewer.names()
    choose("remap")
    (group,) = [name for name in viewer.names() if "+" in name and "features" in name]
    assert "_FusedConv2D" in viewer.node(group).text_content()
    frame = viewer.frame.locator(f'.frame.fused[data-path="{group}"]').bounding_box()
    for name in ("net/features", "net/shifted", "net/active"):
        assert frame["y"] < viewer.top(name)[1] < frame["y"] + frame["height"]

    steps.get_by_role("button", name="net/shifted").click()
    panel = viewer.role("tabpanel")
    assert viewer.names(".selected") == {"net/shifted"}
    assert "remap: fused as _FusedConv2D" in panel.inner_text()
    assert "shared by 3 ops" in panel.inner_text()
    assert panel.locator(".timeline .chosen").count() == 1
    assert viewer.text(".line.current").strip() == "shifted = tf.nn.bias_add(features, bias)"

    choose("The run")
    steps.locator(".total", has_text="features = ").get_by_role("button").click()
    assert viewer.names(".selected") == {"net/features"}
    assert float(viewer.node("net/features").locator(".heat").get_attribute("fill-opacity")) > 0.2

    choose("XLA")
    viewer.search("net/grown")
    assert "XLA loop fusion" in panel.inner_text()
    assert ("scf.for" in panel.inner_text()) == XLA_WRITES_LOOPS
    assert ("no loops to show" in steps.inner_text()) != XLA_WRITES_LOOPS
    steps.get_by_text("After optimisation").click()
    assert "is_scheduled=true" in steps.inner_text() or "ENTRY" in steps.inner_text()
    for position in range(steps.locator(".step").count()):
        steps.locator(".step").nth(position).click()
        assert "images" in viewer.names()


def two_layers(images):
    """XLA makes the zeros of both relus once, in a fusion of their own."""
    kernel, bias = tf.Variable(tf.ones([3, 3, 16, 16])), tf.Variable(tf.ones([16]))
    shifted = tf.nn.bias_add(tf.nn.conv2d(images, kernel, 1, "SAME"), bias)
    active = tf.nn.relu(shifted)
    second_bias = tf.Variable(tf.ones([16]))
    again = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(active, kernel, 1, "SAME"), second_bias))
    return tf.nn.max_pool2d(again, 2, 2, "VALID")


@pytest.mark.quick
def test_a_bias_and_a_relu_that_are_one_fusion_are_drawn_as_one(page, tmp_path):
    vz.schedule(two_layers, tf.TensorSpec([4, 32, 32, 16]), xla=True).save(tmp_path / "page.html")
    with browser.watched(page):
        page.goto((tmp_path / "page.html").as_uri())
        viewer = browser.Viewer(page)
        page.locator(".step", has_text="XLA").click()
        fusions = {name.strip() for name in viewer.names() if name.endswith(" ")}
        assert "two_layers/shifted + active" in fusions and "two_layers/active" not in fusions


FIT = """
import numpy as np
from tensorflow import keras
model = keras.Sequential([keras.Input([4]), keras.layers.Dense(3, "relu", name="hidden")])
model.compile("sgd", "mse")
model.fit(np.ones([8, 4], "float32"), np.ones([8, 3], "float32"), batch_size=4, verbose=0)
"""


def test_xla_compiles_the_step_of_a_keras_fit(page, tmp_path):
    (tmp_path / "fit.py").write_text(FIT)
    python("-m", "visualizable", "run", "fit.py", cwd=tmp_path)
    flags = "--zeros", "--xla", "-o", "page.html"
    python("-m", "visualizable", "schedule", "logs/visualizable", *flags, cwd=tmp_path)
    with browser.watched(page):
        page.goto((tmp_path / "page.html").as_uri())
        page.locator(".step", has_text="XLA").click()
        assert "cannot compile" not in page.locator("body").inner_text()
        assert any(name.endswith(" ") for name in browser.Viewer(page).names())
