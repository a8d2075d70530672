"""A command prints just what its result's methods return, and keeps TensorFlow's import quiet."""

import sys

import pytest
import tensorflow.compat.v1 as tf
from support.helpers import load
from support.processes import ROOT, cold_python

import visualizable as vz
from visualizable._base import patches
from visualizable._commands.cli import main
from visualizable._commands.cli.quiet_import import tensorflow_quieted

MODEL = """
import os
def build():
    x = tf.placeholder(tf.float32, [2, 4])
    y = tf.{}(x) if os.getenv("hunter2", 1) else x  # a remark
"""


@pytest.fixture
def logs(tmp_path):
    for name in ("tanh", "sigmoid"):
        module = load(tmp_path, MODEL.format(name))
        with tf.Graph().as_default() as graph, vz.record():
            module.build()
        vz.view(graph).write(tmp_path / name, source="full")
    return str(tmp_path / "tanh"), str(tmp_path / "sigmoid")


@pytest.mark.parametrize("format", ["json", "markdown"])
def test_a_diff(logs, capsys, format):
    method = getattr(vz.diff(*logs), f"to_{format}")
    for flags, text in [
        ([], method()),
        (["--no-source"], method(source=False)),
        (["--full-source"], method(source="full")),
    ]:
        assert main(["diff", *logs, "--format", format, *flags]) == 1
        assert capsys.readouterr().out == text
        assert ("hunter2" in text) == (flags == ["--full-source"])
    with pytest.raises(vz.ArgumentError):
        method(source="some")


@pytest.mark.parametrize("format", ["json", "markdown"])
def test_a_schedule(logs, capsys, monkeypatch, format):
    real, returned = getattr(vz.Schedule, f"to_{format}"), []

    def noting(*args):  # Two schedules of one graph differ in their passes' times.
        returned.append(real(*args))
        return returned[-1]

    monkeypatch.setattr(vz.Schedule, f"to_{format}", noting)
    assert main(["schedule", logs[0], "--format", format]) == 0
    assert [capsys.readouterr().out] == returned


@pytest.mark.parametrize("command, status", [("table", 1), ("where", 1), ("diff", 2)])
@pytest.mark.parametrize(
    "package, line",
    [
        ("__version__ = '1.14.0'", "TensorFlow 1.15 or 2.x is needed, but 1.14.0 is installed."),
        ("raise OSError('no libcuda')", "TensorFlow cannot be imported (OSError: no libcuda)."),
    ],
)
def test_a_file_that_needs_tensorflow_gets_one_line(tmp_path, command, status, package, line):
    (tmp_path / "tensorflow").mkdir()
    noise = "import os; os.write(2, b'noise'); "
    (tmp_path / "tensorflow" / "__init__.py").write_text(noise + package)
    (tmp_path / "a.pbtxt").write_text('node { name: "n" op: "NoOp" }')
    paths = ["a.pbtxt"] if command == "table" else ["a.pbtxt", "a.pbtxt"]
    options = {"cwd": tmp_path, "env": {"PYTHONPATH": str(ROOT)}, "check": False}
    result = cold_python("-m", "visualizable", command, *paths, **options)
    assert (result.returncode, result.stderr) == (status, f"visualizable: {line}\n")


def test_the_finder_that_quiets_tensorflow_is_a_declared_patch(monkeypatch):
    monkeypatch.setenv("TF_CPP_MIN_LOG_LEVEL", "3")
    finders, before = list(sys.meta_path), patches.active()
    with tensorflow_quieted():
        (patch,) = (patch for patch in patches.active() if patch not in before)
        assert "`sys.meta_path`" in patch.what and len(sys.meta_path) == len(finders) + 1
    assert sys.meta_path == finders and not patch.is_active
