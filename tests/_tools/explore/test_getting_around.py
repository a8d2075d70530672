"""The explorer's keys, gestures, links, search and layout, in Chromium."""

import json
from urllib.parse import quote

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support import browser
from support.helpers import needs_tf2

import visualizable as vz

pytestmark = needs_tf2  # Playwright needs a later Python than TensorFlow 1.15 runs on
WIDE, SMALL = {"width": 1400, "height": 900}, {"width": 900, "height": 600}


def conv_layer(x):
    w = tf.Variable(tf.ones([4, 4]))
    active = tf.nn.relu(tf.matmul(x, w))
    return active


def softmax(x):
    raised = tf.exp(x)
    shares = raised / tf.reduce_sum(raised)
    return shares


def attend(x):
    weights = softmax(x)
    return weights * x


def tall(x):
    for bend in (tf.sin, tf.cos, tf.tanh, tf.abs, tf.square, tf.sqrt, tf.exp, tf.atan, tf.sinh):
        x = bend(x)
    for bend in (tf.erf, tf.sigmoid, tf.negative, tf.nn.elu, tf.nn.selu, tf.cosh, tf.log1p):
        x = bend(x)
    return x


def main(x):
    conv1 = conv_layer(x)
    hidden = conv_layer(conv1 + 1)
    for number in (10, 1, 7):
        with tf.variable_scope(f"h{number}"):
            hidden = attend(hidden)
    loss = tf.reduce_mean(tall(hidden))
    tf.summary.scalar("loss_curve", loss)
    train_op = tf.train.AdamOptimizer().minimize(loss * 2)
    return train_op


@pytest.fixture(scope="module")
def explorer():
    with vz.record(), tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [2, 4])
        main(x)
    return vz.explore(graph, feed_dict={x: np.ones([2, 4])})


@pytest.fixture(scope="module")
def url(explorer, tmp_path_factory):
    path = tmp_path_factory.mktemp("around") / "page.html"
    explorer.save(path)
    return path.as_uri()


@pytest.fixture
def visit(page):
    """Returns a function that opens an address afresh, in a window of some size."""

    def visit(address, size=WIDE):
        page.goto("about:blank")
        page.set_viewport_size(size)
        page.goto(address)
        return browser.Viewer(page)

    with browser.watched(page):
        yield visit


@pytest.fixture
def viewer(visit, url):
    return visit(url)


def on_screen(viewer):
    """Names the nodes whose middle is on the canvas."""
    script = """canvas => {
        const { left, right, top, bottom } = canvas.getBoundingClientRect();
        return [...canvas.querySelectorAll("[data-node]")].filter((node) => {
            const box = node.getBoundingClientRect();
            const [x, y] = [box.x + box.width / 2, box.y + 10];
            return x > left && x < right && y > top && y < bottom;
        }).map((node) => node.dataset.node);
    }"""
    return set(viewer.frame.locator("svg.graph").evaluate(script))


def is_searching(viewer):
    return viewer.role("searchbox").evaluate("box => box === document.activeElement")


def link_of(viewer):
    viewer.role("button", "Copy link").click()
    return viewer.role("textbox", "Link to this view").input_value()


def click_line(viewer, text):
    viewer.frame.locator(".line.makes", has_text=text).click()
    (selected,) = viewer.names(".selected")
    return selected


def open_tall(viewer):
    viewer.search("main/tall")
    viewer.page.keyboard.press("Enter")
    assert viewer.node("main/tall").get_attribute("aria-expanded") == "true"


def test_slash_works_on_a_fresh_page_and_replaces_the_last_search(viewer):
    for name in ("tall", "h7"):
        viewer.page.keyboard.type(f"/{name}\n")
        assert viewer.names(".selected") == {f"main/{name}"}


def test_keys_work_after_each_control(viewer):
    viewer.search("main/tall")
    for use in (
        viewer.role("tab", "Information").click,
        lambda: link_of(viewer),
        viewer.role("checkbox", "Constants").check,
        viewer.role("combobox", "Colour").focus,
    ):
        use()
        viewer.page.keyboard.press("c")
        assert viewer.text("[role=tab][aria-selected=true]") == "Computation"
        use()
        viewer.page.keyboard.press("/")
        assert is_searching(viewer)


