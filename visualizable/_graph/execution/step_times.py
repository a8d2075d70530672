"""The time of a run by op, by line and by function."""

from __future__ import annotations

import os
from collections import Counter
from dataclasses import dataclass
from typing import Iterable, NamedTuple, Sequence

from visualizable._base.pickling import pickled_as
from visualizable._base.text import cite
from visualizable._base.walks import grouped
from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.analysis.costs.flops import cost_of
from visualizable._graph.analysis.costs.formulas import is_free
from visualizable._graph.analysis.dataflow.program import Op, Program
from visualizable._graph.view.facts import Frame
from visualizable._source.display.one_line import code_on_one_line


@pickled_as("Step")
@dataclass(frozen=True)
class Step:
    """One node of a run. In a loop, it stands for all its iterations.

    Attributes:
        type: The node's op type.
        sources: The ops that it does the work of, in the view's names.
        time: Its time in seconds, over all its calls.
        bytes: The size of its outputs and its scratch space, or None if that was not measured.
        name: The runtime's name for it.
        calls: How often it ran.
    """

    type: str
    sources: tuple[str, ...]
    time: float
    bytes: int | None
    name: str
    calls: int


class Subtotal(NamedTuple):
    """The time that one line or one function took."""

    label: str
    code: str  # For a function, this is its file.
    seconds: float
    op: Op  # This is its slowest op.


def duration(seconds: float) -> str:
    """Write a time in milliseconds, or in microseconds if it is shorter than one."""
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} us"


def total_line(label: str, code: str, seconds: float, whole: float) -> str:
    """Write one row of "Time by line", with its share of the `whole` time."""
    return f"{duration(seconds):>10} {seconds / (whole or 1):6.1%}  {label}  {code}"


class Citer:
    """Cites the lines of some frames. Files of one name keep the folders that tell them apart."""

    def __init__(self, frames: Iterable[Frame]) -> None:
        paths = {frame.file for frame in frames}
        self.files: dict[str, str] = {}
        for files in grouped((os.path.basename(path), path) for path in paths).values():
            shared = os.path.commonprefix(files)
            start = len(shared) - len(os.path.basename(shared))
            self.files.update({file: file[start:] for file in files})

    def line(self, frame: Frame) -> str:
        """Return "model.py:12", or "encoder/model.py:12" if there is another `model.py`."""
        return cite(self.files[frame.file], frame.line, folder="")


def by_op(program: Program, steps: Iterable[Step]) -> dict[Op, float]:
    """Return each op's time. A fusion's is shared out by FLOPs, or else evenly."""
    times: dict[Op, float] = {}
    for step in steps:
        ops = [program.by_name[name] for name in step.sources]
        weights = [0 if len(ops) == 1 or is_free(op) else cost_of(op).flops for op in ops]
        weights = weights if any(weights) else [1] * len(ops)
        total = sum(weights)
        for op, weight in zip(ops, weights):
            times[op] = times.get(op, 0) + step.time * weight / total
    return times


def by_line_and_function(analysis: Analysis, times: dict[Op, float]) -> Sequence[list[Subtotal]]:
    """Return the totals by line and by function, slowest first. A function includes its callees.

    A gradient goes with its forward op, and a weight's update with the op that applies the weight.
    """
    seconds: Sequence[Counter[tuple[str, str]]] = (Counter(), Counter())
    slowest: dict[tuple[str, str], Op] = {}
    citer = Citer(analysis.facts.frames)
    names = {frame: analysis.facts.qualified_name(frame) for frame in analysis.facts.frames}
    for op in sorted(times, key=times.__getitem__):
        user = analysis.updated[op].user if op in analysis.updated else op
        shown = user if analysis.stack_of(user) else op
        stack = analysis.stack_of(shown)
        lines = {(citer.line(frame), code_on_one_line(frame.code)) for frame in stack[-1:]}
        functions = {(names[frame], citer.files[frame.file]) for frame in stack}
        for counter, keys in zip(seconds, (lines, functions)):
            counter.update(dict.fromkeys(sorted(keys, key=lambda key: key[::-1]), times[op]))
            slowest.update(dict.fromkeys(keys, shown))
    return [
        [Subtotal(*key, total, slowest[key]) for key, total in counter.most_common()]
        for counter in seconds
    ]
