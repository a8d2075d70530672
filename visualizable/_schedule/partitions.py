"""Compares the graph that a session ran with Grappler's last stage."""

from __future__ import annotations

import re
from collections import Counter

from .stages import Graph, Version

_PLUMBING = re.compile(r"_(Arg|Retval|Device(Arg|Retval)|(Host)?(Send|Recv))")


def as_before_partitioning(
    partitions: Graph, last: Graph, fed: set[str], feeds: list[str]
) -> Graph:
    """Without the nodes that carry feeds, fetches and transfers."""
    sent = {
        node.node.attr["tensor_name"].s: node.inputs[0]
        for node in partitions.values()
        if node.type.endswith("Send") and node.inputs
    }
    carried = {}
    for name, node in partitions.items():
        if node.type.endswith("Recv") and node.node.attr["tensor_name"].s in sent:
            carried[name] = sent[node.node.attr["tensor_name"].s]
    for tensor in feeds:
        op, _, port = tensor.partition(":")
        prefix = f"_arg_{op}_{port}_"
        carried.update({name: (op, int(port)) for name in partitions if name.startswith(prefix)})
    graph = {name: last[name] for name in fed if name in last}
    for name, node in partitions.items():
        if not _PLUMBING.fullmatch(node.type) and name not in graph:
            inputs = ["{}:{}".format(*carried.get(one[0], one)) for one in node.inputs]
            controls = [f"^{one}" for one in node.controls]
            graph[name] = Version(name, node.type, inputs + controls, node.node)
    return graph


def differences(last: Graph, real: Graph) -> str:
    ours, theirs = ({(name, node.type) for name, node in one.items()} for one in (last, real))
    parts = []
    for what, nodes in (("came", theirs - ours), ("went", ours - theirs)):
        counts = Counter(kind for _, kind in nodes).most_common(4)
        parts += [f"{', '.join(f'{n} {kind}' for kind, n in counts)} {what}"] * bool(nodes)
    return ", and ".join(parts)
