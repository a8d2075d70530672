"""Generated training programs with one planted NaN, or none. Each returns its losses and weights."""

import random
from typing import NamedTuple

import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as v1

PLANTS = [None, "feed", "weight", "forward", "gradient", "update", "evaluation"]
STYLES = ["session", "function", "fit"]


class Plan(NamedTuple):
    style: str
    plant: object
    is_scaled: bool
    steps: int
    at: int  # The step of the plant, from 0. A weight may also be spoiled after the last.
    width: int
    has_momentum: bool
    seed: int


def plan_of(seed, styles):
    """Seeds in a row go through every plant, and then through every style and both precisions."""
    chance, kinds = random.Random(seed), seed // len(PLANTS)
    plant, style = PLANTS[seed % len(PLANTS)], styles[(seed + kinds) % len(styles)]
    steps = chance.randint(6, 24)
    at = chance.choice([0, steps - (plant != "weight"), chance.randrange(steps)])
    width, has_momentum = chance.randint(2, 5), chance.random() < 0.5
    return Plan(style, plant, seed % 2 == 1, steps, at, width, has_momentum, seed)


def run(plan):
    return {"session": in_session, "function": in_function, "fit": in_fit}[plan.style](plan)


def data(plan):
    """Return batches, one for evaluation, and the rates. A row's last two numbers steer the model."""
    rows = np.random.RandomState(plan.seed).uniform(0.5, 1, [plan.steps + 1, 4, 5]).astype("f")
    rates = np.full(plan.steps, 0.001, "f")
    if plan.plant == "update":
        rates[plan.at] = np.inf
    elif plan.plant == "evaluation":
        rows[-1, 1, 3] = -1
    elif plan.plant in ("feed", "forward", "gradient"):
        column, value = {"feed": (0, np.nan), "forward": (3, -1), "gradient": (4, 0)}[plan.plant]
        rows[plan.at, 2, column] = value
    return rows[:-1], rows[-1], rates


def first_weights(plan):
    return np.random.RandomState(plan.seed).uniform(0.5, 1, [3, plan.width]).astype("f")


def spoiled(weights):
    weights = np.array(weights)
    weights[1, 0] = np.nan
    return weights


def model(plan, rows, w):
    rows, w = (tf.cast(each, "float16" if plan.is_scaled else "float32") for each in (rows, w))
    hidden = rows[:, :3] @ w
    shifted = hidden + tf.math.log(rows[:, 3:4])
    length = tf.sqrt(tf.reduce_sum(shifted * shifted, 1, keepdims=True) * rows[:, 4:])
    return tf.cast(length, "float32")


def loss_of(output):
    return tf.reduce_mean(tf.square(output - 20))


def in_session(plan):
    batches, held_out, rates = data(plan)
    with tf.Graph().as_default(), v1.Session() as session:
        rows, rate = v1.placeholder(tf.float32, [4, 5]), v1.placeholder(tf.float32, [])
        w = v1.Variable(first_weights(plan), use_resource=plan.is_scaled or plan.has_momentum)
        loss = loss_of(model(plan, rows, w))
        optimizer = v1.train.MomentumOptimizer(rate, 0.5 * plan.has_momentum)
        if plan.is_scaled:
            scaling = getattr(v1, "mixed_precision", v1.train.experimental)
            optimizer = scaling.MixedPrecisionLossScaleOptimizer(optimizer, "dynamic")
        train, losses = optimizer.minimize(loss), []
        session.run(v1.global_variables_initializer())
        for step in range(plan.steps + 1):
            if plan.plant == "weight" and step == plan.at:
                w.load(spoiled(session.run(w)), session)
            if step < plan.steps:
                losses += session.run([loss, train], {rows: batches[step], rate: rates[step]})[:1]
            if step % 5 == 4:
                losses.append(session.run(loss, {rows: held_out}))
        return losses, [session.run(w)]


def keras_optimizer(plan):
    optimizer = tf.keras.optimizers.SGD(0.001, 0.5 * plan.has_momentum)
    return tf.keras.mixed_precision.LossScaleOptimizer(optimizer) if plan.is_scaled else optimizer


def in_function(plan):
    batches, held_out, rates = data(plan)
    w, optimizer, losses = tf.Variable(first_weights(plan)), keras_optimizer(plan), []
    optimizer.build([w])
    is_keras_3 = hasattr(optimizer, "scale_loss")

    @tf.function(autograph=False)
    def train(rows):
        with tf.GradientTape() as tape:
            loss = scaled = loss_of(model(plan, rows, w))
            if plan.is_scaled:
                scaled = (optimizer.scale_loss if is_keras_3 else optimizer.get_scaled_loss)(loss)
        gradients = tape.gradient(scaled, [w])
        if plan.is_scaled and not is_keras_3:
            gradients = optimizer.get_unscaled_gradients(gradients)
        optimizer.apply_gradients(zip(gradients, [w]))
        return loss, tf.linalg.global_norm(gradients)

    evaluate = tf.function(lambda rows: loss_of(model(plan, rows, w)), autograph=False)
    for step in range(plan.steps + 1):
        if plan.plant == "weight" and step == plan.at:
            w.assign(spoiled(w))
        if step < plan.steps:
            if plan.plant == "update":
                optimizer.learning_rate = float(rates[step])
            losses.append(train(batches[step])[0].numpy())
        if step % 5 == 4:
            losses.append(evaluate(held_out).numpy())
    return losses, [w.numpy()]


def in_fit(plan):
    batches, held_out, rates = data(plan)
    keras, losses = tf.keras, []

    class Length(keras.layers.Layer):
        def build(self, shape):
            self.w = self.add_weight(name="w", shape=[3, plan.width])

        def call(self, rows):
            return model(plan, rows, self.w)

    class Planter(keras.callbacks.Callback):
        def on_train_batch_begin(self, step, logs=None):
            if plan.plant == "weight" and step == plan.at:
                layer.set_weights([spoiled(layer.get_weights()[0])])
            if plan.plant == "update":
                self.model.optimizer.learning_rate = float(rates[step])

        def on_train_end(self, logs=None):
            if plan.plant == "weight":
                self.on_train_batch_begin(plan.steps)

    layer, given = Length(), keras.Input([5])
    net = keras.Model(given, layer(given))
    layer.set_weights([first_weights(plan)])
    net.compile(keras_optimizer(plan), "mse")
    x, y = batches.reshape(-1, 5), np.full([4 * plan.steps, 1], 20, "f")
    options = {"callbacks": [Planter()], "shuffle": False, "verbose": 0}
    history = net.fit(x, y, 4, validation_data=(held_out, y[:4]), **options).history
    losses += history["loss"] + history["val_loss"]
    return losses, net.get_weights()
