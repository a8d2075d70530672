"""Decorated code gives the very GraphDef that writing every name by hand gives."""

import pytest
import tensorflow.compat.v1 as tf
from support.helpers import built, load, op_names

from visualizable import vfun


@pytest.mark.parametrize("use_resource", [False, True])
def test_the_founding_case(use_resource):
    @vfun
    def make():
        a = tf.Variable(1.0, use_resource=use_resource)
        b = tf.Variable(2.0, use_resource=use_resource)
        return a, b

    @vfun
    def combine(a, b):
        total = tf.add(a, b)
        factor = tf.constant(3.0)
        product = total * factor
        return product

    def by_hand():
        with tf.name_scope("make"):
            a = tf.Variable(1.0, use_resource=use_resource, name="a")
            b = tf.Variable(2.0, use_resource=use_resource, name="b")
        with tf.name_scope("combine"):
            total = tf.add(a, b, name="total")
            factor = tf.constant(3.0, name="factor")
            tf.multiply(total, factor, name="product")

    assert built(lambda: combine(*make())).as_graph_def() == built(by_hand).as_graph_def()


CALLS = """
tf.abs(x)
tf.add(x, x)
tf.add(x, 1.0)
tf.add(v, v)
tf.add_n([x, x])
tf.argmax(x, 1)
tf.argsort(x)
tf.assign(v, x)
tf.boolean_mask(x, [True, False])
tf.broadcast_to(x, [3, 2, 4])
tf.cast(x, tf.int32)
tf.ceil(x)
tf.check_numerics(x, "bad")
tf.clip_by_norm(x, 1.0)
tf.clip_by_value(x, 0.0, 1.0)
tf.concat([x, x], 0)
tf.cond(b[0, 0], lambda: x + 1, lambda: x - 1)
tf.constant([1.0, 2.0])
tf.convert_to_tensor([1.0])
tf.cos(x)
tf.cumsum(x)
tf.einsum("ij,kj->ik", x, x)
tf.equal(x, x)
tf.exp(x)
tf.expand_dims(x, 0)
tf.eye(3)
tf.fill([2], 1.0)
tf.floor(x)
tf.gather(x, i)
tf.gather(v, i)
tf.gather_nd(x, [[0, 1]])
tf.gradients(x * x, x)
tf.greater(x, 0.0)
tf.group(x.op, b.op)
tf.identity(x)
tf.identity(v)
tf.image.resize_bilinear(image, [4, 4])
tf.less_equal(x, x)
tf.linalg.band_part(x, 0, 1)
tf.linspace(0.0, 1.0, 5)
tf.log(x)
tf.logical_and(b, b)
tf.logical_not(b)
tf.map_fn(lambda row: row * 2, x)
tf.matmul(x, x, transpose_b=True)
tf.matmul(x, v, transpose_b=True)
tf.maximum(x, 0.0)
tf.minimum(x, x)
tf.multiply(x, 2.0)
tf.negative(x)
tf.no_op()
tf.nn.avg_pool(image, [1, 2, 2, 1], [1, 2, 2, 1], "SAME")
tf.nn.batch_normalization(x, x, x, None, None, 1e-3)
tf.nn.bias_add(x, [1.0] * 4)
tf.nn.conv2d(image, tf.ones([3, 3, 3, 2]), [1, 1, 1, 1], "SAME")
tf.nn.depthwise_conv2d(image, tf.ones([3, 3, 3, 2]), [1, 1, 1, 1], "SAME")
tf.nn.dropout(x, rate=0.5, seed=1)
tf.nn.elu(x)
tf.nn.embedding_lookup(v, i)
tf.nn.l2_loss(x)
tf.nn.l2_normalize(x, 1)
tf.nn.leaky_relu(x)
tf.nn.log_softmax(x)
tf.nn.max_pool(image, [1, 2, 2, 1], [1, 2, 2, 1], "SAME")
tf.nn.moments(x, [0])
tf.nn.relu(x)
tf.nn.relu6(x)
tf.nn.sigmoid_cross_entropy_with_logits(labels=x, logits=x)
tf.nn.softmax(x)
tf.nn.softmax(image, axis=1)
tf.nn.softmax_cross_entropy_with_logits_v2(labels=x, logits=x)
tf.nn.softplus(x)
tf.nn.sparse_softmax_cross_entropy_with_logits(labels=i, logits=x)
tf.nn.top_k(x, 2)
tf.nn.xw_plus_b(x, tf.ones([4, 2]), tf.ones([2]))
tf.norm(x)
tf.one_hot(i, 4)
tf.ones([2])
tf.ones_like(x)
tf.pad(x, [[1, 1], [0, 0]])
tf.placeholder(tf.float32, [1])
tf.placeholder_with_default(x, [2, 4])
tf.pow(x, 2.0)
tf.random_normal([2], seed=1)
tf.random_uniform([2], seed=1)
tf.range(5)
tf.rank(x)
tf.reduce_all(b)
tf.reduce_logsumexp(x)
tf.reduce_max(x, 1)
tf.reduce_mean(x)
tf.reduce_sum(x, 1, keepdims=True)
tf.reshape(x, [-1])
tf.reverse(x, [0])
tf.rsqrt(x)
tf.sequence_mask(i, 3)
tf.shape(x)
tf.sigmoid(x)
tf.size(x)
tf.slice(x, [0, 0], [1, 1])
tf.split(x, 2)
tf.sqrt(x)
tf.square(x)
tf.squared_difference(x, x)
tf.squeeze(image)
tf.stack([x, x])
tf.stop_gradient(x)
tf.subtract(x, 1.0)
tf.tanh(x)
tf.tensordot(x, x, [[1], [1]])
tf.tile(x, [1, 2])
tf.train.exponential_decay(0.1, i[0], 10, 0.5)
tf.train.polynomial_decay(0.1, i[0], 10)
tf.train.GradientDescentOptimizer(0.1).minimize(v * 2)
tf.transpose(x)
tf.truediv(i, i)
tf.truncated_normal([2], seed=1)
tf.unstack(x)
tf.Variable(x)
tf.Variable(lambda: tf.zeros([2]), use_resource=True)
tf.where(b, x, x)
tf.while_loop(lambda n: n < 3, lambda n: n + 1, [i[0]])
tf.zeros([2])
tf.zeros([2000])
tf.zeros_like(x)
""".strip().splitlines()

