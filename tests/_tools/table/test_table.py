"""`summarize`, `tabulate` and `visualizable table`."""

import contextlib
import csv
import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from rich.cells import cell_len
from support import models
from support.helpers import TF2, load, needs_tf2
from support.processes import cold_python
from support.programs import four_styles

import visualizable as vz
from visualizable._commands.cli import main

SPEC = tf.TensorSpec([1, 32])
WIDE = {"console_kwargs": {"width": 250}}
BOTH = {"compute_flops": True, "compute_vjp_flops": True}


def keras_3():
    return pytest.importorskip("keras", "3")


def counts(row):
    return {kind: size.count for kind, size in row.state.items()}


def recorded(model):
    modules, build = model
    with vz.record(*modules), tf.Graph().as_default():
        return build()


@pytest.mark.parametrize(
    "make",
    [
        lambda: four_styles.functions,
        four_styles.vclasses,
        four_styles.modules,
        four_styles.keras_model,
        lambda: four_styles.keras_model(keras_3()),
    ],
    ids=["functions", "vclass", "tf.Module", "tf.keras", "Keras 3"],
)
def test_the_example_in_flaxs_documentation(make):
    model = make()
    root, *blocks_ = vz.summarize(model, SPEC, depth=1).rows
    assert (root.params, root.inputs, root.outputs) == (5790, "float32[1,32]", "float32[1,10]")
    assert [(row.params, counts(row)["BatchStat"]) for row in blocks_] == [(4480, 256), (1310, 20)]
    for options in ({}, WIDE):
        text = vz.tabulate(model, SPEC, **options)
        for said in ("5,790 (23.2 KB)", "276 (1.1 KB)", "4,480 (17.9 KB)", "1,310 (5.2 KB)"):
            assert said in text
        assert "float32[32,128]" in text and "Total Parameters: 6,066 (24.3 KB)" in text


def test_rows_name_their_type_variables_and_line():
    rows = {row.path: row for row in vz.summarize(four_styles.vclasses(), SPEC).rows}
    linear = rows["Foo/block1/linear"]
    assert (linear.type, linear.depth) == ("Linear", 2)
    assert [(one.name, one.shape) for one in linear.variables] == [
        *(("kernel", "float32[32,128]"), ("bias", "float32[128]"))
    ]
    file, line = linear.source.rsplit(":", 1)
    assert "self.linear(x)" in Path(file).read_text().splitlines()[int(line) - 1]


@pytest.mark.slow
def test_gpt2_small():
    logits = recorded(models.gpt2())
    summary = vz.summarize(logits, compute_flops=True)
    assert summary.rows[0].params == 124_439_808
    assert [row.type for row in summary.rows if row.path == "model/h3/ln_1"] == ["norm"]
    folded = str(summary)
    assert "h0 … h11 ×12" in folded and "h5" not in folded
    assert max(map(cell_len, folded.splitlines())) <= 80
    assert "model/h5/attn" in vz.tabulate(logits, fold=False, depth=3, **WIDE)


def test_blocks_fold_with_backward_flops_too():
    assert "h0 … h2 ×3" in vz.tabulate(recorded(models.gpt2(layers=3)), **BOTH)


@pytest.mark.slow
def test_resnet50():
    root = vz.summarize(recorded(models.resnet50()), **BOTH).rows[0]
    assert root.flops == pytest.approx(6.97e9, rel=0.02)
    assert root.vjp_flops == pytest.approx(14.02e9, rel=0.02)


@pytest.mark.parametrize("keras", [lambda: tf.keras, keras_3], ids=["tf.keras", "Keras 3"])
def test_keras_models_agree_with_count_params(keras):
    keras = keras()
    layers = keras.layers
    words, picture = keras.Input([5], dtype="int32"), keras.Input([8, 8, 3])
    shared, frozen = layers.Dense(4), layers.Dense(4)
    read = layers.LSTM(4)(layers.Embedding(11, 4)(words))
    seen = layers.BatchNormalization()(layers.SeparableConv2D(4, 3)(picture))
    seen = layers.Dropout(0.1)(layers.GlobalAveragePooling2D()(seen))
    model = keras.Model([words, picture], frozen(layers.add([shared(read), shared(seen)])))
    frozen.trainable = False
    examples = [np.zeros([2, 5], "int32"), np.zeros([2, 8, 8, 3], "float32")]
    summary = vz.summarize(model, examples, compute_flops=True)
    root = summary.rows[0]
    assert f"Total Parameters: {model.count_params():,} " in str(summary)
    assert root.params == sum(int(np.prod(w.shape)) for w in model.trainable_weights)
    assert root.inputs == ["int32[2,5]", "float32[2,8,8,3]"]
    (lstm,) = [row for row in summary.rows if row.type == "LSTM"]
    assert lstm.params == 144 and lstm.flops > 5 * 2 * 2 * 128


