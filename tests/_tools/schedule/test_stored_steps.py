"""A stored graph is scheduled by the step that its script ran, on stand-ins for its inputs."""

import json
from dataclasses import replace

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import needs_tf2
from support.processes import python

import visualizable as vz
from visualizable._commands.cli import main
from visualizable._graph.execution.worker import devices
from visualizable._graph.view.log import storage
from visualizable._graph.view.log.labels import FACTS_FILE
from visualizable._graph.view.view import contents_of
from visualizable._tensorflow.hooks.events import listening
from visualizable._tools.schedule.schedule import schedule_stored
from visualizable._tools.watch.step_notes import StepNotes, steps_of


@pytest.fixture
def changes():
    """Note the steps, and list the graphs whose steps changed."""
    changed = []
    with listening(StepNotes(changed.append)):
        yield changed


@pytest.fixture
def said(tmp_path, capsys):
    """Store a graph with its steps, and return what the command prints for it."""

    def schedule(graph, *options, source=True):
        contents = contents_of(vz.view(graph))
        facts = replace(contents.facts, script_steps=steps_of(graph))
        storage.write(contents.graph_def, facts, str(tmp_path), source)
        main(["schedule", str(tmp_path), *options])
        return "".join(capsys.readouterr())

    return schedule


def trained(x, name="train"):
    weights = tf.Variable(tf.ones([4, 3]))
    loss = tf.reduce_sum(tf.square(tf.matmul(x, weights)), name="loss")
    return loss, tf.train.GradientDescentOptimizer(0.01).minimize(loss, name=name)


def run(fetches, feeds=None, times=1):
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for _ in range(times):
            session.run(fetches, feeds)


def test_the_command_line_times_the_step_of_a_script(tmp_path, capsys):
    script = tmp_path / "script.py"
    script.write_text("""
import numpy as np, tensorflow.compat.v1 as tf
tf.disable_v2_behavior()
x, keep = tf.placeholder(tf.float32, [None, 4]), tf.placeholder(tf.float32)
weights = tf.Variable(tf.ones([4, 3]))
loss = tf.reduce_sum(tf.nn.dropout(x, keep) @ weights)
train = tf.train.AdamOptimizer().minimize(loss)
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    session.run([train, loss], {x: np.full([7, 4], 0.123456), keep: 0.5})
""")
    logs = tmp_path / "logs"
    python("-m", "visualizable", "run", "--logdir", str(logs), str(script))
    assert main(["schedule", str(logs), "--zeros"]) == 0
    text = capsys.readouterr().out
    assert "ApplyAdam" in text.partition("The run")[2]
    assert "It fetches train, loss: the script's training step." in text
    assert "Zeros stand in for x float32[7,4]." in text and "it is fed keep=0.5." in text
    (step,) = json.loads((logs / "graph" / FACTS_FILE).read_text())["script_steps"]
    assert sorted(step[2].values()) == [["float32", [], 0.5], ["float32", [7, 4], None]]


def test_the_most_frequent_training_step_comes_first(graph, changes, said):
    x = tf.placeholder(tf.float32, [None, 4])
    (loss, rare), (_, frequent) = trained(x, "rare"), trained(x, "frequent")
    feeds = {x: np.ones([2, 4])}
    run(loss, feeds, 20)
    assert [(step.fetches, step.trains) for step in steps_of(graph)] == [(("loss:0",), False)]
    run(rare, feeds)
    run(frequent, feeds, 40)
    assert [step.fetches for step in steps_of(graph)] == [("frequent",), ("rare",)]
    assert len(changes) == 4
    assert "frequent: the script's training step; the script also ran rare." in said(graph)
    text = said(graph, "--zeros", "--fetch", "rare")
    assert "It fetches rare: as was asked." in text and "float32[2,4]" in text
    assert "ApplyGradientDescent" in text.partition("The run")[2]
    assert "loss has only 1 output" in said(graph, "--fetch", "loss:3")


def test_setting_up_and_saving_are_no_steps(graph, changes, tmp_path):
    weights = tf.Variable(tf.random_normal([2]))
    with tf.Session() as session:
        session.run(weights.initializer)
        weights.load([1, 2], session)
        session.run(weights)
        tf.train.Saver().save(session, str(tmp_path / "model"))
    assert steps_of(graph) == () and not changes


def test_flags_and_shapes_are_kept_and_data_is_not(graph, changes, said):
    is_training = tf.placeholder_with_default(False, [], "is_training")
    rate, labels = tf.placeholder(tf.float32, name="rate"), tf.placeholder(tf.int32, [None])
    sparse = tf.sparse_placeholder(tf.float32)
    x = tf.sparse.sparse_dense_matmul(sparse, tf.ones([5, 4])) * rate
    _, train = trained(tf.cond(is_training, lambda: tf.sin(x), lambda: tf.cos(x)))
    given = tf.SparseTensorValue([[1, 2]], [9.0], [6, 5])
    run([train, labels + 1], {is_training: True, rate: 0.25, labels: [3, 1], sparse: given})
    values = [seen.value for seen in steps_of(graph)[0].feeds.values()]
    assert [value for value in values if value is not None] == [True, 0.25, [6, 5]]
    timed = said(graph, "--zeros", "--all").partition("The run")[2]
    assert " Sin:" in timed and "is_training=True, rate=0.25" in timed
    shared = said(graph, "--zeros", source=False)
    assert "is_training=True" in shared and "rate=" not in shared and "rate float32[]" in shared


