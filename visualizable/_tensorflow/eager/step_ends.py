"""Where an eager step ends: once an updated weight is read again as the step itself read it.

A read at another place goes on with the same step. So a GAN's two updates are one step, and an
optimizer may read what it has just written.
"""

from __future__ import annotations

from typing import Hashable, Iterable


class StepEnds:
    """Follows the reads, gradients and writes of one thread. A variable is any key.

    Attributes:
        tapes: How many tapes are recording.
        is_pending: Whether a gradient has been taken, and no weight updated since.
    """

    def __init__(self) -> None:
        self.tapes = 0
        self._trained: set[Hashable] = set()  # A tape has differentiated by these.
        self._in_pass: set[Hashable] = set()
        self.restart()

    def restart(self) -> None:
        """Begin a new step."""
        self.is_pending = False
        self._reads: dict[
            Hashable, int
        ] = {}  # Each has its number in the order of the first reads.
        self._read: set[Hashable] = set()
        self._updated: set[Hashable] = set()
        self._forward: int | None = None  # So many reads came before the last gradient.
        self._ending = 0  # The reads below this number end the step if they come again.
        self._in_pass.clear()

    @property
    def is_updated(self) -> bool:
        """Say whether the step has updated a weight."""
        return bool(self._updated)

    @property
    def is_training(self) -> bool:
        """Say whether a tape records, or its gradient has yet to be applied."""
        return self.tapes > 0 or self.is_pending

    def ends_step(self, place: Hashable, variable: Hashable) -> bool:
        """Say whether the read of a weight at some place begins the next step."""
        number = self._reads.get((place, variable), self._ending)
        return number < self._ending and variable in self._updated

    def ends_pass(self, place: Hashable, variable: Hashable) -> bool:
        """Say whether such a read repeats a forward pass that is no part of any training."""
        return not self.is_training and (place, variable) in self._in_pass

    def begin_pass(self) -> None:
        self._in_pass.clear()

    def read(self, place: Hashable, variable: Hashable) -> None:
        """Note the read of a weight."""
        self._reads.setdefault((place, variable), len(self._reads))
        self._read.add(variable)
        if not self.is_training:
            self._in_pass.add((place, variable))

    def differentiated(self, variables: Iterable[Hashable]) -> None:
        """Note that a tape gives the gradients by some variables, or by none but tensors."""
        self._trained.update(variables)
        self._forward, self.is_pending = len(self._reads), True

    def wrote(self, variable: Hashable, is_learned: bool) -> bool:
        """Note a write, and say whether it updates a weight.

        Once a tape has named the weights, only those count, as a sum of gradients may be marked as
        trainable too. Without that, the value must be `is_learned`: computed from some weight.
        """
        if self._trained:
            is_update = variable in self._trained and (is_learned or self.is_pending)
        else:
            is_update = is_learned and variable in self._read
        if is_update:
            self._updated.add(variable)
            self._ending = len(self._reads) if self._forward is None else self._forward
            self.is_pending = False
            self._in_pass.clear()
        return is_update
