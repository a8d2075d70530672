"""`schedule`, against the user's own session."""

import json
import os
import signal
import sys
import tempfile
from collections import Counter

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support import models
from support.helpers import TF2, needs_tf2
from support.processes import python
from support.programs.fusable_net import IMAGES, XLA_WRITES_LOOPS, net

import visualizable as vz
from visualizable._commands.cli import main
from visualizable._graph.execution.worker import process
from visualizable._tools.schedule.schedule import report_of

FUSED = ("net/features", "net/shifted", "net/active")
LOOPS = pytest.mark.skipif(not XLA_WRITES_LOOPS, reason="XLA writes out no loops")


@pytest.fixture(scope="module")
def small():
    return vz.schedule(net, IMAGES)


def blamed(schedule, source):
    return [
        (one.name, change.kind)
        for one in schedule.passes
        for change in one.changes
        if source in change.sources
    ]


def test_each_change_is_blamed_on_the_pass_that_made_it(small):
    assert [(one.type, one.sources) for one in small.fusions if "Conv" in one.type] == [
        ("_FusedConv2D", FUSED)
    ]
    assert blamed(small, "net/features") == [("remap", "fused")]
    assert blamed(small, "net/scale")[0] == ("constfold", "folded")
    assert blamed(small, "net/root")[0] == ("arithmetic", "rewritten")
    assert blamed(small, "net/unused") == [("pruning", "removed")]
    if TF2:  # 1.15 merges and rewrites in one pass
        assert blamed(small, "net/twin")[0] == ("common_subgraph_elimination", "merged")


def test_the_passes_come_in_their_real_order(small):
    order = "constfold shape arithmetic layout remap loop dependency memory"
    order = order if TF2 else "constfold shape remap arithmetic loop dependency layout memory"
    first = [one.name for one in small.passes if one.round == 1 and one.name != "runtime"]
    assert first[0] == "pruning" and first[first.index("constfold") :] == order.split()


def test_the_run_and_its_text(small):
    types = [step.type for step in small.steps]
    assert types.index("_FusedConv2D") < types.index("Exp")
    convolution = small.steps[types.index("_FusedConv2D")]
    assert convolution.sources == FUSED and convolution.time > 0
    assert convolution.bytes >= 4 * 32 * 32 * 16 * 4
    line = net.__code__.co_firstlineno + 3
    assert f"fused as _FusedConv2D: {', '.join(FUSED)}  (fusable_net.py:{line}, " in str(small)
    assert f"fusable_net.py:{line}  features = tf.nn.conv2d(" in str(small)
    assert "100.0%  net" in str(small)


def control_flow():
    def build():
        x = tf.placeholder(tf.float32, [4, 4])
        y = tf.cond(tf.reduce_sum(x) > 0, lambda: tf.matmul(x, x) * 1, lambda: -x)
        y = tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, tf.tanh(y)), (0, y))[1]
        return tf.function(lambda y: tf.exp(y) + y)(y)

    return [__file__], build


def with_gradients(model):
    modules, build = model
    return modules, lambda: tf.gradients(build(), tf.trainable_variables())


MODELS = {
    "control flow": control_flow,
    "resnet50": models.resnet50,
    "resnet50 backward": lambda: with_gradients(models.resnet50()),
    "gpt2": lambda: models.gpt2(layers=2),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_the_last_stage_is_what_the_users_session_runs(graph, name):
    modules, build = MODELS[name]()
    with vz.record(*modules):
        fetches = build()
    x = graph.get_operations()[0].outputs[0]
    feeds, metadata = {x: np.ones(x.shape.as_list())}, tf.RunMetadata()
    view = vz.view(fetches)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        schedule = vz.schedule(view, session=session, feed_dict=feeds)
        session.run(fetches, feeds, tf.RunOptions(output_partition_graphs=True), metadata)
    real = Counter(node.op for one in metadata.partition_graphs for node in one.node)
    last = Counter(node.type for node in schedule._report.pictures[-1].nodes.values())
    assert set(last - real) == {"Placeholder"} and set(real - last) == {"_Arg", "_Retval"}
    assert ("agrees with the graph that ran" in str(schedule)) != (
        schedule.passes[-1].name == "runtime"
    )
    ops = schedule._report.program.by_name
    lined = [
        any(ops[one].node.stack is not None for one in step.sources) for step in schedule.steps
    ]
    assert sum(lined) >= 0.99 * len(lined) > 0
    if name == "control flow":
        assert [step.calls for step in schedule.steps if step.type == "Tanh"] == [3]


def scheduled_with(graph, **rewrites):
    config = tf.ConfigProto()
    config.graph_options.rewrite_options.MergeFrom(
        type(config.graph_options.rewrite_options)(**rewrites)
    )
    with vz.record():
        images = tf.placeholder(tf.float32, IMAGES.shape)
        scaled = net(images)
    with tf.Session(config=config) as session:
        session.run(tf.global_variables_initializer())
        return vz.schedule(scaled, session=session, feed_dict={images: IMAGES})


def test_the_sessions_own_settings_hold(graph):
    schedule = scheduled_with(graph, remapping="OFF")
    assert "remap" not in [one.name for one in schedule.passes]
    assert {"Conv2D", "BiasAdd"} <= {step.type for step in schedule.steps}


def test_what_the_session_changes_by_itself_is_said(graph):
    schedule = scheduled_with(graph, disable_meta_optimizer=True)
    assert [one.name for one in schedule.passes] == ["runtime"]
    assert ("runtime", "folded") in blamed(schedule, "net/scale")
    assert "changed the graph further than Grappler did" in str(schedule)


@pytest.mark.slow
@needs_tf2
def test_with_onednn_the_fusion_keeps_its_sources(monkeypatch):
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "1")
    schedule = vz.schedule(net, IMAGES)
    (step,) = [one for one in schedule.steps if "Conv2D" in one.type]
    assert step.sources == FUSED and FUSED in [one.sources for one in schedule.fusions]
    assert "_Mkl" not in step.type or "further than Grappler" in str(schedule)


