"""What a comparison costs beside one build, and how that grows with the graph."""

from __future__ import annotations

import time
from typing import Any, Callable

from common import announce, compare, in_new_graph, models, tf

import visualizable as vz
from visualizable._graph.view.view import contents_of


def recorded(build: Callable[[], Any], include: list[Any]) -> vz.View:
    with tf.Graph().as_default() as graph, vz.record(*include):
        build()
    return vz.view(graph)


def comparing(before: vz.View, after: vz.View, differs: bool) -> Callable[[], None]:
    """New views of the same contents have no cached analysis, so each round pays for both."""

    def work() -> None:
        found = vz.diff(vz.View(contents_of(before)), vz.View(contents_of(after)))
        assert bool(found) == differs and str(found)

    return work


def bert() -> None:
    modules, build = models.bert_training()
    first, second = recorded(build, modules), recorded(build, modules)
    edited_modules, build_edited = models.bert_training()
    edited_modules[0].gelu = tf.nn.relu
    edited = recorded(build_edited, edited_modules)
    works = {
        "one plain build": in_new_graph(build),
        "no change": comparing(first, second, False),
        "another activation": comparing(first, edited, True),
    }
    base, ratios = compare(works, 3, time.process_time)
    print(f"BERT with its optimizer, {len(first.graph_def.node):,} ops, built in {base:.1f} s")
    for label, ratio in list(ratios.items())[1:]:
        print(f"  {label}: {ratio:.2f} of one build")


def chain(ops: int, edited: bool) -> vz.View:
    def block(x: Any, activation: Any) -> Any:
        return x + activation(x * 0.5 + 1.0) * x

    def build() -> None:
        x = tf.placeholder(tf.float32, [2, 4])
        for number in range(ops // 7):
            x = block(x, tf.nn.relu if edited and number % 100 == 50 else tf.tanh)

    return recorded(build, [])


def growth() -> None:
    works = {
        f"{ops:,}": comparing(chain(ops, False), chain(ops, True), True)
        for ops in (10_000, 100_000)
    }
    base, ratios = compare(works, 3, time.process_time)
    print(f"10,000 ops with one block in 100 edited: {base:.1f} s")
    print(f"  100,000 ops: {ratios['100,000']:.1f} times that")


if __name__ == "__main__":
    announce()
    bert()
    growth()
