"""Where an eager step ends: once a weight has been updated, and the next forward pass begins.

That pass reads the weight at a place at which the step read it before its gradient. A read at
another place goes on with the same step. So a GAN's two updates are one step, and an optimizer may
read what it has just written. If the next pass takes another branch, its gradient gives it away.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Hashable, Iterable, Sequence, TypeVar

from visualizable._base.walks import reach

if TYPE_CHECKING:
    from .eager_ops import CallSite, EagerOp

MOST_KEPT = 2**16  # A program may make new variables for ever, and never end a step.
_FRAME = 2  # A frame takes so many items of a call site.
_Item = TypeVar("_Item")


class StepEnds:
    """Follows the reads, gradients and writes of one thread. A variable is any key.

    Attributes:
        tapes: How many tapes are recording.
        is_pending: Whether a gradient has been taken, and no weight updated since.
    """

    def __init__(self) -> None:
        self.tapes = 0
        self._trained: set[Hashable] = set()  # A tape has differentiated by these.
        self._tape: CallSite = ()  # The latest outermost tape was entered here.
        self._taped: set[Hashable] = set()  # These are the reads that it has recorded.
        self._applied: set[CallSite] = set()  # the step's tapes whose gradients have been applied
        self._usual: set[CallSite] = set()  # the same of all earlier steps
        self._updated: set[Hashable] = set()  # the weights that the step has updated
        self._updated_before: set[Hashable] = set()  # the same of all earlier steps
        self.restart()

    def restart(self) -> None:
        """Begin a new step."""
        _add(self._usual, list(self._applied))
        _add(self._updated_before, list(self._updated))
        self._applied, self._updated = set(), set()
        self.is_pending = self._tape_may_end = False
        self._reads: dict[Hashable, int] = {}  # They are numbered in the order of their first time.
        self._forward: int | None = None  # So many reads came before the last gradient.
        self._ending = 0  # The reads below this number end the step if they come again.
        self._in_pass: set[Hashable] = set()
        self._read: set[Hashable] = set()
        self._awaited: set[Hashable] = set()  # Each has a gradient, and no update since.

    @property
    def is_updated(self) -> bool:
        """Say whether the step has updated a weight."""
        return bool(self._updated)

    @property
    def has_trained(self) -> bool:
        """Say whether any variable has ever had a gradient or an update."""
        return bool(self._trained or self._updated or self._updated_before)

    @property
    def is_training(self) -> bool:
        """Say whether a tape records, or its gradient has yet to be applied."""
        return self.tapes > 0 or self.is_pending

    def ends_step(self, place: Hashable, variable: Hashable) -> bool:
        """Say whether the read of a weight at some place begins the next step."""
        number = self._reads.get((place, variable), self._ending)
        return number < self._ending and variable in self._updated

    def ended_at_tape(self, variables: Sequence[Hashable]) -> bool:
        """Say whether a gradient by some variables shows that its tape began the next step.

        That is one by an updated weight, or by a new model after one that has trained for a while.
        """
        if not self._tape_may_end:
            return False
        is_new = bool(variables) and self._trained.isdisjoint(variables)
        return not self._updated.isdisjoint(self._updated_before if is_new else variables)

    def ends_pass(self, place: Hashable, variable: Hashable) -> bool:
        """Say whether such a read repeats a forward pass that is no part of any training."""
        return not self.is_training and (place, variable) in self._in_pass

    def begin_pass(self) -> None:
        self._in_pass.clear()

    def begin_tape(self, site: CallSite) -> None:
        """Note that an outermost tape begins to record.

        It may begin the next step if this one has used it, or if it is of a new phase of training.
        """
        self._tape, self._taped = site, set()
        cuts = [site[:end] for end in range(_FRAME, len(site) + 1, _FRAME)]
        is_new = bool(self._usual) and self._usual.isdisjoint(cuts)
        self._tape_may_end = is_new or not self._applied.isdisjoint(cuts)

    def read(self, place: Hashable, variable: Hashable) -> None:
        """Note the read of a weight."""
        read = place, variable
        if len(self._reads) < MOST_KEPT:
            self._reads.setdefault(read, len(self._reads))
            self._read.add(variable)
        if self.tapes:
            _add(self._taped, [read])
        elif not self.is_pending:
            _add(self._in_pass, [read])

    def differentiated(self, variables: Iterable[Hashable]) -> None:
        """Note that a tape gives the gradients by some variables, or by none but tensors."""
        variables = list(variables)
        _add(self._trained, variables)
        _add(self._awaited, variables)
        if not self._reads:  # This very gradient has ended the last step.
            self._reads = {read: number for number, read in enumerate(self._taped)}
        self._forward, self.is_pending = len(self._reads), True

    def wrote(self, variable: Hashable, is_learned: bool, site: CallSite = ()) -> bool:
        """Note a write, and say whether it updates a weight.

        Once a tape has named the weights, only those count, as a sum of gradients may be marked as
        trainable too, and their gradients may have gone through NumPy. Any other value must be
        `is_learned`: computed from some weight.
        """
        if self._trained:
            is_update = variable in self._awaited or (is_learned and variable in self._trained)
        else:
            is_update = is_learned and variable in self._read
        if is_update:
            if self.is_pending and self._tape and site:
                _add(self._applied, [_without_callers(self._tape, site)])
            _add(self._updated, [variable])
            self._awaited.discard(variable)
            self._ending = len(self._reads) if self._forward is None else self._forward
            self.is_pending = self._tape_may_end = False
            self._in_pass.clear()
        return is_update


def _add(kept: set[_Item], items: Sequence[_Item]) -> None:
    if len(kept) >= MOST_KEPT:
        kept.clear()
    kept.update(items)


def _without_callers(tape: CallSite, update: CallSite) -> CallSite:
    """Cut a tape's site off at the function that also updates, which any line may call again."""
    updating = update[::_FRAME]
    shared = (at for at in range(0, len(tape), _FRAME) if tape[at] in updating)
    return tape[: next(shared, len(tape)) + _FRAME]


def split(
    ops: Sequence[EagerOp], last: int, tape: int | None, newest: EagerOp | None
) -> tuple[list[EagerOp], list[EagerOp]]:
    """Part some ops into those of the step that has ended, and those that prepare the next.

    After its last update, the step has what goes on from its results and what writes a variable,
    as metrics and moving averages do, with all that those need.

    Args:
        ops: The ops since the step before, in order.
        last: The serial of the step's last update.
        tape: The serial at which the next step's tape was entered, if it has been.
        newest: The op that shows that the next step has begun, if one does.
    """
    ended = {op for op in ops if op.serial <= last}
    later = [op for op in ops if op.serial > last]
    # A tape that was entered before the update is not the next step's, and may never be left.
    unsure = [op for op in later if tape is None or tape < last or op.serial < tape]
    for op in unsure:
        goes_on = any(source in ended and source.descent for source, _ in op.inputs)
        if op is not newest and (op.written or goes_on):
            ended.add(op)
    between = set(unsure)
    ended |= reach(ended & between, lambda op: [one for one, _ in op.inputs if one in between])
    return [op for op in ops if op in ended], [op for op in later if op not in ended]
