"""Source as people write, save and run it."""

import compileall
import importlib
import sys
import zipfile

import pytest
import tensorflow.compat.v1 as tf
from support.helpers import HEADER, load, name, names
from support.processes import cold_python, python

from visualizable import vclass, vfun

# A dictionary's keys can be read only from source, so `key` shows that the source was found.
BODY = """
@vfun
def f(x):
    note = "größe"; y = tf.abs(x)
    d = {"key": tf.abs(y)}
    return y, d["key"]
"""
NAMED = ["f/y", "f/key"]
WITHOUT_SOURCE = ["f/y", "f/Abs"]


@pytest.mark.parametrize(
    "saved",
    [
        (HEADER + BODY).replace("\n", "\r\n").encode(),
        (HEADER + BODY).encode("utf-8-sig"),
        ("# coding: latin-1\n" + HEADER + BODY).encode("latin-1"),
        (HEADER + BODY).replace("    ", "\t").encode(),
        (HEADER + "\f\n" + BODY.replace("    d =", "\f\n    d =")).encode(),
    ],
    ids=["crlf", "bom", "latin-1", "tabs", "form feeds"],
)
def test_files_as_people_save_them(x, tmp_path, saved):
    assert names(load(tmp_path, saved).f(x)) == NAMED


def test_flush_left_text_and_comments(x, tmp_path):
    module = load(
        tmp_path,
        '''
@vclass
class Model:
    @vfun
    # between the decorator and the def
    def call(self, x):
        text = """
flush left
"""
# so is this
        d = {"key": tf.abs(x)}
        return d["key"]
''',
    )
    assert name(module.Model().call(x)) == "Model/key"


def test_statements_over_several_lines_and_several_on_one(x, tmp_path):
    module = load(
        tmp_path,
        """
        @vfun
        def f(x):
            long = tf.add(
                tf.abs(x),
                x,
            )
            summed = (x
                      + x)
            a = tf.abs(x); b = tf.abs(x)
            return long, summed, a, b

        one, two = vfun(lambda x: tf.abs(x), scope="p"), vfun(lambda x: tf.exp(x), scope="q")
        """,
    )
    assert names(module.f(x)) == ["f/long", "f/summed", "f/a", "f/b"]
    assert names([module.two(x), module.one(x)]) == ["q/Exp", "p/Abs"]


@pytest.mark.parametrize("first", [True, False])
def test_a_function_defined_in_both_branches(x, first):
    if first:

        @vfun
        def f():
            return {"one": tf.abs(x)}
    else:

        @vfun
        def f():
            return {"two": tf.abs(x)}

    assert names(f().values()) == ["f/one" if first else "f/two"]


def test_a_function_that_pytest_rewrote(x):
    @vclass
    class Model:
        def call(self):
            assert x.shape.ndims == 2, "rewritten"
            d = {"key": tf.abs(x)}
            assert tf.abs(x) is not None
            p, q = tf.abs(x), tf.exp(x)
            return d["key"], p, q

    assert names(Model().call()) == ["Model/key", "Model/p", "Model/q"]


def test_a_zip_import(x, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "code.zip", "w") as archive:
        archive.writestr("zipped_model.py", HEADER + BODY)
    monkeypatch.syspath_prepend(str(tmp_path / "code.zip"))
    assert names(importlib.import_module("zipped_model").f(x)) == NAMED


def test_exec_gives_simple_targets(x):
    namespace = {}
    exec(
        HEADER
        + """
@vfun
def f(x, box, d):
    y = tf.abs(x)
    y += x
    box.w = tf.abs(x)
    d["loss"] = tf.abs(tf.exp(x))
    p, q = tf.split(x, 2)
    a = b = tf.abs(x, name="chosen")
    c = tf.abs(x) if d else tf.exp(x)
    return y, box.w, d["loss"], p, a, c
""",
        namespace,
    )
    results = namespace["f"](x, lambda: None, {})
    assert names(results) == ["f/y_1", "f/w", "f/loss", "f/p_q", "f/chosen", "f/c"]


@pytest.mark.slow
def test_stdin():
    script = "with tf.Graph().as_default(): print(*(t.op.name for t in f(tf.ones([]))))"
    assert cold_python("-", input=HEADER + BODY + script).stdout.split() == WITHOUT_SOURCE


def test_a_pyc_without_its_source(x, tmp_path, monkeypatch):
    source = tmp_path / "compiled_model.py"
    source.write_text(HEADER + BODY, encoding="utf-8")
    compileall.compile_file(str(source), legacy=True, quiet=1)
    source.unlink()
    monkeypatch.syspath_prepend(str(tmp_path))
    assert names(importlib.import_module("compiled_model").f(x)) == WITHOUT_SOURCE


@pytest.mark.parametrize(
    "old, new", [("y", "z"), ('"key"', '"new"'), ("@vfun", "\n\n@vfun ("), ("@", "\n@")]
)
def test_a_file_edited_since_import(x, tmp_path, old, new):
    module = load(tmp_path, BODY)
    with open(module.__file__, "w", encoding="utf-8") as file:
        file.write(HEADER + BODY.replace(old, new))
    assert names(module.f(x)) == WITHOUT_SOURCE


def test_a_notebook_rerun_and_autoreloaded(tmp_path):
    (tmp_path / "edited.py").write_text(HEADER + BODY, encoding="utf-8")
    edited = HEADER + "@vfun\ndef f(x):\n    new = tf.abs(x)\n    return [new]\n"
    cells = [
        "%load_ext autoreload\n%autoreload 2\n" + HEADER,
        "def show(f):\n    with tf.Graph().as_default(): print(*(t.op.name for t in f(tf.ones([]))))",
        BODY + "show(f)",
        BODY.replace("key", "again") + "show(f)",
        "from edited import f as g\nshow(g)",
        "import os, pathlib\n"
        f"_ = pathlib.Path('edited.py').write_text({edited!r}, 'utf-8')\n"
        "os.utime('edited.py', (2**32, 2**32))",
        "show(g)",
    ]
    script = (
        "from IPython.core.interactiveshell import InteractiveShell\n"
        "shell = InteractiveShell.instance()\n"
        f"for cell in {cells!r}: shell.run_cell(cell, store_history=True).raise_error()"
    )
    printed = python("-c", script, cwd=tmp_path, env={"IPYTHONDIR": str(tmp_path)}).stdout
    assert printed.splitlines() == ["f/y f/key", "f/y f/again", "f/y f/key", "f/new"]


def test_a_function_with_very_many_variables(x, tmp_path):
    lines = "".join(f"    v{index} = {index}\n" for index in range(300))
    module = load(tmp_path, f"@vfun\ndef f(x):\n{lines}    last = tf.abs(x)\n    return last")
    assert name(module.f(x)) == "f/last"
    del sys.modules[module.__name__]
