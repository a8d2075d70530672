"""What each release pickled still loads. `make.py`, beside the samples, shows what they hold."""

import asyncio
import inspect
import io
import pickle
import sys

import cloudpickle
import pytest
from support.helpers import name, names
from support.processes import ROOT, python

import visualizable as vz
from visualizable import _moved

FIRST = ROOT / "tests" / "samples" / "pickles-0.1.0"
LATER = sorted(path.parent for path in (FIRST.parent / "pickles").glob("*/objects.pickle"))
later_releases = pytest.mark.parametrize("release", LATER, ids=lambda path: path.name)
all_releases = pytest.mark.parametrize("release", [FIRST, *LATER], ids=lambda path: path.name)


def code_sample(release):
    """cloudpickle stores bytecode, which only the same Python can run."""
    sample = release / f"python-{sys.version_info[0]}.{sys.version_info[1]}.pickle"
    if not sample.exists():
        pytest.skip("there is no sample for this Python")
    return sample


def objects_of(release):
    return pickle.loads((release / "objects.pickle").read_bytes())


def check_names(x, function, generator, policy_class):
    policy = policy_class(x)
    assert name(function(x)) == "sent/y"
    assert names(generator(x)) == ["generator/step", "generator/step_1"]
    assert names([policy.hidden, policy.act()]) == ["Policy/hidden", "Policy/act/action"]


@all_releases
def test_decorated_code_names_ops_as_before(release, x):
    check_names(x, *pickle.loads(code_sample(release).read_bytes()))


@later_releases
def test_decorated_coroutines_name_ops_as_before(release, x):
    policy = pickle.loads(code_sample(release).read_bytes())[2](x)

    async def run():
        return [await policy.wait(), *[item async for item in policy.stream()]]

    assert names(asyncio.run(run())) == ["Policy/wait/waited", "Policy/stream/item"]


@all_releases
def test_a_process_that_has_not_imported_the_package(release):
    script = f"""
import pickle, tensorflow.compat.v1 as tf
function = pickle.load(open({str(code_sample(release))!r}, "rb"))[0]
pickle.load(open({str(release / "objects.pickle")!r}, "rb"))
with tf.Graph().as_default(): print(function(tf.ones([])).op.name)
"""
    assert python("-c", script).stdout.split() == ["sent/y"]


def test_public_names_and_results_of_the_first_release():
    public, (a_pass, fusion, step, row, origin) = objects_of(FIRST)
    assert "vfun" in public and public == {key: getattr(vz, key) for key in public}
    assert a_pass.changes[0].sources == fusion.sources == ("a", "b")
    assert step.time == 0.5
    assert (row.variables[0].shape, row.state["trainable"].bytes) == ("float32[2,3]", 24)
    assert isinstance(origin, vz.Origin) and origin.line == 1


def check_results(stored):
    summary, bad_value, profile = stored["summary"], stored["bad_value"], stored["profile"]
    assert "layer … layer_2 ×3" in str(summary) and '"params": 36' in summary.to_json()
    row = summary.rows[1]
    assert (row.variables[0].shape, row.state["Param"].bytes) == ("float32[3,3]", 36)
    assert stored["pass"].changes[0].sources and "layer/MatMul" in stored["fusion"].sources
    assert (stored["step"].type, stored["step"].bytes) == ("Log", 24)
    assert str(bad_value).startswith("NaN: ") and bad_value.origin.stack[-1].function == "model"
    assert "Time by line" in str(profile) and isinstance(profile.steps[0], vz.Step)
    assert stored["difference"].details == ("type: Relu → Tanh",)
    errors = [(type(error), error.args) for error in stored["errors"]]
    assert errors == [(vz.VisualizableError, ("a",)), (vz.VisualizableWarning, ("b",))]
    assert stored["decorator"].func is vz.vfun


@later_releases
def test_public_names_and_results(release):
    stored = objects_of(release)
    public = stored["public"]
    assert "watch" in public and public == {key: getattr(vz, key) for key in public}
    check_results(stored)


def test_the_old_modules_have_nothing_else():
    with pytest.raises(AttributeError, match="Facts"):
        pickle.loads(b"cvisualizable._view.facts\nFacts\n.")
    with pytest.raises(ImportError):
        __import__("visualizable._view.loading")


def our_modules_in(stored):
    """Load a pickle, and return its content with the modules of ours that it names."""
    modules = set()

    class Listing(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    content = Listing(io.BytesIO(stored)).load()
    return content, {module for module in modules if module.startswith("visualizable")}


def test_new_decorated_code_names_only_the_package(x):
    script = (FIRST.parent / "pickles" / "make.py").read_text().partition("def layer(")[0]
    made = {"__name__": "__main__"}
    exec(script, made)
    stored = cloudpickle.dumps([made[key] for key in ("function", "generator", "Policy")])
    code, modules = our_modules_in(stored)
    assert modules == {"visualizable"}
    check_names(x, *code)


@pytest.mark.parametrize("dumps", [pickle.dumps, cloudpickle.dumps])
def test_new_results_and_public_functions_name_only_the_package(dumps):
    results = objects_of(LATER[0])
    results["public"] = [one for one in results["public"].values() if not inspect.isclass(one)]
    loaded, modules = our_modules_in(dumps(results))
    assert modules == {"visualizable"} and loaded["public"] == results["public"]
    check_results(loaded)


@pytest.mark.parametrize("key", vz.__all__)
def test_a_public_name_keeps_its_source(key):
    assert f" {key}" in inspect.getsource(getattr(vz, key))


@pytest.mark.parametrize("key", _moved.PRIVATE_NAMES)
def test_each_private_name_has_its_home(key):
    assert callable(getattr(vz, key))
