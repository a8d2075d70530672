"""What keeps the code easy to find one's way in. import-linter checks the layers."""

import ast
from collections import Counter

import pytest
from support.processes import ROOT

PACKAGE = ROOT / "visualizable"
MODULES = sorted(PACKAGE.rglob("*.py"))


def _repeated(names):
    return sorted(name for name, count in Counter(names).items() if count > 1)


@pytest.mark.parametrize("top", ["visualizable", "tests", "docs", "benchmarks"])
def test_a_folder_fits_on_a_screen(top):
    files = [one for one in (ROOT / top).rglob("*") if one.is_file() and one.suffix != ".pyc"]
    sizes = Counter(str(file.parent.relative_to(ROOT)) for file in files)
    assert sizes and not {folder: size for folder, size in sizes.items() if size > 20}


def test_the_tests_have_the_folders_of_the_package():
    tests = ROOT / "tests"
    folders = {file.parent.relative_to(tests) for file in tests.glob("_*/**/test_*.py")}
    assert all((PACKAGE / folder).is_dir() for folder in folders)
    assert {one.parts[0] for one in folders} == {one.parent.name for one in PACKAGE.glob("*/*.py")}


def test_no_name_of_a_module_or_class_is_used_twice():
    assert not _repeated(file.stem for file in MODULES if file.stem != "__init__")
    nodes = [node for file in MODULES for node in ast.parse(file.read_bytes()).body]
    assert not _repeated(one.name.lstrip("_") for one in nodes if isinstance(one, ast.ClassDef))
