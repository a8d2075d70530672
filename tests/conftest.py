"""What all tests share. TensorFlow is imported late, since xdist's controller does not need it."""

import gc
import os
import sys
import threading

import pytest
import support  # noqa: F401  (chooses tf-keras, which must precede TensorFlow's import)

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"  # on by default on some processors, and it renames ops


def pytest_addoption(parser):
    parser.addoption(
        "--rewrite-golden", action="store_true", help="renew the files of tests/test_golden.py"
    )


def pytest_configure(config):
    """Make the library's warnings errors, in tests and in fixtures of every scope."""
    config.addinivalue_line("filterwarnings", "error::visualizable.VisualizableWarning")


def pytest_itemcollected(item):
    """Leave the tests of pages to `make test-all`, but for the few that are marked `quick`."""
    if "page" in item.fixturenames and not item.get_closest_marker("quick"):
        item.add_marker("slow")


@pytest.fixture(scope="session", autouse=True)
def quiet_tensorflow():
    import tensorflow.compat.v1 as tf

    tf.logging.set_verbosity(tf.logging.ERROR)


@pytest.fixture(scope="module", autouse=True)
def small_heap():
    """Hide from the garbage collector what TensorFlow and earlier files have left.

    Each full collection, and each view's search for live code, would walk a million objects.
    """
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def trace_function():
    """Put back the trace function after a test that debugs or traces, so that coverage goes on."""
    before = sys.gettrace()
    yield
    if sys.gettrace() is not before:
        sys.settrace(before)


@pytest.fixture(autouse=True)
def no_listed_keys():
    """Forget the checkpoints that a test listed, as each stands for a program of its own."""
    yield
    key_lists = sys.modules.get("visualizable._naming.checkpoints.key_lists")
    if key_lists is not None:
        key_lists._lists.clear()


@pytest.fixture
def graph():
    import tensorflow.compat.v1 as tf

    with tf.Graph().as_default() as graph:
        yield graph


@pytest.fixture
def x(graph):
    import tensorflow.compat.v1 as tf

    return tf.placeholder(tf.float32, [2, 4], name="input")


@pytest.fixture(scope="module")
def page():
    from support import browser

    with browser.chromium() as page:
        yield page


@pytest.fixture(autouse=True)
def no_global_seeds():
    """Undo `set_random_seed`, after which Keras 2 no longer draws its seeds from `random`."""
    yield
    for name in ("tf_keras.src.backend", "keras.src.backend"):
        vars(getattr(sys.modules.get(name), "_SEED_GENERATOR", threading.local())).clear()
    context = sys.modules.get("tensorflow.python.eager.context")
    if context is not None and context.global_seed() is not None:
        context.set_global_seed(None)
