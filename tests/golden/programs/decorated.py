"""TF1 code under the decorators: variables, control flow, training and a checkpoint."""

import json
from pathlib import Path

import pin
import tensorflow.compat.v1 as tf

import visualizable as vz
from visualizable import vclass, vfun

tf.disable_v2_behavior()


@vclass
class Dense:
    def __init__(self, size):
        self.kernel = tf.Variable(tf.ones([size, size]))
        self.bias = tf.Variable(tf.zeros([size]), name="b")

    def __call__(self, x):
        product = tf.matmul(x, self.kernel)
        return tf.tanh(product + self.bias)


@vfun
def scaled(x):
    with tf.variable_scope("norm"):
        gain = tf.get_variable("gain", initializer=1.0)
    return x * gain


@vfun
def flow(x):
    is_big = tf.reduce_sum(x) > 1
    chosen = tf.cond(is_big, lambda: x / 2, lambda: x)
    count, doubled = tf.while_loop(lambda i, v: i < 2, lambda i, v: (i + 1, v * 2), [0, chosen])
    return doubled


@vfun
def model(x):
    for _ in range(2):
        layer = Dense(4)
        x = layer(x)
    hidden = scaled(x)
    shown = flow(hidden)
    loss = tf.reduce_mean(hidden)
    (slope,) = tf.gradients(loss, [x])
    train = tf.train.MomentumOptimizer(0.1, 0.9).minimize(loss)
    return train


model(tf.placeholder(tf.float32, [2, 4], name="input"))
saver = tf.train.Saver()
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    saver.save(session, "saved/m", write_meta_graph=False)
    saver.restore(session, "saved/m")

graph = tf.get_default_graph()
view = vz.view(graph)
view.write("log")
pin.ops("names", graph, view)
pin.data("checkpoint", "keys", tf.train.list_variables("saved/m"))
pin.data("checkpoint", "original_var_list", {k: v.name for k, v in vz.original_var_list().items()})
pin.data("checkpoint", "side file", json.loads(Path("saved/m.visualizable.json").read_text()))
pin.diffs("checkpoint", "saved/m", "log")
pin.live_table("tables", graph)
pin.tables("tables", "log")
for name in "model/loss", "model/scaled/mul", "no_such_op":
    pin.command("names", f"where log {name}")
pin.page("page", "explore log")
