"""One analysis stands under every feature."""

import gc
import weakref

import pytest
import tensorflow.compat.v1 as tf
from support.programs import training_graph

import visualizable as vz
from visualizable._graph.analysis.analysis import analysis_of
from visualizable._graph.analysis.dataflow import inlining
from visualizable._graph.view.tracing import tracing
from visualizable._naming.core.gradient_paths import forward_name

SPEC = tf.TensorSpec([2, 4])


def layer(x, width=4):
    w = tf.Variable(tf.ones([int(x.shape[1]), width]))
    y = tf.matmul(x, w)
    return y


def repeats(model):
    analysis = analysis_of(vz.view(model, SPEC))
    runs = [run.repeats for run in analysis.repeats if not run.repeats[0][0].is_hidden]
    return [[[part.path.partition("/")[2] for part in repeat] for repeat in run] for run in runs]


def test_a_view_has_one_analysis_which_goes_with_it():
    view = vz.view(layer, SPEC)
    analysis = weakref.ref(analysis_of(view))
    vz.summarize(view), vz.explore(view)
    assert analysis_of(view) is analysis() and analysis().tree is analysis().tree
    del view
    gc.collect()
    gc.collect()
    assert analysis() is None


def test_a_chain_of_equal_layers_repeats_up_to_the_one_that_differs():
    def model(x):
        return layer(layer(layer(layer(x))), width=2)

    assert repeats(model) == [[["layer"], ["layer_1"], ["layer_2"]]]
    assert "layer … layer_2 ×3" in vz.tabulate(model, SPEC, console_kwargs={"width": 200})


def test_the_ops_between_layers_are_part_of_the_repeat():
    def model(x):
        for _ in range(3):
            x = tf.tanh(layer(x))
        return x

    ((first, second, third),) = repeats(model)
    assert first == ["layer", "x"] and third == ["layer_2", "x_2"]


def test_a_few_layers_side_by_side_are_no_repeat_in_the_table_either():
    def model(x):
        return layer(x) + layer(x) + layer(x)

    assert repeats(model) == [] and "×" not in vz.tabulate(model, SPEC)


def test_calls_that_hand_on_other_shapes_are_no_repeat():
    def pair(x, skip):
        y = tf.tanh(x)
        return y, skip

    def model(x):
        return pair(pair(x, tf.ones([2]))[0], tf.ones([9, 9]))

    assert repeats(model) == []


def test_gradients_count_only_where_the_results_need_them():
    _, loss, step = training_graph.training()
    forward, whole = (analysis_of(vz.view(target)) for target in (loss, step))
    gradient = forward.program.by_name["step/gradients/model/block_3/product_grad/MatMul"]
    assert gradient not in forward.flops.costs and forward.spare_flops.costs[gradient].flops == 64
    assert whole.flops.costs[whole.program.by_name[gradient.name]].flops == 64
    assert forward.stack_of(gradient)[-1].code == "product = tf.matmul(x, w)"


@pytest.mark.parametrize(
    "name, forward",
    [
        ("gradients/f/y_grad/Mul", "f/y"),
        ("train/gradients_1/f/y_grad_1/Mul", "f/y"),
        ("gradients/while_grad/while_grad", "while"),
        ("gradients/my_grad/y_grad/Mul", "my_grad/y"),
        ("gradients/unknown_grad/Mul", None),
        ("f/y_grad", None),
    ],
)
def test_a_gradients_name_leads_to_a_known_op(name, forward):
    assert forward_name(name, {"f/y", "while", "my", "my_grad/y"}) == forward


def test_our_fault_in_the_backward_count_is_not_called_a_missing_gradient(x, monkeypatch):
    monkeypatch.setattr(inlining, "inline_calls", None)
    with pytest.warns(vz.VisualizableWarning, match="fault in visualizable"):
        row = vz.summarize(tf.tanh(x), compute_vjp_flops=True).rows[0]
    assert row.vjp_flops is None and "could not be built" not in row.unknown[0]


def test_our_fault_in_tracing_is_not_blamed_on_the_arguments(monkeypatch):
    with pytest.raises(vz.VisualizableError, match="layer failed on the example arguments"):
        vz.view(layer, SPEC, 1, 2)
    monkeypatch.setattr(tracing, "branches_on_tensor", None)
    with pytest.raises(vz.VisualizableError, match="layer was not viewed: this is a fault in vis"):
        vz.view(layer, SPEC)


def test_the_types_that_users_are_handed_are_exported():
    view = vz.view(layer, SPEC)
    assert isinstance(vz.summarize(view).rows[0], vz.Row)
    assert isinstance(view.where("layer/y").stack[0], vz.Frame)
    assert {"Row", "Pass", "Change", "Fusion", "Step", "Frame"} <= set(vz.__all__)
    assert all(getattr(vz, name).__name__ == name for name in vz.__all__)
