"""What a picture draws of a training step, how it colours a fold, and what hiding leaves alone."""

import pytest
import tensorflow.compat.v1 as tf
from support import browser
from support.helpers import needs_tf2
from support.keras_kinds import keras  # noqa: F401

import visualizable as vz
from visualizable._graph.analysis.analysis import analysis_of

CAPTIONS = """nodes => Object.fromEntries(nodes.map((node) => [
  node.dataset.node, node.querySelector(".caption")?.textContent ?? ""
]))"""
HEATS = """nodes => Object.fromEntries(nodes.map((node) => [
  node.dataset.node, Number(node.querySelector(".heat").getAttribute("fill-opacity"))
]))"""


def dense(h, units):
    return tf.tanh(tf.matmul(h, tf.Variable(tf.ones([h.shape[1], units]))))


def network(x):
    return dense(tf.sin(dense(x, 8)), 3)


def error(logits, labels):
    is_near = tf.abs(logits - labels) < 1
    return tf.reduce_mean(tf.where(is_near, tf.square(logits - labels), logits - labels))


def program(trains):
    with tf.Graph().as_default() as graph, vz.record():
        x, labels = tf.placeholder(tf.float32, [2, 4]), tf.placeholder(tf.float32, [2, 3])
        loss = error(network(x), labels)
        with tf.name_scope("tracker"):
            tf.metrics.mean(loss)
        if trains:
            with tf.name_scope("training"):
                rate = tf.Variable(0.1, trainable=False)
                for _ in range(12):
                    rate = tf.sqrt(rate)
                tf.train.MomentumOptimizer(rate, 0.9).minimize(loss)
                tf.identity(rate)
        with tf.name_scope("setting"):
            tf.assign(tf.trainable_variables()[0], tf.placeholder(tf.float32))
    return vz.view(graph)


@pytest.fixture(scope="module", params=[False, True], ids=["evaluation", "training"])
def viewed(request):
    return program(trains=request.param)


def test_each_scope_has_its_kind_and_a_loss_that_only_a_metric_reads_is_drawn(viewed):
    analysis = analysis_of(viewed)
    parts = analysis.tree.by_path
    kinds = {path: analysis.kinds.get(part) for path, part in parts.items()}
    assert (kinds["network"], kinds["network/dense"]) == (None, "layer")
    assert (kinds["error"], kinds["tracker"]) == ("loss", "metric")
    assert kinds.get("training") == ("optimizer" if analysis.roles.trains else None)
    assert analysis.labels[parts["error/loss"].op] == "op"
    assert parts["setting"].is_hidden


def test_a_loss_that_only_goes_into_a_total_is_the_result(x):
    loss = tf.reduce_mean(dense(x, 3))
    tf.assign_add(tf.Variable(0.0, trainable=False), loss)
    analysis = analysis_of(vz.view(x.graph.as_graph_def()))
    assert [op.name for op, _ in analysis.roles.results] == [loss.op.name]


def test_a_step_with_a_fed_rate_is_an_update_by_way_of_its_slot(x):
    loss, rate = tf.reduce_mean(dense(x, 3)), tf.placeholder(tf.float32, [])
    (weight,) = tf.trainable_variables()
    velocity = tf.Variable(tf.zeros(weight.shape), trainable=False)
    with tf.control_dependencies([velocity.assign(velocity + tf.gradients(loss, weight)[0])]):
        tf.group(weight.assign_sub(rate * velocity), name="train")
    analysis = analysis_of(vz.view(x.graph.as_graph_def()))
    steps = [op for op in analysis.labels if op.type.startswith("AssignSub")]
    assert [analysis.labels[op] for op in steps] == ["update"]


def test_the_spare_zeros_of_a_gradient_are_no_result(x):
    logits = dense(x, 4)
    loss = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits_v2(x, logits))
    tf.train.GradientDescentOptimizer(0.1).minimize(loss)
    assert [op.name for op, _ in analysis_of(vz.view(x.graph)).roles.results] == [loss.op.name]


@needs_tf2
def test_all_that_a_tape_makes_is_a_gradient():
    w = tf.Variable([1.0, 2.0])

    def step(x):
        with tf.GradientTape() as tape:
            errors = tf.nn.sigmoid_cross_entropy_with_logits(labels=x, logits=w * x)
            loss = tf.reduce_mean(tf.reduce_sum(errors, -1))
        w.assign_sub(tape.gradient(loss, w))
        return loss

    labels = analysis_of(vz.view(step, tf.TensorSpec([3, 2]))).labels
    taped = {labels[op] for op in labels if op.node.live.startswith("gradient_tape/")}
    assert taped == {"gradient", "detail"}


@needs_tf2
def test_a_step_draws_its_whole_loss_and_no_counter(keras):  # noqa: F811
    w, steps = tf.Variable([1.0, 2.0]), tf.Variable(0, trainable=False)
    tracker = keras.metrics.Mean()

    def step(x):
        with tf.GradientTape() as tape:
            total = tf.reduce_mean(tf.square(w * x)) + tf.reduce_mean(tf.exp(w))
        w.assign_sub(tape.gradient(total, w))
        tracker.update_state(total)
        steps.assign_add(1)
        return tracker.result()

    analysis = analysis_of(vz.view(step, tf.TensorSpec([2])))
    drawn = [op for op, label in analysis.labels.items() if label not in ("detail", "read")]
    assert "step/total" in {op.name for op in drawn}
    writes = [op.type for op in drawn if op.type.startswith(("Assign", "NoOp"))]
    assert len(writes) == 2 and "AssignSubVariableOp" in writes  # The other is the metric's total.


def captions(page):
    return page.locator("[data-node]").evaluate_all(CAPTIONS)


def draw(page, **choice):
    whole = {"depth": 3, "open": [], "hide": [], **choice}
    ask = "(choice) => document.querySelector('.viewer').drawPicture(choice)"
    assert "text" in page.evaluate(ask, whole)
    return captions(page)


@needs_tf2
def test_neither_hiding_nor_constants_change_a_caption(viewed, page, tmp_path):
    viewer = browser.Viewer(browser.open_saved(page, vz.explore(viewed), tmp_path))
    before = draw(page)
    assert (before["error"], before["network/dense_1"]) == ("float32[]", "dense · float32[2,3]")
    assert not before.get("training")  # An optimizer gives no result.
    for name in ("error", "tracker", "network/Sin", "network/dense_1", "error/loss", "x"):
        after = draw(page, hide=[name])
        assert after == {path: text for path, text in before.items() if path != name}
    draw(page)
    viewer.role("checkbox", "Constants").check()
    assert before.items() < captions(page).items()


@needs_tf2
def test_a_fold_is_coloured_as_one_of_its_repeats(page, tmp_path):
    def chain(h):
        for units in (4, 4, 4, 4, 8):
            h = dense(h, units)
        return h

    explorer = vz.explore(chain, tf.TensorSpec([2, 4]))
    viewer = browser.Viewer(browser.open_saved(page, explorer, tmp_path))
    for measure in ("params", "flops"):
        viewer.role("combobox", "Colour").select_option(measure)
        assert "chain/dense_1" not in viewer.names()
        heats = page.locator("[data-node]:not(.open)").evaluate_all(HEATS)
        assert heats["chain/dense_4"] == 0.7
        assert heats["chain/dense"] == pytest.approx(0.7 * 0.5**0.5, abs=0.001)
