"""A Chromium without a window, started through the optional Playwright."""

from __future__ import annotations

import contextlib
import os
import shutil
from typing import TYPE_CHECKING, Iterator

from visualizable._base.errors import VisualizableError

if TYPE_CHECKING:
    from playwright.sync_api import Browser

_NAMES = ("chromium", "chromium-browser", "google-chrome")
_OFFLINE = ("--disable-background-networking", "--disable-component-update", "--disable-sync")


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    """Yield the browser that $CHROMIUM names or that is on PATH, or else Playwright's own."""
    try:
        from playwright.sync_api import Error, sync_playwright
    except ImportError:
        raise VisualizableError(
            'a picture needs Playwright: run pip install ".[picture]" in the clone of visualizable'
        ) from None
    path = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, _NAMES)), None)
    with sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(
                executable_path=path and (shutil.which(path) or path),
                args=[*_OFFLINE, "--disable-gpu", "--disable-quic", "--no-first-run"],
            )
        except Error as error:
            raise VisualizableError(
                f"a picture needs Chromium, which did not start ({str(error).splitlines()[0]}). "
                "Name one in $CHROMIUM, or run: python -m playwright install chromium"
            ) from None
        with contextlib.closing(browser):
            yield browser
