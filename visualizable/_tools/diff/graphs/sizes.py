"""Whether a weight or a constant changed only to fit the data that it meets."""

from __future__ import annotations

from collections import Counter
from fractions import Fraction
from typing import Callable, Hashable, Iterator, Sequence

from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Op
from visualizable._graph.view.facts import Output
from visualizable._tensorflow.protos import nodes, settings
from visualizable._tensorflow.protos.tensor_shapes import element_count
from visualizable._tools.diff.graphs.pairing.sides import Vertex

from .deltas import Delta

_NEAR = 6  # ops between a weight and the data that it is applied to
_MOST_LINKS = 16
_OPEN = "open"  # A size became unknown, or known.


def resizing(delta: Delta) -> Counter[Hashable]:
    """Count the changes of size and dtype in an op's settings. It is empty if there are others."""
    old, new = delta.old, delta.new
    assert old is not None and new is not None
    found: Counter[Hashable] = Counter()
    for name in delta.settings:
        is_own_shape = name in ("dtype", "shape", "value") and delta.is_reshaped and not new.inputs
        if is_own_shape or nodes.attribute(new.op.proto, name).HasField("type"):
            for was, now in zip(old.outputs, new.outputs):
                found |= Counter(_changes(was, now))
        else:
            olds, news = (settings.whole_numbers(vertex.op.proto, name) for vertex in (old, new))
            if olds is None or news is None or len(olds) != len(news):
                return Counter()
            found |= Counter(_ratios(olds, news))
    return found


def fits_its_data(delta: Delta) -> bool:
    """Say whether an op's sizes or dtype changed just as those of the data that it meets."""
    vertex, after = delta.vertex, delta.vertex.side
    own, dependent = resizing(delta), after.roles.dependent
    if not own or (vertex.op in dependent and not vertex.inputs):
        return False

    def to_data(op: Op) -> list[Op]:
        return [] if op in dependent else op.consumers[:_MOST_LINKS]

    def onward(op: Op) -> list[Op]:
        return [user for user in op.consumers[:_MOST_LINKS] if user in after.roles.forward]

    met: Counter[Hashable] = Counter()
    for link in vertex.users[:_MOST_LINKS] if vertex.variable is None else ():
        met |= _input_changes(link.vertex, lambda source: source is not vertex)
    # Only its first use counts, since a later one may see data that it has shaped itself.
    hosts = [op for op in flow.within([vertex.op], to_data, _NEAR) & dependent if op in after.by_op]
    if hosts:
        host = min(hosts, key=lambda op: op.position)

        def is_earlier_data(source: Vertex) -> bool:
            return source.op in dependent and source.op.position < host.position

        met |= _input_changes(after.by_op[host], is_earlier_data)
        joined: Counter[Hashable] = Counter()  # A skip connection dictates the size of a result.
        for op in flow.within([host], onward, _NEAR) - {host}:
            if op.type.startswith("Add") and op in after.by_op:
                joined |= _input_changes(after.by_op[op], is_earlier_data)
        # A norm's scale first meets a statistic, and only their product meets the data.
        for op in onward(host) if host.type == "Mul" and not met else ():
            if op.type == "Mul" and op in after.by_op:
                joined |= _input_changes(after.by_op[op], lambda end: end.op is not host)
        met += joined
    is_shape = vertex.variable is None  # A constant may spell one size several times.
    needed = {change: 1 if is_shape else count for change, count in own.items() if change != _OPEN}
    return bool(met) and all(met[change] >= count for change, count in needed.items())


def _input_changes(new: Vertex, is_wanted: Callable[[Vertex], bool]) -> Counter[Hashable]:
    """Count how the tensors changed that an op reads, wherever they now come from."""
    found: Counter[Hashable] = Counter()
    olds = new.partner.inputs[:_MOST_LINKS] if new.partner else []
    for earlier, later in zip(olds, new.inputs):
        if is_wanted(later.vertex):
            read = (end.outputs[port : port + 1] for _, port, end in (earlier, later))
            for was, now in zip(*read):
                found |= Counter(_changes(was, now))
                if was.shape is not None and now.shape is not None:  # Flattening multiplies sizes.
                    counts = [element_count(was.shape)], [element_count(now.shape)]
                    found |= Counter(_ratios(*counts))
    return found


def _changes(was: Output, now: Output) -> Iterator[Hashable]:
    if was.dtype != now.dtype:
        yield was.dtype.replace("_ref", ""), now.dtype.replace("_ref", "")
    if was.shape is not None and now.shape is not None:
        yield from _ratios(was.shape, now.shape)


def _ratios(was: Sequence[int | None], now: Sequence[int | None]) -> Iterator[Hashable]:
    for old, new in zip(was, now):
        if old != new:
            yield Fraction(new, old) if old and new and old > 0 and new > 0 else _OPEN
