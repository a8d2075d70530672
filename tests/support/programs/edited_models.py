"""Generates the source of a small model, and a version of it with one known edit."""

import copy
import random
from dataclasses import dataclass, field

HELPERS = """
def dense(x, units, trainable=True):
    w = tf.Variable(tf.random_normal([int(x.shape[1]), units]), trainable=trainable)
    b = tf.Variable(tf.zeros([units]))
    return tf.matmul(x, w) + b

def block(x):
    hidden = tf.nn.elu(dense(x, 5))
    return x + dense(hidden, int(x.shape[1]))

def build():
"""
FORMS = {
    "dense": "dense({0}, {value})",
    "frozen": "dense({0}, {value}, trainable=False)",
    "act": "tf.nn.{value}({0})",
    "leaky": "tf.nn.leaky_relu({0}, alpha={value})",
    "scale": "{0} * {value}",
    "block": "block({0})",
    "join": "tf.concat([{0}, {1}], 1)",
    "gate": "{0} - tf.reduce_mean({1}, 1, keepdims=True)",
    "cond": "tf.cond(flag, lambda: {0} + {value}, lambda: -{0})",
    "square": "tf.square({0})",
}
VALUES = {
    "dense": [4, 8, 16],
    "act": ["relu", "tanh", "softplus"],
    "leaky": [0.1, 0.3],
    "scale": [0.5, 2.0],
    "cond": [1.5, 2.5],
}
EDITS = ["value", "value", "insert", "remove", "rewire", "freeze"]


@dataclass(eq=False)
class Step:
    key: int
    form: str
    reads: list = field(default_factory=list)  # the keys of earlier steps; 0 is the input
    value: object = None


def generate(rng):
    steps = [Step(1, "dense", [0], 8)]
    for key in range(2, rng.randint(6, 14)):
        form = rng.choice([*VALUES, "dense", "act", "block", "block", "join", "gate"])
        reads = [key - 1 if rng.random() < 0.8 else rng.randrange(key)]
        reads += [rng.randrange(key)] * (form in ("join", "gate"))
        steps.append(Step(key, form, reads, rng.choice(VALUES.get(form, [None]))))
    return steps


def edit(steps, rng):
    """Return the edited steps, the kind of edit, and the key of the edited step."""
    while True:
        edited, kind = copy.deepcopy(steps), rng.choice(EDITS)
        at = rng.randrange(len(steps))
        step = edited[at]
        readers = [other for other in edited if step.key in other.reads]
        if kind == "value" and step.form in VALUES:
            step.value = rng.choice([value for value in VALUES[step.form] if value != step.value])
        elif kind == "freeze" and step.form == "dense":
            step.form = "frozen"
        elif kind == "insert" and readers:
            step = Step(99, rng.choice(["square", "dense", "block"]), [step.key], 6)
            edited.insert(at + 1, step)
            for reader in readers:
                reader.reads = [99 if key == step.reads[0] else key for key in reader.reads]
        elif kind == "remove" and readers and at and step.form not in ("join", "gate"):
            edited.remove(step)
            for reader in readers:
                reader.reads = [step.reads[0] if key == step.key else key for key in reader.reads]
        elif kind == "rewire" and step.form == "gate" and step.key > 2:
            step.reads[1] = rng.choice([key for key in range(step.key) if key != step.reads[1]])
        else:
            continue
        return edited, kind, step.key


def source(steps, ends, trains, rng=None):
    """Return the code, and the line of each step. With `rng`, it is also rearranged harmlessly."""
    names = {key: f"v{key}" for key in (0, *(step.key for step in steps))}
    lines = HELPERS.splitlines()
    if rng is not None:
        names.update({key: f"renamed_{key}" for key in names if rng.random() < 0.3})
        steps = _moved(steps, rng)
    lines += [f"    {names[0]} = tf.placeholder(tf.float32, [2, 3])"]
    lines += ["    flag = tf.placeholder(tf.bool, [])"]
    places = {}
    for step in steps:
        code = FORMS[step.form].format(*(names[key] for key in step.reads), value=step.value)
        if rng is not None and rng.random() < 0.3:
            lines += ["", "    # A comment moves the lines."]
            code = "(\n        " + code.replace(", ", ",\n        ") + "\n    )"
        places[step.key] = len(lines) + 1
        lines += f"    {names[step.key]} = {code}".splitlines()
    summed = ", ".join(f"tf.reduce_sum({names[key]})" for key in ends)
    lines += [f"    loss = tf.stack([{summed}])"]
    if trains:
        lines += ["    tf.train.AdamOptimizer().minimize(tf.reduce_mean(loss))"]
    lines += ["    tf.train.Saver()", "    tf.global_variables_initializer()"]
    return "import tensorflow.compat.v1 as tf" + "\n".join(lines) + "\n", places


def ends_of(steps):
    return [step.key for step in steps if not any(step.key in other.reads for other in steps)]


def _moved(steps, rng):
    """Put the steps in another order in which each still follows those that it reads."""
    waiting, done = list(steps), []
    while waiting:
        known = {0, *(step.key for step in done)}
        done.append(rng.choice([step for step in waiting if known.issuperset(step.reads)]))
        waiting.remove(done[-1])
    return done


def seeded(seed):
    rng = random.Random(seed)
    return rng, generate(rng), rng.random() < 0.5
