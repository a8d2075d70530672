"""What the benchmarks share. Import this before TensorFlow."""

from __future__ import annotations

import gc
import os
import platform
import sys
import time
from pathlib import Path
from statistics import median
from typing import Any, Callable

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT), str(ROOT / "tests")]
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

from support import models  # noqa: E402, F401, I001  (chooses tf-keras, which must precede TensorFlow's import)
import tensorflow.compat.v1 as tf  # noqa: E402

tf.logging.set_verbosity(tf.logging.ERROR)


def announce() -> None:
    print(
        f"TensorFlow {tf.__version__}, Python {platform.python_version()}, {os.cpu_count()} cores"
    )


def seconds(work: Callable[[], Any], clock: Callable[[], float] = time.perf_counter) -> float:
    gc.collect()
    start = clock()
    work()
    return clock() - start


def in_new_graph(build: Callable[[], Any]) -> Callable[[], Any]:
    def work() -> Any:
        with tf.Graph().as_default() as graph:
            build()
        return graph

    return work


def compare(
    works: dict[str, Callable[[], Any]], rounds: int, clock: Callable[[], float] = time.perf_counter
) -> tuple[float, dict[str, float]]:
    """The first work's median seconds, and each work's median ratio to it.

    They take turns, in alternating order, and a ratio is taken within one round.
    """
    orders = [list(works)[:: -1 if turn % 2 else 1] for turn in range(rounds)]
    times = [{label: seconds(works[label], clock) for label in order} for order in orders]
    base = next(iter(works))
    ratios = {label: median(one[label] / one[base] for one in times) for label in works}
    return median(one[base] for one in times), ratios
