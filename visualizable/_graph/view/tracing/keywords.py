"""A callable's own keyword arguments, as opposed to our options of the same names."""

from __future__ import annotations

import functools
import inspect
from typing import Container, Mapping

from visualizable._base.errors import ArgumentError

_BY_KEYWORD = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


def claimed_by(
    target: object, count: int, kwargs: Mapping[str, object], options: Container[str], caller: str
) -> list[str]:
    """List the keywords that are named like options, but that can only be meant for `target`.

    `count` is the number of its positional arguments, and `caller` the name of our function.

    Raises:
        ArgumentError: A keyword may be meant for either, since the target has a default for it.
    """
    shared = [name for name in kwargs if name in options and callable(target)]
    if not shared:
        return []  # A log is no callable, and is read without what the rest imports.
    import numpy as np
    import tensorflow.compat.v1 as tf

    from . import tracing

    examples = (np.ndarray, tf.Tensor, tf.TensorSpec)  # No option takes one of these.
    tensors = [name for name in shared if isinstance(kwargs[name], examples)]
    unfilled = _unfilled(target, count)
    named = [name for name in shared if name in unfilled and name not in tensors]
    for name in named:
        if unfilled[name].default is not inspect.Parameter.empty:
            own = tracing.name_of(target)
            raise ArgumentError(
                f"{name} is both an argument of {own} and an option of {caller}; write "
                f"{caller}(view({own}, ..., {name}=...)) for the argument, or "
                f"{caller}(view({own}, ...), {name}=...) for the option"
            )
    return tensors + named


def _unfilled(target: object, count: int) -> dict[str, inspect.Parameter]:
    """Return the parameters that a keyword could still fill, after some positional arguments."""
    from visualizable._tensorflow.live import live_values

    from . import tracing

    function = tracing.python_function(target)
    given = function.keywords if isinstance(function, functools.partial) else {}
    # Keras and Sonnet 1 hand the arguments of `__call__` on to one of these.
    inner = (getattr(function, name, None) for name in ("call", "_build"))
    found = {}
    for method in (function, *filter(callable, inner if live_values.is_layer(function) else ())):
        try:
            signature = inspect.signature(tracing.python_function(method))
            filled = signature.bind_partial(*[None] * count).arguments
        except (TypeError, ValueError):  # It has no signature, or the call is going to fail.
            continue
        for name, parameter in signature.parameters.items():
            if parameter.kind in _BY_KEYWORD and name not in (*filled, *given):
                found[name] = parameter
    return found