@needs_tf2
def test_a_fusion_of_elementwise_ops():
    def model(x):
        active = tf.nn.relu(x)
        wave = tf.sin(active)
        return wave + x

    (fusion,) = vz.schedule(model, IMAGES).fusions
    assert (fusion.type, fusion.sources) == ("_UnaryOpsComposition", ("model/active", "model/wave"))


def test_a_training_op_leaves_the_variables_and_the_graph_alone(x):
    with vz.record():
        w = tf.Variable(tf.ones([4, 3]))
        loss = tf.reduce_sum(tf.square(tf.matmul(x, w)))
        step = tf.train.AdamOptimizer().minimize(loss)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        before = x.graph.as_graph_def(), session.run(tf.global_variables())
        schedule = vz.schedule(step, session=session, feed_dict={x: np.ones([2, 4])})
        assert x.graph.as_graph_def() == before[0]
        np.testing.assert_equal(session.run(tf.global_variables()), before[1])
    assert any("ApplyAdam" in one.type for one in schedule.steps)


@needs_tf2
def test_a_function_that_only_updates():
    w = tf.Variable([1.0, 2.0])

    @tf.function
    def step(x):
        w.assign_add(tf.exp(x))

    schedule = vz.schedule(step, tf.ones([2]))
    assert "AssignAddVariableOp" in [one.type for one in schedule.steps]
    assert w.numpy().tolist() == [1, 2]


def test_without_feeds_it_gives_the_passes_and_says_what_it_needs():
    schedule = vz.schedule(net, tf.TensorSpec(IMAGES.shape))
    assert schedule.fusions[0].sources == FUSED and schedule.steps == []
    assert "For times it needs" in str(schedule) and "images was not fed" in str(schedule)


def test_a_run_that_fails_still_gives_the_passes():
    schedule = vz.schedule(
        lambda x: tf.check_numerics(tf.log(x) * (2 * tf.ones([])), "bad"), -IMAGES
    )
    assert schedule.passes and not schedule.steps and "bad : Tensor had NaN" in str(schedule)


@pytest.mark.slow
def test_a_crash_in_grappler_does_not_take_this_process_down(x):
    config = tf.ConfigProto()
    config.graph_options.rewrite_options.optimizers.append("autoparallel")  # aborts
    y = tf.exp(x) * tf.abs(x) + x
    said = str(vz.schedule(y, session=tf.Session(config=config), feed_dict={x: np.ones([2, 4])}))
    assert "TensorFlow crashed (SIG" in said
    assert vz.schedule(y).passes


@pytest.mark.slow
def test_a_worker_that_was_killed_is_replaced(x):
    y = tf.exp(x) * tf.abs(x) + x
    vz.schedule(y)
    os.kill(process._worker._process.pid, signal.SIGKILL)
    process._worker._process.wait()
    assert vz.schedule(y).passes


@needs_tf2
@pytest.mark.parametrize("decorate", [lambda f: f, tf.function], ids=["TF1 style", "tf.function"])
def test_xla(decorate):
    def model(x):
        product = tf.matmul(x, x)
        bent = tf.tanh(product)
        scaled = bent * x
        return scaled

    schedule = vz.schedule(decorate(model), tf.TensorSpec([16, 16]), xla=True)
    (fusion,) = [one for one in schedule.fusions if "model/bent" in one.sources]
    assert fusion.type == "XLA loop fusion" and fusion.sources == ("model/bent", "model/scaled")
    assert ("xla: fusion", "fused") in blamed(schedule, "model/bent")
    order = [one.sources for one in schedule._report.xla.order]
    assert order.index(("model/product",)) < order.index(fusion.sources)
    text = str(schedule)
    assert "HLO before optimisation" in text and "HLO after" in text
    if XLA_WRITES_LOOPS:
        assert "scf.for" in text and "math.tanh" in fusion.loops and "no loops" not in text
    else:
        assert fusion.loops is None and "scf.for" not in text
        assert f"no loops to show: the XLA of TensorFlow {tf.__version__} does not write" in text


