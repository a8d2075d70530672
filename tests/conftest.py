import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"  # on by default on some processors, and it renames ops

from support import models  # noqa: E402, F401, I001  (chooses tf-keras, which must precede TensorFlow's import)
import pytest  # noqa: E402
import tensorflow.compat.v1 as tf  # noqa: E402
from support import browser  # noqa: E402

tf.logging.set_verbosity(tf.logging.ERROR)


def pytest_configure(config):
    """Make the library's warnings errors, in tests and in fixtures of every scope."""
    config.addinivalue_line("filterwarnings", "error::visualizable.VisualizableWarning")


@pytest.fixture
def graph():
    with tf.Graph().as_default() as graph:
        yield graph


@pytest.fixture
def x(graph):
    return tf.placeholder(tf.float32, [2, 4], name="input")


@pytest.fixture(scope="module")
def page():
    with browser.chromium() as page:
        yield page
