"""The viewer as one HTML file that needs nothing else."""

from __future__ import annotations

import base64
import hashlib
import html
import json
import os
import sys
import tempfile
import webbrowser
from pathlib import Path
from typing import Any, Callable

from .._files import write_text
from .._terminal import say
from . import assets

_NOTEBOOK_HEIGHT = 680


def as_json(data: dict[str, Any]) -> str:
    """With no `<`, so that no name or source text can end the script that holds it."""
    return json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def document(data: dict[str, Any]) -> str:
    engine, viewer = assets.dagre(), assets.script("file.js")
    hashes = " ".join(
        f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
        for text in (engine, viewer)
    )
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; script-src {hashes}; style-src 'unsafe-inline'; img-src data:">
<title>{html.escape(data["title"])}</title>
<link rel="icon" href="data:,">
<style id="graph-styles">{assets.static("graph.css")}</style>
<style>{assets.static("page.css")}</style>
<script id="data" type="application/json">{as_json(data)}</script>
<script>{engine}</script>
<script type="module">{viewer}</script>
</head>
<body><noscript>The explorer needs JavaScript.</noscript></body>
</html>
"""


class Page:
    """What can be saved as the viewer, opened in a browser, or shown in a notebook."""

    def __init__(self, data: Callable[[bool], dict[str, Any]]) -> None:
        self._data = data

    def save(self, path: str | os.PathLike[str], source: bool = True) -> None:
        """Write one HTML file that works offline.

        Args:
            path: The file. Its folder is made if need be.
            source: With False, files and lines are named without their text, for sharing.
        """
        write_text(os.fspath(path), document(self._data(source)))

    def show(self) -> None:
        """Display it in a notebook, or else open it in the browser."""
        if _is_in_notebook():
            from IPython.display import display

            display(self)
            return
        path = Path(tempfile.mkdtemp(prefix="visualizable-"), "graph.html")
        self.save(path)
        opened = "opened" if webbrowser.open(path.as_uri()) else "found no browser to open"
        say(f"visualizable: {opened} {path}", sys.stderr)

    def _repr_html_(self) -> str:
        """In a frame of its own, so that a notebook may show any number."""
        style = f"width:100%;height:{_NOTEBOOK_HEIGHT}px;border:1px solid #8884;resize:vertical"
        page = html.escape(document(self._data(True)))
        sandbox = "allow-scripts allow-downloads"
        return (
            f'<iframe title="Graph" sandbox="{sandbox}" style="{style}" srcdoc="{page}"></iframe>'
        )


def _is_in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")
