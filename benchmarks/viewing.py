"""What recording and viewing cost, as ratios to a plain build in the same run."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Callable

from common import announce, compare, in_new_graph, models, seconds, tf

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


def block(x: Any) -> Any:
    scaled = x * x
    shifted = scaled + x
    return tf.tanh(shifted - x)


def one_size(ops: int) -> dict[str, float]:
    """Runs in a process of its own, so that the memory is this size's. Needs Linux."""

    def build() -> None:
        x = tf.placeholder(tf.float32, [4])
        for _ in range(ops // 4):
            x = block(x)

    def resident() -> int:
        return int(Path("/proc/self/statm").read_text().split()[1])

    made: list[Any] = []
    before = resident()
    costs = {"record": seconds(lambda: made.append(recorded(build)()))}
    costs["view"] = seconds(lambda: made.append(vz.view(made[0])))
    with tempfile.TemporaryDirectory() as logdir:
        costs["write"] = seconds(lambda: made[1].write(logdir))
    return {**costs, "memory": resident() - before}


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
        real_model("gpt2", rounds=21)
        real_model("bert_training", rounds=3)
        scaling()
