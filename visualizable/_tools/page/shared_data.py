"""A page's data without the code and the run's strings that are not to be stored."""

from __future__ import annotations

from typing import Any

from visualizable._graph.view.sharing.run_names import Hider
from visualizable._graph.view.sharing.sharing import Shared

_BY_NAME = ("boxes", "nodes")  # The keys of these dictionaries are names.
_WORDS = ("type", "kind", "label", "tally", "previews")  # These hold no names.
_LEFT_OUT = "The values were left out, since they are made of the program's data."


def as_shared(packed: dict[str, Any], shared: Shared) -> dict[str, Any]:
    """Return a packed graph, with its values and any schedule, as it may be stored."""
    packed = {**packed, "values": _values(packed["values"], shared)}
    if "schedule" in packed:
        packed["schedule"] = _schedule(packed["schedule"], shared)
    return _with_neutral_names(packed, shared.names) if shared.names else packed


def _values(values: dict[str, Any], shared: Shared) -> dict[str, Any]:
    invalid = values.get("firstInvalid")
    if invalid and "report" in invalid:
        invalid = {**invalid, "report": shared.report(invalid["report"])}
    is_left_out = "watched" in values and not shared.source
    kept = {"why": _LEFT_OUT} if is_left_out else shared.values(values)
    return {**kept, "firstInvalid": invalid} if invalid else kept


def _schedule(schedule: dict[str, Any], shared: Shared) -> dict[str, Any]:
    totals = {
        key: [{**row, "code": shared.code(row["code"]) or ""} for row in schedule[key]]
        for key in ("lines", "holders")
    }
    return {**schedule, **totals, "notes": list(map(shared.message, schedule["notes"]))}


def _with_neutral_names(packed: dict[str, Any], hider: Hider) -> dict[str, Any]:
    named = {key: packed[key] for key in ("boxes", "notes", "values", "schedule") if key in packed}
    return {
        **packed,
        **_hidden(named, hider),
        "paths": {**packed["paths"], "parts": list(map(hider.name, packed["paths"]["parts"]))},
        # Of the shared values, only an op's attributes can hold a name.
        "shared": [
            _hidden(value, hider) if isinstance(value, dict) else value
            for value in packed["shared"]
        ],
    }


def _hidden(value: Any, hider: Hider, within: object = None) -> Any:
    """Hide the names in a value, which is kept under the key `within`."""
    if within in _WORDS:
        return value
    if isinstance(value, str):
        return hider.text(value)
    if isinstance(value, (list, tuple)):
        return [_hidden(inner, hider) for inner in value]
    if isinstance(value, dict) and within in _BY_NAME:
        return {hider.name(name): _hidden(inner, hider) for name, inner in value.items()}
    if isinstance(value, dict):
        return {key: _hidden(inner, hider, key) for key, inner in value.items()}
    return value
