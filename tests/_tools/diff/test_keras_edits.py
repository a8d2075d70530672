"""Whichever argument of a Keras script is changed, `diff` fails if that changes the weights."""

import os
import random

import pytest
from support.helpers import TF2
from support.keras_kinds import KINDS
from support.processes import python

from visualizable._commands.cli import main

SCRIPT = """\
import random
import numpy as np
import tensorflow as tf
{keras}
L, O = keras.layers, keras.optimizers
random.seed(0)
np.random.seed(0)
{seeding}({seed})

class Scale(L.Layer):
    def build(self, shape):
        self.gain = self.add_weight(name="gain", shape=(1,), initializer={gain})
        self.built = True

    def call(self, x):
        return x * self.gain

x = keras.Input((3,))
h = L.Dense({units}, activation={activation}, kernel_initializer={start}, bias_initializer={bias})(x)
h = L.BatchNormalization(momentum={decay}, gamma_initializer={gamma})(h, training={trains})
h = L.Dropout({rate}, seed={dropout_seed})(Scale()(h))
last = L.Dense(2, kernel_regularizer={penalty}, activity_regularizer={activity}, kernel_constraint={bound})
model = keras.Model(x, last(h))
optimizer = O.{optimizer}({learning_rate}{option})
model.compile(optimizer, {loss}, loss_weights={loss_weights}{jit})
data = np.random.RandomState(0)
inputs, labels = data.randn(8, 3), np.eye(2)[np.arange(8) % 2]
model.fit(inputs, labels, {batch}, steps_per_epoch=None, shuffle={shuffle}, class_weight={classes}, verbose=0)
print([weight.tolist() for weight in model.get_weights()])
"""
ARGUMENTS = {
    "learning_rate": ["0.01", "1.0", *["O.schedules.ExponentialDecay(0.01, 1, 0.5)"] * TF2],
    "start": ["'he_normal'", "'glorot_uniform'", "keras.initializers.RandomNormal(stddev=0.5)"],
    "bias": ["'zeros'", "keras.initializers.Constant(0.1)", "keras.initializers.Constant(0.2)"],
    "gain": ["'ones'", "keras.initializers.Constant(0.5)"],
    "gamma": ["'ones'", "keras.initializers.RandomUniform(0.5, 1.5)"],
    "units": ["4", "5"],
    "activation": ["'relu'", "'tanh'", "None"],
    "decay": ["0.99", "0.5"],
    "trains": ["True", "False"],
    "rate": ["0.25", "0.5"],
    "dropout_seed": ["1", "2"],
    "penalty": ["None", "'l2'", "keras.regularizers.l2(0.5)"],
    "activity": ["None", "'l1'"],
    "bound": ["None", "'non_neg'"],
    "optimizer": ["SGD", "Adam", "RMSprop"],
    "option": ["", ", clipnorm=0.01", ", clipvalue=0.001"],
    "loss": ["'mse'", "'mae'", "keras.losses.CategoricalCrossentropy(from_logits=True)"],
    "loss_weights": ["None", "[3.0]"],
    "batch": ["4", "5"],  # Either makes two steps.
    "shuffle": ["False", "True"],
    "classes": ["None", "{0: 1.0, 1: 3.0}", "{0: 1.0, 1: 5.0}"],
    "seed": ["1", "2"],
    "jit": ["", *[", jit_compile=True"] * TF2],
}
EDITED = [name for name, choices in ARGUMENTS.items() if len(choices) > 1]
# KERAS_EDIT_SEEDS=46 changes each argument once in each Keras.
SEEDS = range(int(os.environ.get("KERAS_EDIT_SEEDS", 2)))


def trained(folder, arguments):
    """Return the log of the script with these arguments, and its weights after two steps."""
    folder.mkdir()
    (folder / "train.py").write_text(SCRIPT.format(**arguments))
    result = python("-m", "visualizable", "run", "--logdir", "log", "train.py", cwd=folder)
    return str(folder / "log"), result.stdout


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_other_weights_are_a_difference_and_a_rerun_is_none(seed, tmp_path, capsys):
    chance, kind = random.Random(seed), KINDS[seed % len(KINDS)]
    name = EDITED[(seed // 2 + seed % 2) % len(EDITED)]
    usual = {key: chance.choice(choices) for key, choices in ARGUMENTS.items()}
    usual["jit"] = ""  # Compiling takes seconds.
    usual["keras"] = "keras = tf.keras" if kind == "tf.keras" else f"import {kind} as keras"
    usual["seeding"] = "keras.utils.set_random_seed" if TF2 else "tf.set_random_seed"
    other = chance.choice([choice for choice in ARGUMENTS[name] if choice != usual[name]])

    log, weights = trained(tmp_path / "first", usual)
    again, _ = trained(tmp_path / "again", usual)
    edited, new_weights = trained(tmp_path / "edited", {**usual, name: other})
    assert main(["diff", log, again]) == 0, capsys.readouterr().out
    status = main(["diff", log, edited])
    assert status == 1 or (status == 0 and new_weights == weights), f"{name}: {other}"
    print(f"{kind} {name}: exit {status}, {'same' if new_weights == weights else 'other'} weights")
