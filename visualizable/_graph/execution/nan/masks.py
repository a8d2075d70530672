"""Large numbers in place of the infinities of masks, so that a run shows which others there are."""

from __future__ import annotations

from typing import Mapping

import numpy as np

from visualizable._graph.analysis.dataflow import flow
from visualizable._tensorflow.protos import constants, dtypes, node_edits
from visualizable._tensorflow.types import GraphDef

from . import bad_elements


def made_finite(graph_def: GraphDef, given: Mapping[str, object]) -> dict[str, object] | None:
    """Change the infinite constants of a GraphDef, and return `given` with its masks changed too.

    Return None if neither has a mask.
    """
    changed = {name: _finite(value) for name, value in given.items() if bad_elements.is_mask(value)}
    has_masks = bool(changed)
    inner = [node for function in graph_def.library.function for node in function.node_def]
    for node in (*graph_def.node, *inner):
        dtype = dtypes.name_of(node.attr["dtype"].type) if node.op == "Const" else ""
        value = constants.value_of(node) if flow.is_float(dtype) else None
        if bad_elements.has_bad(value):
            has_masks = True
            node.attr["value"].CopyFrom(
                node_edits.constant("", _finite(value), dtype).attr["value"]
            )
    return {**given, **changed} if has_masks else None


def _finite(value: object) -> np.ndarray:
    """Replace infinities by numbers that `exp` treats alike, and whose squares are finite."""
    array, numbers = np.asarray(value), bad_elements.as_numbers(value)
    large = 100 if array.dtype == np.float16 else 1e12
    return np.where(np.isinf(numbers), np.sign(numbers) * large, numbers).astype(array.dtype)
