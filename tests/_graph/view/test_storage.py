"""Views on disk, and other people's files."""

import json
import os
import shutil

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import built, needs_tf2
from support.processes import ROOT, cold_python
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import visualizable as vz
from visualizable import Frame
from visualizable._graph.view.building import building
from visualizable._graph.view.log.labels import FACTS_FILE
from visualizable._graph.view.log.paths import found_paths

SAMPLE = ROOT / "tests" / "samples" / "format-1"


def model(x):
    secret_weights = tf.Variable([1.0, 2.0])
    y = tf.cond(x > 0, lambda: x * secret_weights, lambda: secret_weights - x)
    return tf.gradients(y, x)[0]


@pytest.fixture
def view():
    return vz.view(model, tf.TensorSpec([]))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_view_reads_back_whole(view, tmp_path):
    view.write(tmp_path / "ünï code" / "logs", source="full")
    loaded = vz.view(tmp_path / "ünï code" / "logs")
    assert loaded.graph_def == view.graph_def
    assert loaded._facts == view._facts
    assert loaded.where("model/y") == view.where("model/y")


def test_tensorboard_finds_the_graph_with_its_shapes(view, tmp_path):
    view.write(tmp_path)
    nodes = {node.name: node for node in EventAccumulator(str(tmp_path)).Reload().Graph().node}
    assert nodes["model/y"].attr["_output_shapes"].list.shape[0].dim[0].size == 2


def test_paths_are_relative_and_source_is_optional(view, tmp_path):
    view.write(tmp_path / "with")
    view.write(tmp_path / "without", source=False)
    with_source, without = (b"".join(contents(tmp_path / n).values()) for n in ("with", "without"))
    assert (
        str(ROOT).encode() not in with_source
        and b'"tests/_graph/view/test_storage.py"' in with_source
    )
    assert b"tf.Variable(" in with_source and b"tf.Variable(" not in without
    origin = vz.view(tmp_path / "without").where("model/y")
    assert (origin.line, origin.code) == (view.where("model/y").line, None)


def test_event_files_already_there_are_not_harmed(view, graph, tmp_path):
    writer = tf.summary.FileWriter(str(tmp_path), built(lambda: tf.no_op("theirs")))
    writer.flush()
    before = contents(tmp_path)
    board = EventAccumulator(str(tmp_path))
    view.write(tmp_path)
    view.write(tmp_path)
    assert before.items() <= contents(tmp_path).items()
    board.Reload()
    writer.add_summary(tf.Summary(value=[tf.Summary.Value(tag="loss", simple_value=1)]))
    writer.close()
    assert board.Reload().Tags()["scalars"] == ["loss"]  # it still follows the user's file
    assert vz.view(tmp_path).graph_def == view.graph_def


def test_the_sample_of_format_1_opens():
    view = vz.view(SAMPLE)
    origin = view.where("gradients/Square_grad/Mul")
    assert (origin.line, origin.function, origin.variable) == (6, "layer", "y")
    assert origin.code == "y = tf.square(x * w)"
    assert [frame.code for frame in origin.stack][0] == "loss = layer(x)"
    _, row = vz.summarize(view).rows
    assert (row.type, row.params, row.inputs) == ("layer", 1, "float32[...]")
    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(view.graph_def, name="")
        session.run("init")
        assert session.run("layer/y:0", {"x:0": 2.0}) == 36.0


def save_all(folder):
    with tf.Graph().as_default() as graph, tf.Session() as session:
        x = tf.placeholder(tf.float32, name="x")
        y = tf.multiply(x, tf.Variable(2.0), name="y")
        session.run(tf.global_variables_initializer())
        tf.saved_model.simple_save(session, str(folder / "saved"), {"x": x}, {"y": y})
        tf.train.export_meta_graph(str(folder / "model.meta"))
        tf.train.write_graph(graph, str(folder), "graph.pb", as_text=False)
        tf.train.write_graph(graph, str(folder), "graph.pbtxt")
        tf.summary.FileWriter(str(folder / "logs" / "train"), graph).close()
    text = (folder / "graph.pbtxt").read_text()
    (folder / "WINDOWS.PBTXT").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))


@pytest.mark.parametrize(
    "name",
    "saved saved/saved_model.pb model.meta graph.pb graph.pbtxt WINDOWS.PBTXT logs logs/train".split(),
)
def test_saved_graphs_open_and_say_that_they_have_no_source(tmp_path, name):
    save_all(tmp_path)
    view = vz.view(tmp_path / name)
    assert {"x", "y"} <= {node.name for node in view.graph_def.node}
    with pytest.raises(vz.VisualizableError, match="a saved graph has no source lines"):
        view.where("y")
    view.write(tmp_path / "again")
    assert vz.view(tmp_path / "again").graph_def == view.graph_def


@needs_tf2
def test_a_tf2_saved_model_keeps_its_functions(tmp_path):
    module = tf.Module()
    module.f = tf.function(lambda x: tf.abs(x), input_signature=[tf.TensorSpec([])])
    tf.saved_model.save(module, str(tmp_path))
    functions = vz.view(tmp_path).graph_def.library.function
    assert "Abs" in {node.op for function in functions for node in function.node_def}


def cut(path, share=0.5):
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    return path


def write(path, data):
    path.write_bytes(data)
    return path


