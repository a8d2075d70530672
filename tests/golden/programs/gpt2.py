"""The real GPT-2 code with two blocks, under `record`."""

import pin
import tensorflow.compat.v1 as tf
from support import models

import visualizable as vz

tf.disable_v2_behavior()
code = models.load("gpt_2_simple.src.model")
with vz.record(code):
    tokens = tf.placeholder(tf.int32, [1, 8], "tokens")
    logits = code.model(code.HParams(100, 16, 8, 2, 2), tokens)["logits"]

view = vz.view(tf.get_default_graph())
view.write("log")
pin.view_ops("all", view)
pin.text("all", "tabulate", vz.tabulate(view, depth=3, compute_flops=True))
pin.formats("all", "table log --flops", "csv")
