"""Formulas for one op's floating-point operations. docs/table.md has the conventions."""

from __future__ import annotations

import functools
import re

from visualizable._graph.analysis.dataflow.flow import is_float
from visualizable._graph.analysis.dataflow.program import Op
from visualizable._tensorflow.protos import constants
from visualizable._tensorflow.protos.op_kinds import LOOP_VARIABLE

from . import fused_formulas
from .operands import Formula, Operands


def _matmul(operands: Operands) -> int:
    flips_a = any(operands.attribute(name).b for name in ("transpose_a", "adj_x"))
    flips_b = any(operands.attribute(name).b for name in ("transpose_b", "adj_y"))
    left, right = operands.input(0, rank=2), operands.input(1, rank=2)
    rows, inner = left[-2:][:: -1 if flips_a else 1]
    depth, columns = right[-2:][:: -1 if flips_b else 1]
    result = operands.op.output(0).shape or (*max(left[:-2], right[:-2], key=len), rows, columns)
    if operands.op.type.startswith("Batch") and operands.op.output(0).shape is None:
        operands.has_unknown_size = True  # It may have more axes than its operands show.
    result = (*result[:-2], result[-2] or rows, result[-1] or columns)
    return 2 * operands.product([*result, depth if inner is None else inner])


def _einsum(operands: Operands) -> int:
    """Count an einsum as TensorFlow runs it: it sums what one operand alone has, then contracts."""
    given, _, result = operands.attribute("equation").s.decode().partition("->")
    terms = given.split(",")
    sizes: dict[str, int | None] = {}
    total = 0
    for position, term in enumerate(terms):
        shape, (before, _, after) = operands.input(position), term.partition("...")
        own = {**dict(zip(before, shape)), **dict(zip(after[::-1], shape[::-1]))}
        batch = operands.product(shape[len(before) : len(shape) - len(after)])
        elsewhere = result + "".join(terms[:position] + terms[position + 1 :])
        kept = {label: size for label, size in own.items() if label in elsewhere}
        if len(kept) < len(own):
            total += batch * (operands.product(own.values()) - operands.product(kept.values()))
        sizes.update({label: size for label, size in kept.items() if sizes.get(label) is None})
    if len(terms) == 1:
        return total
    contracted = [size for label, size in sizes.items() if label not in result]
    return total + operands.written() * (2 * operands.product(contracted) if contracted else 1)


def _convolution(kernel: int | None, result: int | None, kept: int = 1) -> Formula:
    """Make a formula that charges each element of the forward result a multiply-add per weight.

    `kernel` and `result` are the inputs with those shapes, or None for the op's output. The last
    `kept` axes of the kernel are not summed over.
    """

    def formula(operands: Operands) -> int:
        weights = operands.output() if kernel is None else operands.input(kernel)
        if result is None and operands.op.output(0).shape is None:  # It has at least one pixel.
            return 2 * operands.product([*weights, None])
        return 2 * operands.product(weights[:-kept]) * operands.elements(result)

    return formula


def _window(operands: Operands) -> int:
    """Count the elements in a pooling op's window."""
    if not operands.op.type.endswith("V2"):
        return operands.product(operands.attribute("ksize").list.i)
    source = operands.op.inputs[-2][0]
    sizes = constants.value_of(source.proto).tolist() if source.type == "Const" else [None]
    return operands.product(sizes)


def _batch_norm(inference: int, training: int) -> Formula:
    """Make a formula with one cost per element for inference, and another for training."""

    def formula(operands: Operands) -> int:
        return operands.read() * (training if operands.attribute("is_training").b else inference)

    return formula


def _each(cost: int, position: int | None = None) -> Formula:
    """Make a formula that charges `cost` for each element of an input, or else of the output."""
    return lambda operands: cost * operands.elements(position)


def _reduction(operands: Operands) -> int:
    """Charge one operation for each element that a reduction does away with."""
    read, written = operands.read(), operands.written()
    if operands.output().count(None) > operands.input(0).count(None):
        return 0  # Its axes are unknown, and it may have none.
    return max(read - written, 0)


