"""An uncaught TensorFlow error is traced to the statements of the failing op and its inputs."""

import sys

import numpy as np
import pytest
import tensorflow as tf
import tensorflow.compat.v1 as v1
from support.messages import listening, said
from support.processes import python

from visualizable._commands.run.explain.messages import Messages
from visualizable._source.include import Include

eager = pytest.mark.skipif(not tf.executing_eagerly(), reason="needs eager execution")


@pytest.fixture
def explained(capsys):
    """Return a function that runs a failing program, and lists what is said of its error."""

    def explain(program, *args):
        with pytest.raises(BaseException) as caught:
            program(*args)
        capsys.readouterr()
        messages.explain(caught.value)
        return said(capsys, __file__)

    with listening() as messages:
        yield explain


def run(fetches, feeds=None):
    with v1.Session() as session:
        session.run(v1.global_variables_initializer())
        session.run(fetches, feeds)


def dense():
    x = v1.placeholder(tf.float32, [None, None])
    w = tf.Variable(tf.ones([4, 3]))
    h = tf.nn.relu(x)
    y = tf.matmul(h, w)
    shifted = tf.nn.bias_add(y, tf.ones([3]))
    return x, tf.nn.relu(shifted)


PRODUCT = [
    "visualizable: MatMul failed: Matrix size-incompatible: In[0]: [2,5], In[1]: [4,3]",
    "  at HERE: y = tf.matmul(h, w)",
    "  input 0, float32[2,5], from HERE: h = tf.nn.relu(x)",
    "  input 1, float32[4,3], from HERE: w = tf.Variable(tf.ones([4, 3]))",
]


def parse(number):
    raw = tf.ones([number + 5])
    square = tf.reshape(raw, [2, 2])
    return square


SQUARE = [
    "visualizable: Reshape failed: Input to reshape is a tensor with 5 values, "
    "but the requested shape has 4",
    "  at HERE: square = tf.reshape(raw, [2, 2])",
    "  input 0, float32[?], from HERE: raw = tf.ones([number + 5])",
    "  input 1, int32[2], from the same statement",
]


def test_a_product_is_blamed_and_not_the_activation_that_it_was_fused_with(explained, graph):
    x, out = dense()
    assert explained(run, out, {x: np.ones([2, 5])}) == PRODUCT


def test_a_missing_feed(explained, graph):
    images = v1.placeholder(tf.float32, [None, 4])
    labels = v1.placeholder(tf.float32, [None, 1])
    assert explained(run, images + labels, {images: np.ones([2, 4])}) == [
        "visualizable: a placeholder, float32[?,1], is needed and was not fed",
        "  at HERE: labels = v1.placeholder(tf.float32, [None, 1])",
    ]


def test_a_feed_of_the_wrong_shape(explained, graph):
    images = v1.placeholder(tf.float32, [None, 4])
    assert explained(run, images + 1, {images: np.ones([2, 5])}) == [
        "visualizable: a value of shape [2,5] was fed to a tensor that is float32[?,4]",
        "  at HERE: images = v1.placeholder(tf.float32, [None, 4])",
    ]


def test_an_op_that_cannot_be_made(explained, graph):
    def build():
        wide = tf.ones([2, 5])
        tall = tf.ones([4, 3])
        return tf.matmul(wide, tall)

    assert explained(build) == [
        "visualizable: MatMul could not be made from its inputs",
        "  at HERE: return tf.matmul(wide, tall)",
        "  input 0, float32[2,5], from HERE: wide = tf.ones([2, 5])",
        "  input 1, float32[4,3], from HERE: tall = tf.ones([4, 3])",
    ]


@pytest.mark.parametrize("ending", ["cause", "context", "exit", "exit with the error"])
def test_an_error_behind_another(explained, graph, ending):
    x, out = dense()

    def program():
        try:
            with v1.train.MonitoredSession() as session:
                session.run(out, {x: np.ones([2, 5])})
        except tf.errors.OpError as error:
            if ending == "cause":
                raise RuntimeError("training failed") from error
            if ending == "context":
                return {}["loss"]
            sys.exit(1 if ending == "exit" else error)

    assert explained(program) == PRODUCT


