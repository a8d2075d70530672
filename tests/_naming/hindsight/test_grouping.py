"""Hindsight groups the children of a crowded scope, by loop turn or else in ranges."""

from collections import defaultdict

import pytest
from support.plans import Plan, expression

from visualizable._naming.core.tracking.calls import Iteration
from visualizable._naming.hindsight.grouping import MOST_CHILDREN, group_iterations, limit_children


def turn(label, variable=None):
    return Iteration(None, 0, label, variable, (), hash(label))


def add_turn(plan, parent, *turns):
    for name in ("a", "b"):
        by = expression(plan.main, turns=turns)
        plan.op(f"op{len(plan.ops)}", plan.request(name, parent), by)


@pytest.mark.parametrize("count, expected", [(30, "f/b_29"), (31, "f/i_30/b")])
def test_iterations_get_scopes_only_where_they_crowd(count, expected):
    plan = Plan()
    scope = plan.layer("f")
    for number in range(count):
        add_turn(plan, scope, turn(f"i_{number}"))
    assert plan.names_after(group_iterations)[-1] == expected


def test_a_loop_around_the_whole_scope_adds_no_level():
    plan = Plan()
    scope = plan.layer("f")
    for number in range(40):
        add_turn(plan, scope, turn("epoch_0"), turn(f"i_{number}"))
    assert plan.names_after(group_iterations)[-1] == "f/i_39/b"


def test_a_turn_that_makes_one_layer_needs_no_scope():
    plan = Plan()
    for number in range(70):
        by = expression(plan.main, turns=(turn(f"i_{number}"),))
        plan.op(f"op{number}", plan.request("y", plan.layer("block")), by)
    assert plan.names_after(group_iterations)[-1] == "block_69/y"


def test_a_turn_over_a_variable_is_named_after_it():
    plan = Plan()
    update = plan.layer("update")
    plan.variable("w", plan.layer("net"))
    for number in range(40):
        add_turn(plan, update, turn(f"i_{number}", None if number else (id(plan), "w")))
    assert plan.names_after(group_iterations)[1:4] == [
        *("update/net/w/a", "update/net/w/b", "update/i_1/a")
    ]


def test_a_scope_that_is_just_full_stays():
    assert limit_children([f"f/y_{number}" for number in range(MOST_CHILDREN)]) == {}


def test_a_series_moves_into_ranges_with_all_that_is_inside():
    moved = limit_children(["f/head", *(f"f/block_{number}/y" for number in range(100))])
    assert moved["f/block_49/y"] == "f/block_0-49/block_49/y"
    assert moved["f/block_50"] == "f/block_50-99/block_50"
    assert "f/head" not in moved


def test_a_range_does_not_take_a_childs_name():
    moved = limit_children(["Y_0-49", *(f"y_{number}" for number in range(100))])
    assert moved["y_0"] == "y_0-49_/y_0"


def test_the_child_that_holds_most_of_a_scope_stays_out_of_its_ranges():
    loose = [f"gradients/op{number}x" for number in range(70)]
    model = [f"gradients/model/layer_{number // 9}/y_{number}" for number in range(90)]
    moved = limit_children([*loose[:40], *model, *loose[40:]])
    assert set(moved) == set(loose)


def test_unrelated_names_are_split_until_no_scope_is_crowded():
    names = [f"op{number}x" for number in range(4000)]
    moved, children = limit_children(names), defaultdict(set)
    for name in names:
        parts = moved[name].split("/")
        assert parts[-1] == name
        for depth, part in enumerate(parts):
            children[tuple(parts[:depth])].add(part)
    assert max(map(len, children.values())) <= MOST_CHILDREN
