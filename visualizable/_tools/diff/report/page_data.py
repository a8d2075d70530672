"""Reports as the data of the page that shows a comparison."""

from __future__ import annotations

from typing import Dict, List, Mapping, Sequence

from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.view.facts import Frame
from visualizable._graph.view.log.paths import relative_paths
from visualizable._graph.view.sharing.sharing import Source
from visualizable._source.display.blanking import equally_blanked
from visualizable._tools.diff.groups import aligned, paired_files
from visualizable._tools.page import graph_data, source_data

from .hiding import ReportHider
from .report import Item, Report, Section, weights_of
from .report_formats import headline, patch_lines

EditedLines = Dict[str, List[int]]  # by file


def pack(reports: Sequence[Report], source: Source) -> dict[str, object]:
    """Return a page's whole data, with as much of the code and of the runs as `source` says."""
    return {"title": "Comparison", "reports": [_pack_report(report, source) for report in reports]}


class _SidePacker:
    """Packs what belongs to one side of a report, which may have no graph."""

    def __init__(self, analysis: Analysis | None, hider: ReportHider) -> None:
        self._analysis, self._hider = analysis, hider
        frames = analysis.facts.frames if analysis else ()
        self._stored = relative_paths({frame.file for frame in frames})
        sources = hider.sides[analysis].sources()[0] if analysis else {}
        self.sources = {self._stored[file]: text for file, text in sources.items()}
        self._ops = dict(analysis.program.by_name) if analysis else {}
        for placed in analysis.variables if analysis else ():
            if placed.op is not None:
                self._ops.setdefault(placed.path, placed.op)

    def graph(self, edited: EditedLines) -> dict[str, object] | None:
        """Pack the graph and its source as the explorer does."""
        if self._analysis is None:
            return None
        weights = sorted(op.position for op in weights_of(self._analysis))
        packed = {**graph_data.pack(self._analysis), "editedLines": edited, "weights": weights}
        return source_data.added_to(packed, self._analysis.facts, self._hider.sides[self._analysis])

    def reference(self, name: str | None) -> int | str | None:
        """Return an op's position. What is no op, such as a checkpoint's key, keeps its name."""
        if name in self._ops:
            return self._ops[name].position
        return name and self._hider.text(name)

    def frame(self, frame: Frame | None) -> dict[str, object] | None:
        """Pack a statement with its own text, since a checkpoint has no whole files."""
        if frame is None:
            return None
        return {
            "file": self._stored.get(frame.file) or relative_paths([frame.file])[frame.file],
            "line": frame.line,
            "lines": source_data.line_count(frame),
            "code": self._hider.frame(frame).code,
        }


def _pack_report(report: Report, source: Source) -> dict[str, object]:
    hider = ReportHider(report, source)
    before, after = _SidePacker(report.before, hider), _SidePacker(report.after, hider)

    def pack_item(item: Item) -> dict[str, object]:
        differences = [
            {
                "kind": change.kind,
                "before": before.reference(change.before),
                "after": after.reference(change.after),
                "details": list(map(hider.text, change.details)),
            }
            for change in item.differences
        ]
        return {"kind": item.kind, "text": hider.text(item.text), "differences": differences}

    def pack_section(section: Section) -> dict[str, object]:
        return {
            "title": hider.text(section.title),
            "before": before.frame(section.before),
            "after": after.frame(section.after),
            "items": list(map(pack_item, section.items)),
        }

    removed_lines, added_lines = edited_lines(before.sources, after.sources)
    pairs = ((before.reference(old), after.reference(new)) for old, new in report.pairs.items())
    return {
        "run": report.run,
        "headline": headline(report),
        "before": before.graph(removed_lines),
        "after": after.graph(added_lines),
        "files": paired_files(before.sources, after.sources),
        "pairs": [pair for pair in pairs if all(isinstance(end, int) for end in pair)],
        "findings": list(map(pack_section, report.findings)),
        "edits": [
            {**pack_section(edit), "patch": patch_lines(hider.section(edit))}
            for edit in report.edits
        ],
        "consequences": list(map(pack_item, report.consequences)),
        "totals": [(total.name, hider.text(total.text)) for total in report.totals],
        "notes": list(map(hider.text, report.notes)),
    }


def edited_lines(
    before: Mapping[str, str], after: Mapping[str, str]
) -> tuple[EditedLines, EditedLines]:
    """Given each side's text by file, list each side's lines that the other version lacks.

    The line that was edited is often not the statement that it changed, as with a default argument.
    """
    removed: EditedLines = {}
    added: EditedLines = {}
    for old_file, new_file in paired_files(before, after):
        texts = before[old_file], after[new_file]
        olds, news = (list(enumerate(text.split("\n"), 1)) for text in texts)
        edited = [
            (old, new)
            for old, new in aligned(olds, news, lambda line: line[1])
            # Each side keeps the strings that its own graph holds.
            if old is None or new is None or len(set(equally_blanked(old[1], new[1]))) > 1
        ]
        removed[old_file] = [old[0] for old, _ in edited if old]
        added[new_file] = [new[0] for _, new in edited if new]
    return removed, added
