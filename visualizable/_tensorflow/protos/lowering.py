"""This module knows the nodes that the runtime adds when it lowers, fuses and partitions a graph.

To lower a call, a branch or a loop is to put the nodes of its functions in its place.
"""

from __future__ import annotations

import re
from typing import Container, Iterator

from visualizable._tensorflow.formats.grappler_dumps import StageGraph, StageNode

FUSED_TYPES = re.compile(r"_.*Fused.*|_UnaryOpsComposition")
CONSTANT_TYPES = ("Const", "HostConst")
CONTROL_TYPES = ("NoOp", "Switch", "Merge", "Enter", "Exit", "NextIteration", "LoopCond")
_LOWERED = re.compile(r"/_\d+(?=/|$)|^Func/")
_REWRITTEN = re.compile(r"(.*/)?ArithmeticOptimizer/([^/]+)")
_TRANSPOSED = re.compile(r"(.+?)(-\d+)+-\w+-LayoutOptimizer")
_CARRIER_TYPES = re.compile(r"_(Arg|Retval|Device(Arg|Retval)|(Host)?(Send|Recv))")


def plain_name(node: str, ops: Container[str]) -> str:
    """Return a node's name without what lowering added, unless one of `ops` has that very name."""
    return node if node in ops else _LOWERED.sub("", node)


def rewritten_from(node: str) -> Iterator[str]:
    """Yield the names that the op behind a node may have, if Grappler named the node after it.

    The arithmetic pass makes `scope/ArithmeticOptimizer/Rule_op` of `scope/op`.
    """
    rewritten, transposed = _REWRITTEN.fullmatch(node), _TRANSPOSED.fullmatch(node)
    if rewritten:
        scope, words = rewritten.group(1) or "", rewritten.group(2).split("_")
        yield from (scope + "_".join(words[start:]) for start in range(1, len(words)))
    if transposed:
        yield transposed.group(1)


def is_carrier(op_type: str) -> bool:
    """Say whether a node of this type only carries a feed, a fetch or a transfer."""
    return _CARRIER_TYPES.fullmatch(op_type) is not None


def is_plumbing(node: StageNode, ops: Container[str]) -> bool:
    """Say whether lowering made a node only to hand on a value or the turn to run."""
    name = plain_name(node.name, ops)
    return node.type in ("Identity", *CONTROL_TYPES) and name != node.name and name not in ops


def before_partitioning(partitions: StageGraph, last: StageGraph, feeds: list[str]) -> StageGraph:
    """Return the graph that ran, without the nodes that carry feeds, fetches and transfers.

    The nodes that were fed are put back from `last`, which is Grappler's last stage.
    """
    sent = {
        node.node.attr["tensor_name"].s: node.inputs[0]
        for node in partitions.values()
        if node.type.endswith("Send") and node.inputs
    }
    graph, carried = {}, {}
    for name, node in partitions.items():
        if node.type.endswith("Recv") and node.node.attr["tensor_name"].s in sent:
            carried[name] = sent[node.node.attr["tensor_name"].s]
    for tensor in feeds:
        op, _, port = tensor.partition(":")
        prefix = f"_arg_{op}_{port}_"
        carried.update({name: (op, int(port)) for name in partitions if name.startswith(prefix)})
        if op in last:
            graph[op] = last[op]
    for name, node in partitions.items():
        if not is_carrier(node.type) and name not in graph:
            inputs = ["{}:{}".format(*carried.get(port[0], port)) for port in node.inputs]
            controls = [f"^{control}" for control in node.controls]
            graph[name] = StageNode(name, node.type, inputs + controls, node.node)
    return graph
