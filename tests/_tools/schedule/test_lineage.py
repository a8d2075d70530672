"""These tests give the lineage rules small stages that are written by hand, with no session."""

import pytest
import tensorflow.compat.v1 as tf

import visualizable as vz
from visualizable._graph.analysis.analysis import analysis_of
from visualizable._graph.execution.program_names import ProgramNames
from visualizable._tensorflow.formats.grappler_dumps import DumpReader
from visualizable._tools.schedule.lineage import Change, Lineage


class Stages:
    """Each stage is written as nodes like "y = Add x x ^after". The first is the user's graph."""

    def __init__(self, text, fed=("x",)):
        self.reader, start = DumpReader(), self.graph_def(text)
        with tf.Graph().as_default() as graph:
            for node in start.node:  # The rules ask the view only for its ops' names and order.
                tf.no_op(name=node.name)
        self.program = analysis_of(vz.view(graph)).program
        self.names = ProgramNames(self.program, live=False)
        self.lineage = Lineage(self.names, self.stage(text), [start.node[-1].name], fed)

    def graph_def(self, text):
        graph_def = tf.GraphDef()
        for line in text.split(";"):
            name, _, op_type, *inputs = line.split()
            graph_def.node.add(name=name, op=op_type, input=inputs)
        return graph_def

    def stage(self, text):
        return self.reader.binary([self.graph_def(text).SerializeToString()])

    def then(self, text, is_remapping=False):
        return self.lineage.advance(self.stage(text), is_remapping)


X = "x = Placeholder; "
LAYER = X + "w = Const; product = MatMul x w; shifted = BiasAdd product w; active = Relu shifted"


def test_a_pass_that_changes_nothing_has_no_changes():
    assert Stages(LAYER).then(LAYER) == []


def test_a_fusion_has_the_ops_that_it_absorbed_but_not_their_constants():
    stages, sources = Stages(LAYER), ("product", "shifted", "active")
    changes = stages.then(X + "w = Const; active = _FusedMatMul x w w")
    assert changes == [Change("fused", sources, ("active",), "_FusedMatMul")]
    assert stages.lineage.fused == {"active"} and stages.lineage.sources_of("active") == sources


@pytest.mark.parametrize("is_remapping, kind", [(True, "fused"), (False, "rewritten")])
def test_an_ordinary_op_is_a_fusion_only_when_the_remapper_makes_it(is_remapping, kind):
    stages = Stages(X + "gate = Sigmoid x; y = Mul x gate")
    changes = stages.then(X + "y = Swish x", is_remapping)
    assert changes == [Change(kind, ("gate", "y"), ("y",), "Swish")]


def test_a_folded_op_has_the_constants_that_went_into_it():
    stages = Stages(X + "two = Const; three = Const; six = Mul two three; y = Mul x six")
    changes = stages.then(X + "six = Const; y = Mul x six")
    assert changes == [Change("folded", ("two", "three", "six"), ("six",), "Const")]


def test_twins_are_merged_and_so_are_their_inputs():
    stages = Stages(X + "a = Abs x; b = Abs x; c = Exp a; d = Exp b; y = Add c d")
    assert stages.then(X + "a = Abs x; c = Exp a; y = Add c c") == [
        Change("merged", ("a", "b"), ("a",), "Abs"),
        Change("merged", ("c", "d"), ("c",), "Exp"),
    ]


def test_a_rewrite_hands_its_sources_to_the_nodes_that_it_adds():
    stages = Stages(X + "root = Sqrt x; ratio = RealDiv x root; y = Exp ratio")
    changes = stages.then(X + "helper = Rsqrt x; new = Mul x helper; y = Exp new")
    assert changes == [Change("rewritten", ("root", "ratio"), ("helper", "new"), "Mul")]
    assert stages.lineage.sources_of("helper") == ("root", "ratio")
    assert stages.lineage.stands_for["new"] == "ratio"


def test_sources_add_up_over_the_passes():
    stages = Stages(X + "a = Neg x; b = Abs a; y = Exp b")
    stages.then(X + "b = Abs x; y = Exp b")
    assert stages.lineage.sources_of("b") == ("b",)
    stages.then(X + "c = Square x; y = Exp c")
    (change,) = stages.then(X + "y = _UnaryOpsComposition x")
    assert (change.kind, change.sources) == ("fused", ("b", "y"))


def test_an_op_that_is_bypassed_is_removed_and_not_merged():
    stages = Stages(X + "a = Identity x; b = Identity a; y = Exp b")
    assert stages.then(X + "a = Identity x; y = Exp a") == [Change("removed", ("b",), ())]


def test_an_op_that_becomes_a_no_op_is_removed():
    stages = Stages(X + "a = Abs x; y = Exp x ^a")
    assert stages.then(X + "a = NoOp ^x; y = Exp x ^a") == [Change("removed", ("a",), ())]


def test_the_pass_that_takes_the_last_use_is_blamed_and_not_the_one_that_clears_up():
    stages = Stages(X + "zero = Const; a = Mul x zero; y = Add x a")
    left_over = X + "zero = Const; a = Mul x zero; y = Identity x ^a"
    assert stages.then(left_over) == [Change("rewritten", ("a", "y"), ("y",), "Identity")]
    assert "a" in stages.lineage.reachable() and "a" not in stages.lineage.alive
    assert stages.then(left_over) == []
    assert stages.then(X + "y = Identity x") == []


def test_an_op_with_an_effect_stays_when_only_a_control_edge_needs_it():
    stages = Stages(X + "v = VariableV2; write = Assign v x; y = Add x write")
    changes = stages.then(X + "v = VariableV2; write = Assign v x; y = Identity x ^write")
    assert changes == [Change("rewritten", ("y",), ("y",), "Identity")]
    assert "write" in stages.lineage.alive


def test_what_lies_before_a_fed_node_is_not_needed():
    stages = Stages(X + "a = Abs x; y = Exp a", fed=("a",))
    assert set(stages.lineage.alive) == {"a", "y"}


def test_what_lowering_adds_serves_the_call_and_goes_without_a_word():
    stages = Stages(X + "call = PartitionedCall x; y = Exp call")
    assert stages.names.served_by("Func/call/input/_0").name == "call"
    assert stages.names.served_by("elsewhere/_0") is None
    stages.then(X + "Func/call/input/_0 = Identity x; call = Abs Func/call/input/_0; y = Exp call")
    assert stages.lineage.sources_of("Func/call/input/_0") == ("call",)
    assert stages.then(X + "call = Abs x; y = Exp call") == []