# The operator, and the op function that takes a name and makes the same ops.
OPERATORS = {
    "x + x": "tf.raw_ops.AddV2(x=x, y=x, name='y')",
    "x + 1.0": "tf.raw_ops.AddV2(x=x, y=1.0, name='y')",
    "1.0 + x": "tf.raw_ops.AddV2(x=1.0, y=x, name='y')",
    "x - x": "tf.subtract(x, x, name='y')",
    "2.0 - x": "tf.subtract(2.0, x, name='y')",
    "x * x": "tf.multiply(x, x, name='y')",
    "x * 2.0": "tf.raw_ops.Mul(x=x, y=2.0, name='y')",
    "x / x": "tf.truediv(x, x, name='y')",
    "i / i": "tf.truediv(i, i, name='y')",
    "i // i": "tf.floordiv(i, i, name='y')",
    "i % i": "tf.floormod(i, i, name='y')",
    "x ** x": "tf.pow(x, x, name='y')",
    "x @ tf.transpose(x)": "tf.matmul(x, tf.transpose(x), name='y')",
    "-x": "tf.negative(x, name='y')",
    "abs(x)": "tf.abs(x, name='y')",
    "~b": "tf.logical_not(b, name='y')",
    "b & b": "tf.logical_and(b, b, name='y')",
    "b | b": "tf.logical_or(b, b, name='y')",
    "x > x": "tf.greater(x, x, name='y')",
    "x >= 0.0": "tf.greater_equal(x, 0.0, name='y')",
    "x < x": "tf.less(x, x, name='y')",
    "x <= x": "tf.less_equal(x, x, name='y')",
    "v * x": "tf.multiply(v.value(), x, name='y')",
    "-v": "tf.negative(v.value(), name='y')",
    "tf.divide(x, x)": "tf.truediv(x, x, name='y')",
}

TEMPLATE = """
def inputs():
    return (
        tf.placeholder(tf.float32, [2, 4]),
        tf.placeholder(tf.int32, [2]),
        tf.placeholder(tf.bool, [2, 4]),
        tf.placeholder(tf.float32, [1, 8, 8, 3]),
        tf.get_variable("v", initializer=tf.ones([2, 4])),
    )

@vfun
def f(x, i, b, image, v):
    y = {decorated}

def by_hand(x, i, b, image, v):
    with tf.name_scope("f"):
        y = {by_hand}
"""


def nodes(function, inputs):
    """Each trace of a branch or body gets a new number, so references to them are left out."""
    graph_def = built(lambda: function(*inputs())).as_graph_def()
    for node in graph_def.node:
        for key in [key for key, value in node.attr.items() if value.HasField("func")]:
            del node.attr[key]
    return list(graph_def.node)


def assert_same_graph(folder, decorated, by_hand):
    module = load(folder, TEMPLATE.format(decorated=decorated, by_hand=by_hand))
    got, wanted = nodes(module.f, module.inputs), nodes(module.by_hand, module.inputs)
    assert [node.name for node in got] == [node.name for node in wanted]
    assert got == wanted


@pytest.mark.parametrize("call", CALLS)
def test_call(call, tmp_path):
    by_hand = call[:-1] + ("name='y')" if call.endswith("()") else ", name='y')")
    assert_same_graph(tmp_path, call, by_hand)


@pytest.mark.parametrize("operator", OPERATORS)
def test_operator(operator, tmp_path):
    assert_same_graph(tmp_path, operator, OPERATORS[operator])


@pytest.mark.parametrize(
    "code", ["x[0]", "x[:, 1:]", "x[None, ...]", "x[i[0]]", "v[0]", "b ^ b", "tf.assign_add(v, x)"]
)
def test_what_cannot_be_named_by_hand(code, tmp_path):
    module = load(tmp_path, TEMPLATE.format(decorated=code + "; return y", by_hand="0"))
    with tf.Graph().as_default() as graph:
        module.f(*module.inputs())
    assert op_names(graph)[-1] == "f/y" or op_names(graph)[-2] == "f/y"


def test_no_op_is_added_where_a_name_would_add_one(x):
    @vfun
    def f():
        y = tf.add_n([x])
        return y

    assert f() is x
    assert op_names() == ["input"]
