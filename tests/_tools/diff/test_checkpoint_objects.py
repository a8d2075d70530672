"""A checkpoint of objects is compared by the paths of attributes that lead to its variables."""

import pytest
import tensorflow as tf
import tensorflow.compat.v1 as v1
from support.keras_kinds import keras  # noqa: F401

import visualizable as vz
from visualizable._tools.diff.checkpoints.checkpoint_keys import compare_checkpoints


class Net(tf.Module):
    def __init__(self, count=3, width=2):
        super().__init__()
        self.blocks = [tf.Variable(tf.ones([2, 2])) for _ in range(count)]
        self.head = tf.Variable(tf.ones([width]), name="head")

    def __call__(self, x):
        return x * self.head


def written(checkpoint, path):
    if tf.executing_eagerly():
        return checkpoint.save(str(path))
    with v1.Session() as session:
        session.run(v1.global_variables_initializer())
        return checkpoint.save(str(path), session)


def texts(before, after):
    return [item.text for item in compare_checkpoints(before, after).items]


@pytest.fixture(autouse=True)
def own_graph():
    if tf.executing_eagerly():
        yield
    else:
        with tf.Graph().as_default():
            yield


@pytest.fixture
def saved(tmp_path):
    return written(tf.train.Checkpoint(net=Net()), tmp_path / "saved")


def test_a_checkpoint_object_and_a_module_within_it(saved):
    assert texts(saved, tf.train.Checkpoint(net=Net())) == []
    report = compare_checkpoints(saved, Net(count=5, width=3))
    assert [item.text for item in report.items] == [
        "head: float32[2] in the checkpoint, float32[3] in the model",
        "blocks/{3,4}: float32[2,2], missing from the checkpoint",
    ]
    assert report.notes[0] == "The model was compared as it is in tf.train.Checkpoint(net=model)."


def test_a_renamed_attribute(saved):
    (text,) = texts(saved, tf.train.Checkpoint(model=Net()))
    assert text.startswith("4 keys: missing from the checkpoint, likely with net/ for model/ there")


def test_two_checkpoints_of_objects(saved, tmp_path):
    other = written(tf.train.Checkpoint(net=Net(count=2)), tmp_path / "other")
    assert texts(saved, other) == ["net/blocks/2: float32[2,2], missing from the second checkpoint"]


def test_a_slot_that_the_restore_would_make_is_no_difference(tmp_path):
    net, optimizer = Net(), v1.train.MomentumOptimizer(0.1, 0.9)
    untrained = written(tf.train.Checkpoint(net=net, sgd=optimizer), tmp_path / "untrained")
    optimizer.apply_gradients([(tf.ones([2]), net.head)])
    trained = tf.train.Checkpoint(net=net, sgd=optimizer)
    fresh = tf.train.Checkpoint(net=Net(), sgd=v1.train.MomentumOptimizer(0.1, 0.9))
    assert texts(written(trained, tmp_path / "trained"), fresh) == []
    assert texts(untrained, trained) == ["1 optimizer slot (momentum): missing from the checkpoint"]


def test_a_keras_model_has_the_lines_of_its_layers(keras, tmp_path):  # noqa: F811
    def build(units):
        inputs = keras.Input([4])
        hidden = keras.layers.Dense(3)(inputs)
        return keras.Model(inputs, keras.layers.Dense(units, use_bias=False)(hidden))

    if not isinstance(build(2), tf.Module.__base__):
        pytest.skip("this Keras has no checkpoints of objects")
    path = written(tf.train.Checkpoint(model=build(2)), tmp_path / "model")
    assert texts(path, build(2)) == []
    with vz.record():
        model = build(5)
    (change,) = compare_checkpoints(path, model).changes
    assert change.details == ("float32[3,2] → float32[3,5]",)
    assert "Dense(units, use_bias=False)" in change.origin.code


def test_what_cannot_be_known_is_refused(saved):
    with pytest.raises(vz.VisualizableError, match="has no variables"):
        compare_checkpoints(saved, tf.Module())
    if tf.executing_eagerly():
        with pytest.raises(vz.VisualizableError, match="pass the module, model or tf.train"):
            compare_checkpoints(saved, vz.view(Net(), tf.ones([2])))


def test_a_saver_reads_a_checkpoint_of_objects_by_names(tmp_path):
    path = written(tf.train.Checkpoint(anything=tf.Variable([1.0], name="w")), tmp_path / "m")
    with tf.Graph().as_default() as graph:
        tf.Variable([2.0], name="w")
    assert texts(path, graph) == ["save_counter: int64[], not used by the graph"]


@pytest.mark.skipif(not tf.executing_eagerly(), reason="needs eager execution")
def test_a_saved_model_has_the_keys_of_its_objects(tmp_path):
    tf.saved_model.save(Net(), str(tmp_path / "model"))
    assert texts(tmp_path / "model" / "variables" / "variables", tmp_path / "model") == []
    assert texts(tmp_path / "model" / "variables", Net(count=4)) == [
        "blocks/3: float32[2,2], missing from the checkpoint"
    ]
