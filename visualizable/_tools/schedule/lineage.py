"""Each op's way through Grappler's passes, from comparing the graph before and after each.

Grappler's own `original_node_names` cannot be used, and marking nodes would change what it does.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Container, Iterable, Iterator, List, Sequence, Tuple

from visualizable._base.pickling import pickled_as
from visualizable._base.walks import reach, walk
from visualizable._graph.execution.program_names import ProgramNames
from visualizable._graph.view.runtime_names import plain_name
from visualizable._tensorflow.formats.grappler_dumps import StageGraph, StageNode
from visualizable._tensorflow.protos import op_defs, op_kinds
from visualizable._tensorflow.protos.lowering import FUSED_TYPES

KINDS = ("fused", "folded", "merged", "rewritten", "removed")
FUSED, FOLDED, MERGED, REWRITTEN, REMOVED = KINDS
_CONSTANTS = ("Const", "HostConst")
_CONTROL = op_kinds.CONTROL_FLOW | {"NoOp"}
_Group = Tuple[str, List[str], List[str]]  # It holds a kind, the old nodes and their results.


@pickled_as("Change")
@dataclass(frozen=True)
class Change:
    """One thing that a pass did to some of the view's ops.

    Attributes:
        kind: One of "fused", "folded", "merged", "rewritten" or "removed".
        sources: The ops that were changed, in the view's names.
        results: The nodes that do their work after the pass.
        type: The op type of the last result.
    """

    kind: str
    sources: tuple[str, ...]
    results: tuple[str, ...]
    type: str = ""


class Lineage:
    """A lineage knows which of the view's ops each node of the latest stage comes from."""

    def __init__(
        self, names: ProgramNames, start: StageGraph, roots: Sequence[str], fed: Container[str]
    ):
        self._names = names
        self._roots, self._fed = roots, fed
        self._replaced: set[str] = set()
        #: These are the nodes that the results need now.
        self.alive = self._needed(start, {})
        #: This maps each node to the ops that it does the work of, as the view names them.
        self.sources = {name: names.sources([name]) for name in self.alive}
        #: This maps each node to the op whose value it gives.
        self.stands_for = {name: sources[0] for name, sources in self.sources.items() if sources}
        self.fused: set[str] = set()
        self._graph = start

    def reachable(self) -> StageGraph:
        """Return what the last graph would run, with the replaced nodes that no pass took away."""
        return {name: self._graph[name] for name in self._reach(self._graph)}

    def sources_of(self, node: str) -> tuple[str, ...]:
        """Return the ops that a node does the work of."""
        return self.sources.get(node) or self._names.sources([node])

    def _is_op(self, node: str) -> bool:
        return self._names.op_of(node) is not None

    def _is_plumbing(self, node: StageNode) -> bool:
        """Say whether lowering made a node only to hand on a value or the signal to run."""
        is_added = plain_name(node.name) != node.name and not self._is_op(node.name)
        return is_added and node.type in ("Identity", *_CONTROL)

    def _needed(self, graph: StageGraph, before: StageGraph) -> StageGraph:
        """Return the nodes of `graph` that the results need.

        A rewrite leaves the nodes that it replaced, and control edges to them, for a later pass to
        clear away. They count as gone in the pass that took their last use away.
        """
        was_used = {source for node in before.values() for source, _ in node.inputs}
        reached = self._reach(graph)
        while True:
            is_used = {source for name in reached for source, _ in graph[name].inputs}
            unused = reached.difference(is_used, self._roots) & (was_used | self._replaced)
            idle = {name for name in unused if _is_pure(graph[name], graph)}
            if not idle:
                return {name: node for name, node in graph.items() if name in reached}
            self._replaced |= idle
            reached -= idle

    def _reach(self, graph: StageGraph) -> set[str]:
        def needs(name: str) -> Iterable[str]:
            node = graph[name]
            return () if name in self._fed else graph.keys() & {*dict(node.inputs), *node.controls}

        return reach(graph.keys() & self._roots, needs)

    def advance(self, graph: StageGraph, is_remapping: bool = False) -> list[Change]:
        """Move on to the graph after a pass, and return what the pass did."""
        if graph is self._graph:
            return []
        before, after = self.alive, self._needed(graph, self.alive)
        sources = {name: self.sources_of(name) for name in after}
        changes = []
        for kind, olds, results in _PassDifference(before, after).groups(is_remapping):
            inherited = (source for old in olds for source in self.sources[old])
            gathered = self._names.sources(inherited) or self._names.sources(results)
            for result in results:
                is_inlined = result not in before and self._is_op(result)
                sources[result] = self._names.sources([result]) if is_inlined else gathered
            if gathered and results and results[-1] not in before and not self._is_op(results[-1]):
                self.stands_for[results[-1]] = gathered[-1]
            if kind == FUSED:
                self.fused.add(results[-1])
            if gathered and not all(self._is_plumbing(before[old]) for old in olds):
                made = after[results[-1]].type if results else ""
                changes.append(Change(kind, gathered, tuple(results), made))
        self.alive, self.sources, self._graph = after, sources, graph
        self.fused &= after.keys()
        changes.sort(key=lambda change: self._names.program.by_name[change.sources[-1]].position)
        return sorted(changes, key=lambda change: KINDS.index(change.kind))