@pytest.mark.parametrize("source", ["iterator", "queue"])
def test_zeros_of_the_shape_that_was_seen_stand_in_for_a_pipeline(graph, changes, said, source):
    rows = np.ones([6, 4], "float32"), np.ones([6, 1], "float32")
    if source == "iterator":
        dataset = tf.data.Dataset.from_tensor_slices(rows).batch(6)
        (x, scale), fill = tf.data.make_one_shot_iterator(dataset).get_next(), []
    else:
        queue = tf.PaddingFIFOQueue(2, [tf.float32] * 2, [[None, 4], [None, 1]])
        (x, scale), fill = queue.dequeue(), queue.enqueue(rows)
    _, train = trained(x * scale)
    assert "an open size is taken as 1" in said(graph, "--zeros")
    with tf.Session() as session:
        session.run([tf.global_variables_initializer(), fill])
        session.run(train)
    text = said(graph, "--zeros")
    assert "float32[6,4]" in text and "float32[6,1]" in text and "taken as 1" not in text
    assert "ApplyGradientDescent" in text.partition("The run")[2] and "Passes" in text


def test_a_chosen_batch_size_goes_for_the_other_inputs_too(graph, changes, said):
    x, y = (tf.placeholder(tf.float32, [None, 4], name) for name in "xy")
    run(trained(x + y)[1], {x: np.ones([2, 4]), y: np.ones([2, 4])})
    assert "x float32[9,4], y float32[9,4]" in said(graph, "--zeros", "--input", "x=9,4")


def test_without_a_step_the_training_op_is_inferred(graph, said):
    x, keep = tf.placeholder(tf.float32, [None, 4], "x"), tf.placeholder(tf.float32, name="keep")
    tf.tanh(x, "other")
    trained(tf.nn.dropout(x, keep))
    text = said(graph, "--zeros")
    assert "It fetches train: the training step, which is inferred" in text
    assert "x float32[1,4], keep float32[]" in text and "ApplyGradientDescent" in text
    text = said(graph, "--feed", "x=[[1,2,3,4]]")
    assert "The step cannot be run, since keep was not fed." in text and " Tanh: other" in text


@needs_tf2
def test_a_function_behind_an_iterator(changes, said):
    weights = tf.Variable(tf.ones([4, 3]))

    @tf.function
    def step(iterator):
        x, scale = next(iterator)
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.matmul(x, weights) * scale)
        weights.assign_sub(tape.gradient(loss, weights))
        return loss

    rows = tf.ones([11, 4]), tf.ones([11, 1])
    step(iter(tf.data.Dataset.from_tensor_slices(rows).batch(5).prefetch(1)))
    (graph,) = changes
    text = said(graph, "--zeros", "--xla")
    assert "XLA's schedule" in text
    assert "AssignSubVariableOp" in text.partition("The run")[2] and "float32[5,4]" in text
    assert "Zeros stand in for a variable" in text and "pass the session" not in text


@needs_tf2
def test_advice_fits_the_caller(tmp_path):
    table = tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, 0.0, -1, -2)
    lookup = tf.function(table.lookup).get_concrete_function(tf.TensorSpec([2], tf.int64))
    vz.view(lookup).write(tmp_path)
    stored = contents_of(vz.view(tmp_path))
    assert "Press here." in str(schedule_stored(stored, (), False, False, "Press here."))
    text = str(schedule_stored(stored, (), True, False, "Press here."))
    assert "is state that the file does not hold" in text and "Press here." not in text
    assert "pass the session" not in text and "feed_dict" not in text


@pytest.mark.parametrize(
    "feeds", [{"x:0": ["float32", [-1], None]}, {"x:0": ["bool", [], "a"]}, []]
)
def test_a_damaged_step_is_refused(graph, tmp_path, feeds):
    vz.view(tf.placeholder(tf.float32, name="x") + 1).write(tmp_path)
    storage.write_steps(str(tmp_path), [[["add:0"], False, feeds, {}, None]], True)
    with pytest.raises(vz.VisualizableError, match="is damaged"):
        vz.view(tmp_path)


def test_the_worker_keeps_the_device_settings(graph, monkeypatch):
    config = tf.ConfigProto(device_count={"CPU": 2})
    with tf.Session(config=config) as session:
        kept = devices.config_for_worker(session, None)
    assert kept.device_count["CPU"] == 2 and kept.gpu_options.allow_growth
    assert not config.gpu_options.allow_growth
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,7")
    kept.gpu_options.visible_device_list = "2,0"
    assert devices.environment(kept.SerializeToString())["CUDA_VISIBLE_DEVICES"] == "7,4"
    pins = "/job:ps/task:1/cpu:3", "/gpu:1", "/job:worker"
    assert [devices.local(pin) for pin in pins] == ["/device:CPU:0", "/device:GPU:1", ""]
