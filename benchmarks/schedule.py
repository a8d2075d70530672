"""What following Grappler's passes costs on ResNet-50, beside one plain run of Grappler."""

from __future__ import annotations

from typing import Any

from common import announce, compare, models, seconds, tf
from tensorflow.python.grappler import tf_optimizer
from viewing import recorded

import visualizable as vz
from visualizable._graph.execution.worker import process


def measure(title: str, with_gradients: bool) -> None:
    modules, forward = models.resnet50()
    fetches: list[Any] = []

    def build() -> None:
        logits = forward()
        fetches.extend(
            tf.gradients(logits, tf.trainable_variables()) if with_gradients else [logits]
        )

    graph = recorded(build, *modules)()
    view = vz.view(fetches)
    meta_graph = tf.MetaGraphDef(graph_def=graph.as_graph_def())
    meta_graph.collection_def["train_op"].node_list.value.extend(one.name for one in fetches)
    for node in meta_graph.graph_def.node:
        node.device = "/device:CPU:0"  # or else nothing is fused
    process.stop()
    first = seconds(lambda: vz.schedule(view))
    works = {
        "plain": lambda: tf_optimizer.OptimizeGraph(tf.ConfigProto(), meta_graph),
        "ours": lambda: vz.schedule(view),
    }
    base, ratio = compare(works, rounds=5)
    print(
        f"{title}: Grappler {base:.2f} s, passes and mapping {ratio['ours']:.1f}x; "
        f"the first call, which starts a process, {first / base:.1f}x"
    )


if __name__ == "__main__":
    announce()
    measure("ResNet-50", with_gradients=False)
    measure("ResNet-50 with gradients", with_gradients=True)
