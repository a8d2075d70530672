"""The viewer as one HTML file that needs nothing else."""

from __future__ import annotations

import base64
import contextlib
import hashlib
import html
import json
import os
from typing import TYPE_CHECKING, Callable, Iterable, Mapping

from visualizable._base.errors import ArgumentError, VisualizableError
from visualizable._base.files import all_or_nothing, files_at, path_argument, write_text
from visualizable._graph.view.sharing import sharing

from . import assets, picture, showing

if TYPE_CHECKING:
    from .handover import Handover

_NOTEBOOK_HEIGHT = 680
_OWN_SUFFIXES = (".html", ".htm", ".svg")
_OTHER_PICTURES = (".png", ".jpg", ".jpeg", ".pdf", ".eps")


def _as_json(data: Mapping[str, object]) -> str:
    """Write JSON with no `<`, so that no name or source text can end the script that holds it."""
    return json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def _document(data: Mapping[str, object], whole: Handover | None = None) -> str:
    """Return the HTML of the viewer with its data. Its policy lets only our script run."""
    # One letter beyond ASCII would have the browser widen all the data beside it, which is slow.
    viewer = assets.script("file.js").encode("ascii", "backslashreplace")
    allowed = f"'sha256-{base64.b64encode(hashlib.sha256(viewer).digest()).decode()}'"
    policy = f"default-src 'none'; script-src {allowed}; style-src 'unsafe-inline'; img-src data:"
    policy += f"; connect-src {whole.url}" if whole else ""
    offer = f' data-whole="{whole.url}" data-until="{whole.until:.0f}"' if whole else ""
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>{html.escape(str(data["title"]))}</title>
<link rel="icon" href="data:,">
<style>{assets.graph_styles()}</style>
<style>{assets.page_styles()}{assets.styles("comparison")}</style>
<script id="data" type="application/json"{offer}>{_as_json(data)}</script>
<script type="module">{viewer.decode()}</script>
</head>
<body><noscript>The explorer needs JavaScript.</noscript></body>
</html>
"""


def _is_other_file(path: str) -> bool:
    """Tell whether a page would replace something else, such as the model that it shows."""
    files, start = files_at(path), b"<!doctype html>"
    with all_or_nothing(path):
        if files.is_file(path):
            return files.read(path, len(start)) not in (b"", start)
        return files.exists(path) and not files.is_folder(path)


class Page:
    """The viewer with its data, to be saved, opened in a browser, or shown in a notebook."""

    def __init__(self, data: Callable[[sharing.Source], Mapping[str, object]]) -> None:
        """Take the function that makes the viewer's data, given how much source to include."""
        self._data = data

    def save(
        self,
        path: str | os.PathLike[str],
        source: bool | str = True,
        *,
        depth: int | None = None,
        open: str | Iterable[str] = (),
        hide: str | Iterable[str] = (),
    ) -> None:
        """Write one HTML file that works offline, or a picture if the path ends with `.svg`.

        >>> import tensorflow.compat.v1 as tf
        >>> import visualizable as vz
        >>> vz.explore(tf.tanh, tf.TensorSpec([2, 3])).save("tanh.html", source=False)

        Args:
            path: The file. Its folder is made if need be.
            source: By default, comments and the strings that make no op are left out, as they may
                be secrets. "full" stores everything, and False no code and no data.
            depth: For a picture, the levels of blocks to show. Layers, losses and optimizers stay
                closed, and a lone `main` costs no level. By default it is as the page opens.
            open: For a picture, the names of further boxes to open. `*` stands for any text.
            hide: For a picture, the names of boxes and ops to leave out.

        Raises:
            ArgumentError: If an option is not valid, or is one of a picture and the path is not.
            VisualizableError: If the file cannot be written, or would replace one that is no page.
        """
        path, choice = path_argument("path", path), picture.choice_of(depth, open, hide)
        suffix = os.path.splitext(path)[1].lower()
        if suffix in _OTHER_PICTURES or (any(choice.values()) and suffix != ".svg"):
            raise ArgumentError(f"{path}: only a path that ends with .svg gives a picture")
        if suffix not in _OWN_SUFFIXES and _is_other_file(path):
            raise VisualizableError(f"{path}: is there already, and is no page; name a .html file")
        document = _document(self._data(sharing.checked(source)))
        write_text(path, picture.drawn(document, choice) if suffix == ".svg" else document)

    def show(self) -> None:
        """Display the page in a notebook, or else open it in the browser."""
        if showing.is_shown_in_notebook(self):
            return
        from .handover import Handover  # An HTTP server is slow to import.

        stored, whole = self._data(True), json_of(self, True)
        handover = None
        with contextlib.suppress(OSError):  # Without a socket, the browser gets the stored page.
            handover = Handover(whole) if whole != _as_json(stored) else None
        is_open = False
        try:
            is_open = showing.open_in_browser(_document(stored, handover))
        finally:
            if handover and not is_open:
                handover.cancel()

    def _repr_html_(self) -> str:
        """Put the page in a frame of its own, so that a notebook may show any number of them."""
        style = f"width:100%;height:{_NOTEBOOK_HEIGHT}px;border:1px solid #8884;resize:vertical"
        page = html.escape(_document(self._data(True)))
        frame = 'title="Graph" sandbox="allow-scripts allow-downloads"'
        return f'<iframe {frame} style="{style}" srcdoc="{page}"></iframe>'


def json_of(page: Page, is_whole: bool) -> str:
    """Return a page's data for a viewer that is served apart from it, with all source or not."""
    return _as_json(page._data(sharing.FULL if is_whole else True))
