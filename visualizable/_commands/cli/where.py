"""The `where` command. On a log of ours it imports no TensorFlow."""

from __future__ import annotations

import sys
from typing import Iterator, Sequence

from visualizable._base.errors import VisualizableError
from visualizable._base.terminal import say
from visualizable._base.text import capped
from visualizable._base.walks import grouped
from visualizable._graph.view.facts import Facts, Frame
from visualizable._graph.view.loading.loading import load
from visualizable._graph.view.log import reader
from visualizable._graph.view.search import Candidate, Searched, search
from visualizable._source.display.one_line import code_on_one_line
from visualizable._tensorflow.formats import error_text

# A name from an error is a live one. It may also be another op's name in the view.
_ORDER = ("live", "name", "original")
_MOST_CANDIDATES = 20
_MOST_RUNS = 4


def where(path: str, words: Sequence[str]) -> None:
    """Print the call stack that made an op, for each op that a name or an error may mean."""
    graphs = reader.read_all(path, _note) or [Searched(load(path))]
    is_piped = list(words) == ["-"]
    text = sys.stdin.buffer.read().decode("utf-8", "replace") if is_piped else " ".join(words)
    if not text.strip():
        raise VisualizableError("the text is empty; give an op's name, or an error that names one")
    answer = search(graphs, text, _ORDER, path)
    if not any(candidate.stack for candidate in answer.candidates):
        graph, found = answer.candidates[0]
        graph.contents.origin(found)  # This raises the error that says why there is no line.
    if answer.missing:
        _note(f"no op is named {answer.missing!r}; the error's next op is {answer.name!r}")
    # Code that builds a graph for training and another for evaluation makes each op twice.
    runs = grouped((tuple(_lines(one)), one.graph.title) for one in answer.candidates)
    if len(runs) > 1:
        _note(f"{answer.name!r} may be any of {len(runs)} ops")
    for position, ((heading, *lines), titles) in enumerate(list(runs.items())[:_MOST_CANDIDATES]):
        inside = _listed(titles) if len(graphs) > 1 else ""
        for line in [f"{'or ' if position else ''}{heading}{inside}", *lines]:
            say(line, sys.stdout)
    if len(runs) > _MOST_CANDIDATES:
        say(f"or one of {len(runs) - _MOST_CANDIDATES} more", sys.stdout)


def _lines(candidate: Candidate) -> Iterator[str]:
    """Yield an op's name, and then the stack that made it."""
    found, stack, facts = candidate.found, candidate.stack, candidate.graph.contents.facts
    name, live = found.path(), found.path("live")
    heading = name + (f" ({live} in the live graph)" if live != name else "")
    if candidate.is_in_dataset:
        heading += f", in the dataset function {error_text.traced_name(candidate.functions[-1])}"
    yield heading
    if not stack:
        yield "  has no source line, since no recorded code made it"
    elif found.node.forward is not None:
        if name.rpartition("/")[2] == found.node.variable:  # as in `u_x = tape.gradient(u, x)`
            yield from _frames(facts, facts.stack(found.node.stack)[-1:])
        yield f"is part of the gradient of {found.among[found.node.forward].name}, made at"
    yield from _frames(facts, stack)


def _frames(facts: Facts, stack: Sequence[Frame]) -> Iterator[str]:
    for frame in stack:
        yield f'  File "{frame.file}", line {frame.line}, in {facts.qualified_name(frame)}'
        if frame.code:
            yield f"    {code_on_one_line(frame.code)}"


def _listed(titles: list[str]) -> str:
    """Return the end of a heading, which names the runs that have the op."""
    shown = capped(filter(None, dict.fromkeys(titles)), _MOST_RUNS, "{} more")
    return ", in " + " and ".join(shown) if shown else ""


def _note(text: str) -> None:
    say(f"visualizable: {text}", sys.stderr)
