"""What version 0.1.0 pickled still loads. `make.py`, beside the samples, shows what they hold."""

import pickle
import sys

import pytest
from support.helpers import name, names
from support.processes import ROOT, python

import visualizable as vz

SAMPLES = ROOT / "tests" / "samples" / "pickles-0.1.0"
# cloudpickle stores bytecode, which only the same Python can run.
CODE = SAMPLES / f"python-{sys.version_info[0]}.{sys.version_info[1]}.pickle"
needs_sample = pytest.mark.skipif(not CODE.exists(), reason="there is no sample for this Python")


@needs_sample
def test_decorated_code_names_ops_as_before(x):
    function, generator, policy_class = pickle.loads(CODE.read_bytes())
    policy = policy_class(x)
    assert name(function(x)) == "sent/y"
    assert names(generator(x)) == ["generator/step", "generator/step_1"]
    assert names([policy.hidden, policy.act()]) == ["Policy/hidden", "Policy/act/action"]


@needs_sample
def test_a_process_that_has_not_imported_the_package():
    script = f"""
import pickle, tensorflow.compat.v1 as tf
function = pickle.load(open({str(CODE)!r}, "rb"))[0]
with tf.Graph().as_default(): print(function(tf.ones([])).op.name)
"""
    assert python("-c", script).stdout.split() == ["sent/y"]


def test_public_names_and_results():
    public, (a_pass, fusion, step, row, origin) = pickle.loads(
        (SAMPLES / "objects.pickle").read_bytes()
    )
    assert "vfun" in public and public == {key: getattr(vz, key) for key in public}
    assert a_pass.changes[0].sources == fusion.sources == ("a", "b")
    assert step.time == 0.5
    assert (row.variables[0].shape, row.state["trainable"].bytes) == ("float32[2,3]", 24)
    assert isinstance(origin, vz.Origin) and origin.line == 1
