"""Each formula, against a count that is worked out without it."""

import itertools
import re

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import TF2, control_flow_v2, needs_tf2

import visualizable as vz
from visualizable._graph.analysis.costs.formulas import FORMULAS
from visualizable._tensorflow.protos import op_defs

raw = tf.raw_ops


def of(*shape, dtype=tf.float32):
    return tf.placeholder(dtype, shape)


def root(target, *args, **options):
    return vz.summarize(target, *args, compute_flops=True, **options).rows[0]


def multiply_adds(operation, *shapes):
    """On inputs of ones, a sum of products gives the number of its products."""
    with tf.Graph().as_default(), tf.Session() as session:
        return int(session.run(tf.reduce_sum(operation(*map(tf.ones, shapes)))))


def conv(x, w):
    return tf.nn.conv2d(x, w, [1, 2, 1, 1], "VALID")


def conv3d(x, w):
    return tf.nn.conv3d(x, w, [1, 1, 2, 1, 1], "VALID")


def depthwise(x, w):
    return tf.nn.depthwise_conv2d_native(x, w, [1, 2, 2, 1], "VALID")


def gradient(operation, position):
    def backward(*operands):
        result = operation(*operands)
        return tf.gradients(result, operands[position], tf.ones(result.shape))[0]

    return backward


def einsum(equation):
    return lambda *operands: raw.Einsum(inputs=operands, equation=equation)


def sparse_matmul(w):
    left = tf.SparseTensor([[0, 1], [1, 0], [1, 2]], tf.ones([3]), [2, 3])
    return tf.sparse.sparse_dense_matmul(left, w)


CONVOLUTIONS = {
    conv: [(2, 9, 8, 3), (3, 2, 3, 5)],
    conv3d: [(2, 4, 7, 5, 3), (2, 3, 2, 3, 4)],
    depthwise: [(2, 9, 7, 3), (3, 3, 3, 2)],
}
PRODUCTS = [
    (tf.matmul, (3, 5), (5, 7)),
    (lambda a, b: tf.matmul(a, b, transpose_a=True, transpose_b=True), (5, 3), (7, 5)),
    (lambda a, b: tf.matmul(a, b, a_is_sparse=True), (3, 5), (5, 7)),
    (lambda a, b: tf.matmul(a, b, adjoint_a=True), (2, 32, 8), (2, 32, 16)),
    (lambda a, b: raw.BatchMatMul(x=a, y=b, adj_y=True), (2, 3, 5), (2, 7, 5)),
    (tf.matmul, (4, 1, 3, 5), (6, 5, 7)),
    (lambda a, b: tf.tensordot(a, b, 2), (2, 3, 4), (3, 4, 5)),
    (lambda a, b: tf.einsum("bqhd,bkhd->bhqk", a, b), (2, 3, 4, 5), (2, 6, 4, 5)),
    (lambda x, w: tf.nn.conv1d(x, w, 2, "VALID"), (2, 11, 3), (3, 3, 4)),
    (lambda x, w: tf.nn.conv2d(x, w, 1, "VALID", dilations=2), (1, 9, 9, 2), (3, 3, 2, 4)),
    (
        lambda x, w: tf.nn.conv2d_transpose(x, w, [1, 7, 7, 4], 2, "VALID"),
        (1, 3, 3, 2),
        (3, 3, 4, 2),
    ),
    (sparse_matmul, (3, 4)),
    *((operation, *shapes) for operation, shapes in CONVOLUTIONS.items()),
    *((gradient(op, i), *shapes) for op, shapes in CONVOLUTIONS.items() for i in (0, 1)),
]
if TF2:
    PRODUCTS += [
        (einsum("...ij,jk->...ik"), (2, 3, 4, 5), (5, 6)),
        (lambda a, b: raw.BatchMatMulV3(x=a, y=b, Tout=tf.float32), (2, 3, 5), (2, 5, 7)),
        (lambda x, w: tf.nn.conv2d(x, w, 1, "VALID"), (1, 5, 5, 6), (3, 3, 2, 9)),  # in groups
    ]


