"""A loop that differentiates by tensors alone, as DeepDream does. No update ends its steps."""

from __future__ import annotations

import dataclasses
import functools
import linecache
import re
from typing import Sequence

from visualizable._base.walks import reach

from . import op_frames
from .eager_ops import FROM_GRADIENT, FROM_WEIGHT, CallSite, EagerOp, EagerStep, earlier, in_order

_UPDATES = re.compile(r"\.(apply_gradients|minimize|assign(_add|_sub)?)\(|opt\w*\.apply\(")


class TensorLoop:
    """Follows such a loop in one thread.

    Attributes:
        tapes: If a tape at one of these sites comes again, an iteration has ended.
        carried: Its results are what the iteration has made of its gradients.
        has_repeated: Whether any iteration has ended.
    """

    def __init__(self) -> None:
        self.has_repeated = False
        self.restart()

    def restart(self) -> None:
        self.tapes: set[CallSite] = set()
        self.carried = EagerStep()

    def differentiated(self, site: CallSite, targets: Sequence[EagerOp]) -> None:
        """Note a gradient by tensors alone, in a thread that has trained no variable."""
        if targets and not _may_prepare_update(site, targets):
            self.tapes.add(site)

    def iteration(self, step: EagerStep) -> EagerStep:
        """Return the step so far, with what it carries on among its results."""
        return dataclasses.replace(step, results={**step.results, **self.carried.results})


def _may_prepare_update(site: CallSite, targets: Sequence[EagerOp]) -> bool:
    """Say whether a tape's loop may be part of a step, as the attack in adversarial training is.

    It is if it uses weights, and a file on its stack has code that could update them.
    """
    files = {code.co_filename for code in op_frames.codes_of(site)}
    return any(op.descent & FROM_WEIGHT for op in targets) and any(map(_has_updates, files))


@functools.lru_cache(maxsize=256)
def _has_updates(file: str) -> bool:
    lines = linecache.getlines(file)
    return any(_UPDATES.search(line.partition("#")[0]) for line in lines)


def ops_of(iteration: EagerStep) -> list[EagerOp]:
    """List an iteration's losses and all that comes of their gradients, from its first tape on."""
    own = {op for op in iteration.ops if op.serial > (iteration.began or 0)}
    ends = {op for op in own if op.descent & FROM_GRADIENT}
    ends |= own.intersection(op for op, _ in iteration.results)
    return in_order(reach(ends, lambda op: own.intersection(earlier(op))))
