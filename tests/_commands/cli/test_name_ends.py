"""`where` finds an op by the end of its name, which is often its Python variable."""

import pytest
import tensorflow.compat.v1 as tf

import visualizable as vz
from visualizable._commands.cli import main


def residual(x):
    u = tf.tanh(x)
    u_x = tf.gradients(u, x)[0]
    u_xx = tf.sin(u_x)
    u_xx = tf.cos(u_xx)
    low, high = tf.split(u_xx, 2)
    return low * high


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    folder = tmp_path_factory.mktemp("log")
    with tf.Graph().as_default() as graph, vz.record():
        residual(tf.placeholder(tf.float32, [4]))
    vz.view(graph).write(folder)
    return folder


@pytest.mark.parametrize(
    "name, statements",
    [
        ("u", ["u = tf.tanh(x)"]),
        ("u_xx:0", ["u_xx = tf.sin(u_x)", "u_xx = tf.cos(u_xx)"]),
        ("u_x", ["u_x = tf.gradients(u, x)[0]", "u = tf.tanh(x)"]),
        ("low", ["low, high = tf.split(u_xx, 2)"]),
    ],
)
def test_the_command(log, capsys, name, statements):
    assert main(["where", str(log), name]) == 0
    assert [
        line.strip() for line in capsys.readouterr().out.splitlines() if " = " in line
    ] == statements


@pytest.mark.parametrize("text", ["xx", "{{node u_xx}}"])
def test_half_a_word_or_an_errors_node_is_no_such_end(log, capsys, text):
    assert main(["where", str(log), text]) == 1
    assert "no op is named" in capsys.readouterr().err


def test_a_view_takes_an_end_that_only_one_op_has(log):
    assert vz.view(log).where("u").code == "u = tf.tanh(x)"
    with pytest.raises(vz.VisualizableError, match="any of 2 ops, such as .*residual/u_xx"):
        vz.view(log).where("u_xx")
