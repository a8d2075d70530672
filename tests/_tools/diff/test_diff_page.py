"""The page of a comparison, walked in Chromium."""

import runpy

import pytest
import tensorflow.compat.v1 as tf
from support import browser
from support.helpers import needs_tf2

import visualizable as vz
from visualizable._tools.diff.report.page_data import edited_lines

MARK = "classified".upper()  # The text of this file must not hold it.
MODEL = """\
import tensorflow.compat.v1 as tf

def squash(x):
    bent = tf.tanh(x)
    return tf.square(bent)

def block(x, floor):
    w = tf.Variable(tf.ones([4, 4]))
    mixed = tf.matmul(x, w)
    active = squash(mixed)
    return tf.maximum(active, floor)

def head(x, skip, width=2):
    joined = tf.subtract(x, skip)
    v = tf.Variable(tf.ones([4, width]))
    logits = tf.matmul(joined, v)
    return tf.sigmoid(logits)

def model(x):
    h = x
    for i in range(6):
        h = block(h, 0.25)
    return head(h, x)  # </script><img src=x onerror=alert(1)>
"""
ACTIVATION = ("active = squash(mixed)", "active = tf.nn.relu(mixed)")
ONE_FLOOR = ("block(h, 0.25)", "block(h, 0.75 if i == 5 else 0.25)")
WIDTH = ("width=2", "width=3")
SWAP = ("subtract(x, skip)", "subtract(skip, x)")


def version(folder, *edits):
    """Return the view of the model with some edits. Every version is in a file `model.py`."""
    text = MODEL
    for old, new in edits:
        text = text.replace(old, new)
    (folder / ".git").mkdir(parents=True)
    (folder / "model.py").write_text(text)
    model = runpy.run_path(str(folder / "model.py"))["model"]
    with vz.record(folder), tf.Graph().as_default():
        return vz.view(model(tf.placeholder(tf.float32, [1, 4], "x")))


@pytest.fixture(scope="module")
def views(tmp_path_factory):
    folder = tmp_path_factory.mktemp("versions")
    return version(folder / "a"), version(folder / "b", ACTIVATION, ONE_FLOOR, WIDTH, SWAP)


@pytest.fixture
def show(page, tmp_path):
    def show(before, after, source="full"):
        vz.diff(before, after).save(tmp_path / "diff.html", source)
        page.goto("about:blank")
        page.goto((tmp_path / "diff.html").as_uri())

    with browser.watched(page):
        yield show


def go_to(viewer, text):
    viewer.frame.locator(".step", has_text=text).first.click()


def statements(viewer):
    """Return the line that is lit in each version of the source."""
    lines = (viewer.text(f"[aria-label={side}] .current") for side in ("Before", "After"))
    return tuple(line.strip() for line in lines)


def last_parts(names):
    return {name.rpartition("/")[2] for name in names}


@pytest.mark.quick
@needs_tf2
def test_it_opens_on_the_marked_causes(page, show, views):
    show(*views)
    viewer = browser.Viewer(page)
    assert last_parts(viewer.names(".is-added:not(.quiet)")) == {"active"}
    assert last_parts(viewer.names(".is-removed:not(.quiet)")) == {"squash"}
    assert viewer.names(".is-rewired:not(.quiet)") == {"model/head/joined"}
    assert "model/head/logits" in viewer.names(".quiet")
    signs = viewer.frame.locator(".node.is-removed .sign").all_text_contents()
    assert set(signs) == {"−"} and "− removed" in " ".join(viewer.text(".legend").split())
    # Five blocks changed alike and stay folded. The sixth has another constant too.
    assert len(viewer.names(".is-added:not(.quiet)")) == 2
    assert viewer.frame.locator(".badge text").all_text_contents() == ["block ×5"]
    # A link enters and leaves each removed call, and one goes on inside the box of that constant.
    assert viewer.frame.locator(".edge.lost").count() == 5
    viewer.role("button", "Fit").click()
    viewer.node("model/head").dblclick()
    assert "⇄1 inside" in viewer.node("model/head").get_attribute("aria-label")
    assert page.locator("img").count() == 0 and "<img src=x" in viewer.text("[aria-label=After]")


