"""Two builds of real code are the same, and a real edit is a few lines."""

from pathlib import Path

import pytest
import tensorflow.compat.v1 as tf
from support import models
from support.helpers import load
from support.processes import ROOT, python

import visualizable as vz

BUILDS = """
from support import models
import tensorflow.compat.v1 as tf
import visualizable as vz

def recorded(model):
    modules, build = model
    with tf.Graph().as_default() as graph, vz.record(*modules):
        tf.set_random_seed(1)
        build()
        tf.train.Saver(sharded=True)
    return graph

def keras_model():
    layers = tf.keras.layers
    with vz.record():
        images = tf.keras.Input([8, 8, 1])
        features = layers.BatchNormalization()(layers.Conv2D(4, 3)(images))
        rows = layers.LSTM(4)(layers.Reshape([6, 24])(layers.Dropout(0.5)(features)))
        return tf.keras.Model(images, layers.Dense(2)(rows))

BUILDERS = {
    "gpt2": lambda: recorded(models.gpt2(2)),
    "bert": lambda: recorded(models.bert_training(1)),
    "keras": keras_model,
}
if __name__ == "__main__":
    for name, builder in BUILDERS.items():
        vz.view(builder()).write(name)
"""


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    """Return the builders, and the folder in which another process has stored their views."""
    folder = tmp_path_factory.mktemp("builds")
    module = load(folder, BUILDS.encode())
    python(module.__file__, cwd=folder, env={"PYTHONPATH": f"{ROOT}:{ROOT / 'tests'}"})
    return module.BUILDERS, folder


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gpt2", "bert", "keras"])
def test_two_builds_are_the_same(builds, name, tmp_path):
    builders, elsewhere = builds
    first, second = vz.view(builders[name]()), vz.view(builders[name]())
    second.write(tmp_path)
    stored = vz.view(tmp_path)
    for pair in ((first, second), (first, stored), (stored, elsewhere / name)):
        found = vz.diff(*pair)
        assert not found, str(found)


@pytest.mark.slow
def test_gpt2s_activation_is_reported_as_its_statement(tmp_path):
    source = Path(models.gpt2()[0][0].__file__).read_text()
    graphs = []
    for text in (source, source.replace("h = gelu(", "h = tf.nn.relu(")):
        model = load(tmp_path, text.encode())
        with tf.Graph().as_default() as graph, vz.record():
            model.model(model.HParams(50, 8, 8, 2, 12), tf.placeholder(tf.int32, [1, 8]))
        graphs.append(graph)
    found = vz.diff(*graphs)
    lines = [line.strip() for line in str(found).splitlines() if line]
    assert lines[1].startswith("mlp, ") and len(lines) == 9, str(found)
    assert lines[2:4] == [
        "- h = gelu(conv1d(x, 'c_fc', n_state))",
        "+ h = tf.nn.relu(conv1d(x, 'c_fc', n_state))",
    ]
    assert lines[5] == "added   model/h*/mlp/h: Relu, in all 12 blocks"