def test_a_notebook_keeps_its_keys_and_its_history(page, explorer, tmp_path):
    notebook = tmp_path / "notebook.html"
    notebook.write_text(f"<meta charset=utf-8><input>{explorer._repr_html_()}", encoding="utf-8")
    with browser.watched(page):
        page.goto(notebook.as_uri())
        viewer = browser.Viewer(page, page.frame_locator("iframe"))
        assert page.evaluate("document.activeElement.tagName") == "BODY"
        page.locator("input").press_sequentially("/f")
        assert page.locator("input").input_value() == "/f"
        entries = page.evaluate("history.length")
        viewer.role("button", "Fit").click()
        page.keyboard.type("/tall\n")
        assert viewer.names(".selected") == {"main/tall"}
        assert page.evaluate("history.length") == entries


def test_a_cell_that_starts_hidden_is_fitted_once_it_shows(page, explorer, tmp_path):
    notebook = tmp_path / "notebook.html"
    cell = explorer._repr_html_()
    notebook.write_text(f"<meta charset=utf-8>{cell}<div hidden>{cell}", encoding="utf-8")
    with browser.watched(page):
        page.goto(notebook.as_uri())
        seen, hidden = (frame.locator(".world") for frame in page.frames[1:])
        hidden.locator(".node").first.wait_for(state="attached")
        page.locator("[hidden]").evaluate("cell => cell.hidden = false")
        fitted = seen.get_attribute("transform")
        page.frames[2].locator(f'.world[transform="{fitted}"]').wait_for()


def test_tab_goes_only_to_nodes_on_screen(visit, url):
    viewer = visit(url, SMALL)
    open_tall(viewer)
    seen, reached = on_screen(viewer), set()
    assert len(viewer.names() - seen) > 5
    viewer.frame.locator("svg.graph").focus()
    while True:
        viewer.page.keyboard.press("Tab")
        name = viewer.page.evaluate("document.activeElement.dataset.node")
        if name is None:
            break
        reached.add(name)
    assert "main/tall" in reached and reached <= seen


@pytest.mark.parametrize("gesture", ["double click", "Backspace"])
def test_a_tall_box_that_is_closed_from_below_stays_in_sight(visit, url, gesture):
    viewer = visit(url, SMALL)
    viewer.search("tall log1p")
    assert "main/tall" not in on_screen(viewer)
    if gesture == "Backspace":
        viewer.page.keyboard.press("Backspace")
    else:
        frame = viewer.frame.locator('.frame[data-path="main/tall"]').bounding_box()
        (last,) = viewer.names(".selected")
        viewer.page.mouse.dblclick(frame["x"] + 4, viewer.top(last)[1])
    assert viewer.node("main/tall").get_attribute("aria-expanded") == "false"
    assert "main/tall" in on_screen(viewer)


def test_a_double_click_on_an_op_closes_nothing(viewer):
    viewer.search("main/loss")
    drawn = viewer.names()
    viewer.node("main/loss").dblclick()
    assert viewer.names() == drawn and viewer.names(".selected") == {"main/loss"}


def test_a_link_keeps_the_trace_the_line_and_the_theme(viewer, visit):
    def shown(viewer):
        marks = [viewer.names(mark) for mark in (".traced", ".made", ".selected")]
        theme = viewer.frame.locator(".viewer").get_attribute("data-theme")
        return [*marks, viewer.text(".line.current"), theme]

    viewer.search("main/h1")
    viewer.menu("main/h1", "Trace inputs")
    click_line(viewer, "conv1 = conv_layer(x)")
    viewer.role("button", "Theme").click()
    before = shown(viewer)
    assert all(before) and before[-1] == "dark"
    assert shown(visit(link_of(viewer))) == before


def test_a_link_shows_its_selection_in_a_smaller_window(viewer, visit):
    open_tall(viewer)
    inside = [name for name in on_screen(viewer) if name.startswith("main/tall/")]
    lowest = max(inside, key=lambda name: viewer.top(name)[1])
    assert viewer.top(lowest)[1] > SMALL["height"]
    viewer.node(lowest).click()
    again = visit(link_of(viewer), SMALL)
    assert again.names(".selected") == {lowest} and lowest in on_screen(again)