@pytest.mark.slow
@LOOPS
def test_each_of_resnets_loop_fusions_has_its_loops(graph):
    modules, build = models.resnet50()
    with vz.record(*modules):
        logits = build()
    fusions = [one for one in vz.schedule(logits, xla=True).fusions if "loop" in one.type]
    assert len(fusions) > 50 and all(one.loops for one in fusions)


@pytest.mark.parametrize(
    "build, said",
    [
        (lambda x: tf.as_string(x * 2 + x), "XLA cannot compile this graph"),
        (lambda x: tf.abs(tf.placeholder(tf.float32, [None, 4]) + x + x), "no static shape"),
        (lambda x: tf.matmul(x, x, transpose_b=True), "no loops to show"),
    ],
)
def test_where_xla_has_nothing_it_says_why_and_gives_the_rest(x, build, said):
    schedule = vz.schedule(build(x), xla=True)
    assert (said if TF2 else "it needs TensorFlow 2") in str(schedule)


@pytest.mark.slow
def test_the_dumps_stay_in_a_temporary_folder_with_an_odd_name(tmp_path, monkeypatch):
    folder = tmp_path / 'First O\'Last "[\xe8]" \\ \n'
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    process.stop()
    try:
        found = vz.schedule(lambda x: tf.tanh(x) + 1.0, tf.TensorSpec([2]), xla=TF2)
    finally:
        process.stop()
    assert "constfold" in [step.name for step in found.passes]
    assert not TF2 or report_of(found).xla.passes
    assert list(tmp_path.iterdir()) == [folder] and not list(folder.glob("visualizable-*"))


def test_the_command(tmp_path, capsys):
    vz.view(net, tf.TensorSpec([None, 8, 8, 3])).write(tmp_path)
    assert main(["schedule", str(tmp_path)]) == 0
    said = capsys.readouterr().out
    assert "net/features, net/shifted, net/active" in said and "--zeros" in said
    page = tmp_path / "page.html"
    arguments = ["--zeros", "--fetch", "net/active", "-o", str(page), "--no-source"]
    assert main(["schedule", str(tmp_path), *arguments]) == 0
    said = capsys.readouterr().out
    assert "Time by line" in said and "Exp:" not in said
    assert "tf.nn.conv2d" not in page.read_text(encoding="utf-8")


def test_a_stored_graph_is_not_run_unasked(graph, tmp_path):
    vz.view(tf.exp(tf.random_normal([3]))).write(tmp_path)
    assert not vz.schedule(tmp_path).steps and vz.schedule(tmp_path, feed_dict={}).steps


@needs_tf2
def test_a_saved_model_is_timed_on_zeros(tmp_path, capsys):
    module = tf.Module()
    module.w = tf.Variable(tf.ones([4, 4]))
    serve = tf.function(
        lambda x: tf.matmul(x, module.w), input_signature=[tf.TensorSpec([None, 4])]
    )
    tf.saved_model.save(module, str(tmp_path), serve)
    assert main(["schedule", str(tmp_path), "--zeros"]) == 0
    assert "MatMul" in capsys.readouterr().out.partition("The run")[2]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_long_work_shows_progress_and_leaves_nothing_behind(tmp_path):
    script = """
import os, pty, sys, tensorflow.compat.v1 as tf, visualizable as vz
with tf.Graph().as_default():
    x = tf.placeholder(tf.float32)
    for _ in range(1000):
        x = tf.tanh(x)
ours, terminal = pty.openpty()
sys.stderr = open(terminal, "w")
vz.schedule(x)
print(os.read(ours, 10000))
"""
    assert (
        "Scheduling 1,001 ops"
        in python("-c", script, env={"TMPDIR": str(tmp_path), "TERM": "xterm"}).stdout
    )
    assert not list(tmp_path.glob("visualizable-*"))


def test_json_has_the_attributes(small):
    found = json.loads(small.to_json())
    assert list(found) == ["passes", "fusions", "steps", "notes"]
    assert [one["name"] for one in found["passes"]] == [one.name for one in small.passes]
    assert list(FUSED) in [one["sources"] for one in found["fusions"]]
    assert [one["time"] for one in found["steps"]] == [one.time for one in small.steps]


def test_markdown_has_the_text_and_keeps_code_as_text(x):
    with vz.record():
        y = tf.exp(x) + len("``` <b>")
    found = vz.schedule(y, feed_dict={x: np.ones([2, 4])})
    block = (
        found.to_markdown().partition("### Time by line\n\n````text\n")[2].partition("\n````")[0]
    )
    assert 'len("``` <b>")' in block
    assert all(line in str(found) for line in block.splitlines())
