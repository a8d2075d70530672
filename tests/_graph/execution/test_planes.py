"""Which planes and elements the previews keep."""

import base64
import json

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.page_values import Page

import visualizable as vz
from visualizable._graph.execution.values import previews


def slices(page, name):
    preview = page.preview(name)
    return [plane["slice"] for plane in (preview, *preview.get("planes", ()))]


def test_tensors_that_share_their_axes_share_their_planes():
    def model(images, scores):
        wide = tf.nn.conv2d(images, tf.ones([3, 3, 3, 6]), 1, "SAME")
        square = tf.nn.relu(tf.image.resize_nearest_neighbor(wide, [6, 6]))
        mixed = tf.matmul(scores, tf.ones([2, 4, 4, 9]))
        total = tf.reduce_sum(mixed, -1, keepdims=True)
        return square, total

    page = Page(model, np.ones([2, 5, 7, 3], "f"), np.ones([2, 4, 4, 4], "f"))
    for name in ("images", "wide", "square"):
        assert slices(page, name) == ["[0,:,:,0]", "[0,:,:,1]", "[0,:,:,2]", "[1,:,:,0]"]
    for name in ("scores", "mixed", "total"):
        assert slices(page, name) == ["[0,0,:,:]", "[0,1,:,:]", "[0,2,:,:]", "[1,0,:,:]"]


def test_a_broadcast_input_keeps_the_element_that_made_a_bad_one():
    def model(x, norms):
        scaled = tf.realdiv(x, norms)
        return scaled

    norms = np.ones([256, 1], "f")
    norms[201] = 0
    page = Page(model, np.ones([2, 256, 9], "f"), norms)
    assert page.preview("scaled")["bad"] == {"index": "[0,201,0]", "kind": "Inf"}
    (plane,) = page.preview("norms")["planes"]
    assert plane["spot"] == {"index": "[201,0]", "for": "[0,201,0]", "cell": [201, 0]}
    assert plane["numbers"] == [["1.0"], ["1.0"], ["0.0"], ["1.0"], ["1.0"]]


@pytest.mark.parametrize("tensors", [1, 1000, 5000])
def test_any_one_bad_element_is_kept_and_drawn(tensors):
    random, budget = np.random.RandomState(tensors), previews.budget_for(tensors)
    for _ in range(200):
        shape = [*random.choice([1, 2, 5], random.randint(5)), random.choice([1, 3, 300])]
        array = random.rand(*random.permutation(shape)).astype(random.choice(["f2", "f4", "c8"]))
        index = tuple(int(random.randint(size)) for size in array.shape)
        array[index] = np.nan
        spots = [previews.Spot(index, index)]
        shown = previews.preview(array, "float32", budget, spots, bool(random.randint(2)))
        assert len(json.dumps(shown)) < 9000
        if array.size > 1:
            plane = shown["planes"][-1]
            row, column = np.subtract(plane["spot"]["cell"], plane["start"])
            assert "nan" in plane["numbers"][row][column]
            drawn = (other for other in (shown, *shown["planes"]) if "heat" in other)
            (heat,) = [other["heat"] for other in drawn if other["slice"] == plane["slice"]]
            assert base64.b64decode(heat["bytes"]).count(255) == 1


def test_text_in_any_plane_is_left_out_for_sharing(tmp_path):
    words = np.full([3, 20, 20], "confidential", object)
    explorer = vz.explore(lambda words: tf.identity(words), words)
    for source in ("full", True):
        explorer.save(tmp_path / "page.html", source=source)
        assert ('"confidential"' in (tmp_path / "page.html").read_text("utf-8")) == (
            source == "full"
        )
