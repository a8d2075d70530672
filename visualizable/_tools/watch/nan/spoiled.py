"""Which variables and results hold a NaN or an Inf that is new, and so needs a search."""

from __future__ import annotations

import math
import zlib
from typing import Hashable, Iterable, Iterator, Mapping, NamedTuple, Tuple
from weakref import WeakKeyDictionary

import numpy as np
import tensorflow.compat.v1 as tf

from visualizable._graph.execution.nan import bad_elements
from visualizable._tensorflow.hooks.executions import Execution
from visualizable._tensorflow.live import effects
from visualizable._tensorflow.types import Graph

from . import step_state
from .coverage import Coverage
from .step_state import Values

_WITH_SCALARS = ("ScalarSummary", "MergeSummary")
_MOST_MASKS = 8  # A result is searched for so many patterns of Inf, since each search takes long.
_MASKED = "a result holds a mask's Inf in ever new places, and only the first few were searched"


Kind = Tuple[Hashable, str]  # a result's name, and its kind of bad value


class Spoiled(NamedTuple):
    """An array that went bad: a variable by its key, or a result by its live name."""

    key: Hashable
    kind: str  # This is "NaN", "Inf" or "-Inf".
    element: tuple[int, ...]  # This is the worst one.


def results_of(execution: Execution) -> dict[str, object]:
    """Return a call's results by their live names, with the bad scalars of its summaries."""
    results = dict(zip(execution.signature.fetches, execution.results))
    for name, value in list(results.items()):
        if isinstance(value, bytes):
            results.update(_bad_scalars(execution.signature.graph, name, value))
    return results


def _bad_scalars(graph: Graph, name: str, result: bytes) -> dict[str, np.float32]:
    """Return the NaNs and Infs in a summary, by the live tensors that were summarised."""
    if effects.source_op(graph.get_tensor_by_name(name)).type not in _WITH_SCALARS:
        return {}
    bad = {
        scalar.tag.encode(): np.float32(scalar.simple_value)
        for scalar in tf.Summary.FromString(result).value
        if not math.isfinite(scalar.simple_value)
    }
    ops = effects.needed_ops(graph, [name], ()) if bad else ()
    return {
        op.inputs[1].name: bad[tag]
        for op in ops
        if op.type == "ScalarSummary"
        for tag in np.ravel(tf.get_static_value(op.inputs[0]))
        if tag in bad
    }


def bad_results(results: Mapping[str, object]) -> Iterator[Spoiled]:
    """Yield the results of a call that hold a NaN or an Inf."""
    for name, value in results.items():
        array = None if step_state.is_resource(value) else step_state.as_array(value)
        if ":" in name and bad_elements.has_bad(array):
            yield _worst(name, bad_elements.as_numbers(array))


def newly_bad(before: Values, after: Values) -> Iterator[Spoiled]:
    """Yield each variable with a new bad element. One that `before` lacks had none."""
    for key, array in after.items():
        if bad_elements.has_bad(array):
            array, earlier = map(bad_elements.as_numbers, (array, before.get(key, 0.0)))
            if earlier.shape == array.shape:
                is_old = ~np.isfinite(earlier) & (np.isnan(earlier) | ~np.isnan(array))
                array = np.where(is_old, 0, array)
            if bad_elements.has_bad(array):
                yield _worst(key, array)


def _worst(key: Hashable, array: np.ndarray) -> Spoiled:
    element = bad_elements.worst(array)
    return Spoiled(key, bad_elements.kind_of(array[element]), element)


def differing(before: Values, after: Values) -> Iterator[Hashable]:
    """Yield the keys of the variables of numbers that have changed, by as little as one bit."""
    for key in before.keys() & after.keys():
        old, new = np.asarray(before[key]), np.asarray(after[key])
        if not old.dtype.hasobject and old.tobytes() != new.tobytes():
            yield key


class ResultFilter:
    """Keeps a bad result from being searched again once it has been explained."""

    def __init__(self, coverage: Coverage) -> None:
        self._coverage = coverage
        # The patterns that have been searched in each result, or None once it may be bad anywhere.
        self._known: WeakKeyDictionary[object, dict[Kind, set[int] | None]] = WeakKeyDictionary()

    def suspects(self, execution: Execution) -> list[Spoiled]:
        """List a call's bad results, but for those passed on, and for Infs in the usual places."""
        return self.among(execution.signature, results_of(execution))

    def among(self, signature: object, results: Mapping[str, object]) -> list[Spoiled]:
        """Do the same for any arrays with a port in their names. `signature` is held weakly."""
        found = []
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

    def pass_on(self, signature: object, results: Iterable[Spoiled]) -> None:
        """Let some results be bad from now on, wherever their bad elements are."""
        self._known.setdefault(signature, {}).update((each[:2], None) for each in results)

    def has_passed(self, signature: object, result: Spoiled) -> bool:
        """Say whether a result has been passed on."""
        return self._known.get(signature, {}).get(result[:2], ()) is None
