"""The values in the explorer's page, against those that the session or the function gives."""

import json
import re
import sys
from collections import Counter

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import needs_tf2
from support.page_values import Page
from support.programs import four_styles, training_graph

import visualizable as vz
from visualizable._graph.execution.values import tensor_values


def close(found, expected):
    np.testing.assert_allclose(found, np.ravel(expected), rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("bytes_per_run", [2**30, 256])
def test_a_training_step_gives_the_sessions_values_and_changes_nothing(monkeypatch, bytes_per_run):
    monkeypatch.setattr(tensor_values, "_MOST_BYTES", bytes_per_run)
    x, loss, step = training_graph.training()
    graph, feeds = x.graph, {x: training_graph.FEED}
    with tf.Session(graph=graph) as session:
        session.run("init")
        session.run(step, feeds)
        variables = graph.get_collection("variables")
        before = graph.as_graph_def(), session.run(variables)
        page, view = Page(step, session=session, feed_dict=feeds), vz.view(step)
        assert graph.as_graph_def() == before[0]
        np.testing.assert_equal(session.run(variables), before[1])
        computed = [
            op for op in graph.get_operations() if op.type in ("MatMul", "Tanh", "TanhGrad")
        ]
        for op, expected in zip(computed, session.run([op.outputs[0] for op in computed], feeds)):
            close(page.numbers(view.name_of(op)), expected)
    close(page.numbers("model/block/w"), before[1][0])
    assert "changes a variable" in page.why(view.name_of(step.control_inputs[0]))


@needs_tf2
def test_a_function_keeps_its_variables_and_shows_inside_its_calls():
    counter, table = tf.Variable(1.0), tf.constant(np.arange(300, dtype="float32"))

    @tf.function
    def inner(x):
        counter.assign_add(1.0)
        doubled = x * counter
        return doubled

    def outer(batch, offset):
        total = inner(batch["x"]) + table[:2] + offset - batch["y"]
        return total

    given = {"y": np.float32([1, 1]), "x": tf.constant([1.0, 2.0])}
    page = Page(outer, given, offset=tf.constant(10.0))
    assert counter.numpy() == 1
    close(page.numbers("doubled"), [2, 4])
    close(page.numbers("total"), outer(given, 10.0))


@needs_tf2
def test_a_keras_model():
    model, x = four_styles.keras_model(), np.random.RandomState(0).rand(1, 32).astype("float32")
    expected = model(x)
    page = Page(model, x)
    close(page.numbers(f"{model.layers[1].layers[2].name}/Identity"), expected)


@needs_tf2
def test_a_ragged_example():
    page = Page(
        lambda r: tf.identity(tf.reduce_sum(r, 1), "sums"), tf.ragged.constant([[1.0, 2], [4]])
    )
    close(page.numbers("sums"), [3, 4])


def test_a_module_in_a_graph_needs_its_session(graph):
    model, x = four_styles.modules().block1.linear, np.ones([1, 32], "float32")
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        page = Page(model, x, session=session)
        mean = float(page.preview("MatMul")["statistics"]["mean"])
        assert mean == pytest.approx(session.run(model.kernel).sum(0).mean(), rel=1e-4)
    assert "pass the session" in Page(model, x).why("MatMul")


def test_previews_are_bounded_and_their_statistics_are_whole():
    x = np.random.RandomState(0).randn(3, 500, 700).astype("float32")
    preview = Page(lambda x: tf.negative(x, "y"), x).preview("y")
    assert len(json.dumps(preview)) < 8000
    close(np.array(preview["numbers"], "float32").ravel(), -x[0, :8, :8])
    close([float(preview["statistics"][key]) for key in ("min", "std")], [-x.max(), x.std()])


def test_other_dtypes():
    def model(words, flags, nothing):
        joined = tf.strings.join([words, words])
        turned = tf.complex(1.0, tf.cast(flags, tf.float32))
        return joined, turned, tf.abs(nothing, "empty")

    page = Page(model, np.array(["é", "b"], object), np.array([True]), np.zeros([0, 3]))
    assert page.preview("joined")["numbers"] == [["éé", "bb"]]
    assert page.preview("turned")["numbers"] == [["(1+1j)"]]
    assert page.preview("empty")["size"] == 0


def test_where_a_value_cannot_be_had_it_says_why(x):
    calls = []
    with vz.record():
        batch = tf.data.make_one_shot_iterator(tf.data.Dataset.range(5)).get_next()
        doubled = batch * 2
        unfed = tf.abs(tf.placeholder(tf.float32, name="other"))
        unready = x * tf.Variable(1.0, name="w")
        theirs = tf.py_func(lambda: calls.append(1) or np.float32(1), [], tf.float32)
        checked = tf.check_numerics(x / 0, "bad")
        after = tf.square(checked)
        looped = tf.while_loop(lambda y: y[0, 0] < 9, lambda y: tf.add(y, y, "turn") * 1, [x])
        fine = tf.exp(tf.nest.flatten(looped)[0])
    with tf.Session() as session:
        page = Page(x.graph, session=session, feed_dict={"input:0": np.ones([2, 4])})
        assert session.run(batch) == 0 and not calls
        fed = Page(doubled, session=session, feed_dict={batch: 21})
    assert "input pipeline" in page.why("doubled") and fed.numbers("doubled") == [42]
    assert re.search("other.* was not fed", page.why("unfed"))
    assert "not initialised" in page.why("unready")
    assert "calls Python" in page.why("theirs")
    assert re.search("checked.* failed: .*bad", page.why("after"))
    assert "inside a loop" in page.why("turn")
    close(page.numbers("fine"), np.exp(np.full([8], 16)))


def test_a_training_step_through_a_loop_and_a_branch(x):
    w = tf.Variable(0.5)
    _, y = tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, tf.tanh(y * w)), (0, x))
    loss = tf.reduce_sum(tf.cond(w > 0, lambda: y, lambda: -y), name="loss")
    step = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
    feeds = {x: training_graph.FEED}
    with tf.Session() as session:
        session.run(w.initializer)
        close(
            Page(step, session=session, feed_dict=feeds).numbers("loss"), session.run(loss, feeds)
        )


