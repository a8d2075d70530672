"""Times `visualizable where` on logs of ours, beside the import of TensorFlow that it spares."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from common import ROOT, announce, compare

ROUNDS = 5
SCRIPT = """\
import sys
import tensorflow.compat.v1 as tf

def parse(number):
    square = tf.reshape(tf.ones([number + 5]), [2, 2])
    return square

def layer(x):
    hidden = tf.tanh(tf.matmul(x, tf.Variable(tf.ones([2, 2]))) + tf.Variable(tf.ones([2])))
    return hidden

for trains in (True, False):
    with tf.Graph().as_default():
        x = tf.data.make_one_shot_iterator(tf.data.Dataset.range(9).map(parse)).get_next()
        for _ in range(int(sys.argv[1])):
            x = layer(x)
        if trains:
            tf.train.AdamOptimizer().minimize(tf.reduce_sum(x))
"""
ERROR = "Input to reshape has 5 values\n\t [[{{node Reshape}}]]\n\t [[IteratorGetNext]]"


def main() -> None:
    import visualizable as vz

    announce()
    with tempfile.TemporaryDirectory() as folder:

        def python(*arguments: str) -> bytes:
            environment = {**os.environ, "PYTHONPATH": str(ROOT)}
            environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package is compiled.
            command = [sys.executable, *arguments]
            done = subprocess.run(command, cwd=folder, env=environment, capture_output=True)
            assert done.returncode == 0, done.stderr
            return done.stdout

        def where(logdir: str) -> None:
            assert b"square = " in python("-m", "visualizable", "where", logdir, ERROR)

        Path(folder, "train.py").write_text(SCRIPT)
        works = {"import": lambda: python("-c", "import tensorflow")}
        for layers in ("10", "100"):
            python("-m", "visualizable", "run", "--logdir", layers, "train.py", layers)
            ops = sum(len(vz.view(run).graph_def.node) for run in Path(folder, layers).iterdir())
            works[f"two runs of {ops:,} ops in all"] = lambda logdir=layers: where(logdir)
        # Each is a process of its own, so its time is the CPU time of this one's children.
        seconds, ratios = compare(works, ROUNDS, lambda: sum(os.times()[2:4]))
    print(f"Importing TensorFlow: {seconds:.2f} s")
    for label in list(works)[1:]:
        print(f"where, in {label}: {ratios[label]:.3f} times that")


if __name__ == "__main__":
    main()
