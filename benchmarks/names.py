"""How many assigned ops carry their variable's name in full-size models, by tests/graphcheck.py."""

from __future__ import annotations

from typing import Any

from common import announce, in_new_graph, models, tf  # isort: skip

from support import graphcheck
from support.helpers import decorate_everything, keys

import visualizable as vz


def describe(seen: Any, plain: Any, graph_def: Any, direct: bool) -> str:
    assigned = len(seen.assigned(direct))
    return (
        f"{assigned - len(seen.missed(graph_def, direct))} of {assigned} named, "
        f"widest scope {graphcheck.shape(graph_def)['widest']}, "
        f"{len(graphcheck.differences(plain, graph_def))} differences, "
        f"{len(graphcheck.shape(graph_def)['stutters'] - graphcheck.shape(plain)['stutters'])} "
        "new repeated scopes"
    )


def measure(name: str) -> None:
    modules, build = getattr(models, name)()
    with tf.Graph().as_default() as graph:
        with graphcheck.Assignments([module.__file__ for module in modules]) as seen:
            build()
    plain = graph.as_graph_def()
    with vz.record(*modules):
        view = vz.view(in_new_graph(build)())
    decorate_everything(modules)
    decorated = in_new_graph(build)()
    changed = sum(old != new for old, new in zip(keys(graph), keys(decorated)))
    print(f"{name}, {len(plain.node):,} ops")
    print(f"  plain:     {describe(seen, plain, plain, direct=False)}")
    print(f"  decorated: {describe(seen, plain, decorated.as_graph_def(), direct=True)}, ", end="")
    print(f"{changed} of {len(keys(graph))} keys changed")
    print(f"  view:      {describe(seen, plain, view.graph_def, direct=False)}")


if __name__ == "__main__":
    announce()
    for model in ("gpt2", "bert", "bert_training", "resnet50"):
        measure(model)
