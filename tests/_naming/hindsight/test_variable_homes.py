"""Hindsight puts a variable with the layer that uses it."""

import pytest
from support.plans import Plan, expression

from visualizable._naming.hindsight.variable_homes import place_captured, place_variables


def use(plan, variable, layer, op_type="MatMul", **options):
    scope = plan.request(op_type, layer)
    return plan.op(f"op{len(plan.ops)}", scope, inputs=[variable], type=op_type, **options)


@pytest.mark.parametrize(
    "made_in, used_in, expected",
    [
        ("setup", ["a"], "net/a/w"),
        ("setup", ["a", "b"], "net/w"),
        ("setup", [], "setup/w"),
        ("a", ["a", "b"], "net/a/w"),
        ("root", ["a", "head"], "net/a/w"),
    ],
)
def test_a_variable_moves_to_its_users(made_in, used_in, expected):
    plan = Plan()
    net = plan.layer("net")
    layers = {name: plan.layer(name, net) for name in "ab"}
    layers.update(root=plan.root, setup=plan.layer("setup"), head=plan.layer("head"))
    weight = plan.variable("w", layers[made_in])
    for name in used_in:
        use(plan, weight, layers[name])
    assert plan.names_after(place_variables)[weight] == expected


def test_summaries_and_regularizers_are_no_use_of_a_variable():
    plan = Plan()
    making, logging = expression(plan.main), plan.layer("logging")
    weight = plan.variable("w", by=making)
    use(plan, weight, plan.layer("penalty"), "L2Loss", by=making)
    use(plan, use(plan, weight, logging, "Mean"), logging, "ScalarSummary")
    use(plan, weight, plan.layer("dense"))
    assert plan.names_after(place_variables)[weight] == "dense/w"


def test_an_initializer_goes_under_its_variable_unless_it_is_shared():
    plan = Plan()
    own, shared = (plan.op(name, plan.request(name)) for name in ("ones", "zeros"))
    plan.variable("w", inputs=[own, shared])
    plan.variable("b", inputs=[shared])
    assert plan.names_after(place_variables) == ["w/ones", "zeros", "w", "b"]


@pytest.mark.parametrize("slot", ["fc/w/Adam", "train/fc/w/Adam"])
def test_a_slot_goes_under_its_primary(slot):
    plan = Plan()
    use(plan, plan.variable("fc/w"), plan.layer("dense"))
    plan.variable(slot, plan.layer("minimize"))
    assert plan.names_after(place_variables) == ["dense/w", "dense/MatMul", "dense/w/Adam"]


def test_a_captured_variable_goes_where_it_is_first_read():
    plan = Plan()
    placeholder = plan.op("resource")
    for name in ("first", "second"):
        use(plan, placeholder, plan.layer(name))
    names = plan.names_after(lambda tree: place_captured(tree, {"resource": "kernel"}))
    assert names[placeholder] == "first/kernel"
