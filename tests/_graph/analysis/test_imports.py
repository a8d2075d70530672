"""The files of the analysis can be read from the bottom up."""

import ast
from importlib.util import resolve_name

from support.processes import ROOT

from visualizable._base.walks import reach


def imported_by(path):
    """Yield all that a file may import as a module, also in a function or only for its types."""
    package = ".".join(path.parent.relative_to(ROOT).parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield module
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_no_files_import_each_other():
    imports = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): set(imported_by(path))
        for path in (ROOT / "visualizable" / "_graph" / "analysis").rglob("*.py")
    }
    behind = {name: reach(own, lambda at: imports.get(at, ())) for name, own in imports.items()}
    assert len(behind["visualizable._graph.analysis.analysis"] & imports.keys()) > 20
    assert [name for name, reached in behind.items() if name in reached] == []
