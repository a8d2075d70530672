"""Times `table`, `explore -o` and `diff` on GPT-2's log, beside the import of TensorFlow.

It fails if any takes more than 0.3 of that import.
"""

from __future__ import annotations

import functools
import os
import subprocess
import sys
import tempfile
import time

from common import ROOT, announce, compare, models, seconds, tf

import visualizable as vz
from visualizable._graph.analysis import stored_shapes
from visualizable._graph.view.view import contents_of

ROUNDS = 5
TARGET = 0.3
COMMANDS = ["table LOG", "table LOG --flops", "explore LOG -o page.html", "diff LOG LOG-11"]


def gpt2(layers: int, batch: int | None) -> vz.View:
    (model,), _ = models.gpt2()
    with tf.Graph().as_default() as graph, vz.record(model):
        tokens = tf.placeholder(tf.int32, [batch, 64], "tokens")
        model.model(model.HParams(50257, 1024, 768, 12, layers), tokens)
    return vz.view(graph)


def python(folder: str, *arguments: str) -> None:
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package is compiled.
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True)
    assert done.returncode == int("diff" in arguments) and b"Trace" not in done.stderr, done.stderr


def main(folder: str) -> bool:
    works = {"import": functools.partial(python, folder, "-c", "import tensorflow")}
    for log, batch in (("fixed", 1), ("open", None)):
        view, path = gpt2(12, batch), os.path.join(folder, log)
        gpt2(11, batch).write(path + "-11")
        writing = seconds(functools.partial(view.write, path), time.process_time)
        add_shapes = functools.partial(stored_shapes.add_to_log, path, contents_of(view))
        print(
            f"With a batch that is {log}, {len(view.graph_def.node):,} ops are written in "
            f"{writing:.2f} s, of which {seconds(add_shapes, time.process_time):.2f} s for shapes"
        )
        for command in (command.replace("LOG", log) for command in COMMANDS):
            arguments = ("-m", "visualizable", *command.split())
            works[command] = functools.partial(python, folder, *arguments)
    # Each is a process of its own, so its time is the CPU time of this one's children.
    importing, ratios = compare(works, ROUNDS, lambda: sum(os.times()[2:4]))
    print(f"Importing TensorFlow: {importing:.2f} s")
    del ratios["import"]
    for command, ratio in ratios.items():
        print(f"{command}: {ratio:.2f} times that")
    return max(ratios.values()) <= TARGET


if __name__ == "__main__":
    announce()
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(0 if main(temporary) else f"The target is {TARGET}.")
