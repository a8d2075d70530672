"""The index of a view's ops by name, with the calls that lead to an op in a function."""

from __future__ import annotations

import re
from itertools import islice
from typing import Iterable, Iterator, NamedTuple, Sequence, Tuple

from visualizable._naming.core.scopes import join
from visualizable._tensorflow.types import GraphDef

from .callers import CalledStacks, CallSite, CallSites, leading_back
from .facts import Facts, Frame, Node
from .runtime_names import RuntimeNames

KINDS = ("name", "live", "original")
_MOST_CALLS = 20  # A name that says nothing of its caller is found at no more calls than this.
_MOST_CHAINS = 5000  # Nested calls multiply, so no more chains than this are looked at.


class Found(NamedTuple):
    """An op that a look-up found, with the other nodes of its graph or function."""

    node: Node
    among: Sequence[Node]
    calls: tuple[CallSite, ...] = ()  # These lead to its function, and the outermost is first.
    function: str = ""  # This names the function that holds it, and is "" for the graph itself.

    @property
    def identity(self) -> tuple[int, ...]:
        """Return what two look-ups share if they found one op at one call."""
        return tuple(map(id, (*self.calls, self.node)))

    def path(self, kind: str = "name") -> str:
        """Return the op's name after those of its calls, as the table and the page spell it."""
        calls = (join(getattr(site.node, kind), site.part) for site in self.calls)
        return "/".join([*calls, getattr(self.node, kind)])


class _Paths(RuntimeNames[Found, Tuple[CallSite, ...]]):
    """Paths through calls, in one kind of name. A body is known by the calls that lead to it."""

    def __init__(self, named: dict[str, dict[str, Node]], facts: Facts, sites: CallSites) -> None:
        self._named, self._facts, self._sites_of = named, facts, sites.of_node

    def _op_in(self, body: tuple[CallSite, ...] | None, name: str) -> Found | None:
        function = body[-1].function if body else ""
        node = self._named.get(name, {}).get(function)
        return node and Found(node, self._facts.nodes_of(function), body or (), function)

    def _bodies_of(self, op: Found) -> Iterator[tuple[str, tuple[CallSite, ...]]]:
        return ((site.part, (*op.calls, site)) for site in self._sites_of.get(id(op.node), ()))


class OpIndex:
    """A view's ops by each of the `KINDS` of name."""

    def __init__(self, graph_def: GraphDef, facts: Facts) -> None:
        self._facts = facts
        self._sites = CallSites(graph_def, facts)
        self._stacks = CalledStacks(facts)
        self._by_kind: dict[str, dict[str, dict[str, Node]]] = {}

    def names(self) -> list[str]:
        """List every name of every op."""
        return list(dict.fromkeys(name for kind in KINDS for name in self._named(kind)))

    def own(self, name: str, kind: str) -> Node | None:
        """Return the op of the graph itself that has a name, or None if none has it."""
        return self._named(kind).get(name, {}).get("")

    def find(self, name: str, kind: str) -> Iterator[Found]:
        """Yield the op that a whole path leads to, or else each function's op of that name."""
        found = _Paths(self._named(kind), self._facts, self._sites).at_path(name)
        return iter([found] if found else self._at_calls(self._named(kind).get(name, {})))

    def ending_in(self, end: str) -> list[Found]:
        """List the ops whose names end in some parts, as `step/residual/u_xx` does in `u_xx`.

        Where a name is in use, the next value of its Python variable is `u_xx_1`, and counts too.
        So does an op that a call returned to such a variable. If there are none of those, each
        statement that assigns the variable gives its last op.
        """
        pattern, variable = re.compile(rf"/{re.escape(end)}(_\d+)?$"), end.rpartition("/")[2]
        named: list[tuple[str, Node]] = []
        assigned: dict[tuple[str, int | None], tuple[str, Node]] = {}
        for function in ("", *self._facts.functions):
            for node in self._facts.nodes_of(function):
                match = pattern.search(node.name)
                is_named = match and (not match.group(1) or node.variable == variable)
                if is_named or end in node.passed_to:
                    named.append((function, node))
                if node.variable == end:
                    assigned[function, node.stack] = function, node
        pairs = named or assigned.values()
        return [found for function, node in pairs for found in self._at_calls({function: node})]

    def in_functions(self, name: str, kind: str) -> list[Found]:
        """List each function's op of a name, also where the graph itself has an op of that name."""
        nodes = self._named(kind).get(name, {})
        return [found for key in filter(None, nodes) for found in self._at_calls({key: nodes[key]})]

    def is_in_dataset(self, found: Found) -> bool:
        """Say whether an op is in a function that a dataset of this graph runs."""
        return found.function in self._sites.in_datasets

    def traced_as(self, live: str, functions: Iterable[str]) -> Found | None:
        """Find the op with a live name in the functions that were made of one traced graph."""
        # In a FunctionDef, an op that has the name of an argument or result gets a `_0`.
        nodes = {**self._named("live").get(live + "_0", {}), **self._named("live").get(live, {})}
        own = {function: nodes[function] for function in functions if function in nodes}
        return next(iter(self._at_calls(own)), None)

    def stack_of(self, found: Found) -> tuple[Frame, ...]:
        """Return the statements that an op leads back to at its call, outermost first."""
        row = self._stacks.along(found.calls)(leading_back(found.node, found.among).stack)
        if row is None and found.calls:
            *outer, site = found.calls
            return self.stack_of(Found(site.node, self._facts.nodes_of(site.within), tuple(outer)))
        return self._facts.stack(row, self._stacks.rows)

    def _named(self, kind: str) -> dict[str, dict[str, Node]]:
        """Return the nodes by name and then by function, which is "" for the graph itself."""
        if kind not in self._by_kind:
            named = self._by_kind[kind] = {}
            for function in ("", *self._facts.functions):
                for node in self._facts.nodes_of(function):
                    named.setdefault(getattr(node, kind), {})[function] = node
        return self._by_kind[kind]

    def _at_calls(self, nodes: dict[str, Node]) -> list[Found]:
        """List functions' ops at each of their calls, or as they were traced if nothing calls."""
        nodes_of = self._facts.nodes_of
        alone = [Found(node, nodes_of(function), (), function) for function, node in nodes.items()]
        called = (
            found._replace(calls=calls)
            for found in alone
            for calls in self._sites.leading_to(found.function)
        )
        # The library's order is arbitrary, so the calls are put in the order of the graph.
        chains = list(islice(called, _MOST_CHAINS))
        chains.sort(key=lambda found: [site.position for site in found.calls])
        return (chains or alone)[:_MOST_CALLS]
