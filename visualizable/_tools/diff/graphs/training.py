"""What decides training and is in no op: initializers, `compile` and `fit`."""

from __future__ import annotations

from typing import Iterator, Mapping

from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.view.facts import DIGEST, Configured, origin_at
from visualizable._tensorflow.keras.setting_names import CODE, PIPELINE
from visualizable._tensorflow.protos.settings import RANDOM_MARK
from visualizable._tools.diff.graphs.pairing.sides import Side, Vertex
from visualizable._tools.diff.report.report import CHANGED, Difference, Item, Section

from .deltas import Delta
from .findings import title_of

_IN_A_STEP = ("regularizer", "constraint", "loss", "loss_weights")  # A training step has their ops.
_Values = Mapping[str, "str | None"]


class Training:
    """The differences between the settings of two matched sides.

    Args:
        ops_differ: Whether any op differs. If none does in two training steps, then the settings
            that made those ops are only spelled in another way.

    Attributes:
        deltas: The variables whose settings differ.
        section: What differs in the training as a whole, under the statement that trains.
    """

    def __init__(self, before: Side, after: Side, ops_differ: bool) -> None:
        self._sides = before, after
        self._are_steps = before.roles.trains and after.roles.trains
        self._ops_differ = ops_differ
        self._unknown: dict[str, None] = {}
        self.deltas: list[Delta] = []
        self.section: Section | None = None
        olds, news = map(_by_vertex, self._sides)
        if None in olds and None in news:
            self._compare_wholes(olds[None], news[None])
        for new, own in news.items():
            if new is not None and new.partner is not None and new.partner in olds:
                changes = self._changes(olds[new.partner].values, own.values, "some weights' {}")
                details = [f"{name}: {change}" for name, change in changes]
                if details:
                    self.deltas.append(Delta(CHANGED, new.partner, new, details))

    def notes(self) -> Iterator[str]:
        """Say which settings a side does not hold."""
        stated = [side.facts.settings for side in self._sides]
        weights = (op for side in self._sides for _, op, _ in side.analysis.weights if op)
        is_outside = any(map(flow.needs_feeding, weights))
        has_any = any(one.values for settings in stated for one in settings or ())
        if None in stated and (is_outside or has_any):
            yield (
                "Not compared: Keras's initializers, the settings of its optimizer and of `fit`, "
                "and `jit_compile`, which a side does not record."
            )
        if self._unknown:
            yield f"Not compared: {', '.join(self._unknown)}, which a side does not state."
        names = {name for settings in stated for one in settings or () for name in one.values}
        if any(name.startswith(f"{PIPELINE}.") for name in names):
            yield "Not compared: the input pipeline's seeds, and the data that it reads or holds."
        elif is_outside and self._are_steps and PIPELINE not in names:
            yield "Not compared: an input pipeline outside the graph, if there is one."
        if is_outside:
            yield "Not compared: the values of variables that are made outside the graph."

    def _compare_wholes(self, old: Configured, new: Configured) -> None:
        stacks = [side.facts.stack(own.stack) for side, own in zip(self._sides, (old, new))]
        items = []
        for name, change in self._changes(old.values, new.values, "{}"):
            text = f"{name}: {change}"
            difference = Difference(CHANGED, name, name, origin_at(stacks[1]), (text,))
            items.append(Item(CHANGED, text, (difference,)))
        if items:
            before, after = (stack[-1] if stack else None for stack in stacks)
            title = title_of(after, self._sides[1]) if after else "Training"
            self.section = Section(title, before, after, tuple(items))

    def _changes(self, old: _Values, new: _Values, subject: str) -> Iterator[tuple[str, str]]:
        """Yield the settings that differ, without the parts of one that is another thing."""
        settled: list[str] = []
        for name in {**new, **old}:
            is_in_ops = self._are_steps and name.split(".")[0].split()[0] in _IN_A_STEP
            if (is_in_ops and not self._ops_differ) or name.startswith(tuple(settled)):
                continue
            was, now = old.get(name), new.get(name)
            codes = _code_names(name, old), _code_names(name, new)
            is_other_digest = all(codes) and codes[0] != codes[1]  # Its data has other names too.
            if was is None or now is None or is_other_digest:
                settled.append(f"{name}.")
                # Each release of Keras has a few arguments that another lacks.
                is_of_release = (name in old) != (name in new) and "." in name and bool(was or now)
                is_of_release &= CODE not in name and not any(codes)
                if not (is_in_ops or is_of_release):
                    self._unknown[subject.format(_in_words(name))] = None
            elif was != now and not _have_same_code(codes[0], old, new):
                settled.append(f"{name}.")
                is_digest = was.startswith(DIGEST) and now.startswith(DIGEST)
                texts = ("another value" if one.startswith(DIGEST) else one for one in (was, now))
                yield _in_words(name), "differs" if is_digest else " → ".join(texts)


def _in_words(name: str) -> str:
    name = name.partition(f".{RANDOM_MARK}")[0]
    owner, is_code, _ = name.partition(f".{CODE}")
    return f"the code of {owner}" if is_code else name


def _have_same_code(code_names: list[str], old: _Values, new: _Values) -> bool:
    """Say whether a function or a class of the user's was only renamed."""
    return any(old[key] and old[key] == new.get(key) for key in code_names)


def _code_names(name: str, values: _Values) -> list[str]:
    return [key for key in values if key.startswith(f"{name}.{CODE}")]


def _by_vertex(side: Side) -> dict[Vertex | None, Configured]:
    """Return a side's settings by their variable, and those of the whole under None."""
    top = side.analysis.program.top
    return {
        None if own.node is None else side.by_op[top[own.node]]: own
        for own in side.facts.settings or ()
        if own.node is None or top[own.node] in side.by_op
    }
