"""Every gesture of the explorer, in Chromium: from a file, and in the real TensorBoard's tab."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support import browser
from support.helpers import needs_tf2
from support.processes import python
from support.programs import training_graph

import visualizable as vz

pytestmark = needs_tf2  # Playwright needs a later Python than TensorFlow 1.15 runs on
TANH = "model/block/activated_with_a_long_name"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A folder with the page, a log directory, and the values that the session gave."""
    folder = tmp_path_factory.mktemp("explorer")
    x, loss, step = training_graph.training()
    with tf.Session(graph=x.graph) as session:
        session.run("init")
        vz.explore(step, session=session, feed_dict={x: training_graph.FEED}).save(
            folder / "page.html", source="full"
        )
        np.save(folder / "tanh.npy", session.run("Tanh:0", {x: training_graph.FEED}))
    vz.view(step).write(folder / "logs" / "train")
    with x.graph.as_default():
        tf.summary.FileWriter(str(folder / "logs" / "plain"), x.graph).close()
    (folder / "logs" / "empty").mkdir()
    return folder


@pytest.fixture(scope="module")
def board(saved):
    with browser.tensorboard(saved / "logs") as url:
        yield url.partition("#")[0] + "#visualizable"


def opened(page, url, frame=None):
    page.goto("about:blank")
    page.goto(url)
    return browser.Viewer(page, frame and page.frame_locator(frame))


@pytest.fixture
def from_file(page, saved):
    with browser.watched(page):
        yield opened(page, (saved / "page.html").as_uri())


@pytest.fixture
def from_tab(page, board):
    with browser.watched(page):
        yield opened(page, board, "plugins-component iframe")


@pytest.fixture(params=["from_file", "from_tab"])
def viewer(request, page):
    return request.getfixturevalue(request.param)


def test_it_opens_on_the_model_and_expands_in_place(viewer):
    assert {"x", "model/block", "model/head"} <= viewer.names()
    assert viewer.node("model").get_attribute("aria-expanded") == "true"
    assert viewer.node("x").get_attribute("aria-expanded") is None
    place = pytest.approx(viewer.top("model/head"), abs=2)
    viewer.node("model/head").click()
    assert viewer.node("model/head").get_attribute("aria-expanded") == "true"
    assert viewer.top("model/head") == place
    assert "Mul · float32[2,4]" in viewer.node("model/head/scaled").text_content()
    viewer.node("model/head").dblclick()
    assert "model/head/scaled" not in viewer.names() and viewer.top("model/head") == place
    viewer.node("model/head").dblclick()  # on a closed box, it does not open and shut
    viewer.node("model/head").dblclick()
    assert viewer.node("model/head").get_attribute("aria-expanded") == "false"


def test_repeats_fold_and_details_hide(viewer):
    assert "block ×12" in viewer.node("model/block").text_content()
    viewer.node("model/block").click(position={"x": 12, "y": 12})
    assert viewer.node(TANH).locator(".title").text_content() == "activated_with_a_long_name"
    viewer.node("model/block").locator(".badge").click()
    assert {f"model/block_{n}" for n in range(1, 12)} <= viewer.names()
    viewer.menu("model/block", "Fold repeats")
    assert "model/block_5" not in viewer.names()
    viewer.search("scaled")
    assert "model/head/scale" not in viewer.names()
    assert viewer.node("model/block/w").get_attribute("aria-expanded") is None
    viewer.role("checkbox", "Constants").check()
    assert {"model/head/scale", "init"} <= viewer.names()
    assert viewer.node("model/block/w").get_attribute("aria-expanded") == "false"


def test_gradients_beside_their_forward_ops(viewer):
    viewer.search("model/head/scaled")
    assert not [name for name in viewer.names() if "scaled_grad" in name]
    viewer.role("checkbox", "Gradients with forward ops").check()
    (gradient,) = [name for name in viewer.names() if name.endswith("scaled_grad")]
    assert viewer.node(gradient).get_attribute("data-path") == "model/head/scaled_grad"


def test_pan_zoom_and_breadcrumbs(viewer):
    mouse, (x, y) = viewer.page.mouse, viewer.top("x")
    width = viewer.node("x").bounding_box()["width"]
    mouse.move(x, y + 10)
    mouse.down()
    mouse.move(x + 50, y + 40, steps=3)
    mouse.up()
    assert viewer.top("x") == pytest.approx((x + 50, y + 30), abs=1)
    assert not viewer.names(".selected")
    mouse.wheel(0, 300)
    viewer.page.wait_for_timeout(300)
    assert viewer.node("x").bounding_box()["width"] < 0.8 * width
    viewer.role("button", "Fit").click()
    assert viewer.top("x") == pytest.approx((x, y), abs=1)
    viewer.search("Tanh_7")  # its live name
    assert viewer.names(".selected") == {"model/block_7/activated_with_a_long_name"}
    viewer.role("navigation").get_by_role("button", name="block_7").click()
    assert viewer.names(".selected") == {"model/block_7"}


