"""TensorFlow spells the names of gradient ops by a convention, which is read only here."""

from __future__ import annotations

import re
from typing import Container

TAPE = "gradient_tape"
SEED = re.compile(r"grad_ys_\d+")  # This names the first op of `tf.gradients`.
_GRADIENT_SCOPE = re.compile(r"(?:^|/)(?:gradients?|gradient_tape|gradients_of_\w+)(?:_\d+)?(?=/)")
_END_OF_FORWARD = re.compile(r"_grad(?:_\d+)?(?=/|$)")


def gradient_scopes(name: str) -> list[str]:
    """List the scopes around an op that are named as `gradients/` and `gradient_tape/` are."""
    scopes = _GRADIENT_SCOPE.finditer(name) if "gradient" in name else ()
    return [name[: scope.end()] for scope in scopes]


def forward_name(name: str, known: Container[str]) -> str | None:
    """Return `f/y` for `gradients/f/y_grad/Mul`, if `f/y` is a known op; else None.

    Where the name can be read in several ways, the longest known op wins.
    """
    ends = [end.start() for end in _END_OF_FORWARD.finditer(name)][::-1]
    starts = (scope.end() + 1 for scope in _GRADIENT_SCOPE.finditer(name))
    return next((name[i:j] for i in starts for j in ends if name[i:j] in known), None)