@needs_tf2
def test_each_step_shows_its_op_and_both_sources(page, show, views):
    show(*views)
    viewer = browser.Viewer(page)
    go_to(viewer, "Relu")
    assert last_parts(viewer.names(".selected")) == {"active"}
    assert statements(viewer) == ACTIVATION
    go_to(viewer, "0.75")
    assert set() != viewer.names(".selected") <= viewer.names(".detail.is-changed")
    assert "0.25 → 0.75" in viewer.text(".details")
    assert not viewer.role("checkbox", "Constants").is_checked()
    assert viewer.frame.locator("[aria-label=After] .edited").count() == 4
    assert "width=3" in viewer.text("[aria-label=After] .edited")
    assert "Parameters" in viewer.text(".steps") and "104 → 108" in viewer.text(".steps")

    count, seen = viewer.frame.locator(".step").count(), []
    for _ in range(count):
        page.keyboard.press("n")
        assert len(viewer.names(".selected.marked")) == 1
        seen.append(viewer.text("[aria-current=step]"))
    assert sorted(seen) == sorted(viewer.frame.locator(".step").all_inner_texts())
    viewer.role("button", "Previous").click()
    assert viewer.text("[aria-current=step]") == seen[-2]
    position = viewer.frame.locator(".step").all_inner_texts().index(seen[-2])
    page.wait_for_url(lambda url: f"%22step%22%3A{position}%2C" in url)
    page.reload()
    assert browser.Viewer(page).text("[aria-current=step]") == seen[-2]


@needs_tf2
def test_a_line_of_the_first_version_leads_to_its_removed_op(page, show, views):
    show(*views)
    viewer = browser.Viewer(page)
    viewer.frame.locator("[aria-label=Before] .line", has_text="tf.tanh").click()
    assert last_parts(viewer.names(".selected.is-removed")) == {"bent"}
    assert statements(viewer) == ("bent = tf.tanh(x)", "")
    assert "does not have it" in viewer.text("[aria-label=After] h2")
    viewer.role("tab", "Information").click()
    assert "mixed" in viewer.text(".details")


@needs_tf2
def test_other_edits_are_listed_and_lead_to_their_lines(page, show, views):
    show(*views)
    viewer = browser.Viewer(page)
    assert "Other edits" in str(vz.diff(*views)) and "Other edits" in viewer.text(".steps h2")
    viewer.frame.locator(".edit", has_text="+ def head(x, skip, width=3)").click()
    assert statements(viewer) == tuple(f"def head(x, skip, {width}):" for width in WIDTH)
    assert not viewer.names(".selected") and not viewer.text("[aria-current=step]")


@needs_tf2
def test_an_insertion_and_a_removal_have_a_place_on_both_sides(page, show, views, tmp_path):
    inserted = "joined = block(joined, 0.5)"
    longer = version(
        tmp_path / "longer",
        ("def squash", "LIMIT = 1\n" + "\n" * 40 + "def squash"),
        ("    v = tf", f"    {inserted}\n    v = tf"),
    )
    for sides, lacking in ((views[0], longer), "Before"), ((longer, views[0]), "After"):
        show(*sides)
        viewer = browser.Viewer(page)
        place = viewer.frame.locator(f"[aria-label={lacking}] .place")
        for select in (lambda: None, lambda: viewer.search("head/block/mixed")):  # noqa: B023
            select()
            assert "tf.subtract" in place.evaluate("place => place.previousSibling.textContent")
            assert "after model.py:14" in viewer.text(f"[aria-label={lacking}] h2")
        go_to(viewer, "head/block")
        assert "".join(statements(viewer)) == inserted
        marked = viewer.frame.locator(".line.current").bounding_box()
        assert place.bounding_box()["y"] == pytest.approx(marked["y"], abs=2)
        gaps = viewer.frame.locator(f"[aria-label={lacking}] .gap").all_inner_texts()
        assert len(gaps) == 2 and "v = tf.Variable" in gaps[1]
        assert "weight float32[4,4]" in viewer.text(".details")
        assert "VarHandleOp" not in viewer.text(".details, .steps")


@needs_tf2
def test_a_changed_weight_is_called_one(page, show, views):
    show(*views)
    viewer = browser.Viewer(page)
    viewer.search("head/v")
    assert viewer.text(".details dd .note") == "weight float32[4,2] weight float32[4,3]"


@needs_tf2
def test_removed_repeats_fold_in_their_place(page, show, views, tmp_path):
    show(views[0], version(tmp_path / "short", ("range(6)", "range(2)")))
    viewer = browser.Viewer(page)
    assert viewer.frame.locator(".is-removed .badge text").all_text_contents() == ["block ×4"]
    assert not viewer.names(".is-added")


