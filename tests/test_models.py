"""Other people's models, recorded, and with every function and class decorated."""

import pytest
import tensorflow.compat.v1 as tf
from support import graphcheck, models
from support.helpers import built, decorate_everything, keys, op_names

import visualizable as vz


@pytest.fixture(scope="module", params=["gpt2", "bert", "bert_training", "resnet50"])
def model(request):
    """Its modules, how to build it, the plain graph, and what each statement assigned there."""
    layers = [] if request.param == "resnet50" else [3]
    modules, build = getattr(models, request.param)(*layers)
    with tf.Graph().as_default() as plain:
        with graphcheck.Assignments([module.__file__ for module in modules]) as seen:
            build()
    return modules, build, plain, seen


def as_bytes(graph):
    """TensorFlow 1.15 orders control inputs by their addresses, so no two builds agree on that."""
    graph_def = graph.as_graph_def()
    for node in graph_def.node:
        controls = sorted(name for name in node.input if name.startswith("^"))
        node.input[len(node.input) - len(controls) :] = controls
    return graph_def.SerializeToString(deterministic=True)


@pytest.mark.slow
def test_recorded_and_then_decorated(model):
    modules, build, plain, seen = model
    before = plain.as_graph_def()
    stutters = graphcheck.shape(before)["stutters"]
    assert len(seen.missed(before, direct=True)) > 0.5 * len(seen.assigned(direct=True))

    with vz.record(*modules):
        recorded = built(build)
    copy = vz.view(recorded).graph_def
    assert as_bytes(recorded) == as_bytes(plain)
    assert graphcheck.differences(before, copy) == []
    assert len(seen.missed(copy)) <= 0.02 * len(seen.assigned())
    assert graphcheck.shape(copy)["stutters"] <= stutters
    assert graphcheck.shape(copy)["widest"] <= 60

    decorate_everything(modules)
    named = built(build)
    after = named.as_graph_def()
    assert graphcheck.differences(before, after) == []
    assert len(seen.missed(after, direct=True)) <= 0.02 * len(seen.assigned(direct=True))
    assert graphcheck.shape(after)["stutters"] <= stutters
    assert keys(named) == keys(plain)
    assert [vz.original_name(op) for op in named.get_operations()] == op_names(plain)


def test_gpt2_reads_like_its_code():
    modules, build = models.gpt2(1)
    decorate_everything(modules)
    assert "model/h0/ln_1/u" in op_names(built(build))