@pytest.mark.slow
@pytest.mark.parametrize("case", PRODUCTS)
def test_sums_of_products(graph, case):
    operation, *shapes = case
    assert root(operation(*(of(*shape) for shape in shapes))).flops == 2 * multiply_adds(
        operation, *shapes
    )


def test_the_cases_that_tensorflow_counts_wrongly(graph):
    assert root(tf.matmul(of(2, 32, 16), of(2, 32, 16), adjoint_a=True)).flops == 32_768
    grads = tf.nn.conv2d_backprop_input(
        [1, 16, 16, 3], of(3, 3, 3, 16), of(1, 14, 14, 16), [1] * 4, "VALID"
    )
    assert root(grads).flops == 169_344


def image(*more):
    return of(2, *more, 6, 6, 3)


def small(*more):
    return of(2, *more, 3, 3, 3)


POOL = {"ksize": [1, 2, 2, 1], "strides": [1, 2, 2, 1], "padding": "VALID"}
POOL3 = {"ksize": [1, 1, 2, 2, 1], "strides": [1, 1, 2, 2, 1], "padding": "VALID"}
STRIDED = {"strides": [1, 2, 2, 1], "padding": "VALID"}


def norm(kind, training):
    stats = [of(0), of(0)] if training else [of(3), of(3)]
    return kind(
        x=image(), scale=of(3), offset=of(3), mean=stats[0], variance=stats[1], is_training=training
    )[0]


def norm_gradient(kind, training):
    spaces = ["reserve_space_1", "reserve_space_2"] + ["reserve_space_3"] * ("V3" in kind.__name__)
    given = {name: of(3) for name in ["scale", *spaces]}
    return kind(y_backprop=image(), x=image(), is_training=training, **given)[0]


def written(kind, **operands):
    is_resource = "Resource" in kind or "VariableOp" in kind

    def variable():
        one = tf.Variable(tf.zeros([4, 5]), use_resource=is_resource)
        return one.handle if is_resource else one._ref()

    return getattr(raw, kind)(**{k: variable() if v is None else v for k, v in operands.items()})


def ids(count):
    return of(count, dtype=tf.int32)


