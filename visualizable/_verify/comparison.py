"""This module compares the graphs of two trials, pair by pair, and gathers what differs."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Iterator

from .._analysis.program import Op
from .._diff.graphs import compare_graphs
from .._diff.report import Report
from .name_evidence import Evidence, changed_names, evidence_for
from .notes import GraphNotes, TrialNotes
from .run_differences import WITH, WITHOUT, RunDifference, run_differences
from .sides import Side, paired_ops


@dataclass
class Comparison:
    """This holds all that differs between two trials.

    Attributes:
        reports: The report of each pair of graphs that differ.
        courses: Sentences on where the script took another course.
        notes: Sentences on what could not be compared.
    """

    reports: list[Report] = field(default_factory=list)
    runs: list[RunDifference] = field(default_factory=list)
    courses: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    evidence: list[Evidence] = field(default_factory=list)

    @property
    def differs(self) -> bool:
        """Tell whether anything but names differs."""
        return bool(self.reports or self.runs or self.courses)


def compare_trials(plain: TrialNotes, decorated: TrialNotes) -> Comparison:
    """Compare two trials. If one has failed, its graphs are unfinished, and only names count."""
    found, has_failed = Comparison(), bool(plain.error or decorated.error)
    for first, second in _graph_pairs(plain, decorated):
        if first and second:
            _compare(Side(first), Side(second), found, has_failed)
        elif not has_failed:
            function = first.function if first else second and second.function
            what = f"A trace of {function}" if function else "A graph"
            found.courses.append(f"{what} is made only {WITHOUT if first else WITH}.")
    return found


def _compare(plain: Side, decorated: Side, found: Comparison, has_failed: bool) -> None:
    report = compare_graphs(plain.analysis, decorated.analysis)
    pairs = paired_ops(plain, decorated, report.pairs)
    uses = changed_names(plain, decorated, pairs)
    if has_failed:
        found.evidence += (use for of_op in uses.values() for use in of_op if use.is_test)
        return
    runs = run_differences(plain, decorated, pairs)
    differing = [*_ops_in(report, plain, decorated), *(difference.op for difference in runs)]
    found.reports += [report] if report.items else []
    found.runs += runs
    found.notes += report.notes
    found.evidence += evidence_for(differing, uses)


def _ops_in(report: Report, plain: Side, decorated: Side) -> Iterator[Op]:
    for change in report.changes:
        for side, name in ((plain, change.before), (decorated, change.after)):
            if name in side.analysis.program.by_name:
                yield side.analysis.program.by_name[name]


def _graph_pairs(
    plain: TrialNotes, decorated: TrialNotes
) -> Iterator[tuple[GraphNotes | None, GraphNotes | None]]:
    """Pair the traces of each function, and the other graphs, in the order of their making."""
    for function in dict.fromkeys(graph.function for graph in (*plain.graphs, *decorated.graphs)):
        yield from zip_longest(
            [graph for graph in plain.graphs if graph.function == function],
            [graph for graph in decorated.graphs if graph.function == function],
        )
