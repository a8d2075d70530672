"""`BadValue`: where a NaN or an Inf began."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace

from visualizable._base.pickling import pickled_as
from visualizable._base.terminal import fits_stdout
from visualizable._base.text import fenced, printable
from visualizable._graph.view.facts import Origin


@pickled_as("BadValue")
@fits_stdout
@dataclass(frozen=True)
class BadValue:
    """Where a NaN or an Inf began. Print it for the statement and its inputs.

    Attributes:
        name: The op to blame, in the view's names. It may also be a feed or a variable.
        origin: The statement that made the op, or for a gradient its forward op.
            It is None if the graph has no source lines.
        is_gradient: Whether the op is part of that statement's gradient.
        kind: Either "NaN" or "Inf".
        index: The first bad element of the op's output.
        step: The step of a watched run, counted from 1. It is None outside a watch.
            If the report gives a range of steps, it is the last of them. For an evaluation or
            another call between two steps, it is the earlier step, or 1 before the first.
    """

    name: str
    origin: Origin | None
    is_gradient: bool
    kind: str
    index: tuple[int, ...]
    step: int | None = None
    _account: str = field(default="", repr=False, compare=False)
    _when: str = field(default="at", repr=False, compare=False)

    def __str__(self) -> str:
        return report_of(self)

    def to_json(self) -> str:
        """Return the attributes as JSON, with the report's text under "report"."""
        fields = {key: value for key, value in vars(self).items() if not key.startswith("_")}
        if self.origin is not None:
            stack = [frame._asdict() for frame in self.origin.stack]
            fields["origin"] = {**vars(self.origin), "stack": stack}
        return json.dumps({**fields, "report": report_of(self)}, indent=1) + "\n"

    def to_markdown(self) -> str:
        """Return the report as a block of text in Markdown."""
        lines = [printable(line) for line in report_of(self).split("\n")]
        return "\n".join(fenced(lines, "text")) + "\n"


def report_of(found: BadValue) -> str:
    """Return a finding's text as it is stored, whatever the encoding of stdout."""
    when = "" if found.step is None else f" {found._when} step {found.step}"
    return f"{found.kind}{when}: {found._account}"


def noted(found: BadValue, note: str) -> BadValue:
    """Return the same finding, with one more sentence in its report."""
    return replace(found, _account=f"{found._account}\n  {note}")


def after(found: BadValue, step: int, call: str = "") -> BadValue:
    """Return a finding as one that came after a step, such as "in an evaluation". 0 is no step."""
    when = f"{call} {'after' if step else 'before'}".lstrip()
    return replace(found, step=max(step, 1), _when=when)
