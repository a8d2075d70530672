"""The memory that the explorer's values add, for a training step on a 400 MB embedding.

It reads the peak from /proc, and so runs on Linux only.
"""

from __future__ import annotations

import gc
import re
from pathlib import Path
from typing import Any, Callable

from common import announce, tf  # noqa: I001  (puts the repository on the path)

import visualizable as vz

ROWS, WIDTH, IDS = 1_000_000, 100, [3, 5, 8]


def megabytes(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) * 1024 / 1e6


def report(label: str, explore: Callable[[], Any]) -> None:
    """Print how far one call raises the resident memory above what it was."""
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")  # This resets the process's own peak.
    before = megabytes("VmRSS")
    values = explore()._data(True)["values"]
    added, size = megabytes("VmHWM") - before, ROWS * WIDTH * 4 / 1e6
    shown = len(values["previews"])
    print(f"{label}: {shown} previews add {added:.0f} MB, {added / size:.2f} times the embedding")


def in_session(use_resource: bool) -> None:
    with tf.Graph().as_default(), tf.Session() as session:
        table = tf.Variable(tf.ones([ROWS, WIDTH]), use_resource=use_resource)
        ids = tf.placeholder(tf.int32, [None])
        loss = tf.reduce_sum(tf.nn.embedding_lookup(table, ids) ** 2)
        optimizer = tf.train.GradientDescentOptimizer(0.1)
        train = optimizer.minimize(loss, tf.train.get_or_create_global_step())
        session.run(tf.global_variables_initializer())
        session.run(train, {ids: IDS})
        label = "A session, with a " + ("resource" if use_resource else "reference") + " variable"
        report(label, lambda: vz.explore(train, session=session, feed_dict={ids: IDS}))


def in_function() -> None:
    table = tf.Variable(tf.ones([ROWS, WIDTH]))

    def step(ids: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.nn.embedding_lookup(table, ids) ** 2)
        table.scatter_sub(tape.gradient(loss, table))
        return loss

    step(tf.constant(IDS))
    report("A function", lambda: vz.explore(step, tf.constant(IDS)))


if __name__ == "__main__":
    announce()
    in_session(use_resource=False)
    in_session(use_resource=True)
    if tf.executing_eagerly():
        in_function()
