"""Roles, outputs and kinds of variable rest on evidence, and a total says when it is a bound."""

import csv
import io

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import TF2, needs_tf2
from support.processes import ROOT

import visualizable as vz
from visualizable._commands.cli import main


def root(*target):
    return vz.summarize(*target, compute_flops=True).rows[0]


def counts(*target):
    return {kind: size.count for kind, size in root(*target).state.items()}


def weight(*shape, **options):
    return tf.Variable(np.random.RandomState(sum(shape)).rand(*shape).astype("f"), **options)


def frozen(output):
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        freeze = tf.graph_util.convert_variables_to_constants
        return freeze(session, session.graph.as_graph_def(), [output.op.name])


@pytest.fixture(params=[False, True], ids=["ref", "resource"])
def either_variable(request, graph):
    with tf.variable_scope("", use_resource=request.param):
        yield


@pytest.mark.parametrize("scope", ["gradient", "gradients", "gradient_tape"])
def test_a_scope_named_like_a_backward_pass_is_part_of_the_model(x, scope):
    with tf.name_scope(scope):
        with tf.name_scope("input_grad"):
            y = tf.matmul(x, weight(4, 3)) * tf.fill([2, 3], 2.0)
    assert root(x.graph).flops == root(x.graph.as_graph_def()).flops == 48 + 6


def test_a_backward_pass_under_another_name_is_not(x):
    w = weight(4, 3)
    (slope,) = tf.gradients(tf.reduce_sum(tf.matmul(x, w)), w, name="slopes")
    tf.assign_sub(w, slope)
    assert root(x.graph.as_graph_def()).flops == 48 + 5


@pytest.mark.slow
def test_a_hand_written_optimizer_with_trainable_state(x, either_variable):
    """Standalone Keras makes all its variables trainable too."""
    w = weight(4, 3)
    loss = tf.reduce_sum(tf.matmul(x, w))
    rate, steps, velocity = tf.Variable(0.1), tf.Variable(0.0), tf.Variable(tf.zeros([4, 3]))
    decayed = rate / (1 + steps)
    moved = 0.9 * velocity - decayed * tf.gradients(loss, w)[0]
    tf.group(velocity.assign(moved), w.assign(w + moved), steps.assign_add(1.0))
    tf.summary.scalar("rate", decayed)
    for target in (x.graph, loss, x.graph.as_graph_def()):
        assert counts(target) == {"Param": 12, "OptState": 14}
        assert root(target).flops == 48 + 5


@pytest.mark.skipif(TF2, reason="standalone Keras 2 needs TensorFlow 1")
@pytest.mark.parametrize("trains", [True, False])
@pytest.mark.parametrize("name", "SGD RMSprop Adagrad Adadelta Adam Adamax Nadam".split())
def test_the_variables_of_standalone_keras_s_optimizers(graph, name, trains, tmp_path):
    keras = pytest.importorskip("keras")
    model = keras.Sequential([keras.layers.Dense(1, input_shape=(8,))])
    optimizer = getattr(keras.optimizers, name)()
    if trains:
        optimizer.get_updates(tf.reduce_sum(model.output), model.trainable_weights)
    tf.summary.FileWriter(str(tmp_path), graph).close()
    for target in (graph, graph.as_graph_def(), tmp_path):
        assert {**counts(target), "OptState": 0} == {"Param": 9, "OptState": 0}


def test_what_nothing_uses_is_an_optimizer_s_only_beside_its_state(x, tmp_path):
    """Standalone Keras's Adam has such a `decay`, and a `vhat` of one number for each weight."""
    w = weight(4, 3)
    slope = tf.gradients(tf.reduce_sum(tf.matmul(x, w)), w)[0]
    with tf.name_scope("training"):
        velocity = tf.Variable(tf.zeros([4, 3]))
        w.assign_sub(velocity.assign(velocity + slope))
        tf.Variable([0.0]), tf.Variable(0.0, name="weight_decay")
    with tf.name_scope("only_compiled"):
        tf.Variable(0, name="iterations"), tf.Variable(0.0, name="clip")
    with tf.name_scope("spare_head"):
        weight(3, 1), weight(1), tf.Variable(1.0, name="temperature")
    tf.train.export_meta_graph(str(tmp_path / "model.meta"))
    for target in (x.graph, tmp_path / "model.meta"):
        assert counts(target) == {"Param": 12 + 5, "OptState": 12 + 2 + 2}


