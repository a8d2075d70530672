"""What watching costs a training step, beside TensorFlow's own checks.

Each way runs in a process of its own, and the processes take turns, so that all see the same load.
The order is shuffled, since a process that runs twice in a row finds the caches warm.
Two processes of the same way differ by several percent, so all are started anew many times.
To measure only some kinds of step, name them: `watching.py eager`.
"""

from __future__ import annotations

import contextlib
import os
import random
import subprocess
import sys
import tempfile
import time
from functools import partial
from statistics import median, quantiles
from typing import Any, Callable, Dict, NamedTuple

CHECK, RECORD = "TensorFlow's check", "record"
WAYS = {
    "plain": [],
    "plain again": [],  # This shows how far the method itself is off.
    "run": ["-m", "visualizable", "run"],
    "run --nan": ["-m", "visualizable", "run", "--nan"],
    CHECK: [],
    RECORD: [],
}
Train = Callable[[int], object]  # It runs so many steps.
Times = Dict[str, float]  # These are the seconds of each way's turn.


class Plan(NamedTuple):
    """How often all ways are started, the steps of each turn, and the turns that are compared."""

    ways: list[str]
    starts: int
    turns: list[int]
    spans: dict[str, slice]


# The first step is a turn of its own, since it traces, optimizes and writes the log.
GRAPHS = Plan(
    [way for way in WAYS if way != RECORD],
    15,
    [1] + [33] * 6,
    {"steps 1 to 100": slice(4), "steps 2 to 100": slice(1, 4), "later": slice(4, None)},
)
# An eager step is stored once the next has begun. Its steps are slow, so the turns are short.
EAGER = Plan(list(WAYS), 5, [3] * 11, {"steps 1 to 3": slice(1), "later": slice(1, None)})


def batches(tf: Any) -> Any:
    images = tf.random.stateless_uniform([64, 28, 28, 1], [1, 2])
    return tf.data.Dataset.from_tensors((images, tf.zeros([64], tf.int32))).repeat()


def cnn_loss(tf: Any) -> Any:
    h, labels = tf.data.make_one_shot_iterator(batches(tf)).get_next()
    for shape in ([3, 3, 1, 16], [3, 3, 16, 32]):
        h = tf.nn.conv2d(h, tf.Variable(tf.random_normal(shape, stddev=0.1)), 1, "SAME")
        h = tf.nn.max_pool(tf.nn.relu(h), 2, 2, "SAME")
    h = tf.nn.dropout(tf.reshape(h, [64, 1568]), rate=0.25)
    logits = h @ tf.Variable(tf.random_normal([1568, 10], stddev=0.01))
    return tf.losses.sparse_softmax_cross_entropy(labels, logits)


def dense_loss(tf: Any) -> Any:
    """A step of this is so short that it shows what watching adds to any step."""
    first, second = (tf.Variable(tf.random_normal([64, 64], stddev=0.1)) for _ in range(2))
    return tf.reduce_mean(tf.square(tf.nn.relu(tf.ones([32, 64]) @ first) @ second))


def in_session(loss_of: Callable[[Any], Any], is_checked: bool) -> Train:
    import tensorflow.compat.v1 as tf

    tf.disable_v2_behavior()
    loss = loss_of(tf)
    fetches = [loss, tf.train.AdamOptimizer(1e-6).minimize(loss)]
    fetches += [tf.add_check_numerics_ops()] if is_checked else []
    session = tf.Session()
    session.run(tf.global_variables_initializer())

    def train(steps: int) -> None:
        for _ in range(steps):
            session.run(fetches)

    return train


def in_fit(is_checked: bool) -> Train:
    import tensorflow as tf
    from tensorflow.keras import Input, Sequential, layers, losses, optimizers

    if is_checked:
        tf.debugging.enable_check_numerics()
    model = Sequential([Input((28, 28, 1))])
    for filters in (16, 32):
        model.add(layers.Conv2D(filters, 3, padding="same", activation="relu"))
        model.add(layers.MaxPooling2D())
    for layer in (layers.Flatten(), layers.Dropout(0.25), layers.Dense(10)):
        model.add(layer)
    model.compile(optimizers.Adam(1e-6), losses.SparseCategoricalCrossentropy(from_logits=True))
    data = batches(tf)
    return lambda steps: model.fit(data, steps_per_epoch=steps, verbose=0)