def test_tracing_and_colouring(viewer):
    viewer.menu("model/block", "Trace inputs")
    assert viewer.names(".traced") == {"x", "model/block"}
    viewer.menu("model/block", "Trace outputs")
    assert "model/head" in viewer.names(".traced") and "x" not in viewer.names(".traced")
    viewer.role("button", "Stop").click()
    assert not viewer.names(".traced")

    def heat(name):
        return float(viewer.node(name).locator(".heat").get_attribute("fill-opacity"))

    viewer.role("combobox", "Colour").select_option("params")
    assert heat("model/block") > heat("model/head") == 0
    assert "192 params" in viewer.node("model/block").text_content()
    viewer.role("combobox", "Colour").select_option("flops")
    assert heat("model/block") > heat("model/head") > 0


def test_the_keyboard(viewer):
    press = viewer.page.keyboard.press
    viewer.node("x").focus()
    for key in ("/", *"head", "Enter", "Enter"):
        press(key)
    assert viewer.node("model/head").get_attribute("aria-expanded") == "true"
    press("ArrowDown")
    assert viewer.names(".selected") == {"model/head/scaled"}
    for key in ("m", "ArrowDown", "ArrowUp", "Enter"):
        press(key)
    assert "/device:CPU:0" in viewer.text("[role=tabpanel]")
    width = viewer.node("x").bounding_box()["width"]
    press("-")
    assert viewer.node("x").bounding_box()["width"] < width
    press("Backspace")
    assert viewer.node("model/head").get_attribute("aria-expanded") == "false"
    press("Escape")
    assert not viewer.names(".selected")


def test_export_theme_and_link(viewer, tmp_path):
    def background():
        return viewer.frame.locator(".viewer").evaluate("e => getComputedStyle(e).backgroundColor")

    light = background()
    viewer.role("button", "Theme").click()
    assert background() != light
    viewer.search("model/block_3/product")
    with viewer.page.expect_download() as download:
        viewer.role("button", "Export SVG").click()
    picture = ElementTree.parse(download.value.path()).getroot()
    assert {one.get("data-node") for one in picture.iter()} - {None} == viewer.names()
    assert picture.find("{*}rect").get("fill") == "#14181f"
    drawn = viewer.names()
    viewer.role("button", "Copy link").click()
    again = opened(viewer.page, viewer.role("textbox", "Link to this view").input_value())
    assert again.names() == drawn and again.names(".selected") == {"model/block_3/product"}


def test_an_export_has_no_outline_of_the_selection_the_focus_or_the_pointer(viewer):
    def exported():
        with viewer.page.expect_download() as download:
            viewer.role("button", "Export SVG").dispatch_event("click")
        return download.value.path().read_text("utf-8")

    viewer.search("model/block/product")
    viewer.role("searchbox").blur()
    viewer.page.keyboard.press("Escape")
    viewer.page.mouse.move(0, 0)
    assert not viewer.names(".selected")
    plain = exported()
    viewer.node("model/block/product").click()
    viewer.node("model/block/product").focus()
    assert viewer.names(".selected")
    assert exported() == plain


def test_more_information(viewer):
    viewer.search("model/block/product")
    viewer.menu("model/block/product", "More information")
    panel = viewer.role("tabpanel")
    assert re.search(r"FLOPs\s+64\b.*transpose_a\s+False", panel.inner_text(), re.DOTALL)
    panel.get_by_role("button", name=TANH, exact=True).click()
    assert viewer.names(".selected") == {TANH}
    viewer.menu("model/block", "More information")
    assert re.search(r"Parameters\s+16\b", panel.inner_text())
    viewer.search("model/head/scale")
    assert "1.0, 2.0, 3.0, 4.0" not in panel.inner_text()
    panel.locator("summary").click()
    assert "1.0, 2.0, 3.0, 4.0" in panel.inner_text()


def test_the_source_pane(viewer):
    viewer.search(TANH)
    assert viewer.text(".line.current").strip() == "activated_with_a_long_name = tf.tanh(product)"
    stack = viewer.role("list", "Call stack").get_by_role("button")
    assert [text.split()[0] for text in stack.all_inner_texts()][-2:] == ["model", "block"]
    stack.nth(stack.count() - 2).click()
    assert viewer.text(".line.current").strip() == "x = block(x)"
    viewer.frame.locator(".line", has_text="scaled = x * scale").click()
    assert viewer.names(".selected") == viewer.names(".made") == {"model/head/scaled"}


def test_names_attributes_and_source_stay_text(viewer):
    viewer.search("model/head/loss")
    assert "</script><img src=x" in viewer.text(".line.current")
    viewer.search("text")
    viewer.menu("text", "More information")
    viewer.role("tabpanel").locator("summary").click()
    assert "</script><img src=x" in viewer.text("[role=tabpanel]")
    assert viewer.frame.locator("img").count() == 0


