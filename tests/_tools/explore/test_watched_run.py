"""The times and values that a watch stored, in the log and in Chromium."""

import json
import shutil

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support import browser
from support.helpers import needs_tf2

import visualizable as vz
from visualizable._graph.analysis.analysis import analysis_of
from visualizable._graph.execution.values.tensor_values import TensorValues
from visualizable._tools.watch import seen

SECRET = "0.4321"


def layer(x):
    weights = tf.Variable(np.ones((4, 1000), "f"))
    return tf.tanh(tf.matmul(x, weights))


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    folder = tmp_path_factory.mktemp("watched")
    with vz.watch(profile=True), tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [2, 4])
        loss = tf.reduce_sum(layer(x))
        train = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
        with tf.Session() as session:
            session.run(tf.global_variables_initializer())
            feeds = {x: np.full((2, 4), float(SECRET))}
            for _ in range(10):
                session.run(train, feeds)
            values = TensorValues.of(analysis_of(vz.view(graph)), session, feeds).pack()
        seen.note(graph, values=values, step=11)
        tf.train.Saver()  # The graph grows after it was watched.
    vz.view(graph).write(folder)
    return folder


@pytest.mark.slow
@needs_tf2  # Playwright needs a later Python than TensorFlow 1.15 runs on.
def test_the_page_shows_the_times_and_the_values(log, tmp_path):
    explorer = vz.explore(log)
    explorer.save(tmp_path / "whole.html")
    explorer.save(tmp_path / "shared.html", source=False)
    with browser.chromium() as page, browser.watched(page):
        page.set_default_timeout(20_000)
        page.goto((tmp_path / "whole.html").as_uri())
        viewer = browser.Viewer(page)
        for text in ("7 steps from 4 to 10", "Time by line", "Memory by line", "tf.matmul(x"):
            assert text in page.locator(".steps").text_content()
        memory = page.get_by_text("Memory by line")
        hiding = "e => e.parentElement.scrollHeight - e.parentElement.clientHeight"
        assert memory.evaluate(hiding) == 0  # It scrolls with the pane, and in no box of its own.
        assert "source=" not in viewer.text(".watched")
        assert "step 11" in viewer.text(".watched") and "its data" in viewer.text(".watched")
        assert viewer.role("combobox", "Colour").input_value() == "time"
        viewer.role("combobox", "Colour").select_option("memory")
        assert " KB" in viewer.node("layer").text_content()
        viewer.search("x")
        viewer.role("tab", "Computation").click()
        assert SECRET in viewer.text(".details")
        page.goto((tmp_path / "shared.html").as_uri())
        assert "Time by line" in browser.Viewer(page).frame.locator(".steps").text_content()
        assert page.locator(".watched").count() == 0


def test_sharing_leaves_out_the_values_and_keeps_the_times(log, tmp_path):
    vz.explore(log).save(tmp_path / "page.html", source=False)
    vz.view(log).write(tmp_path, source=False)
    assert f'"{SECRET}"' in (log / "visualizable.json").read_text()
    for file in ("page.html", "visualizable.json"):
        text = (tmp_path / file).read_text()
        assert f'"{SECRET}"' not in text and "tf.matmul(x" not in text
        assert "7 steps from 4 to 10" in text


def test_a_stored_schedule_has_the_real_times(log):
    schedule = vz.schedule(log)
    assert "7 steps from 4 to 10" in str(schedule) and "For times" not in str(schedule)
    assert "Tanh" in {step.type for step in schedule.steps} and schedule.passes


@pytest.mark.parametrize(
    "kind, key, value",
    [
        ("times", "held", {"99999": 1}),
        ("times", "nodes", [["Tanh", [0], float("nan"), 0, "tanh", 1]]),
        ("values", "packed", {"previews": 3}),
        ("values", "step", "<b>"),
    ],
)
def test_damaged_observations_are_refused(log, tmp_path, kind, key, value):
    file = tmp_path / "log" / "visualizable.json"
    shutil.copytree(log, file.parent)
    document = json.loads(file.read_text())
    document["observed"][kind][key] = value
    file.write_text(json.dumps(document))
    with pytest.raises(vz.VisualizableError, match="is damaged"):
        vz.explore(file.parent)