def test_every_kind_of_state(x):
    def layer(x):
        w = tf.get_variable("w", [4, 3])
        tf.Variable([1.0, 2.0], trainable=False)
        x = tf.matmul(x, w)
        average = tf.train.ExponentialMovingAverage(0.9).apply([tf.reduce_mean(x, 0)])
        with tf.control_dependencies([average]):
            return x + tf.random.experimental.Generator.from_seed(1).normal([3]) if TF2 else x

    with vz.record():
        loss = tf.reduce_sum(layer(x))
        tf.train.AdamOptimizer().minimize(loss, tf.train.get_or_create_global_step())
    root, row = vz.summarize(x.graph).rows
    expected = {"Param": 12, "BatchStat": 3, "OptState": 24, "Other": 2}
    assert counts(row) == {**expected, **({"RngState": 3} if TF2 else {})}
    assert counts(root)["OptState"] == 24 + 2 + 1


@needs_tf2
def test_a_compiled_models_optimizer_is_listed():
    keras = keras_3()
    model = keras.Sequential([keras.Input([32]), keras.layers.Dense(2)])
    model.compile("adam", "mse")
    model.optimizer.build(model.trainable_variables)
    assert counts(vz.summarize(model, SPEC).rows[0]) == {"Param": 66, "OptState": 2 * 66 + 2}


def test_shared_variables_count_once():
    def layer(x):
        with tf.variable_scope("layer", reuse=tf.AUTO_REUSE):
            return tf.matmul(x, tf.get_variable("w", [32, 32]))

    root, *rows = vz.summarize(lambda x: layer(layer(x)), SPEC).rows
    assert root.params == sum(row.params for row in rows) == 1024


@pytest.mark.parametrize("is_recorded", [True, False])
def test_a_layers_row_has_its_variables_and_its_last_op(x, is_recorded):
    @vz.vfun
    def block(x):
        h = tf.layers.dense(x, 3)
        return tf.abs(h)

    with vz.record() if is_recorded else contextlib.nullcontext():
        y = block(x)
    tf.train.MomentumOptimizer(0.1, 0.9).minimize(y)
    _, outer, layer = vz.summarize(y, compute_flops=True).rows
    assert (layer.path, counts(layer)) == ("block/h/dense", {"Param": 15, "OptState": 15})
    assert (outer.flops, layer.flops) == (48 + 6 + 6, 48 + 6)


def test_nested_structures_are_kept():
    def split(batch, scale):
        low = batch["x"] * scale
        with tf.name_scope("parts"):
            return {"low": low, "rest": (tf.reduce_sum(low), batch["ids"] + 1)}

    def model(batch):
        parts = split(batch, tf.constant(2.0))
        return [parts["rest"], parts["low"] * 2]

    batch = {"x": SPEC, "ids": tf.TensorSpec([None], tf.int32)}
    root, row = vz.summarize(model, batch).rows[:2]
    described = {"x": "float32[1,32]", "ids": "int32[?]"}
    assert (root.inputs, root.outputs) == (described, [["float32[]", "int32[?]"], "float32[1,32]"])
    assert row.inputs == {"batch": described, "scale": "float32[]"}
    assert row.outputs == {"low": "float32[1,32]", "rest": ["float32[]", "int32[?]"]}


def test_the_options():
    model = four_styles.modules()
    assert [row.params for row in vz.summarize(model, SPEC, depth=0).rows] == [5790]
    assert vz.summarize(model, SPEC, method="encode").rows[0].outputs == "float32[1,128]"
    kept = vz.summarize(model, x=SPEC, row_filter=lambda row: row.type == "Linear").rows
    assert [row.params for row in kept] == [5790, 4224, 1290]
    text = vz.tabulate(model, SPEC, table_kwargs={"title": "Mine", "box": None}, **WIDE)
    assert "Mine" in text and "│" not in text
    assert re.search(r" {3}block1 │", vz.tabulate(model, SPEC, column_kwargs={"justify": "right"}))
    with pytest.raises(vz.VisualizableError, match="Foo has no method 'decode'"):
        vz.tabulate(model, SPEC, method="decode")