def first_release_link(url, **state):
    usual = {"details": False, "together": False, "colour": "", "unfolded": [], "panel": None}
    return f"{url}#{quote(json.dumps({**usual, 'camera': [-4000, -9000, 1], **state}))}"


def test_a_link_of_the_first_release_opens(visit, url):
    state = {"open": ["main", "main/h7", "gone"], "selected": "main/h7/attend", "colour": "flops"}
    viewer = visit(first_release_link(url, **state, panel="information"))
    assert viewer.names(".selected") == {"main/h7/attend"} <= on_screen(viewer)
    assert viewer.role("combobox", "Colour").input_value() == "flops"
    assert "FLOPs" in viewer.text("[role=tabpanel]")


@pytest.mark.parametrize(
    "state, said",
    [
        ({"open": ["main"], "selected": "old/op"}, "no longer has old/op"),
        ({"open": ["old"]}, "no longer has old"),
        ({"open": ["main"], "trace": {"name": "old", "direction": "inputs"}}, "no longer has old"),
        ({"camera": "far"}, "link is damaged"),
    ],
)
def test_a_link_that_no_longer_fits_says_so(visit, url, state, said):
    viewer = visit(first_release_link(url, **state))
    assert said in viewer.text(".status") and on_screen(viewer)


def test_back_undoes_one_gesture_and_forward_redoes_it(viewer):
    def wait_for(name):
        viewer.frame.locator(f'.selected[data-node="{name}"]').wait_for()

    first = viewer.names()
    viewer.search("main/loss")
    viewer.search("h7 softmax")
    (softmax,) = viewer.names(".selected")
    viewer.page.keyboard.press("Shift+ArrowDown")  # A pan is no step.
    viewer.page.go_back()
    wait_for("main/loss")
    assert softmax not in viewer.names()
    viewer.page.go_back()
    viewer.frame.locator(".node.selected").wait_for(state="detached")
    assert viewer.names() == first
    viewer.page.go_forward()
    wait_for("main/loss")


def test_search_puts_the_meant_thing_first(viewer):
    meant = {
        "h7 softmax": "main/h7/attend/softmax",
        "h7/softmax": "main/h7/attend/softmax",
        "Softmax  H7": "main/h7/attend/softmax",
        "h1 softmax": "main/h1/attend/softmax",
        "h7 weights": "main/h7/attend/softmax",
        "h7 soft exp": "main/h7/attend/softmax/raised",
        "conv1": "main/conv_layer",
        "conv1 w": "main/conv_layer/w",
        "train_op": "main/train_op",
        "adam": "main/train_op",
        "conv_layer/w/adam": "main/conv_layer/w/Adam",
        "main/loss:0": "main/loss",
        "h8 softmax": None,
    }
    found = {}
    for query in meant:
        viewer.role("searchbox").fill(query)
        found[query] = viewer.role("listbox").evaluate(
            "list => list.querySelector('[role=option]')?.firstChild.data"
        )
    assert found == meant


def test_search_finds_a_calls_variable_in_a_graph_that_was_not_recorded(visit, x, tmp_path):
    first = conv_layer(x)
    conv_layer(first)
    vz.explore(x.graph).save(tmp_path / "page.html")
    viewer = visit((tmp_path / "page.html").as_uri())
    viewer.search("first")
    assert viewer.names(".selected") == {first.op.name}


def test_a_summarys_line_selects_the_summary(viewer):
    click_line(viewer, "tf.summary.scalar(")
    (selected,) = viewer.names(".selected")
    viewer.role("tab", "Information").click()
    assert selected.endswith("loss_curve") and "ScalarSummary" in viewer.text("[role=tabpanel]")


def test_the_source_has_room_in_a_small_window(visit, url):
    viewer = visit(url, SMALL)
    viewer.search("h7 raised")
    for panel in ("Information", "Computation"):
        viewer.role("tab", panel).click()
        viewer.page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        code, line = (viewer.frame.locator(s).bounding_box() for s in (".code", ".line.current"))
        assert code["height"] >= 10 * line["height"]
        assert code["y"] <= line["y"] <= code["y"] + code["height"] - line["height"]
    assert viewer.page.evaluate("document.documentElement.scrollWidth") == SMALL["width"]


