"""Keras files are built from their configuration, and never run code."""

import importlib
import importlib.util
import json
import random
import shutil
import zipfile

import h5py
import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.board import runs_under
from support.helpers import TF2, needs_tf2, op_names
from support.refusals import refusal

import visualizable as vz
from visualizable._commands.cli import main
from visualizable._graph.view.loading.loading import load_run
from visualizable._graph.view.view import contents_of
from visualizable._tensorflow.keras import keras_building

PACKAGES = [name for name in ("keras", "tf_keras") if TF2 and importlib.util.find_spec(name)]
SUFFIXES = [".h5", ".keras"]


@pytest.fixture(params=PACKAGES or ["tf.keras"])
def keras(request):
    if TF2:
        yield importlib.import_module(request.param)
    else:
        with tf.Graph().as_default(), tf.Session():
            yield tf.keras


def small(keras, *more):
    return keras.Sequential([keras.layers.Dense(2, "relu", input_shape=(4,)), *more])


def saved(model, path):
    model.save(str(path))
    return path


def unzipped(model, folder):
    with zipfile.ZipFile(saved(model, folder / "model.keras")) as archive:
        archive.extractall(folder / "model")
    return folder / "model"


def params(target):
    return vz.summarize(target).rows[0].params


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_model_with_several_inputs_has_its_parameters_and_weights(keras, tmp_path, suffix):
    layers = keras.layers
    image, words = keras.Input((6, 6, 1), name="image"), keras.Input((3,), dtype="int32")
    seen = layers.Flatten()(layers.LayerNormalization()(layers.Conv2D(2, 3)(image)))
    read = layers.LSTM(3)(layers.Embedding(5, 2)(words))
    dense = layers.Dense(3, kernel_regularizer="l2", activation="softmax")
    # Keras 3 cannot read back an operator from its own `.h5` file.
    has_operators = suffix == ".keras" or not hasattr(keras, "ops")
    total = dense(seen) + read if has_operators else layers.add([dense(seen), read])
    model = keras.Model([image, words], total)
    model.compile("adam", lambda truth, guess: truth - guess)  # No view needs the loss.
    view = vz.view(saved(model, tmp_path / f"model{suffix}"))
    assert params(view) == model.count_params()
    assert "float32[None,6,6,1]" in str(vz.summarize(view).rows[0].inputs).replace("?", "None")
    loaded = contents_of(view).traced.target
    kernel = next(weight for weight in loaded.weights if tuple(weight.shape) == (32, 3))
    np.testing.assert_array_equal(keras_building.apart(kernel.numpy), dense.get_weights()[0])


@needs_tf2
def test_a_model_with_a_vocabulary(keras, tmp_path):
    text = keras.Input((1,), dtype="string")
    words = keras.layers.TextVectorization(vocabulary=["a", "b"], output_sequence_length=4)
    model = keras.Model(text, keras.layers.Embedding(4, 2)(words(text)))
    assert params(saved(model, tmp_path / "model.keras")) == 8


@pytest.mark.parametrize("stateful, batch", [(False, "?"), (True, "5")])
def test_the_batch_size_is_unknown_unless_a_state_has_it(keras, tmp_path, stateful, batch):
    layers = [keras.layers.InputLayer((3, 4), 5), keras.layers.SimpleRNN(2, stateful=stateful)]
    path = saved(keras.Sequential(layers), tmp_path / "model.h5")
    assert vz.summarize(path).rows[0].inputs == f"float32[{batch},3,4]"


def test_an_input_shape_gives_exact_flops(keras, tmp_path):
    x = keras.Input((4,), name="x")
    model = keras.Model(x, keras.layers.Dense(2)(x))
    path = saved(model, tmp_path / "model.h5")
    assert vz.summarize(path, inputs={"x": [3, 4]}, compute_flops=True).rows[0].flops == 54


