"""What a watch has checked, and so what its all-clear may say."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Callable

from visualizable._base.text import plural

NO_STEP = (
    "no step was seen. Sessions, tf.functions and TensorFlow 2's eager code with trainable "
    "variables are watched, and no partial_run, remote worker or other program"
)
NOTES = ("steps", "calls", "metrics", "gaps", "eager")
_EAGER = (
    "eager code counts as returning its losses, and what a step or a forward pass leaves unused"
)


@dataclass
class Coverage:
    """The counts and the limits of one watch.

    Attributes:
        steps: The number of steps, or of the runs of the call that stands in for them.
        trains: Whether the steps are real ones.
        notes: What the "calls" that are no steps, the "metrics" that were reported, the "gaps"
            and the "steps" of child processes amount to. A gap is a clause about training that was
            not checked, and with any there is no verdict. "eager" counts the checks of eager code.
        remarks: Clauses about bad values that are no fault.
        tell_parent: A child process hands each note on to this.
    """

    steps: int = 0
    trains: bool = False
    notes: Counter[tuple[str, str]] = field(default_factory=Counter)
    remarks: list[str] = field(default_factory=list)
    tell_parent: Callable[[str, str], None] | None = None

    def note(self, kind: str, text: str = "") -> None:
        """Count one thing of a kind in `NOTES`."""
        self.notes[kind, text] += 1
        if self.tell_parent is not None:
            self.tell_parent(kind, text)

    def remark(self, clause: str) -> None:
        """Have the verdict mention something."""
        if clause not in self.remarks:
            self.remarks.append(clause)

    @property
    def gaps(self) -> list[str]:
        """List the clauses that say which training was not checked."""
        return [text for kind, text in self.notes if kind == "gaps"]

    @property
    def has_verdict(self) -> bool:
        """Say whether the program's training, or all that it ran, has been checked."""
        return bool(self._seen()) and not self.gaps

    def verdict(self) -> str:
        """Return the last words of a watch that found no fault."""
        seen = " and ".join(self._seen())
        if not self.has_verdict:
            gaps = self.gaps or [NO_STEP]
            checked = [f"Nothing was checked but {seen}"] if seen else []
            return "\n  ".join(
                [f"there is no verdict on NaNs, as {gaps[0]}.", *_said(gaps[1:] + checked)]
            )
        if self.notes["metrics", ""]:
            values = plural(self.notes["metrics", ""], "value")
            first = f"the model stayed finite in {seen}, unlike {values} that it does not train on"
        else:
            first = f"no NaN or Inf in {seen}. That covers what they return, and their variables"
        eager = [_EAGER] if self.notes["eager", ""] else []
        return "\n  ".join([f"{first}.", *_said(eager + self.remarks)])

    def _seen(self) -> list[str]:
        calls, child_steps = self.notes["calls", ""], self.notes["steps", ""]
        seen = [steps_in_words(self.steps, self.trains)] if self.steps else []
        seen += [plural(calls, "other call" if seen else "call")] if calls else []
        children = f"{plural(child_steps, 'step')} of child processes"
        return seen + [children] if child_steps else seen


def steps_in_words(count: int, trains: bool) -> str:
    """Return "3 steps", or what stands in for those."""
    return plural(count, "step") if trains else f"{plural(count, 'run')} of its most frequent call"


def _said(clauses: list[str]) -> list[str]:
    return [f"{clause[0].upper()}{clause[1:]}." for clause in dict.fromkeys(clauses)]
