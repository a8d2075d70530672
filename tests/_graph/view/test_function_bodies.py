"""Each function's body has the names and lines of its own trace, and the caller of each call."""

import gc
import json

import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.framework import function
from tensorflow.python.ops import control_flow_util

import visualizable as vz
from visualizable._commands.cli import main
from visualizable._graph.analysis.analysis import analysis_of
from visualizable._tools.page.page import json_of


@pytest.fixture(autouse=True)
def control_flow_as_functions(monkeypatch):
    monkeypatch.setattr(control_flow_util, "ENABLE_CONTROL_FLOW_V2", True)


def twins():
    """Return two functions with one name and the same ops."""

    def step(x):
        code = tf.tanh(x * 2.0)
        return code

    first = step

    def step(x):
        picture = tf.tanh(x * 3.0)
        return picture

    return first, step


def in_loop(step, x):
    return tf.while_loop(lambda turn, _: turn < 2, lambda turn, y: (turn + 1, step(y)), [0, x])[1]


def in_dataset(step, x):
    dataset = tf.data.Dataset.from_tensors(x).map(step)
    return tf.data.make_initializable_iterator(dataset).get_next()


KINDS = {
    "function": lambda step, x: tf.function(step)(x),
    "defun": lambda step, x: function.Defun(tf.float32)(step)(x),
    "cond": lambda step, x: tf.cond(tf.reduce_sum(x) > 0, lambda: step(x), lambda: x),
    "loop": in_loop,
    "dataset": in_dataset,
}
KINDS["nested"] = lambda step, x: in_loop(lambda y: KINDS["cond"](tf.function(step), y), x)
STATEMENTS = ["code = tf.tanh(x * 2.0)", "picture = tf.tanh(x * 3.0)"]


def laid_out(view, op_type):
    return [op for op in analysis_of(view).program.ops if op.type == op_type]


def codes(stack, count=2):
    return [frame.code for frame in stack[-count:]]


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_functions_of_one_name_keep_their_own_names_and_lines(x, kind):
    with vz.record():
        for step in twins():
            x = KINDS[kind](step, x)
    gc.collect()  # The `tf.function`s are gone.
    view = vz.view(x)
    ops = laid_out(view, "Tanh")
    assert [op.name.rpartition("/")[2] for op in ops] == ["code", "picture"]
    assert [view.where(op.name).code for op in ops] == STATEMENTS


@pytest.mark.slow
@pytest.mark.parametrize("is_recorded", [True, False])
@pytest.mark.parametrize("kind", ["function", "cond", "loop", "nested"])
def test_a_gradients_functions_lead_to_the_forward_statement(x, kind, is_recorded):
    with vz.record():
        y = x
        for step in twins():
            y = KINDS[kind](step, y)
        if is_recorded:
            tf.gradients(y, x)
    if not is_recorded:
        tf.gradients(y, x)
    view = vz.view(y)
    forward, backward = laid_out(view, "Tanh"), laid_out(view, "TanhGrad")[::-1]
    assert [op.name.rpartition("/")[2] for op in forward] == ["code", "picture"]
    stacks = [view.where(op.name).stack for op in forward]
    assert [stack[-1].code for stack in stacks] == STATEMENTS
    assert [view.where(op.name).stack for op in backward] == stacks
    assert [analysis_of(view).stack_of(op) for op in backward] == stacks


def test_a_function_that_an_earlier_block_traced_is_named(x):
    step = tf.function(twins()[0])
    with tf.Graph().as_default(), vz.record():
        concrete = step.get_concrete_function(tf.TensorSpec([2, 4]))
    later = concrete(x)
    stack = vz.view(later).where("step/code").stack
    assert codes(stack) == ["later = concrete(x)", STATEMENTS[0]]


def test_an_unrecorded_function_takes_no_names_from_a_recorded_one(x):
    first, second = map(tf.function, twins())
    x = first(x)
    with vz.record():
        x = second(x)
    view = vz.view(x)
    ops = laid_out(view, "Tanh")
    assert [op.node.name for op in ops] == ["Tanh", "step/picture"]
    assert [view.where(op.name).code for op in ops] == STATEMENTS


def called_twice(x, wrap=tf.function):
    step = wrap(twins()[0])

    @tf.function(autograph=False)
    def pair(x):
        left = step(x)
        right = step(left)
        return right

    early = pair(x)
    late = pair(early)
    return late


CALLERS = [
    [outer, inner, STATEMENTS[0]]
    for outer in ("early = pair(x)", "late = pair(early)")
    for inner in ("left = step(x)", "right = step(left)")
]


@pytest.mark.parametrize("wrap", [tf.function, function.Defun(tf.float32)])
def test_each_call_shows_its_own_caller(x, wrap, tmp_path):
    with vz.record():
        called_twice(x, wrap)
    vz.view(x).write(tmp_path)
    for view in (vz.view(x), vz.view(tmp_path)):
        ops, analysis = laid_out(view, "Tanh"), analysis_of(view)
        assert [codes(view.where(op.name).stack, 3) for op in ops] == CALLERS
        assert codes(view.where("step/code").stack, 3) == CALLERS[0]
        page = json.loads(json_of(vz.explore(view), True))
        rows = [page["stacks"][page["columns"]["source"][op.position]][0] for op in ops]
        assert [codes(analysis.facts.stack(row)) for row in rows] == [two[:2] for two in CALLERS]
        table = [row.source for row in vz.summarize(view).rows if row.type == "step"]
        lines = [view.where(op.name).stack[-2].line for op in ops]
        assert [int(source.rpartition(":")[2]) for source in table] == lines


def test_each_call_shows_its_own_caller_without_a_record(x):
    kept = []
    view = vz.view(called_twice(x, lambda step: kept.append(tf.function(step)) or kept[0]))
    stacks = [view.where(op.name).stack for op in laid_out(view, "Tanh")]
    assert [codes(stack, 3) for stack in stacks] == CALLERS


def test_a_name_from_an_error_shows_its_caller(x, tmp_path, capsys):
    with vz.record():
        late = called_twice(x)
    view = vz.view(late)
    inner = laid_out(view, "Tanh")[-1].body.caller.node.live
    assert codes(view.where(f"{{{{node {late.op.name}/{inner}/Tanh}}}}").stack, 3) == CALLERS[-1]
    view.write(tmp_path)
    main(["where", str(tmp_path), "step/code"])
    assert capsys.readouterr().out.count(STATEMENTS[0]) == 4
