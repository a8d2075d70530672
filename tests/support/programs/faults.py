"""Training scripts with one planted fault each. A comment marks the line that is to be blamed."""

import textwrap
from typing import NamedTuple

MARK = "# the fault"


class Fault(NamedTuple):
    text: str
    step: int  # 0 for a healthy script
    is_gradient: bool = False

    @property
    def line(self):
        return next(n for n, line in enumerate(self.text.splitlines(), 1) if MARK in line)


def in_session(model, step, data="", rate="0.01", steps=8, is_gradient=False, dtype="float32"):
    """`model` computes `loss` from the batch `x`, which is ones unless `data` changes `rows`."""
    parts = (textwrap.indent(textwrap.dedent(part).strip("\n"), "    ") for part in (data, model))
    data, model = parts
    optimizer = rate if "Optimizer" in rate else f"tf.train.GradientDescentOptimizer({rate})"
    mark = "" if MARK in data + model else f"  {MARK}"
    text = f"""\
import numpy as np
import tensorflow.compat.v1 as tf
with tf.Graph().as_default():
    rows = np.ones([{steps}, 2, 3], "{dtype}")
{data}
    source = tf.data.Dataset.from_tensor_slices(rows)
    x = tf.data.make_one_shot_iterator(source).get_next(){"  " + MARK if "nan" in data else ""}
    w = tf.Variable(tf.ones([3, 3], "{dtype}"))
{model}
    train = {optimizer}.minimize(loss){"" if "nan" in data else mark}
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for _ in range({steps}):
            session.run([loss, train])
        result = session.run(w)
"""
    return Fault(text, step, is_gradient)


SESSIONS = {
    "log of 0": in_session(
        f"""
        p = tf.nn.dropout(x @ w, rate=0.25) + x
        logp = tf.log(p)  {MARK}
        loss = -tf.reduce_mean(logp)
        """,
        5,
        "rows[4, 1] = 0",
    ),
    "the gradient of sqrt": in_session(
        f"""
        squares = tf.reduce_sum(tf.square(x @ w), 1)
        norm = tf.sqrt(squares)  {MARK}
        loss = tf.reduce_mean(norm)
        """,
        3,
        "rows[2, 0] = 0",
        is_gradient=True,
    ),
    "0/0": in_session(
        f"""
        h = x @ w
        share = h / tf.reduce_sum(h, 1, keepdims=True)  {MARK}
        loss = tf.reduce_sum(share[:, 0])
        """,
        6,
        "rows[5] = 0",
    ),
    "overflow": in_session(
        f"""
        scores = tf.exp(x @ w)  {MARK}
        loss = tf.reduce_mean(scores / tf.reduce_sum(scores, 1, keepdims=True))
        """,
        4,
        "rows[3, 1, 2] = 200",
    ),
    "a bad sample": in_session("loss = tf.reduce_mean(x @ w)", 7, "rows[6, 1, 2] = np.nan"),
    "a diverging rate": in_session(
        f"""
        error = x @ w
        squares = tf.square(error)  {MARK}
        loss = tf.reduce_sum(squares)
        """,
        6,
        rate="1000",
    ),
    "a float16 update": in_session(
        "loss = tf.reduce_sum(x @ w)",
        1,
        "rows[:, :, 0] = 0",
        rate="tf.train.AdamOptimizer()",
        dtype="float16",
    ),
    "inside a loop": in_session(
        f"""
        def turn(i, h):
            root = tf.rsqrt(x[i] * x[i])  {MARK}
            return i + 1, tf.tanh(h @ w) * root
        _, h = tf.while_loop(lambda i, h: i < 2, turn, [0, tf.ones([1, 3])])
        loss = tf.reduce_sum(h)
        """,
        4,
        "rows[3, 1, 0] = 0",
    ),
    "inside a branch": in_session(
        f"""
        def rare():
            return tf.sqrt(x @ w)  {MARK}
        h = tf.cond(x[0, 0] < 0, rare, lambda: x @ w)
        loss = tf.reduce_sum(h)
        """,
        5,
        "rows[4] = -1",
    ),
    "a power of a negative number": in_session(
        f"""
        curved = tf.pow(x @ w, 1.5)  {MARK}
        loss = tf.reduce_mean(curved)
        """,
        8,
        "rows[7] = -1",
    ),
}

