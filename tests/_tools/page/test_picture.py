"""`save("model.svg")` has the viewer draw a picture, with no browser open."""

import asyncio
import sys
from xml.etree import ElementTree

import pytest
import tensorflow.compat.v1 as tf
from support.helpers import needs_tf2

import visualizable as vz
from visualizable._commands.cli import main


def block(x):
    hidden = tf.tanh(x)
    return tf.square(hidden)


def stem(x):
    scaled = tf.exp(x)
    return tf.sin(scaled)


def model(x):
    h = stem(x)
    for _ in range(4):
        h = block(h)
    return tf.cos(h)


@pytest.fixture(scope="module")
def viewed():
    with tf.Graph().as_default() as graph, vz.record():
        images = tf.placeholder(tf.float32, [2])
        model(images)
    return vz.view(graph)


def parsed(path):
    """Return the names of a picture's nodes, and its edges."""
    elements = list(ElementTree.parse(path).getroot().iter())
    edges = [shape for shape in elements if "edge" in shape.get("class", "").split()]
    return {shape.get("data-node") for shape in elements} - {None}, edges


@pytest.mark.slow
@needs_tf2  # Playwright is installed only beside TensorFlow 2.
def test_depth_and_opened_boxes_also_in_a_notebooks_event_loop(viewed, tmp_path):
    async def in_a_cell():
        vz.explore(viewed).save(tmp_path / "new" / "model.SVG", depth=2, open="model/block*")

    asyncio.run(in_a_cell())
    names, edges = parsed(tmp_path / "new" / "model.SVG")
    assert {"images", "model", "model/stem", "model/block", "model/block/hidden"} <= names
    assert not {"model/stem/scaled", "model/block_1"} & names
    # It needs no style sheet, which drawing programs read only in part.
    assert "var(" not in (tmp_path / "new" / "model.SVG").read_text(encoding="utf-8")
    assert {(edge.get("fill"), edge.get("stroke")) for edge in edges} == {("none", "#8893a5")}


@pytest.mark.quick
@needs_tf2
def test_the_command_hides_a_box_and_the_data_goes_on_through_it(viewed, tmp_path):
    viewed.write(tmp_path / "log")
    picture = ["explore", str(tmp_path / "log"), "-o", str(tmp_path / "m.svg"), "--depth", "2"]
    assert main([*picture, "--hide", "model/block*"]) == 0
    names, edges = parsed(tmp_path / "m.svg")
    assert names == {"images", "model", "model/stem", "model/Cos"}
    assert sum(edge.get("marker-end") == "url(#head)" for edge in edges) == 2


@pytest.mark.slow
@needs_tf2
def test_a_name_that_nothing_has_is_refused(viewed, tmp_path):
    with pytest.raises(vz.VisualizableError, match="no box is named 'stem'.* model/stem"):
        vz.explore(viewed).save(tmp_path / "m.svg", hide=["stem"])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("m.png", {}, "ends with .svg"),
        ("m.html", {"depth": 2}, "ends with .svg"),
        ("m.svg", {"depth": 0}, "from 1 up"),
    ],
)
def test_what_gives_no_picture_is_refused(viewed, tmp_path, name, options, message):
    with pytest.raises(vz.VisualizableError, match=message):
        vz.explore(viewed).save(tmp_path / name, **options)


def test_without_the_extra_the_error_says_what_to_install(viewed, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "playwright.sync_api", None)
    with pytest.raises(vz.VisualizableError, match=r"\[picture\]"):
        vz.explore(viewed).save(tmp_path / "m.svg")


@pytest.mark.slow
@needs_tf2
def test_nothing_is_painted_over_the_words_on_an_edge(tmp_path):
    def scaled(h, factor):
        bent = tf.tanh(h)
        return bent * factor

    def stack(h):
        factor, h = tf.exp(h), tf.sin(h)
        for _ in range(3):
            h = scaled(h, factor)
        return h

    vz.explore(stack, tf.TensorSpec([2])).save(tmp_path / "model.svg", depth=2)
    shapes = ElementTree.parse(tmp_path / "model.svg").iter()
    (words,) = (shape for shape in shapes if shape.get("class") == "edge-note")
    assert "to each" in words.itertext() and words.get("fill") == "#1f62d6"
    assert words.get("stroke") is None


@pytest.mark.slow
@needs_tf2
def test_hiding_a_box_opens_no_other(tmp_path):
    def two_halves(x):
        return stem(x) + block(x)

    explorer = vz.explore(two_halves, tf.TensorSpec([2]))
    explorer.save(tmp_path / "all.svg")
    explorer.save(tmp_path / "less.svg", hide=["two_halves/block", "two_halves/add"])
    before, after = (parsed(tmp_path / name)[0] for name in ("all.svg", "less.svg"))
    assert "two_halves/stem" in after and after < before


@pytest.mark.slow
@needs_tf2
def test_characters_that_xml_forbids_are_replaced(tmp_path):
    def odd(x):
        return tf.exp(x)

    odd.__code__ = odd.__code__.replace(co_name="a\x01\x1b\uffffb\U0001f600")
    odd.__name__ = odd.__qualname__ = odd.__code__.co_name
    vz.explore(lambda x: odd(stem(x)), tf.TensorSpec([2])).save(tmp_path / "m.svg", depth=3)
    text = "".join(ElementTree.parse(tmp_path / "m.svg").getroot().itertext())
    assert "a\ufffd\ufffd\ufffdb\U0001f600" in text


@pytest.mark.slow
@needs_tf2
def test_the_picture_of_a_diff_shows_its_causes_as_the_page_does(tmp_path):
    def net(x, last):
        def head(h):
            return last(tf.exp(h))

        return head(block(stem(x)))

    sides = (vz.view(net, tf.TensorSpec([2]), last) for last in (tf.sin, tf.cos))
    vz.diff(*sides).save(tmp_path / "diff.svg")
    assert "net/head/Cos" in parsed(tmp_path / "diff.svg")[0]
