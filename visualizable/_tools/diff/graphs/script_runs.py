"""What two scripts did with their graphs: the updates that they ran, and what they fed."""

from __future__ import annotations

from visualizable._base.walks import reach
from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.view.script_steps import SeenTensor
from visualizable._tensorflow.protos.op_kinds import ASSIGNMENTS
from visualizable._tensorflow.protos.tensor_names import op_of
from visualizable._tools.diff.graphs.pairing.extents import handed_from
from visualizable._tools.diff.graphs.pairing.sides import Side, Vertex
from visualizable._tools.diff.report.report import CHANGED

from .deltas import Delta


class ScriptRuns:
    """The differences between the runs of two matched sides.

    Attributes:
        deltas: The updates that only one script ran, and the inputs that got another setting.
        notes: Sentences on what one log lacks.
    """

    def __init__(self, before: Side, after: Side) -> None:
        self.deltas: list[Delta] = []
        self.notes: list[str] = []
        self._sides = before, after
        trains = [any(step.trains for step in side.facts.script_steps) for side in self._sides]
        if any(trains) and not all(map(_is_function, self._sides)):
            self._compare_updates()
        if all(trains):
            self._compare_feeds()

    def _compare_updates(self) -> None:
        facts = [side.facts for side in self._sides]
        ends = {own.observed.values and own.observed.values.step for own in facts}
        if any(own.script_updates is None for own in facts):
            lack = "which a side does not record"
        elif len(ends) > 1:
            lack = "since the scripts were ended at different steps"
        else:
            olds, news = map(_updates_run, self._sides)
            for new in self._sides[1].vertices:
                if new.partner is not None and (new.partner in olds) != (new in news):
                    detail = "now runs" if new in news else "no longer runs"
                    self.deltas.append(Delta(CHANGED, new.partner, new, [detail]))
            (end,) = ends
            if end is None or _all_updates(self._sides[1]) <= news:
                return
            lack = f"if they come after step {end}, at which the scripts were ended"
        self.notes.append(f"Not compared: which updates the script runs, {lack}.")

    def _compare_feeds(self) -> None:
        if not all(map(_takes_data, self._sides)):  # Then the scalars are the data.
            return
        olds, news = map(_fed, self._sides)
        is_unknown = False
        for new in self._sides[1].vertices:
            seen = [olds.get(new.partner) if new.partner else None, news.get(new)]
            if new.partner is None or not any(seen):
                continue
            was, now = ("nothing" if one is None else _spelled(one) for one in seen)
            is_unknown |= was is None or now is None
            if was and now and was != now:
                self.deltas.append(Delta(CHANGED, new.partner, new, [f"is fed {was} → {now}"]))
        if is_unknown:
            self.notes.append("Not compared: the numbers that are fed, which a side leaves out.")


def _is_function(side: Side) -> bool:
    """A function runs all its updates. Its graph is known by the variables that it captures."""
    return any(map(flow.needs_feeding, side.roles.variables))


def _updates_run(side: Side) -> set[Vertex]:
    live = {op.node.live: op for op in side.analysis.program.top}
    names = map(op_of, side.facts.script_updates or ())
    ran = reach((live[name] for name in names if name in live), flow.needs)
    return {write for write in _all_updates(side) if write.op in ran}


def _all_updates(side: Side) -> set[Vertex]:
    return {write for write in side.vertices if flow.is_write(write.op) and not _sets_up(write)}


def _sets_up(write: Vertex) -> bool:
    """Say whether a write initialises or loads a variable. That depends on what is on disk."""
    if write.type not in ASSIGNMENTS or write.written is None:
        return False
    if write.op.node.original == f"{write.written.op.node.original}/Assign":
        return True
    sources = handed_from((source for source, _ in write.op.inputs[1:]), ["Identity"])
    return any(source.type.startswith("Restore") for source in sources)


def _takes_data(side: Side) -> bool:
    steps = (step for step in side.facts.script_steps if step.trains)
    return any(step.batches or any(seen.shape for seen in step.feeds.values()) for step in steps)


def _fed(side: Side) -> dict[Vertex, SeenTensor]:
    """Return the scalars of the first training steps, such as a rate. A whole number may count."""
    live = {vertex.op.node.live: vertex for vertex in side.vertices if vertex.op.body is None}
    return {
        live[op_of(name)]: seen
        for step in reversed(side.facts.script_steps)
        for name, seen in step.feeds.items()
        if step.trains and op_of(name) in live
        if not seen.shape and (seen.dtype == "bool" or flow.is_float(seen.dtype))
    }


def _spelled(seen: SeenTensor) -> str | None:
    if seen.value is None:
        return None
    return str(bool(seen.value)) if seen.dtype == "bool" else f"{seen.value:.7g}"
