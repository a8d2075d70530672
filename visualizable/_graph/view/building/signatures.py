"""A saved model's signatures, as names of its calls and as facts of its view."""

from __future__ import annotations

from dataclasses import replace
from typing import Mapping, Sequence

from visualizable._graph.view.facts import SIGNATURE, Box, Facts
from visualizable._naming.core.spelling import spell
from visualizable._tensorflow.formats.saved_models import Signature
from visualizable._tensorflow.protos import op_kinds
from visualizable._tensorflow.protos.tensor_names import op_of, renamed
from visualizable._tensorflow.types import NodeDef


def call_names(protos: Sequence[NodeDef], signatures: Mapping[str, Signature]) -> dict[str, str]:
    """Return a new name for each op that calls the function of one signature, by its live name."""
    calls = {proto.name for proto in protos if proto.op in op_kinds.CALLS}
    taken = {proto.name.lower() for proto in protos}
    names: dict[str, str] = {}
    for key, signature in signatures.items():
        own = calls & set(map(op_of, signature.outputs))
        if len(own) == 1 and not own & names.keys():
            name = spell(key)
            while name.lower() in taken:
                name += "_"
            taken.add(name.lower())
            names[own.pop()] = name
    return names


def with_signatures(
    facts: Facts, signatures: Mapping[str, Signature], calls: Mapping[str, str]
) -> Facts:
    """Add signatures that hold live names. The first is the default, and each call gets a box."""
    names = {node.live: node.name for node in facts.nodes}
    boxes = {names[live]: Box("call", SIGNATURE, None, None, None) for live in calls}
    outputs = {
        key: tuple(renamed(name, names) for name in signature.outputs)
        for key, signature in signatures.items()
    }
    inputs = {
        key: {label: renamed(name, names) for label, name in signature.inputs.items()}
        for key, signature in signatures.items()
    }
    default = next(iter(signatures))
    return replace(
        facts,
        results=outputs[default],
        inputs=inputs[default],
        signatures=outputs,
        signature_inputs=inputs,
        boxes={**facts.boxes, "": {**facts.boxes[""], **boxes}},
    )
