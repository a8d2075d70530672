"""The place of each variable and each op in the scope tree.

A place is nearly always the name in the view. Hindsight could not put a variable with its layer in
an unrecorded graph, or where the layer lies inside a function.
"""

from __future__ import annotations

from typing import Iterable, NamedTuple

from visualizable._base.pickling import pickled_as
from visualizable._base.walks import grouped, reach
from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Op, Program
from visualizable._graph.analysis.roles import Roles
from visualizable._graph.analysis.variable_kinds import NOT_WEIGHTS, OPTIMIZER, judge
from visualizable._graph.analysis.weights import Weight
from visualizable._graph.view.facts import Variable
from visualizable._naming.core.scopes import join, last_part, nearest_path
from visualizable._naming.core.spelling import stem
from visualizable._tensorflow.protos import dtypes, tensor_shapes
from visualizable._tensorflow.protos.op_kinds import LOOP_VARIABLE


@pickled_as("_Size")
class Size(NamedTuple):
    """How many numbers some variables hold, and how many bytes those take."""

    count: int  # type: ignore[assignment]
    bytes: int


def add_sizes(sizes: Iterable[Size]) -> Size:
    """Add up counts and bytes."""
    return Size(*map(sum, zip((0, 0), *sizes)))


def total_parameters(state: Iterable[tuple[str, Size]]) -> Size:
    """Add up the weights among some sizes by kind, whether they are trainable or not."""
    return add_sizes(size for kind, size in state if kind not in NOT_WEIGHTS)


class PlacedVariable(NamedTuple):
    """A variable with its path in the tree, its kind of state, its op and its first user."""

    path: str
    variable: Variable
    kind: str
    op: Op | None
    first_user: Op | None
    inferred_from: str | None  # It is "name" or "use" where there was nothing better.

    @property
    def has_known_size(self) -> bool:
        """Say whether every length of its shape is known, or it holds no numbers anyway."""
        return not flow.is_numeric(self.variable.dtype) or flow.is_whole(self.variable.shape)

    @property
    def size(self) -> Size:
        """Return its size, in which a length that is not known counts as 1. Text has none."""
        is_numeric = flow.is_numeric(self.variable.dtype)
        count = tensor_shapes.element_count(self.variable.shape or ()) if is_numeric else 0
        return Size(count, count * dtypes.bytes_of(self.variable.dtype))


def place_variables(program: Program, roles: Roles, weights: list[Weight]) -> list[PlacedVariable]:
    """Put each variable in the first layer that uses it, and each slot under its variable."""
    paths_by_key: dict[str, str] = {}
    placed = []
    for (variable, op, is_inferred), (kind, by_name) in zip(weights, judge(weights, roles)):
        scope, _, label = variable.name.rpartition("/")
        home = nearest_path(scope, program.boxes)
        readers = sorted(flow.readers(op), key=lambda user: user.position) if op else []
        users = [user for user in readers if user in roles.forward]
        users = [user for user in users if user in roles.needed] or users
        if not roles.left_overs.isdisjoint(readers):  # Its penalty stayed with the left-over call.
            users = [user for user in users if user in roles.dependent] or users
        paths = [_path_of(program, user) + "/" for user in users]
        is_at_home = any(path.startswith(home + "/") for path in paths)
        primary = paths_by_key.get(variable.key.rpartition("/")[0])
        if primary is not None and not users:
            scope = primary
        elif op and op.type == "Placeholder" and users and all(user.body for user in users):
            # Hindsight saw only the call that this captured variable goes into.
            scope = nearest_path(paths[0].strip("/"), program.boxes)
            plain = last_part(variable.key)
            if stem(label) == plain and join(scope, plain) not in paths_by_key.values():
                label = plain
        elif users and not is_at_home and (home or all(user.body for user in users)):
            # The key `dense/kernel` belongs in `block/dense`, even if `block/dense/inner` reads it.
            before, found, _ = f"/{paths[0]}".rpartition(f"/{last_part(scope)}/")
            scope = nearest_path((before + found if found else paths[0]).strip("/"), program.boxes)
        paths_by_key[variable.key] = join(scope, label)
        how = "name" if by_name else "use" if is_inferred else None
        first_user = users[0] if users else None
        placed.append(PlacedVariable(join(scope, label), variable, kind, op, first_user, how))
    return placed


def shadows_of(roles: Roles, variables: list[PlacedVariable]) -> set[Op]:
    """Return the variables in which the user's own code keeps averages or copies of weights."""
    targets = {op for follower in roles.followers for op in follower.targets}
    paths = {placed.path for placed in variables}
    return {
        placed.op
        for placed in variables
        if placed.op and placed.op in targets and placed.kind == OPTIMIZER
        if not placed.variable.of_optimizer and placed.path.rpartition("/")[0] not in paths
    }


