"""The rules for a variable's live name, which is also its checkpoint key.

Programs find variables by name, in filters and in checkpoints. So only a `tf.Variable(...)` without
a name is renamed, and only after the last scope of the user's.
"""

from __future__ import annotations

from visualizable._naming.checkpoints import key_lists
from visualizable._naming.core.open_scopes import OpenScope
from visualizable._naming.core.planner import may_be_chosen_later
from visualizable._naming.core.scopes import join, last_part
from visualizable._naming.core.tracking.calls import Expression
from visualizable._naming.decorators.old_names.name_map import NameMap
from visualizable._tensorflow.hooks import thread_stack_hooks
from visualizable._tensorflow.protos.graph_variables import DEFAULT_NAME


def is_direct(expression: Expression) -> bool:
    """Say whether this is a `tf.Variable(...)` in decorated code. No other gives up its key."""
    return (
        expression.callee.is_variable
        and expression.call.renames_variables
        and not thread_stack_hooks.tracing_function()
    )


def new_key(
    name: str, path: str, request: OpenScope, outer: OpenScope, names: NameMap
) -> str | None:
    """Return the key of a variable that asks for `name` at `path`, or None if its key stays."""
    if name != DEFAULT_NAME or (request.expression and request.expression.callee.is_named):
        return None
    key = _unnamed_key(path, request, outer, names)
    return None if key_lists.needs_plain_name(key, request.original) else key


def _unnamed_key(path: str, request: OpenScope, outer: OpenScope, names: NameMap) -> str:
    """Return `target/dense/w` for the place `f/target/dense/w`, where `target` is the user's."""
    if not outer.original:
        return path
    prefix = names.table.interior(outer.scope) + "/"
    ours = path[len(prefix) :] if path.startswith(prefix) else last_part(path)
    if ours == last_part(path) and request.scope.name == DEFAULT_NAME:
        return request.original  # There is nothing to add, and TensorFlow's number must stay.
    key = join(outer.original, ours)
    maker = request.expression
    if maker is not None and ours == maker.site.target and may_be_chosen_later(maker, outer):
        key += "_"
    while key in names.ops or key in names.renamed:
        key += "_"
    return key