def test_a_line_stays_in_the_block_that_is_read(viewer):
    assert click_line(viewer, "raised = tf.exp(x)") == "main/h10/attend/softmax/raised"
    viewer.search("main/h7")  # It is only selected.
    assert click_line(viewer, "raised = tf.exp(x)") == "main/h7/attend/softmax/raised"
    assert click_line(viewer, "hidden = attend(hidden)") == "main/h7/attend"
    viewer.search("h1 shares")
    viewer.search("main/loss")  # Three blocks are open, and h1 was the last to be visited.
    assert click_line(viewer, "weights = softmax(x)") == "main/h1/attend/softmax"
    viewer.search("main/h7")
    viewer.page.keyboard.press("Escape")
    assert click_line(viewer, "weights = softmax(x)") == "main/h7/attend/softmax"


def test_a_line_goes_to_the_block_that_a_link_opens(visit, url):
    viewer = visit(first_release_link(url, open=["main", "main/h1"], unfolded=["main/h10"]))
    assert click_line(viewer, "raised = tf.exp(x)") == "main/h1/attend/softmax/raised"


def unit(x):
    bent = tf.tanh(x)
    return tf.square(bent)


def stage(x):
    for _ in range(3):
        x = unit(x)
    return tf.sin(x)


def repeating(x):
    for _ in range(3):
        x = stage(x)
    for _ in range(4):
        inner = tf.cos(x)
        x = tf.exp(inner)
    for _ in range(3):
        summed = unit(x) + 1
        x = summed
    return x


def test_a_line_stays_in_a_nested_repeat_and_in_a_loops_turn(visit, tmp_path):
    vz.explore(repeating, tf.TensorSpec([2])).save(tmp_path / "page.html")
    viewer = visit((tmp_path / "page.html").as_uri())
    for read, line, meant in [
        ("stage_2/unit_1", "bent = tf.tanh(x)", "stage_2/unit_1/bent"),
        ("stage_1/unit_2/bent", "x = unit(x)", "stage_1/unit_2"),
        ("stage_1/unit_2/bent", "x = stage(x)", "stage_1"),
        ("x_2", "inner = tf.cos(x)", "inner_2"),
        ("unit_1/bent", "summed = unit(x) + 1", "summed_1"),
    ]:
        viewer.search(f"repeating/{read}")
        assert viewer.names(".selected") == {f"repeating/{read}"}
        assert click_line(viewer, line) == f"repeating/{meant}"


@pytest.mark.parametrize("last", ["conv1 = conv_layer(x)", "for number in"])
def test_a_drag_selects_text_and_a_click_in_it_still_chooses(viewer, last):
    first = viewer.frame.locator(".line", has_text="conv1 = conv_layer(x)").first
    first.evaluate("line => line.scrollIntoView({block: 'center'})")
    start, end = first.bounding_box(), viewer.frame.locator(".line", has_text=last).first
    viewer.page.mouse.move(start["x"] + 50, start["y"] + 8)
    viewer.page.mouse.down()
    viewer.page.mouse.move(start["x"] + 450, end.bounding_box()["y"] + 8, steps=3)
    viewer.page.mouse.up()
    text = viewer.page.evaluate("String(getSelection())")
    assert "conv1 = conv_layer(x)" in text and last in text
    assert not viewer.names(".selected") and not viewer.text(".status")
    first.click(position={"x": 120, "y": 8})
    assert viewer.names(".selected") == {"main/conv_layer"}


