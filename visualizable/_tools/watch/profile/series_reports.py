"""The profile of all kinds of step that were measured, whose times are kept with their graphs."""

from __future__ import annotations

from statistics import median
from typing import Hashable, Sequence

from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.view.building.building import view_of_graph
from visualizable._tensorflow.eager.eager_graphs import EagerGraph
from visualizable._tools.watch import seen

from .eager_report import EagerReport
from .eager_series import EagerSeries
from .profile import Profile
from .profiler_report import SeriesReport
from .profiler_samples import Series


def make_profile(measured: Sequence[Series], trains: bool) -> Profile:
    """Return the profile of the kind of step that took longest, with those of the other kinds."""
    main, *rest = sorted(measured, key=_weight, reverse=True)
    analyses: dict[int, Analysis] = {}
    profiles = []
    for series in (main, *(series for series in rest if series.is_warm and trains)):
        is_new = id(series.graph) not in analyses
        if is_new:
            analyses[id(series.graph)] = Analysis(view_of_graph(series.graph))
        analysis = analyses[id(series.graph)]
        if isinstance(series, EagerSeries):
            report: SeriesReport = EagerReport(series, analysis, series.names)
        else:
            report = SeriesReport(series, analysis, trains)
        if is_new:
            seen.note(series.graph, times=report.times)
        profiles.append(report.profile())
    profiles[0].others.extend(profiles[1:])
    return profiles[0]


def _weight(series: Series) -> tuple[bool, int, float]:
    seconds = median(sample.seconds for sample in series.samples)
    # Of steps that are all still warming up, the latest is the most like those to come.
    return series.is_warm, 0 if series.is_warm else series.samples[-1].number, seconds


def with_graphs(kinds: Sequence[EagerSeries]) -> list[EagerSeries]:
    """List the kinds that have samples. As in a log, one that is part of another has its graph."""
    for series in kinds:
        wholes = (one for one in kinds if one.graph is not None and one.tapes >= series.tapes)
        whole = max(wholes, key=lambda one: len(one.tapes), default=series)
        series.graph, series.names = whole.graph, whole.names
    return [series for series in kinds if series.samples and series.graph is not None]


def hand_on(kinds: Sequence[EagerSeries], graph: EagerGraph, names: dict[Hashable, str]) -> bool:
    """Give the graph of a later step to the kinds that are like it, and say whether any is."""
    alike = [one for one in kinds if 2 * len(names.keys() & one.names.keys()) > len(names)]
    for series in alike:
        series.graph, series.names = graph, names
    return bool(alike)
