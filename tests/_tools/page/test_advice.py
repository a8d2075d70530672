"""A page made from a log gives only advice that its reader can follow."""

import json

import pytest
import tensorflow.compat.v1 as tf

import visualizable as vz
from visualizable._graph.analysis.analysis import analysis_of
from visualizable._graph.execution.values.tensor_values import TensorValues
from visualizable._graph.view.loading.loading import load_run
from visualizable._tools.page.page import json_of
from visualizable._tools.schedule.schedule import schedule_stored
from visualizable._tools.watch import seen


def data_of(page):
    return json.loads(json_of(page, is_whole=False))


@pytest.fixture
def staged():
    """Return the input and the result of a graph with a staging area, which is never read."""
    with vz.record(), tf.Graph().as_default():
        x = tf.placeholder(tf.float32, [2])
        size = tf.raw_ops.StageSize(dtypes=[tf.float32])
        return x, x * tf.cast(size, tf.float32)


def test_values_come_from_arguments_or_from_a_command(staged, tmp_path):
    _, result = staged
    assert "feed_dict" in data_of(vz.explore(result))["values"]["why"]
    vz.view(result).write(tmp_path)
    why = data_of(vz.explore(tmp_path))["values"]["why"]
    assert "visualizable run --steps" in why and "feed" not in why


def test_a_plain_log_says_how_to_get_lines(staged, tmp_path):
    with staged[0].graph.as_default() as graph:
        tf.summary.FileWriter(str(tmp_path), graph).close()
    assert "visualizable run" in data_of(vz.explore(tmp_path))["noSource"]


def test_stored_values_and_schedules_ask_for_no_feed(staged, tmp_path):
    x, result = staged
    values = TensorValues.of(analysis_of(vz.view(x.graph)), None, {x: [1, 2]}).pack()
    assert "feed it" in str(values["reasons"])
    seen.note(x.graph, values=values, step=1)
    vz.view(x.graph).write(tmp_path)
    reasons = str(data_of(vz.explore(tmp_path))["values"]["reasons"])
    schedule = schedule_stored(load_run(str(tmp_path)), [result.name], True, False)
    for text in (reasons, str(data_of(schedule)["schedule"]["notes"])):
        assert "an input pipeline" in text and "feed it" not in text
