"""TensorFlow 2.15 and later have all that the capture needs. Without it, only eager code is lost."""

import pytest
import tensorflow.compat.v1 as tf
from support.processes import python

from visualizable._tensorflow import private

pytestmark = pytest.mark.skipif(
    tuple(map(int, tf.__version__.split(".")[:2])) < (2, 15), reason="eager code is not captured"
)
# TensorFlow needs these names itself, so each is absent only while the package is imported.
SCRIPT = """
import sys, warnings
import tensorflow as tf
from tensorflow.python.eager import execute, imperative_grad, record
from tensorflow.python.framework import constant_op

warnings.simplefilter("error", UserWarning)
for owner, name in [
    (execute, "execute_with_callbacks"),
    (imperative_grad, "imperative_grad"),
    (record, "stop_recording"),
    (constant_op, "_constant_eager_impl"),
]:
    for module in [module for module in sys.modules if module.startswith("visualizable")]:
        del sys.modules[module]
    kept = vars(owner).pop(name)
    import visualizable as vz
    from visualizable._tensorflow import private
    setattr(owner, name, kept)

    with vz.record():
        y = tf.square(2.0)
        with tf.Graph().as_default() as graph:
            z = tf.square(2.0)
    try:
        vz.view(y)
    except vz.ArgumentError as error:
        is_found = name in private.MISSING_FOR_EAGER[0]
        print(is_found, vz.view(graph).name_of(z), "has no graph" in str(error))
"""


def test_nothing_is_missing():
    assert private.MISSING_FOR_EAGER == [] and private.CAN_CAPTURE


@pytest.mark.slow
def test_a_missing_name_stops_only_the_capture():
    assert python("-c", SCRIPT).stdout.splitlines() == ["True z:0 True"] * 4
