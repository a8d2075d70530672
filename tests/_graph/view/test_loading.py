"""The files that people have open, and every other file is refused for what it is."""

import gzip
import io
import json
import os
import pickle
import struct
import tarfile
import uuid
import zipfile

import numpy as np
import pytest
import tensorflow
import tensorflow.compat.v1 as tf
from support.board import runs_under
from support.helpers import built, needs_tf2
from support.processes import cold_python
from support.refusals import refusal
from support.traces import start_fresh_trace

import visualizable as vz
from visualizable._commands.tab.runs import Versions
from visualizable._graph.view.building import building
from visualizable._graph.view.loading import mending
from visualizable._graph.view.log.labels import FACTS_FILE
from visualizable._graph.view.view import contents_of

TEXT = 'node { name: "a" op: "NoOp" }\n# The second op.\nnode { name: "b" op: "NoOp" }\n'


def product():
    x = tf.placeholder(tf.float32, [1, 20], name="x")
    return tf.matmul(x, tf.constant(np.random.rand(20, 20), tf.float32, name="w"), name="y")


@pytest.fixture
def graph_def():
    return built(product).as_graph_def()


@pytest.fixture
def file(tmp_path):
    def write(data, name="model.pb"):
        data = data.SerializeToString() if hasattr(data, "SerializeToString") else data
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return tmp_path / name

    return write


def names(target):
    return [node.name for node in vz.view(target).graph_def.node]


