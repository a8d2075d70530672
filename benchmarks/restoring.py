"""What a restore costs in decorated code, by CPU time, as a ratio to plain code in the same run."""

from __future__ import annotations

import tempfile
import time
from typing import Any, Callable

from common import announce, compare, tf
from support.helpers import undecorated

from visualizable import vfun


def network(count: int) -> Callable[[bool], None]:
    """Return one long function, whose first variable shifts the numbers of all the others."""
    lines = ["def net(training):", "    if training: auxiliary = tf.Variable(0.0)"]
    lines += [f"    w{number} = tf.Variable(1.0)" for number in range(count)]
    namespace: dict[str, Any] = {"tf": tf}
    exec("\n".join(lines), namespace)
    return namespace["net"]  # type: ignore[no-any-return]


def restore(net: Callable[[bool], None], prefix: str) -> Callable[[], None]:
    with tf.Graph().as_default(), tf.Session() as session:
        net(True)
        session.run(tf.global_variables_initializer())
        tf.train.Saver().save(session, prefix, write_meta_graph=False)
    with tf.Graph().as_default() as graph:
        net(False)
        saver = tf.train.Saver()

    def work() -> None:
        with tf.Session(graph=graph) as session:
            saver.restore(session, prefix)

    return work


if __name__ == "__main__":
    announce()
    for count in (125, 500, 2000):
        with tempfile.TemporaryDirectory() as folder:
            works = {
                label: restore(decorate(network(count)), f"{folder}/{label}")
                for label, decorate in (("plain", undecorated), ("decorated", vfun))
            }
            base, ratio = compare(works, 7, time.process_time)
        print(f"{count:>5,} variables: plain {base:.2f} s, decorated {ratio['decorated']:.2f}x")