@pytest.mark.parametrize("width", [20, 40, 60, 80, 100, 140])
def test_no_width_cuts_a_shape(width):
    def model(x):
        return four_styles.functions(x[0, 0, 0])

    spec = tf.TensorSpec([1000, 1000, 1000, 1000, 32])
    text = vz.tabulate(model, spec, **BOTH, console_kwargs={"width": width})
    assert "float32[1000,1000,1000,1000,32]" in text and "…" not in text
    assert text.count("[") == len(re.findall(r"float32\[[\d,]+\]", text))
    assert max(map(cell_len, text.splitlines())) <= max(width, 40)


def test_colour_only_on_a_terminal_that_wants_it(monkeypatch):
    terminal = {"console_kwargs": {"force_terminal": True}}
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "\x1b" not in vz.tabulate(four_styles.functions, SPEC)
    assert "\x1b[1m" in vz.tabulate(four_styles.functions, SPEC, **terminal)
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in vz.tabulate(four_styles.functions, SPEC, **terminal)


def test_a_notebook_shows_the_table_rather_than_a_strings_repr():
    from IPython.core.formatters import DisplayFormatter

    text = vz.tabulate(lambda x: {"<b>": x * 2}, SPEC)
    shown, _ = DisplayFormatter().format(text)
    assert isinstance(text, str) and shown["text/plain"].strip() == text.strip()
    assert "white-space:pre" in shown["text/html"] and "&lt;b&gt;" in shown["text/html"]


def test_looking_changes_nothing(x):
    y = four_styles.functions(x)
    model = four_styles.modules()
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        before = x.graph.as_graph_def(), session.run(tf.global_variables())
        for target in ([y], [x.graph], [model, SPEC], [four_styles.functions, SPEC]):
            assert vz.summarize(*target, **BOTH).rows[0].vjp_flops > 0
        assert x.graph.as_graph_def() == before[0]
        np.testing.assert_equal(session.run(tf.global_variables()), before[1])


def test_specs_allocate_no_weights():
    def huge(x):
        return tf.matmul(x, tf.get_variable("w", [10**6, 10**6]))

    assert "(4.0 TB)" in vz.tabulate(huge, tf.TensorSpec([1, 10**6]), **BOTH)


@pytest.mark.parametrize("decorate", [lambda f: f, tf.function], ids=["plain", "tf.function"])
def test_a_failing_call_names_the_function_and_the_shapes(decorate):
    def project(h):
        return tf.matmul(h, tf.ones([5, 2]))

    def model(x):
        return project(x[:, :7])

    said = (
        r"model failed .*x: float32\[1,32\].* in project \(h: float32\[1,7\]\) at .*test_table.py"
    )
    with pytest.raises(vz.VisualizableError, match=said):
        vz.tabulate(decorate(model), SPEC)


def table(capsys, *arguments):
    assert main(["table", *map(str, arguments)]) == 0
    return capsys.readouterr().out


def test_names_stay_text(tmp_path, capsys, monkeypatch):
    def call(self, x):
        return {"[red]a|b\x1b[2J:smile:": tf.abs(x)}

    model = type("=cmd()|[/bold]", (), {"__call__": call})()
    vz.view(model, SPEC).write(tmp_path, source="full")
    monkeypatch.setenv("COLUMNS", "200")
    text = table(capsys, tmp_path)
    assert r"[red]a|b\x1b[2J:smile:" in text and "=cmd()|[/bold]" in text and "\x1b" not in text
    (record,) = csv.DictReader(io.StringIO(table(capsys, tmp_path, "--format", "csv")))
    assert record["type"] == "'=cmd()|[/bold]"
    lines = table(capsys, tmp_path, "--format", "markdown").splitlines()[:3]
    assert len({len(re.findall(r"(?<!\\)\|", line)) for line in lines}) == 1
    (row,) = json.loads(table(capsys, tmp_path, "--format", "json"))["rows"]
    assert list(row["outputs"]) == ["[red]a|b\x1b[2J:smile:"]


