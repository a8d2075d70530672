"""`Profile`: what `watch(profile=True)` and `run --profile` found."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field

from visualizable._base.pickling import pickled_as
from visualizable._base.terminal import fits_stdout
from visualizable._base.text import fenced
from visualizable._graph.execution.step_times import Step


@pickled_as("Profile")
@fits_stdout
@dataclass(frozen=True)
class Profile:
    """Where the time and the memory of a program's step went. Print it for a report.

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
            "file:line". Files of one name keep the folders that tell them apart.
        time_by_function: The same for each function, with what it calls. Functions of one name
            have their files after them, as in "build (model.py)".
        memory_by_line: The bytes that each line's ops held at the peak.
        others: The profiles of the program's other kinds of step, such as a GAN's second one.
        outside_ops: The part of an eager step's `time` that went into Python and the dispatch of
            its ops. It is None for a graph, and if no op was timed.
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
    outside_ops: float | None = None

    def __str__(self) -> str:
        return "\n\n".join([self._text, *map(str, self.others)])

    __repr__ = __str__

    def to_json(self) -> str:
        """Return the attributes as JSON."""
        return json.dumps(asdict(self, dict_factory=_public), indent=1) + "\n"

    def to_markdown(self) -> str:
        """Return the report as a block of text in Markdown."""
        text = "\n\n".join(profile._text for profile in (self, *self.others))
        return "\n".join(fenced(text.split("\n"), "text")) + "\n"


def _public(fields: list[tuple[str, object]]) -> dict[str, object]:
    kept = (field for field in fields if field != ("outside_ops", None))
    return {name: value for name, value in kept if name != "_text"}
