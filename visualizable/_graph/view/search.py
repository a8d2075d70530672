"""The ops that a name, or the text of an error, may mean in several graphs."""

from __future__ import annotations

import re
from functools import partial
from typing import Callable, Iterable, NamedTuple, Sequence

from visualizable._base.errors import VisualizableError
from visualizable._tensorflow.formats import error_text

from .contents import Contents, bare_name, no_such_op
from .facts import Frame
from .op_index import Found

_PLACE = re.compile(r"""([^\s/\\"'(]+?)(?:", line |:)(\d+)""")


class Searched(NamedTuple):
    """One graph to look in."""

    contents: Contents
    title: str = ""  # This names its run for a reader.
    function: str | None = None  # This is the name of the function whose trace it is, if any.
    is_dataset: bool = False  # It is the function of a dataset that was built eagerly.


class Candidate(NamedTuple):
    """An op that may be the one that is meant."""

    graph: Searched
    found: Found

    @property
    def stack(self) -> tuple[Frame, ...]:
        """Return the statements that made the op, outermost first."""
        return self.graph.contents.index.stack_of(self.found)

    @property
    def is_in_dataset(self) -> bool:
        """Say whether `tf.data` runs the op, as part of a function such as that of a `map`."""
        return self.graph.is_dataset or self.graph.contents.index.is_in_dataset(self.found)

    @property
    def functions(self) -> list[str]:
        """List the names of the functions that the op lies in."""
        called = [site.function for site in self.found.calls]
        return [name for name in (self.graph.function, *called, self.found.function) if name]


class Answer(NamedTuple):
    """What a search found."""

    name: str
    candidates: list[Candidate]
    missing: str | None = None  # The error blames this node, but no graph has it.


def search(graphs: Sequence[Searched], text: str, order: Sequence[str], path: str | None) -> Answer:
    """Find the ops that a text may mean, trying the kinds of name in `order`.

    For an error, they are those of the first node that it names and that a graph has, less any
    that the rest of the text rules out. `path` names the graphs if no op is found.
    """
    named = error_text.nodes_in(text)
    if not named and len(text.split()) > 1:
        raise VisualizableError("the text names no op; an error names one as {{node NAME}}")
    first = named[0].name if named else bare_name(text)
    for node in named or [error_text.NamedNode(first)]:
        candidates = _candidates(graphs, node.name, order, is_from_error=bool(named))
        if candidates and node.name != first:
            return Answer(node.name, candidates, missing=first)
        if candidates:
            return Answer(first, _narrowed(candidates, text) if named else candidates)
    raise no_such_op(first, [graph.contents for graph in graphs], path)


def _candidates(
    graphs: Sequence[Searched], name: str, order: Sequence[str], is_from_error: bool
) -> list[Candidate]:
    """List the ops of a name. An error may leave out the calls that lead to a function's op."""

    def in_graphs(find: Callable[[Contents], Iterable[Found]]) -> list[Candidate]:
        return [Candidate(graph, found) for graph in graphs for found in find(graph.contents)]

    def by_kinds(kinds: Sequence[str], contents: Contents) -> Iterable[Found]:
        index = contents.index
        matches = [found for kind in kinds for found in index.find(name, kind)]
        inner = index.in_functions(name, "live")
        matches += inner if is_from_error else filter(index.is_in_dataset, inner)
        return {found.identity: found for found in matches}.values()

    candidates = in_graphs(partial(by_kinds, ["live"])) if is_from_error else []
    candidates = candidates or in_graphs(partial(by_kinds, order))
    candidates = candidates or in_graphs(lambda contents: contents.matches(name, order))
    if candidates or is_from_error:
        return candidates
    return in_graphs(lambda contents: contents.index.ending_in(name))


def _narrowed(candidates: list[Candidate], text: str) -> list[Candidate]:
    """Keep the candidates that agree with each thing that an error says, if any of them does."""
    places = {(file, int(line)) for file, line in _PLACE.findall(text)}

    def keep(agrees: Callable[[Candidate], bool]) -> None:
        candidates[:] = list(filter(agrees, candidates)) or candidates

    def is_quoted(frame: Frame) -> bool:
        return (re.split(r"[/\\]", frame.file)[-1], frame.line) in places

    if error_text.mentions_a_dataset(text):
        keep(lambda candidate: candidate.is_in_dataset)
    for function in error_text.functions_in(text):
        traced = error_text.traced_name(function)
        keep(lambda candidate: function in candidate.functions)  # noqa: B023
        keep(lambda candidate: traced in map(error_text.traced_name, candidate.functions))  # noqa: B023
    keep(lambda candidate: any(map(is_quoted, candidate.stack[-1:])))
    keep(lambda candidate: bool(candidate.stack) and all(map(is_quoted, candidate.stack)))
    return candidates
