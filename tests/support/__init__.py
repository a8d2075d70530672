"""The helpers and example models that the tests and the benchmarks share.

Import this package before TensorFlow: it chooses tf-keras, which the models need.
"""

import importlib.util
import os

if importlib.util.find_spec("tf_keras"):
    os.environ["TF_USE_LEGACY_KERAS"] = "1"