def test_arrows_move_between_lines_and_nodes_and_add_no_steps(viewer):
    page = viewer.page
    viewer.search("h7 raised")
    click_line(viewer, "raised = tf.exp(x)")
    entries = page.evaluate("history.length")
    for key, line, selected in [
        ("ArrowDown", "shares = raised /", "main/h7/attend/softmax/shares"),
        ("ArrowDown", "weights = softmax(x)", "main/h7/attend/softmax"),
        ("ArrowUp", "shares = raised /", "main/h7/attend/softmax/shares"),
    ]:
        page.keyboard.press(key)
        assert line in viewer.text(".line.current:focus")
        assert viewer.names(".selected") == {selected}
    viewer.node(selected).focus()
    page.keyboard.press("ArrowUp")
    (moved,) = viewer.names(".selected")
    page.wait_for_url(lambda url: quote(f'"selected":"{moved}"', safe="") in url)
    assert moved != selected and page.evaluate("history.length") == entries
    page.go_back()
    viewer.frame.locator('.selected[data-node$="raised"]').wait_for()


def residual(x, widens):
    bent = tf.tanh(x)
    if widens:
        padded = tf.pad(bent, [[1, 1]])
        bent = padded
    summed = bent + 1
    return summed


def widening(x):
    for number in range(3):
        x = residual(x, widens=number == 0)
    waves = tf.sin(x)
    return waves


def test_arrows_keep_to_the_block_in_which_they_began(visit, tmp_path):
    vz.explore(widening, tf.TensorSpec([2])).save(tmp_path / "page.html")
    viewer = visit((tmp_path / "page.html").as_uri())
    viewer.search("widening/residual_1/bent")
    click_line(viewer, "bent = tf.tanh(x)")
    viewer.page.keyboard.press("ArrowDown")
    assert "none in residual_1" in viewer.text(".status")
    assert viewer.names(".selected") == {"widening/residual_1/bent"}
    for key, line, selected in [
        ("ArrowDown", "summed = bent + 1", "residual_1/summed"),
        ("ArrowDown", "x = residual(", "residual_1"),
        ("ArrowDown", "waves = tf.sin(x)", "waves"),
        ("ArrowUp", "x = residual(", "residual_1"),
        ("ArrowUp", "summed = bent + 1", "residual_1/summed"),
        ("ArrowUp", "padded = tf.pad(", "residual_1/summed"),
        ("Enter", "padded = tf.pad(", "residual/padded"),
        ("ArrowDown", "summed = bent + 1", "residual/summed"),
    ]:
        viewer.page.keyboard.press(key)
        assert line in viewer.text(".line.current:focus")
        assert viewer.names(".selected") == {f"widening/{selected}"}


def test_an_arrow_passes_hidden_ops_and_enter_shows_them(viewer):
    click_line(viewer, "loss = tf.reduce_mean(tall(hidden))")
    viewer.page.keyboard.press("ArrowDown")
    assert "loss_curve" in viewer.text(".line.current")
    assert not viewer.role("checkbox", "Constants").is_checked()
    viewer.page.keyboard.press("Enter")
    assert viewer.names(".selected") == {"main/loss_curve"}


def test_the_status_stays_on_the_picture_in_a_small_window(visit, url):
    viewer = visit(url, SMALL)
    viewer.search("h7 raised")
    viewer.menu("main/h7/attend/softmax/raised", "Trace inputs")
    click_line(viewer, "raised = tf.exp(x)")
    link_of(viewer)
    status, canvas = (viewer.frame.locator(s).bounding_box() for s in (".status", "svg.graph"))
    assert canvas["x"] < status["x"] < status["x"] + status["width"] < canvas["x"] + canvas["width"]


@pytest.mark.parametrize("is_first", [True, False])
def test_the_first_view_of_a_wide_model_shows_its_start(visit, tmp_path, is_first):
    with tf.Graph().as_default() as graph:
        image = tf.placeholder(tf.float32, [2, 4], "image")
        names = [f"a_feature_with_a_long_name_{letter}" for letter in "abcdefg"]
        more = [tf.placeholder(tf.float32, [2, at], name) for at, name in enumerate(names, 5)]
        tf.concat([tall(image), *more] if is_first else [*more, tall(image)], 1)
    vz.explore(graph).save(tmp_path / "page.html")
    viewer = visit((tmp_path / "page.html").as_uri(), SMALL)
    assert viewer.frame.locator(".world").bounding_box()["width"] > SMALL["width"]
    assert {"image", "Sin"} <= on_screen(viewer)
