"""FLOP formulas for ops that run a whole algorithm: RNNs, FFTs and the steps of optimizers."""

from __future__ import annotations

import math
from typing import Sequence

from visualizable._tensorflow.protos import constants, nodes

from .operands import Formula, NoFormula, Operands

# These are for each unit: the biases, the activations and the arithmetic of the gates.
_LSTM, _PEEPHOLES, _GRU = 14, 6, 10
_LSTM_GRADIENT, _PEEPHOLES_GRADIENT, _GRU_GRADIENT = 22, 12, 18
# Each of cuDNN's cells has so many gates, and such a cost for each unit, forward and backward.
_CUDNN_CELLS = {
    b"lstm": (4, _LSTM, _LSTM_GRADIENT + 6),
    b"gru": (3, _GRU, _GRU_GRADIENT + 4),
    b"rnn_tanh": (1, 2, 5),
    b"rnn_relu": (1, 2, 3),
}
# An optimizer's step costs so much for each element of the gradient.
_OPTIMIZERS = {
    "GradientDescent": 2,
    "Momentum KerasMomentum": 4,
    "Adagrad": 6,
    "AdagradV2": 7,
    "ProximalGradientDescent": 8,
    "AdaMax": 10,
    "RMSProp AddSign PowerSign": 11,
    "Adam AdagradDA": 12,
    "AdamWithAmsgrad": 13,
    "CenteredRMSProp ProximalAdagrad": 16,
    "Adadelta": 17,
    "Ftrl": 18,
    "FtrlV2": 20,
}


def _cell(x: int, gates: int, products: int, each: int, peepholes: int = 0) -> Formula:
    """Make the formula of a recurrent cell, or of a block of its steps.

    Args:
        x: The position of the input. The state comes next.
        gates: How many numbers the weights give for each unit.
        products: How many products of the weights' size the op does.
        each: The rest of the work for each unit.
        peepholes: What peepholes add to that.
    """

    def formula(operands: Operands) -> int:
        *rows, depth = operands.input(x, rank=2 + x)
        units = operands.product(operands.input(x + 1, rank=2)[-1:])
        weights = (operands.product([depth]) + units) * gates * units
        rest = each + (peepholes if operands.attribute("use_peephole").b else 0)
        return operands.product(rows) * (2 * products * weights + rest * units)

    return formula


def _cudnn(is_gradient: bool) -> Formula:
    """Make the formula of all the layers of a cuDNN RNN. Its weights are an opaque buffer."""

    def formula(operands: Operands) -> int:
        gates, forward, backward = _CUDNN_CELLS[operands.attribute("rnn_mode").s]
        is_batch_major = operands.op.type.endswith("V3") and not operands.attribute("time_major").b
        *rows, depth = operands.input(0, rank=3)
        state = operands.input(1, rank=3)
        cells, given = (operands.product([state[axis]]) for axis in (int(is_batch_major), 2))
        is_projected = operands.attribute("num_proj").i > 0
        units = operands.product(operands.input(2, rank=3)[2:]) if is_projected else given
        directions = 2 if operands.attribute("direction").s == b"bidirectional" else 1
        skips_input = operands.attribute("input_mode").s == b"skip_input"
        first = 0 if skips_input else operands.product([depth])
        read = directions * first + max(cells - directions, 0) * directions * given + cells * given
        weights = gates * units * read + (cells * units * given if is_projected else 0)
        products, each = (2, backward) if is_gradient else (1, forward)
        return operands.product(rows) * (2 * products * weights + each * cells * units)

    return formula


def _fft(axes: int | None, is_real: bool = False, is_inverse: bool = False) -> Formula:
    """Make a formula that charges 5 N log2 N for N complex points, and half of it for real ones.

    It transforms the last `axes`, or else as many as its third input lists.
    """

    def formula(operands: Operands) -> int:
        count = operands.read(2) if axes is None else axes
        shape = list(operands.output())
        if is_real and not is_inverse:  # The output has only half of the last axis.
            shape[-1] = _last_length(operands, shape)
        points = operands.product(shape[-count:])
        return round((2.5 if is_real else 5) * operands.product(shape) * math.log2(points or 1))

    return formula


def _last_length(operands: Operands, output: Sequence[int | None]) -> int | None:
    """Return a real FFT's length. An odd one gives as many bins as the even one below it."""
    source = operands.op.inputs[1][0]
    if source.type == "Const":
        return int(constants.value_of(source.proto)[-1])
    bins, given = output[-1], operands.input(0, rank=1)[-1]
    if bins is None:
        return None
    return given if given is not None and given // 2 + 1 == bins else 2 * (bins - 1)


def _optimizer(each: int) -> Formula:
    """Make a formula that charges for the gradient, which in a sparse step has only some rows."""

    def formula(operands: Operands) -> int:
        names = [argument.name for argument in nodes.input_arguments(operands.op.type)]
        if not names:  # This TensorFlow lacks the op.
            raise NoFormula
        return each * operands.read(names.index("grad" if "grad" in names else "delta"))

    return formula


BY_TYPES: dict[str, Formula] = {
    "LSTMBlockCell": _cell(0, 4, 1, _LSTM, _PEEPHOLES),
    "BlockLSTM BlockLSTMV2": _cell(1, 4, 1, _LSTM, _PEEPHOLES),
    # One cell's gradient leaves its products and its sums to other ops.
    "LSTMBlockCellGrad": _cell(0, 4, 0, _LSTM_GRADIENT, _PEEPHOLES_GRADIENT),
    "BlockLSTMGrad BlockLSTMGradV2": _cell(1, 4, 2, _LSTM_GRADIENT + 6, _PEEPHOLES_GRADIENT),
    "GRUBlockCell": _cell(0, 3, 1, _GRU),
    "GRUBlockCellGrad": _cell(0, 3, 1, _GRU_GRADIENT),
    "CudnnRNN CudnnRNNV2 CudnnRNNV3": _cudnn(is_gradient=False),
    "CudnnRNNBackprop CudnnRNNBackpropV2 CudnnRNNBackpropV3": _cudnn(is_gradient=True),
}
for _suffix, _axes in {"": 1, "2D": 2, "3D": 3, "ND": None}.items():
    BY_TYPES[f"FFT{_suffix} IFFT{_suffix}"] = _fft(_axes)
    BY_TYPES[f"RFFT{_suffix}"] = _fft(_axes, is_real=True)
    BY_TYPES[f"IRFFT{_suffix}"] = _fft(_axes, is_real=True, is_inverse=True)
BY_TYPES.update(
    (kind + name, _optimizer(each))
    for names, each in _OPTIMIZERS.items()
    for name in names.split()
    for kind in ("Apply", "ResourceApply", "SparseApply", "ResourceSparseApply")
)
