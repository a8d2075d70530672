"""A TensorFlow that is missing, broken or too old gets one line, with the cause."""

import os
import sys

import pytest
from support.helpers import needs_tf2
from support.processes import ROOT, cold_python, python

INSTALL = f"Run: {sys.executable} -m pip install"
MISSING = """
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name == "tensorflow" else find(name, *rest)
"""
NO_LOG = " for plain.py, which is no log of visualizable's"
NONE_INSTALLED = (
    f'TensorFlow 1.15 or 2.x is needed, and none is installed. {INSTALL} tensorflow "numpy<2.6"'
)


def started_with(folder, code, *arguments):
    """Run Python in an installation that `code` has spoiled. The TensorFlow is the real one."""
    (folder / "sitecustomize.py").write_text(code)
    path = {"PYTHONPATH": os.pathsep.join([str(ROOT), str(folder)])}
    return cold_python(*arguments, cwd=folder, env=path, check=False)


def command(folder, code, arguments):
    (folder / "plain.py").write_text("import tensorflow.compat.v1 as tf")
    (folder / "decorated.py").write_text("from visualizable import vfun")
    result = started_with(folder, code, "-m", "visualizable", *arguments.split())
    return result.returncode, result.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments, status, purpose",
    [
        ("table plain.py", 1, NO_LOG),
        ("explore plain.py", 1, NO_LOG),
        ("schedule plain.py", 1, " for a schedule"),
        ("where plain.py x", 1, NO_LOG),
        ("rekey a b", 1, " for a checkpoint"),
        ("diff plain.py plain.py", 2, NO_LOG),
        ("run plain.py", 1, ""),
        ("run --nan plain.py", 1, ""),
        ("run decorated.py", 1, ""),
    ],
)
def test_each_command_names_a_missing_or_broken_one(tmp_path, arguments, status, purpose):
    expected = NONE_INSTALLED.replace("is needed", f"is needed{purpose}")
    assert command(tmp_path, MISSING, arguments) == (status, f"visualizable: {expected}\n")
    (tmp_path / "numpy.py").write_text("raise RuntimeError('for another processor')")
    code, said = command(tmp_path, "", arguments)
    *printed_by_tensorflow, ours = said.splitlines()
    assert code == status and (arguments.startswith("run") or not printed_by_tensorflow)
    assert ours.startswith("visualizable: TensorFlow cannot be imported (") and ours.endswith(").")
    assert "for another processor" in ours and "built no graph" not in said


@needs_tf2
def test_a_numpy_that_is_too_new_is_named(tmp_path):
    as_in_numpy_2_6 = "import numpy; numpy.issubdtype = issubclass"
    status, said = command(tmp_path, as_in_numpy_2_6, "table plain.py")
    assert status == 1 and said.count("\n") == 1 and "has no attribute '_tf_api_names'" in said
    assert said.endswith(f'The installed NumPy is too new for it. {INSTALL} "numpy<2.6"\n')


def test_a_library_that_does_not_load_is_named_without_tensorflows_page_of_advice(tmp_path):
    no_library = """
import importlib.machinery
create = importlib.machinery.ExtensionFileLoader.create_module
def refuse(loader, spec):
    if spec.name.endswith("_pywrap_tensorflow_internal"):
        raise ImportError("libcuda.so.1: cannot open shared object file")
    return create(loader, spec)
importlib.machinery.ExtensionFileLoader.create_module = refuse
"""
    cause = "ImportError: libcuda.so.1: cannot open shared object file"
    said = f"visualizable: TensorFlow cannot be imported ({cause}).\n"
    assert command(tmp_path, no_library, "table plain.py") == (1, said)


def test_a_script_may_catch_it_and_keeps_its_other_errors(tmp_path):
    (tmp_path / "s.py").write_text(
        "try: import tensorflow\nexcept ImportError: print('without')\nimport absent"
    )
    result = started_with(tmp_path, MISSING, "-m", "visualizable", "run", "s.py")
    assert result.stdout == "without\n" and "none is installed" not in result.stderr
    assert "Traceback" in result.stderr and "No module named 'absent'" in result.stderr


@needs_tf2  # TensorFlow 1.15 replaces this error itself.
def test_python_code_gets_an_import_error_that_keeps_the_cause(tmp_path):
    # Python would report this one as "cannot import name 'vfun'".
    (tmp_path / "numpy.py").write_text("raise AttributeError('the cause')")
    script = "try: from visualizable import vfun\nexcept ImportError as error: print(error)"
    assert "AttributeError: the cause" in started_with(tmp_path, "", "-c", script).stdout


def test_what_needs_no_tensorflow_works_without_it(tmp_path):
    sample = ROOT / "tests" / "samples" / "format-1-watched"
    result = started_with(tmp_path, MISSING, "-m", "visualizable", "where", sample, "Fill")
    assert "batch = tf.fill(" in result.stdout


OLD = (
    "import tensorflow; tensorflow.__version__ = '1.14.0'; import sys, visualizable._commands.cli\n"
)
LINE = "TensorFlow 1.15 or 2.x is needed, but 1.14.0 is installed."


def test_an_old_tensorflow_is_named_at_the_first_use():
    said = python("-c", OLD + "from visualizable import vfun", check=False).stderr
    assert said.splitlines()[-1].endswith(LINE)
    assert said.rpartition("Traceback")[2].count("visualizable/") == 2


@pytest.mark.parametrize("command", ["table", "run"])
def test_an_old_tensorflow_is_named_on_the_command_line(tmp_path, command):
    (tmp_path / "file").write_text("import tensorflow")
    script = OLD + f"sys.exit(visualizable._commands.cli.main([{command!r}, 'file']))"
    result = python("-c", script, check=False, cwd=tmp_path)
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert result.stderr.splitlines()[-1] == f"visualizable: {LINE}"
