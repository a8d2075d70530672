"""Generated programs give the same view eagerly and under `tf.function`.

Each op that the results need must have the same name, type, line and variable in both, and each
box the same kind. So must the parameters and the FLOPs be equal, in every row of the table.

Only the backward pass is compared more loosely, since TensorFlow runs other ops there when it is
eager: it reads shapes with ops, sums over no axis, and caches its constants. There, the same
forward ops must have a gradient with the same products in it, and the total FLOPs must be equal.
"""

import random

import numpy as np
import pytest
import tensorflow as tf
from support.eager_views import needs_capture, run_again
from support.helpers import load
from support.keras_kinds import keras  # noqa: F401

import visualizable as vz
from visualizable._base.walks import reach
from visualizable._graph.analysis.analysis import analysis_of

pytestmark = needs_capture

TARGETS = ["x", "h", "add", "Tanh", "block", "_p", "σ", "box.h", "d['h']"]
VALUES = [
    "tf.tanh(x)",
    "x + 1.0",
    "-x * x",
    "tf.nn.relu(x @ w + b) * 0.5",
    "tf.reshape(tf.reshape(x, [-1]), [2, 4])",
    "x + tf.reshape(w, [-1])[:4]",
    "x[::-1]",
    "tf.add(x, x, name='h')",
    "tf.add_n([x, tf.sin(x)])",
    "tf.concat(tf.split(x, 2)[::-1], 0)",
    "tf.nn.softmax(x)",
    "tf.nn.l2_normalize(x + 3.0, 1)",
    "x - tf.reduce_mean(x, 0, keepdims=True)",
    "tf.einsum('ab,bc->ac', x, w)",
    "sum([tf.cos(x * k) for k in (1.0, 2.0)])",
    "(lambda t: t * scale)(x)",
    "decorated(x)",
    "cell(x)",
    "plain.forward(x)",
    "dense(x)",
    "stack(x)",
    "wired(x)",
    "traced(x)",
    "callee(x)",
    "callee(x)",
]
LOOKUP = "x * tf.gather(w, [0, 2])"  # An eager tape adds up sparse gradients with other ops.
BLOCKS = [
    "for turn in range(2):",
    "for scale in (0.5, 2.0):",
    "if is_positive(x):",
    "with tf.name_scope('block'):",
    "with tf.name_scope('f0'):",
]
PRELUDE = '''
import types
import numpy as np
import tensorflow as tf
from {keras} import Input, Model, Sequential, layers

w = tf.Variable(np.linspace(-1, 1, 16, dtype="float32").reshape(4, 4))
b = tf.Variable([0.1, 0.2, 0.3, 0.4], name="bias")
choices = []

def is_positive(x):
    """Branch on a value. A trace takes the branches that the eager run took."""
    if tf.executing_eagerly():
        choices.append(x.numpy().sum() > 0)
        return choices[-1]
    return choices.pop(0)

@vfun(scope="chosen")
def decorated(x):
    squares = x * x
    return tf.tanh(squares)

class Cell(tf.Module):
    def __init__(self):
        super().__init__()
        self.kernel = tf.Variable(tf.eye(4) / 2)

    @tf.Module.with_name_scope
    def __call__(self, x):
        state = tf.sigmoid(x @ self.kernel)
        return state

class Plain:
    def __init__(self):
        self.gain = tf.Variable(0.5)

    def forward(self, x):
        return x * self.gain

@tf.function
def traced(x):
    soft = tf.nn.softplus(x @ w)
    return soft

def wire():
    inputs, shared = Input([4]), layers.Dense(4)
    first = shared(inputs)
    return Model(inputs, layers.Add()([first, shared(first)]))

cell, plain, dense, wired = Cell(), Plain(), layers.Dense(4, "tanh"), wire()
stack = Sequential([Input([4]), layers.Dense(3), layers.BatchNormalization(), layers.Dense(4)])
dense.build([2, 4])
'''
FORWARD = """
def entry(x):
    y = f1(x)
    return [y]
"""
TAPED = """
def entry(x):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.square(f1(x @ w)))
    gradients = tape.gradient(loss, tape.watched_variables())
    return [loss, *gradients]
"""