ADAM = dict.fromkeys(["beta1_power", "beta2_power", "lr", "beta1", "beta2", "epsilon"], 0.5)
# An image has 216 numbers and a small one 54. The others have 4 x 5 = 20.
BY_HAND = [
    ("AvgPool MaxPool", lambda op: op(**{"value" if "Avg" in op.__name__ else "input": image()}, **POOL), 54 * 4),
    ("MaxPoolV2 MaxPoolWithArgmax", lambda op: op(input=image(), **POOL), 54 * 4),
    ("AvgPool3D MaxPool3D", lambda op: op(input=image(1), **POOL3), 54 * 4),
    ("AvgPoolGrad", lambda op: op(orig_input_shape=[2, 6, 6, 3], grad=small(), **POOL), 54 * 4),
    ("AvgPool3DGrad", lambda op: op(orig_input_shape=[2, 1, 6, 6, 3], grad=small(1), **POOL3), 54 * 4),
    ("MaxPoolGrad MaxPoolGradV2", lambda op: op(orig_input=image(), orig_output=small(), grad=small(), **POOL), 54 * 4),
    ("MaxPool3DGrad", lambda op: op(orig_input=image(1), orig_output=small(1), grad=small(1), **POOL3), 54 * 4),
    ("MaxPoolGradWithArgmax", lambda op: op(input=image(), grad=small(), argmax=tf.zeros([2, 3, 3, 3], tf.int64), **POOL), 54 * 4),
    ("Dilation2D", lambda op: op(input=image(), filter=of(2, 2, 3), rates=[1] * 4, **STRIDED), 54 * 4 * 2),
    ("Conv", lambda op: op(input=image(), filter=of(2, 2, 3, 3), **STRIDED), 54 * 12 * 2),
    ("Conv2DBackpropInputV2", lambda op: op(input=image(), filter=of(2, 2, 3, 3), out_backprop=small(), **STRIDED), 54 * 12 * 2),
    ("Conv2DBackpropFilterV2", lambda op: op(input=image(), filter=of(2, 2, 3, 3), out_backprop=small(), **STRIDED), 54 * 12 * 2),
    ("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", lambda op: norm(op, False), 216 * 2),
    ("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", lambda op: norm(op, True), 216 * (1 + 3 + 2)),
    ("FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3", lambda op: norm_gradient(op, False), 216 * (1 + 3 + 1)),
    ("FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3", lambda op: norm_gradient(op, True), 216 * (1 + 3 + 5)),
    ("LRN", lambda op: op(input=image(), depth_radius=1), 216 * (3 * 2 + 3)),
    ("LRNGrad", lambda op: op(input_grads=image(), input_image=image(), output_image=image(), depth_radius=1), 216 * (3 * 5 + 6)),
    ("Sum Prod Max Min", lambda op: op(input=of(4, 5), axis=1), 4 * 4),
    ("ArgMax ArgMin", lambda op: op(input=of(4, 5), dimension=0), 5 * 3),
    ("Mean", lambda op: op(input=of(4, 5), axis=1), 4 * (4 + 1)),
    ("EuclideanNorm", lambda op: op(input=of(4, 5), axis=1), 4 * (5 + 4 + 1)),
    ("L2Loss", lambda op: op(t=of(4, 5)), 20 + 19 + 1),
    ("BiasAddGrad", lambda op: op(out_backprop=of(4, 5)), 5 * 3),
    ("BiasAdd BiasAddV1", lambda op: op(value=of(4, 5), bias=of(5)), 20),
    ("Cumsum Cumprod", lambda op: op(x=of(4, 5), axis=0), 20),
    ("SegmentSum SegmentMax SegmentMin SegmentMean SegmentProd", lambda op: op(data=of(4, 5), segment_ids=ids(4)), 20),
    ("UnsortedSegmentSum UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd", lambda op: op(data=of(4, 5), segment_ids=ids(4), num_segments=2), 20),
    ("SparseSegmentSumWithNumSegments SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments", lambda op: op(data=of(4, 5), indices=ids(7), segment_ids=ids(7), num_segments=2), 7 * 5),
    ("SparseSegmentSumGrad SparseSegmentMeanGrad SparseSegmentSqrtNGrad", lambda op: op(grad=of(4, 5), indices=ids(7), segment_ids=ids(7), output_dim0=9), 7 * 5),
    ("SparseSegmentSumGradV2 SparseSegmentMeanGradV2 SparseSegmentSqrtNGradV2", lambda op: op(grad=of(4, 5), indices=ids(7), segment_ids=ids(7), dense_output_dim0=9), 7 * 5),
    ("SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN", lambda op: op(data=of(4, 5), indices=ids(7), segment_ids=ids(7)), 7 * 5),
    ("InTopK InTopKV2", lambda op: op(predictions=of(4, 5), targets=ids(4), k=2), 20),
    ("Softmax LogSoftmax", lambda op: op(logits=of(4, 5)), 20 * 5),
    ("SparseSoftmaxCrossEntropyWithLogits", lambda op: op(features=of(4, 5), labels=ids(4))[0], 20 * 6),
    ("SoftmaxCrossEntropyWithLogits", lambda op: op(features=of(4, 5), labels=of(4, 5))[0], 20 * 8),
    ("AddN", lambda op: op(inputs=[of(4, 5)] * 3), 20 * 2),
    ("AccumulateNV2", lambda op: op(inputs=[of(4, 5)] * 3, shape=[4, 5]), 20 * 2),
    ("SquaredDifference", lambda op: op(x=of(4, 1), y=of(5)), 20 * 2),
    ("ClipByValue", lambda op: op(t=of(4, 5), clip_value_min=0.0, clip_value_max=1.0), 20 * 2),
    ("SqrtGrad", lambda op: op(y=of(4, 5), dy=of(4, 5)), 20 * 2),  # dy * 0.5 / y
    ("SigmoidGrad TanhGrad ReciprocalGrad InvGrad", lambda op: op(y=of(4, 5), dy=of(4, 5)), 20 * 3),
    ("RsqrtGrad", lambda op: op(y=of(4, 5), dy=of(4, 5)), 20 * 4),  # dy * -0.5 * y * y * y
    ("ResizeBilinear", lambda op: op(images=small(), size=[6, 6]), 216 * 3 * 3),  # three lerps
    ("ResizeBilinearGrad", lambda op: op(grads=image(), original_image=small()), 216 * (6 + 4)),
    ("ResizeNearestNeighborGrad", lambda op: op(grads=image(), size=[3, 3]), 216),
    ("TensorScatterAdd TensorScatterSub TensorScatterMin TensorScatterMax", lambda op: op(tensor=of(4, 5), indices=[[0]], updates=of(1, 5)), 5),
    ("AssignAdd AssignSub", lambda op: written(op.__name__, ref=None, value=of(4, 5)), 20),
    ("AssignAddVariableOp AssignSubVariableOp", lambda op: written(op.__name__, resource=None, value=of(4, 5)), 20),
    ("ScatterAdd ScatterSub ScatterMul ScatterDiv ScatterMin ScatterMax", lambda op: written(op.__name__, ref=None, indices=ids(2), updates=of(2, 5)), 10),
    ("ScatterNdNonAliasingAdd", lambda op: op(input=of(4, 5), indices=[[0]], updates=of(1, 5)), 5),
    ("ScatterNdAdd ScatterNdSub ScatterNdMin ScatterNdMax ResourceScatterNdAdd ResourceScatterNdSub ResourceScatterNdMin ResourceScatterNdMax", lambda op: written(op.__name__, ref=None, indices=[[0]], updates=of(1, 5)), 5),
    ("ResourceScatterAdd ResourceScatterSub ResourceScatterMul ResourceScatterDiv ResourceScatterMin ResourceScatterMax", lambda op: written(op.__name__, resource=None, indices=ids(2), updates=of(2, 5)), 10),
    ("ApplyGradientDescent ResourceApplyGradientDescent", lambda op: written(op.__name__, var=None, alpha=0.1, delta=of(4, 5)), 20 * 2),
    ("ApplyMomentum ResourceApplyMomentum ResourceApplyKerasMomentum", lambda op: written(op.__name__, var=None, accum=None, lr=0.1, grad=of(4, 5), momentum=0.9), 20 * 4),
    ("ApplyAdagrad ResourceApplyAdagrad", lambda op: written(op.__name__, var=None, accum=None, lr=0.1, grad=of(4, 5)), 20 * (2 + 4)),
    ("ApplyRMSProp ResourceApplyRMSProp", lambda op: written(op.__name__, var=None, ms=None, mom=None, lr=0.1, rho=0.9, momentum=0.9, epsilon=0.1, grad=of(4, 5)), 20 * (4 + 6 + 1)),
    ("ApplyAdam ResourceApplyAdam", lambda op: written(op.__name__, var=None, m=None, v=None, grad=of(4, 5), **ADAM), 20 * (3 + 4 + 5)),
]  # fmt: skip
CASES = [(kind, *rest) for kinds, *rest in BY_HAND for kind in kinds.split() if hasattr(raw, kind)]


