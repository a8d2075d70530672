"""The bad elements of an op's inputs that made one element of its output bad."""

from __future__ import annotations

import re
from typing import Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from visualizable._graph.analysis.dataflow import state
from visualizable._tensorflow.formats import runtime_errors
from visualizable._tensorflow.live import copies
from visualizable._tensorflow.protos import node_edits, nodes, op_defs
from visualizable._tensorflow.types import ConfigProto, NodeDef

from . import bad_elements
from .bad_elements import Index
from .probing import Event
from .provenance import Element

_ELEMENTWISE = re.compile(
    r"Add(V2|N)?|Sub|Mul(NoNan)?|(Real|Floor|Truncate)?(Div|Mod)|DivNoNan|Pow|M(ax|in)imum|Neg|Abs"
    r"|Square(dDifference)?|X(logy|log1py|divy)|Exp(m1)?|Log(1p)?|Cast|Sign|Floor|Ceil|Round|Erfc?"
    r"|(R?[sS]qrt|Reciprocal|Inv|Tanh|Sigmoid|Softplus|Softsign|(Leaky)?Relu6?|Elu|Selu)(Grad)?"
    r"|A?([sS]in|[cC]os|[tT]an)h?|Atan2|Lgamma|Digamma|ClipByValue|Select(V2)?"
)
_MOST_RERUN = 2**18  # An op with more elements than this is not run again and again.


def is_elementwise(event: Event) -> bool:
    """Say whether each element of an op's output comes from the same element of its inputs."""
    return bool(_ELEMENTWISE.fullmatch(event.op.type) or state.changed_inputs(event.op))


def same_element(element: Element, position: int) -> Index | None:
    """Return the element of an input that an elementwise op used, or None if that is unknown."""
    event, port, index = element
    array = event.inputs[position]
    if array is None or not is_elementwise(event):
        return None
    if event.op.type == "Select":  # Its condition may pick whole rows.
        return index[: array.ndim]
    is_sparse = re.search("Scatter|Sparse|Slice", event.op.type) is not None
    if is_sparse and array.ndim and position not in state.changed_inputs(event.op):
        return None
    return bad_elements.broadcast_from(index, array.shape, event.outputs[port].shape)


def culprits(element: Element, single_ops: SingleOps) -> dict[int, Index]:
    """Return a bad element for each input that made this one bad. There is none if its op did."""
    event = element.event
    bad = [position for position, array in enumerate(event.inputs) if bad_elements.has_bad(array)]
    if event.op.type in ("Select", "SelectV2"):
        taken = 1 if event.inputs[0][same_element(element, 0)] else 2
        bad = [taken] if taken in bad else []
    if bad and not is_elementwise(event) and _can_rerun(event):
        try:
            return _by_trials(element, bad, single_ops)
        except runtime_errors.OpError:
            pass  # The op refuses other values, so each bad input counts.
    found = {position: same_element(element, position) for position in bad}
    return {
        position: bad_elements.worst(event.inputs[position]) if index is None else index
        for position, index in found.items()
        if index is None or bad_elements.kind_of(event.inputs[position][index])
    }


def _can_rerun(event: Event) -> bool:
    definition = op_defs.definition(event.op.type)
    if definition is None or definition.is_stateful or any(array is None for array in event.inputs):
        return False
    return sum(array.size for array in event.inputs) <= _MOST_RERUN


def _by_trials(element: Element, bad: list[int], single_ops: SingleOps) -> dict[int, Index]:
    """Return the first element of each input that is enough to make the output's bad.

    The op runs again with ones for most of its bad elements, to see which of them count.
    """
    event, port, index = element
    suspects = {position: _worst_first(event.inputs[position]) for position in bad}

    def outcome(kept: dict[int, int]) -> str:
        """Return the kind of the output's element if each input keeps so many of its suspects."""
        inputs = list(event.inputs)
        for position in bad:
            inputs[position] = inputs[position].copy()
            inputs[position].reshape(-1)[suspects[position][kept.get(position, 0) :]] = 1
        output = np.asarray(single_ops.run(event.op.proto, inputs, port))
        is_alike = output.shape == event.outputs[port].shape
        return bad_elements.kind_of(output[index]) if is_alike else ""

    harmless = outcome({})
    if harmless == element.kind:
        return {}
    found = {}
    for position in bad:
        few, enough = 0, len(suspects[position])
        if outcome({position: enough}) in ("", harmless):
            continue
        while enough - few > 1:
            middle = (few + enough) // 2
            is_bad = outcome({position: middle}) not in ("", harmless)
            few, enough = (few, middle) if is_bad else (middle, enough)
        found[position] = suspects[position][enough - 1]
    # If no input is enough alone, then all count.
    found = found or {position: suspects[position][0] for position in bad}
    return {at: bad_elements.index_at(found[at], event.inputs[at].shape) for at in found}


def _worst_first(array: np.ndarray) -> np.ndarray:
    return np.concatenate([np.flatnonzero(flags) for flags in bad_elements.by_kind(array)])


class SingleOps:
    """Runs one op at a time on arrays, with a small copy for each kind of op."""

    def __init__(self, config: ConfigProto) -> None:
        self._config = config
        self._copies: dict[bytes, copies.Copy] = {}

    def run(self, proto: NodeDef, inputs: Sequence[object], port: int) -> object:
        """Return one output of a NodeDef for these inputs."""
        names = [f"input_{position}" for position in range(len(inputs))]
        attributes = {key: value for key, value in proto.attr.items() if key[0] != "_"}
        node = tf.NodeDef(name="op", op=proto.op, input=names, attr=attributes)
        key = node.SerializeToString(deterministic=True)
        if key not in self._copies:
            typed = zip(names, nodes.input_types(node))
            fed = [node_edits.new(name, "Placeholder", [], dtype=dtype) for name, dtype in typed]
            graph_def = tf.GraphDef(node=[*fed, node])
            graph_def.versions.producer = tf.GRAPH_DEF_VERSION
            self._copies[key] = copies.Copy(graph_def, self._config)
        feeds = {f"{name}:0": value for name, value in zip(names, inputs)}
        return self._copies[key].run(f"op:{port}", feeds)

    def close(self) -> None:
        """Close the copies' sessions."""
        for copy in self._copies.values():
            copy.session.close()
