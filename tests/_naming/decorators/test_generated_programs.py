"""Only names change, for model functions put together at random."""

import warnings

import pytest
import tensorflow.compat.v1 as tf
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import graphcheck
from support.helpers import built, decorate_everything, keys, load, op_names

import visualizable as vz

# Several are also the names of functions, scopes, keys and TensorFlow's own ops.
TARGETS = st.sampled_from(["x", "h", "w", "add", "Abs", "f0", "s", "_p", "σ", "box.w", "d['w']"])
VALUES = st.sampled_from(
    [
        "tf.abs(x)",
        "x + 1.0",
        "-x * x",
        "x[:]",
        "tf.add(x, x, name='h')",
        "tf.add_n([x])",
        "tf.nn.dropout(x, rate=0.5)",
        "x + tf.get_variable('w', [])",
        "x + tf.Variable(1.0)",
        "tf.abs(x) if d else tf.exp(x)",
        "[tf.abs(x) for _ in range(2)][1]",
        "(lambda t: t * 2.0)(x)",
        "helper(x)",
        "callee(x)",
        "Cell()(x)",
        "tf.gradients(tf.square(x), x)[0]",
    ]
)
BLOCKS = st.sampled_from(
    [
        "for _ in range(2):",
        "if x is not None:",
        "with tf.name_scope('s'):",
        "with tf.name_scope('f0'):",
        "with tf.variable_scope('s'):",
        "with tf.name_scope(None):",
        "with tf.control_dependencies([x]):",
    ]
)
SIMPLE = st.one_of(
    st.builds("{0} = {1}; x = {0}".format, TARGETS, VALUES),
    st.builds("x += {}".format, VALUES),
    st.builds("{}, x = {}, {}".format, TARGETS, VALUES, VALUES),
    st.builds("{} = tf.Variable(2.0)".format, TARGETS.filter(lambda target: target != "x")),
).map(lambda line: [line])
STATEMENTS = st.recursive(
    SIMPLE,
    lambda inner: st.builds(
        lambda head, body: [head] + ["    " + line for lines in body for line in lines],
        BLOCKS,
        st.lists(inner, min_size=1, max_size=3),
    ),
    max_leaves=5,
)
BODIES = st.lists(STATEMENTS, min_size=1, max_size=4).map(lambda parts: sum(parts, []))

PRELUDE = """
from tensorflow.compat.v1.nn import softsign as helper

class Cell:
    def __call__(self, x):
        h = tf.tanh(x)
        return h
"""


def program(bodies):
    lines, callee = [PRELUDE], "helper"
    for index, body in enumerate(bodies):
        # The functions' own names are targets too, so they call each other by other names.
        head = [f"callee, box, d = globals()['{callee}'], Cell(), {{}}"]
        lines += [f"def f{index}(x):", *("    " + line for line in [*head, *body, "return x"])]
        callee = f"f{index}"
    return "\n".join([*lines, f"ENTRY = '{callee}'"])


@pytest.mark.slow
@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(BODIES, min_size=1, max_size=2))
def test_only_names_change(tmp_path_factory, bodies):
    module = load(tmp_path_factory.mktemp("program"), program(bodies))

    def build():
        tf.set_random_seed(1)
        with tf.variable_scope(tf.get_variable_scope(), reuse=tf.AUTO_REUSE):
            getattr(module, module.ENTRY)(tf.placeholder(tf.float32, [2]))

    plain = built(build)
    with vz.record(module):
        recorded = built(build)
    view = vz.view(recorded)
    assert op_names(recorded) == op_names(plain)
    assert graphcheck.differences(plain.as_graph_def(), view.graph_def) == []
    assert len({node.name for node in view.graph_def.node}) == len(op_names(plain))

    decorate_everything([module], variables=False)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", vz.VisualizableWarning)
        named = built(build)
    reported = [str(one.message) for one in caught if one.category is vz.VisualizableWarning]

    assert graphcheck.differences(plain.as_graph_def(), named.as_graph_def()) == []
    assert [vz.original_name(op) for op in named.get_operations()] == op_names(plain)
    lost = [(old, new) for old, new in zip(keys(plain), keys(named)) if old != new]
    assert len(reported) == len(lost)
    assert all(f"{old!r} became {new!r}" in text for (old, new), text in zip(lost, reported))