@pytest.mark.parametrize("name", ["model.pb", "model.meta", "model", "model.pbtxt"])
def test_text_and_binary_open_under_any_suffix(file, graph_def, name):
    meta_graph = tf.MetaGraphDef(graph_def=graph_def)
    for data in (graph_def, str(graph_def), meta_graph, str(meta_graph)):
        assert names(file(data, name)) == ["x", "w", "y"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_text_opens_with_any_line_ends(file, line_end, encoding):
    assert names(file(TEXT.replace("\n", line_end).encode(encoding))) == ["a", "b"]


NEWER = 'node { name: "n" op: "NoOp" later_addition { args { nmae: 1 } } }\nlatest_flag: true\n'


def test_fields_newer_than_this_tensorflow_are_skipped(file):
    assert names(file(NEWER + TEXT)) == ["n", "a", "b"]


@pytest.mark.parametrize("before", ["", NEWER])
@pytest.mark.parametrize(
    "typo, cause",
    [
        ('nmae: "b"', 'has no field "nmae"; is "name" meant?'),
        ('name: "b" inputs: "a"', 'is "input" meant?'),
        ('name: "b" attr { key: "T" value { type: DT_FLAOT } }', "DT_FLAOT"),
        ('name: "b" node { name: "c"', "is a brace missing"),
        ("name: b", "Expected string"),
    ],
)
def test_a_typo_is_refused_with_its_line(file, before, typo, cause):
    message = refusal(file(before + TEXT.replace('name: "b"', typo)))
    assert f"line {3 + len(before.splitlines())}: " in message and cause in message
    assert "cut off" not in message


def test_text_that_ends_early_says_so(file):
    assert "line 3: the text is cut off" in refusal(file(TEXT[:-6]))


def test_missing_constants_become_placeholders(file, graph_def, tmp_path):
    del graph_def.node[1]
    graph_def.node.add(name="z", op="Add", input=["y", "parts:1", "^check"])
    view = vz.view(file(str(graph_def), "net.pbtxt"))
    added = [(node.name, node.op) for node in view.graph_def.node[3:]]
    assert added == [("w", "Placeholder"), ("parts/output_1", "Placeholder"), ("check", "NoOp")]
    assert view.graph_def.node[3].attr["dtype"].type == tf.float32.as_datatype_enum
    view.write(tmp_path / "log")
    assert contents_of(vz.view(tmp_path / "log")).facts.missing == ("w", "parts/output_1")
    vz.explore(view).save(tmp_path / "page.html")


def test_stripped_constants_keep_their_shapes_and_give_no_values(file, tmp_path):
    graph_def = built(lambda: tf.pad(product(), [[1, 1], [2, 2]])).as_graph_def()
    for node in graph_def.node:
        if node.op == "Const":
            node.attr["value"].tensor.tensor_content = b"<stripped 1600 bytes>"
    view = vz.view(file(graph_def))
    assert contents_of(view).facts.emptied == ("w", "Pad/paddings")
    assert [node.op for node in view.graph_def.node][1::2] == ["Const", "Placeholder"]
    assert vz.summarize(view, compute_flops=True).rows[0].flops == 800
    vz.explore(view).save(tmp_path / "page.html")


@pytest.mark.parametrize("reference", ["x:abc", "x:-1", "x:0:0", "", "^x:0", "x:" + "9" * 30])
def test_a_malformed_input_is_named(file, graph_def, reference):
    graph_def.node[2].input[0] = reference
    assert f"'y' has the input {reference!r}" in refusal(file(graph_def))


def test_a_dtype_newer_than_this_tensorflow_is_unknown(file, graph_def, tmp_path):
    graph_def.node[0].attr["dtype"].type = graph_def.node[1].attr["value"].tensor.dtype = 77
    assert vz.summarize(file(graph_def)).rows[0].inputs.startswith("?[")
    vz.explore(file(graph_def)).save(tmp_path / "page.html")


def test_a_call_that_names_no_function_is_refused(file, graph_def):
    graph_def.node[2].op = "While"
    assert "'y' does not name its function" in refusal(file(graph_def))


def test_scopes_have_a_limit(file, graph_def, tmp_path):
    graph_def.node[2].name = "a/b/" * (mending.MOST_SCOPES // 2) + "y"
    vz.explore(file(graph_def)).save(tmp_path / "page.html")
    graph_def.node[2].name = "a/b/" * 600 + "y"
    assert "1,200 scopes deep, and the limit is 100" in refusal(file(graph_def))


@pytest.mark.parametrize(
    "change", [{"boxes": {}}, {"functions": {"f": []}}, {"results": ["z:0"]}, {"missing": 3}]
)
def test_damaged_facts_are_refused(graph_def, tmp_path, change):
    vz.view(graph_def).write(tmp_path)
    path = tmp_path / FACTS_FILE
    path.write_text(json.dumps({**json.loads(path.read_text()), **change}))
    assert "is damaged" in refusal(path)


def zipped(name):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr(name, "contents")
    return data.getvalue()


def tarred():
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("model.pb"))
    return data.getvalue()


OTHER_FORMATS = {
    "a TensorFlow Lite model": b"\x1c\0\0\0TFL3" + bytes(40),
    "an ONNX model": b"\x08\x07\x12\x07pytorch\x3a\x0e\x0a\x0c\x0a\x01x\x12\x01y\x22\x04Relu",
    "a PyTorch file": zipped("archive/data.pkl"),
    "a Python pickle": pickle.dumps({"weights": [1.0]}, 3),
    "a NumPy archive": zipped("weights.npy"),
    "a zip archive": zipped("model/saved_model.pb"),
    "a tar archive": tarred(),
    "a gzip file": gzip.compress(tarred()),
    "a Git LFS pointer": "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n",
    "an HTML page": f"\n\n<!DOCTYPE html><html><pre>{TEXT}</pre></html>",
    "a TensorFlow.js model": json.dumps({"format": "graph-model", "modelTopology": {"node": []}}),
    "a label map": "item {\n  id: 1\n  name: 'cat'\n}\n",
    "is damaged, or is not a log directory": "Here are some notes.",
}


@pytest.mark.parametrize("kind", OTHER_FORMATS)
def test_another_format_is_called_by_its_name(file, kind):
    message = refusal(file(OTHER_FORMATS[kind]))
    assert kind in message and "cut off" not in message


def test_a_pointer_in_place_of_an_event_file(file):
    assert "Git LFS" in refusal(file(OTHER_FORMATS["a Git LFS pointer"], "events.out.tfevents.1"))


def test_protobuf_prints_nothing(file, graph_def, tmp_path, capfd):
    with tf.Graph().as_default():
        product() * tf.Variable(1.0)
        tf.train.export_meta_graph(str(tmp_path / "model.meta"))
    assert "y" in names(tmp_path / "model.meta")
    damaged = graph_def.SerializeToString().replace(b"MatMul", b"Mat\xff\xffl")
    assert refusal(file(damaged)) == ": starts like a GraphDef, but is damaged"
    assert "protobuf" not in capfd.readouterr().err


@pytest.fixture
def checkpoints(tmp_path):
    """Return a folder of two checkpoints, moved since it was written. The later has `y`."""
    with tf.Graph().as_default(), tf.Session() as session:
        session.run(tf.Variable([1.0, 2.0], name="v").initializer)
        saver = tf.train.Saver()
        saver.save(session, str(tmp_path / "trained" / "model.ckpt"), 9)
        y = product()
        saver.save(session, str(tmp_path / "trained" / "model.ckpt"), 10)
        inputs = {"x": y.op.inputs[0]}
        tf.saved_model.simple_save(session, str(tmp_path / "export" / "1"), inputs, {"y": y})
    (tmp_path / "trained").rename(tmp_path / "moved")
    return tmp_path / "moved"


@pytest.fixture
def weights(monkeypatch):
    """Return a list of the checkpoints that are handed on with each graph."""
    seen, view_of_saved = [], building.view_of_saved

    def noting(saved, *args, **kwargs):
        seen.append(saved.weights)
        return view_of_saved(saved, *args, **kwargs)

    monkeypatch.setattr(building, "view_of_saved", noting)
    return seen


def test_a_checkpoint_opens_by_its_folder_its_prefix_or_any_file(checkpoints, weights):
    prefix = str(checkpoints / "model.ckpt-10")
    ends = ["", ".meta", ".index", ".data-00000-of-00001"]
    for path in (checkpoints, checkpoints / "checkpoint", *(prefix + end for end in ends)):
        assert "y" in names(path)
    assert weights == [prefix] * 6


def test_a_saved_model_opens_by_the_folder_of_its_versions(checkpoints, weights, tmp_path):
    assert "y" in names(tmp_path / "export")
    assert weights == [str(tmp_path / "export" / "1" / "variables" / "variables")]


def test_checkpoints_without_a_latest_or_a_meta_file_say_so(checkpoints):
    (checkpoints / "checkpoint").unlink()
    assert "holds several graphs (2)" in refusal(checkpoints)
    for meta in checkpoints.glob("*.meta"):
        meta.unlink()
    for name in ("", "model.ckpt-9", "model.ckpt-9.index"):
        assert "a checkpoint with no .meta file" in refusal(checkpoints / name)
    assert "a data shard" in refusal(checkpoints / "model.ckpt-9.data-00000-of-00001")


def test_damage_after_a_graph_or_in_a_later_file_is_passed_over(graph, file, tmp_path):
    tf.summary.FileWriter(str(tmp_path), built(product)).close()
    (events,) = tmp_path.iterdir()
    file(events.read_bytes() + struct.pack("<QI", 20, 0) + b"\xff" * 40, events.name)
    file(b"\x18\0\0\0\0", "events.out.tfevents.9999999999.host")
    assert names(tmp_path) == names(file(events.read_bytes(), "renamed")) == ["x", "w", "y"]


def trace(folder, **calls):
    writer = tensorflow.summary.create_file_writer(str(folder))
    for tag, call in calls.items():
        start_fresh_trace()
        call(tf.ones([2, 3]))
        with writer.as_default():
            tensorflow.summary.trace_export(tag, step=0)
    writer.close()
    return {node.name: node.op for node in vz.view(folder).graph_def.node}


@needs_tf2
def test_a_trace_gives_its_outermost_function(tmp_path):
    made = []
    inner = tf.function(lambda x: tf.sin(x))

    @tf.function
    def outer(x):
        made[:] = made or [tf.Variable(tf.ones([3, 4]))]
        return tf.matmul(inner(x), made[0], name="y")

    ops = trace(tmp_path, run=lambda x: [outer(x), outer(x), inner(x), tf.reduce_sum(x)])
    assert ops["y"] == "MatMul" and "Sum" not in ops.values()
    (handle,) = (node for node in vz.view(tmp_path).graph_def.node if "_handle_shapes" in node.attr)
    assert tf.TensorShape(handle.attr["_handle_shapes"].list.shape[0]) == [3, 4]


@needs_tf2
def test_unrelated_functions_stand_side_by_side(tmp_path):
    sine, cosine, tangent = (tf.function(lambda x, f=f: f(x)) for f in (tf.sin, tf.cos, tf.tan))
    ops = trace(tmp_path, first=lambda x: [sine(x), cosine(x)], second=tangent)
    assert {"first/Sin", "first_1/Cos", "second/Tan"} <= ops.keys()


@needs_tf2
def test_functions_that_may_share_weights_give_a_warning(tmp_path):
    weight = tf.Variable(2.0)
    with pytest.warns(vz.VisualizableWarning, match="which weights its 2 functions share"):
        trace(tmp_path, a=tf.function(lambda x: x * weight), b=tf.function(lambda x: x + weight))


@pytest.fixture(params=["file", pytest.param("ram", marks=needs_tf2)])
def remote(request, tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    yield f"file://{tmp_path}/there" if request.param == "file" else f"ram://{uuid.uuid4().hex}"
    assert os.listdir(".") == []


def test_paths_with_a_scheme_are_written_and_read(remote, graph_def):
    view = vz.view(graph_def)
    view.write(f"{remote}/logs/a")
    view.write(f"{remote}/logs/a")
    assert vz.view(f"{remote}/logs").graph_def == view.graph_def
    assert runs_under(f"{remote}/logs").find() == {"a": f"{remote}/logs/a"}
    assert runs_under(f"mine:{remote}/logs").find() == {"mine/a": f"{remote}/logs/a"}
    assert Versions().of(f"{remote}/logs/a")
    tf.io.write_graph(graph_def, remote, "graph.pbtxt")
    vz.explore(f"{remote}/graph.pbtxt").save(f"{remote}/pages/graph.html")
    assert tf.io.gfile.listdir(f"{remote}/pages") == ["graph.html"]
    assert tf.io.gfile.GFile(f"{remote}/pages/graph.html", "rb").read().endswith(b"</html>\n")
    assert refusal(f"{remote}/missing.pb") == ": No such file or directory"


def test_a_failed_write_with_a_scheme_leaves_nothing(graph_def, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / FACTS_FILE).mkdir()
    for path in (f"file://{tmp_path}", "unknown://logs"):
        with pytest.raises(vz.VisualizableError, match="cannot write there"):
            vz.view(graph_def).write(path)
    assert os.listdir(tmp_path) == [FACTS_FILE]
    assert "scheme 'unknown' not implemented" in refusal("unknown://logs")


@pytest.mark.slow
def test_run_writes_to_a_path_with_a_scheme(file, tmp_path):
    script = file("import tensorflow.compat.v1 as tf\nwith tf.Graph().as_default(): y = tf.no_op()")
    cold_python(
        "-m", "visualizable", "run", "--logdir", f"file://{tmp_path}/logs", script, cwd=tmp_path
    )
    assert sorted(os.listdir(tmp_path)) == ["logs", script.name]
    assert names(tmp_path / "logs") == ["y"]


@needs_tf2
def test_a_saved_models_fingerprint_is_refused_as_what_it_is(tmp_path):
    tensorflow.saved_model.save(tf.Module(), str(tmp_path))
    assert "a part of a SavedModel" in refusal(tmp_path / "fingerprint.pb")
