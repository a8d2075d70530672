"""What recording and viewing cost, as ratios to a plain build in the same run."""

from __future__ import annotations

import gc
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any, Callable

from common import announce, compare, in_new_graph, models, seconds, tf
from support.helpers import decorate_everything

import visualizable as vz


def recorded(build: Callable[[], Any], *include: Any) -> Callable[[], Any]:
    def work() -> Any:
        with vz.record(*include):
            return in_new_graph(build)()

    return work


def real_model(name: str, rounds: int) -> None:
    modules, build = getattr(models, name)()
    record = recorded(build, *modules)
    graph = record()
    works = {"plain": in_new_graph(build), "record": record, "view": lambda: vz.view(graph)}
    base, ratio = compare(works, rounds, time.process_time)
    print(
        f"{name}, {len(graph.get_operations()):,} ops: plain {base:.1f} s, "
        f"recording {ratio['record']:.2f}x, view {ratio['view']:.2f}x"
    )


def one_layer() -> None:
    """Compare many short builds, which is steadier on shared cores than a few long ones."""
    modules, build = models.gpt2(layers=1)
    decorated_modules, decorated = models.gpt2(layers=1)
    decorate_everything(decorated_modules)
    graph = recorded(build, *modules)()
    works = {
        "plain": in_new_graph(build),
        "decorated": in_new_graph(decorated),
        "recorded": recorded(build, *modules),
        "view": lambda: vz.view(graph),
    }
    for work in works.values():
        work()
    gc.collect()
    gc.freeze()  # The collection before each timing would otherwise outlast the build.
    base, ratio = compare(works, 61, time.process_time)
    gc.unfreeze()
    costs = ", ".join(f"{label} {ratio[label]:.2f}x" for label in list(works)[1:])
    print(f"GPT-2 of one layer: plain {base:.2f} s, {costs}")


def block(x: Any) -> Any:
    scaled = x * x
    shifted = scaled + x
    return tf.tanh(shifted - x)


def one_size(ops: int) -> dict[str, float]:
    """Return the CPU time of one recording, and the medians of five views and writes of it.

    This runs in a process of its own, so that the memory is this size's. It needs Linux.
    """

    def build() -> None:
        x = tf.placeholder(tf.float32, [4])
        for _ in range(ops // 4):
            x = block(x)

    def resident() -> int:
        return int(Path("/proc/self/statm").read_text().split()[1])

    def write() -> None:
        with tempfile.TemporaryDirectory() as logdir:
            made["view"].write(logdir)

    def view() -> None:
        made["view"] = vz.view(made["graph"])

    made: dict[str, Any] = {}
    before = resident()
    costs = {"record": seconds(lambda: made.update(graph=recorded(build)()), time.process_time)}
    rounds = []
    for _ in range(5):
        made.pop("view", None)
        rounds.append((seconds(view, time.process_time), seconds(write, time.process_time)))
        costs.setdefault("memory", resident() - before)
    costs["view"], costs["write"] = map(median, zip(*rounds))
    return costs


def scaling() -> None:
    small, large = (
        json.loads(subprocess.check_output([sys.executable, __file__, str(ops)]))
        for ops in (10_000, 100_000)
    )
    growth = ", ".join(f"{key} {large[key] / small[key]:.1f}x" for key in small)
    print(f"From 10,000 to 100,000 ops: {growth}")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(one_size(int(sys.argv[1]))))
    else:
        announce()
        one_layer()
        real_model("gpt2", rounds=21)
        real_model("bert_training", rounds=3)
        scaling()