def test_diff_builds_each_h5_model_once(keras, tmp_path, monkeypatch):
    paths = [saved(small(keras), tmp_path / name) for name in ("one.h5", "other.h5")]
    built, build = [], keras_building._built
    monkeypatch.setattr(
        keras_building, "_built", lambda file: built.append(file.path) or build(file)
    )
    vz.diff(*paths)
    assert built == list(map(str, paths)) and not keras_building._tried


def test_the_contents_count_and_not_the_suffix(keras, tmp_path):
    model = small(keras)
    saved(model, tmp_path / "model.h5").rename(tmp_path / "model.bin")
    (tmp_path / "model.json").write_text(model.to_json())
    assert params(tmp_path / "model.bin") == params(tmp_path / "model.json") == 10
    assert params(f"file://{tmp_path}/model.bin") == 10


def test_loading_leaves_the_graph_the_names_and_the_seeds_alone(keras, tmp_path):
    rnn = keras.Sequential([keras.layers.LSTM(2, input_shape=(3, 4)), keras.layers.Dense(1)])
    path = saved(rnn, tmp_path / "model.h5")

    def next_number():
        return int(keras.layers.LSTMCell(1).name.rpartition("_")[2].replace("cell", "0"))

    number, state, before = next_number(), random.getstate(), op_names()
    assert params(path) == 59
    assert (random.getstate(), op_names()) == (state, before)
    assert next_number() == number + 1
    with tf.Graph().as_default():
        assert params(path) == 59 and op_names() == []


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_lambda_is_refused_and_not_run(keras, tmp_path, suffix, capsys):
    layer = keras.layers.Lambda(lambda x: print("it ran") or x)
    path = saved(small(keras, layer), tmp_path / f"model{suffix}")
    capsys.readouterr()
    assert "a Lambda layer" in refusal(path) and "view(model, example_input)" in refusal(path)
    assert params(path) == 10 and "a Lambda layer" in vz.tabulate(path).replace("\n", " ")
    assert "it ran" not in capsys.readouterr().out


def test_a_custom_class_is_refused(keras, tmp_path):
    class Doubler(keras.layers.Layer):
        def call(self, x):
            return x * 2

    assert "'Doubler'" in refusal(saved(small(keras, Doubler()), tmp_path / "model.h5"))


def counts(target):
    return {kind: size.count for kind, size in vz.summarize(target).rows[0].state.items()}


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".weights.h5"])
def test_a_file_that_is_not_built_has_its_parameters(keras, tmp_path, suffix, capsys):
    layers, path = keras.layers, str(tmp_path / f"model{suffix}")
    frozen = keras.Sequential([layers.Dense(3, input_shape=(2,))], name="frozen")
    frozen.trainable = False
    more = layers.BatchNormalization(), layers.Lambda(lambda x: x), frozen, layers.Dense(1)
    model = small(keras, *more)
    model.compile("adam", "mse", metrics=["mae"])
    if TF2:
        model.optimizer.build(model.trainable_weights)
    if suffix == ".weights.h5":
        model.save_weights(path)
        assert counts(path) == {"Param": 27, "BatchStat": 4}
    else:
        assert counts(saved(model, path)) == {"Param": 18, "BatchStat": 4, "Other": 9}
        rows = {row.path: row.type for row in vz.summarize(path).rows}
        assert rows["frozen"] == "Sequential"
    assert vz.summarize(path, compute_flops=True).rows[0].flops is None
    assert main(["table", path, "--flops"]) == 0
    assert f"Total Parameters: {model.count_params()} " in capsys.readouterr().out
    with pytest.raises(vz.VisualizableError, match="list its weights"):
        vz.find_nan(path)


@needs_tf2
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_layers_of_keras_applications_are_its_own(keras, tmp_path, suffix):
    package = f"{keras.__name__}.src.applications"
    convnext = importlib.import_module(f"{package}.convnext")
    inception = importlib.import_module(f"{package}.inception_resnet_v2")
    given = keras.Input((4,))
    scaled = convnext.StochasticDepth(0.1)(convnext.LayerScale(0.1, 4)(given))
    model = keras.Model(given, inception.CustomScaleLayer(0.1)([scaled, given]))
    assert params(vz.view(saved(model, tmp_path / f"model{suffix}"))) == 4