def test_the_end_of_the_data_is_not_blamed_for_a_later_error(explained, graph):
    item = v1.data.make_one_shot_iterator(tf.data.Dataset.range(0)).get_next()

    def program():
        try:
            run(item)
        except tf.errors.OutOfRangeError:
            return {}["loss"]

    assert explained(program) == []


def test_an_error_that_a_coordinator_raises_again(explained, graph):
    queue = tf.queue.FIFOQueue(3, tf.float32)
    item = parse(tf.random.uniform([], 0, 1, tf.int32))
    v1.train.add_queue_runner(v1.train.QueueRunner(queue, [queue.enqueue(item)]))
    batch = queue.dequeue()

    def program():
        with v1.train.MonitoredSession() as session:
            session.run(batch)

    assert explained(program) == SQUARE


def test_a_datasets_op_is_not_taken_for_the_models_of_the_same_name(explained, graph):
    batch = v1.data.make_one_shot_iterator(tf.data.Dataset.range(9).map(parse)).get_next()
    assert explained(run, tf.reshape(batch, [-1])) == SQUARE


def test_a_loops_op_is_not_taken_for_the_graphs_of_the_same_name(explained, graph):
    start = tf.reshape(v1.placeholder_with_default([0], [None]), [])
    _, total = tf.while_loop(
        lambda turn, total: turn < 1,
        lambda turn, total: (turn + 1, total + tf.reduce_sum(parse(turn))),
        [start, 0.0],
    )
    assert explained(run, total) == SQUARE


def test_a_gradient_leads_to_its_forward_statement(explained, graph):
    x, seed = v1.placeholder(tf.float32, [None]), v1.placeholder(tf.float32, [None])
    y = tf.exp(x)
    lines = explained(run, tf.gradients(y, x, seed), {x: np.ones(3), seed: np.ones(4)})
    assert lines[0].startswith("visualizable: Mul, in the gradient of Exp, failed: Incompatible")
    assert lines[1] == "  at HERE: y = tf.exp(x)"


def test_the_gradient_of_a_loop_leads_into_its_body(explained, graph):
    def body(turn, h):
        grown = tf.exp(h)
        return turn + 1, grown

    x, seed = v1.placeholder(tf.float32, [None]), v1.placeholder(tf.float32, [None])
    y = tf.while_loop(lambda turn, h: turn < 2, body, [0, x])[1]
    lines = explained(run, tf.gradients(y, x, seed), {x: np.ones(3), seed: np.ones(4)})
    assert "gradient" in lines[0] and lines[1] == "  at HERE: grown = tf.exp(h)"


def test_a_function_inside_a_datasets_function_keeps_its_inputs_positions(explained, graph):
    def look_up(index):
        return tf.gather([1, 2], index)

    data = tf.data.Dataset.range(1).flat_map(lambda _: tf.data.Dataset.range(2, 3).map(look_up))
    lines = explained(run, v1.data.make_one_shot_iterator(data).get_next())
    assert lines[1] == "  at HERE: return tf.gather([1, 2], index)"
    assert lines[3] == "  input 1, from an argument of the dataset's function"


@eager
def test_an_inner_function_with_the_shapes_of_the_call(explained):
    @tf.function
    def inner(x):
        inside = tf.reshape(x, [2, 2])
        return inside

    @tf.function(input_signature=[tf.TensorSpec([None])])
    def outer(x):
        flat = tf.reshape(x, [-1])
        return inner(flat)

    assert explained(outer, tf.ones([5]))[1:3] == [
        "  at HERE: inside = tf.reshape(x, [2, 2])",
        "  input 0, float32[5], from HERE: flat = tf.reshape(x, [-1])",
    ]


@eager
def test_an_eager_dataset(explained):
    assert explained(list, tf.data.Dataset.range(9).map(parse)) == SQUARE


@eager
def test_ops_that_the_error_does_not_tell_apart_are_listed(explained):
    def flatten(square):
        flat = tf.reshape(square, [-1])
        return flat

    lines = explained(list, tf.data.Dataset.range(9).map(parse).map(flatten))
    assert lines[0].startswith("visualizable: one of these 2 ops failed: Input to reshape")
    assert [line for line in lines if " at " in line] == [
        "  Reshape at HERE: square = tf.reshape(raw, [2, 2])",
        "  Reshape at HERE: flat = tf.reshape(square, [-1])",
    ]


