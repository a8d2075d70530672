"""A report without the source and the run's strings that are not to be stored or posted."""

from __future__ import annotations

import re
from dataclasses import replace

from visualizable._graph.view.facts import Frame, origin_at
from visualizable._graph.view.sharing.sharing import Shared, Source, stored_code
from visualizable._source.display.blanking import Literal

from .repeated_names import pattern
from .report import Difference, Item, Report, Section

_WORD = re.compile(r"[\w*](?:[\w.*\-]*[\w*])?")


class ReportHider:
    """Hides what came from either side's run, since one text may name ops of both.

    Attributes:
        sides: Each side that has a graph, as it may be stored.
    """

    def __init__(self, report: Report, source: Source) -> None:
        self._report, self._source = report, source
        self.sides = {
            side: Shared(side.contents.graph_def, side.facts, source)
            for side in (report.after, report.before)
            if side
        }
        self._frames: dict[Frame, Frame] = {}
        hidden: set[str] = set()
        shown: set[str] = set()
        for side, shared in self.sides.items():
            paths = (*side.program.by_name, *side.tree.by_path) if shared.names else ()
            for part in {part for path in paths for part in path.split("/")}:
                (shown if shared.names.name(part) == part else hidden).add(_stem(part))
        # A report says repeats once, by their names without the numbers, which a `Hider` misses.
        self._stems = {stem for stem in hidden - shown if any(map(str.isalpha, stem))}

    def report(self) -> Report:
        """Return the whole report as it may be printed."""
        report = self._report
        return replace(
            report,
            findings=tuple(map(self.section, report.findings)),
            edits=tuple(map(self.section, report.edits)),
            consequences=tuple(map(self._item, report.consequences)),
            totals=tuple(total._replace(text=self.text(total.text)) for total in report.totals),
            notes=tuple(map(self.text, report.notes)),
        )

    def section(self, finding: Section) -> Section:
        """Return a finding or an edit as it may be printed."""
        before, after = (frame and self.frame(frame) for frame in (finding.before, finding.after))
        items = tuple(map(self._item, finding.items))
        return Section(self.text(finding.title), before, after, items)

    def frame(self, frame: Frame) -> Frame:
        """Return a statement with the strings that either side keeps."""
        if frame not in self._frames:
            code = stored_code(frame.code, self._source, self._keeps)
            self._frames[frame] = frame._replace(code=code)
        return self._frames[frame]

    def text(self, text: str) -> str:
        """Return a text or a name with a neutral word in place of each that came from the run."""
        for shared in self.sides.values():
            text = shared.names.text(text)
        return _WORD.sub(self._word, text) if self._stems else text

    def _keeps(self, literal: Literal) -> bool:
        return any(shared.keeps(literal) for shared in self.sides.values())

    def _item(self, item: Item) -> Item:
        return Item(item.kind, self.text(item.text), tuple(map(self._difference, item.differences)))

    def _difference(self, change: Difference) -> Difference:
        before, after = (name and self.text(name) for name in (change.before, change.after))
        origin, details = change.origin, tuple(map(self.text, change.details))
        origin = origin and origin_at(tuple(map(self.frame, origin.stack)), origin.variable)
        return replace(change, before=before, after=after, origin=origin, details=details)

    def _word(self, match: re.Match[str]) -> str:
        return "item_*" if _stem(match.group()) in self._stems else match.group()


def _stem(word: str) -> str:
    return pattern(word.replace("*", "0")).strip(".-")
