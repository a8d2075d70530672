"""Other people's models, with every function and class decorated."""

import graphcheck
import models
import pytest
import tensorflow.compat.v1 as tf
from support import built, decorate_everything, keys, op_names

import visualizable as vz


@pytest.mark.parametrize("model", ["gpt2", "bert", "bert_training", "resnet50"])
def test_model(model):
    modules, build = getattr(models, model)(*([] if model == "resnet50" else [3]))
    with tf.Graph().as_default() as plain:
        with graphcheck.Assignments([module.__file__ for module in modules]) as seen:
            build()
    decorate_everything(modules)
    named = built(build)
    before, after = plain.as_graph_def(), named.as_graph_def()

    assert graphcheck.differences(before, after) == []
    assert len(seen.missed(after, direct=True)) <= 0.02 * len(seen.assigned(direct=True))
    assert len(seen.missed(before, direct=True)) > 0.5 * len(seen.assigned(direct=True))
    assert keys(named) == keys(plain)
    assert graphcheck.shape(after)["stutters"] <= graphcheck.shape(before)["stutters"]
    assert [vz.original_name(op) for op in named.get_operations()] == op_names(plain)
    if model == "gpt2":
        assert "model/h0/ln_1/u" in op_names(named)
