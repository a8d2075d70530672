"""The cards of "Show computation", in Chromium."""

import json
import shutil

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support import browser
from support.helpers import needs_tf2
from support.processes import ROOT

import visualizable as vz
from visualizable._graph.analysis.analysis import analysis_of
from visualizable._graph.execution.values.tensor_values import TensorValues
from visualizable._tools.watch import seen

pytestmark = needs_tf2  # Playwright needs a later Python than TensorFlow 1.15 runs on.
IMAGES = np.random.RandomState(0).rand(2, 8, 8, 3).astype("float32")
KERNEL = np.random.RandomState(2).randn(3, 3, 3, 8).astype("float32")
TABLE = np.random.RandomState(1).rand(3, 256, 100).astype("float32") + 1
TABLE[2, 201, 57] = -1


class Net(tf.Module):
    def conv(self, x):
        convolved = tf.nn.conv2d(x, KERNEL, 1, "SAME")
        return tf.nn.relu(tf.nn.bias_add(convolved, tf.zeros([8])))

    def squash(self, x):
        halved = x / 2
        squashed = tf.sigmoid(halved)
        return squashed

    def __call__(self, x, table):
        squashed = self.squash(x)
        features = self.conv(x)
        chained = tf.nn.relu(tf.nn.bias_add(tf.tanh(x), [1.0, 2.0, 3.0]))
        logs = tf.log(tf.multiply(table, 2.0))
        return squashed, features, chained, logs


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("cards") / "page.html"
    vz.explore(Net(), IMAGES, TABLE).save(path)
    return path


def opened(page, path):
    page.goto("about:blank")
    page.goto(path.as_uri())
    return browser.Viewer(page)


@pytest.fixture
def viewer(page, saved):
    with browser.watched(page):
        yield opened(page, saved)


def select(viewer, name):
    viewer.search(name)
    assert viewer.text(".details h2") == name
    if not viewer.frame.locator(".values").count():
        viewer.role("tab", "Computation").click()


def card(viewer, side):
    return viewer.role("region", side).locator(".tensor").first


def titles(viewer):
    sides = (viewer.role("region", side) for side in ("Before", "After"))
    return [side.locator(".tensor > div > button").all_inner_texts() for side in sides]


def numbers(viewer, side):
    rows = card(viewer, side).locator("tr:has(td)").all()
    return np.array([row.locator("td").all_inner_texts() for row in rows], "float32")


def test_before_is_what_the_statement_took_and_cards_name_their_layer(viewer):
    select(viewer, "Net/chained")
    assert titles(viewer) == [["x"], ["Net/chained"]]
    select(viewer, "Net/conv")
    assert titles(viewer) == [["x"], ["Net/conv/features"]]
    select(viewer, "Net/conv/features")
    assert titles(viewer) == [["x"], ["Net/conv/features"]]
    viewer.role("button", "Show only the last op, Relu").click()
    assert titles(viewer) == [["Net/conv/BiasAdd"], ["Net/conv/features"]]
    viewer.page.keyboard.press("Enter")
    assert titles(viewer) == [["x"], ["Net/conv/features"]]
    select(viewer, "Net/squash/squashed")
    assert titles(viewer) == [["Net/squash/halved"], ["Net/squash/squashed"]]


def test_both_sides_show_the_chosen_plane(viewer):
    features = Net().conv(IMAGES).numpy()
    select(viewer, "Net/conv")
    np.testing.assert_array_equal(numbers(viewer, "Before"), IMAGES[0, :, :, 0])
    np.testing.assert_allclose(numbers(viewer, "After"), features[0, :, :, 0], atol=1e-5)
    viewer.role("combobox", "Plane").select_option("[1,:,:,0]")
    np.testing.assert_array_equal(numbers(viewer, "Before"), IMAGES[1, :5, :3, 0])
    np.testing.assert_allclose(numbers(viewer, "After"), features[1, :5, :3, 0], atol=1e-5)
    select(viewer, "Net/chained")
    for side in ("Before", "After"):
        assert "[1,:,:,0]" in card(viewer, side).locator("canvas").get_attribute("aria-label")


