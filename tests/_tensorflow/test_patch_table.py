"""docs/patches.md is made from the registry, and private.py alone imports private modules."""

import importlib
import re
from pathlib import Path

from support.processes import ROOT

from visualizable._base import PACKAGE_FOLDER, patches

PAGE = ROOT / "docs" / "patches.md"
SOURCES = {path: path.read_text("utf-8") for path in sorted(Path(PACKAGE_FOLDER).rglob("*.py"))}


def table():
    for path, text in SOURCES.items():
        if re.search(r"\bPatch\(|@(patches\.)?declare\(", text):
            parts = path.relative_to(Path(PACKAGE_FOLDER).parent).with_suffix("").parts
            importlib.import_module(".".join(parts))
    reaches = list(patches.Reach)
    declared = sorted(patches.DECLARED, key=lambda it: (reaches.index(it.reach), it.what))
    rows = [f"| {patch.reach.value} | {patch.what} | {patch.lasts} |\n" for patch in declared]
    return "".join(["| Reach | Patch | How long |\n", "|---|---|---|\n", *rows])


def test_the_page_lists_each_declared_patch(request):
    page = PAGE.read_text("utf-8")
    fresh = re.sub(r"^\| Reach .*\n(\|.*\n)+", lambda old: table(), page, flags=re.MULTILINE)
    assert table() in fresh
    if request.config.getoption("--rewrite-golden"):
        PAGE.write_text(fresh, "utf-8")
    else:
        assert page == fresh, "run this test with --rewrite-golden"


def test_only_one_module_imports_from_tensorflows_private_package():
    statement = re.compile(
        r"(import|from|import_module\(f?\") ?tensorflow(\.python| import python)"
    )
    assert [path.name for path, text in SOURCES.items() if statement.search(text)] == ["private.py"]