def place_ops(program: Program, roles: Roles, variables: list[PlacedVariable]) -> dict[Op, str]:
    """Give each op its path in the tree. A variable takes its initializer along when it moves."""
    moved = {placed.op.name: placed.path for placed in variables if placed.op}
    moved.update(_gather_followers(program, roles, shadows_of(roles, variables)))
    moved.update(_follow_weights(program, roles, variables))
    moved.update(_lift_shared(program, roles))
    for op in roles.intermediates:  # A list that a loop fills is made in its gradient's scope.
        if op.type == LOOP_VARIABLE and op.inputs[0][0].type == "EmptyTensorList":
            moved[op.inputs[0][0].name] = join(op.name, "empty")
    paths, taken = {}, set(program.by_name)
    for op in program.ops:
        owner = nearest_path(op.name, moved)
        path = moved[owner] + op.name[len(owner) :] if owner else _path_of(program, op)
        while path != op.name and path in taken:
            path += "_"
        paths[op] = path
        taken.add(path)
    return paths


def _gather_followers(program: Program, roles: Roles, shadows: set[Op]) -> dict[str, str]:
    """Move the updates that lie loose beside the model into one box, with their variables."""
    if not roles.followers:
        return {}
    model, optimizers = _scopes_of(roles.forward - roles.variables), _scopes_of(roles.updates)

    def outermost(op: Op) -> str:
        """Return the largest scope around an op that holds nothing of the model."""
        scope = nearest_path(op.name.rpartition("/")[0], model)
        return join(scope, op.name[len(scope) :].lstrip("/").partition("/")[0])

    moved: dict[str, str] = {}
    loose = (each for each in roles.followers if outermost(each.write) not in optimizers)
    by_scope = grouped((outermost(each.write).rpartition("/")[0], each) for each in loose)
    for scope, followers in by_scope.items():
        parts = {outermost(op) for each in followers for op in each.ops} - optimizers
        parts = {part for part in parts if part.rpartition("/")[0] == scope}
        box = min(parts)
        if len(parts) > 1:
            is_average = all(each.is_average for each in followers)
            box = join(scope, "moving_average" if is_average else "weight_updates")
            while box in model or box in program.by_name:
                box += "_"
            moved.update((part, join(box, last_part(part))) for part in parts)
        for op in shadows.intersection(op for each in followers for op in each.targets):
            inside = op.name[len(scope) :] if op.name.startswith(scope + "/") else op.name
            is_inside = op.name.startswith(box + "/")
            moved[op.name] = op.name if is_inside else join(box, inside.lstrip("/"))
    return moved


def _follow_weights(
    program: Program, roles: Roles, variables: list[PlacedVariable]
) -> dict[str, str]:
    """Move what is needed of a left-over layer, such as a penalty, to where its weights went."""
    homes = {
        nearest_path(placed.op.name.rpartition("/")[0], program.boxes): placed.path
        for placed in (variables if roles.left_overs else ())
        if placed.op and placed.path != placed.op.name
        if not roles.left_overs.isdisjoint(flow.readers(placed.op))
    }
    moved = {}
    for op in roles.needed - roles.dependent - flow.with_reads(roles.variables) if homes else ():
        old = nearest_path(op.name, homes)
        if old:
            moved[op.name] = homes[old].rpartition("/")[0] + op.name[len(old) :]
    return moved


def _lift_shared(program: Program, roles: Roles) -> dict[str, str]:
    """Move a placeholder out of a layer that shares it, which would seem to feed the others.

    A scope that only makes and prepares inputs does feed their readers, and keeps them.
    """
    fed = (op for op in program.top if op.type.startswith("Placeholder") and "/" in op.name)
    moved: dict[str, str] = {}
    for op in fed:
        readers = list(filter(roles.is_model, op.consumers)) if op not in roles.variables else []
        scope = home = op.name.rpartition("/")[0]
        while scope and not all(reader.name.startswith(scope + "/") for reader in readers):
            is_step = _is_step(scope, readers, roles)
            scope = scope.rpartition("/")[0]
            if is_step or flow.is_learning_phase(op):
                home = scope
        if home != op.name.rpartition("/")[0]:
            path = join(home, last_part(op.name))
            while path in program.by_name or path in program.boxes or path in moved.values():
                path += "_"
            moved[op.name] = path
    return moved


def _is_step(scope: str, readers: list[Op], roles: Roles) -> bool:
    """Say whether, in a scope, what some ops give meets a weight or data from outside."""

    def inside(ops: Iterable[Op]) -> list[Op]:
        return [op for op in ops if op.name.startswith(scope + "/") and roles.is_model(op)]

    after = reach(inside(readers), lambda op: inside(op.consumers))
    work = reach(after, lambda op: inside(flow.producers(op)))
    taken = {source for op in work for source in flow.producers(op)} - work
    return not (roles.variables.isdisjoint(work | taken) and roles.dependent.isdisjoint(taken))


def _scopes_of(ops: Iterable[Op]) -> set[str]:
    """Return the names of some ops, and all the scopes around them."""
    return reach((op.name for op in ops), lambda name: [name.rpartition("/")[0]])


def _path_of(program: Program, op: Op) -> str:
    """In `h = dense(x)`, the layer's last op is named `h`. Its place is `h/dense/(h)`."""
    made_in = stem(last_part(op.node.original.rpartition("/")[0]))
    for source, _ in op.inputs if made_in else ():
        if source.name.startswith(op.name + "/"):
            box = nearest_path(source.name, program.boxes)
            if len(box) > len(op.name) and stem(last_part(box)) == made_in:
                return f"{box}/({last_part(op.name)})"
    return op.name