def _channels(operands: Operands) -> int:
    """Count the channels in the window of a local response normalization."""
    return 2 * int(operands.attribute("depth_radius").i) + 1


def _pooling(result: int | None) -> Formula:
    """Make a formula that charges a window for each element of the forward result."""
    return lambda operands: operands.elements(result) * _window(operands)


_ELEMENTWISE = """
    Abs Acos Acosh Add AddV2 Angle ApproximateEqual Asin Asinh Atan Atan2 Atanh BesselI0e BesselI1e
    Betainc BiasAdd BiasAddV1 Ceil ComplexAbs Cos Cosh Digamma Div DivNoNan Elu EluGrad Equal Erf
    Erfc Erfinv Exp Expm1 Floor FloorDiv FloorMod Greater GreaterEqual Igamma Igammac Inv IsFinite
    IsInf IsNan LeakyRelu LeakyReluGrad Less LessEqual Lgamma Log Log1p Maximum Minimum Mod Mul
    MulNoNan Ndtri Neg NotEqual Polygamma Pow RealDiv Reciprocal Relu Relu6 Relu6Grad ReluGrad Rint
    Round Rsqrt Selu SeluGrad Sigmoid Sign Sin Sinh Softplus SoftplusGrad Softsign SoftsignGrad Sqrt
    Square Sub Tan Tanh TruncateDiv TruncateMod Xdivy Xlog1py Xlogy Zeta Cumsum Cumprod
"""
_SCATTERS = [
    "ScatterNdNonAliasingAdd ScatterMul ScatterDiv ResourceScatterMul ResourceScatterDiv",
    *(
        f"{target}{operation}"
        for target in "Scatter ScatterNd ResourceScatter ResourceScatterNd TensorScatter".split()
        for operation in ("Add", "Sub", "Min", "Max")
    ),
]
_SPARSE_SEGMENTS = " ".join(
    f"SparseSegment{reduction}{suffix}"
    for reduction in ("Sum", "Mean", "SqrtN")
    for suffix in ("", "WithNumSegments", "Grad", "GradV2")
)
_BY_TYPES: dict[str, Formula] = {
    "MatMul SparseMatMul BatchMatMul BatchMatMulV2 BatchMatMulV3 QuantizedMatMul": _matmul,
    "Einsum": _einsum,
    "Conv Conv2D Conv3D QuantizedConv2D Dilation2D": _convolution(1, None),
    "Conv2DBackpropInput Conv2DBackpropInputV2 Conv3DBackpropInputV2": _convolution(1, 2),
    "Conv2DBackpropFilter Conv2DBackpropFilterV2 Conv3DBackpropFilterV2": _convolution(None, 2),
    "DepthwiseConv2dNative": _convolution(1, None, kept=2),
    "DepthwiseConv2dNativeBackpropInput": _convolution(1, 2, kept=2),
    "DepthwiseConv2dNativeBackpropFilter": _convolution(None, 2, kept=2),
    "SparseTensorDenseMatMul": lambda operands: (
        2 * operands.read(1) * operands.product(operands.output()[1:])
    ),
    "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3": _batch_norm(2, 6),
    "FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3": _batch_norm(5, 9),
    "LRN": lambda operands: operands.read() * (2 * _channels(operands) + 3),
    "LRNGrad": lambda operands: operands.read() * (5 * _channels(operands) + 6),
    "AvgPool AvgPool3D MaxPool MaxPoolV2 MaxPool3D MaxPoolWithArgmax": _pooling(None),
    "AvgPoolGrad AvgPool3DGrad MaxPoolGradWithArgmax": _pooling(1),
    "MaxPoolGrad MaxPoolGradV2 MaxPool3DGrad": _pooling(2),
    "Sum Prod Max Min ArgMax ArgMin BiasAddGrad": _reduction,
    "Mean SegmentSum SegmentMax SegmentMin SegmentMean SegmentProd InTopK InTopKV2": _each(1, 0),
    "UnsortedSegmentSum UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd": _each(1, 0),
    _SPARSE_SEGMENTS: lambda operands: operands.read(1) * operands.product(operands.input(0)[1:]),
    "L2Loss EuclideanNorm": _each(2, 0),
    "Softmax LogSoftmax": _each(5, 0),
    "SparseSoftmaxCrossEntropyWithLogits": _each(6, 0),
    "SoftmaxCrossEntropyWithLogits": _each(8, 0),
    "AddN AccumulateNV2": lambda operands: (len(operands.op.inputs) - 1) * operands.written(),
    _ELEMENTWISE: _each(1),
    "SquaredDifference ClipByValue SqrtGrad": _each(2),
    "SigmoidGrad TanhGrad ReciprocalGrad InvGrad": _each(3),
    "RsqrtGrad": _each(4),
    "ResizeBilinear": _each(9),
    "ResizeBilinearGrad": _each(10, 0),
    "ResizeNearestNeighborGrad": _each(1, 0),
    "AssignAdd AssignSub AssignAddVariableOp AssignSubVariableOp": _each(1, 1),
    " ".join(_SCATTERS): _each(1, 2),
    **fused_formulas.BY_TYPES,
}
FORMULAS: dict[str, Formula] = {
    kind: formula for kinds, formula in _BY_TYPES.items() for kind in kinds.split()
}

