"""Which statement of one version is which of the other, whatever its line."""

from __future__ import annotations

from collections import Counter
from typing import Hashable, Iterator, Sequence

from visualizable._graph.analysis.analysis import cached_property
from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.view.facts import Facts, Frame
from visualizable._tools.diff.groups import sole_pairs
from visualizable._tools.diff.report.repeated_names import path_stem

from .sides import Side, Vertex
from .statement_keys import differ, target_of, without_layout


class Statements:
    """The statements of both sides. Making it gives each vertex the site that made it."""

    def __init__(self, before: Side, after: Side) -> None:
        self._before, self._after = before, after
        frames = [side.facts.frames for side in (before, after)]
        self._has_code = all(any(frame.code for frame in listed) for listed in frames)
        first, second = ({self._text(frame) for frame in listed} for listed in frames)
        self._kept = first & second
        self._functions = {name for name, _ in first} & {name for name, _ in second}
        for side in (before, after):
            facts = side.facts
            identities = list(map(self._identity, facts.frames))
            sites = _sites(facts, identities)
            for vertex in side.vertices:
                row = side.analysis.source_of(vertex.owner) if all(frames) else None
                if row is not None:
                    vertex.site = sites[row], None if self._has_code else vertex.op.node.variable
                    vertex.statement = identities[facts.stacks[row][1]]
                else:  # Its scopes are then all that tells of the code that made it.
                    vertex.site = path_stem(_scoped_name(vertex))

    def _text(self, frame: Frame) -> tuple[str, str]:
        return frame.function, without_layout(frame.code) if self._has_code else ""

    def _identity(self, frame: Frame) -> Hashable:
        """A statement is known by its text, and once that is edited by what it assigns."""
        function, text = self._text(frame)
        if (function, text) in self._kept:
            return function, text
        return function, None, target_of(frame.code) if self._has_code else None

    @cached_property
    def counterparts(self) -> dict[Side, dict[Frame, Frame]]:
        """Map each side's statements to the other's. Read this only once the ops are matched."""
        first, second = self._before.analysis, self._after.analysis
        rows = Counter(
            (first.source_of(vertex.op), second.source_of(vertex.partner.op))
            for vertex in self._before.vertices
            if vertex.partner is not None and _is_own_work(vertex)
        )
        votes: Counter[tuple[Frame, Frame]] = Counter()
        for (old_row, new_row), count in rows.items():
            old, new = first.facts.stack(old_row), second.facts.stack(new_row)
            # Where the calls differ, only the statements that made the op surely correspond.
            for pair in zip(old, new) if len(old) == len(new) else zip(old[-1:], new[-1:]):
                votes[pair] += count * (pair[0].function == pair[1].function)
        alone = dict(sole_pairs(first.facts.frames, second.facts.frames, self._identity))
        taken = set(alone.values())
        for (old_frame, new_frame), count in votes.most_common():
            if count and old_frame not in alone and new_frame not in taken:
                alone[old_frame] = new_frame
                taken.add(new_frame)
        return {self._before: alone, self._after: {new: old for old, new in alone.items()}}

    def edited(self, stack: Sequence[Frame], side: Side) -> Iterator[Frame]:
        """Yield the edited statements of a stack, the innermost first."""
        return (at for at in reversed(stack) if self.is_edited(at, self.counterparts[side].get(at)))

    def is_edited(self, frame: Frame, counterpart: Frame | None) -> bool:
        """Say whether a statement of a function that both sides run differs in more than names."""
        if not self._has_code or frame.function not in self._functions:
            return False
        if counterpart is None:
            return self._text(frame) not in self._kept
        return differ(frame.code, counterpart.code)


def _scoped_name(vertex: Vertex) -> str:
    """TensorFlow 1 puts a captured variable's key in its op's name, with numbers of its own."""
    is_captured = vertex.variable is not None and flow.needs_feeding(vertex.op)
    return vertex.op.name if is_captured else vertex.op.node.original


def _sites(facts: Facts, identities: list[Hashable]) -> list[int]:
    sites: list[int] = []
    for caller, frame in facts.stacks:  # A caller's row comes before those of its callees.
        sites.append(hash((None if caller is None else sites[caller], identities[frame])))
    return sites


def _is_own_work(vertex: Vertex) -> bool:
    return vertex.op.forward is None and vertex.owner is vertex.op
