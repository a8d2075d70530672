"""The tree of scopes that the table and the page both draw, with its totals."""

from __future__ import annotations

from itertools import takewhile
from typing import Iterator, Mapping

from visualizable._base.walks import grouped, walk
from visualizable._graph.analysis.costs.flops import Cost, Counted, add_costs
from visualizable._graph.analysis.dataflow.program import Op, Program
from visualizable._graph.analysis.roles import HIDDEN, Roles
from visualizable._graph.analysis.variable_kinds import KINDS, PARAM
from visualizable._graph.view.facts import Box
from visualizable._naming.core.scopes import nearest_path
from visualizable._tensorflow.protos.tensor_names import op_of

from .placement import PlacedVariable, Size, add_sizes, place_ops


class Part:
    """One path in the tree: a scope, an op, or an op with its helpers inside it."""

    def __init__(self, path: str, parent: Part | None, box: Box | None) -> None:
        self.path, self.parent, self.box = path, parent, box
        self.members: list[Part] = []  # in the order in which they compute
        self.op: Op | None = None
        self.variables: list[PlacedVariable] = []  # those directly in it
        self.state: dict[str, Size] = {}  # by kind, of all the variables inside it
        self.has_unknown_weights = False  # `state` is then only as much as is certain.
        self.stack = box.stack if box else None  # the statement that it leads back to
        self.is_hidden = True  # It holds only details, such as constants and initializers.

    @property
    def is_call(self) -> bool:
        """Say whether this is the box of a function or a module, and not only a scope."""
        return self.box is not None and self.box.kind in ("call", "module")

    @property
    def params(self) -> int:
        """Count the trainable numbers inside it."""
        return self.state[PARAM].count if PARAM in self.state else 0

    def walk(self) -> Iterator[Part]:
        """Yield this part and all inside it, each before its members."""
        return walk([self], lambda part: part.members)


class ScopeTree:
    """Every op and variable of a view, each in one part."""

    def __init__(
        self,
        program: Program,
        roles: Roles,
        variables: list[PlacedVariable],
        labels: Mapping[Op, str],
        flops: Counted,
    ) -> None:
        self.variables, self._boxes = variables, program.boxes
        self.root = Part("", None, self._boxes.get(""))
        self.by_path = {"": self.root}
        #: Each op has a part of its own. They are listed in the order in which they compute.
        self.homes: dict[Op, Part] = {}
        self._add_ops(place_ops(program, roles, variables), roles.dependent & roles.needed)
        self._add_idle_layers()
        for placed in self.variables:
            self._part_at(placed.path.rpartition("/")[0]).variables.append(placed)
        #: These are the calls of other signatures. The total leaves their FLOPs out.
        self.apart = {self.homes[call] for call in roles.other_signatures}
        #: This lists every part, each after its members.
        self.inside_out = list(self.root.walk())[::-1]
        for part in self.inside_out:
            _gather(part, program, labels)
        self.flops = self.totals(flops)

    def totals(self, counted: Counted) -> dict[Part, Cost]:
        """Add up, for each part, the costs of the ops inside it."""
        totals: dict[Part, Cost] = {}
        for part in self.inside_out:
            own = counted.costs.get(part.op, Cost(0)) if part.op else Cost(0)
            inner = [totals[member] for member in part.members if member not in self.apart]
            totals[part] = add_costs([own, *inner]) if inner else own
        totals[self.root] = add_costs([totals[self.root], Cost(0, counted.doubts)])
        return totals

    def _add_ops(self, paths: dict[Op, str], computing: set[Op]) -> None:
        """Scopes come in the order in which they compute, not that of their variables' making."""
        # Each weight goes with the first op that computes with it.
        weights = grouped((placed.first_user, placed.op) for placed in self.variables if placed.op)
        for op in sorted(paths, key=lambda op: op not in computing):
            self.homes[op] = self._part_at(paths[op])
            self.homes[op].op = op
            for weight in weights.get(op, ()):  # A weight repeats with the op beside it.
                if paths[weight].rpartition("/")[0] in self.by_path:
                    self._part_at(paths[weight])

    def _add_idle_layers(self) -> None:
        """Give each layer that made no op its part, after the box that is listed before it."""
        for path, box in self._boxes.items():
            if path not in self.by_path and box.kind == "module" and box.outputs is not None:
                known = self.by_path[nearest_path(path, self.by_path)]
                self._part_at(path)
                new = known.members.pop()
                earlier = [member.path for member in known.members]
                sibling = self._listed_before(new.path)
                known.members.insert(earlier.index(sibling) + 1 if sibling in earlier else 0, new)

    def _listed_before(self, path: str) -> str | None:
        """Return the last box before this one that has the same scope around it."""
        scope = path.rpartition("/")[0]
        earlier = list(takewhile(lambda other: other != path, self._boxes))
        return next((box for box in reversed(earlier) if box.rpartition("/")[0] == scope), None)

    def _part_at(self, path: str) -> Part:
        missing = []
        while path not in self.by_path:
            missing.append(path)
            path = path.rpartition("/")[0]
        part = self.by_path[path]
        for path in reversed(missing):
            part.members.append(Part(path, part, self._boxes.get(path)))
            part = self.by_path[path] = part.members[-1]
        return part


def _gather(part: Part, program: Program, labels: Mapping[Op, str]) -> None:
    """Fill in what a part has from its op, its variables and its members."""
    sizes = [(placed.kind, placed.size) for placed in part.variables]
    sizes += [item for member in part.members for item in member.state.items()]
    if sizes:  # Most parts are single ops.
        for kind in sorted({kind for kind, _ in sizes}, key=KINDS.index):
            part.state[kind] = add_sizes(size for its_kind, size in sizes if its_kind == kind)
        is_known = all(placed.has_known_size for placed in part.variables)
        part.has_unknown_weights = not is_known or any(m.has_unknown_weights for m in part.members)
    is_shown = part.op is not None and labels[part.op] not in HIDDEN
    part.is_hidden = not is_shown and all(member.is_hidden for member in part.members)
    # In a traced call, the line of an op that was not recorded is the tracer's.
    is_module = part.box is not None and part.box.kind == "module"  # Its line is its own, or none.
    if part.stack is None and not is_module and program.boxes.get("") is None:
        stacks = [program.source_of(part.op)] if part.op else []
        # A Keras input has the line that declared it, which is not where the graph was made.
        named = set() if part.parent else set(map(op_of, program.facts.inputs.values()))
        stacks += [member.stack for member in part.members if member.path not in named]
        part.stack = next((stack for stack in stacks if stack is not None), None)
