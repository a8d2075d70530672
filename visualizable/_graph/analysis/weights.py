"""A graph's weights, each once: declared, captured by a function, or frozen."""

from __future__ import annotations

import re
from typing import Iterator, NamedTuple

from visualizable._base.walks import reach
from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Op, Program
from visualizable._graph.view.facts import Output, Variable
from visualizable._tensorflow.protos import nodes
from visualizable._tensorflow.protos.constants import distinct_values, is_uniform
from visualizable._tensorflow.protos.graph_variables import is_replica
from visualizable._tensorflow.protos.op_kinds import HANDS_ON_VARIABLE

# These take a weight, at these positions, and apply it to data.
_APPLYING = {
    re.compile(r"_?(Quantized|Fused)?(Depthwise)?(Conv|Dilation).*"): (1, 2),
    re.compile(r"_?(Quantized|Fused|Batch|SparseTensorDense)?MatMul.*|Einsum"): (0, 1, 2, 3),
    re.compile(r"(Quantized)?BiasAdd.*"): (1,),
    re.compile(r"FusedBatchNorm.*|BatchNormWithGlobalNormalization"): (1, 2, 3, 4),
    re.compile(r"Gather(V2)?"): (0,),
    re.compile(r"(Block)?LSTM.*|GRUBlockCell|CudnnRNN.*"): range(3, 9),
    re.compile(r"Add(V2)?|Sub|Mul|RealDiv"): (0, 1),
}
# These hand a weight on, whole or in parts, in another type or shape.
_HANDING_ON = re.compile(
    r"Dequantize|Cast|FakeQuant.*|QuantizeV2|Reshape|ExpandDims|Squeeze|Transpose|Split|Unpack"
    r"|StridedSlice|Tile|Neg"
)
_READ_NAME = re.compile(r"(.*/)?(read|ReadVariableOp)(_\d+)?")


class Weight(NamedTuple):
    """A variable, or what a function or a frozen graph has in the place of one."""

    variable: Variable
    op: Op | None
    is_inferred: bool = False  # It is a constant that is only used as a weight would be.


def find_weights(program: Program, is_file: bool) -> list[Weight]:
    """List the weights. Only in a file without variables can a constant be one."""
    declared = [
        Weight(variable, None if variable.node is None else program.top[variable.node])
        for variable in program.facts.variables
        if not is_replica(variable.key)
    ]
    found = declared + list(_captured(program, {weight.op for weight in declared}))
    return found or _frozen(program, is_file)


def _captured(program: Program, declared: set[Op | None]) -> Iterator[Weight]:
    """A function's graph takes each variable as a handle, and only its uses give the shape."""
    for op in program.top:
        if flow.is_captured_handle(op) and op not in declared:
            held = _held_by(op)
            if held is not None:
                shape = nodes.handle_shape(op.proto) if held.shape is None else held.shape
                variable = Variable(op.name, op.node.original, None, held.dtype, shape, None, False)
                yield Weight(variable, op)


def _held_by(handle: Op) -> Output | None:
    """Return the dtype and shape of a handle's variable, or None if it is used as none."""
    users = [*flow.with_reads([handle]), *flow.readers(handle)]
    for user in users:
        if user.type == "ReadVariableOp":
            return user.output(0)
    for user in users:
        if user.type.startswith("ResourceGather"):
            return Output(user.output(0).dtype, None)
        if user.type.startswith("Assign") and len(user.inputs) > 1:
            value, port = user.inputs[1]
            return value.output(port)
        if "Apply" in user.type and user.inputs[0][0] not in users:
            return _held_by(user.inputs[0][0])  # A slot has the shape of its variable.
    return None


def _frozen(program: Program, is_file: bool) -> list[Weight]:
    """Freezing turns a variable into a constant, and its reads into `Identity` ops.

    Where some of those are left, they tell the weights from the constants. Tools strip them,
    though, and then only its use says what a constant is.
    """
    constants = [op for op in program.ops if op.type == "Const" or op.is_missing]
    read = [op for op in constants if any(map(_is_read, flow.with_reads([_dequantized(op)])))]
    used = [op for op in constants if is_file and _is_applied(op, with_arithmetic=not read)]
    is_read, found, seen = set(read), [], set()
    for op in sorted({*read, *used}, key=lambda op: op.position):
        # A function is laid out at each call, and a tool may have copied a shared weight.
        identity = distinct_values(op.proto) or (id(op.node) if op.body else op)
        if identity not in seen:
            seen.add(identity)
            variable = Variable(op.name, op.node.original, None, *op.output(0), None, False)
            found.append(Weight(variable, op, op not in is_read))
    return found


def _dequantized(constant: Op) -> Op:
    """Return the op that stands where a quantised weight stood, or else the constant itself."""
    users = (user for user in constant.consumers if user.type == "Dequantize")
    return next((user for user in users if user.inputs[0][0] is constant), constant)


def _is_read(op: Op) -> bool:
    """TensorFlow names a variable's reads itself."""
    return op.type == "Identity" and _READ_NAME.fullmatch(op.node.original) is not None


def _is_applied(constant: Op, with_arithmetic: bool) -> bool:
    """Say whether a constant is applied to data as a kernel, a bias, a scale or a table is."""
    dtype, shape = constant.output(0)
    is_quantised = dtype.startswith("q") or dtype in ("int8", "uint8")
    if not (constant.is_missing or (shape and (flow.is_float(dtype) or is_quantised))):
        return False

    def handing_on(op: Op) -> Iterator[Op]:
        for user in op.consumers:
            is_value = user.inputs[user.type == "Split"][0] is op if user.inputs else False
            if is_value and (user.type in HANDS_ON_VARIABLE or _HANDING_ON.fullmatch(user.type)):
                yield user

    carriers = reach([constant], handing_on)
    for user in (user for carrier in carriers for user in carrier.consumers):
        taken = [at for at, (source, _) in enumerate(user.inputs) if source in carriers]
        places = next((at for kind, at in _APPLYING.items() if kind.fullmatch(user.type)), ())
        # Beside marked weights, only a kernel counts: the rest are such as a fixed scale of ones.
        # A matrix of one value is no kernel, but such as the first state of a recurrent layer.
        is_kernel = "Conv" in user.type or "MatMul" in user.type
        is_fitting = not is_uniform(constant.proto) if is_kernel else with_arithmetic
        if is_fitting and any(position in places for position in taken):
            return True
    return False
