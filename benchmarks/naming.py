"""What the decorators and a record cost, by CPU time, as ratios to plain code in the same run."""

from __future__ import annotations

import functools
import time
import timeit
from statistics import median
from typing import Any, Callable

from common import announce, compare, in_new_graph, models, seconds, tf
from support.helpers import decorate_everything

from visualizable import record, vfun


def block(x: Any) -> Any:
    scaled = tf.multiply(x, x)
    shifted = tf.add(scaled, x)
    active = tf.tanh(shifted)
    out = tf.subtract(active, x)
    return out


def block_by_hand(x: Any) -> Any:
    with tf.name_scope("block"):
        scaled = tf.multiply(x, x, name="scaled")
        shifted = tf.add(scaled, x, name="shifted")
        active = tf.tanh(shifted, name="active")
        return tf.subtract(active, x, name="out")


def chain(step: Callable[[Any], Any], ops: int) -> Callable[[], Any]:
    def build() -> None:
        x = tf.placeholder(tf.float32, [4])
        for _ in range(ops // 4):
            x = step(x)

    return in_new_graph(build)


def gpt2() -> None:
    plain = in_new_graph(models.gpt2()[1])
    modules, build = models.gpt2()
    decorate_everything(modules)
    plain()
    first = seconds(in_new_graph(build), time.process_time)
    base, ratio = compare({"plain": plain, "decorated": in_new_graph(build)}, 21, time.process_time)
    print(
        f"GPT-2: plain {base:.2f} s, decorated {ratio['decorated']:.2f}x; "
        f"the first build, which reads the source, {first / base:.2f}x"
    )


def targets() -> None:
    """The decorators should cost at most 1.08 times a plain build of this, and a record 1.15."""
    modules, build = models.gpt2(layers=6)
    decorated_modules, decorated_build = models.gpt2(layers=6)
    decorate_everything(decorated_modules)
    works = {"plain": in_new_graph(build), "decorated": in_new_graph(decorated_build)}

    def recorded() -> None:
        with record(*modules):
            works["plain"]()

    works["recorded"] = recorded
    for work in works.values():  # The first build reads the source.
        work()
    base, ratio = compare(works, 41, time.process_time)
    print(
        f"GPT-2 with six layers: plain {base:.2f} s, decorated {ratio['decorated']:.2f}x, "
        f"recorded {ratio['recorded']:.2f}x"
    )


def scaling() -> None:
    """Three graphs grow by turns, a hundred ops at a time, so that a busy moment hits all alike."""
    steps = {"plain": block, "hand": block_by_hand, "decorated": vfun(block)}
    graphs = {label: tf.Graph() for label in steps}
    ends, spent = {}, dict.fromkeys(steps, 0.0)
    for ops in range(100, 100_001, 100):
        for label, step in steps.items():
            with graphs[label].as_default():
                x = ends[label] if label in ends else tf.placeholder(tf.float32, [4])
                start = time.process_time()
                for _ in range(25):
                    x = step(x)
                spent[label] += time.process_time() - start
                ends[label] = x
        if ops in (1_000, 10_000, 100_000):
            base = spent["plain"]
            print(
                f"{ops:>7,} ops: plain {base / ops * 1e6:.0f} µs an op, hand-named "
                f"{spent['hand'] / base:.2f}x, decorated {spent['decorated'] / base:.2f}x"
            )


def eager() -> None:
    def identity(x: Any) -> Any:
        return x

    calls = 200_000
    plain, decorated = (
        min(timeit.repeat(functools.partial(function, 1), number=calls, repeat=7)) / calls
        for function in (identity, vfun(identity))
    )
    print(f"A call that builds no graph: {(decorated - plain) * 1e6:.2f} µs more")


def untouched() -> None:
    """A plain graph, built while a decorated one is alive, against the same built just before."""
    alive = []

    def after_decorated() -> float:
        alive[:] = [chain(vfun(block), 4)()]
        return seconds(chain(block, 1_000), time.process_time)

    def alone() -> float:
        alive.clear()
        return seconds(chain(block, 1_000), time.process_time)

    ratio = median(1 / alone() * after_decorated() for _ in range(15))
    print(f"A graph that no decorated code touches: {ratio:.2f}x")


if __name__ == "__main__":
    announce()
    untouched()
    gpt2()
    targets()
    eager()
    scaling()
