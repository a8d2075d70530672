"""What changes training is a difference, also where no op holds it."""

import json
import os

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import needs_tf2
from support.keras_kinds import keras  # noqa: F401
from support.processes import ROOT, python

import visualizable as vz
from visualizable._tools.diff.graphs.pairing.statement_keys import differ

pytestmark = pytest.mark.filterwarnings("ignore:You are saving your model as an HDF5")


def compiled(keras, dense=(), rate=0.5, seed=1, learning_rate=0.1, loss="mse", **options):  # noqa: F811
    x = keras.Input((2,))
    y = keras.layers.Dropout(rate, seed=seed)(keras.layers.Dense(2, **dict(dense))(x))
    model = keras.Model(x, y)
    model.compile(keras.optimizers.SGD(learning_rate), loss, **options)
    return model


def details(found):
    return [text for change in found.changes if not change.follows for text in change.details]


def test_live_models_and_their_files(keras, tmp_path):  # noqa: F811
    edits = {
        "dense": {"kernel_initializer": "ones", "bias_regularizer": keras.regularizers.l2(0.5)},
        "rate": 0.25,
        "learning_rate": 0.2,
        "loss": "mae",
    }
    models = compiled(keras), compiled(keras, **edits)
    files = [str(tmp_path / f"{name}.h5") for name in "ab"]
    for model, file in zip(models, files):
        model.save(file)
    for pair in (models, files):
        text = "\n".join(details(vz.diff(*pair)))
        assert " → Ones" in text and "regularizer: None → L" in text, text
        assert "optimizer.learning_rate: 0.1 → 0.2" in text and "0.5 → 0.25" in text, text
        assert "loss: mean_squared_error → mean_absolute_error" in text
    assert not vz.diff(models[1], files[1])


def test_other_spellings_are_none_and_no_seed_is_used_up(keras):  # noqa: F811
    model = compiled(keras)
    other = compiled(keras, loss=keras.losses.MeanSquaredError(), loss_weights=[1.0])
    assert not vz.diff(model, model) and not vz.diff(model, other)


@needs_tf2
def test_a_function_of_the_users_is_known_by_its_code(keras):  # noqa: F811
    def square(labels, y):
        return (labels - y) ** 2

    def renamed(wanted, got):
        return (wanted - got) ** 2

    first = vz.view(compiled(keras, loss=square))
    assert not vz.diff(first, compiled(keras, loss=renamed))
    other = compiled(keras, loss=lambda labels, y: (labels - y) ** 4, jit_compile=True)
    assert details(vz.diff(first, other)) == [
        "loss: square → <lambda>",
        "jit_compile: False → True",
    ]


@needs_tf2
def test_a_model_that_computes_its_own_loss(keras):  # noqa: F811
    def scaled(factor):
        class Scaled(keras.Sequential):
            def compute_loss(self, *args, **kwargs):
                return self.factor * super().compute_loss(*args, **kwargs)

        model = Scaled([keras.Input((2,)), keras.layers.Dense(2)])
        model.factor = factor
        model.compile("sgd", "mse")
        return model

    assert not vz.diff(scaled(1), scaled(1))
    assert details(vz.diff(scaled(1), scaled(2))) == ["model.compute_loss.factor: 1 → 2"]


@needs_tf2
def test_what_a_loss_reads_unseen_or_in_an_earlier_log_is_not_compared(keras, tmp_path):  # noqa: F811
    scale = 2
    model = compiled(keras, loss=lambda labels, y: (labels - y) * scale * len(os.environ))
    vz.view(model).write(tmp_path)
    assert "Not compared: loss.os," in str(vz.diff(tmp_path, model))
    file = tmp_path / "visualizable.json"
    earlier = file.read_text().replace("<code>2_", "<code>").replace("loss.os", "loss.scale")
    file.write_text(earlier)
    scale = 3
    found = vz.diff(tmp_path, model)
    assert not found and "Not compared: loss," in str(found)


@needs_tf2
def test_the_weights_that_are_spared_their_decay(keras):  # noqa: F811
    def sparing(*names):
        model = compiled(keras)
        model.compile(keras.optimizers.AdamW(), "mse")
        model.optimizer.exclude_from_weight_decay(var_names=list(names))
        return model

    found = vz.diff(sparing(), sparing("bias"))
    assert details(found) == ["optimizer.exclude_from_weight_decay: None → [1]"]


@needs_tf2
def test_a_step_of_ones_own_has_its_optimizer_and_jit_compile(keras):  # noqa: F811
    def logged(rate, **options):
        weight, optimizer = tf.Variable(1.0), keras.optimizers.SGD(rate)
        optimizer.build([weight])
        with vz.record():
            step = tf.function(lambda: optimizer.apply_gradients([(weight * 2, weight)]), **options)
            traced = step.get_concrete_function()
        optimizer.learning_rate = 7.0  # A callback may do so at any time.
        return vz.view(traced)

    found = details(vz.diff(logged(0.1), logged(0.2, jit_compile=True)))
    assert {"optimizer.learning_rate: 0.1 → 0.2", "jit_compile: False → True"} <= set(found)


