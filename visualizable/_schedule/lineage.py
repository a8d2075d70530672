"""Follows each op through the passes, by comparing the graph before and after each.

Grappler's own `original_node_names` cannot be used, and marking nodes would change what it does.
"""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from typing import Container, Iterable, Iterator, Sequence

from .._analysis import flow
from .._analysis.program import Program
from .._tensorflow import nodes
from .stages import Graph, Version

FUSED, FOLDED, MERGED, REWRITTEN, REMOVED = KINDS = (
    "fused",
    "folded",
    "merged",
    "rewritten",
    "removed",
)
_LOWERED = re.compile(r"/_\d+(?=/|$)|^Func/")
_FUSION = re.compile(r"_.*Fused.*|_UnaryOpsComposition")
_PLUMBING = ("Identity", "NoOp", "Switch", "Merge", "Enter", "Exit", "NextIteration", "LoopCond")
_CONSTANTS = ("Const", "HostConst")


@dataclass(frozen=True)
class Change:
    kind: str  # "fused", "folded", "merged", "rewritten" or "removed"
    sources: tuple[str, ...]  # the view's names
    results: tuple[str, ...]  # nodes of the graph after the pass
    type: str = ""  # of the last result


def view_name(program: Program, node: str) -> str | None:
    """A node's op. For one that lowering added, the call, branch or loop that it serves."""
    name = node if node in program.by_name else _LOWERED.sub("", node)
    while name and name not in program.by_name:
        name = name.rpartition("/")[0]
    return name or None


class Lineage:
    def __init__(self, program: Program, start: Graph, roots: Sequence[str], fed: Container[str]):
        self._program = program
        self._roots, self._fed = roots, fed
        self._order = {op.name: position for position, op in enumerate(program.ops)}
        self._replaced: set[str] = set()
        #: The nodes that the results need now.
        self.alive = self._needed(start, {})
        #: Node -> the ops that it does the work of, as the view names them.
        self.sources = {name: self._by_name(name) for name in self.alive}
        #: Node -> the op whose value it gives.
        self.stands_for = {name: sources[0] for name, sources in self.sources.items() if sources}
        self.fused: set[str] = set()
        self._graph = start

    def reachable(self) -> Graph:
        """What the last graph would run: also the replaced nodes that no pass took away."""
        return {name: self._graph[name] for name in self._reach(self._graph)}

    def sources_of(self, node: str) -> tuple[str, ...]:
        return self.sources.get(node) or self._by_name(node)

    def _by_name(self, node: str) -> tuple[str, ...]:
        name = view_name(self._program, node)
        return (name,) if name else ()

    def _is_op(self, node: str) -> bool:
        return node in self._program.by_name or _LOWERED.sub("", node) in self._program.by_name

    def _is_plumbing(self, nodes: Iterable[str]) -> bool:
        """Whether lowering a call, a branch or a loop made them. The user wrote none of those."""
        return all(
            self.alive[name].type in _PLUMBING and not self._is_op(name) and _LOWERED.search(name)
            for name in nodes
        )

    def _needed(self, graph: Graph, before: Graph) -> Graph:
        """A rewrite leaves the nodes that it replaced, and control edges to them, for `dependency`.

        They count as gone in the pass that took their last use away.
        """
        was_used = {source for node in before.values() for source, _ in node.inputs}
        reached = self._reach(graph)
        is_used = {source for name in reached for source, _ in graph[name].inputs}
        while True:
            idle = {
                name
                for name in reached
                if name not in is_used and name not in self._roots
                if (name in was_used or name in self._replaced) and _is_pure(graph[name], graph)
            }
            if not idle:
                break
            self._replaced |= idle
            reached -= idle
            is_used = {source for name in reached for source, _ in graph[name].inputs}
        return {name: node for name, node in graph.items() if name in reached}

    def _reach(self, graph: Graph) -> set[str]:
        found = {name for name in self._roots if name in graph}
        waiting = list(found)
        while waiting:
            node = graph[waiting.pop()]
            for name in () if node.name in self._fed else (*dict(node.inputs), *node.controls):
                if name not in found and name in graph:
                    found.add(name)
                    waiting.append(name)
        return found

    def advance(self, graph: Graph, is_remapping: bool = False) -> list[Change]:
        """What a pass did, given the graph after it."""
        if graph is self._graph:
            return []
        before, after = self.alive, self._needed(graph, self.alive)
        step = _PassDifference(before, after)
        sources = {name: self.sources[name] for name in after if name in before}
        changes = []
        for kind, olds, results in step.groups(is_remapping):
            gathered = self._ordered(one for old in olds for one in self.sources[old])
            gathered = gathered or self._guess(results)
            for result in results:
                is_inlined = result not in before and self._is_op(result)
                sources[result] = self._by_name(result) if is_inlined else gathered
            if gathered and results and results[-1] not in before and not self._is_op(results[-1]):
                self.stands_for[results[-1]] = gathered[-1]
            if kind == FUSED:
                self.fused.add(results[-1])
            if gathered and not self._is_plumbing(olds):
                made = after[results[-1]].type if results else ""
                changes.append(Change(kind, gathered, tuple(results), made))
        for name in after.keys() - sources.keys():
            sources[name] = self._by_name(name)
        self.alive, self.sources, self._graph = after, sources, graph
        self.fused &= after.keys()
        return sorted(
            changes, key=lambda one: (KINDS.index(one.kind), self._order[one.sources[-1]])
        )

    def _guess(self, results: Sequence[str]) -> tuple[str, ...]:
        return self._ordered(one for result in results for one in self._by_name(result))

    def _ordered(self, names: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted(set(names), key=self._order.__getitem__))


