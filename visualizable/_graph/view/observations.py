"""Observations: what a watched run showed of a graph, which is times, values and an op to blame.

They know an op by its position in the view's program, which holds no string from the run.
"""

from __future__ import annotations

import base64
import math
from typing import Any, NamedTuple

from visualizable._tensorflow.types import Graph

_KEPT = "_visualizable_observations"
_MOST_HEAT = 256  # No heat map has more cells than this along a side.
_LARGEST = 2**63


class Numbering(NamedTuple):
    """The ops that positions count. The graph may have grown since."""

    ops: int
    checksum: int  # This is made of those ops' types.


class TimedNode(NamedTuple):
    """One node that ran, with the positions of the ops that it did the work of."""

    type: str
    sources: tuple[int, ...]
    time: float
    bytes: int
    name: str
    calls: int


class Times(NamedTuple):
    """The times and the memory of a profile."""

    numbering: Numbering
    nodes: tuple[TimedNode, ...]  # They are in the order in which they started.
    held: dict[int, int]  # This has the bytes that each op held at the peak.
    notes: tuple[str, ...]  # These say which steps were traced, and what else was measured.


class Values(NamedTuple):
    """The previews of one step's tensors, as `TensorValues` packs them."""

    numbering: Numbering
    step: int | None
    packed: dict[str, Any]


class Blame(NamedTuple):
    """The op that made a NaN or an Inf, as the view does."""

    name: str
    kind: str
    step: int | None
    report: str


class Observations(NamedTuple):
    """All that was observed of one graph."""

    times: Times | None = None
    values: Values | None = None
    blame: Blame | None = None


def kept_on(graph: Graph) -> Observations:
    """Return what has been observed of a live graph."""
    return getattr(graph, _KEPT, Observations())


def keep_on(graph: Graph, observed: Observations) -> None:
    """Keep observations with a live graph, for its later views."""
    setattr(graph, _KEPT, observed)


def document(observed: Observations) -> dict[str, object]:
    """Return observations as they are stored in JSON."""
    return {kind: seen._asdict() for kind, seen in observed._asdict().items() if seen}


def parse(stored: dict[str, Any]) -> Observations:
    """Rebuild observations from their JSON, which cannot be trusted.

    Raises:
        AttributeError, KeyError, TypeError, ValueError: The JSON is damaged.
    """
    times, values, blame = map(stored.get, Observations._fields)
    return Observations(
        None if times is None else _times(times),
        None if values is None else _values(values),
        None if blame is None else _blame(blame),
    )


def _times(stored: dict[str, Any]) -> Times:
    numbering = Numbering(*map(_count, stored["numbering"]))
    nodes = tuple(
        TimedNode(
            str(kind),
            tuple(_count(source, numbering.ops) for source in sources),
            _seconds(seconds),
            _count(size),
            str(name),
            _count(calls),
        )
        for kind, sources, seconds, size, name, calls in stored["nodes"]
    )
    held = {_count(int(op), numbering.ops): _count(size) for op, size in stored["held"].items()}
    return Times(numbering, nodes, held, tuple(map(str, stored["notes"])))


def _values(stored: dict[str, Any]) -> Values:
    numbering, packed = Numbering(*map(_count, stored["numbering"])), stored["packed"]
    reasons, invalid = list(map(str, packed["reasons"])), packed["firstInvalid"]

    def position(op: str) -> int:
        return _count(int(op), numbering.ops)

    checked = {
        "previews": {
            position(op): [None if shown is None else _preview(shown) for shown in outputs]
            for op, outputs in packed["previews"].items()
        },
        "missing": {
            position(op): _count(why, len(reasons)) for op, why in packed["missing"].items()
        },
        "reasons": reasons,
        "notes": list(map(str, packed["notes"])),
        "firstInvalid": (
            {"op": position(invalid["op"]), "kind": str(invalid["kind"])} if invalid else None
        ),
    }
    return Values(numbering, _step(stored["step"]), checked)


def _preview(stored: dict[str, Any]) -> dict[str, object]:
    preview = {
        "shape": str(stored["shape"]),
        "size": _count(stored["size"]),
        **_plane(stored),
        "statistics": {name: str(figure) for name, figure in stored["statistics"].items()},
    }
    if "planes" in stored:
        preview["planes"] = list(map(_further_plane, stored["planes"]))
    if "bad" in stored:
        preview["bad"] = {key: str(stored["bad"][key]) for key in ("index", "kind")}
    return preview


def _plane(stored: dict[str, Any]) -> dict[str, object]:
    plane: dict[str, object] = {
        "slice": str(stored["slice"]),
        "numbers": [list(map(str, row)) for row in stored["numbers"]],
    }
    if "heat" in stored:
        heat = stored["heat"]
        height, width = (_count(heat[side], _MOST_HEAT + 1) for side in ("height", "width"))
        if not 0 < len(base64.b64decode(heat["bytes"], validate=True)) == height * width:
            raise ValueError("a heat map does not have one byte for each cell")
        ends = {end: _finite(heat[end]) for end in ("least", "greatest")}
        plane["heat"] = {"bytes": heat["bytes"], "height": height, "width": width, **ends}
    return plane


def _further_plane(stored: dict[str, Any]) -> dict[str, object]:
    plane = {**_plane(stored), "start": _cell(stored["start"])}
    if "spot" in stored:
        indices = {key: str(stored["spot"][key]) for key in ("index", "for")}
        plane["spot"] = {**indices, "cell": _cell(stored["spot"]["cell"])}
    return plane


def _cell(stored: list[object]) -> list[int]:
    row, column = map(_count, stored)
    return [row, column]


def _blame(stored: dict[str, object]) -> Blame:
    name, kind, report = (str(stored[key]) for key in ("name", "kind", "report"))
    return Blame(name, kind, _step(stored["step"]), report)


def _step(stored: object) -> int | None:
    return None if stored is None else _count(stored)


def _count(stored: object, limit: int = _LARGEST) -> int:
    """Return a stored count or position, having checked that it is below `limit`."""
    if type(stored) is not int or not 0 <= stored < limit:
        raise ValueError(f"the number {stored!r:.40} is out of range")
    return stored


def _seconds(stored: float) -> float:
    if not 0 <= float(stored) < _LARGEST:
        raise ValueError(f"the time {stored!r:.40} is out of range")
    return float(stored)


def _finite(stored: float) -> float:
    if not math.isfinite(stored):
        raise ValueError(f"the number {stored!r} is not finite")
    return float(stored)