def test_a_graph_file_tells_frozen_weights_from_trained_ones(x, either_variable):
    base, head = weight(4, 4, trainable=False), weight(4, 3)
    loss = tf.reduce_sum(x @ base @ head)
    tf.metrics.mean(loss)
    tf.train.AdamOptimizer().minimize(loss, tf.train.get_or_create_global_step())
    tf.train.ExponentialMovingAverage(0.9).apply([head])
    live, stored = counts(x.graph), counts(x.graph.as_graph_def())
    assert live == stored == {"Param": 12, "Other": 16, "OptState": 3 * 12 + 2 + 1 + 2}


def test_a_kind_that_only_a_name_gives_says_so(x):
    tf.Variable(0, name="global_step", trainable=False)
    summary = vz.summarize(x @ weight(4, 3))
    assert "inferred from their names: global_step" in " ".join(str(summary).split())


def test_a_frozen_graph_with_and_without_its_reads(graph):
    image = tf.placeholder(tf.float32, [1, 8, 8, 3])
    shared = weight(3, 3, 3, 3)
    y = tf.nn.conv2d(tf.nn.conv2d(image, shared, [1] * 4, "SAME"), shared, [1] * 4, "SAME")
    y = tf.nn.bias_add(y, weight(3)) * weight(3, 1, 1, 1)[0] * 0.5
    marked = frozen(tf.reshape(y, [-1]))
    stripped = tf.graph_util.remove_training_nodes(marked)
    assert counts(marked) == counts(stripped) == {"Param": 81 + 3 + 3}
    assert "inferred to be weights" in " ".join(vz.tabulate(stripped).split())
    assert "inferred to be weights" not in " ".join(vz.tabulate(marked).split())


def test_a_quantised_weight_counts_once_without_its_range(x):
    stored = tf.constant(np.arange(12).reshape(4, 3), tf.quint8)
    tf.matmul(x, tf.quantization.dequantize(stored, -1.0, 1.0))
    found = root(x.graph.as_graph_def())
    assert (found.state["Param"], found.flops) == ((12, 12), 48)


def test_a_live_graphs_constants_are_no_weights(x):
    assert counts(tf.matmul(x, tf.constant(np.ones([4, 3], "f")))) == {}


def test_a_layers_tensors_leave_out_weights_and_summaries(x):
    def make():
        return weight(4, 3)

    def layer(x, w):
        y = tf.matmul(x, w)
        tf.summary.scalar("sparsity", tf.nn.zero_fraction(y))
        return y, tf.summary.histogram("y", y)

    with vz.record():
        y, _ = layer(x, make())
        tf.train.AdamOptimizer().minimize(tf.reduce_sum(tf.tanh(y)))
    rows = {row.path: row for row in vz.summarize(x.graph, compute_flops=True).rows}
    assert (rows["layer"].inputs, rows["layer"].outputs) == ("float32[2,4]", "float32[2,3]")
    assert (rows[""].outputs, rows[""].flops) == ("float32[]", 48 + 6 + 5)


def test_a_model_that_ends_in_text_is_still_found(x):
    tf.as_string(tf.argmax(x @ weight(4, 3), 1))
    assert root(x.graph).flops == 48 + 4


def test_a_model_that_feeds_only_a_variable_or_starts_from_noise_is_found(x):
    weight(2, 3).assign(x @ weight(4, 3))
    tf.random.normal([2, 4], name="noise") @ weight(4, 3)
    assert root(x.graph).flops == 48 + 48 + 2 * 8  # The noise is scaled and shifted.


