"""Plain TF1 code under `record`, before and after an edit."""

import pin
import tensorflow.compat.v1 as tf

import visualizable as vz

tf.disable_v2_behavior()


class Dense:
    def __init__(self, size):
        self.kernel = tf.Variable(tf.ones([4, size]))
        self.bias = tf.Variable(tf.zeros([size]), name="b")

    def __call__(self, x, activation):
        product = tf.matmul(x, self.kernel)
        return activation(product + self.bias)


def scaled(x):
    with tf.variable_scope("norm"):
        gain = tf.get_variable("gain", initializer=1.0)
    return x * gain


def flow(x):
    is_big = tf.reduce_sum(x) > 1
    chosen = tf.cond(is_big, lambda: x / 2, lambda: x)
    count, doubled = tf.while_loop(lambda i, v: i < 2, lambda i, v: (i + 1, v * 2), [0, chosen])
    return doubled


def model(x, sizes, activation, rate):
    for size in sizes:
        layer = Dense(size)
        x = layer(x, activation)
    hidden = scaled(x)
    shown = flow(hidden)
    loss = tf.reduce_mean(hidden)
    (slope,) = tf.gradients(loss, [x])
    train = tf.train.MomentumOptimizer(rate, 0.9).minimize(loss)
    return train


def build(*settings):
    with tf.Graph().as_default() as graph, vz.record():
        model(tf.placeholder(tf.float32, [2, 4], name="input"), *settings)
        saver = tf.train.Saver()
    return graph, saver


graph, saver = build([4, 4], tf.tanh, 0.1)
view = vz.view(graph)
view.write("before")
vz.view(build([4, 4], tf.nn.relu, 0.5)[0]).write("after")
vz.view(build([4, 3], tf.tanh, 0.1)[0]).write("narrow")
pin.ops("names", graph, view)
for name in "model/loss", "MatMul_1":
    pin.command("names", f"where before {name}")
pin.live_table("tables", graph)
pin.tables("tables", "before")
pin.page("page", "explore before")
pin.diffs("diff", "before", "after")

with tf.Session(graph=graph) as session:
    session.run(tf.global_variables_initializer())
    saver.save(session, "saved/m", write_meta_graph=False)
pin.data("diff", "checkpoint keys", tf.train.list_variables("saved/m"))
pin.diffs("diff", "saved/m", "narrow")
pin.command("diff", "diff before narrow")
