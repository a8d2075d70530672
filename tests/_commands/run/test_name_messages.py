"""`run` lists the statements that act on a name which the decorators changed."""

import tensorflow.compat.v1 as tf
from support.helpers import needs_tf2
from support.messages import listening, said
from support.processes import ROOT, python

from visualizable import original_name, vfun


@vfun
def net():
    w = tf.Variable(1.0)
    chosen = tf.Variable(1.0, name="mine")
    loss = w * chosen
    return w, chosen, loss


def listed(messages, capsys):
    messages.list_name_reads()
    return said(capsys, __file__)[1:]


def test_each_statement_is_listed_once_with_both_names(graph, capsys):
    with listening() as messages:
        w, chosen, loss = net()
        lines = []
        for _ in range(2):
            scopes = [thing.name.split("/")[0] for thing in (w, chosen, loss, loss.op)]
            lines += listed(messages, capsys)
    assert lines == [
        '  HERE: scopes = [thing.name.split("/")[0] for thing in (w, chosen, loss, loss.op)]',
        "    Variable:0 is now net/w:0, mul:0 is now net/loss:0, mul is now net/loss",
    ]


def test_printing_looking_up_and_unchanged_names_are_left_out(graph, capsys):
    with listening() as messages:
        w, chosen, loss = net()
        print(loss.name)
        assert graph.get_tensor_by_name(loss.name) is loss
        assert chosen.name == "mine:0" and original_name(w) == "Variable:0"
        tf.train.AdamOptimizer().minimize(loss)
        tf.train.Saver()
        assert listed(messages, capsys) == []


def test_the_program_gets_ordinary_strings(graph):
    with listening():
        assert {type(thing.name) for thing in net()} == {str}


def test_a_statement_without_source_is_listed(graph, capsys):
    with listening() as messages:
        exec(compile("print(loss.name)", "<typed>", "exec"), {"loss": net()[2]})
        assert listed(messages, capsys) == ["  <typed>:1", "    mul:0 is now net/loss:0"]


@needs_tf2
def test_converted_code_has_its_own_line(capsys):
    @tf.function
    @vfun
    def step(x):
        y = x * 2
        print(y.name)
        return y + len(y.name)

    with listening():
        step(tf.ones([]))
    assert said(capsys, __file__)[1:] == [
        "  HERE: return y + len(y.name)",
        "    mul:0 is now step/y:0",
    ]


def test_the_example_as_the_changelog_runs_it(tmp_path):
    example = ROOT / "examples" / "gan_by_name.py"
    result = python("-m", "visualizable", "run", "--steps", "1", example, cwd=tmp_path)
    before, _, after = result.stderr.partition("stopped after 1 step")
    assert 'if "d_" in v.name]\n    Variable:0 is now build_model/spread:0\n' in before and after


def test_a_script_that_fails_on_a_name_has_it_listed(tmp_path):
    (tmp_path / "load.py").write_text(
        "import tensorflow.compat.v1 as tf, visualizable as vz\n"
        "tf.disable_v2_behavior()\n"
        "@vz.vfun\n"
        "def net():\n"
        "    w = tf.Variable(0.0)\n"
        "    return {'Variable:0': 1}[w.name]\n"
        "net()\n"
    )
    result = python("-m", "visualizable", "run", "load.py", cwd=tmp_path, check=False)
    assert result.returncode == 1
    assert "  load.py:6: return {" in result.stderr.partition("KeyError")[2]
