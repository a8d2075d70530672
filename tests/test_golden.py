"""Compares all that some small programs show with golden files, so that nothing changes unseen.

The programs in `golden/programs` use only the public names and the commands. Their line numbers are
in the files. After a change that is meant, run this with `--rewrite-golden` on each version of
TensorFlow in `golden`, and read the difference.
"""

import difflib
import os
import re
import shutil
import sys

import pytest
import tensorflow.compat.v1 as tf
from support.keras_kinds import KINDS
from support.processes import ROOT, cold_python, python

TESTS = ROOT / "tests"
VERSION = ".".join(tf.__version__.split(".")[:2])
GOLDEN = TESTS / "golden" / f"tensorflow-{VERSION}"
ENVIRONMENT = {
    "PYTHONPATH": os.pathsep.join([str(ROOT), str(TESTS)]),
    "COLUMNS": "120",
    "FORCE_COLOR": None,
}

# A side file holds positions in bytecode, so each folder is for one Python too.
PYTHONS = {"1.15": "3.7", "2.22": "3.11"}
PYTHON = "{}.{}".format(*sys.version_info)

pytestmark = pytest.mark.skipif(
    PYTHONS.get(VERSION) != PYTHON,
    reason=f"there are no golden files for TensorFlow {VERSION} on Python {PYTHON}",
)


@pytest.fixture
def folder(tmp_path):
    """Return a copy of the programs, so that nothing depends on where the checkout is."""
    return shutil.copytree(TESTS / "golden" / "programs", tmp_path.resolve() / "project")


@pytest.fixture
def check(request, folder):
    def check(name, texts):
        found = {part: normalized(text, folder) for part, text in texts.items()}
        if request.config.getoption("--rewrite-golden"):
            rewrite(GOLDEN / name, found)
        lines = list(differences(GOLDEN / name, found))
        if lines:
            more = [f"... and {len(lines) - 300} more lines"] * (len(lines) > 300)
            pytest.fail("\n".join(lines[:300] + more), pytrace=False)

    return check


def normalized(text, folder):
    text = text.replace(str(folder), "<project>")
    return "".join(line.rstrip() + "\n" for line in text.rstrip().splitlines())


def texts_in(folder):
    return {path.name: path.read_text("utf-8") for path in folder.glob("*.txt")}


def rewrite(golden, found):
    shutil.rmtree(golden, ignore_errors=True)
    golden.mkdir(parents=True)
    for part, text in found.items():
        (golden / part).write_text(text, "utf-8")


def differences(golden, found):
    expected = texts_in(golden)
    for part in sorted({*expected, *found}):
        sides = (side.get(part, "").splitlines() for side in (expected, found))
        path = str((golden / part).relative_to(ROOT))
        yield from difflib.unified_diff(*sides, path, "now", lineterm="")


def without_libraries(text, script):
    """Leave out TensorFlow's warning, and put `...` for the frames that are not the script's."""
    text = re.sub(r"WARNING:tensorflow:From .*\nInstructions for updating:\n.*\n", "", text)
    text = re.sub(r"\(defined at .*?:\d+\)", "(defined at ...)", text)
    text = re.sub(rf'File "[^"]*{script}"', f'File "{script}"', text)
    frames = rf'(?m)(?:^( +)File "(?!{script}").*\n(?:\1  .*\n)*)+'
    return re.sub(frames, r"\1...\n", text)


def pinned_by(folder, *arguments, run=python):
    run(*arguments, cwd=folder, env=ENVIRONMENT)
    return texts_in(folder / "pinned")


def test_decorated_code(folder, check):
    # In a fork, the side file would list the frames of the server.
    check("decorated", pinned_by(folder, "decorated.py", run=cold_python))


@pytest.mark.parametrize("name", ["recorded", "functions", "gpt2", "running"])
def test_a_program(name, folder, check):
    check(name, pinned_by(folder, f"{name}.py"))


@pytest.mark.parametrize("kind", KINDS)
def test_keras_models(kind, folder, check):
    check(kind.replace(".", "_"), pinned_by(folder, "keras_models.py", kind))


def test_stored_logs(folder, check):
    for name in ["", "-planes", "-secrets", "-settings", "-watched"]:
        shutil.copytree(TESTS / f"samples/format-1{name}", folder / f"samples/format-1{name}")
    check("stored", pinned_by(folder, "stored.py"))


@pytest.mark.parametrize("name, flags", [("failing", []), ("diverging", ["--nan"])])
def test_a_script_under_run(name, flags, folder, check):
    command = "-m", "visualizable", "run", "--logdir", "log", *flags, f"{name}.py"
    result = python(*command, cwd=folder, env=ENVIRONMENT, check=False)
    streams = f"==== stdout\n{result.stdout}==== stderr\n{result.stderr}"
    text = without_libraries(streams, f"{name}.py")
    check(name, {"all.txt": f"==== exit {result.returncode}\n{text}"})
