"""The ops that TensorFlow fuses, and the wording that tells their errors apart.

A product runs with the bias and activation after it, under the last op's name. So an error that
names a `Relu` may be that of a `MatMul`.
"""

from __future__ import annotations

import re
from typing import Collection

_PRODUCTS = {"MatMul", "BatchMatMul", "BatchMatMulV2", "Conv2D", "Conv3D", "DepthwiseConv2dNative"}
_NORMS = {"FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"}
_ARITHMETIC = {"Add", "AddV2", "AddN", "Mul", "Maximum"}
# These ops take a tensor of any shape and value.
NEVER_FAILING = {"Relu", "Relu6", "Elu", "LeakyRelu", "Tanh", "Sigmoid", "Softplus", "Erf", "Erfc"}
FIRST = _PRODUCTS | _NORMS  # A fused op starts with one of these.
LATER = {"BiasAdd", "Squeeze", "Identity", *_NORMS, *_ARITHMETIC, *NEVER_FAILING}
_WORDINGS = (
    (r"[Ii]ncompatible shapes|broadcastable|same size and shape", _ARITHMETIC),
    (r"Matrix size|In\[[01]\]|[Dd]epth|filter|onvolution|output size", _PRODUCTS),
    (r"[Bb]ias", {"BiasAdd"}),
    (r"squeeze", {"Squeeze"}),
    (r"^(scale|offset|mean|variance) ", _NORMS),
)


def types_that_say(cause: str) -> Collection[str]:
    """Return the fusable op types whose errors are worded like `cause`, or none if unknown."""
    return next((types for wording, types in _WORDINGS if re.search(wording, cause)), ())
