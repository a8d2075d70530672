"""The viewer's scripts and styles, joined for a page or for TensorBoard's tab."""

from __future__ import annotations

import functools
import posixpath
import re
from collections import Counter
from pathlib import Path
from typing import Callable

STATIC = Path(__file__).parent / "static"
_IMPORT = re.compile(r'^import \{(?:\s*\w+\s*(?:,|(?=\})))+\s*\} from "(\.[\w./]+\.js)";\n', re.M)
_DECLARATION = r"(?:async function|function|class|const|let) "
_EXPORT = re.compile(rf"^export (?={_DECLARATION})", re.M)
_DECLARED = re.compile(rf"^(?:export )?{_DECLARATION}(\w+)", re.M)
_UNJOINABLE = re.compile(
    r"^(?:import\b|export\b|var |(?:const|let) [\[{]).*|^(?! */?\*).*\bimport\(|</script|<!--",
    re.M | re.I,
)
_JSDOC = re.compile(r"^ */\*\*(?:(?!\*/).)*\*/\n", re.S | re.M)  # A page need not carry the types.


def styles(*names: str) -> str:
    """Return some of the style sheets, in one text."""
    return "".join(_read(f"styles/{name}.css") for name in names)


def graph_styles() -> str:
    """Return the colours, and the styles of the picture."""
    return styles("colours", "graph")


def page_styles() -> str:
    """Return the styles of all that is around the picture."""
    return styles("page", "panes", "steps", "values")


def _read(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


@functools.lru_cache(maxsize=None)
def script(entry: str) -> str:
    """Return one of the viewer's modules with all that it imports, in one text."""
    return join_modules(entry, _read)


def join_modules(entry: str, read: Callable[[str], str]) -> str:
    """Join ES modules, since a saved file cannot import its neighbours.

    They then share one scope, and only plain named imports and exported declarations can be
    taken out. Anything else raises a `ValueError`, rather than making a page that fails to start.
    """
    texts: dict[str, str] = {}

    def add(name: str, importers: tuple[str, ...]) -> None:
        if name in importers:
            raise ValueError(f"{name} cannot be joined: it imports itself through {importers[-1]}")
        if name not in texts:
            text = _JSDOC.sub("", read(name))
            for imported in _IMPORT.findall(text):
                add(posixpath.normpath(posixpath.join(name, "..", imported)), (*importers, name))
            bare = _EXPORT.sub("", _IMPORT.sub("", text))
            for unjoinable in _UNJOINABLE.findall(bare):
                raise ValueError(f"{name} cannot be joined: it holds {unjoinable!r}")
            texts[name] = _IMPORT.sub("", text) if name == entry else bare

    add(entry, ())
    joined = "\n".join(texts.values())
    for name, count in Counter(_DECLARED.findall(joined)).items():
        if count > 1:
            raise ValueError(f"{entry} cannot be joined: two modules declare {name}")
    return joined
