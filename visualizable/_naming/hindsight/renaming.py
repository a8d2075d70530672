"""The names of the ops in a view, from all the hindsight rules on one graph or function body."""

from __future__ import annotations

from typing import Container, Iterable, Mapping, NamedTuple, Sequence

from visualizable._base.walks import grouped
from visualizable._naming.core.scopes import NameTable, Scope, last_part, with_outer
from visualizable._naming.core.tracking.calls import Expression
from visualizable._naming.hindsight.keras import keras_boxes, keras_layers
from visualizable._naming.hindsight.keras.wired_stacks import WiredStacks
from visualizable._naming.record.openers import PlannedBox
from visualizable._naming.record.recording import GraphNotes
from visualizable._source.run_strings import RunString

from .blocks import group_crowded
from .borders import name_captures, name_inputs, name_outputs, name_symbols
from .boxes import drop_repeated_instances, find_boxes, join_decorated
from .gradient_names import find_derived_names, forward_ops
from .grouping import group_iterations, group_steps
from .optimizer_ops import gather_optimizer, gradient_ops
from .penalties import gather_penalties
from .results import name_results
from .tree import Tree, TreeOp, outwards
from .variable_homes import place_variables


class NamedOp(NamedTuple):
    """Holds what hindsight found for one op."""

    name: str
    expression: Expression | None
    variable: str | None  # The op, or its statement, is assigned to this Python variable.
    forward: int | None  # A gradient op is the gradient of the op at this index.
    is_lineless: bool = False  # A Keras layer made it, and no line is known to have made that.
    inputs: Mapping[int, str] = {}  # These outputs are inputs of the graph, with these names.
    passed_to: tuple[str, ...] = ()  # These variables of its callers received it too.


class Border(NamedTuple):
    """Says what some ops are to the traced function that has them, by their live names."""

    variables: Mapping[str, str] = {}  # Each is a placeholder for a variable with this label.
    chosen: Container[str] = ()  # The user named these arguments.
    outputs: Mapping[str, str | None] = {}  # Each hands out a result, which may have this key.


def rename(
    ops: Sequence[TreeOp],
    notes: GraphNotes | None,
    reserved: Iterable[str] = (),
    border: Border = Border(),  # noqa: B008
    from_run: set[str] | None = None,
) -> tuple[list[NamedOp], dict[str, PlannedBox]]:
    """Return each op's name in the view, and what each scope there stands for, by its path.

    Args:
        ops: The ops, in the graph's order.
        notes: What was recorded of the graph. Without that, only crowded scopes change.
        reserved: The names that no op may take.
        border: What is known of the graph's inputs and results, if it is a traced function's.
        from_run: This set receives the parts of the names that were made of a `RunString`.
    """
    tree = Tree(ops, notes or GraphNotes(None, planner_id=-1))
    keras, stacks = keras_layers.place_layers(tree), WiredStacks()
    calls = keras.calls_around(tree)
    tree.wired = list(map(stacks.inside, calls, tree.expressions))
    keras_layers.group_updates(tree, calls)
    if notes is not None:
        find_derived_names(tree)
    forward = forward_ops(tree)
    inputs: dict[int, dict[int, str]] = {}
    if notes is not None:
        drop_repeated_instances(tree)
        join_decorated(tree)
        name_results(tree)
        place_variables(tree)
        inputs = {**name_symbols(tree), **name_inputs(tree, border.chosen)}
        inputs.update(name_captures(tree, border.variables))
        name_outputs(tree, border.outputs, keras.layers, calls)
    gradients = gradient_ops(tree)
    gather_penalties(tree, calls, gradients)
    gather_optimizer(tree, gradients)
    group_iterations(tree)
    group_steps(tree)
    names = allocate_names(tree, reserved, merges=notes is None)
    idle = keras_boxes.name_idle_layers(tree, keras)
    if from_run is not None:
        from_run.update(_parts_from_run([*tree.scopes, *keras.layers]))
        labels = (label for ports in inputs.values() for label in ports.values())
        from_run.update(label for label in labels if isinstance(label, RunString))
    grouping = group_crowded(names, ops)
    moved = grouping.moved
    named = []
    for index, (name, wired) in enumerate(zip(names, tree.wired)):
        variable, is_lineless = _variable_of(tree, index), bool(calls[index]) and wired is None
        op = NamedOp(moved.get(name, name), wired, variable, forward[index], is_lineless)
        if index in inputs or index in tree.passed_to:
            op = op._replace(inputs=inputs.get(index, {}), passed_to=tree.passed_to.get(index, ()))
        named.append(op)
    boxes = keras_boxes.with_keras_boxes(find_boxes(tree, moved), tree, keras, stacks, moved)
    return named, grouping.with_blocks(keras_boxes.place_idle_boxes(boxes, idle, names, moved))


def allocate_names(tree: Tree, reserved: Iterable[str] = (), merges: bool = False) -> list[str]:
    """Turn each op's place in the tree into a name that no other op has."""
    used = set(reserved)
    table = tree.table = NameTable({name.lower(): 1 for name in used}, merges=merges)
    for name in tree.notes.imported.intersection(tree.index):
        for outer in outwards(tree.scopes[tree.index[name]]):
            if outer.original is not None and outer.interior is None:
                outer.path = outer.interior = table.reserve(outer.original)
    names: list[str] = []
    series = _wired_series(tree)
    for scope in tree.scopes:
        waiting: list[Scope] = []
        for outer in outwards(scope):
            if outer.interior is not None:
                break
            derived = tree.derived.get(outer)
            if derived is not None and derived.op < len(names):
                outer.name = derived.prefix + names[derived.op] + derived.suffix
            waiting[:0] = series.pop((outer.parent, outer.name), ())
        for helper in waiting:
            table.interior(helper)
        name = table.path(scope)
        names.append(table.unique(name, taken=True) if name in used else name)
        used.add(names[-1])
    return names


def _wired_series(tree: Tree) -> dict[tuple[Scope | None, str], list[Scope]]:
    """List the calls of each helper in the code's order, which is not that in which Keras runs."""
    used = filter(tree.wired_at.__contains__, with_outer(tree.scopes) if tree.wired_at else ())
    ordered = sorted(used, key=tree.wired_at.__getitem__)
    return grouped(((scope.parent, scope.name), scope) for scope in ordered)


def _parts_from_run(scopes: Iterable[Scope]) -> list[str]:
    """List the numbered names of the scopes that are named after the program's data."""
    marked = (scope for scope in with_outer(scopes) if isinstance(scope.name, RunString))
    return [last_part(scope.path) for scope in marked if scope.path]


def _variable_of(tree: Tree, index: int) -> str | None:
    """Return the Python variable that received an op, or else the one its statement assigns."""
    expression = tree.wired[index]
    if expression is None or index in tree.received:
        return tree.received.get(index)
    receivers = expression.statement.place.receivers
    return expression.site.target or (receivers[0].name if receivers else None)
