"""The FLOPs of fused RNNs, FFTs and optimizers' steps."""

import pytest
import tensorflow.compat.v1 as tf

import visualizable as vz
from visualizable._graph.analysis.costs.formulas import FORMULAS
from visualizable._tensorflow.protos import op_defs

raw = tf.raw_ops
STEPS, BATCH, DEPTH, UNITS = 5, 2, 3, 4


def of(*shape, dtype=tf.float32):
    return tf.placeholder(dtype, shape)


def root(target, **options):
    return vz.summarize(target, compute_flops=True, **options).rows[0]


def state():
    return of(BATCH, UNITS)


def lstm_by_hand(depth=DEPTH):
    gates = tf.matmul(of(BATCH, depth + UNITS), of(depth + UNITS, 4 * UNITS)) + of(4 * UNITS)
    i, candidate, f, o = tf.split(gates, 4, 1)
    cs = tf.sigmoid(f + 1.0) * state() + tf.sigmoid(i) * tf.tanh(candidate)
    return root(tf.sigmoid(o) * tf.tanh(cs)).flops


def gru_by_hand():
    x, h = of(BATCH, DEPTH), state()
    gates = tf.matmul(tf.concat([x, h], 1), of(DEPTH + UNITS, 2 * UNITS)) + of(2 * UNITS)
    r, u = tf.split(tf.sigmoid(gates), 2, 1)
    c = tf.tanh(tf.matmul(tf.concat([x, r * h], 1), of(DEPTH + UNITS, UNITS)) + of(UNITS))
    return root(u * (h - c) + c).flops


def lstm_operands():
    peepholes = {name: of(UNITS) for name in ("wci", "wcf", "wco")}
    weights = {"w": of(DEPTH + UNITS, 4 * UNITS), "b": of(4 * UNITS)}
    return {"cs_prev": state(), "h_prev": state(), **weights, **peepholes}


def test_block_cells_cost_what_their_arithmetic_does(graph):
    assert (
        root(raw.LSTMBlockCell(x=of(BATCH, DEPTH), **lstm_operands())[-1]).flops == lstm_by_hand()
    )
    weights = {"w_ru": of(7, 8), "w_c": of(7, 4), "b_ru": of(8), "b_c": of(4)}
    gru = raw.GRUBlockCell(x=of(BATCH, DEPTH), h_prev=state(), **weights)
    assert root(gru[-1]).flops == gru_by_hand()
    kept = {name: state() for name in ("r", "u", "c", "d_h")}
    back = raw.GRUBlockCellGrad(x=of(BATCH, DEPTH), h_prev=state(), **weights, **kept)
    assert root(back[0]).flops == BATCH * (2 * 7 * 12 + 18 * UNITS)


def test_a_block_of_lstm_steps_and_its_gradient(graph):
    given = {"seq_len_max": tf.constant(STEPS, tf.int64), "x": of(STEPS, BATCH, DEPTH)}
    given.update(lstm_operands())
    assert root(raw.BlockLSTM(**given)[-1]).flops == STEPS * lstm_by_hand()
    peeping = root(raw.BlockLSTM(**given, use_peephole=True)[-1]).flops
    assert peeping == STEPS * (lstm_by_hand() + 3 * 2 * BATCH * UNITS)
    kept = {name: of(STEPS, BATCH, UNITS) for name in "i cs f o ci co h cs_grad h_grad".split()}
    back = raw.BlockLSTMGrad(**given, **kept, use_peephole=False)
    assert root(back[0]).flops == STEPS * BATCH * (2 * 2 * 7 * 16 + 28 * UNITS)


def test_cudnn_counts_each_layer_and_direction(graph):
    def cudnn(cells, kind=raw.CudnnRNN, x=(STEPS, BATCH, DEPTH), h=None, **options):
        held, params = of(*h or (cells, BATCH, UNITS)), of(None)
        return kind(input=of(*x), input_h=held, input_c=held, params=params, **options)[0]

    assert root(cudnn(1, rnn_mode="gru")).flops == STEPS * gru_by_hand()
    deep = root(cudnn(4, direction="bidirectional"))
    assert deep.flops == STEPS * 2 * (lstm_by_hand() + lstm_by_hand(2 * UNITS))
    lengths = {"sequence_lengths": of(BATCH, dtype=tf.int32), "time_major": False}
    turned = cudnn(1, raw.CudnnRNNV3, (BATCH, STEPS, DEPTH), (BATCH, 1, UNITS), **lengths)
    assert root(turned).flops == STEPS * lstm_by_hand()
    backward = root(cudnn(1), compute_vjp_flops=True).vjp_flops
    assert backward >= STEPS * BATCH * 2 * 2 * 7 * 16


def test_ffts(graph):
    waves, samples = of(3, 4, 8, dtype=tf.complex64), of(3, 4, 8)
    assert root(tf.signal.fft(waves)).flops == root(tf.signal.ifft(waves)).flops == 12 * 5 * 8 * 3
    assert root(tf.signal.fft2d(waves)).flops == 3 * 5 * 32 * 5
    assert root(tf.signal.rfft(samples)).flops == 12 * 2.5 * 8 * 3
    assert root(tf.signal.rfft(samples, [16])).flops == 12 * 2.5 * 16 * 4
    assert root(tf.signal.rfft2d(samples)).flops == 3 * 2.5 * 32 * 5
    assert root(tf.signal.irfft(waves[..., :5])).flops == 12 * 2.5 * 8 * 3


@pytest.mark.parametrize("is_resource", [False, True])
def test_a_sparse_step_costs_only_its_rows(graph, is_resource):
    table, sums = (tf.Variable(tf.ones([100, 5]), use_resource=is_resource) for _ in range(2))
    kind = raw.ResourceSparseApplyAdagrad if is_resource else raw.SparseApplyAdagrad
    var, accum = (held.handle if is_resource else held._ref() for held in (table, sums))
    step = kind(var=var, accum=accum, lr=0.1, grad=of(2, 5), indices=of(2, dtype=tf.int32))
    assert root(step).flops == 2 * 5 * 6


def test_every_optimizer_op_has_a_formula():
    steps = [kind for kind in dir(raw) if "Apply" in kind and "Accumulator" not in kind]
    assert len(steps) > 50
    assert [kind for kind in steps if op_defs.definition(kind) and kind not in FORMULAS] == []
