"""This module takes the strings that came from the run out of a page's data, for `source=False`."""

from __future__ import annotations

from typing import Any

from .._view.facts import Facts
from .._view.sharing import Hider

_BY_NAME = ("boxes", "nodes")  # The keys of these dictionaries are names.
_WORDS = ("type", "kind", "label", "tally", "previews")  # These hold no names.


def without_run_strings(packed: dict[str, Any], facts: Facts) -> dict[str, Any]:
    """Return a packed graph, and any schedule in it, with neutral names and no string values."""
    hider, values = Hider(facts), packed["values"]
    if "previews" in values:
        previews = {op: list(map(_preview, outputs)) for op, outputs in values["previews"].items()}
        packed = {**packed, "values": {**values, "previews": previews}}
    if not facts.from_run:
        return packed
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


def _preview(preview: dict[str, Any] | None) -> dict[str, Any] | None:
    if preview is None or not preview["shape"].startswith("string"):
        return preview
    return {**preview, "numbers": [["left out"] * len(row) for row in preview["numbers"]]}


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
