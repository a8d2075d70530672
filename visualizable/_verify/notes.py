"""A trial is one run of the script up to its first step. These are the notes that it leaves."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from .._view.facts import Frame

NOTES_FILE = "notes.pickle"
MOST_CALLS = 1000  # A script that does not train is ended once it has made one call this often.
# These say what a trial was ended by.
STEP, EAGER_STEP, REPEATS, END = "step", "eager step", "repeats", "end"


class Write(NamedTuple):
    """This says how a variable was last set."""

    how: str  # "initialized", "restored", "assigned" or "updated"
    by: Frame | None  # the statement that ran it
    fingerprint: str | None  # of a restored or assigned value


class NameUse(NamedTuple):
    """This is a statement that read an op's name, or that tested it."""

    by: Frame
    test: str | None = None  # such as "name.startswith('net/')"


@dataclass
class GraphNotes:
    """This holds what happened to one graph. Each op is known by its live name.

    Attributes:
        folder: Where the graph's view is stored.
        ops: How many ops it has.
        ran: The ops that ran before the step, each with the statement that first ran it.
        step: The ops that the step needs.
        fetched: The ops whose values the step returns, or that it is asked to run.
        name_uses: The uses of each op's name, with the answer of each that is a test.
    """

    function: str | None
    folder: str = ""
    ops: int = 0
    ran: dict[str, Frame | None] = field(default_factory=dict)
    step: set[str] = field(default_factory=set)
    fetched: set[str] = field(default_factory=set)
    writes: dict[str, Write] = field(default_factory=dict)
    name_uses: dict[str, dict[NameUse, bool | None]] = field(default_factory=dict)


@dataclass
class TrialNotes:
    """This holds all that one trial found.

    Attributes:
        ended_at: The statement that was about to run, unless the script ran to its end.
        step_function: The name of the `tf.function` that the step calls, if it calls one.
        error: How the script failed, if it did.
        trouble: Why the trial could not be made, if it could not.
        kept: The paths that the script had wanted to remove.
    """

    graphs: list[GraphNotes] = field(default_factory=list)
    is_decorated: bool = False
    ended_by: str = END
    ended_at: Frame | None = None
    step_function: str | None = None
    error: str | None = None
    trouble: str | None = None
    kept: list[str] = field(default_factory=list)