class Named:
    def __init__(self, kind):
        self.__name__ = kind

    def __call__(self, **operands):
        return getattr(raw, self.__name__)(**operands)


@pytest.mark.slow
@pytest.mark.parametrize("kind, build, expected", CASES, ids=[case[0] for case in CASES])
def test_counts_worked_out_by_hand(graph, kind, build, expected):
    assert root(tf.nest.flatten(build(Named(kind)))[0]).flops == expected


@pytest.mark.slow
def test_every_other_formula_is_one_for_each_element(graph):
    tested = {kind for kinds, *_ in BY_HAND for kind in kinds.split()}
    elsewhere = re.compile("MatMul|Conv|Einsum|Apply|LSTM|GRU|RNN|FFT")
    others = [kind for kind in FORMULAS if kind not in tested and not elsewhere.search(kind)]
    for kind in filter(op_defs.definition, others):
        dtype = tf.complex64 if kind in ("Angle", "ComplexAbs") else tf.float32
        operands = {one.name: of(4, 5, dtype=dtype) for one in op_defs.definition(kind).input_arg}

        result = getattr(raw, kind)(**operands)
        assert root(result).flops == np.prod(result.shape.as_list()) == 20, kind


@needs_tf2
@pytest.mark.parametrize("equation", ["ij->i", "ij->ji", "ij,jk->i", "i,j->ij", "ij,ij->ij"])
def test_einsums_that_are_no_plain_contraction(graph, equation):
    sizes = {"i": 3, "j": 4, "k": 5}
    operands = [of(*map(sizes.get, term)) for term in equation.partition("->")[0].split(",")]
    expected = {"ij->i": 9, "ij->ji": 0, "ij,jk->i": 4 * 4 + 2 * 12, "i,j->ij": 12, "ij,ij->ij": 12}
    assert root(einsum(equation)(*operands)).flops == expected[equation]


