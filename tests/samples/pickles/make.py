"""Writes a release's samples. With it installed, run `python - < ../make.py` in their folder.

cloudpickle stores bytecode, so each Python writes its own sample of decorated code.
"""

import os
import pickle
import sys

import cloudpickle
import tensorflow.compat.v1 as tf

import visualizable as vz


@vz.vfun(scope="sent")
def function(x):
    y = abs(x)
    return y


@vz.vfun
def generator(x):
    for _ in range(2):
        step = abs(x)
        yield step


@vz.vclass
class Policy:
    def __init__(self, x):
        self.hidden = abs(x)

    def act(self):
        action = function(self.hidden) + 1
        return action

    async def wait(self):
        waited = abs(self.hidden)
        return waited

    async def stream(self):
        item = abs(self.hidden)
        yield item


def layer(x, activation):
    w = tf.Variable(tf.ones([3, 3]))
    return activation(tf.nn.bias_add(tf.matmul(x, w), tf.ones([3])))


def model(activation):
    with tf.Graph().as_default() as graph, vz.record():
        x = h = tf.placeholder(tf.float32, [2, 3])
        for _ in range(4):
            h = layer(h, activation)
        loss = tf.log(-h)
    return graph, x, loss


def results():
    graph, x, loss = model(tf.nn.relu)
    feeds = {x: [[1.0] * 3] * 2}
    with graph.as_default(), tf.Session() as session:
        session.run(tf.global_variables_initializer())
        schedule = vz.schedule(loss, session=session, feed_dict=feeds)
        bad_value = vz.find_nan(loss, session=session, feed_dict=feeds)
        train = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
        with vz.watch(nan=False, profile=True) as watch:
            for _ in range(30):
                session.run(train, feeds)
    graph = model(tf.nn.relu)[0]
    return {
        "summary": vz.summarize(graph),
        "pass": next(one for one in schedule.passes if one.changes),
        "fusion": schedule.fusions[0],
        "step": schedule.steps[-1],
        "bad_value": bad_value,
        "profile": watch.profile,
        "difference": vz.diff(graph, model(tf.tanh)[0]).changes[0],
        "errors": [vz.VisualizableError("a"), vz.VisualizableWarning("b")],
        "decorator": vz.vfun(scope="later"),
        "public": {name: getattr(vz, name) for name in vz.__all__},
    }


folder = os.path.dirname(os.path.dirname(vz.__file__)).encode()
code = cloudpickle.dumps((function, generator, Policy))
with open(f"python-{sys.version_info[0]}.{sys.version_info[1]}.pickle", "wb") as file:
    # A generator's wrapper names its file. Text of the same length keeps the pickle whole.
    file.write(code.replace(folder, b"released".ljust(len(folder), b"/")))
if not os.path.exists("objects.pickle"):
    objects = pickle.dumps(results(), protocol=4)
    with open("objects.pickle", "wb") as file:
        file.write(objects)
