"""Names for the ops of a step that ran unnamed, taken from an earlier step of the same code."""

from __future__ import annotations

import copy
import linecache
import re
import zlib
from collections import Counter
from itertools import groupby
from typing import Hashable, Iterator, Sequence

from visualizable._naming.core.spelling import spell
from visualizable._naming.record.recording import GraphNotes
from visualizable._source.assignments import assigned_names
from visualizable._tensorflow.eager import op_frames
from visualizable._tensorflow.eager.eager_constants import as_array
from visualizable._tensorflow.eager.eager_ops import CONSTANT, INPUT, READ, EagerOp

from . import kept_notes
from .eager_recording import EagerRecording

_GIVEN = (CONSTANT, INPUT)
_NUMBER = re.compile(r"_\d+(?=/|$)")
_NAMING = ("key", "path", "note", "labels", "is_nameless", "is_gradient", "array")


class Lender:
    """Holds the names of some ops, which `namer` gave, and none of their values."""

    def __init__(self, ops: Sequence[EagerOp], namer: EagerRecording) -> None:
        own = [op for op in ops if op.namer is namer]
        self._namer = copy.copy(namer)  # The namer itself drops the notes of ops that are gone.
        notes = self._namer.notes = GraphNotes(None, namer.notes.planner_id)
        notes.graph_id, notes.trainings = namer.notes.graph_id, dict(namer.notes.trainings)
        kept_notes.narrow(namer.notes, notes, kept_notes.scopes_of(own, namer, [namer.root]), own)
        self._namer.writes = type(namer.writes)()
        self._named = {
            place: [_only_named(one) for one in (op, *(source for source, _ in op.inputs))]
            for place, op in places(ops)
            if op.namer is namer
        }

    def count_matches(self, ops: Sequence[EagerOp]) -> int:
        """Return how many of some ops it has names for."""
        return sum(place in self._named for place, _ in places(ops))

    def lend(self, ops: Sequence[EagerOp]) -> None:
        """Name each op as its like was named, and so its constants and inputs."""
        for place, op in places(ops):
            if place not in self._named:
                continue
            like, *sources = self._named[place]
            self._name(op, like)
            for (source, _), named in zip(op.inputs, sources):
                if source.type in _GIVEN:
                    self._name_given(source, named)

    def _name_given(self, source: EagerOp, named: EagerOp) -> None:
        """Unless ops are named, a constant is not heard, and so arrives as an input."""
        if named.array:  # A graph joins two inputs only if their values are the same, too.
            source.identity = named.identity
        is_input = source.type == INPUT and named.type != INPUT
        # A state that is carried from step to step may have been a constant in the first.
        has_several = not named.is_gradient and any(shape for _, shape in source.outputs)
        may_be_data = has_several or any(named.labels.values())
        is_other = may_be_data and _digest(source) != named.version
        if is_input and (named.type != CONSTANT or is_other):
            source.labels, source.is_nameless = named.labels, False
        elif named.note is not None:
            self._name(source, named)
            if is_input and source.values:
                source.type, source.step = CONSTANT, None

    def _name(self, op: EagerOp, like: EagerOp) -> None:
        op.namer = self._namer
        for attribute in _NAMING:
            setattr(op, attribute, getattr(like, attribute))


def name_by_targets(ops: Sequence[EagerOp]) -> None:
    """Name the last op of each statement that has no names, after the variable that it assigns."""
    computed = (op for op in ops if op.type not in (*_GIVEN, READ) and not op.is_gradient)
    for lines, run in groupby(computed, lambda op: op_frames.lines_of(op.site)):
        last = list(run)[-1]
        if lines and last.note is None and not last.written:
            file, line, _ = lines[-1]
            targets = assigned_names(linecache.getline(file, line).strip())
            last.path = spell(targets[0]) if len(targets) == 1 else last.path


def places(ops: Sequence[EagerOp]) -> Iterator[tuple[Hashable, EagerOp]]:
    """Yield each op after what tells it from the others of its step, and holds in the next."""
    seen: Counter[Hashable] = Counter()
    found: dict[EagerOp | None, Hashable] = {}
    for scope, group in groupby((op for op in ops if op.type not in _GIVEN), lambda op: op.scope):
        run = list(group)
        # A layer that each step makes anew and gives tensors, as MAML does, is numbered anew too.
        if all(source.handle is None for op in run for source, _ in op.inputs):
            scope = _NUMBER.sub("", scope)
        for op in run:
            kind = op.site, scope, op.type, found.get(op.forward)
            seen[kind] += 1
            found[op] = kind, seen[kind]
            yield found[op], op


def _only_named(op: EagerOp) -> EagerOp:
    """Return an op's names alone. Its `version` is the digest of a constant's value."""
    named = EagerOp(op.type)
    named.identity = op.identity
    named.version = _digest(op) if op.type == CONSTANT else 0
    for attribute in _NAMING:
        setattr(named, attribute, getattr(op, attribute))
    return named


def _digest(op: EagerOp) -> int:
    value = as_array(op.values.get(0, 0))
    return zlib.crc32(repr(value.tolist()).encode() if value.dtype.hasobject else value.tobytes())