def test_only_what_feeds_the_outputs_counts(x):
    w = tf.Variable(tf.random_normal([4, 3]) * 2)
    y = tf.matmul(x, w)
    tf.summary.scalar("size", tf.reduce_sum(x * x))
    assert root(y).flops == 48
    assert root([y, tf.abs(y), tf.shape(x) * 2]).flops == 54


def test_a_whole_graph_is_counted_without_its_training_and_upkeep(x):
    w = tf.Variable(tf.random_normal([4, 3]) * 2)
    loss = tf.reduce_sum(tf.matmul(x, w))
    tf.summary.scalar("loss", loss)
    step = tf.train.GradientDescentOptimizer(tf.exp(-1.0)).minimize(loss)
    tf.train.Saver(), tf.global_variables_initializer()
    assert root(x.graph).flops == 48 + 5
    # The weights' gradient, the rate and the update. The step also waits for the input's gradient.
    assert root(step).flops == 48 + 1 + 24 + 48


def square(x):
    return tf.matmul(x, x)  # 128 for 4 by 4


def loop(x, trips, **options):
    return tf.while_loop(
        lambda i, x: i < trips, lambda i, x: (i + 1, square(x)), (0, x), **options
    )[1]


@pytest.fixture(params=["v1", "v2"])
def control_flow(request, graph):
    with control_flow_v2(request.param == "v2"):
        yield


def test_loops_count_each_trip(control_flow):
    x = of(4, 4)
    assert root(square(loop(x, 5))).flops == 6 * 128
    assert root(loop(x, 9, maximum_iterations=3)).flops == 3 * 128
    nested = tf.while_loop(lambda i, x: i < 6, lambda i, x: (i + 2, loop(x, 2)), [0, x])[1]
    assert root(nested).flops == 6 * 128
    assert root(tf.map_fn(square, of(7, 4, 4))).flops == 7 * 128


def test_a_loops_gradient_counts_each_trip(control_flow):
    backward = root(loop(of(4, 4), 5), compute_vjp_flops=True).vjp_flops
    assert backward == 5 * (2 * 128 + 16)
    mapped = root(tf.map_fn(square, of(7, 4, 4)), compute_vjp_flops=True)
    assert not any("could not be built" in text for text in mapped.unknown)


def test_an_unknown_trip_count_is_said(control_flow):
    y = loop(of(4, 4), of(dtype=tf.int32))
    assert (root(y).flops, root(y).flops_at_least) == (None, 128)
    assert "unknown trip count" in vz.tabulate(y, compute_flops=True)


