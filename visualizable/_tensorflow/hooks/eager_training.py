"""The former home of `value_of`."""

from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from visualizable._tensorflow import private


def value_of(variable: Any) -> Any:
    """Read an eager variable, unseen by any tape or trace."""
    with private.context.eager_mode():
        read = tf.raw_ops.ReadVariableOp(resource=variable._handle, dtype=variable._dtype)
        return np.asarray(read.numpy())
