"""What a SavedModel or a .meta states, and the inputs, signature and tags that a user chooses."""

import collections

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import needs_tf2
from support.page_values import Page

import visualizable as vz
from visualizable._commands.cli import main

WEIGHTS = np.arange(12, dtype="float32").reshape(4, 3)
BATCH = np.arange(8, dtype="float32").reshape(2, 4)


def flops(*args, **kwargs):
    return vz.summarize(*args, compute_flops=True, **kwargs).rows[0].flops


def sizes(target):
    """Count the numbers in the variables, by what the file says that they are."""
    found = collections.Counter()
    for variable in vz.view(target)._facts.variables:
        kind = "kept" if variable.of_optimizer else "trained" if variable.trainable else "fixed"
        found[kind] += int(np.prod(variable.shape))
    return found


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A SavedModel with a graph for training and one for serving, and a checkpoint of that one."""
    folder = tmp_path_factory.mktemp("files")
    builder = tf.saved_model.Builder(str(folder / "model"))

    def build(name):
        x = tf.placeholder(tf.float32, [None, 4], "features")
        halves = tf.fixed_size_partitioner(2)
        weights = tf.get_variable("w", [4, 3], partitioner=halves)
        return x, weights, tf.matmul(x, weights, name=name)

    def fill(session, weights):
        session.run(tf.global_variables_initializer())
        session.run([tf.assign(part, rows) for part, rows in zip(weights, np.split(WEIGHTS, 2))])

    with tf.Graph().as_default(), tf.Session() as session:
        fill(session, build("trained")[1])
        builder.add_meta_graph_and_variables(session, ["train"])
    with tf.Graph().as_default(), tf.Session() as session:
        x, weights, y = build("served")
        tf.train.get_or_create_global_step()
        tf.metrics.mean(tf.placeholder(tf.float32, []))
        signature = tf.saved_model.predict_signature_def
        signatures = {
            "serving_default": signature({"x": x}, {"y": tf.nn.relu(y, "positive")}),
            "embed": signature({"rows": x}, {"y": y}),
        }
        builder.add_meta_graph(["serve"], signatures)
        fill(session, weights)
        tf.train.Saver().save(session, str(folder / "step"))
    builder.save()
    return folder


def test_the_serving_graph_and_the_default_signature_come_first(saved):
    facts = vz.view(saved / "model")._facts
    assert facts.signatures == {"serving_default": ("positive:0",), "embed": ("served:0",)}
    assert (facts.results, facts.inputs) == (("positive:0",), {"x": "features:0"})
    trained = vz.view(saved / "model", tags=["train"]).graph_def
    assert {"trained", "served"} & {node.name for node in trained.node} == {"trained"}


@pytest.mark.parametrize("name", ["x", "features", "features:0"])
def test_an_input_has_three_names(saved, name):
    assert flops(saved / "model") is None
    assert flops(saved / "model", inputs={name: [5, 4]}) == 5 * (24 + 3)


def test_choices_are_stored_and_apply_to_a_stored_view(saved, tmp_path):
    whole = vz.view(saved / "model")
    whole.write(tmp_path / "whole")
    for target in (whole, tmp_path / "whole"):
        chosen = vz.view(target, signature="embed", inputs={"rows": BATCH})
        assert (flops(chosen), list(chosen._facts.signatures)) == (48, ["embed"])
    chosen.write(tmp_path / "chosen")
    assert (flops(tmp_path / "chosen"), flops(whole)) == (48, None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": {"image": [1, 4]}}, r"no input 'image'; its inputs are x \(float32\[\?,4\]\)"),
        ({"inputs": {"features:1": [1, 4]}}, "no input 'features:1'"),
        ({"inputs": {"x": [4]}}, r"'x' is float32\[\?,4\], and cannot be \[4\]"),
        ({"inputs": {"x": np.ones((1, 5))}}, r"cannot be \[1,5\]"),
        ({"inputs": {"x": [0.5, 4]}}, "a shape lists whole numbers"),
        ({"inputs": {"x": "text"}}, "takes float32 values"),
        ({"signature": "other"}, "its signatures are serving_default, embed"),
        ({"tags": ["gpu"]}, r"its tags are \['serve'\], \['train'\]"),
    ],
)
def test_a_wrong_choice_lists_the_right_ones(saved, options, message):
    with pytest.raises(vz.VisualizableError, match=message):
        vz.view(saved / "model", **options)


def test_a_callable_keeps_its_own_keyword_arguments():
    def model(inputs, signature, tags):
        assert (signature, tags) == (None, "own")
        return tf.abs(inputs)

    assert flops(model, inputs=BATCH, signature=None, tags="own") == 8


@pytest.mark.parametrize("name", ["model", "step.meta"])
def test_the_collections_tell_the_step_and_the_metrics(saved, name):
    assert sizes(saved / name) == {"trained": 12, "kept": 3}


def test_a_live_graph_tells_its_step(graph):
    tf.add_to_collection(tf.GraphKeys.GLOBAL_STEP, tf.Variable(0, False, name="turns"))
    assert sizes(graph) == {"kept": 1}


@pytest.mark.parametrize("name", ["model", "step.meta"])
def test_values_come_from_the_stored_weights(saved, name):
    page = Page(saved / name, inputs={"features": BATCH})
    np.testing.assert_allclose(page.numbers("served"), (BATCH @ WEIGHTS).ravel())


def test_the_commands_take_the_choices(saved, tmp_path, capsys):
    model = str(saved / "model")
    assert main(["table", model, "--flops", "--input", "rows=5,4", "--signature", "embed"]) == 0
    assert "FLOPs: 120" in capsys.readouterr().out
    np.save(tmp_path / "batch.npy", BATCH)
    assert main(["schedule", model, "--tags", "serve", "--feed", f"x={tmp_path}/batch.npy"]) == 0
    assert "Times are medians" in capsys.readouterr().out
    for feed, message in [("x=0.5", "cannot be []"), ("x=absent.npy", "absent.npy: No such file")]:
        assert main(["table", model, "--feed", feed]) == 1
        assert message in capsys.readouterr().err


def test_only_harmless_ops_of_a_file_run(graph, tmp_path):
    (tmp_path / "notes").write_text("private")
    x = tf.placeholder(tf.float32, [], "x")
    tf.strings.length(tf.read_file(str(tmp_path / "notes")), name="length")
    tf.identity(tf.Variable(tf.read_file(str(tmp_path / "notes"))), "held")
    with tf.control_dependencies([tf.print(x, output_stream=f"file://{tmp_path}/printed")]):
        tf.abs(x, "after")
    tf.negative(x, "plain")
    page = Page(graph.as_graph_def(), inputs={"x": 0.5})
    assert page.numbers("plain") == [-0.5]
    assert "reads from outside the graph" in page.why("length")
    assert "There is no value" in page.why("held")
    assert page.numbers("after") == [0.5]
    assert not (tmp_path / "printed").exists()


class Two(tf.Module):
    def __init__(self):
        self.weights = tf.Variable(WEIGHTS)

    @tf.function(input_signature=[tf.TensorSpec([None, 4])])
    def embed(self, x):
        return tf.matmul(x, self.weights, name="product")

    @tf.function(input_signature=[tf.TensorSpec([None, 4])])
    def __call__(self, x):
        return tf.nn.relu(self.embed(x), "positive")


@pytest.fixture(scope="module")
def two(tmp_path_factory):
    folder, module = str(tmp_path_factory.mktemp("two")), Two()
    tf.saved_model.save(module, folder, {"classify": module.__call__, "embed": module.embed})
    return folder


@needs_tf2
def test_signatures_have_their_own_names(two):
    rows = vz.summarize(two, signature="embed", inputs={"x": [2, 4]}, compute_flops=True).rows
    assert ("embed", "signature", 48) in [(row.path, row.type, row.flops) for row in rows]
    contents = vz.view(two)._contents
    live = contents.find_name("embed")[0].node.live
    assert live.startswith("StatefulPartitionedCall")
    for name in ("embed/product", f"{live}/StatefulPartitionedCall/product"):
        assert contents.find_name(name)[0].node.name == "product"


def test_a_call_on_a_tpu_has_the_name_of_its_signature(tmp_path):
    with tf.Graph().as_default(), tf.Session() as session:
        x = tf.placeholder(tf.float32, [2])
        negate = tf.function(lambda x: -x, autograph=False).get_concrete_function(x)
        negate.add_to_graph(x.graph)
        (y,) = tf.raw_ops.TPUPartitionedCall(args=[x], device_ordinal=0, Tout=[x.dtype], f=negate)
        tf.saved_model.simple_save(session, str(tmp_path / "model"), {"x": x}, {"y": y})
    assert vz.view(tmp_path / "model")._facts.results == ("serving_default:0",)


@needs_tf2
def test_a_signature_gives_values_and_times(two):
    options = {"signature": "embed", "inputs": {"x": BATCH}}
    found = Page(two, **options).numbers("embed/product")
    np.testing.assert_allclose(found, (BATCH @ WEIGHTS).ravel())
    steps = vz.schedule(two, **options).steps
    assert [step.sources for step in steps if "MatMul" in step.type] == [("embed/product",)]


@needs_tf2
def test_saved_functions_stand_in_for_signatures(tmp_path):
    tf.saved_model.save(Two(), str(tmp_path), signatures={})
    assert flops(tmp_path, inputs={"x": [2, 4]}) == 54
    assert flops(tmp_path, inputs={"x": [2, 4]}, signature="embed") == 48


@needs_tf2
def test_a_loaded_signature_takes_example_inputs(two):
    loaded = tf.saved_model.load_v2(two)
    assert flops(loaded.signatures["classify"], x=BATCH) == 54
    assert flops(loaded.embed.get_concrete_function(), tf.TensorSpec([3, 4])) == 72


@needs_tf2
def test_a_keras_file_takes_inputs(tmp_path):
    keras = pytest.importorskip("tf_keras")
    rows = keras.Input((4,), name="rows")
    model = keras.Model(rows, keras.layers.Dense(3, use_bias=False, activation="relu")(rows))
    model.save(str(tmp_path / "model.h5"))
    assert flops(tmp_path / "model.h5", inputs={"rows": [2, 4]}) == 54
    values = Page(tmp_path / "model.h5", inputs={"rows": BATCH}).numbers("Relu")
    np.testing.assert_allclose(values, np.ravel(model(BATCH)), atol=1e-3)


def keras_model(keras):
    """Return a model with batch norm, dropout, recurrent layers, attention and shared weights."""
    layers, steps = keras.layers, keras.Input((None, 3), name="steps")
    shared, base = layers.Dense(4), layers.Dense(4)
    hidden = layers.Dropout(0.1)(layers.BatchNormalization()(layers.Conv1D(4, 2)(steps)))
    hidden = layers.LSTM(4, return_sequences=True)(shared(shared(base(hidden))))
    model = keras.Model(steps, layers.GRU(2)(layers.MultiHeadAttention(2, 2)(hidden, hidden)))
    base.trainable = False
    model.compile("adam", "mse", metrics=["mae"], run_eagerly=True)
    model.train_on_batch(np.ones((2, 3, 3), "float32"), np.ones((2, 2), "float32"))
    return model


@pytest.mark.slow
@needs_tf2
@pytest.mark.parametrize("package", ["keras", "tf_keras"])
def test_a_trained_keras_model_has_its_live_figures(tmp_path, package):
    model = keras_model(pytest.importorskip(package))
    tf.saved_model.save(model, str(tmp_path))
    found, (key,) = sizes(tmp_path), vz.view(tmp_path)._facts.inputs
    trained = sum(int(np.prod(weight.shape)) for weight in model.trainable_weights)
    assert found["trained"] + found["fixed"] == model.count_params()
    assert found["trained"] == trained and found["kept"] > 2 * trained
    live = flops(model, tf.TensorSpec([2, 6, 3]))
    assert live and flops(tmp_path, inputs={key: [2, 6, 3]}) == live
    batch = np.random.RandomState(0).rand(2, 6, 3).astype("float32")
    values = Page(tmp_path, inputs={key: batch}).numbers("serving_default")
    np.testing.assert_allclose(values, np.ravel(model(batch)), atol=1e-3)
