"""On a TensorFlow that lacks a private name, code runs unnamed and there is one warning."""

import json

import pytest
from support.helpers import needs_python
from support.processes import ROOT, python

from visualizable._tensorflow import private

# TensorFlow needs these names itself, so each is absent only while the package is imported.
SCRIPT = """
import contextlib, functools, importlib, json, sys, warnings
import tensorflow.compat.v1 as tf

@contextlib.contextmanager
def without(path):
    module, *attributes = path.split(":")
    module = "tensorflow.python." + module
    owner = importlib.import_module(module)
    if not attributes:
        sys.modules[module] = None
        yield
        sys.modules[module] = owner
        return
    owner = functools.reduce(getattr, attributes[:-1], owner)
    kept = vars(owner)[attributes[-1]]
    delattr(owner, attributes[-1])
    yield
    setattr(owner, attributes[-1], kept)

def attempt(absence):
    for name in [name for name in sys.modules if name.startswith("visualizable")]:
        del sys.modules[name]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with absence:
            from visualizable import VisualizableWarning, record, vclass, vfun

        @vfun
        def block(x):
            y = tf.abs(x)
            return y

        @vclass
        class Model:
            def __call__(self, x):
                z = block(x)
                return z

        with tf.Graph().as_default(), record():
            made = Model()(vfun(tf.make_template("t", block))(tf.ones([])))
    ours = [warning for warning in caught if warning.category is VisualizableWarning]
    print(json.dumps([made.op.name, [[str(w.message), w.filename] for w in ours]]))
"""


def deletable_paths():
    """Return each module, attribute and method in the table that has no alternative."""
    paths = [path for path in private.NEEDED if "|" not in path]
    members = {
        "framework.ops:Graph": "_create_op_internal _create_op_helper _name_stack",
        "client.session:BaseSession": "_extend_graph _make_callable_from_options",
    }
    paths = [path for path in paths if path != "framework.ops:Graph"]
    return paths + [f"{owner}:{name}" for owner in members for name in members[owner].split()]


def check(line, missing):
    name, warnings = json.loads(line)
    assert name == "Abs", missing
    ((message, file),) = warnings
    assert missing in message and file in ("<string>", "-c")


@pytest.mark.slow
def test_decorated_and_recorded_code_runs_unnamed():
    paths = deletable_paths()
    lines = python("-c", SCRIPT + f"for path in {paths}: attempt(without(path))").stdout
    assert len(lines.splitlines()) == len(paths)
    for path, line in zip(paths, lines.splitlines()):
        check(line, path.replace(":", "."))


@needs_python(3, 8)
def test_an_attribute_of_instances_was_renamed():
    renaming = """
for method in vars(tf.Graph).values():
    if hasattr(method, "__code__"):
        names = [name.replace("_names_in_use", "_taken") for name in method.__code__.co_names]
        method.__code__ = method.__code__.replace(co_names=tuple(names))
attempt(contextlib.nullcontext())
"""
    check(python("-c", SCRIPT + renaming).stdout, "Graph._names_in_use")


def test_a_stored_wrapper_and_the_run_command(tmp_path):
    (tmp_path / "script.py").write_text(
        "import pickle, sys, tensorflow.compat.v1 as tf\n"
        "function = pickle.load(open('function', 'rb'))\n"
        "with tf.Graph().as_default(): print(function(tf.ones([])).op.name)\n"
    )
    store = "import cloudpickle, visualizable as vz\n"
    store += "cloudpickle.dump(vz.vfun(lambda x: abs(x), scope='s'), open('function', 'wb'))"
    python("-c", store, cwd=tmp_path)
    driver = """
from tensorflow.python.ops import tensor_array_grad
del tensor_array_grad._GetGradSource
import sys, visualizable._commands.cli
sys.argv[1:] = ["run", "script.py"]
sys.exit(visualizable._commands.cli.main())
"""
    result = python("-c", driver, cwd=tmp_path)
    assert result.stdout.split() == ["Abs"]
    assert result.stderr.count("VisualizableWarning") == 1
    assert "_GetGradSource" in result.stderr and "built no graph" not in result.stderr


def test_checking_makes_no_graph():
    script = """
from tensorflow.python.framework import ops
before = ops.uid()
from visualizable import record, vfun
print(ops.uid() - before)
"""
    assert python("-c", script).stdout.split() == ["1"]


@pytest.mark.parametrize("folder", ["_source", "_naming", "_commands"])
def test_naming_reaches_private_modules_only_through_the_table(folder):
    files = list((ROOT / "visualizable" / folder).rglob("*.py"))
    assert files
    for file in files:
        assert "tensorflow.python" not in file.read_text(encoding="utf-8"), file