def test_a_model_whose_outputs_are_not_found_is_no_zero(x):
    weight(2, 4).assign(tf.tanh(x))
    assert root(x.graph).flops is None and "no known way to an output" in root(x.graph).unknown[0]
    with tf.Graph().as_default() as empty:
        tf.identity(tf.placeholder(tf.float32))
    assert root(empty).flops == 0


@needs_tf2
def test_a_training_step_costs_its_forward_and_backward_work(tmp_path):
    w = weight(4, 3)

    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(x @ w)
        w.assign_sub(tape.gradient(loss, w))
        return loss

    graph = tf.function(step).get_concrete_function(tf.TensorSpec([2, 4])).graph
    for target in ([step, tf.TensorSpec([2, 4])], [graph], [graph.as_graph_def(add_shapes=True)]):
        assert (root(*target).flops, root(*target).params) == (48 + 5 + 48 + 12, 12)


@needs_tf2
def test_a_returned_metric_costs_what_it_is_updated_with():
    w, total, calls = weight(4, 3), tf.Variable(0.0), tf.Variable(0.0)

    def validate(x):
        total.assign_add(tf.reduce_sum(x @ w))
        calls.assign_add(tf.reduce_sum(tf.square(x)))  # No result reads this one.
        return total.read_value()

    graph = tf.function(validate).get_concrete_function(tf.TensorSpec([2, 4])).graph
    for target in ([validate, tf.TensorSpec([2, 4])], [graph]):
        assert root(*target).flops == 48 + 5 + 1


def test_a_matrix_of_unknown_rank_has_at_least_one_row(graph):
    y = tf.matmul(tf.placeholder(tf.float32), weight(8, 10))
    assert (root(y).flops, root(y).flops_at_least) == (None, 160)


@pytest.mark.parametrize("dtype", [tf.int32, tf.complex64])
def test_integer_and_complex_products_count_two_for_each_multiply_add(graph, dtype):
    a, b = tf.placeholder(dtype, [2, 3]), tf.placeholder(dtype, [3, 4])
    assert root(tf.einsum("ij,jk->ik", a, b)).flops == root(a @ b).flops == 48


def test_a_loop_that_divides_by_zero_is_counted(x):
    def body(turn, total, x):
        return turn + 1, total // 0.0, x * 2

    assert root(tf.while_loop(lambda turn, *_: turn < 3, body, [0, 0.0, x])[2]).flops == 24


