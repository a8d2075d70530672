"""The viewer's scripts and styles. Imports no TensorFlow, so that TensorBoard starts without it."""

from __future__ import annotations

import functools
import importlib.util
import re
from pathlib import Path

from .._errors import VisualizableError

STATIC = Path(__file__).parent / "static"
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(\w+\.js)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)
_NOTICE = re.compile(r"^/\*(?:(?!\*/).)*?Copyright.*?\*/\n", re.DOTALL | re.MULTILINE)


def static(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


@functools.lru_cache(maxsize=None)
def script(entry: str) -> str:
    """A module with all that it imports, in one text: a saved file cannot import its neighbours.

    They then share one scope, so no two modules may use the same top-level name.
    """
    texts: dict[str, str] = {}

    def add(name: str) -> None:
        if name not in texts:
            text = static(name)
            for imported in _IMPORT.findall(text):
                add(imported)
            text = _IMPORT.sub("", text)
            texts[name] = text if name == entry else _EXPORT.sub("", text)

    add(entry)
    return "\n".join(texts.values())


@functools.lru_cache(maxsize=None)
def dagre() -> str:
    """The layout engine, after the licence notices that its minified file lacks."""
    spec = importlib.util.find_spec("xstatic")
    for package in (spec and spec.submodule_search_locations) or ():
        folder = Path(package, "pkg", "dagre", "data")
        if folder.is_dir():
            full, short = ((folder / n).read_text("utf-8") for n in ("dagre.js", "dagre.min.js"))
            return "".join(_NOTICE.findall(full)) + short
    raise VisualizableError("the explorer needs its layout engine: pip install XStatic-Dagre")
