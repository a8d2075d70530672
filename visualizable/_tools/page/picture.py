"""A page's graph as SVG, drawn by the viewer with no window open."""

from __future__ import annotations

import difflib
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Iterable

from visualizable._base.errors import ArgumentError, VisualizableError

from .chromium import chromium


def choice_of(depth: int | None, *lists: str | Iterable[str]) -> dict[str, object]:
    """Return the depth, and the names to open and to hide, as `picture_choice.js` takes them."""
    if depth is not None and (not isinstance(depth, int) or depth < 1):
        raise ArgumentError(f"depth is a whole number from 1 up, not {depth!r}")
    if not all(isinstance(names, Iterable) for names in lists):
        raise ArgumentError("open and hide each take a name, or a list of names")
    opened, hidden = ([names] if isinstance(names, str) else [*map(str, names)] for names in lists)
    return {"depth": depth, "open": opened, "hide": hidden}


def drawn(document: str, choice: dict[str, object]) -> str:
    """Return the SVG of the graph in a page's HTML."""
    with ThreadPoolExecutor(1) as thread:  # Playwright cannot run inside a notebook's event loop.
        answer = thread.submit(_ask_viewer, document, choice).result()
    if answer is None:
        raise VisualizableError("this page has no graph to draw")
    if "unknown" in answer:
        unknown, names = answer["unknown"], answer["names"]
        nearest = [name for name in names if name.endswith(f"/{unknown}")][:3]
        nearest = nearest or difflib.get_close_matches(unknown, names, cutoff=0.3)
        hint = f"; the nearest are {', '.join(nearest)}" if nearest else ""
        raise ArgumentError(f"no box is named {unknown!r}{hint}")
    return str(answer["text"])


def _ask_viewer(document: str, choice: dict[str, object]) -> Any:
    with chromium() as browser:
        page = browser.new_page(color_scheme="light")
        page.set_content(document, timeout=0)
        ask = "(choice) => document.querySelector('.viewer')?.drawPicture(choice)"
        return page.evaluate(ask, choice)