def test_a_stored_view_gives_the_same_rows(tmp_path):
    model = four_styles.modules()
    vz.view(model, SPEC).write(tmp_path)
    assert vz.summarize(tmp_path, **BOTH).rows == vz.summarize(model, SPEC, **BOTH).rows


@pytest.mark.parametrize("name", ["saved", "model.meta", "graph.pb", "frozen.pb", "logs"])
def test_saved_graphs(graph, tmp_path, capsys, name):
    x = tf.placeholder(tf.float32, [1, 32])
    with tf.variable_scope("first"):
        hidden = four_styles.block(x, 128)
    with tf.variable_scope("second"):
        y = four_styles.block(hidden, 10)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        tf.saved_model.simple_save(session, str(tmp_path / "saved"), {"x": x}, {"y": y})
        frozen = tf.graph_util.convert_variables_to_constants(
            session, graph.as_graph_def(), [y.op.name]
        )
    tf.train.export_meta_graph(str(tmp_path / "model.meta"))
    tf.train.write_graph(graph, str(tmp_path), "graph.pb", as_text=False)
    tf.train.write_graph(frozen, str(tmp_path), "frozen.pb", as_text=False)
    tf.summary.FileWriter(str(tmp_path / "logs"), graph).close()
    found = json.loads(table(capsys, tmp_path / name, "--flops", "--format", "json"))
    assert [(row["path"], row["params"]) for row in found["rows"]] == [
        *(("", 5790), ("first", 4480), ("second", 1310))
    ]
    assert found["rows"][0]["flops"] == vz.summarize(y, compute_flops=True).rows[0].flops
    assert "A saved graph has no source lines." in found["notes"]


@needs_tf2
def test_a_tf2_saved_model(tmp_path):
    model = four_styles.keras_model()
    model(tf.zeros([1, 32]))
    serve = tf.function(lambda x: model(x), input_signature=[SPEC])
    tf.saved_model.save(model, str(tmp_path), serve)
    saved, live = (vz.summarize(*t, compute_flops=True).rows for t in ([tmp_path], [model, SPEC]))
    assert (counts(saved[0]), saved[0].flops) == (counts(live[0]), live[0].flops)
    assert [row.params for row in saved if "dense" in row.path] == [4224, 1290]


@pytest.mark.slow
def test_the_command_in_a_pipe_that_knows_only_ascii(tmp_path):
    vz.view(four_styles.functions, SPEC).write(tmp_path)
    run = cold_python(
        "-m", "visualizable", "table", tmp_path, "--flops", env={"PYTHONIOENCODING": "ascii"}
    )
    assert "5,790 (23.2 KB)" in run.stdout and "\\" not in run.stdout and run.stderr == ""
    missing = cold_python("-m", "visualizable", "table", tmp_path / "none.pb", check=False)
    assert missing.returncode == 1 and len(missing.stderr.splitlines()) == 1


@needs_tf2
@pytest.mark.parametrize("stem", ["keras_utils", "tensorflow_model", "sonnet_net"])
def test_a_users_file_that_is_named_after_a_framework_is_the_users(tmp_path, stem):
    text = """
        class Net:
            def __init__(self):
                self.w = tf.Variable(tf.ones([32, 3]))
                self.unused = tf.Variable(tf.ones([5]))

            def __call__(self, x):
                return tf.matmul(x, self.w)
        """
    table = vz.tabulate(load(tmp_path, text, stem).Net(), SPEC, **WIDE)
    assert "w: float32[32,3]" in table and "Total Parameters: 101 " in table


@pytest.mark.parametrize("form", ["json", "csv", "markdown"])
def test_a_summary_gives_each_format_as_the_command_prints_it(form, capsys, tmp_path):
    with tf.Graph().as_default() as graph:
        tf.matmul(tf.placeholder(tf.float32, [1, 2]), tf.get_variable("w", [2, 3]))
    vz.view(graph).write(tmp_path)
    written = getattr(vz.summarize(tmp_path, compute_flops=True), f"to_{form}")()
    assert written == table(capsys, tmp_path, "--flops", "--format", form)


def test_a_negative_depth_is_a_bad_argument():
    with pytest.raises(vz.ArgumentError, match="depth must be"):
        vz.summarize(tf.Graph(), depth=-1)
