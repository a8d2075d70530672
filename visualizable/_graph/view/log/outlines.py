"""Outlines, which tell a graph that was only built again from one that is really different."""

from __future__ import annotations

import hashlib
import re
from typing import Hashable, Iterable, Iterator, Sequence

from visualizable._tensorflow.protos import nodes, op_kinds, tensor_shapes
from visualizable._tensorflow.protos.settings import settings
from visualizable._tensorflow.protos.tensor_names import op_of
from visualizable._tensorflow.protos.tensor_shapes import Sizes
from visualizable._tensorflow.types import GraphDef, NodeDef

# A Python number or a shape ends up in these attributes, or in one that holds a float or a tensor.
_OF_ARGUMENTS = re.compile(r"seed2?|num|num_split|message|.*shapes?")
_TAKES_KERNEL = re.compile(r"MatMul|Conv\dD|DepthwiseConv2dNative")


def outline(graph_def: GraphDef, variables: Iterable[Sizes]) -> str:
    """Return a text that is the same for graphs that differ only in their numbers and shapes.

    It stands for the shapes of the weights, and for each kind of op with the kinds that feed it.
    How often a kind occurs is left out, since a Python loop may run once for each item of a batch.

    Args:
        graph_def: The graph, under any names.
        variables: The shapes of the variables that it uses and does not make itself.
    """
    library = {function.signature.name: function for function in graph_def.library.function}
    bodies = [graph_def.node, *(function.node_def for function in library.values())]
    kinds: set[Hashable] = set()
    for body in bodies:
        types = {node.name: "call" if node.op in library else node.op for node in body}
        for node in body:
            fed_by = sorted({types.get(op_of(name), "") for name in node.input})
            kinds.add((types[node.name], *fed_by, *_fixed_settings(node)))
    weights = [*variables, *_own_weights(graph_def.node)]
    described = sorted(map(repr, kinds)), sorted(map(repr, weights))
    return hashlib.sha256(repr(described).encode()).hexdigest()


def _fixed_settings(node: NodeDef) -> list[tuple[str, Hashable]]:
    """List the settings, such as strides and dtypes, that no argument of a step usually decides."""
    if node.op == "Const":
        return []
    return sorted(
        (name, value)
        for name, value in settings(node).items()
        if node.attr[name].WhichOneof("value") not in ("f", "tensor")
        and not _OF_ARGUMENTS.fullmatch(name)
    )


def _own_weights(body: Sequence[NodeDef]) -> Iterator[Sizes]:
    """Yield the shape of each variable, and of each constant that is a frozen graph's kernel."""
    by_name = {node.name: node for node in body}
    kernels = {op_of(node.input[1]) for node in body if _TAKES_KERNEL.fullmatch(node.op)}
    kernels |= {op_of(by_name[name].input[0]) for name in kernels if by_name[name].op == "Identity"}
    for node in body:
        if node.op in op_kinds.VARIABLES:
            yield tensor_shapes.sizes(nodes.attribute(node, "shape").shape)
        elif node.op == "Const" and node.name in kernels:
            yield tensor_shapes.sizes(node.attr["value"].tensor.tensor_shape)
