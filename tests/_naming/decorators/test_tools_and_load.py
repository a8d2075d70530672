"""Other tools, other threads, and what is left afterwards."""

import gc
import io
import json
import pdb
import pickle
import sys
import threading
import weakref

import cloudpickle
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import HEADER, name, names, op_names
from support.processes import cold_python, python

import visualizable as vz
from visualizable import vfun
from visualizable._naming.core import planner


@vfun
def stored(x):
    y = tf.abs(x)
    return y


def test_pickle(x):
    assert pickle.loads(pickle.dumps(stored)) is stored


def test_cloudpickle_to_another_process(tmp_path):
    @vfun(scope="sent")
    def local(x):
        y = abs(x)
        return y

    (tmp_path / "function").write_bytes(cloudpickle.dumps(local))
    script = (
        "import pickle, tensorflow.compat.v1 as tf\n"
        "f = pickle.load(open('function', 'rb'))\n"
        "with tf.Graph().as_default(): print(f(tf.ones([])).op.name)"
    )
    assert python("-c", script, cwd=tmp_path).stdout.split() == ["sent/y"]


def test_pdb_steps_through(x):
    @vfun
    def f():
        debugger.set_trace()
        y = tf.abs(x)
        z = tf.abs(y)
        return z

    shown = io.StringIO()
    commands = io.StringIO("next\nnext\np y.op.name\ncontinue\n")
    debugger = pdb.Pdb(stdin=commands, stdout=shown, nosigint=True, readrc=False)
    tracer = sys.gettrace()
    try:
        assert name(f()) == "f/z"
    finally:
        sys.settrace(tracer)
    assert "-> z = tf.abs(y)" in shown.getvalue() and "'f/y'" in shown.getvalue()


def test_coverage_reports_the_same_lines(tmp_path):
    (tmp_path / "model.py").write_text(
        HEADER + "def f(x):\n    y = tf.abs(x)\n    if y is None:\n        y = 0\n    return y\n"
    )
    script = """
import coverage, json, model, tensorflow.compat.v1 as tf
for function in (model.f, model.vfun(model.f)):
    measure = coverage.Coverage(data_file=None, include=["model.py"])
    with tf.Graph().as_default():
        measure.start()
        function(tf.ones([]))
        measure.stop()
    data = measure.get_data()
    print(json.dumps([sorted(data.lines(file)) for file in data.measured_files()]))
"""
    printed = python("-c", script, cwd=tmp_path).stdout.splitlines()
    assert [json.loads(line) for line in printed] == [[[4, 5, 7]]] * 2


def test_threads_build_separate_graphs():
    together = threading.Barrier(4)
    results = {}

    def build(index):
        @vfun(scope=f"thread{index}")
        def f(x):
            for _ in range(20):
                together.wait(60)
                x = tf.abs(x)

        with tf.Graph().as_default() as graph:
            f(tf.ones([]))
        results[index] = op_names(graph)[1:]

    threads = [threading.Thread(target=build, args=(index,)) for index in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    suffixes = [""] + [f"_{n}" for n in range(1, 20)]
    assert results == {i: [f"thread{i}/x{suffix}" for suffix in suffixes] for i in range(4)}


def test_nested_graphs(x):
    @vfun
    def f():
        a = tf.abs(x)
        with tf.Graph().as_default():
            b = stored(tf.ones([]))
        c = tf.abs(x)
        return a, b, c

    assert names(f()) == ["f/a", "f/stored/y", "f/c"]


def test_a_tensor_from_a_graph_that_is_not_the_default():
    with tf.Graph().as_default():
        x = tf.ones([])
    with tf.Graph().as_default():
        assert name(stored(x)) == "stored/y"


def test_the_default_graph_is_reset():
    script = """
tf.disable_eager_execution()
@vfun
def f(reset):
    if reset:
        tf.reset_default_graph()
    y = tf.constant(1.0)
    print(y.op.name)
f(False); f(False); tf.reset_default_graph(); f(False); f(True)
"""
    assert python("-c", HEADER + script).stdout.split() == ["f/y", "f_1/y", "f/y", "f/y"]


def test_nothing_is_kept_alive():
    class Local:
        pass

    @vfun
    def f(argument):
        local = Local()
        y = stored(tf.ones([]))
        return weakref.ref(local), weakref.ref(argument)

    gc.disable()  # locals must go at once, as they do in plain code
    try:
        with tf.Graph().as_default() as graph:
            assert [reference() for reference in f(Local())] == [None, None]
    finally:
        gc.enable()
    reference = weakref.ref(graph)
    del graph
    gc.collect()
    assert reference() is None


def test_a_graph_that_no_decorated_code_touches_has_no_hook(x):
    stored(x)
    with tf.Graph().as_default() as other:
        tf.abs(tf.ones([]))
    assert other.unique_name.__func__ is tf.Graph.unique_name
    assert other.name_scope.__func__ is tf.Graph.name_scope


def test_a_fault_in_naming_warns_once_at_the_users_line(x, monkeypatch):
    @vfun
    def f():
        y = tf.abs(x)
        return tf.abs(y)

    monkeypatch.setattr(planner.Planner, "place", None)
    with pytest.warns(vz.VisualizableWarning, match="keep TensorFlow's names") as caught:
        assert name(f()) == "Abs_1"
    ours = [one for one in caught if one.category is vz.VisualizableWarning]
    line = f.__wrapped__.__code__.co_firstlineno + 2
    assert [(one.filename, one.lineno) for one in ours] == [(__file__, line)]


def test_importing_is_light_and_says_how_to_get_tensorflow():
    script = (
        "import sys, tensorflow.compat.v1; before = set(sys.modules); import visualizable; visualizable.vfun\n"
        "print({name.split('.')[0] for name in set(sys.modules) - before} & {'rich', 'tensorboard'})"
    )
    assert python("-c", script).stdout.strip() == "set()"
    without = cold_python("-S", "-c", "from visualizable import vfun", check=False)
    assert "pip install tensorflow" in without.stderr
