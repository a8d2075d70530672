"""Keys that are built from a variable's key, as those of its slots and moving averages are."""

from __future__ import annotations

import re
from typing import Container


def primary_of(key: str, variables: Container[str]) -> str | None:
    """Return the longest variable's key within `key`: `net/w` for `train/net/w/Adam`."""
    slashes = [slash.start() for slash in re.finditer("/", key)]
    starts = [0, *(slash + 1 for slash in slashes)]
    parts = (key[start:end] for start in starts for end in slashes if start < end)
    return max((part for part in parts if part in variables), key=len, default=None)


def with_primary(key: str, old: str, new: str) -> str:
    """Return the key that is built from `new` as `key` is from `old`."""
    return key if old == new else re.sub(rf"(?<![^/]){re.escape(old)}(?![^/:])", new, key)