def test_one_bad_element_is_reached_with_its_input(viewer):
    viewer.role("alert").get_by_role("button").click()
    assert viewer.frame.locator(".tensor mark").all_inner_texts() == ["-2.0", "nan"]
    viewer.role("combobox", "Plane").select_option("[0,:,:]")
    assert viewer.frame.locator(".tensor mark, .ring").count() == 0
    viewer.role("button", "Go to the first NaN, at [2,201,57]").click()
    np.testing.assert_allclose(numbers(viewer, "Before"), 2 * TABLE[2, 199:204, 56:59], rtol=0.01)
    after = card(viewer, "After")
    assert "[2,201,57] is nan." in after.inner_text()
    assert after.locator(".numbers").evaluate("e => e.scrollWidth <= e.clientWidth")
    assert after.locator("th").all_inner_texts()[1:] == "56 57 58 199 200 201 202 203".split()
    ring, picture = (after.locator(part).bounding_box() for part in (".ring", "canvas"))
    place = [
        (ring[start] + ring[length] / 2 - picture[start]) / picture[length]
        for start, length in (("y", "height"), ("x", "width"))
    ]
    assert place == pytest.approx([201 / 256, 57 / 100], abs=0.04)


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    """This log has the values of a step with one Inf, and an op that fails at length."""
    folder, fed = tmp_path_factory.mktemp("log"), np.ones([256, 4], "float32")
    fed[200, 3] = 0
    with vz.watch(), tf.Graph().as_default() as graph, tf.Session() as session:
        x = tf.placeholder(tf.float32, [256, 4], name="x")
        inverse = tf.reciprocal(x, name="long" * 60)
        tf.check_numerics(inverse, "unbroken" * 200, name="checked")
        values = TensorValues.of(analysis_of(vz.view(graph)), session, {x: fed}).pack()
        seen.note(graph, values=values, step=1)
    vz.view(graph).write(folder)
    return folder


def test_a_log_keeps_its_planes_and_long_messages_fit(page, log, tmp_path):
    vz.explore(log).save(tmp_path / "page.html")
    with browser.watched(page):
        viewer = opened(page, tmp_path / "page.html")
        select(viewer, "checked")
        viewer.role("button", "Go to the first Inf, at [200,3]").click()
        assert viewer.text(".tensor mark") == "inf"
        assert "unbroken" * 20 in card(viewer, "After").inner_text()
        parts = viewer.frame.locator(".details, .tensor, .tensor p, .warning")
        assert parts.evaluate_all("all => all.filter(e => e.scrollWidth > e.clientWidth)") == []
        assert card(viewer, "After").bounding_box()["height"] < 250


@pytest.mark.parametrize(
    "sample, selector, expected",
    [
        ("format-1-watched/step", "td", ["0.0", "-inf"]),
        ("format-1-planes", "mark", ["-1.0", "nan"]),
    ],
)
def test_the_samples_show_what_made_their_bad_value(page, tmp_path, sample, selector, expected):
    vz.explore(ROOT / "tests" / "samples" / sample).save(tmp_path / "page.html")
    with browser.watched(page):
        viewer = opened(page, tmp_path / "page.html")
        viewer.role("alert").get_by_role("button").first.click()
        assert viewer.frame.locator(f".tensor {selector}").all_inner_texts() == expected


@pytest.mark.parametrize("key, value", [("start", [0]), ("spot", {"index": "[0]"}), ("heat", {})])
def test_a_damaged_plane_is_refused(log, tmp_path, key, value):
    file = tmp_path / "log" / "visualizable.json"
    shutil.copytree(log, file.parent)
    document = json.loads(file.read_text())
    document["observed"]["values"]["packed"]["previews"]["0"][0]["planes"][0][key] = value
    file.write_text(json.dumps(document))
    with pytest.raises(vz.VisualizableError, match="is damaged"):
        vz.explore(file.parent)


def test_no_number_is_cut_to_another(page, tmp_path):
    vz.explore(tf.negative, IMAGES.reshape(-1, 8) * 1e-6).save(tmp_path / "page.html")
    viewer = opened(page, tmp_path / "page.html")
    viewer.menu(min(viewer.names(".op")), "Show computation")
    numbers = card(viewer, "After").locator(".numbers")
    for scrolled, whole in [(0, "td:first-child"), (10_000, "td:last-child")]:
        numbers.evaluate("(box, left) => box.scrollTo(left, 0)", scrolled)
        numbers.locator(f"{whole}:not(.cut)").first.wait_for()
        numbers.locator(".cut").first.wait_for(state="attached")
        assert numbers.evaluate(
            """box => [...box.querySelectorAll("td")].every(cell => {
                const [own, around] = [cell, box].map(element => element.getBoundingClientRect());
                const fits = own.left + 6 >= around.left && own.right - 6 <= around.right;
                return fits || getComputedStyle(cell).color === "rgba(0, 0, 0, 0)";
            })"""
        )
