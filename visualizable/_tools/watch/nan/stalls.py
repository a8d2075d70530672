"""Tells a loss scaler that skips a few updates from one that no scale can help."""

from __future__ import annotations

import copy
from collections import Counter, deque
from dataclasses import replace
from itertools import takewhile
from typing import Hashable, Iterator, NamedTuple

import numpy as np

from visualizable._graph.execution.copy.start import CannotRun, Start
from visualizable._graph.execution.nan import loss_scaling, nan_search
from visualizable._graph.execution.nan.bad_elements import without_bad
from visualizable._graph.execution.nan.bad_value import BadValue, noted
from visualizable._graph.execution.nan.stakes import Stake, weights_of
from visualizable._tensorflow.hooks.executions import Signature

from .journal import Journal, JournalEntry
from .replays import Replayer
from .spoiled import differing
from .step_state import Values

_PATIENCE = 50  # The gradients are searched once a weight has not changed in so many steps.
IN_A_ROW = 3  # So many batches must have bad gradients. One bad batch is what skipping is for.
_KEPT = 4 * IN_A_ROW  # Several kinds of step may alternate.
_LEAST_SCALE = 2.0**-14  # Below this, float16 rounds most gradients to 0.
STALLED = "Its last {} updates were skipped, and no loss scale helps: the gradients are bad {}."


class Stall(NamedTuple):
    """What the last steps of a program that may skip updates showed."""

    found: BadValue | None = None
    entry: JournalEntry | None = None
    start: Start | None = None
    never_updated: bool = False
    why_not: str | None = None  # The weights have stopped changing, and this prevents a search.


class Stalls:
    """Follows the weights of one journal's steps that may skip their updates."""

    def __init__(self) -> None:
        self._patience = _PATIENCE
        self._observed: JournalEntry | None = None  # This is the last entry that has been counted.
        self._recent: deque[JournalEntry] = deque(maxlen=_KEPT)
        self._unchanged: Counter[Hashable] = Counter()  # steps since each weight last changed
        self._first: dict[Hashable, JournalEntry] = {}  # the first of those steps
        self._changed: set[Hashable] = set()
        self._changing: dict[Signature, Journal] = {}  # the last steps in which a weight changed
        self._scalars: Values = {}

    @property
    def is_due(self) -> bool:
        """Say whether some weight has stood still for long enough to ask why."""
        return max(self._unchanged.values(), default=0) >= self._patience

    def observe(self, journal: Journal, values: Values) -> None:
        """Note which weights the journal's new entries changed, given the variables after them."""
        new = takewhile(lambda entry: entry is not self._observed, reversed(journal.entries))
        fresh = [entry for entry in new if _may_be_skipped(journal, entry.signature)][::-1]
        self._observed = fresh[-1] if fresh else self._observed
        if not (fresh or self._recent):
            return
        self._recent.extend(fresh)
        scalars = {key: value for key, value in values.items() if np.ndim(value) == 0}
        self._changed.update(differing({**(journal.before or {}), **self._scalars}, scalars))
        self._scalars = scalars
        for signature, count in Counter(entry.signature for entry in fresh).items():
            keys = map(journal.state.keys_of(signature).get, signature.effects.trained)
            weights = {key: values[key] for key in keys if key in values}
            changed = set(differing(journal.before or {}, weights))
            self._changed |= changed
            if changed:
                self._changing[signature] = copy.copy(journal)
            first = next(entry for entry in fresh if entry.signature is signature)
            for key in weights:
                if key in changed:
                    self._first.pop(key, None)
                else:
                    self._first.setdefault(key, first)
                self._unchanged[key] = 0 if key in changed else self._unchanged[key] + count

    def judge(self, replayer: Replayer) -> Stall:
        """Search the gradients of the last batches, at the weights that the program has now."""
        is_long, stall = self.is_due, Stall()
        while self.is_due:  # A weight whose gradient is 0 stands still for good.
            self._patience *= 4
        for signature in dict.fromkeys(entry.signature for entry in self._recent):
            entries = [entry for entry in self._recent if entry.signature is signature]
            if len(entries) >= IN_A_ROW or len(entries) == len(self._recent):
                own = self._judge(replayer, entries[-IN_A_ROW:], is_long)
                if own.found is not None:
                    return own
                stall = own if own != Stall() else stall
        return stall

    def _judge(self, replayer: Replayer, last: list[JournalEntry], is_long: bool) -> Stall:
        journal, values = replayer.journal, replayer.now
        signature, analysis = last[0].signature, replayer.analysis(last[0].graph)
        keys = journal.state.keys_of(signature)
        names = {op.node.live for op in weights_of(analysis)} & set(signature.effects.trained)
        weights = [keys[name] for name in names if name in keys]
        never_updated = bool(weights) and self._changed.isdisjoint(weights)
        skipped = min((self._unchanged[key] for key in weights), default=0)
        scales = (keys.get(op.node.live) for op in loss_scaling.scales(analysis))
        reset = {
            key: np.ones_like(values[key])
            for key in self._changed.intersection(scales, values)
            if is_long or never_updated or not _LEAST_SCALE <= values[key] <= 1
        }
        # An accumulator may hold an overflow of the old scale, and a metric a NaN of its own.
        cleared = {key: without_bad(values[key]) for key in journal.excused & values.keys()}
        # The weights have not changed since the first skipped step, so it is searched as it ran.
        firsts = (self._first[key] for key in weights if skipped)
        first = max(firsts, key=lambda entry: entry.number, default=last[0])

        def searched() -> Iterator[JournalEntry]:
            nonlocal skipped
            yield from reversed(last)
            before = self._changing.get(signature)
            still = replayer.after_last_change(before, signature, weights) if before else []
            skipped += len(still)
            yield from (entry for entry in (*still, first)[:1] if entry.number < last[0].number)

        stall = no_stall = Stall(never_updated=never_updated)
        for entry in searched():
            start = journal.start_of(entry, {**values, **cleared, **reset})
            graph = replayer.analysis(entry.graph)
            try:
                findings = nan_search.search(graph, start, with_tests=True).findings
            except CannotRun as error:
                # Such a step may be a loop over many batches, in whose course the scale ran down.
                enough = 1 if signature.effects.unfetchable else IN_A_ROW
                is_still = never_updated or skipped >= enough
                is_still |= any(values[key] < _LEAST_SCALE for key in reset)
                why = journal.why_inexact(entry) or str(error)
                return Stall(why_not=why if is_still else None)
            found = next((each.value for each in findings if each.stake <= Stake.GRADIENT), None)
            if found is None:
                return stall if entry.number < last[0].number else no_stall
            when = "even at a scale of 1" if reset else "at each of them"
            found = noted(found, STALLED.format(max(skipped, len(last)), when))
            stall = Stall(replace(found, step=entry.number), entry, start)
        return stall


def _may_be_skipped(journal: Journal, signature: Signature) -> bool:
    effects = signature.effects
    return (effects.may_skip and effects.trains) or signature in journal.overflowing