def test_a_cond_counts_its_costlier_branch(control_flow):
    x = of(4, 4)
    branches = (lambda: square(x)), (lambda: square(square(x)))
    y = tf.abs(tf.cond(of(dtype=tf.bool), *branches))
    assert root(y).flops == 2 * 128 + 16
    assert "costliest" in vz.tabulate(y, compute_flops=True)
    assert root(tf.cond(tf.constant(1) < 2, *branches)).flops == 128


def test_function_bodies_count_at_each_call():
    @tf.function
    def inner(x):
        return square(x), tf.exp(x)

    def outer(x):
        return inner(inner(x)[0])[0]

    summary = vz.summarize(outer, tf.TensorSpec([4, 4]), compute_flops=True, compute_vjp_flops=True)
    assert summary.rows[0].flops == 2 * 128
    # As in TensorFlow's own, a call's unused result gets a gradient of zeros: a product and a sum.
    assert summary.rows[0].vjp_flops == 2 * (2 * 128 + 16 + 2 * 16)


@needs_tf2
def test_a_function_that_is_called_does_not_change():
    function = tf.function(lambda x: square(square(x))).get_concrete_function(tf.TensorSpec([4, 4]))
    before = len(function.graph.outputs)
    found = root(lambda x: function(x), tf.TensorSpec([4, 4]), compute_vjp_flops=True)
    assert (found.vjp_flops, len(function.graph.outputs)) == (2 * (2 * 128 + 16), before)


@pytest.mark.parametrize(
    "build, at_least, said",
    [
        (lambda: tf.matmul(of(None, 4), of(4, 3)), 24, "unknown size"),
        (lambda: tf.abs(tf.placeholder(tf.float32)), 0, "unknown shape"),
        (lambda: tf.linalg.inv(square(of(4, 4))), 128, "no formula for MatrixInverse"),
    ],
)
def test_what_is_unknown_is_never_a_silent_zero(graph, build, at_least, said):
    y = build()
    assert (root(y).flops, root(y).flops_at_least) == (None, at_least)
    text = vz.tabulate(y, compute_flops=True, console_kwargs={"width": 200})
    assert said in text and (f"≥ {at_least}" if at_least else " unknown ") in text


def test_backward_flops_go_to_the_forward_row(graph):
    def dense(x, size):
        return tf.matmul(x, tf.Variable(tf.ones([int(x.shape[1]), size])))

    x = of(2, 4)
    with vz.record():
        y = dense(dense(x, 3), 5)
    before = graph.as_graph_def()
    rows = vz.summarize(y, compute_flops=True, compute_vjp_flops=True).rows
    assert [(row.flops, row.vjp_flops) for row in rows] == [(108, 216), (48, 96), (60, 120)]
    assert graph.as_graph_def() == before


def test_a_custom_gradient_never_adds_to_the_users_graph(graph):
    @tf.custom_gradient
    def cube(x):
        return x * x * x, lambda dy: dy * (3 * tf.square(x))

    y = cube(of(4, 5))
    before = graph.version
    assert "custom gradient" in root(y, compute_vjp_flops=True).unknown[0]
    assert graph.version == before
    assert root(cube, tf.TensorSpec([4, 5]), compute_vjp_flops=True).vjp_flops == 3 * 20


def test_random_stacks_of_layers_agree_with_their_arithmetic():
    random = np.random.RandomState(0)
    for _ in range(5):
        batch, *sizes = random.randint(1, 9, size=random.randint(3, 7)).tolist()

        def model(x):
            for size in sizes[1:]:
                x = tf.tanh(tf.matmul(x, tf.Variable(tf.ones([int(x.shape[1]), size]))))
            return x

        found = root(model, tf.TensorSpec([batch, sizes[0]]), compute_vjp_flops=True)
        pairs = list(zip(sizes, itertools.islice(sizes, 1, None)))
        assert found.flops == sum(batch * b * (2 * a + 1) for a, b in pairs)
        assert found.vjp_flops == sum(batch * b * (4 * a + 3) for a, b in pairs)
