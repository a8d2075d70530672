"""A view shows source text as it ran, or none, whenever the file was edited."""

import contextlib
import importlib
import linecache
import os
from pathlib import Path

import pytest
import tensorflow.compat.v1 as tf
from support.helpers import load

import visualizable as vz

NET = """
def net(x):
    h = tf.tanh(x)
    y = h * 2.0
    return y
"""
STATEMENT = "y = h * 2.0"
EDITS = {
    "moved": lambda text: "# A comment.\n" + text,
    "number": lambda text: text.replace("2.0", "30.0"),
    "operator": lambda text: text.replace("h * 2.0", "h  + 2.0"),
    "emptied": lambda text: "",
}


def edit(module, change):
    path = Path(module.__file__)
    before = path.read_text()
    path.write_text(EDITS[change](before))
    return before


def shown(y, module):
    view = vz.view(y)
    return view.where(y).code, view._facts.sources.get(module.__file__)


@pytest.mark.parametrize("change", EDITS)
@pytest.mark.parametrize("is_recorded", [True, False])
def test_an_edit_after_the_build_never_shows(x, tmp_path, change, is_recorded):
    module = load(tmp_path, NET)
    with vz.record() if is_recorded else contextlib.nullcontext():
        y = module.net(x)
    before = edit(module, change)
    assert shown(y, module) == ((STATEMENT, before) if is_recorded else (None, None))


@pytest.mark.parametrize("change", EDITS)
def test_an_edit_between_the_import_and_the_build_never_shows(x, tmp_path, change):
    module = load(tmp_path, NET)
    edit(module, change)
    with vz.record():
        y = module.net(x)
    assert shown(y, module) == (None, None)


def test_an_unrecorded_op_keeps_the_text_that_an_earlier_view_read(x, tmp_path):
    module = load(tmp_path, NET)
    y = module.net(x)
    first = shown(y, module)
    assert shown(y, module) == first == (STATEMENT, edit(module, "moved")) == shown(y, module)


def test_autograph_shows_the_text_that_it_converted(x, tmp_path):
    branches = """
    def net(x, is_first):
        if is_first:
            y = tf.tanh(x)
        else:
            y = tf.sin(x)
        return y
    """
    module = load(tmp_path, branches)
    function = tf.function(module.net)
    with vz.record():
        function(x, True)
        edit(module, "moved")
        function(x, False)
    assert vz.view(x).where("Sin").code == "y = tf.sin(x)"


def test_after_a_reload_each_recorded_op_has_its_own_text(x, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    module = load(tmp_path, NET)
    unrecorded = module.net(x)
    with vz.record():
        old = module.net(x)
        edit(module, "number")
        new = importlib.reload(module).net(x)
    assert [shown(y, module) for y in (unrecorded, old, new)] == [
        *((None, None), (STATEMENT, None), ("y = h * 30.0", None))
    ]


def test_a_modules_own_line_is_shown_only_if_the_file_is_untouched(graph, tmp_path):
    module = load(tmp_path, "y = tf.ones([2])\n")
    os.utime(module.__file__, (1e9, 1e9))
    assert shown(module.y, module)[0] == "y = tf.ones([2])"
    edit(module, "moved")
    assert shown(module.y, module) == (None, None)


def test_a_notebooks_cell_keeps_its_text(graph, monkeypatch):
    cell, name, namespace = "y = tf.ones([2])\n", "<cell-of-test-edited-files>", {"tf": tf}
    monkeypatch.setitem(linecache.cache, name, (len(cell), None, [cell], name))
    exec(compile(cell, name, "exec"), namespace)
    assert vz.view(graph).where(namespace["y"]).code == cell.strip()
