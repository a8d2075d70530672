"""The views and the TensorBoard tab read event files alike, and check their checksums."""

import pytest
import tensorflow.compat.v1 as tf
from support.board import runs_under
from support.processes import cold_python

import visualizable as vz
from visualizable._tensorflow.formats import event_files


@pytest.fixture
def events(x, tmp_path):
    path = tmp_path / "events.out.tfevents.1"
    event_files.write_graph(str(path), x.graph.as_graph_def().SerializeToString())
    assert list(runs_under(tmp_path).find()) == ["."]
    return path


def test_a_changed_byte_is_noticed(events):
    events.write_bytes(events.read_bytes().replace(b"input", b"inpud"))
    with pytest.raises(vz.VisualizableError, match="not a TensorBoard event file"):
        vz.view(events)
    assert runs_under(events.parent).find() == {}


def test_a_file_that_is_still_being_written(events):
    events.write_bytes(events.read_bytes() + events.read_bytes()[:20])
    assert [node.name for node in vz.view(events).graph_def.node] == ["input"]


def test_a_meta_graph_alone(x, tmp_path):
    path = str(tmp_path / "events.out.tfevents.1")
    with tf.io.TFRecordWriter(path) as writer:
        meta_graph = tf.train.export_meta_graph().SerializeToString()
        writer.write(tf.Event(meta_graph_def=meta_graph).SerializeToString())
    assert [node.name for node in vz.view(path).graph_def.node] == ["input"]


def test_importing_the_list_of_runs_imports_no_tensorflow():
    script = "import sys, visualizable._commands.tab.runs; print('tensorflow' in sys.modules)"
    assert cold_python("-c", script).stdout.split() == ["False"]
