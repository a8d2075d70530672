"""Has only the first eager step of each kind named, as that is slow. Later ones borrow names."""

from __future__ import annotations

from typing import Sequence

from visualizable._naming.record.eager import chosen_ops
from visualizable._naming.record.eager.borrowed_names import Lender, name_by_targets
from visualizable._naming.record.eager.eager_recording import EagerRecording
from visualizable._naming.record.eager.recorded_graphs import recorded_graph
from visualizable._naming.record.record import eager_namer
from visualizable._tensorflow.eager.eager_graphs import EagerGraph
from visualizable._tensorflow.eager.eager_listeners import (
    Differentiated,
    EagerListener,
    Namer,
    Want,
)
from visualizable._tensorflow.eager.eager_ops import CallSite, EagerOp, EagerStep

from .eager_log import STEP

_MOST_KINDS = 8  # Names are kept for so many places of tapes, and for so many of passes.
_PASSES = 2  # The first pass that is named has begun already.


class NamedSteps(EagerListener):
    """Its owner hands it the events, and adds its `wants` to its own."""

    wants = Want.NAMES

    def __init__(self) -> None:
        self._lenders: list[Lender] = []
        self._tapes: set[CallSite] = set()
        self._awaited: set[CallSite] = set()  # No step with one of these tapes has ended yet.
        self._passes: set[CallSite] = set()
        self._passes_left = 1

    def new_namer(self, differentiated: Differentiated) -> Namer:
        return eager_namer(differentiated)

    def entered_tape(self, site: CallSite) -> None:
        if site not in self._tapes and len(self._tapes) < _MOST_KINDS:
            self._tapes.add(site)
            self._awaited.add(site)
            self.wants = Want.NAMES

    def ended_step(self, step: EagerStep) -> None:
        if self.wants:
            self._keep(step.ops)
            self._awaited -= step.tapes
            if len(self._lenders) > 4 * _MOST_KINDS:  # Some tape was never part of a step.
                self._awaited.clear()
            self._go_on(0)

    def ended_pass(self, step: EagerStep) -> None:
        site, left = site_of_pass(step), max(self._passes_left - 1, 0)
        if site not in self._passes and len(self._passes) < _MOST_KINDS:
            self._passes.add(site)
            left = _PASSES
        if self._passes_left:
            self._keep(step.ops)
        self._go_on(left)

    def overflowed(self, step: EagerStep) -> None:
        if step.began is not None:
            self.trained_in_graph()

    def trained_in_graph(self) -> None:
        self._awaited.clear()
        self._go_on(0)

    def name(self, ops: Sequence[EagerOp]) -> None:
        """Give the ops of a step or a pass the names that they lack, as far as those are known."""
        if not all(op.namer for op in ops):
            best = max(self._lenders, key=lambda one: one.count_matches(ops), default=None)
            if best is not None and best.count_matches(ops) > sum(bool(op.namer) for op in ops):
                for op in ops:
                    op.namer = None
                best.lend(ops)
            name_by_targets(ops)

    def graph_of(self, step: EagerStep) -> EagerGraph:
        """Return the named graph of a training step that has just ended."""
        self.name(step.ops)
        return recorded_graph(STEP, chosen_ops.training(step))

    def _keep(self, ops: Sequence[EagerOp]) -> None:
        namer = ops[-1].namer if ops else None
        if isinstance(namer, EagerRecording):
            self._lenders.append(Lender(ops, namer))

    def _go_on(self, passes: int) -> None:
        self._passes_left = passes
        self.wants = Want.NAMES if self._awaited or passes else Want.NOTHING


def site_of_pass(step: EagerStep) -> CallSite:
    """Return what tells a pass from those of other code: where it first uses a weight."""
    first = next((op for op in step.ops if any(one.is_weight for one, _ in op.inputs)), None)
    return first.site if first else ()
