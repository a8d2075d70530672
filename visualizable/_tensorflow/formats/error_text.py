"""The nodes and functions that the text of a TensorFlow error names."""

from __future__ import annotations

import re
from typing import NamedTuple

_NAME = r"[\w.][\w./>-]*"
# After its cause, an error lists the node that failed and then each node that was running it.
# A bare `[[name]]` counts only where TensorFlow puts one, since Python code may look the same.
_LISTED = re.compile(
    rf"""\[\[(?:\{{\{{node|node|Node:)\ ({_NAME})
    | (?:^\s*|\t\ ?|\\t\ |(?<=\]\])\s+)\[\[(?!(?:[\d.e-]+|nan|inf)\]\])({_NAME})(?=\]\])""",
    re.MULTILINE | re.VERBOSE,
)
_MENTIONED = re.compile(
    rf"""\{{\{{(?:colocation_)?node\ ({_NAME})\}}\}}
    | (?:Detected\ at\ node|^Node:|Original\ stack\ trace\ for|Caused\ by\ op)\ '?({_NAME})
    | for\ '({_NAME})'\ \(op:""",
    re.MULTILINE | re.VERBOSE,
)
_LOOSELY = re.compile(rf"""(?<!\w)node ['"]?({_NAME})|\[\[({_NAME})\]\]""", re.IGNORECASE)
_FUNCTION = re.compile(r"\{\{function_node ([^\s}]+)\}\}")
_CALLED = re.compile(r"\[Op:(__(?:inference|forward|backward)_[^\s\]]+)\]")
_FROM_DATASET = re.compile(
    r"user-defined function passed to|(\]\]\s+\[\[[\w./-]*|\[Op:)(IteratorGetNext|MakeIterator)"
)
_DECORATED = re.compile(r"__(?:inference|forward|backward)_(.+)_\d+")
_EAGER_OP = "__wrapped__"  # TensorFlow runs each eager op as a function whose name starts so.


class NamedNode(NamedTuple):
    """A node that an error names."""

    name: str  # The names of calls that TensorFlow inlined may stand before the node's own.
    function: str | None = None  # This is the library function that holds it, if the text says.


def nodes_in(text: str) -> list[NamedNode]:
    """List the nodes that an error's text names, each once, with the one that failed first."""
    for pattern in (_LISTED, _MENTIONED, _LOOSELY):
        first = pattern.search(text)
        if first:
            break
    else:
        return []
    matches = [*pattern.finditer(text), *_MENTIONED.finditer(text)]
    failed, *others = dict.fromkeys(match.group(match.lastindex or 0) for match in matches)
    # Each function that the error passes through puts its name in front, so the last is innermost.
    functions = _functions(text[: first.start()]) or _functions(text)
    return [NamedNode(failed, functions[-1] if functions else None), *map(NamedNode, others)]


def functions_in(text: str) -> list[str]:
    """List the library functions that an error's text names, with the innermost first."""
    return list(dict.fromkeys([*reversed(_functions(text)), *_CALLED.findall(text)]))


def traced_name(function: str) -> str:
    """Return a library function's name as it was traced: `step` for `__inference_step_30`."""
    decorated = _DECORATED.fullmatch(function)
    return decorated.group(1) if decorated else function


def mentions_a_dataset(text: str) -> bool:
    """Say whether an error came out of an iterator, where a dataset's function may have failed."""
    return _FROM_DATASET.search(text) is not None


def _functions(text: str) -> list[str]:
    return [name for name in _FUNCTION.findall(text) if not name.startswith(_EAGER_OP)]
