"""Deltas gathered by statement, with each repeated one said once."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from typing import Iterator, NamedTuple, Optional, Sequence, Tuple

from visualizable._base.text import cite
from visualizable._base.walks import grouped, reach
from visualizable._graph.analysis.roles import HIDDEN
from visualizable._graph.analysis.structure.placement import total_parameters
from visualizable._graph.analysis.structure.scope_tree import Part
from visualizable._graph.view.facts import Frame
from visualizable._naming.core.scopes import last_part
from visualizable._tools.diff.graphs.pairing.sides import Side, Vertex
from visualizable._tools.diff.graphs.pairing.statements import Statements
from visualizable._tools.diff.report import repeated_names
from visualizable._tools.diff.report.repeated_names import pattern, said_once, some, starred
from visualizable._tools.diff.report.report import ADDED, CHANGED, REMOVED, REWIRED, Item, Section

from .deltas import Delta, differences, summary_of
from .replacements import adopt_sums, replaced, replacements, summed_up

Place = Tuple[Optional[Frame], Optional[Frame], str]  # the statement on each side, or else a scope
_SCOPE_NUMBER = re.compile(r"_?\d+(?=[^\s,]*/)")
_MOST_LINES = 5  # of single ops at one statement. More are summed up.
_MOST_PLACES = 3  # with one and the same change. More are listed under the first.


class _Unit(NamedTuple):
    """A whole call that is added or removed, or else one op with its helpers."""

    kind: str
    name: str
    what: str
    deltas: list[Delta]
    made_at: str = ""  # its own statement, if it is listed under one that led to it
    is_loose: bool = False  # It is an op that came, went or was rewired, and no variable or call.


class Findings:
    """Turns the deltas of two matched sides into the lines of a report."""

    def __init__(self, before: Side, after: Side, statements: Statements) -> None:
        self._before, self._after, self._statements = before, after, statements
        self._whole = _unmatched_parts(before) | _unmatched_parts(after)
        self._alike = {side: _count_scopes(side) for side in (before, after)}

    def causes(self, deltas: Sequence[Delta]) -> Iterator[Section]:
        """Yield a finding for each statement with causes, those of the model first."""
        for side in (self._before, self._after):
            adopt_sums(deltas, side, self._statements)
        groups = filter(self._is_one_change, replacements(deltas))
        replacing = {delta: tuple(group) for group in groups for delta in group}
        causes = sorted((delta for delta in deltas if delta.follows is None), key=_order)
        units = grouped((replacing.get(one) or self._unit_of(one) or one, one) for one in causes)
        places = grouped(self._unit(key, members) for key, members in units.items())
        for (before, after, _), listed in self._joined(places).items():
            frame, side = (after, self._after) if after else (before, self._before)
            title = title_of(frame, side) if frame else _scope_title(listed)
            yield Section(title, before, after, tuple(self._items(listed)))

    def _unit(self, key: object, deltas: list[Delta]) -> tuple[Place, _Unit]:
        if not isinstance(key, tuple):
            return self._placed(key if isinstance(key, Part) else None, deltas)
        (place, unit), (name, what) = self._placed(None, list(key)), replaced(key)
        return place, unit._replace(kind=CHANGED, name=name, what=what, is_loose=False)

    def _is_one_change(self, deltas: list[Delta]) -> bool:
        """A call that gives way to something of another name is listed by its own name."""
        parts = (self._unit_of(delta) for delta in (deltas[0], deltas[-1]))
        first, second = (pattern(part.path) if part and part.is_call else None for part in parts)
        return first == second

    def _joined(self, places: dict[Place, list[_Unit]]) -> dict[Place, list[_Unit]]:
        """A graph's seed, for one, changes alike at many statements, none of which was edited."""
        alike: dict[str, list[Place]] = defaultdict(list)
        for (before, after, scope), (first, *rest) in places.items():
            is_uniform = first.deltas[0].settings and all(unit.what == first.what for unit in rest)
            if is_uniform and after and not self._statements.is_edited(after, before):
                alike[first.what].append((before, after, scope))
        for leading, *others in (same for same in alike.values() if len(same) > _MOST_PLACES):
            units = places[leading] + [unit for place in others for unit in places.pop(place)]
            where = f" (here and at {len(others):,} other statements)"
            places[leading] = [unit._replace(made_at=where) for unit in units]
        return places

    def _unit_of(self, delta: Delta) -> Part | None:
        side, found = delta.vertex.side, None
        part: Part | None = side.analysis.tree.homes[delta.vertex.op]
        has_source = side.analysis.source_of(delta.vertex.op) is not None
        while part is not None and part.path and part in self._whole:
            is_range = not side.without_ranges(last_part(part.path))
            if part.op or part.is_call or not (has_source or is_range):
                found = part
            part = part.parent
        return found

    def _placed(self, part: Part | None, deltas: list[Delta]) -> tuple[Place, _Unit]:
        delta = next((delta for delta in deltas if part and delta.vertex.op is part.op), deltas[-1])
        subject = delta.trainer or delta.vertex
        side, stack = subject.side, _stack_of(subject, part)
        name = side.without_ranges(part.path) if part else delta.vertex.name
        what = _contents(part, deltas, side) if part else "; ".join(delta.details)
        if not stack:
            is_own = subject.owner is subject.op
            scope = part if part and is_own else side.analysis.tree.homes[subject.owner]
            scope = scope.parent or scope
            while scope.parent and scope.op:
                scope = scope.parent
            path = pattern(side.without_ranges(f"/{scope.path}"))
            return (None, None, path), _Unit(deltas[0].kind, name, what, deltas)
        is_call = part is not None and part.is_call
        is_loose = not (is_call or delta.kind == CHANGED or any(d.vertex.variable for d in deltas))
        frame = next(self._statements.edited(stack, side), stack[-1])
        made_at = "" if frame == stack[-1] else f" ({title_of(stack[-1], side)})"
        other = self._statements.counterparts[side].get(frame)
        place: Place = (frame, other, "") if side.is_before else (other, frame, "")
        return place, _Unit(deltas[0].kind, name, what, deltas, made_at, is_loose)

    def _items(self, units: list[_Unit]) -> Iterator[Item]:
        groups: dict[tuple[str, str], list[_Unit]] = defaultdict(list)
        for unit in sorted(units, key=lambda unit: unit.kind != REMOVED):
            # The names that a rewired op reads are numbered with its own.
            what = _SCOPE_NUMBER.sub("", unit.what) if unit.deltas[0].links else unit.what
            groups[unit.kind, what].append(unit)
        loose = [key for key, alike in groups.items() if all(unit.is_loose for unit in alike)]
        for kind in (REMOVED, ADDED, REWIRED) if len(loose) > _MOST_LINES else ():
            alike = [unit for key in loose if key[0] == kind for unit in groups.pop(key)]
            deltas = [delta for unit in alike for delta in unit.deltas]
            if deltas:
                text = summed_up([delta.vertex for delta in deltas])
                yield Item(kind, text, differences(deltas))
        for (kind, _), alike in groups.items():
            names = [unit.name for unit in alike]
            side = self._before if kind == REMOVED else self._after
            subject, repeats = said_once(names, self._alike[side])
            what = alike[0].what if kind in (ADDED, REMOVED) else _shared_text(alike)
            made_at = alike[0].made_at if len({unit.made_at for unit in alike}) == 1 else ""
            deltas = [delta for unit in alike for delta in unit.deltas]
            yield Item(kind, f"{subject}: {what}{repeats}{made_at}", differences(deltas))


