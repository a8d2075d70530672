"""These shortcuts do what TensorFlow would, in fewer steps, which pays for much of the hooks."""

from __future__ import annotations

import inspect
from typing import Any, Callable

import tensorflow.compat.v1 as tf

_CHECKED_CREATE = tf.Graph.create_op
_CREATE = inspect.unwrap(_CHECKED_CREATE)
_DEPRECATED = "compute_shapes"
_BEFORE_DEPRECATED = 7  # So many parameters of `create_op` come before the deprecated one.


def quick_create_op(graph: Any) -> Callable[..., Any]:
    """Return a graph's `create_op`, which on 1.15 makes every op, with a cheaper check in front.

    TensorFlow inspects the method's signature at each call, only to warn of one deprecated
    argument. A call that has that argument still goes through the check.
    """
    checked: Callable[..., Any] = graph.create_op
    if getattr(checked, "__func__", None) is not _CHECKED_CREATE:
        return checked

    def create_op(*args: Any, **kwargs: Any) -> Any:
        if len(args) > _BEFORE_DEPRECATED or _DEPRECATED in kwargs:
            return checked(*args, **kwargs)
        return _CREATE(graph, *args, **kwargs)

    return create_op