@needs_tf2
def test_a_class_of_the_user_s_is_not_taken_for_an_application_s(keras, tmp_path):
    class LayerScale(keras.layers.Layer):
        def call(self, x):
            return x * 2

    assert "'LayerScale'" in refusal(saved(small(keras, LayerScale()), tmp_path / "model.keras"))


@pytest.mark.parametrize("is_keyed", [False, True])
def test_the_inputs_are_listed_and_keep_their_names(keras, tmp_path, is_keyed):
    left, right = keras.Input((4,), name="Left"), keras.Input((2,), name="b-side")
    inputs = {"Left": left, "b-side": right} if is_keyed else [left, right]
    joined = keras.layers.Dense(1)(keras.layers.concatenate([left, right]))
    path = saved(keras.Model(inputs, joined), tmp_path / ("model.keras" if TF2 else "model.h5"))
    listed = "Inputs: Left float32[3,4], b-side float32[?,2]"
    assert listed in vz.tabulate(path, inputs={"Left": [3, 4]})
    with pytest.raises(vz.VisualizableError, match=r"are Left \S+, b-side \S+$"):
        vz.view(path, inputs={"x": [1, 4]})


@pytest.mark.parametrize(
    "layer, named",
    [
        ({"module": "mine.layers", "class_name": "Dense", "config": {}}, "'mine.layers'"),
        ({"class_name": "Dense", "registered_name": "Mine>Dense", "config": {}}, "'Dense'"),
        ({"class_name": "Dense", "config": {"activation": "Mine>gate"}}, "'Mine>gate'"),
        ({"module": "keras.utils", "class_name": "function", "config": "get_file"}, "'get_file'"),
        ({"module": "mine", "class_name": "TensorShape", "config": {}}, "'mine'"),
        ({"class_name": "TFSMLayer", "config": {"filepath": "other"}}, "TFSMLayer"),
        ({"class_name": "TFOpLambda", "config": {"function": "io.read_file"}}, "read_file|TFOp"),
        ({"class_name": "Dense", "config": {"vocabulary": "words.txt"}}, "'words.txt'"),
        ({"class_name": "VocabularyFileCategoricalColumn", "config": {}}, "VocabularyFile"),
        (
            {
                "class_name": "TFOpLambda",
                "config": {"function": "nn.fixed_unigram_candidate_sampler"},
            },
            "candidate_sampler|TFOp",
        ),
    ],
)
def test_whatever_is_not_one_of_keras_own_layers_is_refused(keras, tmp_path, layer, named):
    config = json.loads(small(keras).to_json())
    config["config"]["layers"].append(layer)
    (tmp_path / "model.json").write_text(json.dumps(config))
    with pytest.raises(vz.VisualizableError, match=f"({named}).*could run code"):
        vz.view(tmp_path / "model.json")


def external_storage(file, name, other):
    file.create_dataset(name, (4, 2), "float32", external=[(other, 0, 32)])


def external_link(file, name, other):
    file[name] = h5py.ExternalLink(other, "/data")


def virtual_dataset(file, name, other):
    layout = h5py.VirtualLayout((4, 2), "float32")
    layout[:] = h5py.VirtualSource(other, "data", (4, 2))
    file.create_virtual_dataset(name, layout)


def soft_link(file, name, other):
    file["aside/root"] = h5py.ExternalLink(other, "/")
    file[name] = h5py.SoftLink("/aside/root/data")


def reference(file, name, other):
    """Keras 2 looks up whatever `weight_names` lists, and no link need lead to that."""
    hidden = file.create_group("hidden")
    hidden["itself"] = hidden
    external_storage(hidden, "data", other)
    kind = h5py.special_dtype(ref=h5py.Reference)
    file[name.rpartition("/")[0]].attrs.create("weight_names", [hidden["data"].ref], dtype=kind)
    del file["hidden"]


