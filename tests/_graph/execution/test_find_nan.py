"""`find_nan` blames the op that starts the chain of bad values, and no innocent one."""

import dataclasses
import json

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import TF2, control_flow_v2, needs_tf2
from support.page_values import Page

import visualizable as vz


def search(target, feeds=None):
    with tf.Session() as session:
        session.run([tf.global_variables_initializer(), tf.tables_initializer()])
        before = session.run(tf.global_variables())
        found = vz.find_nan(target, session=session, feed_dict=feeds)
        np.testing.assert_equal(session.run(tf.global_variables()), before)
    return found


def minimize(loss):
    return tf.train.GradientDescentOptimizer(0.1).minimize(loss)


def blamed(found):
    return found.origin.variable, found.kind, found.is_gradient


@pytest.fixture(params=["v1", "v2"])
def control_flow(request, graph):
    """Build loops and branches of Switch ops and reference variables, or of functions."""
    is_v2 = request.param == "v2"
    with control_flow_v2(is_v2), tf.variable_scope("", use_resource=is_v2), vz.record():
        yield


def test_an_update_does_not_show_in_what_shares_its_variables_memory(graph):
    with vz.record():
        x = tf.placeholder(tf.float32, [None, 4, 1])
        kernel = tf.Variable(tf.ones([2, 1, 3]), use_resource=False)
        probs = tf.nn.relu(tf.nn.conv1d(x, kernel, 1, "VALID")) / 4
        flat = tf.reshape(kernel, [-1])
        logp = tf.log(probs)
        train = tf.train.AdamOptimizer(0.01).minimize(-tf.reduce_mean(probs * logp))
    feeds = {x: [[[1], [0], [0], [2]]]}
    found = search(train, feeds)
    assert blamed(found) == ("logp", "Inf", False) and found.index == (0, 1, 0)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        page = Page([train, flat], session=session, feed_dict=feeds)
    assert list(page.numbers("flat")) == [1] * 6
    assert page.invalid() == (found.name, "Inf")


def test_the_report_has_the_inputs_at_that_element(graph):
    with vz.record():
        x = tf.placeholder(tf.float32, [2, 2])
        total = tf.reduce_sum(x, 0)
        shares = x / total
    found = search(shares, {x: [[1, 0], [3, 0]]})
    line, lines = found.origin.line, str(found).splitlines()
    assert (found.index, found.step) == ((0, 1), None)
    assert lines[0] == f"NaN: it began in {found.name} (RealDiv)."
    assert lines[1].endswith(f"test_find_nan.py:{line}: shares = x / total")
    assert lines[-2].endswith(f"nan.py:{line - 2}) is float32[2,2], and holds 0 at [0, 1]")
    assert lines[-1].endswith(f"nan.py:{line - 1}) is float32[2], and holds 0 at [1]")
    assert str(dataclasses.replace(found, step=7)).startswith("NaN at step 7: ")


@pytest.mark.parametrize("use_resource", [False, True])
def test_an_update_is_blamed(graph, use_resource):
    with vz.record():
        x = tf.placeholder(tf.float16, [2])
        weights = tf.Variable(tf.ones([2], tf.float16), use_resource=use_resource)
        train = tf.train.AdamOptimizer().minimize(tf.reduce_sum(weights * x))
    found = search(train, {x: [0, 0]})
    assert "Adam" in found.origin.code and "the update of weights" in str(found)
    assert not found.is_gradient
    assert Page(train, feed_dict={x: [0, 0]}).invalid() == (found.name, "NaN")


