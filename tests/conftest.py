import os
import warnings

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"  # on by default on some processors, and it renames ops

from support import models  # noqa: E402, F401, I001  (chooses tf-keras, which must precede TensorFlow's import)
import pytest  # noqa: E402
import tensorflow.compat.v1 as tf  # noqa: E402

import visualizable as vz  # noqa: E402

tf.logging.set_verbosity(tf.logging.ERROR)


@pytest.fixture(autouse=True)
def naming_faults_are_errors():
    with warnings.catch_warnings():
        warnings.simplefilter("error", vz.VisualizableWarning)
        yield


@pytest.fixture
def graph():
    with tf.Graph().as_default() as graph:
        yield graph


@pytest.fixture
def x(graph):
    return tf.placeholder(tf.float32, [2, 4], name="input")
