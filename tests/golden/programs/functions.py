"""A tf.Module whose tf.functions call each other."""

import pin
import tensorflow.compat.v2 as tf

import visualizable as vz

tf.enable_v2_behavior()


@tf.function
def normalize(x):
    mean = tf.reduce_mean(x, axis=-1, keepdims=True)
    return x - mean


class Block(tf.Module):
    def __init__(self):
        super().__init__()
        self.kernel = tf.Variable(tf.ones([4, 4]))

    def __call__(self, x):
        mixed = tf.matmul(normalize(x), self.kernel)
        return x + tf.nn.relu(mixed)


class Net(tf.Module):
    def __init__(self, depth):
        super().__init__()
        self.blocks = [Block() for _ in range(depth)]
        self.scale = tf.Variable(2.0, trainable=False, name="scale")

    @tf.function
    def __call__(self, x):
        for block in self.blocks:
            x = block(x)
        logits = tf.cond(tf.reduce_sum(x) > 0, lambda: x * self.scale, lambda: -x)
        return logits


net, spec = Net(3), tf.TensorSpec([2, 4])
view = vz.view(net, spec)
view.write("before")
vz.view(Net(2), spec).write("after")
pin.view_ops("names", view)
pin.command("names", "where before mixed")
pin.live_table("tables", net, spec)
pin.tables("tables", "before")
pin.page("page", "explore before")
pin.diffs("diff", "before", "after")
pin.page("diff", "diff before after")