def test_summaries_checks_and_hooks_do_not_get_in_the_way(graph):
    class Hook(tf.train.SessionRunHook):
        def before_run(self, context):
            raise AssertionError("A hook was run.")

    with vz.record():
        x = tf.placeholder(tf.float32, [None, 3])
        precision = tf.reduce_sum(x) / tf.reduce_sum(x)
        hidden = x @ tf.Variable(tf.ones([3, 3]))
        norm = tf.sqrt(tf.reduce_sum(hidden * hidden))
        optimizer = tf.train.GradientDescentOptimizer(0.1)
        pairs = optimizer.compute_gradients(norm)
        for number in range(10):
            tf.summary.histogram(f"g{number}", pairs[0][0])
            tf.check_numerics(precision, "unneeded")
        train = optimizer.apply_gradients(pairs)
        everything = [train, tf.summary.merge_all(), tf.check_numerics(pairs[0][0], "needed")]
    with tf.train.MonitoredSession(hooks=[Hook()]) as session:
        given = {"session": session, "feed_dict": {x: np.zeros([2, 3])}}
        found, page = vz.find_nan(everything, **given), Page(train, **given)
    assert blamed(found) == ("norm", "Inf", True)
    assert page.numbers("norm") == [0] and page.invalid() == (found.name, "Inf")
    with pytest.raises(vz.VisualizableError, match="the session is closed"):
        vz.find_nan(train, **given)


def test_what_was_bad_from_the_start_is_named(graph):
    with vz.record():
        x = tf.placeholder(tf.float32, [2], "x")
        ids = tf.placeholder(tf.int32, [1])
        table = tf.Variable([[1.0, np.nan], [1.0, 2.0], [np.inf, 2.0]], name="table")
        batch = tf.data.make_one_shot_iterator(tf.data.Dataset.from_tensors(1.0)).get_next()
        y = tf.reduce_sum(tf.gather(table, ids) * x) * batch
    assert search(y, {x: [1, 2], ids: [1], batch: 1}) is None
    fed = search(y, {x: [1, np.nan], ids: [1], batch: 1})
    assert fed.index == (1,) and f"the feed {fed.name} was bad" in str(fed)
    weight = search(y, {x: [1, 2], ids: [2], batch: 1})
    assert (weight.index, weight.kind) == ((2, 0), "Inf") and "the weight table" in str(weight)
    assert "the batch " in str(search(y, {x: [1, 2], ids: [1], batch: np.inf}))
    with pytest.raises(vz.VisualizableError, match="reads an input pipeline.*feed it"):
        search(y, {x: [1, 2], ids: [1]})


def test_only_the_elements_that_reach_a_result_count():
    def model(x):
        safe = tf.where(x > 0, tf.sqrt(x), tf.zeros_like(x))
        total = tf.reduce_sum(safe) - 2
        ratio = total / total
        return ratio

    def second_of_two(x):
        root = tf.sqrt(x)
        inverse = root / (x - 4)
        return tf.transpose(tf.concat([[inverse], [root]], 0))[1]

    assert blamed(vz.find_nan(model, np.float32([-1, 4]))) == ("ratio", "NaN", False)
    assert vz.find_nan(model, np.float32([-1, 9])) is None
    assert Page(model, np.float32([-1, 9])).invalid() is None
    found = vz.find_nan(second_of_two, np.float32([-1, 4]))
    assert blamed(found) == ("inverse", "Inf", False) and found.index == (1,)


def test_a_mask_is_innocent(graph):
    with vz.record():
        x, keep = tf.placeholder(tf.float32, [2, 2]), tf.placeholder(tf.bool, [2, 2])
        added = tf.placeholder_with_default(tf.zeros([2, 2]), [2, 2])
        root = tf.sqrt(x)
        masked = tf.where(keep, root, tf.fill([2, 2], -np.inf)) + added
        weights = tf.nn.softmax(masked)
    ones, some = np.ones([2, 2]), [[False, True], [True, True]]
    assert search([masked, weights], {x: ones, keep: some, added: [[0, 0], [0, -np.inf]]}) is None
    found = search(weights, {x: ones, keep: [[True, True], [False, False]]})
    assert blamed(found) == ("weights", "NaN", False) and found.index == (1, 0)
    assert search(weights, {x: [[1, -1], [1, 1]], keep: some}).origin.variable == "root"


