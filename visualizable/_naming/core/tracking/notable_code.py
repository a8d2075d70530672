"""Knows the code whose frames matter to a tracker, whatever file it comes from."""

from __future__ import annotations

from types import CodeType

from visualizable._source.cache import CodeTable, nested_code, per_code
from visualizable._tensorflow.live import autograph

# Notable code calls a decorated function, calls a converted one, or is written in a decorated one.
DISPATCH, CONVERSION, INNER = "dispatch", "conversion", "inner"
_notable: CodeTable[str] = CodeTable()
_notable.put(autograph.CONVERTED_CALL, CONVERSION)
KINDS = _notable.by_id  # This gives the kind of notable code, by the id of the code.


def runs_decorated(code: CodeType) -> None:
    """Note that frames of `code` announce a decorated call, in the locals of `dispatch.run`."""
    _notable.put(code, DISPATCH)


def is_dispatch(code: CodeType) -> bool:
    """Say whether frames of `code` announce a decorated call."""
    return KINDS.get(id(code)) is DISPATCH


@per_code
def adopt_inner_code(code: CodeType) -> None:
    """Follow the functions that are written inside `code` too."""
    for inner in nested_code(code):
        _notable.put(inner, INNER)