HEALTHY = in_session(
    """
    best = tf.Variable(np.inf, trainable=False)
    logits = x @ w + tf.constant([0, 0, -np.inf])
    safe = tf.where(x > 5, tf.sqrt(-x), x)
    unused = tf.reduce_sum(x - 1) / tf.reduce_sum(x - 1)
    loss = tf.reduce_sum(tf.nn.softmax(logits)[:, 0] * tf.stop_gradient(safe)[:, 0])
    """,
    0,
)
HEALTHY = HEALTHY._replace(
    text=HEALTHY.text.replace("[loss, train]", "[loss, train, logits, best]")
)

# `size` reads `w` after the products. The program's update waits longer still, for its batch, but
# that of a replay is fed and comes first.
_RACE = f"""\
import time
import tensorflow.compat.v1 as tf
def batches():
    for value in (1.0, 0.0, 1.0, 1.0):
        time.sleep(0.2)
        yield value
with tf.Graph().as_default():
    source = tf.data.Dataset.from_generator(batches, tf.float32, [])
    x = tf.data.make_one_shot_iterator(source).get_next()
    w = tf.Variable(1.0)
    slow = tf.Variable(tf.eye(700))
    with tf.control_dependencies([slow @ slow @ slow @ slow]):
        size = tf.abs(w.read_value())
    train = tf.assign_add(w, tf.log(x)).op  {MARK}
    with tf.Session(config=tf.ConfigProto(inter_op_parallelism_threads=2)) as session:
        session.run(tf.global_variables_initializer())
        for _ in range(4):
            session.run([size, train])
"""
_QUEUE = f"""\
import numpy as np
import tensorflow.compat.v1 as tf
with tf.Graph().as_default():
    count = tf.train.range_input_producer(100, shuffle=False).dequeue()
    w = tf.Variable(1.0)
    left = tf.cast(4 - count, tf.float32)
    loss = w / left  {MARK}
    train = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
    with tf.train.MonitoredSession() as session:
        for _ in range(8):
            session.run([loss, train])
"""
_ESTIMATOR = f"""\
import tempfile
import tensorflow.compat.v1 as tf
def model_fn(features, mode):
    w = tf.Variable(1.0)
    loss = tf.log(w * features)  {MARK}
    train = tf.train.GradientDescentOptimizer(0.01).minimize(loss, tf.train.get_global_step())
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train)
with tempfile.TemporaryDirectory() as folder:
    values = lambda: tf.data.Dataset.from_tensor_slices([1.0, 2.0, -1.0, 1.0])
    tf.estimator.Estimator(model_fn, folder).train(values)
"""
_FUNCTION = f"""\
import tensorflow as tf
w, rate = tf.Variable(tf.ones([3])), tf.Variable(0.1)
@tf.function
def step(batches):
    with tf.GradientTape() as tape:
        h = tf.nn.dropout(next(batches) * w, 0.5)
        length = tf.sqrt(tf.reduce_sum(h * h) + 1) - 1
        loss = tf.math.log(length + 1) + tf.math.log(next(batches)[0])  {MARK}
    w.assign_sub(rate * tape.gradient(loss, w))
    return loss
batches = iter(tf.data.Dataset.range(20).map(lambda i: tf.fill([3], 11.0 - tf.cast(i, "float32"))))
for _ in range(9):
    rate.assign(rate * 0.9)
    step(batches)
"""
_FIT = f"""\
import numpy as np
import KERAS as keras
image = keras.Input((3,))
hidden = keras.layers.Dropout(0.3)(keras.layers.Dense(4, use_bias=False)(image))
length = keras.layers.Activation("exponential")(hidden)  {MARK}
model = keras.Model(image, keras.layers.Dense(1)(length))
model.layers[1].set_weights([np.ones((3, 4))])
model.compile(keras.optimizers.SGD(1e-9), "mse")
x = np.ones((64, 3), "float32")
x[40:48] = 1000
model.fit(x, np.ones((64, 1)), batch_size=8, shuffle=False, verbose=0)
"""
_ACCUMULATING = f"""\
import tensorflow.compat.v1 as tf
with tf.Graph().as_default(), tf.Session() as session:
    x, w = tf.placeholder(tf.float32, []), tf.Variable(1.0)
    distance = tf.sqrt(tf.square(w * x))  {MARK}
    total = tf.Variable(0.0, trainable=False)
    accumulate, reset = total.assign_add(tf.gradients(distance, w)[0]), total.assign(0.0)
    apply = tf.train.GradientDescentOptimizer(0.01).apply_gradients([(total, w)])
    session.run(tf.global_variables_initializer())
    for step in range(1, 9):
        session.run(reset.op)
        for part in range(3):
            session.run(accumulate.op, {{x: float((step, part) != (4, 1))}})
        session.run(apply)
"""
_ACCUMULATING_FUNCTION = f"""\
import tensorflow as tf
w, total = tf.Variable(1.0), tf.Variable(0.0, trainable=False)
@tf.function
def accumulate(x):
    with tf.GradientTape() as tape:
        distance = tf.sqrt(tf.square(w * x))  {MARK}
    total.assign_add(tape.gradient(distance, w))
@tf.function
def apply():
    w.assign_sub(0.01 * total)
    total.assign(0.0)
for step in range(1, 9):
    for part in range(3):
        accumulate(tf.constant(float((step, part) != (4, 1))))
    apply()
"""
_ANNEALED = f"""\
import tensorflow as tf
w, heat = tf.Variable([1.0, 2.0]), tf.Variable([1.0], trainable=False)
@tf.function
def train():
    with tf.GradientTape() as tape:
        scaled = w / heat  {MARK}
        loss = tf.nn.softmax(scaled)[0]
    w.assign_sub(0.01 * tape.gradient(loss, w))
    return loss
for step in range(1, 9):
    value = tf.constant([1 - step / 5])
    WRITE
    train()
"""
# At its first rate this would diverge, long before the bad sample comes.
_SLOWED = f"""\
import tensorflow as tf
w, rate = tf.Variable(1.0), tf.Variable(1e4, trainable=False)
@tf.function
def train(x):
    with tf.GradientTape() as tape:
        loss = tf.square(w) + tf.sqrt(x)  {MARK}
    w.assign_sub(rate * tape.gradient(loss, w))
    return RESULT
for step in range(1, 21):
    train(tf.constant(-1.0 if step == 15 else 1.0))
    value = tf.constant(0.1)
    WRITE
"""
_GIVEN_A_VARIABLE = f"""\
import tensorflow as tf
images = [tf.Variable([1.0, 2.0]) for _ in range(COUNT)]
@tf.function
def train(named, k):
    with tf.GradientTape() as tape:
        loss = tf.sqrt(tf.reduce_sum(named["image"] ** 2) * k)  {MARK}
    named["image"].assign_sub(0.01 * tape.gradient(loss, named["image"]))
for step in range(1, 9):
    train(named=dict(image=images[step % COUNT]), k=tf.constant(float(step != 6)))
"""
_WITH_A_GENERATOR = f"""\
import tensorflow as tf
w, random = tf.Variable(1.0), tf.random.Generator.from_seed(1)
sample = tf.function(lambda: random.normal([]), autograph=False)
@tf.function
def train(x, k):
    with tf.GradientTape() as tape:
        loss = tf.sqrt(tf.square(w + x) * k)  {MARK}
    w.assign_sub(0.01 * tape.gradient(loss, w))
for step in range(1, 9):
    train(sample(), tf.constant(float(step != 6)))
"""
WITH_A_GENERATOR = Fault(_WITH_A_GENERATOR, 6, is_gradient=True)
ACCUMULATING = Fault(_ACCUMULATING, 4, is_gradient=True)
ACCUMULATING_FUNCTION = Fault(_ACCUMULATING_FUNCTION, 4, is_gradient=True)
QUEUE, ESTIMATOR, FUNCTION = Fault(_QUEUE, 5), Fault(_ESTIMATOR, 3), Fault(_FUNCTION, 6)
RACE = Fault(_RACE, 2)


def in_fit(keras):
    return Fault(_FIT.replace("KERAS", keras), 6)


def annealed(write):
    return Fault(_ANNEALED.replace("WRITE", write), 5)


def slowed(write, result="loss"):
    return Fault(_SLOWED.replace("WRITE", write).replace("RESULT", result), 15)


def given_variables(count):
    return Fault(_GIVEN_A_VARIABLE.replace("COUNT", str(count)), 6, is_gradient=True)