def test_an_inf_that_the_optimised_run_lacks_is_innocent(x):
    y = tf.reduce_sum(tf.multiply(x, 2.0**100, "large") * 2.0**-100)
    feeds = {x: np.full([2, 4], 2.0**50)}
    with tf.Session() as session:
        assert session.run(y, feeds) == 2.0**53
    assert search(y, feeds) is None
    config = tf.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.Session(config=config) as session:
        assert vz.find_nan(y, session=session, feed_dict=feeds).name == "large"


def test_the_turns_of_nested_loops_and_a_branch(control_flow):
    def inner(outer_turn, total):
        def body(turn, total):
            def risky():
                inverse = 1 / (x - tf.cast(outer_turn * 10 + turn, tf.float32))
                return inverse

            return turn + 1, total + tf.cond(turn > 0, risky, lambda: x)

        return outer_turn + 1, tf.while_loop(lambda turn, _: turn < 4, body, (0, total))[1]

    x = tf.placeholder(tf.float32, [])
    total = tf.while_loop(lambda turn, _: turn < 3, inner, (0, 0.0))[1]
    found = search(total, {x: 12})
    assert blamed(found) == ("inverse", "Inf", False)
    assert "in turn 3 of 4, within turn 2 of 3." in str(found)
    assert search(total, {x: 10}) is None
    assert Page(total, feed_dict={x: 12}).invalid() == (found.name, "Inf")


def test_a_recurrence_and_its_gradient(control_flow):
    def cell(state, row):
        root = tf.sqrt(row * w)
        return tf.tanh(state + root)

    x, w = tf.placeholder(tf.float32, [5, 2]), tf.get_variable("w", initializer=[1.0, 1.0])
    train = minimize(tf.reduce_sum(tf.scan(cell, x, tf.zeros([2]))))
    rows = np.ones([5, 2])
    assert search(train, {x: rows}) is None
    for value, kind, is_gradient in (-1, "NaN", False), (0, "Inf", True):
        rows[1, 1] = value
        found = search(train, {x: rows})
        assert blamed(found) == ("root", kind, is_gradient) and found.index == (1,)
        assert "in turn 2 of 5." in str(found)
    rows[1, 1], rows[3, 0] = 1, np.nan
    found = search(train, {x: rows})
    assert "the feed" in str(found) and found.index == (3, 0)


def test_a_variable_that_a_loop_changes(control_flow):
    def body(turn):
        grown = scale.assign(scale * 1e15)
        with tf.control_dependencies([grown]):
            return turn + 1

    scale = tf.get_variable("scale", initializer=1.0, use_resource=True)
    found = search(tf.while_loop(lambda turn: turn < 5, body, [0], parallel_iterations=1))
    assert "(Mul), in turn 3 of 5." in str(found)


def test_a_sparse_update_and_unseeded_dropout(control_flow):
    table, ids = tf.get_variable("table", initializer=tf.ones([9, 40])), tf.constant([4, 7])
    dropped = tf.nn.embedding_lookup(table, ids) * tf.round(tf.random.uniform([2, 40]))
    root = tf.sqrt(dropped)
    train = tf.train.AdagradOptimizer(0.1).minimize(tf.reduce_sum(root))
    assert blamed(search(train)) == ("root", "Inf", True)