def statement(chance, values, depth):
    """Return some lines. Each value goes on into `x`, for an eager view has no unused op."""
    if depth < 2 and chance.random() < 0.3:
        body = [statement(chance, values, depth + 1) for _ in range(chance.randint(1, 2))]
        return [chance.choice(BLOCKS), *("    " + line for lines in body for line in lines)]
    target, value = chance.choice(TARGETS), chance.choice(values)
    forms = [[f"{target} = {value}", f"x = {target}"], [f"x += {value}"], [f"x = {value}"]]
    forms.append([f"p, q = {value}, {chance.choice(values)}", "x = tf.tanh(p - q / 2)"])
    return chance.choice(forms)


def program(seed, keras_name):
    chance, lines = random.Random(seed), [PRELUDE.format(keras=keras_name)]
    values, entry = (VALUES, TAPED) if seed % 2 else ([*VALUES, LOOKUP], FORWARD)
    for name, callee in (("f0", "decorated"), ("f1", "f0")):
        body = [f"callee, box, d, scale = {callee}, types.SimpleNamespace(), {{}}, 1.5"]
        body += [line for _ in range(chance.randint(2, 4)) for line in statement(chance, values, 0)]
        lines += [f"def {name}(x):", *("    " + line for line in [*body, "return tf.sin(x)"])]
    return "\n".join([*lines, entry])


def described(view):
    """Return the forward ops, the boxes, and the products in each forward op's gradient."""
    analysis = analysis_of(view)
    program, roles = analysis.program, analysis.roles
    ends = [op for op, _ in roles.results]
    # A traced function hands each result out through one more op.
    ends = [op.inputs[0][0] if "/" not in op.name else op for op in ends]
    needed = reach(ends, lambda op: [source for source, _ in op.inputs]) & set(program.top)
    forward = reach(ends[:1], lambda op: [source for source, _ in op.inputs])
    ops = {
        (op.name, op.type, op.node.variable, analysis.stack_of(op)[-1].line)
        for op in forward
        if op.name != "x"
    }
    boxes = {path: (box.kind, box.type) for path, box in program.boxes.items() if path}
    boxes = {path: box for path, box in boxes.items() if "gradient" not in path}
    gradients = (op for op in needed - forward if op.forward and not op.returns)
    products = {(op.forward.name, op.name) for op in gradients if op.type == "MatMul"}
    return ops, boxes, products


def figures(view):
    rows = vz.summarize(view, compute_flops=True).rows
    by_path = {row.path: (row.state, row.flops) for row in rows if row.path.startswith("entry/f1")}
    return rows[0].params, rows[0].flops, by_path


def check(folder, seed, keras_name):
    x = tf.constant(np.random.RandomState(seed).normal(size=[2, 4]), tf.float32)
    with vz.record():
        module = load(folder, program(seed, keras_name))
        results = module.entry(x)
    eager = vz.view(results)
    traced = vz.view(tf.function(module.entry, autograph=False), x)

    expected = tf.nest.flatten(results, expand_composites=True)
    again = run_again(eager)
    assert len(again) == len(expected)
    for one, other in zip(again, expected):
        np.testing.assert_allclose(one, other, rtol=1e-3, atol=1e-4)
    for one, other in zip(described(eager), described(traced)):
        assert one == other
    assert figures(eager) == figures(traced)
    assert figures(eager)[1] > 0


@pytest.mark.parametrize("seed", range(6))
def test_a_program_is_the_same_eagerly_and_traced(tmp_path, keras, seed):  # noqa: F811
    check(tmp_path, seed + 6 * (keras.__name__ == "tf_keras"), keras.__name__)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12, 32))
def test_more_programs_are(tmp_path, keras, seed):  # noqa: F811
    check(tmp_path, seed, keras.__name__)
