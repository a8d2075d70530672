"""The parser of tensor names: `op`, `op:1`, `^op`, and in a function `op:output:0`."""

from __future__ import annotations

import re
from typing import Mapping, NamedTuple

_IN_GRAPH = re.compile(r"\^[^:^]+|[^:^]+(:[0-9]{1,6})?")
_IN_FUNCTION = re.compile(r"\^[^:^]+|[^:^]+(:[^:]+)?(:[0-9]{1,6})?")


class TensorName(NamedTuple):
    """The parts of a tensor's name, or of a node's input."""

    op: str
    port: int | None  # None if the name gives none. As an input, such a name means port 0.
    output: str  # The output argument that a name in a function gives. `port` counts within it.
    is_control: bool


def parse(name: str) -> TensorName:
    """Split a name into its parts. This never fails: see `is_well_formed`."""
    op, _, rest = name.lstrip("^").partition(":")
    output, _, port = rest.rpartition(":")
    if port.isdecimal():
        return TensorName(op, int(port), output, is_control(name))
    return TensorName(op, None, rest, is_control(name))


def op_of(name: str) -> str:
    """Return the op in the name of an op, a tensor or a control input."""
    return name.lstrip("^").partition(":")[0]


def port_of(name: str) -> int:
    """Return the port in a tensor's name, which is 0 if it gives none."""
    return parse(name).port or 0


def is_control(name: str) -> bool:
    """Tell whether a node only waits for this input."""
    return name[:1] == "^"


def is_well_formed(name: str, in_function: bool = False) -> bool:
    """Tell whether a node's input has a form that TensorFlow reads."""
    return (_IN_FUNCTION if in_function else _IN_GRAPH).fullmatch(name) is not None


def renamed(name: str, new_names: Mapping[str, str]) -> str:
    """Return a name of any form, with its op as `new_names` calls it, if that lists the op."""
    op = op_of(name)
    return name.replace(op, new_names[op], 1) if op in new_names else name