@needs_tf2
def test_inside_functions_with_nothing_written(tmp_path, capfd):
    import tensorflow as tf2

    w, log = tf.Variable([1.0, 2.0]), tmp_path / "log"
    writer = tf2.summary.create_file_writer(str(tmp_path / "events"))

    @tf.function
    def length(v):
        norm = tf.sqrt(tf.reduce_sum(v * v))
        return norm

    @tf.function
    def step(rows):
        for row in rows:
            with tf.GradientTape() as tape:
                loss = length(row * w)
            w.assign_sub(0.1 * tape.gradient(loss, w))
            tf.print("loss", loss, output_stream=f"file://{log}")
            tf.print("shown", loss)
            with writer.as_default():
                tf2.summary.scalar("loss", loss, step=0)
            tf.debugging.assert_all_finite(w, "bad")

    found = vz.find_nan(step, tf.constant([[1.0, 1], [0, 0], [1, 1]]))
    assert blamed(found) == ("norm", "Inf", True) and "in turn 2 of 3." in str(found)
    assert vz.find_nan(step, tf.ones([3, 2])) is None
    assert list(w.numpy()) == [1, 2] and not log.exists() and "shown" not in capfd.readouterr().err


@needs_tf2
def test_eager_tables_are_copied():
    import tensorflow as tf2

    fixed = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [7]), 0)
    counts = tf2.lookup.experimental.MutableHashTable(tf.string, tf.float32, 0.0)
    counts.insert(["a"], [2.0])

    def model(words):
        counts.insert(["b"], [5.0])
        ratio = tf.cast(fixed.lookup(words), tf.float32) / counts.lookup(words)
        return ratio

    assert list(Page(model, tf.constant(["a", "b"])).numbers("ratio")) == [3.5, 0]
    assert vz.find_nan(model, tf.constant(["a", "c"])).index == (1,)
    assert counts.size() == 1


@needs_tf2
def test_a_keras_vocabulary_is_copied():
    import tensorflow as tf2

    if not hasattr(tf2.keras.layers, "TextVectorization"):
        pytest.skip("This Keras has no such layer.")
    words = tf2.keras.layers.TextVectorization(vocabulary=["x", "y"])

    def model(text):
        ids = tf.identity(words(text))
        return ids

    assert list(Page(model, tf.constant(["y x z"])).numbers("ids")) == [3, 2, 1]
    by_line = str(vz.schedule(words, tf.constant(["y x z"]))).partition("Time by line")[2]
    assert "unknown  (ops with no source line)" in by_line


def test_a_sessions_mutable_table_is_copied(graph):
    from tensorflow.python.ops.lookup_ops import MutableHashTable

    table = MutableHashTable(tf.string, tf.float32, 0.0)
    found = tf.identity(table.lookup(tf.constant(["a"])), "found")
    with tf.Session() as session:
        session.run(table.insert(["a"], [3.0]))
        assert Page(found, session=session).numbers("found") == [3]


def test_private_sessions_keep_the_users_devices(x, monkeypatch):
    config, seen, make = tf.ConfigProto(device_count={"CPU": 2}), [], tf.Session.__init__
    config.gpu_options.per_process_gpu_memory_fraction = 0.25

    def noting(session, target="", graph=None, config=None):
        seen.append(config)
        make(session, target, graph, config)

    with tf.Session(config=config) as session:
        monkeypatch.setattr(tf.Session, "__init__", noting)
        vz.explore(tf.reduce_sum(tf.log(x)), session=session, feed_dict={x: np.zeros([2, 4])})
    assert len(seen) >= 3
    for used in seen:
        assert used.gpu_options.per_process_gpu_memory_fraction == 0.25
        assert used.gpu_options.allow_growth and used.device_count["CPU"] == 2


def test_a_table_that_a_feed_fills_spoils_no_other_value(x):
    keys = tf.placeholder(tf.string, [1])
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, [7]), 0)
    found, fine = tf.identity(table.lookup(tf.constant("a")), "found"), tf.abs(x, "fine")
    page = Page([found, fine], feed_dict={x: np.ones([2, 4])})
    assert "which is a placeholder" in page.why("found") and page.numbers("fine")[0] == 1


def test_a_mask_hides_no_other_infinity():
    def model(x):
        logs = tf.log(x)
        return logs + [-np.inf, 0, 0]

    found = vz.find_nan(model, np.float32([1, 1, 0]))
    assert (found.origin.variable, found.index) == ("logs", (2,))