def in_eager_loop(is_checked: bool) -> Train:
    import tensorflow as tf
    from tensorflow.keras import Input, Sequential, layers, losses, optimizers

    if is_checked:
        tf.debugging.enable_check_numerics()
    model = Sequential([Input((28, 28, 1))])
    for filters in (8, 16):
        model.add(layers.Conv2D(filters, 3, activation="relu"))
        model.add(layers.BatchNormalization())
        model.add(layers.MaxPooling2D())
    for layer in (layers.Flatten(), layers.Dropout(0.25), layers.Dense(10)):
        model.add(layer)
    optimizer, data = optimizers.Adam(1e-6), iter(batches(tf))
    loss_of = losses.SparseCategoricalCrossentropy(from_logits=True)

    def train(steps: int) -> None:
        for _ in range(steps):
            images, labels = next(data)
            with tf.GradientTape() as tape:
                loss = loss_of(labels, model(images, training=True))
            gradients = tape.gradient(loss, model.trainable_weights)
            optimizer.apply_gradients(zip(gradients, model.trainable_weights))

    return train


KINDS: dict[str, tuple[Callable[[bool], Train], Plan]] = {
    "session": (partial(in_session, cnn_loss), GRAPHS),
    "fit": (in_fit, GRAPHS),
    "short": (partial(in_session, dense_loss), GRAPHS),
    "eager": (in_eager_loop, EAGER),
}


def serve(kind: str, way: str) -> None:
    """Run as many steps as each line asks for, and answer with their seconds."""
    train = KINDS[kind][0](way == CHECK)
    block: Any = contextlib.nullcontext
    if way == RECORD:
        from visualizable import record as block
    with block():
        print(flush=True)
        for line in sys.stdin:
            started = time.perf_counter()
            train(int(line))
            print(time.perf_counter() - started, flush=True)


def take_turns(kind: str, folder: str) -> list[Times]:
    """Start a process for each way, and time each one's turns."""
    root = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    pipes.update(stderr=subprocess.DEVNULL, cwd=folder, env={**os.environ, "PYTHONPATH": root})
    script = [os.path.abspath(__file__), kind]
    ways, _, turns, _ = KINDS[kind][1]
    servers: dict[str, Any] = {
        way: subprocess.Popen([sys.executable, *WAYS[way], *script, way], **pipes) for way in ways
    }
    for server in servers.values():
        server.stdout.readline()

    def ask(way: str, steps: int) -> float:
        print(steps, file=servers[way].stdin, flush=True)
        return float(servers[way].stdout.readline())

    times = [{way: ask(way, steps) for way in random.sample(ways, len(ways))} for steps in turns]
    for server in servers.values():
        server.communicate()
    return times


def measure(kind: str, folder: str) -> None:
    plan = KINDS[kind][1]
    starts = [take_turns(kind, folder) for _ in range(plan.starts)]

    def seconds(times: list[Times], way: str, span: str) -> float:
        return sum(turn[way] for turn in times[plan.spans[span]])

    later = median(seconds(times, "plain", "later") for times in starts)
    print(f"{kind}: a plain step takes {later / sum(plan.turns[plan.spans['later']]):.5f} s")
    for way in plan.ways[1:]:
        for span in plan.spans:
            ratios = [seconds(times, way, span) / seconds(times, "plain", span) for times in starts]
            low, middle, high = quantiles(ratios)
            print(f"  {way}, {span}: {middle:.3f}x, with quartiles of {low:.3f} and {high:.3f}")


if __name__ == "__main__":
    if sys.argv[-1] in WAYS:
        serve(*sys.argv[1:])
    else:
        random.seed(0)
        with tempfile.TemporaryDirectory() as folder:
            for kind in sys.argv[1:] or KINDS:
                measure(kind, folder)
