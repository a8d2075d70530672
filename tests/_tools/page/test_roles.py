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


def flows(x, w):
    chosen = tf.cond(tf.reduce_sum(x) > 0, lambda: tf.tanh(x @ w), lambda: tf.sin(x @ w) * x)
    _, looped = tf.while_loop(lambda i, h: i < 3, lambda i, h: (i + 1, tf.tanh(h @ w)), (0, chosen))
    return tf.map_fn(lambda row: tf.map_fn(lambda one: tf.exp(one) * one, row) * row, looped)


def assert_no_gradient_in(analysis, path):
    """Nothing in a box is backward, and nothing backward leads into it, hidden ops included."""
    inside = {part.op for part in analysis.tree.by_path[path].walk() if part.op}
    backward = analysis.roles.gradients | analysis.roles.updates
    assert analysis.roles.gradients and not inside & backward
    assert not [source for op in inside for source, _ in op.sources() if source in backward]


def test_what_a_loop_or_a_branch_keeps_for_its_gradient_is_no_step():
    with tf.Graph().as_default() as graph, vz.record():
        loss = tf.reduce_mean(flows(tf.placeholder(tf.float32, [2, 4]), tf.Variable(tf.eye(4))))
        tf.train.GradientDescentOptimizer(0.1).minimize(loss, name="train")
    analysis = analysis_of(vz.view(graph))
    assert_no_gradient_in(analysis, "flows")
    drawn = {op for op, label in analysis.labels.items() if label == "op"}
    assert not [op for op in drawn if op.type.startswith(("TensorListPush", "Optional", "Stack"))]
    assert not [op for op in drawn if op.node.live.startswith("gradients")]


@needs_tf2
def test_a_list_that_the_model_reads_is_drawn():
    def collect(x):
        empty = tf.raw_ops.EmptyTensorList(
            element_shape=[2], max_num_elements=-1, element_dtype=tf.float32
        )
        filled = tf.raw_ops.TensorListPushBack(input_handle=empty, tensor=x)
        return tf.raw_ops.TensorListStack(
            input_handle=filled, element_shape=[2], element_dtype=tf.float32
        )

    labels = analysis_of(vz.view(collect, tf.TensorSpec([2]))).labels
    assert [labels[op] for op in labels if op.type == "TensorListPushBack"] == ["op"]


@needs_tf2
def test_a_layer_of_keras_is_one_step_that_no_gradient_leads_into(keras):  # noqa: F811
    class MultiHeadAttention(keras.layers.Layer):
        def __init__(self):
            super().__init__(name="own")
            self.query, self.key = keras.layers.Dense(2), keras.layers.Dense(2)

        def call(self, h):
            return self.query(h) * self.key(h)

    with vz.record():
        x = keras.Input((3, 2))
        h = keras.layers.Bidirectional(keras.layers.GRU(2, return_sequences=True), name="both")(x)
        h = keras.layers.MultiHeadAttention(1, 2, name="attention")(h, h)
        h = MultiHeadAttention()(h)
        net = keras.Model(x, keras.layers.LSTM(2, name="last")(h), name="net")

    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(net(x))
        return tape.gradient(loss, net.trainable_weights)

    analysis = analysis_of(vz.view(step, tf.TensorSpec([2, 3, 2])))
    assert_no_gradient_in(analysis, "step/net")
    model = analysis.tree.by_path["step/net"]
    kinds = {part.path.split("/")[-1]: analysis.kinds.get(part) for part in model.members}
    assert kinds == {"both": "layer", "attention": "layer", "own": None, "last": "layer"}
    assert model not in analysis.kinds


def test_a_loop_over_a_cell_is_a_layer_but_one_over_a_model_is_not():
    class Cell:
        def __init__(self):
            self.w = tf.Variable(tf.eye(4))

        def __call__(self, h):
            return tf.tanh(h @ self.w)

    def unroll(step, h):
        return tf.while_loop(lambda i, h: i < 3, lambda i, h: (i + 1, step(h)), (0, h))[1]

    def encode(h):
        return tf.sin(unroll(Cell(), h))

    def sample(h):
        cell, w = Cell(), tf.Variable(tf.eye(4))
        return unroll(lambda h: cell(h) @ w, h)

    with tf.Graph().as_default() as graph, vz.record():
        sample(encode(tf.placeholder(tf.float32, [2, 4])))
    analysis = analysis_of(vz.view(graph))
    loops = {
        part.path.split("/")[0]
        for part, kind in analysis.kinds.items()
        if kind == "layer"
        if any(each.op and each.op.type.endswith(("While", "LoopCond")) for each in part.walk())
    }
    assert loops == {"encode"}


@pytest.mark.skipif(not tf.__version__.startswith("1."), reason="Keras 3 has no such cells")
def test_dynamic_rnn_is_a_layer():
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [2, 3, 2])
        h, _ = tf.nn.dynamic_rnn(tf.nn.rnn_cell.GRUCell(2), x, dtype=tf.float32)
        tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_mean(tf.layers.dense(h, 1)))
    analysis = analysis_of(vz.view(graph.as_graph_def()))
    assert analysis.kinds[analysis.tree.by_path["rnn"]] == "layer"
    assert_no_gradient_in(analysis, "rnn")


