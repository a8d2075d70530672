"""TensorFlow spells the names of gradient ops by a convention, which is read only here."""

from __future__ import annotations

import re
from typing import Container

_GRADIENT_SCOPE = re.compile(r"(?:^|/)(?:gradients?|gradient_tape|gradients_of_\w+)(?:_\d+)?(?=/)")
_END_OF_FORWARD = re.compile(r"_grad(?:_\d+)?(?=/|$)")


def is_in_gradient_scope(name: str) -> bool:
    """Say whether a name lies in a scope such as `gradients/` or `gradient_tape/`."""
    return "gradient" in name and _GRADIENT_SCOPE.search(name) is not None


def forward_name(name: str, known: Container[str]) -> str | None:
    """Return `f/y` for `gradients/f/y_grad/Mul`, if `f/y` is a known op; else None.

    Where the name can be read in several ways, the longest known op wins.
    """
    ends = [end.start() for end in _END_OF_FORWARD.finditer(name)][::-1]
    starts = (scope.end() + 1 for scope in _GRADIENT_SCOPE.finditer(name))
    return next((name[i:j] for i in starts for j in ends if name[i:j] in known), None)
