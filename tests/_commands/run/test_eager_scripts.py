"""What `run` writes and says for an eager script, and what the tools make of that."""

import textwrap

import pytest
from support.helpers import TF2, needs_tf2
from support.processes import cold_python, python
from support.programs.eager_scripts import only_run, runs_of

import visualizable as vz
from visualizable._tensorflow.eager.eager_listeners import MOST_OPS

HEAD = "import sys, tensorflow as tf; w = tf.Variable(tf.ones([4, 3])); x = tf.ones([2, 4])\n"
LOOP = """
for step in range(3):
    with tf.GradientTape() as tape:
        hidden = tf.nn.relu(x @ w)
        loss = tf.reduce_sum(hidden)  # forward
    w.assign_sub(tape.gradient(loss, w))  # updated
"""
TRACED = """
    @tf.function
    def prepare(x):
        return x / 2
    @tf.function
    def forward(x):
        hidden = tf.tanh(x @ w)
        return hidden
    @tf.function
    def apply(gradient):
        w.assign_sub(gradient)
    for step in range(3):
        batch = prepare(x)
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(forward(batch))
        apply(tape.gradient(loss, w))
    forward(x[:1])
    """
# The real limit would take seconds to reach.
LOWER = "from visualizable._tensorflow.eager import backlog; backlog.MOST_OPS = 4200"
MANY_OPS = f"{LOWER}; [tf.raw_ops.Neg(x=x) for _ in range(4300)]\n"


def run(folder, code):
    (folder / "train.py").write_text(HEAD + textwrap.dedent(code).lstrip("\n"))
    command = "-m", "visualizable", "run", "--logdir", "L", "train.py"
    return python(*command, cwd=folder, check=False)


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traced")
    result = run(folder, TRACED)
    assert result.returncode == 0, result.stderr
    return folder / "L"


@needs_tf2
def test_the_functions_of_a_step_say_that_they_are_part_of_it(traced):
    kinds = {name: run.label.kind for name, run in runs_of(traced).items()}
    parts = dict.fromkeys(["prepare", "forward", "apply"], "part of eager_step")
    assert kinds == {**parts, "eager_step": "training", "forward_1": "evaluation"}


@needs_tf2
def test_the_tools_take_the_step_without_tensorflow(traced, tmp_path):
    code = f"""if True:
        import sys
        from visualizable._commands.cli import main
        log = {str(traced)!r}
        assert main(["table", log, "--flops"]) == main(["where", log, "loss"]) == 0
        assert main(["explore", log, "-o", {str(tmp_path / "page.html")!r}]) == 0
        assert main(["diff", log, log]) == 0 and "tensorflow" not in sys.modules
        """
    result = cold_python("-c", code)
    assert f"chose {traced}/eager_step (training, made at train.py:16)" in result.stderr
    assert "loss = tf.reduce_sum(forward(batch))" in result.stdout


@pytest.mark.slow
@needs_tf2
def test_a_stored_step_is_scheduled_as_it_ran(traced):
    said = python("-m", "visualizable", "schedule", traced, "--zeros").stdout
    assert "loss: the script's training step" in said and "Time by line" in said


@pytest.mark.parametrize(
    "mark, ending, code, name",
    [
        ("updated", "sys.exit(4)", 4, "eager_step"),
        ("updated", "1 / 0", 1, "eager_step"),
        ("forward", "hidden @ w", 1, "eager_call"),
    ],
)
@needs_tf2
def test_a_script_that_ends_in_its_first_step_gets_what_has_run(mark, ending, code, name, tmp_path):
    result = run(tmp_path, LOOP.replace(f"  # {mark}", f"; {ending}"))
    stored = only_run(tmp_path / "L")
    assert (result.returncode, stored.label.name, stored.types["Relu"]) == (code, name, 1)
    assert "built no graph" not in result.stderr


@needs_tf2
def test_a_function_that_is_only_called_gets_no_second_run(tmp_path):
    run(tmp_path, "f = tf.function(lambda x: x @ w)\nfor _ in range(3): tf.sin(f(x))")
    assert list(runs_of(tmp_path / "L")) == ["lambda"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "loop",
    [
        LOOP.replace("range(3)", "range(1)"),
        "for _ in range(3): w.assign_sub(tf.transpose(x) @ (x @ w))",
    ],
    ids=["tape", "none"],
)
@needs_tf2
def test_a_long_preparation_is_no_step(loop, tmp_path):
    result = run(tmp_path, MANY_OPS + loop)
    stored = only_run(tmp_path / "L")
    assert (stored.inputs, stored.types["MatMul"], stored.types["Neg"]) == ({"x"}, 2, 0)
    assert "no longer captured" not in result.stdout + result.stderr


@pytest.mark.slow
@needs_tf2
def test_a_step_of_too_many_ops_is_told_of_once(tmp_path):
    result = run(tmp_path, LOOP.replace("  # forward", f"\n        {MANY_OPS}"))
    assert (result.stdout + result.stderr).count(f"no step has ended in {MOST_OPS:,} ops") == 1
    assert result.returncode == 0 and "eager_step" not in runs_of(tmp_path / "L")


@pytest.mark.slow
@needs_tf2
def test_a_long_inference_gets_its_call(tmp_path):
    run(tmp_path, f"for _ in range(3): y = tf.tanh(x @ w)\n{MANY_OPS}")
    assert vz.summarize(vz.view(tmp_path / "L")).rows[0].params == 12


@needs_tf2
def test_a_stored_step_keeps_no_weight_alive(tmp_path):
    check = "import gc, weakref; seen = weakref.ref(w); del w, tape; gc.collect(); print(seen())"
    assert run(tmp_path, LOOP + check).stdout.splitlines()[-1] == "None"


def test_a_script_without_a_graph_is_told_what_would_give_it_one(tmp_path):
    (tmp_path / "s.py").write_text("import tensorflow.compat.v1 as tf")
    said = python("-m", "visualizable", "run", "s.py", cwd=tmp_path).stderr
    assert ("only if it computes with a variable" if TF2 else "none on this TensorFlow") in said
