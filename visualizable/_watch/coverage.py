"""What a watch has checked, and so what its all-clear may say."""

from __future__ import annotations

from dataclasses import dataclass, field

NO_STEP = (
    "no step was seen. Only sessions and tf.functions are watched, and no eager code, "
    "partial_run, remote worker or other program"
)


@dataclass
class Coverage:
    """The counts and the limits of one watch.

    Attributes:
        steps: The number of steps, or of the runs of the call that stands in for them.
        trains: Whether the steps are real ones.
        calls: The number of other calls that were checked, such as evaluations.
        child_steps: The number of steps of child processes.
        metrics: The number of bad values that were reported, and that train nothing.
        remarks: Sentences about bad values that are no fault.
        gaps: Sentences about training that was not checked. With any, there is no verdict.
    """

    steps: int = 0
    trains: bool = False
    calls: int = 0
    child_steps: int = 0
    metrics: int = 0
    remarks: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)

    @property
    def has_verdict(self) -> bool:
        """Say whether the program's training, or all that it ran, has been checked."""
        return bool(self._seen()) and not self.gaps

    def verdict(self) -> str:
        """Return the last words of a watch that found no fault."""
        seen = " and ".join(self._seen())
        if not self.has_verdict:
            gaps = self.gaps or [NO_STEP]
            checked = [f"Only {seen} were checked"] if seen else []
            return "\n  ".join(
                [f"there is no verdict on NaNs, as {gaps[0]}.", *_said(gaps[1:] + checked)]
            )
        if self.metrics:
            values = _count(self.metrics, "value")
            first = f"the model stayed finite in {seen}, unlike {values} that it does not train on"
        else:
            first = f"no NaN or Inf in {seen}. That covers what they return, and their variables"
        return "\n  ".join([f"{first}.", *_said(self.remarks)])

    def _seen(self) -> list[str]:
        seen = [steps_in_words(self.steps, self.trains)] if self.steps else []
        seen += [_count(self.calls, "other call" if seen else "call")] if self.calls else []
        children = f"{_count(self.child_steps, 'step')} of child processes"
        return seen + [children] if self.child_steps else seen


def steps_in_words(count: int, trains: bool) -> str:
    """Return "3 steps", or what stands in for those."""
    return _count(count, "step") if trains else f"{_count(count, 'run')} of its most frequent call"


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _said(clauses: list[str]) -> list[str]:
    return [f"{clause[0].upper()}{clause[1:]}." for clause in dict.fromkeys(clauses)]