def test_clipping_by_the_global_norm_is_not_blamed(graph):
    with vz.record():
        w = tf.Variable([0.0, 1.0])
        root = tf.sqrt(w)
        clipped, _ = tf.clip_by_global_norm(tf.gradients(root, [w]), 1.0)
        train = tf.train.GradientDescentOptimizer(0.1).apply_gradients([(clipped[0], w)])
    assert blamed(search(train)) == ("root", "Inf", True)


def test_a_whole_graph_with_a_branch(control_flow):
    x, w = tf.placeholder(tf.float32, []), tf.get_variable("w", initializer=1.0)
    root = tf.sqrt(tf.cond(x > 0, lambda: [tf.exp(x), x * w][1], lambda: -x * w))
    minimize(root)
    assert search(x.graph, {x: -4}) is None
    assert blamed(search(x.graph, {x: 0})) == ("root", "Inf", True)


def test_a_variable_alone(graph):
    w = tf.Variable([1.0, np.nan], name="w")
    assert search(w).index == (1,) and Page(w, feed_dict={}).invalid() == ("w", "NaN")


@pytest.mark.parametrize("mask", ["constant", "fed", "positive"])
def test_any_number_of_masked_infinities_hide_no_real_one(graph, mask):
    closed = np.triu(np.full([40, 40], -np.inf, "f"), 1)
    with vz.record():
        x, fed = tf.placeholder(tf.float32, [40, 40]), tf.placeholder(tf.float32, [40, 40])
        logs = tf.log(x) * (-1 if mask == "positive" else 1)
        masked = tf.transpose(logs + {"constant": closed, "fed": fed, "positive": -closed}[mask])
    values = np.ones([40, 40])
    assert search(masked, {x: values, fed: closed}) is None
    values[23, 7] = 0
    assert search(masked, {x: values, fed: closed}).index == (23, 7)


@pytest.mark.parametrize("how", ["where", "product", "a fed mask"])
def test_labels_that_are_nan_on_purpose_lead_to_the_leak(graph, how):
    with vz.record():
        labels, is_known = tf.placeholder(tf.float32, [2]), tf.placeholder(tf.bool, [2])
        known = is_known if how == "a fed mask" else ~tf.is_nan(labels)
        error = labels - tf.Variable([1.0, 2.0])
        square = tf.square(error)
        if how == "product":
            kept = square * tf.cast(known, tf.float32)
        else:
            kept = tf.where(known, square, tf.zeros([2]))
        train = minimize(tf.reduce_sum(kept))
    found = search(train, {labels: [1, np.nan], is_known: [True, False]})
    assert (found.origin.variable, found.is_gradient) == ("square", True)
    assert "The program masks the feed labels where it is NaN" in str(found)


@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "float8_e5m2", "bfloat16"])
def test_small_floats_have_nans(graph, dtype):
    small = getattr(tf.dtypes.experimental, dtype, None) if TF2 and "8" in dtype else tf.bfloat16
    with vz.record():
        x = tf.placeholder(tf.float32, [2])
        root = tf.sqrt(x)
        packed = tf.cast(root, small)
    assert search(packed, {x: [1, 4]}) is None
    assert blamed(search(packed, {x: [1, -4]})) == ("root", "NaN", False)
    assert blamed(search(tf.cast(packed, tf.float32), {x: [1, -4]})) == ("root", "NaN", False)


def test_json_and_markdown(x):
    with vz.record():
        root = tf.sqrt(x)
    found = vz.find_nan(root, feed_dict={x: -np.ones([2, 4])})
    stored = json.loads(found.to_json())
    assert (stored["name"], stored["index"], stored["report"]) == ("root", [0, 0], str(found))
    assert stored["origin"]["code"] == stored["origin"]["stack"][-1]["code"] == "root = tf.sqrt(x)"
    assert found.to_markdown() == f"```text\n{found}\n```\n"