def replace_kernel(path, make, other):
    with h5py.File(str(path), "r+") as file:
        name = file.visititems(lambda at, it: at if getattr(it, "shape", 0) == (4, 2) else None)
        del file[name]
        make(file, name, str(other))


@pytest.mark.parametrize(
    "make, cause",
    [
        (external_storage, "external storage"),
        (external_link, "external link"),
        (virtual_dataset, "virtual dataset"),
        (soft_link, "external link"),
        (reference, "object reference"),
    ],
)
def test_weights_that_may_lie_in_another_file_are_refused(keras, tmp_path, make, cause):
    with h5py.File(str(tmp_path / "other.h5"), "w") as other:
        other["data"] = np.ones((4, 2), "float32")
    model = small(keras)
    replace_kernel(saved(model, tmp_path / "model.h5"), make, tmp_path / "other.h5")
    assert cause in refusal(tmp_path / "model.h5")
    model.save_weights(str(tmp_path / "model.weights.h5"))
    replace_kernel(tmp_path / "model.weights.h5", make, tmp_path / "other.h5")
    with pytest.raises(vz.VisualizableError, match=cause):
        params(tmp_path / "model.weights.h5")
    if TF2:
        folder = unzipped(model, tmp_path)
        replace_kernel(folder / "model.weights.h5", make, tmp_path / "other.h5")
        assert cause in refusal(folder)
        assert cause in refusal(shutil.make_archive(str(folder), "zip", folder))


def test_links_inside_the_file_are_kept_even_in_a_circle(keras, tmp_path):
    path = saved(small(keras), tmp_path / "model.h5")
    with h5py.File(str(path), "r+") as file:
        file["hard"], file["soft"] = file["/"], h5py.SoftLink("/soft")
    assert params(path) == 10


@needs_tf2
@pytest.mark.parametrize("name", ["model.weights.h5", "assets/vocabulary.txt"])
def test_a_link_out_of_an_unzipped_model_is_refused(keras, tmp_path, name):
    folder = unzipped(small(keras), tmp_path)
    (folder / "assets").mkdir()
    (folder / name).touch()
    (folder / name).rename(tmp_path / "other")
    (folder / name).symlink_to(tmp_path / "other")
    assert f"{name!r} is a link" in refusal(folder)
    (tmp_path / "other").replace(folder / name)
    (tmp_path / "latest").symlink_to(folder)
    assert params(tmp_path / "latest") == 10


def test_weights_alone_say_so(keras, tmp_path):
    small(keras).save_weights(str(tmp_path / "model.weights.h5"))
    assert "only the weights" in refusal(tmp_path / "model.weights.h5")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_half_a_file_is_cut_off(keras, tmp_path, suffix):
    path = saved(small(keras), tmp_path / f"model{suffix}")
    path.write_bytes(path.read_bytes()[:3000])
    assert "is cut off" in refusal(path)


@needs_tf2
def test_an_unzipped_model_opens_and_bad_weights_give_a_warning(keras, tmp_path):
    assert params(unzipped(small(keras), tmp_path)) == 10
    (tmp_path / "model" / "model.weights.h5").write_bytes(b"lost")
    with pytest.warns(vz.VisualizableWarning, match="weights did not load"):
        assert params(tmp_path / "model") == 10


@needs_tf2
def test_the_log_of_the_tensorboard_callback(keras, tmp_path):
    model = small(keras)
    model.compile("sgd", "mse")
    board = keras.callbacks.TensorBoard(str(tmp_path), write_graph=True)
    # Without a training step, the log has the model's configuration and no graph of ops.
    board.set_model(model)
    board.on_train_end()
    assert params(tmp_path) == 10
    assert params(vz.View(load_run(runs_under(tmp_path).find()["train"]))) == 10