def test_a_layer_in_keras_fit(explained):
    if tf.__version__.startswith("2.15") and "tf_keras" in tf.keras.Model.__module__:
        pytest.skip("under 2.15, the ops that tf-keras traces for fit have only the line of fit")
    words = tf.keras.Input([2], dtype="int32")
    vectors = tf.keras.layers.Embedding(5, 3)(words)
    model = tf.keras.Model(words, tf.keras.layers.Flatten()(vectors))
    model.compile("sgd", "mse")
    lines = explained(lambda: model.fit(np.full([4, 2], 9), np.ones([4, 6]), verbose=0))
    assert "is not in [0, 5)" in lines[0]
    assert lines[1] == "  at HERE: vectors = tf.keras.layers.Embedding(5, 3)(words)"
    assert "float32[5,3]" in lines[2]


def test_a_fault_of_ours_warns_once_and_raises_nothing(capsys, graph):
    with listening() as messages:
        x, out = dense()
        graph._visualizable_growth = "not what the library stored"
        run(out, {x: np.ones([2, 4])})
        messages.explain(ValueError("no graph is behind this"))
    (line,) = said(capsys, __file__)
    assert "this is a fault in visualizable, not in your code" in line


SCRIPT = """\
import tensorflow.compat.v1 as tf
from absl import app

def main(_):
    tf.disable_eager_execution()
    x = tf.placeholder(tf.float32, [None])
    y = tf.reshape(x, [2, 2])
    print("started")
    tf.Session().run(y, {x: [1, 2, 3]})

app.run(main)
"""


def test_the_command_says_it_after_the_traceback(tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    done = python("-m", "visualizable", "run", "train.py", cwd=tmp_path, check=False)
    assert (done.returncode, done.stdout) == (1, "started\n")
    before, _, after = done.stderr.partition("visualizable: Reshape failed")
    assert "Traceback" in before and "Traceback" not in after
    assert "session_hooks.py" not in before
    assert after.splitlines()[1:3] == [
        "  at train.py:7: y = tf.reshape(x, [2, 2])  (called from train.py:11)",
        "  input 0, float32[3], from train.py:6: x = tf.placeholder(tf.float32, [None])",
    ]


@pytest.mark.parametrize("is_fed", [True, False])
def test_a_broadcast_that_fails_in_its_gradient_shows_its_operands(explained, graph, is_fed):
    x, y = (v1.placeholder_with_default(tf.ones([size, 1]), [None, 1]) for size in (12, 16))
    predictions = tf.exp(x)
    labels = tf.tanh(y)
    error = predictions - labels
    back = tf.gradients(error, predictions, tf.ones_like(predictions))
    feeds = {x: np.ones([12, 1]), y: np.ones([16, 1])} if is_fed else {}
    heading, *rest = explained(run, back, feeds)
    assert heading.startswith("visualizable: Sub") and "Incompatible shapes" in heading
    assert rest == [
        "  at HERE: error = predictions - labels",
        "  input 0, float32[12,1], from HERE: predictions = tf.exp(x)",
        "  input 1, float32[16,1], from HERE: labels = tf.tanh(y)",
    ]


@pytest.mark.parametrize(
    "check",
    [
        lambda x: tf.debugging.check_numerics(x, "loss"),
        lambda x: tf.debugging.check_numerics(tf.where(tf.math.is_nan(x), np.inf, x), "loss"),
        lambda x: v1.summary.histogram("loss", x),
    ],
)
def test_an_error_about_a_nan_suggests_the_flag(explained, graph, check):
    x = v1.placeholder(tf.float32, [])
    assert "`visualizable run --nan`" in explained(run, check(x), {x: np.nan})[-1]
    assert "--nan" not in "".join(explained(run, check(x)))


def test_the_flag_is_not_suggested_if_it_was_given(graph, capsys):
    with pytest.raises(tf.errors.InvalidArgumentError) as caught:
        run(tf.debugging.check_numerics(np.nan, "loss"))
    Messages(Include(own_code=True), "", seeks_nan=True).explain(caught.value)
    text = capsys.readouterr().err
    assert "CheckNumerics failed" in text and "--nan" not in text
