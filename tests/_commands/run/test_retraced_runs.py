"""Graphs that one line builds again and again: which are kept, their labels, and which is first."""

import gc
import json
import os
import shutil
import weakref

import pytest
import tensorflow.compat.v1 as tf
from support.board import runs_under
from support.processes import python

import visualizable as vz
from visualizable._commands.cli import main
from visualizable._graph.view.log import labels

SCRIPT = """\
import sys, tensorflow.compat.v1 as tf
tf.enable_eager_execution()
w = tf.Variable(tf.ones([4, 1]))

@tf.function
def step(x, rate, training=True, token="hunter2"):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.sqrt(x @ w + 100))
    if training:
        w.assign_sub(rate * tape.gradient(loss, w))
    return loss

@tf.function
def unrolled(x):
    return tf.add_n([tf.tanh(item) for item in tf.unstack(x)])

def session(width, activation, trains):
    with tf.Graph().as_default(), tf.Session() as session:  # graph
        loss = tf.reduce_sum(activation(tf.Variable(tf.ones([width]))))
        session.run(tf.global_variables_initializer())
        if trains:
            tf.train.GradientDescentOptimizer(0.1).minimize(loss)

made = []
def stateful(x):
    if not made or made[0] is not renewed:
        made[:] = [renewed, tf.Variable(1.0)]
    return x * made[1]

for size in range(2, 12):
    unrolled(tf.ones([size]))
for _ in range(3):
    renewed = tf.function(stateful, autograph=False)
    renewed(tf.ones([1])), renewed(tf.ones([2]))
usual = (2, tf.tanh, True)
for settings in [usual] * 12 + [(3, tf.tanh, True), (2, tf.sin, True), (2, tf.tanh, False)]:
    session(*settings)
for size in range(2, 10):
    step(tf.ones([size, 4]), 0.5, False, "hunter%d" % size)  # validation
for number in range(1, 13):
    sign = -1000.0 if number == 12 and sys.argv[1:] else 1.0
    step(sign * tf.ones([8, 4]), number / 8)  # training
"""


def at(text):
    return f"made at s.py:{SCRIPT[: SCRIPT.index(text)].count(chr(10)) + 1}"


def run(folder, flags, *arguments):
    (folder / "s.py").write_text(SCRIPT)
    command = ["-m", "visualizable", "run", *flags, "--logdir", "L", "s.py", *arguments]
    return folder / "L", python(*command, cwd=folder, check=False).stderr


@pytest.fixture(scope="module")
def bad(tmp_path_factory):
    return run(tmp_path_factory.mktemp("bad"), ["--nan"], "bad")


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    return run(tmp_path_factory.mktemp("good"), ["--no-source"])


def numbers(logdir, name):
    runs = (run.partition("_") for run in os.listdir(logdir))
    return sorted(int(number or 0) for stem, _, number in runs if stem == name)


def test_a_few_traces_of_each_kind_are_kept_and_so_is_the_one_with_the_nan(bad, good):
    assert numbers(good[0], "step") == [*range(6), *range(8, 14)]
    assert numbers(bad[0], "step") == [*range(6), *range(8, 14), 19]
    assert numbers(bad[0], "unrolled") == [*range(6)]


def test_another_width_another_op_and_a_graph_that_does_not_train_are_kept(good):
    logdir = good[0]
    found = [labels.of_run(str(run)) for run in logdir.glob("graph*")]
    assert sorted((label.kind, label.weights) for label in found) == [
        ("evaluation", 2),
        *[("training", 2)] * 7,
        ("training", 3),
    ]
    ops = [{node.op for node in vz.view(run).graph_def.node} for run in logdir.glob("graph*")]
    assert sum("Sin" in types for types in ops) == 1


def test_one_line_counts_what_was_left_out(bad, good):
    for (_, said), trained in ((good, 6), (bad, 5)):
        (line,) = (line for line in said.splitlines() if "left out" in line)
        assert f"left out {4 + 6 + 2 + trained} graphs" in line
        assert "4 like unrolled" in line and f"{trained} like step_8" in line


def test_a_new_function_at_each_step_repeats_no_line(good):
    said = [line for line in good[1].splitlines() if line.startswith("visualizable:")]
    assert sum("stateful was traced again, since x was" in line for line in said) == 1
    assert len(said) == len(set(said))