@needs_tf2
def test_strings_and_arrays_are_stored_as_digests(keras, tmp_path):  # noqa: F811
    class Download(keras.initializers.Initializer):
        def __init__(self, token):
            self.token = token

        def __call__(self, shape, dtype=None):
            return tf.ones(shape) * len(self.token[:1])

    for token in ("ZQone", "ZQtwo"):
        dense = {"kernel_initializer": Download(token)}
        vz.view(compiled(keras, dense)).write(tmp_path / token[2:], source=False)
    assert details(vz.diff(tmp_path / "one", tmp_path / "two")) == ["initializer.token: differs"]
    assert not any(b"ZQ" in path.read_bytes() for path in tmp_path.glob("*/*"))


def test_a_log_without_settings_reads_as_not_compared(tmp_path):
    sample = ROOT / "tests" / "samples" / "format-1-settings"
    vz.view(sample).write(tmp_path)
    assert "which a side does not record" not in str(vz.diff(sample, tmp_path))
    file = tmp_path / "visualizable.json"
    stored = json.loads(file.read_text())
    stored["settings"][0][2]["optimizer.learning_rate"] = "5"
    file.write_text(json.dumps(stored))
    assert details(vz.diff(sample, tmp_path)) == ["optimizer.learning_rate: 0.5 → 5"]
    del stored["settings"], stored["script_updates"]
    file.write_text(json.dumps(stored))
    found = vz.diff(sample, tmp_path)
    assert not found and "Not compared: Keras's initializers, the settings of its" in str(found)


SESSION = """\
import numpy as np, tensorflow.compat.v1 as tf
tf.disable_v2_behavior()
x, rate = tf.placeholder(tf.float32, [2]), tf.placeholder(tf.float32, [])
w, average = tf.Variable([1.0, 2.0]), tf.Variable([0.0, 0.0], trainable=False)
train = tf.train.GradientDescentOptimizer(rate).minimize(tf.reduce_sum(w * x))
follow = average.assign(0.5 * (average + w))
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    session.run(train, {{x: np.random.rand(2), rate: {}}})
    {}
"""


def test_an_update_that_no_longer_runs_and_a_fed_rate(tmp_path):
    for name, blanks in {"a": (0.1, "session.run(follow)"), "b": (0.2, "pass")}.items():
        (tmp_path / "train.py").write_text(SESSION.format(*blanks))
        python("-m", "visualizable", "run", "--logdir", name, "train.py", cwd=tmp_path)
    found = vz.diff(tmp_path / "a", tmp_path / "b")
    assert sorted(details(found)) == ["is fed 0.1 → 0.2", "no longer runs"]
    assert "follow = average.assign" in str(found)
    file = tmp_path / "a" / "graph" / "visualizable.json"
    file.write_text(json.dumps({**json.loads(file.read_text()), "script_updates": None}))
    found = vz.diff(tmp_path / "a", tmp_path / "b")
    assert details(found) == ["is fed 0.1 → 0.2"] and "Not compared: which updates" in str(found)


def test_a_script_that_is_ended_at_its_first_step(tmp_path):
    for name, rate in {"a": 0.1, "b": 0.2}.items():
        (tmp_path / "train.py").write_text(SESSION.format(rate, "session.run(follow)"))
        python("-m", "visualizable", "run", "--logdir", name, "--steps=1", "train.py", cwd=tmp_path)
    found = vz.diff(tmp_path / "a", tmp_path / "b")
    assert details(found) == ["is fed 0.1 → 0.2"]
    assert "which updates the script runs, if they come after step 1" in str(found)


def fitted(keras, **dense):  # noqa: F811
    """Return the view of the graph in which `fit` trains a model."""
    with vz.record():
        hidden = keras.layers.Dense(2, **dense)
        model = keras.Sequential([keras.Input((2,)), hidden, keras.layers.Dense(2)])
        model.compile("sgd", "mse")
        data = np.ones((2, 2), "float32")
        return vz.view(tf.function(model.train_step).get_concrete_function((data, data)))


@needs_tf2
def test_a_custom_gradient_and_a_regularizer_belong_to_their_layer(keras):  # noqa: F811
    edits = ({}, {"activation": "swish"}, {"kernel_regularizer": "l2"})
    plain, *others = [fitted(keras, **{"activation": "relu", **edit}) for edit in edits]
    for other in others:
        found = vz.diff(plain, other)
        (finding,) = found._reports[0].findings
        assert "hidden" in finding.after.code
        moved = [change for change in found.changes if change.after and "igmoid" in change.after]
        assert {change.origin.line for change in moved} <= {finding.after.line}


@pytest.mark.parametrize(
    ("old", "new", "is_edit"),
    [
        ("f(a, from_logits=True)", "f(a, from_logits=False)", True),
        ("y = f(x, l1=0.1)", "y = f(x, l2=0.1)", True),
        ("y = a if b else None", "y = a if b else True", True),
        ("y = a and b", "y = a or b", True),
        ("if not done:", "if done:", True),
        ("y = f(x, k='a b')", "y = f(x, k='ab')", True),
        ("y = f(x, rate=0.10)", "out = f(\n  (h),  # why\n  rate=.1,\n)", False),
        ("for a in map(lambda b: -b, c):", "for x in map(lambda y: -y, z):", False),
    ],
)
def test_statements_compare_by_their_ast(old, new, is_edit):
    assert differ(old, new) == is_edit
