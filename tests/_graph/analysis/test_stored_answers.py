"""The analysis of a stored log. These tests import no TensorFlow, and also run without it."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.analysis.costs.one_example import OPEN_BATCH
from visualizable._graph.analysis.purpose import purpose_of
from visualizable._graph.analysis.structure import likeness
from visualizable._graph.view.log import reader
from visualizable._tensorflow import installation
from visualizable._tensorflow.protos import nodes, op_defs
from visualizable._tensorflow.protos.settings import settings

SAMPLES = Path(__file__).resolve().parents[2] / "samples" / "format-1-shapes"
VERSIONS = ("tensorflow-1.15", "tensorflow-2.22")


def analysis_of(version):
    return Analysis(reader.read(str(SAMPLES / version)))


@pytest.fixture(params=VERSIONS)
def analysis(request):
    return analysis_of(request.param)


def ops_of_type(ops, kind):
    return sorted((op for op in ops if op.type == kind), key=lambda op: op.position)


def test_the_phases(analysis):
    roles = analysis.roles
    assert roles.trains and purpose_of(analysis.contents) == "training"
    assert len(ops_of_type(roles.forward, "MatMul")) == 2
    assert len(ops_of_type(roles.gradients, "MatMul")) == 4
    assert len(ops_of_type(roles.updates, "ApplyGradientDescent")) == 2
    assert len(ops_of_type(roles.housekeeping, "Assign")) == 2
    assert [op.type for op, _ in roles.results] == ["Sum"]


def test_the_weights(analysis):
    assert [(placed.kind, placed.size) for placed in analysis.variables] == [
        ("Param", (16, 64))
    ] * 2
    assert analysis.tree.root.params == 32
    assert {updated.weight for updated in analysis.updated.values()} == analysis.roles.variables


def test_the_trips_of_a_loop(analysis):
    (tanh,) = ops_of_type(analysis.program.ops, "Tanh")
    (loop,) = analysis.control.regions[tanh]
    assert analysis.control.trips(loop.key) == 3


def test_an_open_batch_is_counted_on_the_stored_shapes(analysis):
    stored = dict(analysis.contents.shape_answers)
    outer, inner = (analysis.flops.costs[op] for op in ops_of_type(analysis.needed, "MatMul"))
    assert (outer.flops, inner.flops) == (6 * 2 * 4 * 4, 3 * 6 * 2 * 4 * 4)  # six rows an example
    assert outer.unknown == inner.unknown == {OPEN_BATCH}
    assert outer in analysis.spare_flops.costs.values()  # the gradient of the first kernel
    assert analysis.contents.shape_answers == stored


def test_the_structure(analysis):
    assert analysis.title == "model"
    assert "model" in [layer.box.type for layer in analysis.layers.walk()]
    assert set(analysis.labels.values()) >= {"input", "variable", "op", "gradient", "update"}


def test_a_default_that_one_version_adds_is_no_change():
    old, new = (ops_of_type(analysis_of(version).needed, "MatMul")[0] for version in VERSIONS)
    assert set(new.proto.attr) - set(old.proto.attr) == {"grad_a", "grad_b"}
    if "grad_a" not in [attr.name for attr in op_defs.definition("MatMul").attr]:
        assert installation.is_imported()  # Then it alone says what the defaults are.
        pytest.skip("this TensorFlow is older than the second log")
    assert settings(old.proto) == settings(new.proto)


def test_a_type_that_one_log_lacks_is_looked_up_again_after_the_next(monkeypatch):
    arguments = []
    monkeypatch.setattr(nodes, "input_arguments", lambda op_type: arguments)
    assert likeness._seed_inputs("StatelessNovelty") == []
    arguments.append(SimpleNamespace(name="seed"))
    reader.read(str(SAMPLES / VERSIONS[0]))
    assert likeness._seed_inputs("StatelessNovelty") == [0]