def edited(folder, **changes):
    facts = folder / "view" / FACTS_FILE
    facts.write_text(json.dumps({**json.loads(facts.read_text()), **changes}))
    return facts


def events(folder):
    return next(folder.glob("*tfevents*"))


def copied(folder):
    shutil.copytree(folder / "view", folder / "other")
    return folder


BAD = {
    "No such file": lambda folder: folder / "missing.pb",
    "is empty": lambda folder: write(folder / "empty.pb", b""),
    "is cut off, or is not a log": lambda folder: cut(folder / "graph.pb"),
    "is cut off, or is not a log dir": lambda folder: cut(folder / "model.meta"),
    "or is not a log directory": lambda folder: write(folder / "a.pb", b"cos\nsystem\n(S'id'\ntR."),
    "a log directory, an event": lambda folder: write(folder / "a.pbtxt", b"\xff\x00 not a graph"),
    "needs x": lambda folder: write(folder / "a.pbtxt", b'node { name: "y" op: "Abs" input: "x" }'),
    "not a TensorBoard event file": lambda folder: cut(events(folder / "logs" / "train"), 0.2),
    "holds no graph": lambda folder: folder / "saved" / "variables",
    "holds several graphs": copied,
    "format version 2, and this release reads up to 1": lambda folder: edited(folder, format=2),
    "has no format version": lambda folder: edited(folder, format=None),
    "is damaged": lambda folder: edited(folder, stacks=[[0, 0]]),
    "is not JSON": lambda folder: cut(folder / "view" / FACTS_FILE),
}


@pytest.mark.parametrize("cause", BAD)
def test_bad_input_gets_one_line_with_the_file_and_the_cause(view, tmp_path, cause):
    save_all(tmp_path)
    view.write(tmp_path / "view")
    path = BAD[cause](tmp_path)
    with pytest.raises(vz.VisualizableError) as caught:
        vz.view(path)
    (line,) = str(caught.value).splitlines()
    assert line.startswith(f"{path}: ") and cause in line


def test_a_views_event_file_is_checked(view, tmp_path):
    view.write(tmp_path)
    write(events(tmp_path), events(tmp_path).read_bytes().replace(b"secret", b"SECRET"))
    with pytest.raises(vz.VisualizableError, match="tfevents.*does not match"):
        vz.view(tmp_path)


def test_a_failed_write_leaves_nothing(view, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(vz.VisualizableError, match="file/logs: cannot write there: Not a dir"):
        view.write(tmp_path / "file" / "logs")
    (tmp_path / "late" / FACTS_FILE).mkdir(parents=True)  # fails after the event file
    with pytest.raises(vz.VisualizableError, match="late: cannot write there"):
        view.write(tmp_path / "late")
    assert os.listdir(tmp_path / "late") == [FACTS_FILE]


def test_a_graph_past_the_limit_is_refused(tmp_path):
    one = tf.GraphDef(node=[tf.NodeDef(name="a", op="NoOp")])
    for name, node in (("a.pb", one.SerializeToString()), ("a.pbtxt", str(one).encode())):
        with pytest.raises(vz.VisualizableError, match="1,000,001 ops, and the limit is 1,000,000"):
            vz.view(write(tmp_path / name, node * (building.MOST_OPS + 1)))


@pytest.mark.slow
def test_a_graph_past_2_gb_is_written_without_its_large_constants(graph, tmp_path):
    data = np.ones([2**27], np.float32)
    with vz.record():
        for _ in range(4):
            table = tf.constant(data)
        small = tf.constant([1.0, 2.0])
    with pytest.warns(vz.VisualizableWarning, match="without the values of 4 large constant"):
        vz.view(graph).write(tmp_path)
    *_, large, small = vz.view(tmp_path).graph_def.node
    assert large.name == "table_3" and large.attr["value"].tensor.tensor_shape.dim[0].size == 2**27
    assert tf.make_ndarray(small.attr["value"].tensor).tolist() == [1.0, 2.0]


@pytest.mark.slow
def test_the_sample_of_a_watched_run_opens_whole(tmp_path):
    sample = SAMPLE.with_name("format-1-watched")
    assert vz.view(sample).where("Log").code.startswith("loss = tf.math.log(")
    vz.explore(sample).save(tmp_path / "page.html")
    assert "Inf at step 3: " in (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "Time by line" in str(vz.schedule(sample))
    assert "batch = tf.fill(" in cold_python("-m", "visualizable", "where", sample, "Fill").stdout


def test_source_is_not_taken_from_a_sibling_copy_of_the_project(tmp_path, monkeypatch):
    frames = [Frame("train.py", 1, "<module>", "build()"), Frame("net.py", 1, "build", "y = f(x)")]
    monkeypatch.chdir(tmp_path)

    def copy(name, net):
        (tmp_path / name).mkdir()
        (tmp_path / name / "train.py").write_text("build()\n")
        (tmp_path / name / "net.py").write_text(net)

    for name, net in [("a", "y = g(x)\n"), ("own", "y = f(x)\n"), ("z", "y = g(x)\n")]:
        copy(name, net)
    own = {file: str(tmp_path / "own" / file) for file in ("train.py", "net.py")}
    assert found_paths(frames, "logs") == own
    copy("alike", "y = f(x)\n")
    assert found_paths(frames, "logs") == {"train.py": "train.py", "net.py": "net.py"}