@pytest.mark.quick
def test_show_computation(from_file, saved):
    def numbers(side):
        cells = from_file.role("region", side).locator(".tensor").first.locator("td")
        return np.array(cells.all_inner_texts(), "float32").reshape(2, 4)

    expected = np.load(saved / "tanh.npy")
    from_file.menu("model/block", "Show computation")
    np.testing.assert_array_equal(numbers("Before"), training_graph.FEED)
    np.testing.assert_allclose(numbers("After"), expected, rtol=1e-6)
    after = from_file.role("region", "After")
    assert f"{expected.max():.6g}"[:6] in after.inner_text()
    pixels = after.locator("canvas").evaluate(
        "c => [...c.getContext('2d').getImageData(0, 0, 4, 2).data]"
    )
    assert [red > blue for red, blue in zip(pixels[::4], pixels[2::4])] == list(
        expected.flat > np.float32(0)
    )


def test_the_tab_lists_the_runs_and_says_what_it_lacks(from_tab):
    chooser = from_tab.role("combobox", "Run")
    assert chooser.locator("option").all_inner_texts() == ["train", "plain"]
    from_tab.menu("model/head", "Show computation")
    advice = from_tab.text("[role=tabpanel]")
    assert "There are no values" in advice and "run --steps" in advice and "feed" not in advice
    chooser.select_option("plain")
    from_tab.frame.get_by_text("A saved graph has no source lines.").wait_for()
    assert "Placeholder" in from_tab.names()


def shown(page, explorer, folder, **options):
    explorer.save(folder / "page.html", **options)
    return opened(page, (folder / "page.html").as_uri())


def test_the_first_nan_is_flagged(page, tmp_path):
    def model(x):
        centred = x - 1
        logarithm = tf.log(centred)
        return logarithm * 2

    with browser.watched(page):
        viewer = shown(page, vz.explore(model, np.zeros([3], "float32")), tmp_path)
        line = model.__code__.co_firstlineno + 2
        assert viewer.text("[role=alert]").endswith(
            f"variable logarithm, at test_explorer.py:{line}"
        )
        viewer.role("alert").get_by_role("button").click()
        assert viewer.names(".invalid") == {"model/logarithm"}
        assert re.search(r"NaN\s+3", viewer.role("region", "After").inner_text())


def test_without_source(page, tmp_path):
    with browser.watched(page):
        viewer = shown(page, vz.explore(training_graph.training()[1]), tmp_path, source=False)
        viewer.search(TANH)
        assert "left out" in viewer.text(".code") and "training_graph.py:" in viewer.text(".stack")
    assert "tf.tanh" not in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("ops", [0, 1])
def test_a_graph_of_next_to_nothing(page, graph, tmp_path, ops):
    [tf.constant(1.0) for _ in range(ops)]
    vz.explore(graph).save(tmp_path / "page.html")
    with browser.watched(page):
        page.goto((tmp_path / "page.html").as_uri())
        page.get_by_role("button", name="Fit").click()
        assert page.locator("[data-node]").count() == ops


def test_twice_in_a_notebook(page, tmp_path):
    cell = vz.explore(training_graph.model, training_graph.FEED)._repr_html_()
    (tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{cell}{cell}", encoding="utf-8")
    with browser.watched(page):
        page.goto((tmp_path / "notebook.html").as_uri())
        first, second = (
            browser.Viewer(page, page.frame_locator(f"iframe >> nth={n}")) for n in (0, 1)
        )
        first.node("model/head").click()
        assert first.names() - second.names() == {"model/head/scaled", "model/head/loss"}


def test_the_command(page, saved, tmp_path):
    python(
        "-m", "visualizable", "explore", saved / "logs" / "train", "-o", tmp_path / "a" / "b.html"
    )
    with browser.watched(page):
        assert "model/head" in opened(page, (tmp_path / "a" / "b.html").as_uri()).names()


def test_the_tab_has_the_models_title(from_tab):
    from_tab.role("combobox", "Run").select_option("train")
    assert from_tab.frame.locator("h1").inner_text() == "model"


def test_the_tab_follows_the_theme_of_tensorboard(page, from_tab):
    def switch(name, theme):
        page.get_by_role("button", name="Menu for changing light or dark theme").click()
        page.get_by_role("menuitem", name=name).click()
        from_tab.frame.locator(f".viewer[data-theme={theme}]").wait_for()

    try:
        switch("Dark", "dark")
        page.wait_for_function("Object.values(localStorage).some(kept => kept.includes('dark'))")
        page.reload()
        assert from_tab.frame.locator(".viewer").get_attribute("data-theme") == "dark"
        page.emulate_media(color_scheme="dark")
        switch("Light", "light")
    finally:
        page.emulate_media(color_scheme="light")
        page.evaluate("localStorage.clear()")
