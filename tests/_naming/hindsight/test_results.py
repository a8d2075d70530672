"""Hindsight names the op that a Python variable received, and gathers its helpers."""

from support.plans import Plan, call, expression

from visualizable._naming.core.tracking.callees import Role
from visualizable._naming.hindsight.renaming import rename
from visualizable._naming.hindsight.results import name_results


def test_helpers_go_under_the_result_unless_the_user_named_them():
    plan = Plan()  # y = tf.add(tf.abs(x), tf.exp(x, name="mine"))
    helper = expression(plan.main)
    named = expression(plan.main, is_named=True, beside=helper)
    result = expression(plan.main, "y", beside=helper)
    plan.op("Abs", plan.request("Abs", by=helper), helper)
    mine = plan.request("mine", by=named)
    plan.notes.chosen.add(mine)
    plan.op("mine", mine, named)
    plan.op("Add", plan.target(result), result)
    assert plan.names_after(name_results) == ["y/Abs", "mine", "y"]


def test_only_the_last_run_of_one_expression_is_the_result():
    plan = Plan()  # total = sum([x, x])
    first = expression(plan.main, "total")
    last = expression(plan.main, beside=first)
    last.site = first.site
    plan.op("add", plan.target(first), first, type="AddV2")
    plan.op("add_1", plan.target(last), last, type="AddV2")
    assert plan.names_after(name_results) == ["total/AddV2", "total"]


def test_the_op_that_was_received_replaces_the_planners_guess():
    plan = Plan()  # dropped = tf.nn.dropout(x)
    dropout = expression(plan.main, "dropped")
    scope = plan.target(dropout)
    plan.op("Identity", scope, dropout)
    plan.op("Mul", plan.request("Mul", scope), dropout)
    plan.receive(dropout, dropped="Mul")
    assert plan.names_after(name_results) == ["dropped/Identity", "dropped"]


def test_each_of_several_results_gets_its_own_name():
    plan = Plan()  # mean, variance = tf.nn.moments(x, [0])
    moments = expression(plan.main, "mean_variance")
    scope = plan.target(moments)
    for live in ("Sub", "Squeeze", "Squeeze_1"):
        plan.op(live, plan.request(live, scope), moments)
    plan.receive(moments, mean="Squeeze", variance="Squeeze_1")
    assert plan.names_after(name_results) == ["mean_variance/Sub", "mean", "variance"]


def test_the_innermost_statement_that_assigns_an_op_names_it():
    plan = Plan()
    outer = expression(plan.main, "outer", Role.TRACKED)
    inner = expression(call("f", outer), "inner")
    plan.op("Relu", plan.request("Relu", plan.layer("f")), inner)
    plan.receive(outer, outer="Relu")
    plan.receive(inner, inner="Relu")
    (op,), _ = rename(plan.ops, plan.notes)
    assert (op.name, op.variable, op.expression) == ("f/inner", "inner", inner)


def test_a_statement_does_not_name_an_op_that_it_only_passed_on():
    plan = Plan()  # same = passes_on(earlier)
    plan.op("Abs", plan.request("Abs"))
    passing = expression(plan.main, "same")
    plan.op("Assert", plan.request("Assert"), passing)
    plan.receive(passing, same="Abs")
    assert plan.names_after(name_results) == ["Abs", "Assert"]


def test_an_op_of_another_graph_is_not_taken_for_its_namesake():
    plan, other = Plan(), Plan()
    assigning = expression(plan.main, "y")
    plan.op("Abs", plan.request("Abs"), assigning)
    other.receive(assigning, y="Abs")
    assert plan.names_after(name_results) == ["Abs"]
