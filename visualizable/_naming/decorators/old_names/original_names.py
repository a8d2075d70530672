"""The names and checkpoint keys that a program has without the decorators."""

from __future__ import annotations

from typing import Any, Iterable

from visualizable._base.errors import ArgumentError, VisualizableError
from visualizable._tensorflow.hooks import name_request_hooks
from visualizable._tensorflow.live import graph_state, objects
from visualizable._tensorflow.protos.tensor_names import op_of
from visualizable._tensorflow.types import Operation, Tensor, Variable


def original_name(op_or_tensor_or_variable: Operation | Tensor | Variable) -> str:
    """Return the `.name` that an op, tensor or variable would have without the decorators.

    >>> import tensorflow.compat.v1 as tf
    >>> from visualizable import original_name, vfun
    >>> @vfun
    ... def layer(x):
    ...     hidden = tf.tanh(x)
    ...     return hidden
    >>> with tf.Graph().as_default():
    ...     y = layer(tf.ones([2]))
    >>> y.name, original_name(y)
    ('layer/hidden:0', 'Tanh:0')

    Args:
        op_or_tensor_or_variable: The thing whose name to look up.

    Returns:
        The original name, which is `.name` itself if nothing renamed it.

    Raises:
        ArgumentError: If the argument has no name, as an eager tensor has none.
    """
    thing = op_or_tensor_or_variable
    name = getattr(thing, "name", None)
    if not isinstance(name, str):
        raise ArgumentError(
            "original_name takes an op, a graph tensor or a variable, "
            f"not a {type(thing).__name__}."
        )
    renamer = name_request_hooks.renamer_of(graph_state.graph_of(thing))
    return name if renamer is None else renamer.names.original(name)


def original_var_list(variables: Iterable[Variable] | None = None) -> dict[str, object]:
    """Return the `var_list` with which a `Saver` uses the keys of the undecorated program.

    >>> import tensorflow.compat.v1 as tf
    >>> from visualizable import original_var_list, vfun
    >>> @vfun
    ... def layer():
    ...     bias = tf.Variable(0.0)
    >>> with tf.Graph().as_default():
    ...     layer()
    ...     {key: variable.name for key, variable in original_var_list().items()}
    {'Variable': 'layer/bias:0'}

    Args:
        variables: The variables to list. By default, these are all that a `Saver` would save
            in the default graph.

    Returns:
        What to save under each key: a variable, or the list of a partitioned variable's parts.

    Raises:
        ArgumentError: If `variables` is no list of variables.
        VisualizableError: If two variables have one key.
    """
    if isinstance(variables, (str, dict)) or not (
        variables is None or isinstance(variables, Iterable)
    ):
        raise ArgumentError(
            f"original_var_list takes a list of variables, not a {type(variables).__name__}."
        )
    by_key: dict[str, Any] = {}
    listed: Iterable[Any] = objects.saved_objects() if variables is None else variables
    for variable in listed:
        if not isinstance(getattr(variable, "name", None), str):
            raise ArgumentError(
                f"original_var_list takes variables, but one is a {type(variable).__name__}."
            )
        entries = objects.keyed_by_itself(variable)
        if entries:
            by_key.update(entries)  # Of two with one name, a plain Saver also takes the last.
            continue
        whole = objects.whole_name(variable)
        if whole is not None:
            by_key.setdefault(whole, []).append(variable)
            continue
        key = op_of(original_name(variable))
        if key in by_key and by_key[key] is not variable:
            raise VisualizableError(f"Two variables have the checkpoint key {key!r}.")
        by_key[key] = objects.saveable(variable, key)
    return by_key
