"""A Keras weights file is a checkpoint: it differs from a model just if that cannot load it."""

import sys

import h5py
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import TF2, needs_tf2, op_names
from support.keras_kinds import keras  # noqa: F401
from support.messages import listening

import visualizable as vz
from visualizable._commands.cli import main

# ruff: noqa: F811


@pytest.fixture(autouse=True)
def session(keras):
    if TF2:
        yield
    else:
        with tf.Session() as made:
            yield made


@pytest.fixture(params=["newer", "older"] if TF2 else ["older"])
def save(request, keras, tmp_path):
    """Return a function that saves a model's weights alone, in one of the two layouts."""

    def save(model, name="old"):
        path = str(tmp_path / (name + (".weights.h5" if request.param == "newer" else ".h5")))
        if request.param == "older" and hasattr(keras, "ops"):  # It only reads such a file.
            from keras.src.legacy.saving.legacy_h5_format import save_weights_to_hdf5_group

            with h5py.File(path, "w") as file:
                save_weights_to_hdf5_group(file, model)
        else:
            model.save_weights(path)
        return path

    return save


def net(keras, classes=10, between=(), head="head", **options):
    x = inputs = keras.Input((4,))
    for layer in (keras.layers.Dense(8, name="body", **options), *between):
        x = layer(x)
    return keras.Model(inputs, keras.layers.Dense(classes, name=head)(x))


def loads(model, path, **options):
    try:
        model.load_weights(path, **options)
    except (ValueError, KeyError):
        return False
    return True


@pytest.fixture
def ended(capsys, monkeypatch):
    """Return a function that loads weights as `run` would, and gives what it prints."""

    def end(model, *args, **options):
        with pytest.raises(Exception) as caught:
            model.load_weights(*args, **options)
        capsys.readouterr()
        return messages.replace_traceback(caught.value) and capsys.readouterr().err

    monkeypatch.setattr(sys, "excepthook", sys.__excepthook__)
    with listening() as messages:
        yield end


def test_another_shape_is_listed_at_its_line(keras, save, ended):
    path = save(net(keras))
    with vz.record():
        model = net(keras, 5)
    changed = "changed head/kernel: float32[8,10] in the checkpoint, float32[8,5] in the model"
    before = op_names()
    found = vz.diff(path, model)
    assert op_names() == before
    assert [change.kind for change in found.changes] == ["changed"] * 2
    # TensorFlow 1 gives a variable the stored shape without a word.
    for text in (str(found), ended(model, path)) if TF2 else [str(found)]:
        assert changed in text and "Dense(classes, name=head)" in text
    assert "float32[8,5] in the model, float32[8,10] in the" in str(vz.diff(model, path))


def test_it_differs_just_if_the_load_fails(keras, save):
    layers = keras.layers
    path = save(net(keras, between=[layers.BatchNormalization()]))
    for between, options in [
        ([layers.BatchNormalization()], {"head": "renamed"}),
        ([layers.Dropout(0.1), layers.BatchNormalization(trainable=False)], {}),
        ([layers.BatchNormalization(scale=False)], {}),
        ([layers.BatchNormalization()], {"use_bias": False}),
        ([layers.BatchNormalization(), layers.Dense(8)], {}),
    ]:
        model = net(keras, between=between, **options)
        assert bool(vz.diff(path, model)) != loads(model, path)


def test_one_more_layer_is_named_and_shifts_no_other(keras, save, ended):
    path = save(net(keras))
    model = net(keras, between=[keras.layers.BatchNormalization(name="norm")])
    found = vz.diff(path, model).changes
    assert {(change.kind, change.after.split("/")[0]) for change in found} == {("added", "norm")}
    assert "norm/gamma: float32[8], missing from the checkpoint" in ended(model, path)


def test_a_subclass_with_nested_layers_and_an_optimizer_fits_its_own_file(keras, save):
    if not hasattr(keras.Model, "variables"):
        pytest.skip("Standalone Keras 2 does not track the layers in a list.")

    class Net(keras.Model):
        def __init__(self, width):
            super().__init__()
            self.stack = [keras.layers.Dense(width), keras.Sequential([keras.layers.Dense(2)])]

        def call(self, x):
            return self.stack[1](self.stack[0](x))

    trained, fresh, wider = Net(3), Net(3), Net(4)
    with pytest.raises(vz.VisualizableError, match="call or build it first"):
        vz.diff(save(net(keras)), fresh)
    for model in (trained, fresh, wider):
        model(tf.ones([1, 5]))
    trained.compile("adam", "mse")
    if TF2:
        trained.optimizer.build(trained.trainable_weights)
    assert not vz.diff(save(trained), fresh) and not vz.diff(save(fresh), trained)
    assert len(vz.diff(save(trained), wider).changes) == 3


def test_two_files(keras, save, tmp_path, capsys):
    old, same, new = (save(net(keras, size), name) for size, name in zip((10, 10, 5), "abc"))
    assert (main(["diff", old, same]), main(["diff", old, new])) == (0, 1)
    assert "float32[8,10] in the first checkpoint, float32[8,5]" in capsys.readouterr().out
    net(keras, 5).save(str(tmp_path / "whole.h5"))
    assert len(vz.diff(old, tmp_path / "whole.h5").changes) == 2
    assert not vz.diff(tmp_path / "whole.h5", new)
    with pytest.raises(vz.VisualizableError, match="compared only with a Keras model"):
        vz.diff(old, tf.Graph())


def test_a_model_that_is_not_built_has_only_its_weights_compared(keras, tmp_path, ended):
    def model(classes):
        return net(keras, classes, [keras.layers.Lambda(lambda x: x * 2)])

    path, other = str(tmp_path / "model.h5"), str(tmp_path / "other.h5")
    model(10).save(path)
    model(10).save(other)
    found = vz.diff(path, model(10))
    assert not found and "was not built" in str(found) and "Only the keys" in str(found)
    assert "not used by the model" in ended(net(keras, use_bias=False), path)
    with pytest.raises(vz.VisualizableError, match="to compare the layers too"):
        vz.diff(path, other)


def test_so_has_one_that_keras_fails_to_build(keras, tmp_path):
    net(keras).save(str(tmp_path / "model.h5"))
    with h5py.File(str(tmp_path / "model.h5"), "r+") as file:
        config = tf.compat.as_str(file.attrs["model_config"])
        file.attrs["model_config"] = config.replace('"units"', '"output_dim"')  # as in Keras 1
    assert len(vz.diff(tmp_path / "model.h5", net(keras, 5)).changes) == 2


def test_a_load_by_name_is_paired_by_name(keras, tmp_path, ended):
    net(keras).save(str(tmp_path / "model.h5"))
    model = net(keras, between=[keras.layers.Dense(8, name="new")], use_bias=False)
    text = ended(model, str(tmp_path / "model.h5"), by_name=True)
    assert "removed body/bias" in text and "new/" not in text


def test_a_missing_or_damaged_file_keeps_its_traceback(keras, tmp_path, ended):
    path = tmp_path / "model.weights.h5"
    assert not ended(net(keras), str(path))
    path.write_bytes(b"\x89HDF\r\n\x1a\n" + bytes(100))
    assert not ended(net(keras), str(path))


@needs_tf2
def test_a_suffix_that_misleads_keras_is_the_cause(keras, save, tmp_path, ended):
    path = tmp_path / save(net(keras))
    wrong = path.rename(tmp_path / ("a.h5" if ".weights" in path.name else "a.weights.h5"))
    assert "Keras goes by the suffix" in ended(net(keras), str(wrong))
