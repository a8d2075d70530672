"""Waiting for an import leaves the import as it is under plain Python."""

from support.processes import cold_python, python

WAITING = """
import sys
from visualizable._base.patches import after_import

heard = []
for mark in "ab":
    after_import("awaited.inner", lambda mark=mark: heard.append(mark))
assert "awaited" not in sys.modules and not heard
import awaited.inner, plain

after_import("awaited.inner", lambda: heard.append("c"))
assert heard == ["a", "b", "c"], heard
assert type(awaited.inner.__loader__) is type(plain.__loader__)
assert type(awaited.inner.__spec__.loader) is type(plain.__loader__)
assert awaited.inner.__spec__.origin == awaited.inner.__file__
"""
FAILING = """
if {waits}: __import__("visualizable._base.patches", fromlist="_").after_import("awaited", print)
import awaited
"""


def test_each_waiter_is_called_once_and_the_module_keeps_its_loader(tmp_path):
    (tmp_path / "awaited").mkdir()
    for name in ("awaited/__init__.py", "awaited/inner.py", "plain.py"):
        (tmp_path / name).write_text("")
    cold_python("-c", WAITING, cwd=tmp_path)


def test_a_failed_import_has_pythons_own_traceback_under_run(tmp_path):
    def frames(*command, waits):
        (tmp_path / "train.py").write_text(FAILING.format(waits=waits))
        lines = python(*command, "train.py", cwd=tmp_path, check=False).stderr.splitlines()
        return [line.rpartition("/")[2] for line in lines if line.startswith('  File "')]

    (tmp_path / "awaited.py").write_text("1 / 0\n")
    expected = ['train.py", line 3, in <module>', 'awaited.py", line 1, in <module>']
    for waits in (False, True):
        assert frames("-m", "visualizable", "run", waits=waits) == expected
