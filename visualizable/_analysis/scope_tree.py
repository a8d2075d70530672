"""The tree behind the table: which scopes are rows, and the ops and variables of each."""

from __future__ import annotations

from typing import Iterator, NamedTuple

from .._naming.scopes import join, last_part
from .._naming.spelling import stem
from .._tensorflow import graph_variables
from .._view.facts import Box, Variable
from . import flow
from .formulas import is_free
from .program import Op, Port, Program
from .variable_kinds import classify

_GRAPH = Box("call", "Graph", None, None, None)


class Placed(NamedTuple):
    name: str  # in the view
    variable: Variable
    kind: str
    op: Op | None


class Part:
    """One row."""

    def __init__(self, path: str, box: Box, parent: Part | None) -> None:
        self.path = path
        self.box = box
        self.parent = parent
        self.children: list[Part] = []
        self.ops: list[Op] = []  # its own, without its children's
        self.variables: list[Placed] = []
        self.inputs: dict[Port, None] = {}
        self.outputs: dict[Port, None] = {}

    def walk(self) -> Iterator[Part]:
        waiting = [self]
        while waiting:
            part = waiting.pop()
            yield part
            waiting += reversed(part.children)

    def outwards(self) -> Iterator[Part]:
        part: Part | None = self
        while part is not None:
            yield part
            part = part.parent


def place_variables(program: Program, roles: flow.Roles, live: set[Op]) -> list[Placed]:
    """Hindsight has placed most. It cannot for an unrecorded graph, or from inside a function."""
    variables = [one for one in program.facts.variables if not graph_variables.is_replica(one.key)]
    variables = variables or _frozen(program)
    order = {op: position for position, op in enumerate(program.ops)}
    names: dict[str, str] = {}  # by key
    placed = []
    for variable, kind in zip(variables, classify(program, roles, variables)):
        op = None if variable.node is None else program.top[variable.node]
        scope, _, label = variable.name.rpartition("/")
        home = _box_around(program, scope)
        users = (
            [one for one in flow.readers(op) if one in live and roles.is_model(one)] if op else []
        )
        paths = [_path_of(program, one) + "/" for one in sorted(users, key=order.__getitem__)]
        is_at_home = any(path.startswith(home + "/") for path in paths)
        primary = names.get(variable.key.rpartition("/")[0])
        if primary is not None and not users:  # a slot
            scope = primary
        elif users and not is_at_home and (home or all(one.body for one in users)):
            # The key `dense/kernel` belongs in `block/dense`, even if `block/dense/inner` reads it.
            before, found, _ = f"/{paths[0]}".rpartition(f"/{last_part(scope)}/")
            scope = _box_around(program, (before + found if found else paths[0]).strip("/"))
        names[variable.key] = join(scope, label)
        placed.append(Placed(names[variable.key], variable, kind, op))
    return placed


def _box_around(program: Program, path: str) -> str:
    while path and path not in program.boxes:
        path = path.rpartition("/")[0]
    return path


def _path_of(program: Program, op: Op) -> str:
    """In `h = dense(x)`, the layer's last op is named `h`, and so lies outside `h/dense`."""
    made_in = stem(last_part(op.node.original.rpartition("/")[0]))
    for source, _ in op.inputs if made_in else ():
        if source.name.startswith(op.name + "/"):
            box = _box_around(program, source.name)
            if len(box) > len(op.name) and stem(last_part(box)) == made_in:
                return box
    return op.name


def _frozen(program: Program) -> list[Variable]:
    """Freezing a graph turns each variable into a constant, and leaves its `read`."""
    return [
        Variable(op.name, op.name, position, *op.output(0), None, False)
        for position, op in enumerate(program.top)
        if op.type == "Const"
        if any(
            one.name == op.name + "/read" or "ReadVariableOp" in one.name for one in op.consumers
        )
    ]


def outline(program: Program, roles: flow.Roles, live: set[Op], placed: list[Placed]) -> Part:
    root = Part("", program.boxes.get("", _GRAPH), None)
    parts = {"": root}

    def part_at(path: str) -> Part:
        waiting = []
        while path not in parts:
            waiting.append(path)
            path = path.rpartition("/")[0]
        part = parts[path]
        for path in reversed(waiting):
            if path in program.boxes:
                part = Part(path, program.boxes[path], part)
                assert part.parent is not None
                part.parent.children.append(part)
            parts[path] = part
        return part

    # Rows come in the order in which they compute, not that in which their variables were made.
    for op in sorted(program.ops, key=lambda op: op not in roles.dependent or op not in live):
        part_at(_path_of(program, op)).ops.append(op)
    for one in placed:
        part_at(one.name.rpartition("/")[0]).variables.append(one)
    _prune(root, roles, live)
    _connect(root, roles, live)
    return _top(root, live)


def _prune(root: Part, roles: flow.Roles, live: set[Op]) -> None:
    """Fold into its parent each part that a reader would not call a step of the model."""
    for part in reversed(list(root.walk())):
        parent = part.parent
        if parent is None or part.variables:
            continue
        counts = any(op in live or (roles.is_model(op) and not is_free(op)) for op in part.ops)
        is_detail = part.box.kind == "inferred" and (
            bool(parent.variables)
            or parent.box.kind == "module"
            or all(op.body and op.body.part for op in part.ops)  # a branch repeats its op's name
            or not any(op in roles.dependent and roles.is_model(op) for op in part.ops)
        )
        # A layer that opens a variable scope and then its own would be listed twice.
        only_wraps = part.box.kind == "inferred" and len(part.children) == 1 and not counts
        if only_wraps or (not part.children and (is_detail or not counts)):
            position = parent.children.index(part)
            parent.children[position : position + 1] = part.children
            parent.ops += part.ops
            for child in part.children:
                child.parent = parent


def _connect(root: Part, roles: flow.Roles, live: set[Op]) -> None:
    """Note the tensors that enter and leave each part."""
    homes = {op: part for part in root.walk() for op in part.ops}
    around = {part: set(part.outwards()) for part in root.walk()}
    has_inputs = bool(roles.dependent)
    for op, home in homes.items():
        for port in op.sources() if op in live or roles.is_model(op) else ():
            source = homes[port[0]]
            if source is home or port[0] in roles.variables or not roles.is_model(port[0]):
                continue
            is_data = port[0] in roles.dependent or (not has_inputs and bool(port[0].inputs))
            for part in around[home] - around[source] if is_data else ():
                part.inputs[port] = None
            for part in around[source] - around[home] if op in live or is_data else ():
                part.outputs[port] = None
    for port in roles.results:
        for part in around[homes[port[0]]] if port[1] >= 0 else ():
            part.outputs[port] = None
    for op in homes:
        if op in live and op in roles.dependent and op.type.startswith(("Placeholder", "Iterator")):
            root.inputs.update(dict.fromkeys((op, port) for port in range(len(op.outputs))))


def _top(root: Part, live: set[Op]) -> Part:
    """The call that was traced, rather than the graph around it."""
    if root.box is _GRAPH or len(root.children) != 1 or root.variables:
        return root
    (only,) = root.children
    is_the_call = only.box.type in root.box.type.split(".") or only.box.kind == "module"
    if not is_the_call or not all(is_free(op) for op in root.ops if op in live):
        return root
    only.parent, only.ops = None, root.ops + only.ops
    only.box = only.box._replace(inputs=root.box.inputs, outputs=root.box.outputs)
    root.children = []
    if "." in root.box.type and len(only.children) == 1 and not only.variables:
        only.box = only.box._replace(type=root.box.type)  # an instance, and then its method
        return _top(only, live)
    return only