def test_a_label_has_the_shape_or_the_number_that_tells_its_run_apart(bad):
    logdir, said = bad
    titles = runs_under(logdir).titles()
    for name, label in {
        "step": f"evaluation, {at('# validation')}, x=float32[2,4]",
        "step_1": f"evaluation, {at('# validation')}, x=float32[3,4]",
        "step_9": f"training, {at('# training')}, rate=0.25",
        "step_19": f"training, {at('# training')}, rate=1.5, with a NaN",
    }.items():
        assert f"  {name}: {label}\n" in said
    # The tab's menu may cut a title short, so what matters comes first.
    evaluation, training = f"evaluation, {at('# validation')}", f"training, {at('# training')}"
    assert [titles[name] for name in ("step", "step_1", "step_9", "step_19")] == [
        f"step (x=float32[2,4], {evaluation}, and 2 more like it left out)",
        f"step_1 (x=float32[3,4], {evaluation})",
        f"step_9 (rate=0.25, {training})",
        f"NaN: step_19 (rate=1.5, {training})",
    ]


def test_of_several_log_folders_the_tab_lists_a_nan_before_a_profile(bad, tmp_path):
    with tf.Graph().as_default(), vz.watch(profile=True, logdir=tmp_path / "a"):
        step = tf.train.GradientDescentOptimizer(0.1).minimize(tf.Variable(1.0) ** 2)
        with tf.Session() as session:
            session.run(tf.global_variables_initializer())
            for _ in range(20):
                session.run(step)
    shutil.copytree(bad[0], tmp_path / "b")
    runs = runs_under(tmp_path)
    first, second = (runs.titles()[run] for run in list(runs.find())[:2])
    assert first.startswith("NaN: b/step_19 (") and second.startswith("profile: a/")


def test_a_label_stores_no_string_and_without_source_no_number(bad, good):
    assert not any("hunter" in run.read_text() for run in bad[0].glob("*/visualizable.json"))
    stored = dict(labels.of_run(str(good[0] / "step_9")).arguments)
    assert "rate" not in stored and stored["x"] == "float32[8,4]"


def test_the_run_with_the_nan_is_first_everywhere(bad, capsys):
    logdir = bad[0]
    assert next(iter(runs_under(logdir).find())) == "step_19"
    assert main(["table", str(logdir)]) == 0
    assert f"chose {logdir / 'step_19'} (training" in capsys.readouterr().err
    assert str(vz.diff(logdir, logdir)).startswith("step_19: No difference")


def relabelled(logdir, runs, into, **changes):
    for name in runs:
        shutil.copytree(logdir / name, into / name)
    path = into / runs[-1] / "visualizable.json"
    document = json.loads(path.read_text())
    document["run"].update(changes)
    path.write_text(json.dumps(document, separators=(",", ":")))
    return into


def test_a_finding_comes_before_training_and_traces_alone_leave_no_doubt(good, tmp_path):
    logdir = relabelled(good[0], ["step_8", "step_2"], tmp_path / "a", findings=["profile"])
    assert list(runs_under(logdir).find()) == ["step_2", "step_8"]
    logdir = relabelled(good[0], ["step_1", "step"], tmp_path / "b")
    assert vz.view(logdir).graph_def == vz.view(logdir / "step").graph_def


def test_a_trace_that_only_one_log_kept_is_no_difference_but_another_graph_is(bad, tmp_path):
    runs = ["step_8", "step_9"]
    fewer = relabelled(bad[0], runs, tmp_path / "fewer")
    found = vz.diff(relabelled(bad[0], [*runs, "step_19"], tmp_path / "more"), fewer)
    assert not found and "Not compared: 5 graphs" in str(found)
    assert vz.diff(relabelled(bad[0], [*runs, "step_1"], tmp_path / "other"), fewer)


def test_a_watch_neither_writes_nor_holds_a_graph_for_each_step(tmp_path):
    graphs = weakref.WeakSet()
    with vz.watch(logdir=tmp_path):
        for size in range(1, 41):
            with tf.Graph().as_default() as graph, tf.Session() as session:
                x = tf.placeholder(tf.float32, [size])
                session.run(tf.tanh(x), {x: [0.0] * size})
            graphs.add(graph)
        gc.collect()
        assert len(graphs) < 20
    assert numbers(tmp_path, "graph") == [*range(6)]
    assert labels.of_run(str(tmp_path / "graph")).left_out == 34
