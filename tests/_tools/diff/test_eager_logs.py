"""`diff` of the logs of two eager scripts."""

import pytest
from support.helpers import needs_tf2
from support.keras_kinds import keras  # noqa: F401
from support.programs.eager_scripts import logged

import visualizable as vz

pytestmark = needs_tf2
SCRIPT = """
    model = keras.Sequential([keras.layers.Dropout(0.1), keras.layers.Dense(3, activation="relu")])
    optimizer = keras.optimizers.SGD(0.125, momentum=0.5)
    data = tf.constant(X)
    for step in range(2):
        x = tf.gather(data, np.random.randint(0, 24, 8))
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(model(x @ g, training=True))
        by_hand, *gradients = tape.gradient(loss, [g, *model.trainable_weights])
        optimizer.apply_gradients(zip(gradients, model.trainable_weights))
        g.assign_sub(0.25 * by_hand)
    """
EDITS = [
    ("SGD(0.125, momentum=0.5)", "Adam(0.125)", "optimizer: SGD → Adam"),
    ("0.125", "0.0625", "optimizer.learning_rate: 0.125 → 0.0625"),
    ("momentum=0.5", "momentum=0.75", "optimizer.momentum: 0.5 → 0.75"),
    ("0.25 *", "2.0 *", "0.25 → 2"),
    ('"relu"', '"tanh"', "Relu → Tanh"),
]


def test_two_runs_of_an_unseeded_script_are_the_same(keras, tmp_path):  # noqa: F811
    found = vz.diff(*(logged(tmp_path, SCRIPT, keras=keras) for _ in range(2)))
    assert not found, found


@pytest.mark.slow
def test_each_edit_is_seen(keras, tmp_path):  # noqa: F811
    before = logged(tmp_path, SCRIPT, keras=keras)
    for old, new, said in EDITS:
        found = vz.diff(before, logged(tmp_path, SCRIPT.replace(old, new), keras=keras))
        assert said in str(found), found


SELECTING = """
    data = tf.constant(X)
    for step in range(2):
        {before}
        with tf.GradientTape() as tape:
            {inside}
            loss = tf.reduce_sum(rows @ w)
        w.assign_sub(tape.gradient(loss, w))
    """
MASK = "rows = tf.boolean_mask(data, tf.range(24, dtype='int64') != tf.argmax(data[:, 0]))"


@pytest.mark.parametrize(
    "before, inside, old, new",
    [
        ("", MASK, "argmax", "argmin"),
        (MASK, "", "argmax", "argmin"),
        ("", "rows = data[1:]", "[1:]", "[:-1]"),
    ],
    ids=["mask", "mask before the tape", "shift"],
)
def test_an_edit_to_which_rows_the_model_takes_is_seen(tmp_path, before, inside, old, new):
    script = SELECTING.format(before=before, inside=inside)
    first = logged(tmp_path, script)
    assert not vz.diff(first, logged(tmp_path, script))
    assert vz.diff(first, logged(tmp_path, script.replace(old, new)))
