"""A record follows the right code, and leaves the running program as it was."""

import gc
import threading
import weakref

import pytest
import tensorflow.compat.v1 as tf
from support.helpers import load, op_names
from support.recorded import all_names, viewed

import visualizable as vz
from visualizable._naming.record.record import notes_of


def test_every_function_is_a_scope_and_the_block_is_the_top_level(x):
    def inner(x):
        y = tf.abs(x)
        return y

    def outer(x):
        return inner(x)

    with vz.record():
        top = tf.exp(x)
        deep = outer(x)
    view = vz.view(x.graph)
    assert all_names(view) == ["input", "top", "outer/inner/y"]
    assert op_names() == ["input", "Exp", "Abs"]
    assert [view.name_of(top), view.name_of(deep.op)] == ["top:0", "outer/inner/y"]


def test_include(tmp_path):
    module = load(tmp_path, "def inner(x):\n    y = tf.abs(x)\n    return y")

    def outer(x):
        return module.inner(x)

    assert viewed(outer)[1] == ["outer/inner/y"]
    for include in (module, module.__name__, module.__file__, tmp_path):
        assert viewed(outer, include)[1] == ["inner/y"]
    with pytest.raises(vz.VisualizableError, match="no_such_module: cannot include"):
        vz.record("no_such_module")
    with pytest.raises(TypeError, match="with record"):
        vz.record(outer)


def test_graphs_of_other_threads_and_a_view_taken_midway():
    def work():
        with tf.Graph().as_default() as graph:
            y = tf.layers.flatten(tf.ones([1, 2, 2]))
            graphs.append(graph)

    graphs = []
    with vz.record():
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
        assert all_names(vz.view(graphs[0]))[-1] == "work/y"
    assert vz.view(graphs[0]).graph_def == vz.view(graphs[0]).graph_def


def test_a_functions_own_locals_are_left_alone():
    def f(x, size=3):
        settings = locals()
        y = tf.abs(x)
        z = tf.abs(y)
        seen.extend(settings)
        return z

    seen = []
    assert viewed(f)[1] == ["f/z"]
    assert sorted(seen) == ["seen", "size", "x"]


def test_a_record_leaves_nothing_behind():
    class Local:
        pass

    def f():
        local = Local()
        y = tf.ones([])
        return weakref.ref(local)

    with tf.Graph().as_default() as graph:
        with pytest.raises(KeyError), vz.record():
            local = f()
            raise KeyError
        assert graph.name_scope.__func__ is tf.Graph.name_scope
    assert local() is None
    view, reference = vz.view(graph), weakref.ref(graph)
    del graph
    gc.collect()
    assert reference() is None
    assert all_names(view) == ["f/y"]


@pytest.mark.parametrize("decorate", [vz.vfun, lambda function: function])
def test_a_graphs_name_scope_takes_its_name_by_keyword(graph, decorate):
    @decorate
    def f():
        with graph.name_scope(name="mine") as scope:
            return scope

    assert f() == "mine/"
    with vz.record():
        assert f() == "mine_1/"


def test_a_hook_that_another_library_has_wrapped_falls_silent(graph):
    with vz.record():
        tf.ones([], name="during")
        ours = graph._create_op_helper
        graph._create_op_helper = theirs = lambda *args, **kwargs: ours(*args, **kwargs)
    tf.ones([], name="after")
    assert graph._create_op_helper is theirs
    assert list(notes_of(graph).ops) == ["during"]