_PRODUCT = re.compile(r"MatMul|^Einsum|Conv($|[23]D|2d)")
# These make, copy, pick or convert values, and do no arithmetic on them.
_FREE = re.compile(
    "|".join(
        r"""
        Assert Assign AssignVariableOp BatchToSpace(ND)? Bitcast BroadcastTo Cast CheckNumerics(V2)?
        Complex Concat(V2)? Conj ConjugateTranspose Const DebugIdentity(V\d)? DeepCopy DepthToSpace
        Diag(Part)? Dynamic(Partition|Stitch) Empty EnsureShape ExpandDims ExtractImagePatches Fill
        (Ref)?(Enter|Exit|Identity|Merge|NextIteration|Switch) FakeParam Gather(Nd|V2)? IdentityN
        GuaranteeConst Imag Iterator.* LinSpace Lookup.* Matrix(BandPart|(Set)?Diag(Part)?(V\d)?)
        MirrorPad(Grad)? OneHot OnesLike Optional.* Pack Pad(V2)? ParallelDynamicStitch Parse.*
        Placeholder.* PreventGradient Print(V2)? Queue.* (Stateless|Stateful)?Random.* Range Rank
        (Stateless|Stateful)?TruncatedNormal(V2)? StatefulUniform StatefulStandardNormal(V2)?
        ReadVariableOp Real Reshape ResizeNearestNeighbor ResourceGather(Nd)? Restore.* Roll Save.*
        Reverse(Sequence|V2)? ScatterNd (Resource)?Scatter(Nd)?Update Select(V2)? Shape ShapeN
        Size Slice Snapshot SpaceTo(Batch(ND)?|Depth) SparseToDense Split SplitV Squeeze Stack.*
        StopGradient StridedSlice(Grad)? .*Summary.* Tensor(Array|List).* TensorScatterUpdate Tile
        Transpose Unpack Variable(V2)? IsVariableInitialized Where ZerosLike Decode.*
        Dequantize QuantizeV2 Requantize RequantizationRange _Arg _Retval
        CudnnRNN(CanonicalToParams|ParamsToCanonical)(V2)?
        """.split()
        + [LOOP_VARIABLE]
    )
)


@functools.lru_cache(maxsize=None)
def is_product(op_type: str) -> bool:
    """Say whether ops of a type multiply matrices, which counts for integers too."""
    return _PRODUCT.search(op_type) is not None


def is_free(op: Op) -> bool:
    """Say whether an op does no floating-point arithmetic, whatever its shapes."""
    if op.returns is not None:
        return True  # The ops of its body are counted instead.
    kind = op.type
    if is_product(kind):
        return False
    read = [source.output(port).dtype for source, port in op.inputs]
    if not any(map(is_float, [*read, *(output.dtype for output in op.outputs)])):
        # A call or loop whose body is missing may do arithmetic inside.
        return "Call" not in kind and "While" not in kind
    return kind not in FORMULAS and _FREE.fullmatch(kind) is not None
