"""`tabulate` beside `flax.nnx.tabulate`, on 24 blocks of dense and batch norm."""

from __future__ import annotations

import contextlib
import io
from typing import Any, Callable

from common import announce, compare, tf
from flax import nnx
from jax import clear_caches, numpy

import visualizable as vz

BLOCKS, SIZE = 24, 128
FORWARD = {"compute_flops": True}
BOTH = {**FORWARD, "compute_vjp_flops": True}


class FlaxBlock(nnx.Module):
    def __init__(self, rngs: nnx.Rngs) -> None:
        self.linear = nnx.Linear(SIZE, SIZE, rngs=rngs)
        self.norm = nnx.BatchNorm(SIZE, use_running_average=True, rngs=rngs)

    def __call__(self, x: Any) -> Any:
        return nnx.relu(self.norm(self.linear(x)))


class Linear(tf.Module):
    def __init__(self) -> None:
        self.kernel, self.bias = tf.Variable(tf.ones([SIZE, SIZE])), tf.Variable(tf.zeros([SIZE]))

    def __call__(self, x: Any) -> Any:
        return tf.matmul(x, self.kernel) + self.bias


class BatchNorm(tf.Module):
    def __init__(self) -> None:
        self.offset, self.scale = (tf.Variable(tf.ones([SIZE])) for _ in range(2))
        self.mean, self.var = (tf.Variable(tf.ones([SIZE]), trainable=False) for _ in range(2))

    def __call__(self, x: Any) -> Any:
        return tf.nn.batch_normalization(x, self.mean, self.var, self.offset, self.scale, 1e-5)


class Block(tf.Module):
    def __init__(self) -> None:
        self.linear, self.norm = Linear(), BatchNorm()

    def __call__(self, x: Any) -> Any:
        return tf.nn.relu(self.norm(self.linear(x)))


class Model(tf.Module):
    def __init__(self) -> None:
        self.blocks = [Block() for _ in range(BLOCKS)]

    def __call__(self, x: Any) -> Any:
        for block in self.blocks:
            x = block(x)
        return x


def theirs(**options: bool) -> Callable[[], Any]:
    model = nnx.Sequential(*(FlaxBlock(nnx.Rngs(0)) for _ in range(BLOCKS)))

    def work() -> str:
        clear_caches()  # as ours traces anew each time
        with contextlib.redirect_stdout(io.StringIO()):
            return nnx.tabulate(model, numpy.ones([1, SIZE]), **options)

    return work


def ours(**options: bool) -> Callable[[], Any]:
    model = Model()
    return lambda: vz.tabulate(model, tf.TensorSpec([1, SIZE]), **options)


if __name__ == "__main__":
    announce()
    works = {"ours": ours(**BOTH), "unfolded": ours(**BOTH, fold=False), "flax": theirs(**BOTH)}
    for work in works.values():
        work()
    base, ratio = compare(works, rounds=5)
    print(
        f"With both FLOP columns: ours {base:.2f} s, Flax {ratio['flax']:.1f}x that, "
        f"and {ratio['flax'] / ratio['unfolded']:.1f}x ours with no repeats folded"
    )
    base, ratio = compare(
        {"plain": ours(), "forward": ours(**FORWARD), "flax": theirs()}, rounds=15
    )
    print(
        f"With none: ours {base:.2f} s, Flax {ratio['flax']:.1f}x that; "
        f"ours with forward FLOPs {ratio['forward']:.2f}x"
    )
