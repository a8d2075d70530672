"""Each Keras that is installed beside this TensorFlow."""

import importlib
import importlib.util

import pytest
import tensorflow.compat.v1 as tf
from support.helpers import TF2

# There AutoGraph rewrites the code of tf-keras in `fit`, whose layers then have no line.
IS_2_15 = tf.__version__.startswith("2.15.")
KINDS = [name for name in ("keras", "tf_keras") if importlib.util.find_spec(name)]
KINDS += [] if TF2 else ["tf.keras"]
_VERSION = importlib.import_module("importlib.metadata").version("keras") if TF2 else "2.0"
# Python 3.9 and 3.10 get no later one.
IS_EARLY_KERAS_3 = (3, 0) <= tuple(map(int, _VERSION.split(".")[:2])) <= (3, 12)


@pytest.fixture(params=KINDS)
def keras(request):
    """Yield one Keras, whose layers are numbered from the start."""
    module = tf.keras if request.param == "tf.keras" else importlib.import_module(request.param)
    if TF2:
        is_keras_3 = getattr(module, "__version__", "").startswith("3.")
        # By default Keras 3 also collects all garbage, which takes longer than most tests.
        module.backend.clear_session(**({"free_memory": False} if is_keras_3 else {}))
        yield module
    else:
        with tf.Graph().as_default():
            yield module
