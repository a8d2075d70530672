"""Keeps a bad result from being searched again once it has been explained."""

from __future__ import annotations

import weakref
import zlib
from typing import Hashable, Iterable, Tuple

import numpy as np

from visualizable._graph.execution.nan import bad_elements
from visualizable._tensorflow.hooks.executions import Execution, Signature

from . import step_state
from .coverage import Coverage
from .spoiled import Spoiled, bad_results, results_of

_MOST_MASKS = 8  # A result is searched for so many patterns of Inf, since each search takes long.
_MASKED = "a result holds a mask's Inf in ever new places, and only the first few were searched"


Kind = Tuple[Hashable, str]  # a result's name, and its kind of bad value


class ResultFilter:
    """Picks the bad results that need a search."""

    def __init__(self, coverage: Coverage) -> None:
        self._coverage = coverage
        # The patterns that have been searched in each result, or None once it may be bad anywhere.
        self._known: weakref.WeakKeyDictionary[Signature, dict[Kind, set[int] | None]]
        self._known = weakref.WeakKeyDictionary()

    def suspects(self, execution: Execution) -> list[Spoiled]:
        """List a call's bad results, but for those passed on, and for Infs in the usual places."""
        signature, results, found = execution.signature, results_of(execution), []
        for result in bad_results(results):
            patterns = self._known.setdefault(signature, {}).setdefault(result[:2], set())
            if patterns is None:
                continue
            value = results[str(result.key)]
            pattern = zlib.crc32(np.packbits(bad_elements.is_bad(step_state.as_array(value))).data)
            if pattern not in patterns and len(patterns) >= _MOST_MASKS:
                self._coverage.remark(_MASKED)
            elif pattern not in patterns:
                patterns.add(pattern)
                found.append(result)
        return found

    def pass_on(self, signature: Signature, results: Iterable[Spoiled]) -> None:
        """Let some results be bad from now on, wherever their bad elements are."""
        self._known.setdefault(signature, {}).update((each[:2], None) for each in results)