def _is_pure(node: Version, graph: Graph) -> bool:
    if node.type == "Identity" and node.inputs and node.inputs[0][0] in graph:
        if "Switch" in graph[node.inputs[0][0]].type:
            return False  # it tells a branch to run
    definition = nodes.definition(node.type)
    is_stateful = (
        definition is not None and definition.is_stateful and node.type != "ReadVariableOp"
    )
    return not (
        is_stateful
        or (node.type != "Identity" and node.type in _PLUMBING)
        or flow.WRITES.fullmatch(node.type)
    )


class _PassDifference:
    """The difference between two graphs, as groups of old nodes that became new ones."""

    def __init__(self, before: Graph, after: Graph) -> None:
        self._before, self._after = before, after
        self._gone = before.keys() - after.keys()
        self._new = after.keys() - before.keys()
        self._explained: set[str] = set()
        self._altered: list[str] = []
        self._successors: dict[str, list[str]] = {}  # node -> the gone ones whose users now use it
        self._changed = [n for n, node in after.items() if n in before and before[n] is not node]
        for name in self._changed:
            self._compare(before[name], after[name])

    def _compare(self, old: Version, new: Version) -> None:
        if old.type == new.type == "Const":
            return  # some passes store the same value in another way
        if (
            old.type != new.type
            or len(old.inputs) != len(new.inputs)
            or not old.has_attributes_of(new)
        ):
            if new.type != "NoOp" or old.type == "NoOp":
                self._altered.append(old.name)
                return
            self._gone.add(old.name)  # all that is left of it is its place in the order
        inputs = [Counter(name for name, _ in one.inputs) for one in (old, new)]
        lost, gained = (inputs[0] - inputs[1]).elements(), (inputs[1] - inputs[0]).elements()
        for was, now in zip(lost, gained):
            if was in self._gone or now in self._new:
                self._successors.setdefault(now, []).append(was)

    def groups(self, is_remapping: bool) -> Iterator[tuple[str, list[str], list[str]]]:
        """Each kind of change, with its old nodes and its results."""
        merged: dict[str, list[str]] = {}
        for name in self._altered:
            yield self._replacement(name, [name, *self._successors.get(name, ())], is_remapping)
        for name, olds in self._successors.items():
            if name in self._new:
                yield self._replacement(name, olds, is_remapping)
            elif name in self._after and name not in self._altered:
                self._note_twins(name, olds, merged)
        yield from ((MERGED, [kept, *twins], [kept]) for kept, twins in merged.items())
        for name in self._before:
            if name in self._gone and name not in self._explained:
                yield REMOVED, [name], []

    def _note_twins(self, kept: str, olds: list[str], merged: dict[str, list[str]]) -> None:
        """When two nodes are merged, so were those that they took."""
        waiting = [(old, kept) for old in olds if kept not in self._upstream([old], self._gone)]
        while waiting:
            old, kept = waiting.pop()
            if old not in self._gone or old in self._explained or kept not in self._after:
                continue
            twin, node = self._before[old], self._after[kept]
            if twin.type == node.type and kept in self._before:
                self._explained.add(old)
                merged.setdefault(kept, []).append(old)
                # The inputs of a commutative op may have been sorted.
                for source, _ in twin.inputs:
                    alike = (n for n, _ in node.inputs if self._are_alike(source, n))
                    waiting += [(source, one) for one in list(alike)[:1]]

    def _are_alike(self, old: str, kept: str) -> bool:
        one, other = self._before.get(old), self._after.get(kept)
        return bool(one and other and one.type == other.type and one.has_attributes_of(other))

    def _replacement(
        self, name: str, olds: list[str], is_remapping: bool
    ) -> tuple[str, list[str], list[str]]:
        absorbed = [n for n in self._upstream(olds, self._gone) if n in self._gone or n in olds]
        self._explained.update(absorbed)
        helpers = [n for n in self._upstream([name], self._new, self._after) if n in self._new]
        results = [*(n for n in reversed(helpers) if n != name), name]
        made = self._after[name].type
        if made in _CONSTANTS:
            return FOLDED, absorbed, results
        computing = [n for n in absorbed if self._before[n].type not in _CONSTANTS] or absorbed
        is_fusion = _FUSION.fullmatch(made) or (is_remapping and len(computing) > len(results))
        return FUSED if is_fusion and len(computing) > 1 else REWRITTEN, computing, results

    def _upstream(
        self, names: list[str], through: set[str], graph: Graph | None = None
    ) -> list[str]:
        """`names` and what they take, going on only through some nodes."""
        graph = graph or self._before
        found = dict.fromkeys(names)
        waiting = [name for name in names if name in graph]
        while waiting:
            for source, _ in graph[waiting.pop()].inputs:
                if source not in found:
                    found[source] = None
                    waiting += [source] if source in through and source in graph else []
        return list(found)