def _contents(part: Part, deltas: list[Delta], side: Side) -> str:
    """Say what an added or removed part holds."""
    ops = [delta.vertex.op for delta in deltas]
    shown = [op for op in ops if side.analysis.labels[op] not in HIDDEN] or ops
    variable = deltas[-1].vertex.variable or deltas[0].vertex.variable
    if len(shown) == 1 and variable is not None:
        return summary_of(side.by_op[shown[0]])
    computing = (op.type for op in shown if op not in side.roles.variables)
    types = some(list(dict.fromkeys(computing)))
    if part.box and part.is_call:
        types = f"{part.box.type} ({types})" if types else part.box.type
    count = 0 if part.has_unknown_weights else total_parameters(part.state.items()).count
    return f"{types}, {count:,} parameters" if count else types


def _stack_of(vertex: Vertex, part: Part | None) -> Sequence[Frame]:
    """Return the stack that an op is listed under, as one of a part or by itself."""
    side, box = vertex.side, part and part.box
    if vertex.owner is vertex.op:
        if side.is_backward(vertex) and vertex.op.node.stack is not None:
            return side.facts.stack(vertex.op.node.stack)  # It asked for the gradient.
        if box and box.kind != "scope" and box.stack is not None:
            return side.facts.stack(box.stack)
    return side.analysis.stack_of(vertex.owner)


def _order(delta: Delta) -> tuple[bool, int]:
    """A removed op comes where the nearest op before it now is."""
    vertex = delta.vertex
    known = [link.vertex.partner for link in vertex.inputs] if delta.new is None else [vertex]
    positions = (near.op.position for near in known if near)
    return not vertex.is_forward, max(positions, default=vertex.op.position)


def title_of(frame: Frame, side: Side) -> str:
    """Name a statement by its function and its line."""
    return f"{side.facts.qualified_name(frame)}, {cite(frame.file, frame.line)}"


def _count_scopes(side: Side) -> Counter[str]:
    scopes = (part.path for part in side.analysis.tree.by_path.values() if part.op is None)
    return Counter(map(pattern, set(map(side.without_ranges, scopes))))


def _scope_title(units: list[_Unit]) -> str:
    """Name the scope that holds some units, which may lie in its repeats too."""
    return repeated_names.shared_scope((unit.name for unit in units), pattern) or "(top level)"


def _shared_text(alike: list[_Unit]) -> str:
    return " ".join(map(starred, zip(*(unit.what.split(" ") for unit in alike))))


def _unmatched_parts(side: Side) -> set[Part]:
    """Return the parts of the scope tree that hold no matched op."""
    tree = side.analysis.tree
    matched = {
        home
        for op, home in tree.homes.items()
        if (side.by_op[op].partner if op in side.by_op else not side.is_bare)
    }
    holding = reach(matched, lambda part: [part.parent or part])
    return set(tree.by_path.values()) - holding
