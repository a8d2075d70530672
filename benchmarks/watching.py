"""What watching costs a training step, beside TensorFlow's own checks.

Each way runs in a process of its own, and the processes take turns, so that all see the same load.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from statistics import median
from typing import Any, Callable

STEPS, ROUNDS = 25, 41
WAYS = {
    "plain": [],
    "run": ["-m", "visualizable", "run"],
    "run --nan": ["-m", "visualizable", "run", "--nan"],
    "TensorFlow's check": [],
}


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


def in_session(loss_of: Callable[[Any], Any], is_checked: bool) -> Callable[[], None]:
    import tensorflow.compat.v1 as tf

    tf.disable_v2_behavior()
    loss = loss_of(tf)
    fetches = [loss, tf.train.AdamOptimizer(1e-6).minimize(loss)]
    fetches += [tf.add_check_numerics_ops()] if is_checked else []
    session = tf.Session()
    session.run(tf.global_variables_initializer())

    def train() -> None:
        for _ in range(STEPS):
            session.run(fetches)

    return train


def in_fit(is_checked: bool) -> Callable[[], None]:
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
    return lambda: model.fit(data, steps_per_epoch=STEPS, verbose=0)


KINDS: dict[str, Callable[[bool], Callable[[], None]]] = {
    "session": partial(in_session, cnn_loss),
    "fit": in_fit,
    "short": partial(in_session, dense_loss),
}


def serve(kind: str, way: str) -> None:
    """Run some steps for each line that comes in, and answer with their seconds and CPU seconds."""
    train = KINDS[kind](way == "TensorFlow's check")
    train()
    for _ in sys.stdin:
        wall, cpu = time.perf_counter(), time.process_time()
        train()
        print(time.perf_counter() - wall, time.process_time() - cpu, flush=True)


def measure(kind: str, folder: str) -> None:
    root = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    pipes.update(stderr=subprocess.DEVNULL, cwd=folder, env={**os.environ, "PYTHONPATH": root})
    servers = {
        way: subprocess.Popen([sys.executable, *how, os.path.abspath(__file__), kind, way], **pipes)
        for way, how in WAYS.items()
    }

    def ask(way: str) -> list[float]:
        server: Any = servers[way]
        print(file=server.stdin, flush=True)
        return [float(seconds) for seconds in server.stdout.readline().split()]

    orders = [list(WAYS)[:: -1 if turn % 2 else 1] for turn in range(ROUNDS + 1)]
    rounds = [{way: ask(way) for way in order} for order in orders][1:]
    for server in servers.values():
        server.communicate()
    print(f"{kind}: a plain step takes {median(r['plain'][0] for r in rounds) / STEPS:.5f} s")
    for way in list(WAYS)[1:]:
        wall, cpu = (median(r[way][clock] / r["plain"][clock] for r in rounds) for clock in (0, 1))
        print(f"  {way}: {wall:.3f}x the time, {cpu:.3f}x the CPU time")


if __name__ == "__main__":
    if sys.argv[-1] in WAYS:
        serve(*sys.argv[1:])
    else:
        with tempfile.TemporaryDirectory() as folder:
            for kind in sys.argv[1:] or KINDS:
                measure(kind, folder)