def test_a_tensor_that_turns_out_dead_spoils_no_other(x):
    untaken, _ = tf.raw_ops.Switch(data=x, pred=tf.reduce_sum(x) > 0)
    dead = tf.raw_ops.Merge(inputs=[untaken, untaken], name="dead")[0]
    page = Page([dead, tf.abs(x, "alive")], feed_dict={x: training_graph.FEED})
    close(page.numbers("alive"), training_graph.FEED)
    assert "does not have value" in page.why("dead")


def test_a_lookup_table_is_set_up_in_the_copy(graph):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [7]), 0)
    found = tf.identity(table.lookup(tf.constant("a")), "found")
    assert Page(found, feed_dict={}).numbers("found") == [7]


def test_a_mask_of_infinities_is_not_the_first_fault():
    def model(x):
        masked = x + tf.constant([0.0, -np.inf])
        weights = tf.nn.softmax(masked)
        inverse = 1 / weights
        return inverse - inverse

    assert Page(model, np.float32([1, 2])).invalid() == ("model/inverse", "Inf")
    assert Page(tf.abs, np.float32([1, 2])).invalid() is None


def test_bad_input(x, tmp_path):
    with pytest.raises(vz.VisualizableError, match=r"input:0: has shape \(2, 4\).*\(3,\)"):
        vz.explore(x * 2, feed_dict={x: [1, 2, 3]})
    with pytest.raises(vz.VisualizableError, match="another graph"):
        vz.explore(x * 2, session=tf.Session(graph=tf.Graph()))
    (tmp_path / "file").touch()
    with pytest.raises(vz.VisualizableError, match="file/a.html: cannot write there"):
        vz.explore(x).save(tmp_path / "file" / "a.html")


@pytest.mark.slow
def test_the_variables_of_a_step_are_read_in_few_runs(graph):
    """A run for each variable takes a time that grows as the square of the model's size."""
    weights = [tf.Variable(1.0) for _ in range(40)]
    step = tf.train.AdamOptimizer().minimize(tf.square(tf.add_n(weights)))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        calls = Counter()
        sys.setprofile(lambda frame, event, _: calls.update([(event, frame.f_code.co_name)]))
        try:
            vz.explore(step, session=session)
        finally:
            sys.setprofile(None)
    assert 0 < calls["call", "_do_run"] < 15
