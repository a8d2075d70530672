"""What `diff` sees in two graphs, and what it does not take for a difference."""

import json
import textwrap
from collections import Counter

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import load, needs_tf2
from support.processes import ROOT

import visualizable as vz
from visualizable._commands.cli import main

START = """
import numpy as np
def build():
    x = tf.placeholder(tf.float32, [2, 4])
    y = tf.placeholder(tf.float32, [2, 4])
    w = tf.get_variable("w", [4, 4])
"""


@pytest.fixture
def viewed(tmp_path):
    def viewed(body):
        module = load(tmp_path, START + textwrap.indent(textwrap.dedent(body).strip(), "    "))
        with tf.Graph().as_default() as graph, vz.record():
            module.build()
        return vz.view(graph)

    return viewed


def causes(found):
    return [change for change in found.changes if not change.follows]


TRAINED = "v = tf.get_variable('v', [4])\nloss = tf.reduce_sum(tf.matmul(x, w) + v)\n"
STEP = TRAINED + "step = tf.train.{}.minimize(loss{})"
MAPPED = "data = tf.data.Dataset.from_tensors((1.0, 2.0)).map(lambda a, b: {})"
LOOP = "out = tf.while_loop(lambda i, h: i < 3, lambda i, h: (i + 1, {}(h)), (0, x))"
CALLED = "out = tf.function(lambda a, b: {}, autograph=False)(x, y)"
WAITING = "move = w.assign(w * 0.5)\nwith tf.control_dependencies({}):\n    out = tf.tanh(x)"
EDITS = {
    "type": ("h = tf.tanh(x)", "h = tf.nn.relu(x)", "changed", "type: Tanh → Relu"),
    "attribute": (
        "h = tf.matmul(x, w)",
        "h = tf.matmul(x, w, transpose_b=True)",
        "changed",
        "transpose_b: False → True",
    ),
    "constant": ("h = x * 0.5", "h = x * 0.25", "changed", "value: 0.5 → 0.25"),
    "one element": (
        "h = tf.constant(np.arange(900.0))",
        "h = tf.constant(np.minimum(np.arange(900.0), 898))",
        "changed",
        "value: other elements",
    ),
    "shape": (
        "z = tf.placeholder(tf.float32, [2, 3])\nh = tf.tanh(z)",
        "z = tf.placeholder(tf.float32, [None, 3])\nh = tf.tanh(z)",
        "changed",
        "shape: [2,3] → [?,3]",
    ),
    "dtype": (
        "h = tf.sin(tf.cast(x, tf.float16))",
        "h = tf.sin(tf.cast(x, tf.float64))",
        "changed",
        "DstT: float16 → float64",
    ),
    "device": (
        "h = tf.tanh(x)",
        "with tf.device('/cpu:0'):\n    h = tf.tanh(x)",
        "changed",
        "device: any → /device:CPU:0",
    ),
    "operands": ("h = x - y", "h = y - x", "rewired", "reads build/y, build/x in place of"),
    "control": (WAITING.format("[]"), WAITING.format("[move]"), "rewired", "now waits for"),
    "initializer": (
        "v = tf.Variable(tf.random_normal([4], stddev=0.5))",
        "v = tf.Variable(tf.random_normal([4], stddev=0.25))",
        "changed",
        "value: 0.5 → 0.25",
    ),
    "seed": (
        "h = tf.random_normal([4], seed=1)",
        "h = tf.random_normal([4], seed=2)",
        "changed",
        "seed2: 1 → 2",
    ),
    "rate": (
        STEP.format("AdamOptimizer(0.5)", ""),
        STEP.format("AdamOptimizer(0.25)", ""),
        "changed",
        "value: 0.5 → 0.25",
    ),
    "trained": (
        STEP.format("AdamOptimizer()", ""),
        STEP.format("AdamOptimizer()", ", var_list=[w]"),
        "changed",
        "is no longer trained",
    ),
    "loop body": (LOOP.format("tf.tanh"), LOOP.format("tf.sin"), "changed", "Tanh → Sin"),
    "function body": (CALLED.format("a + b"), CALLED.format("a * b"), "changed", "→ Mul"),
    "dataset function": (MAPPED.format("a - b"), MAPPED.format("b - a"), "changed", "arguments"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_each_kind_of_edit_is_one_cause(viewed, edit):
    before, after, kind, detail = EDITS[edit]
    found = vz.diff(viewed(before), viewed(after))
    assert [change.kind for change in causes(found)] == [kind], str(found)
    assert detail in found.changes[0].details[0] and detail in str(found)
    assert found and found.changes[0].origin.code in (before if edit == "trained" else after)


SAME = {
    "swapped names": ("a = x + 1\nb = y + 1\nc = a - b", "b = x + 1\na = y + 1\nc = b - a"),
    "scopes and keys": (
        "b = tf.get_variable('b', [2])\ntf.summary.histogram(b.op.name, b)\ntf.train.Saver(sharded=True)\ntf.report_uninitialized_variables()",
        "b = tf.get_variable('z/b', [2])\ntf.summary.histogram(b.op.name, b)\ntf.train.Saver(sharded=True)\ntf.report_uninitialized_variables()",
    ),
    "names in messages": (
        "a = tf.identity(x, 'one')\ntf.assert_equal(a, y)\ntf.assert_positive(a)",
        "a = tf.identity(x, 'two')\ntf.assert_equal(a, y)\ntf.assert_positive(a)",
    ),
    "spelling of a constant": ("h = tf.constant(1.0, shape=[3])", "h = tf.constant([1.0] * 3)"),
    "moved into a function": (
        "h = tf.matmul(x, w)\nout = tf.tanh(h)\nother = -y",
        "def layer(a):\n    return tf.tanh(tf.matmul(a, w))\nother = -y\nout = layer(x)",
    ),
    "seeds that follow places": (
        "tf.set_random_seed(3)\na = tf.random_normal([2])\nb = tf.data.Dataset.range(9).shuffle(4)\nc = tf.random_uniform([3])",
        "tf.set_random_seed(3)\nc = tf.random_uniform([3])\na = tf.random_normal([2])\nb = tf.data.Dataset.range(9).shuffle(4)",
    ),
    "python functions": ("h = tf.py_func(abs, [x], tf.float32)",) * 2,
}


@pytest.mark.parametrize("case", SAME)
def test_what_is_no_difference(viewed, case):
    found = vz.diff(*map(viewed, SAME[case]))
    assert not found and found.changes == (), str(found)
    assert str(found).startswith("No difference")


def test_renamed_keys_and_what_was_not_compared_are_said(viewed):
    assert "1 renamed (b → z/b)" in str(vz.diff(*map(viewed, SAME["scopes and keys"])))
    assert "Not compared: the Python code" in str(vz.diff(*map(viewed, SAME["python functions"])))
    assert "Not counted: the seed" in str(vz.diff(*map(viewed, SAME["seeds that follow places"])))


LAYERS = """
def dense(h, units):
    kernel = tf.Variable(tf.zeros([int(h.shape[1]), units]))
    return tf.matmul(h, kernel)
a = dense(x, {})
b = dense(a, {})
loss = tf.reduce_sum(dense(b, 2))
step = tf.train.AdamOptimizer({}).minimize(loss)
"""


def test_causes_come_before_their_consequences_and_the_totals(viewed):
    found = vz.diff(viewed(LAYERS.format(8, 8, 0.5)), viewed(LAYERS.format(16, 8, 0.5)))
    (cause,) = causes(found)
    assert cause is found.changes[0] and cause.details == ("shape: [4,8] → [4,16]",)
    assert {change.follows for change in found.changes[1:]} >= {"shapes", "gradients", "updates"}
    text = str(found)
    parts = ["- a = dense(x, 8)", "+ a = dense(x, 16)", "Shapes:", "Gradients:", "(+96)", "FLOPs"]
    assert [text.index(part) for part in parts] == sorted(text.index(part) for part in parts)
    assert "6 reshaped" in text


def test_one_edit_hides_no_other(viewed):
    found = vz.diff(viewed(LAYERS.format(8, 8, 0.5)), viewed(LAYERS.format(16, 16, 0.25)))
    assert [change.details[0] for change in causes(found)] == [
        "shape: [4,8] → [4,16]",
        "shape: [8,8] → [16,16]",
        "value: 0.5 → 0.25",
    ]


def test_a_second_optimizer_that_trains_a_variable_is_named(viewed):
    code = TRAINED + "one = tf.train.AdamOptimizer().minimize(loss, var_list=[w])\n"
    code += "two = tf.train.AdamOptimizer().minimize(-loss, var_list={})"
    (cause,) = causes(vz.diff(viewed(code.format("[v]")), viewed(code.format("[v, w]"))))
    assert cause.after.endswith("w") and cause.details == ("is now also trained here",)
    assert cause.origin.code.startswith("two =")


STACK = """
def layer(h, name):
    with tf.variable_scope(name):
        return h + tf.{}(tf.matmul(h, tf.get_variable("k", [4, 4])))
for number in range({}):
    x = layer(x, "layer_%d" % number)
out = -x
"""


def test_the_layers_that_go_are_those_whose_names_go(viewed):
    found = vz.diff(viewed(STACK.format("tanh", 6)), viewed(STACK.format("sin", 4)))
    assert "2 removed (layer_4/k, layer_5/k)" in str(found) and "renamed" not in str(found)
    assert "type: Tanh → Sin, in all 4 blocks" in str(found)


def test_regrouped_ranges_are_no_change(viewed):
    loop = "for who in ['a-%d@b' % n for n in range({})]:\n    x = -x\n    x = tf.{}(x)"
    found = vz.diff(viewed(loop.format(71, "tanh")), viewed(loop.format(70, "sin")))
    assert Counter(change.kind for change in found.changes) == {"changed": 70, "removed": 2}
    assert "in all 70 blocks" in str(found), str(found)


def test_two_tensors_of_one_graph_are_compared_by_what_they_need(x):
    first, same, other = tf.tanh(x), tf.tanh(x), tf.sin(x)
    assert not vz.diff(first, same)
    assert [change.details for change in vz.diff(first, other).changes] == [("type: Tanh → Sin",)]


def test_the_order_of_a_calls_results_counts():
    spec = np.ones([2], "float32")
    first = vz.view(lambda x: (tf.sin(x), tf.cos(x)), spec)
    assert vz.diff(first, vz.view(lambda x: (tf.sin(x), tf.cos(x))[::-1], spec))


@needs_tf2
def test_a_modules_unused_variable_counts():
    class Net(tf.Module):
        def __init__(self, spares):
            self.spares = [tf.Variable(tf.zeros([3])) for _ in range(spares)]

        def __call__(self, x):
            return -x

    (change,) = vz.diff(*(vz.view(Net(n), np.ones(2, "float32")) for n in (1, 2))).changes
    assert (change.kind, change.details) == ("added", ("variable float32[3]",))


def test_the_released_log_format_compares(tmp_path):
    sample = ROOT / "tests" / "samples" / "format-1"
    vz.view(sample).write(tmp_path, source=False)
    assert not vz.diff(sample, tmp_path)
    assert vz.diff(sample, tf.Graph())


def test_log_directories_are_compared_run_by_run(viewed, tmp_path):
    views = {"same": viewed("h = -x"), "old": viewed("h = x * 2"), "new": viewed("h = x * 3")}
    for path, key in {
        "a/eval": "same",
        "a/train": "old",
        "b/eval": "same",
        "b/train": "new",
        "b/export": "same",
    }.items():
        views[key].write(tmp_path / path)
    found = vz.diff(tmp_path / "a", tmp_path / "b")
    assert [(change.kind, change.after) for change in found.changes] == [
        ("added", "export"),
        ("changed", "build/h/y"),
    ]
    assert "eval: No difference" in str(found) and "train: Different in 1 place" in str(found)


def test_the_command_exits_as_diff_does_and_keeps_text_as_text(viewed, tmp_path, capsys):
    old, new = str(tmp_path / "old"), str(tmp_path / "new")
    viewed("h = tf.constant('a')").write(old)
    viewed("h = tf.constant('<b>```@you\\x1b[2J')").write(new)
    assert main(["diff", old, old]) == 0
    assert main(["diff", old, new, "-o", str(tmp_path / "page.html")]) == 1
    assert "\x1b" not in capsys.readouterr().out and (tmp_path / "page.html").exists()
    assert main(["diff", old, new, "--format", "json"]) == 1
    (run,) = json.loads(capsys.readouterr().out)["runs"]
    assert run["changes"][0]["origin"]["line"] == run["findings"][0]["after"]["line"] == 9
    assert main(["diff", old, new, "--format", "markdown"]) == 1
    markdown = capsys.readouterr().out
    assert "````diff\n- h = " in markdown and r"\<b\>\`\`\`\@you" in markdown
    assert main(["diff", old, str(tmp_path / "none")]) == 2
    assert "none: " in capsys.readouterr().err