def test_a_session_s_housekeeping_is_hidden_and_an_average_is_an_update():
    with tf.Graph().as_default() as graph, vz.record():
        x, flag = tf.placeholder(tf.float32, [2, 4]), tf.placeholder(tf.bool, [])
        w = tf.Variable(tf.random.normal([4, 4]), use_resource=False)
        loss = tf.reduce_mean(tf.cond(flag, lambda: x * w[0] @ w, lambda: x @ w))
        train = tf.train.AdamOptimizer().minimize(loss)  # noqa: F841
        averages = tf.train.ExponentialMovingAverage(0.9).apply([w])  # noqa: F841
        w.initialized_value()
        tf.concat([tf.report_uninitialized_variables(), ["table"]], 0)
        tf.train.Saver(sharded=True)
    analysis = analysis_of(vz.view(graph))
    shown = {part.path: part for part in analysis.tree.root.members if not part.is_hidden}
    assert shown.keys() == {"x", "flag", "w", "loss", "train", "averages"}
    assert [analysis.kinds[shown[name]] for name in ("train", "averages")] == ["optimizer"] * 2
    for name, role in (("w", "variable"), ("averages", "update")):
        labels = {analysis.labels[part.op] for part in shown[name].walk() if part.op}
        assert labels - {"detail", "read"} == {role}


@needs_tf2
def test_a_step_draws_its_own_averages_in_one_box_and_a_reported_loss_as_a_loss():
    weights = [tf.Variable(tf.ones([2, 2])) for _ in range(3)]
    shadows = [tf.Variable(tf.ones([2, 2]), trainable=False) for _ in weights]
    seen, total = tf.Variable(tf.ones([2]), trainable=False), tf.Variable(0.0, trainable=False)

    def distance(y):
        return tf.reduce_mean(tf.abs(y))

    def step(x):
        with tf.GradientTape() as tape:
            y = x @ weights[0] @ weights[1] @ weights[2]
            loss = tf.reduce_mean(y)
        for w, gradient in zip(weights, tape.gradient(loss, weights)):
            w.assign_sub(gradient)
        for w, shadow in zip(weights, shadows):
            shadow.assign(0.9 * shadow + 0.1 * w)
        seen.assign(0.9 * seen + 0.1 * tf.reduce_mean(y, 0))  # This one follows the data.
        total.assign_add(distance(y))
        return loss

    analysis = analysis_of(vz.view(step, tf.TensorSpec([2, 2])))
    box = analysis.tree.by_path["step/moving_average"]
    inside = [part.op for part in box.walk() if part.op]
    writes = [analysis.labels[op] for op in inside if op.type == "AssignVariableOp"]
    assert writes == ["update"] * 3 and analysis.kinds[box] == "optimizer"
    assert [analysis.labels[op] for op in inside].count("variable") == 3
    assert analysis.roles.following <= set(inside)
    assert analysis.kinds[analysis.tree.by_path["step/distance"]] == "loss"


@needs_tf2
def test_a_block_s_caption_starts_with_its_result_and_not_a_skip(page, tmp_path):
    def net(x):
        with tf.name_scope("down"):
            penalty, skip = tf.reduce_sum(x), tf.tanh(x)
            pooled = tf.reduce_max(skip, 1, keepdims=True)
        with tf.name_scope("up"):
            return tf.sin(tf.cos(pooled * skip + penalty))

    browser.open_saved(page, vz.explore(net, tf.TensorSpec([2, 4])), tmp_path)
    assert draw(page, depth=1)["net/down"] == "float32[2,1] and 2 more"


@needs_tf2
def test_the_first_picture_opens_the_model_and_not_a_longer_pipeline(page, tmp_path):
    def batches():
        example = tf.random.uniform([4])
        for step in (tf.sin, tf.cos, tf.exp, tf.abs, tf.sqrt) * 3:
            example = step(example)
        queue = tf.queue.FIFOQueue(2, tf.float32, [4])
        queue.enqueue(example)
        return queue.dequeue_many(2)

    with tf.Graph().as_default() as graph, vz.record():
        network(batches())
    browser.open_saved(page, vz.explore(graph), tmp_path)
    names = captions(page)
    assert "network/dense" in names and "batches" in names
    assert not [name for name in names if name.startswith("batches/")]


@needs_tf2
def test_an_optimizer_lies_below_a_loss_that_no_gradient_reads(page, tmp_path):
    with tf.Graph().as_default() as graph, vz.record():
        h = dense(tf.placeholder(tf.float32, [2, 4]), 3)
        loss = -tf.reduce_mean(h)
        train = tf.train.GradientDescentOptimizer(0.1).minimize(loss)  # noqa: F841
    browser.open_saved(page, vz.explore(graph), tmp_path)
    above, below = (
        page.locator(f"[data-node={name}]").bounding_box() for name in ("loss", "train")
    )
    assert above["y"] + above["height"] < below["y"]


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


@needs_tf2
def test_a_batch_norm_that_trains_is_a_layer(keras):  # noqa: F811
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(3)])
    model.add(keras.layers.BatchNormalization(name="norm"))
    analysis = analysis_of(vz.view(model, tf.TensorSpec([2, 4]), training=True))
    (norm,) = (part for path, part in analysis.tree.by_path.items() if path.endswith("/norm"))
    assert analysis.kinds.get(norm) == "layer"
