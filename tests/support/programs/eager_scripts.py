"""Small eager scripts, and what a watch stores of them."""

import importlib.util
import itertools
import textwrap
from collections import Counter

import numpy as np
import tensorflow as tf
from tensorflow.compat.v1 import resource

import visualizable as vz
from visualizable._graph.view.log import labels

_numbers = itertools.count()


class Run:
    """One run of a log."""

    def __init__(self, folder):
        self.label, self.view = labels.of_run(str(folder)), vz.view(str(folder))
        nodes = self.view.graph_def.node
        self.types = Counter(node.op for node in nodes)
        given = (node for node in nodes if node.op == "Placeholder")
        self.inputs = {node.name for node in given if node.attr["dtype"].type != resource}
        self.line = int(self.label.place.rpartition(":")[2])


def logged(folder, code, **given):
    """Run a script under a watch, and return its log. It has unseeded data, and weights `w`, `g`."""
    path = folder / f"script_{next(_numbers)}" / "train.py"
    path.parent.mkdir()
    path.write_text(textwrap.dedent(code).lstrip("\n"))
    spec = importlib.util.spec_from_file_location("train", path)
    script = importlib.util.module_from_spec(spec)
    X, Y = np.random.rand(24, 4).astype("float32"), np.random.randint(0, 3, 24)
    batches = tf.data.Dataset.from_tensor_slices((X, Y)).batch(8)
    w, g = tf.Variable(tf.ones([4, 3])), tf.Variable(tf.eye(4))
    vars(script).update(np=np, tf=tf, X=X, Y=Y, batches=batches, w=w, g=g, **given)
    with vz.watch(logdir=path.parent / "L"):
        spec.loader.exec_module(script)
    return path.parent / "L"


def runs_of(log):
    return {run.name: Run(run) for run in sorted(log.glob("*")) if labels.of_run(str(run))}


def only_run(log):
    (run,) = runs_of(log).values()
    return run