def test_the_closing_lines(x, tmp_path, capsys):
    with vz.record():
        y = x @ weight(4, 4, trainable=False) @ weight(4, 3)
    lines = vz.tabulate(y).splitlines()
    assert {"Trainable: 12 (48 B)", "Non-trainable: 16 (64 B)"} <= set(lines)
    assert "Inputs: input float32[2,4]" in lines
    vz.view(y).write(tmp_path)
    assert main(["table", str(tmp_path), "--format", "csv"]) == 0
    first = next(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    assert first["source"].startswith("tests/") and str(ROOT) in root(tmp_path).source


def test_a_weight_of_unknown_size_makes_the_total_a_bound(x):
    y = x @ weight(4, 4) @ tf.Variable(tf.ones([4, 3]), shape=[4, None], use_resource=True)
    assert "Total Parameters: unknown, at least 20 " in vz.tabulate(y)


@needs_tf2
def test_each_signature_has_its_own_flops_outside_the_total(tmp_path):
    import tensorflow

    model = tf.Module()
    model.kernel = weight(4, 8)
    spec = [tf.TensorSpec([1, 4], name="features")]
    embed = tf.function(lambda x: tf.matmul(x, model.kernel), input_signature=spec)
    serve = tf.function(lambda x: tf.tanh(tf.matmul(x, model.kernel)), input_signature=spec)
    tensorflow.saved_model.save(model, str(tmp_path), {"serving_default": serve, "embed": embed})
    summary = vz.summarize(tmp_path, compute_flops=True, compute_vjp_flops=True)
    rows = {row.path: (row.flops, row.vjp_flops is not None) for row in summary.rows}
    assert rows == {"": (72, True), "serving_default": (72, True), "embed": (64, False)}
    assert [row.outputs for row in summary.rows] == ["float32[1,8]"] * 3
    assert "Inputs: features float32[1,4]" in str(summary)
    assert "There is also: embed." in " ".join(str(summary).split())


def test_a_weight_that_a_file_leaves_out_makes_the_total_unknown(tmp_path):
    (tmp_path / "net.pbtxt").write_text(
        'node { name: "image" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }'
        'node { name: "conv" op: "Conv2D" input: "image" input: "kernel" }'
    )
    text = str(vz.summarize(tmp_path / "net.pbtxt", compute_flops=True))
    assert "Total Parameters: unknown" in text and "Forward FLOPs: unknown" in text
    assert "Inputs: image float32[...]\n" in text and "Trainable" not in text


@pytest.mark.parametrize("library", ["tf.keras", "Keras 3"])
def test_a_stateful_layers_state_is_no_parameter(library):
    keras = tf.keras if library == "tf.keras" else pytest.importorskip("keras", "3")
    steps = keras.Input([3, 4], 2)
    model = keras.Model(steps, keras.layers.LSTM(2, stateful=True)(steps))
    found = counts(model, tf.TensorSpec([2, 3, 4]))
    assert (found["Param"], found["RnnState"]) == (56, 8)
    assert f"Total Parameters: {model.count_params()} " in vz.tabulate(model, tf.zeros([2, 3, 4]))


@needs_tf2
@pytest.mark.parametrize(("optimizer", "slots"), [("Adam", 2), ("legacy Adam", 2), ("SGD", 0)])
def test_the_graph_of_a_training_step_shows_what_it_trains(optimizer, slots):
    optimizers = tf.keras.optimizers
    if optimizer == "Adam":  # Its gradients reach the weights only by way of its slots.
        optimizers = pytest.importorskip("keras").optimizers
    else:
        optimizers = optimizers.legacy
    stepper, kernel = getattr(optimizers, optimizer.split()[-1])(), weight(100, 50)

    @tf.function
    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.tanh(tf.matmul(x, kernel)))
        stepper.apply_gradients([(tape.gradient(loss, kernel), kernel)])
        return loss

    step(tf.ones([1, 100]))
    graph_def = step.get_concrete_function(tf.ones([1, 100])).graph.as_graph_def(add_shapes=True)
    found = counts(graph_def)
    assert (found.pop("Param"), found.pop("OptState") // 5000, found) == (5000, slots, {})
    text = str(vz.summarize(graph_def, compute_flops=True))
    assert "as a training step does" in text and "Inputs: x float32[1,100]\n" in text


def test_what_an_optimizer_steps_is_trainable_whatever_the_collection_says(graph):
    kernel = weight(4, 2, trainable=False)
    loss = tf.reduce_sum(tf.matmul(tf.placeholder(tf.float32, [1, 4]), kernel))
    tf.train.GradientDescentOptimizer(0.1).minimize(loss, var_list=[kernel])
    assert counts(graph) == {"Param": 8}


@pytest.mark.parametrize("trainable", [True, False])
def test_a_string_variable_is_no_parameter(trainable):
    with tf.Graph().as_default() as graph:
        words = tf.Variable(["1", "2", "3"], trainable=trainable, name="words")
        tf.Variable("unused", trainable=trainable)
        tf.placeholder(tf.float32, [3]) * tf.strings.to_number(words) * tf.Variable(tf.ones([3]))
    for target in (graph, graph.as_graph_def()):
        summary = vz.summarize(target)
        assert summary.rows[0].state == {"Param": (3, 12), "Other": (0, 0)}
        assert "Total Parameters: 3 (12 B)" in str(summary) and "words: string[3]" in str(summary)