@needs_tf2
def test_runs_are_chosen_and_may_be_the_same_or_on_one_side(page, show, views, tmp_path):
    runs = {"a/same": 0, "b/same": 0, "a/edited": 0, "b/edited": 1, "b/new": 0}
    for run, side in runs.items():
        views[side].write(tmp_path / run, source=run != "a/edited")
    show(tmp_path / "a", tmp_path / "b")
    viewer = browser.Viewer(page)

    def choose(run):
        option = viewer.frame.locator("[aria-label=Run] option", has_text=f"{run}:")
        viewer.role("combobox", "Run").select_option(option.get_attribute("value"))

    choose("same")
    assert "No difference" in viewer.text(".steps")
    assert viewer.names() and not viewer.names(".marked")
    choose("new")
    assert "The whole run" in viewer.text(".steps")
    assert "no graph" in viewer.text("[aria-label=Before]")
    choose("edited")
    go_to(viewer, "Relu")
    assert statements(viewer) == ("", ACTIVATION[1])
    assert "left out" in viewer.text("[aria-label=Before]")


@needs_tf2
def test_checkpoints_on_one_side_and_on_both(page, show, tmp_path):
    paths = []
    for width in (2, 3):
        with tf.Graph().as_default() as graph, tf.Session() as session:
            session.run(tf.Variable(tf.ones([width]), name="weight").initializer)
            paths.append(tf.train.Saver().save(session, str(tmp_path / f"width{width}" / "ckpt")))
    show(paths[0], graph)
    assert browser.Viewer(page).names(".selected.is-changed") == {"weight"}
    show(*paths)
    assert "weight" in page.locator("[aria-current=step]").inner_text()
    assert not page.locator(".graph").is_visible()


@needs_tf2
def test_in_a_small_notebook(page, views, tmp_path):
    cell = f'<meta charset=utf-8><div style="width:900px">{vz.diff(*views)._repr_html_()}</div>'
    (tmp_path / "notebook.html").write_text(cell, encoding="utf-8")
    with browser.watched(page):
        page.goto((tmp_path / "notebook.html").as_uri())
        viewer = browser.Viewer(page, page.frame_locator("iframe"))
        viewer.role("button", "Next").click()
        assert viewer.text(".stepper small").startswith("2 of")
        left, right = (viewer.role("region", side).bounding_box() for side in ("Before", "After"))
        assert left["y"] == right["y"] and min(left["width"], right["width"]) > 400


@needs_tf2
def test_without_source_the_lines_are_still_named(page, show, views, tmp_path):
    show(*views, source=False)
    assert "squash(mixed)" not in (tmp_path / "diff.html").read_text(encoding="utf-8")
    viewer = browser.Viewer(page)
    go_to(viewer, "Relu")
    assert viewer.text(".version h2") == "Before model.py:10 After model.py:10"


def chain(x, customers, activate):
    for customer in customers:  # noqa: B007
        x = tf.negative(x)
        x = activate(x)
        x = tf.square(x)
    return x


@pytest.mark.parametrize("spelling", ["{}{}", "é {}-{}@mail.org"])
def test_without_source_no_string_from_the_run_is_left(tmp_path, spelling):
    sides = []
    for activate, customers in ((tf.tanh, 71), (tf.sigmoid, 70)):
        with vz.record(), tf.Graph().as_default():
            names = [spelling.format(MARK, number) for number in range(customers)]
            sides.append(vz.view(chain(tf.placeholder(tf.float32, [2]), names, activate)))
    found = vz.diff(*sides)
    for source in ("full", True, False):
        found.save(tmp_path / "diff.html", source=source)
        page = (tmp_path / "diff.html").read_text(encoding="utf-8")
        assert (MARK in page) == (source == "full")
    assert MARK not in str(found) + found._repr_html_()


def test_edited_lines_are_found_in_files_that_moved():
    before = {"old/net.py": "a\nb\nc", "same.py": "a", "gone.py": "a"}
    after = {"new/net.py": "z\na\nB\nc", "same.py": "a"}
    assert edited_lines(before, after) == (
        {"old/net.py": [2], "same.py": []},
        {"new/net.py": [1, 3], "same.py": []},
    )