def _is_pure(node: StageNode, graph: StageGraph) -> bool:
    """Say whether a node does nothing but give its value."""
    if node.type == "Identity" and node.inputs and node.inputs[0][0] in graph:
        if "Switch" in graph[node.inputs[0][0]].type:
            return False  # It tells a branch to run.
    if node.type in _CONTROL or op_kinds.UPDATES.fullmatch(node.type):
        return False
    definition = op_defs.definition(node.type)
    return definition is None or not definition.is_stateful or node.type == "ReadVariableOp"


def _are_alike(old: StageNode | None, new: StageNode | None) -> bool:
    return bool(old and new and old.type == new.type and old.has_attributes_of(new))


class _PassDifference:
    """The difference between two graphs, as groups of old nodes that became new ones."""

    def __init__(self, before: StageGraph, after: StageGraph) -> None:
        self._before, self._after = before, after
        self._gone = before.keys() - after.keys()
        self._new = after.keys() - before.keys()
        self._explained: set[str] = set()
        self._altered: list[str] = []
        # This maps a node to the old nodes whose users now use it instead.
        self._successors: dict[str, list[str]] = {}
        for name, node in after.items():
            if name in before and before[name] is not node:
                self._compare(before[name], node)

    def _compare(self, old: StageNode, new: StageNode) -> None:
        if old.type == new.type == "Const":
            return  # Some passes store the same value in another way.
        if len(old.inputs) != len(new.inputs) or not _are_alike(old, new):
            if new.type != "NoOp" or old.type == "NoOp":
                self._altered.append(old.name)
                return
            self._gone.add(old.name)  # All that is left of it is its place in the order.
        inputs = [Counter(name for name, _ in node.inputs) for node in (old, new)]
        lost, gained = (inputs[0] - inputs[1]).elements(), (inputs[1] - inputs[0]).elements()
        for was, now in zip(lost, gained):
            if was in self._gone or now in self._new:
                self._successors.setdefault(now, []).append(was)

    def groups(self, is_remapping: bool) -> Iterator[_Group]:
        """Yield the kind of each change, with its old nodes and its results."""
        merged: dict[str, list[str]] = {}
        for name in self._altered:
            yield self._replacement(name, [name, *self._successors.get(name, ())], is_remapping)
        for name, olds in self._successors.items():
            if name in self._new:
                yield self._replacement(name, olds, is_remapping)
            elif name in self._after and name not in self._altered:
                self._note_duplicates(name, olds, merged)
        yield from ((MERGED, [kept, *duplicates], [kept]) for kept, duplicates in merged.items())
        for name in self._before:
            if name in self._gone and name not in self._explained:
                yield REMOVED, [name], []

    def _note_duplicates(self, kept: str, olds: list[str], merged: dict[str, list[str]]) -> None:
        """Note the old nodes that were merged into `kept`, and likewise for their inputs."""
        duplicates = (old for old in olds if kept not in _upstream(self._before, [old], self._gone))
        waiting = [(old, kept) for old in duplicates]
        while waiting:
            old, kept = waiting.pop()
            if old not in self._gone or old in self._explained or kept not in self._after:
                continue
            duplicate, node = self._before[old], self._after[kept]
            if duplicate.type == node.type and kept in self._before:
                self._explained.add(old)
                merged.setdefault(kept, []).append(old)
                # The inputs of a commutative op may have been sorted.
                for source, _ in duplicate.inputs:
                    for candidate, _ in node.inputs:
                        if _are_alike(self._before.get(source), self._after.get(candidate)):
                            waiting.append((source, candidate))
                            break

    def _replacement(self, name: str, olds: list[str], is_remapping: bool) -> _Group:
        """Return the change by which the node `name` took the place of `olds`."""
        taken = _upstream(self._before, olds, self._gone)
        absorbed = [old for old in taken if old in self._gone or old in olds]
        self._explained.update(absorbed)
        helpers = [new for new in _upstream(self._after, [name], self._new)[1:] if new in self._new]
        results, made = [*reversed(helpers), name], self._after[name].type
        if made in _CONSTANTS:
            return FOLDED, absorbed, results
        working = [old for old in absorbed if self._before[old].type not in _CONSTANTS]
        working = working or absorbed
        is_fusion = FUSED_TYPES.fullmatch(made) or (is_remapping and len(working) > len(results))
        return FUSED if is_fusion and len(working) > 1 else REWRITTEN, working, results


def _upstream(graph: StageGraph, names: list[str], through: set[str]) -> list[str]:
    """List `names` and what they take, going on only through the nodes in `through`."""

    def inputs(name: str) -> Iterable[str]:
        goes_on = name in graph and (name in through or name in names)
        return dict(graph[name].inputs) if goes_on else ()

    return list(walk(names, inputs))
