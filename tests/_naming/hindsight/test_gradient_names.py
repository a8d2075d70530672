"""Hindsight names gradients and updates after the ops that they serve."""

import pytest
from support.plans import Plan, expression

from visualizable._naming.hindsight.gradient_names import find_derived_names, forward_ops


@pytest.fixture
def plan():
    """Start with one forward op, `Mul`, which becomes `f/y`."""
    plan = Plan()
    plan.op("Mul", plan.target(expression(plan.main, "y"), plan.layer("f")))
    return plan


def forward(plan):
    tree = plan.tree()
    find_derived_names(tree)
    return forward_ops(tree)


@pytest.mark.parametrize(
    "asked, expected, forward_op",
    [
        ("Mul_grad", "f/y_grad/Neg", 0),
        ("update_Mul", "update_f/y/Neg", None),
        ("clip_grad", "clip_grad/Neg", None),
    ],
)
def test_a_derived_scope_follows_its_ops_new_name(plan, asked, expected, forward_op):
    plan.op("Neg", plan.request("Neg", plan.request(asked)))
    assert plan.names_after(find_derived_names) == ["f/y", expected]
    assert forward(plan) == [None, forward_op]


def test_a_name_that_the_user_chose_is_no_gradient(plan):
    scope = plan.request("Mul_grad")
    plan.notes.chosen.add(scope)
    plan.op("Mul_grad", scope)
    assert plan.names_after(find_derived_names) == ["f/y", "Mul_grad"]
    assert forward(plan) == [None, None]


@pytest.mark.parametrize("has_expression", [True, False])
def test_a_sum_of_gradients_joins_the_gradient_that_it_feeds(plan, has_expression):
    gradients = plan.request("gradients")
    total = plan.op("gradients/AddN", plan.request("AddN", gradients), type="AddN")
    if not has_expression:  # The code that asked for the gradients was not included.
        plan.notes.ops["gradients/AddN"] = plan.notes.ops["gradients/AddN"]._replace(
            expression=None
        )
    plan.op("Neg", plan.request("Neg", plan.request("Mul_grad", gradients)), inputs=[total])
    assert plan.names_after(find_derived_names)[total] == "gradients/f/y_grad/AddN"
    assert forward(plan) == [None, 0, 0]


@pytest.mark.parametrize(
    "name, expected",
    [
        ("gradients/fc/MatMul_grad/Neg", 0),
        ("train/gradients_1/fc/MatMul_grad_2/Neg", 0),
        ("gradients/fc/Add_grad/Neg", None),
        ("fc/MatMul_grad/Neg", None),
    ],
)
def test_without_a_record_the_spelling_tells_the_forward_op(name, expected):
    plan = Plan()
    plan.op("fc/MatMul")
    plan.op(name)
    assert forward(plan) == [None, expected]
