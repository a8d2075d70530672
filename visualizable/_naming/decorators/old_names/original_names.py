"""Tells users the names and checkpoint keys that their program has without the decorators."""

from __future__ import annotations

from typing import Any, Iterable

from visualizable._base.errors import VisualizableError
from visualizable._tensorflow.hooks import name_request_hooks
from visualizable._tensorflow.live import graph_state, objects


def original_name(op_or_tensor_or_variable: Any) -> str:
    """Return the `.name` that an op, tensor or variable would have without the decorators."""
    thing = op_or_tensor_or_variable
    name = getattr(thing, "name", None)
    if not isinstance(name, str):
        raise TypeError(
            "original_name takes an op, a graph tensor or a variable, "
            f"not a {type(thing).__name__}."
        )
    renamer = name_request_hooks.renamer_of(graph_state.graph_of(thing))
    return name if renamer is None else renamer.names.original(name)


def original_var_list(variables: Iterable[Any] | None = None) -> dict[str, Any]:
    """Return the `var_list` with which a `Saver` uses the keys of the undecorated program.

    Args:
        variables: The variables to list. By default, these are all that a `Saver` would save
            in the default graph.
    """
    if isinstance(variables, (str, dict)):
        raise TypeError(
            f"original_var_list takes a list of variables, not a {type(variables).__name__}."
        )
    by_key: dict[str, Any] = {}
    for variable in objects.saved_objects() if variables is None else variables:
        if not isinstance(getattr(variable, "name", None), str):
            raise TypeError(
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
        key = original_name(variable).partition(":")[0]
        if key in by_key and by_key[key] is not variable:
            raise VisualizableError(f"Two variables have the checkpoint key {key!r}.")
        by_key[key] = objects.saveable(variable, key)
    return by_key
