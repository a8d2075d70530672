"""The explorer as a tab in TensorBoard."""

from __future__ import annotations

import os
import threading
from typing import Any, Callable

from tensorboard.backend import http_util
from tensorboard.plugins import base_plugin
from werkzeug import wrappers

from .._errors import VisualizableError
from .._page import assets
from . import runs

_PAGE = (
    '<!doctype html><meta charset="utf-8"><title>visualizable</title>'
    '<link rel="icon" href="data:,"><body><script type="module" src="tab.js"></script>'
)
_SCRIPT = "application/javascript"


class Plugin(base_plugin.TBPlugin):  # type: ignore[misc]
    plugin_name = "visualizable"

    def __init__(self, context: Any) -> None:
        self._logdir = context.logdir or getattr(context.flags, "logdir_spec", "")
        self._lock = threading.Lock()
        self._last: tuple[Any, str] | None = None  # what was asked of which files, and its data

    def is_active(self) -> bool:
        return any(runs.walk(self._logdir))

    def frontend_metadata(self) -> Any:
        return base_plugin.FrontendMetadata(
            es_module_path="/tab.js", tab_name="Explorer", disable_reload=True
        )

    def get_plugin_apps(self) -> dict[str, Any]:
        return {
            "/tab.js": _serving(lambda _: assets.script("tab.js"), _SCRIPT),
            "/dagre.js": _serving(lambda _: assets.dagre(), _SCRIPT),
            "/graph.css": _serving(lambda _: assets.static("graph.css"), "text/css"),
            "/page.css": _serving(lambda _: assets.static("page.css"), "text/css"),
            "/page": _serving(lambda _: _PAGE, "text/html"),
            "/runs": _serving(lambda _: list(runs.find(self._logdir)), "application/json"),
            "/data": _serving(self._data, "application/json"),
        }

    def _data(self, request: Any) -> Any:
        run, show = request.args.get("run", ""), request.args.get("show", "graph")
        folder = runs.find(self._logdir).get(run)  # never a path from the request
        if folder is None:
            return {"error": f"There is no run {run!r} with a graph."}
        asked = show, [(one.path, one.stat().st_mtime_ns) for one in os.scandir(folder)]
        with self._lock:
            if self._last is None or self._last[0] != asked:
                try:
                    self._last = asked, _page_data(folder, show)
                except (VisualizableError, ImportError) as error:
                    return {"error": str(error)}
            return self._last[1]


def _page_data(folder: str, show: str) -> str:
    """Imports TensorFlow only now, so that TensorBoard starts as quickly as without this tab."""
    from .._explorer.explorer import explore
    from .._page.page import Page, as_json
    from .._schedule.schedule import schedule_stored
    from .._view.loading import load_run
    from .._view.view import View

    contents, is_timed = load_run(folder), show == "timed"
    if show == "graph":
        page: Page = explore(View(contents))
    else:
        page = schedule_stored(contents, (), is_timed, is_timed)
    return as_json(page._data(True))


def _serving(content: Callable[[Any], Any], content_type: str) -> Any:
    def respond(request: Any) -> Any:
        return http_util.Respond(request, content(request), content_type)

    return wrappers.Request.application(respond)
