"""Display of a page in a notebook, or else in the browser."""

from __future__ import annotations

import contextlib
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from visualizable._base.files import all_or_nothing, write_text
from visualizable._base.terminal import say
from visualizable._source.display.notebook_cells import is_in_kernel, running_shell

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

    from .page import Page

_MOST_CACHED = 10


def is_shown_in_notebook(page: Page) -> bool:
    """Display a page if this is a notebook, and return whether it is."""
    if not is_in_kernel():
        return False
    from IPython.display import display

    if _is_console(running_shell()):
        # A console ignores this, and a notebook that was taken for one still gets its page.
        display({"text/html": page._repr_html_()}, raw=True)
        return False
    display(page)
    return True


def open_in_browser(document: str) -> bool:
    """Write a page to the cache, and return whether a browser was found to open it."""
    import webbrowser

    path = _new_cached_page()
    write_text(str(path), document)
    _tidy(path)
    is_open = webbrowser.open(path.as_uri())
    say(f"visualizable: {'opened' if is_open else 'found no browser to open'} {path}", sys.stderr)
    return is_open


def _new_cached_page() -> Path:
    """Return a path for a page in a cache folder that only the user can open.

    A temporary file would never go, since the browser reads it after this process has ended.
    """
    import platformdirs

    folder = platformdirs.user_cache_path("visualizable", appauthor=False).absolute()
    with all_or_nothing(str(folder)):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
    return folder / f"graph-{time.time_ns()}.html"


def _tidy(new: Path) -> None:
    """Keep a new page and the latest others, for the user alone to read, and remove the rest."""
    others = sorted(set(new.parent.glob(f"graph-{'[0-9]' * 19}.html")) - {new}, reverse=True)
    for age, page in enumerate([new, *others]):
        with contextlib.suppress(OSError):
            if age < _MOST_CACHED:
                page.chmod(0o600)
            else:
                page.unlink()


def _is_console(shell: InteractiveShell) -> bool:
    """Tell whether a console, such as Spyder's or qtconsole, sent the code that a kernel runs.

    No request says so. But consoles send theirs with `jupyter_client`, whose message ids start with
    the session's. So do the tools that run a notebook unattended, which take no typed input.
    """
    request = shell.get_parent() if hasattr(shell, "get_parent") else {}
    if "cellId" in request.get("metadata", {}):
        return False
    header, takes_input = request.get("header", {}), request.get("content", {}).get("allow_stdin")
    is_from_python = header.get("msg_id", "").startswith(f"{header.get('session')}_")
    return bool(is_from_python and takes_input) or "spyder" in str(type(shell)).lower()
