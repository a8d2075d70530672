"""A `Profile` is what `watch(profile=True)` and `run --profile` found."""

from __future__ import annotations

from dataclasses import dataclass, field

from visualizable._base.terminal import fits_stdout
from visualizable._graph.execution.step_times import Step


@fits_stdout
@dataclass(frozen=True)
class Profile:
    """A profile tells where the time and the memory of a program's step went. It prints itself.

    All times are in seconds, and are medians over the steps that were measured.

    Attributes:
        steps: The ops that ran, in the order in which they started, as `schedule` lists them.
        traced: The numbers of the program's steps that were traced.
        is_warm: Whether those came after the warm-up.
        time: The time from one step's end to the next one's, without validation and the ends of
            epochs.
        input_wait: The part of `time` that went into waiting for a batch, or None if it is unknown.
        peak_bytes: The most memory that a step held besides the variables, or None if unknown.
            It is measured only in a session.
        time_by_line: The time of each line's ops, their gradients and their weights' updates, by
            "file:line".
        time_by_function: The same for each function, with what it calls.
        memory_by_line: The bytes that each line's ops held at the peak.
        others: The profiles of the program's other kinds of step, such as a GAN's second one.
    """

    steps: list[Step]
    traced: tuple[int, ...]
    is_warm: bool
    time: float
    input_wait: float | None
    peak_bytes: int | None
    time_by_line: dict[str, float]
    time_by_function: dict[str, float]
    memory_by_line: dict[str, int]
    _text: str
    others: list[Profile] = field(default_factory=list)

    def __str__(self) -> str:
        return "\n\n".join([self._text, *map(str, self.others)])

    def __repr__(self) -> str:
        return str(self)
