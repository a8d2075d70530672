"""The planner's rules are called directly here, on requests that are written by hand."""

import pytest
from support.plans import call, expression

from visualizable._naming.core.open_scopes import OpenScope, State
from visualizable._naming.core.planner import Planner
from visualizable._naming.core.scopes import NameTable, fixed
from visualizable._naming.core.tracking.callees import Role
from visualizable._naming.core.tracking.instances import Instance


class Graph:
    """Plans and numbers requests as the live names do."""

    def __init__(self):
        self.planner, self.table = Planner(), NameTable({})
        self.root = OpenScope("", fixed(""), None)

    def open(self, name, by, outer=None):
        outer = outer or self.root
        original = f"{outer.original}/{name}".lstrip("/")
        return OpenScope(original, self.planner.place(name, original, outer, by, ()), by)

    def op(self, name, by, outer=None):
        by.call.note_op()
        return self.table.path(self.open(name, by, outer).scope)


class Cell:
    pass


@pytest.fixture
def graph():
    return Graph()


def called_by(caller, name, **facts):
    return call(name, expression(caller, role=Role.TRACKED), **facts)


@pytest.mark.parametrize(
    "facts, expected",
    [
        (dict(target="y"), "f/y"),
        (dict(target="_σ"), "f/sigma"),
        (dict(), "f/Abs"),
        (dict(target="y", is_named=True), "f/Abs"),
        (dict(target="y", role=Role.OTHER), "f/y/Abs"),
        (dict(target="y", role=Role.OTHER, is_named=True), "f/Abs"),
        (dict(target="y", role=Role.CONTEXT), "f/Abs"),
        (dict(target="y", chosen_later=True), "f/y_1"),
    ],
)
def test_the_target_and_the_callee_decide_an_ops_name(graph, facts, expected):
    assert graph.op("Abs", expression(call("f"), **facts)) == expected


def test_each_call_has_a_scope_and_each_assignment_a_number(graph):
    model = call("model")
    first, second = called_by(model, "block"), called_by(model, "block")
    names = [graph.op("Abs", expression(block, "y")) for block in (first, first, second)]
    assert names == ["model/block/y", "model/block/y_1", "model/block_1/y"]


def test_a_lambda_has_no_scope(graph):
    assert graph.op("Abs", expression(called_by(call("f"), None), "y")) == "f/y"


def test_recursion_nests_but_a_namesake_does_not(graph):
    assert graph.op("Abs", expression(called_by(call("f"), "f"))) == "f/f/Abs"
    assert graph.op("Abs", expression(called_by(call("g"), "g", identity=0))) == "g/Abs"


def test_calls_may_be_deeper_than_pythons_recursion_limit(graph):
    innermost = call("f")
    for _ in range(3000):
        innermost = called_by(innermost, None)
    assert graph.op("Abs", expression(innermost, "y")) == "f/y"


def test_an_ops_inputs_go_inside_its_scope(graph):
    adding = expression(call("f"), "total")
    assert graph.op("y", adding, graph.open("add", adding)) == "f/total/y"


def test_a_scope_around_all_the_work_stands_in_for_the_functions_own(graph):
    whole, partial = call("f"), call("g")
    entering = dict(role=Role.CONTEXT, enters_context=True)
    own = graph.open("h0", expression(whole, ends_the_work=True, **entering))
    assert graph.op("Abs", expression(whole, "y"), own) == "h0/y"
    inner = graph.open("h1", expression(partial, **entering))
    assert graph.op("Abs", expression(partial, "y"), inner) == "g/h1/y"


def test_a_numbered_scope_goes_beside_the_function_of_that_name(graph):
    layer = call("layer")
    opened = graph.open("layer_1", expression(layer, role=Role.CONTEXT))
    assert graph.op("Abs", expression(layer, "y"), opened) == "layer_1/y"


def test_the_methods_of_one_instance_share_its_scope(graph):
    owner = dict(instance=Instance(Cell()), instance_name="first")
    calls = [
        call("call", is_direct=True, **owner),
        call("loss", **owner),
        call("loss", instance=Instance(Cell())),
    ]
    names = [graph.op("Abs", expression(method, "y")) for method in calls]
    assert names == ["first/y", "first/loss/y", "Cell/loss/y"]


def test_a_layer_that_reopens_its_path_gets_one_scope_in_each_caller(graph):
    def reopened(within):
        using = expression(within, role=Role.OTHER)
        return graph.table.path(graph.planner.relocate("dense", graph.root, using, ()))

    encode, decode = call("encode"), call("decode")
    assert list(map(reopened, [encode, encode, decode])) == ["encode/dense"] * 2 + ["decode/dense"]


@pytest.mark.parametrize(
    "outer, scope, op",
    [
        (State.FREE, State.FREE, State.OP),
        (State.OP, State.FREE, State.OP),
        (State.VARIABLE, State.FREE, State.OP),
        (State.SEALED, State.SEALED, State.SEALED_OP),
        (State.SEALED_OP, State.SEALED, State.SEALED_OP),
        (State.KEPT_VARIABLE, State.SEALED, State.SEALED_OP),
    ],
)
def test_only_sealing_is_inherited(outer, scope, op):
    assert (outer.inherited(), outer.inherited(by_op=True)) == (scope, op)


def test_only_a_rigid_scope_holds_the_paths_inside_it():
    holders = {state for state in State if OpenScope("w", fixed("w"), None, state).holds("w/read")}
    assert holders == {State.OP, State.SEALED_OP, State.KEPT_VARIABLE}
    assert not OpenScope("w", fixed("w"), None, State.OP).holds("w_1/read")
