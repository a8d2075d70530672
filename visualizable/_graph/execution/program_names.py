"""A program's ops by the names under which they run."""

from __future__ import annotations

from typing import Iterable

from visualizable._graph.analysis.dataflow.program import Body, Op, Program
from visualizable._graph.view.runtime_names import RuntimeNames


class ProgramNames(RuntimeNames[Op, Body]):
    """Resolves the names in a run of the user's `live` graph, or else in one of a private copy."""

    def __init__(self, program: Program, *, live: bool) -> None:
        self.program = program
        #: The ops of each body by their own names. The key None stands for the graph itself.
        self.bodies: dict[Body | None, dict[str, Op]] = {None: {}}
        self._called: dict[Op, dict[str, Body]] = {}
        for op in program.ops:
            if op.proto.name:  # A loop's variable is no node.
                self.bodies.setdefault(op.body, {})[op.node.live if live else op.proto.name] = op
            if op.body is not None:
                self._called.setdefault(op.body.caller, {})[op.body.part] = op.body
        if not live:  # A copy may have its calls written out already, under the view's names.
            self.bodies[None] = program.by_name

    def _op_in(self, body: Body | None, name: str) -> Op | None:
        return self.bodies.get(body, {}).get(name)

    def _bodies_of(self, op: Op) -> Iterable[tuple[str, Body]]:
        return self._called.get(op, {}).items()

    def sources(self, nodes: Iterable[str]) -> tuple[str, ...]:
        """Return the view's names of the ops that some nodes serve, each once and in order."""
        ops = set(filter(None, map(self.served_by, nodes)))
        return tuple(op.name for op in sorted(ops, key=lambda op: op.position))
