"""The TensorBoard plugin that serves the explorer as a tab."""

from __future__ import annotations

import re
import threading
from typing import Callable

from tensorboard.backend import http_util
from tensorboard.plugins import base_plugin
from werkzeug import wrappers

from visualizable._base.errors import VisualizableError
from visualizable._tensorflow.installation import require_supported
from visualizable._tools.page import assets

from .roots import roots_of
from .runs import Runs, Versions, runs_in_graphs_tab

_PAGE = (
    '<!doctype html><meta charset="utf-8"><title>visualizable</title>'
    '<link rel="icon" href="data:,"><body><script type="module" src="tab.js"></script>'
)
_SCRIPT = "application/javascript"
_LOOPBACK = re.compile(r"::1|(::ffff:)?127(\.\d+){3}")
_PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Real-IP")


class Plugin(base_plugin.TBPlugin):  # type: ignore[misc]
    """The routes for the tab's scripts and styles, the list of runs, and each run's data."""

    plugin_name = "visualizable"

    def __init__(self, context: base_plugin.TBContext) -> None:
        self._runs = Runs(roots_of(context), lambda: runs_in_graphs_tab(context))
        self._versions = Versions()
        self._lock = threading.Lock()
        # The last answer is kept, with what was asked and the version of the graph.
        self._last: tuple[object, str] | None = None

    def is_active(self) -> bool:
        """Say whether any run holds a graph."""
        return any(self._runs.walk())

    def frontend_metadata(self) -> base_plugin.FrontendMetadata:
        """Tell TensorBoard the tab's name and its script."""
        return base_plugin.FrontendMetadata(  # TensorBoard 1.14 has no defaults for these.
            es_module_path="/tab.js",
            tab_name="Explorer",
            disable_reload=False,
            remove_dom=False,
            element_name=None,
        )

    def get_plugin_apps(self) -> dict[str, Callable[..., object]]:
        """Return the WSGI application for each of the tab's routes."""
        return {
            "/tab.js": _serving(lambda _: assets.script("tab.js"), _SCRIPT),
            "/graph.css": _serving(lambda _: assets.graph_styles(), "text/css"),
            "/page.css": _serving(lambda _: assets.page_styles(), "text/css"),
            "/page": _serving(lambda _: _PAGE, "text/html"),
            "/runs": _serving(lambda _: list(self._runs.find()), "application/json"),
            "/titles": _serving(lambda _: self._runs.titles(), "application/json"),
            "/data": _serving(self._data, "application/json"),
            "/version": _serving(self._version, "application/json"),
        }

    def _version(self, request: wrappers.Request) -> dict[str, str | None]:
        """Answer with a text that changes when a run's graph does, or None if there is no run."""
        folder = self._runs.folders().get(request.args.get("run", ""))
        return {"version": folder and self._versions.of(folder)}

    def _data(self, request: wrappers.Request) -> str | dict[str, str]:
        """Answer a request for a run's graph or schedule with its data, or with an error."""
        run, show = request.args.get("run", ""), request.args.get("show", "graph")
        # The folder is looked up, so that a request can never name a path of its own.
        folder = self._runs.folders().get(run)
        if folder is None:
            return {"error": f"There is no run {run!r} with a graph."}
        is_local = _is_local(request)
        asked = show, folder, is_local, self._versions.of(folder)
        with self._lock:
            if self._last is None or self._last[0] != asked:
                try:
                    self._last = asked, _page_data(folder, show, is_local)
                except (VisualizableError, ImportError) as error:
                    return {"error": str(error)}
            return self._last[1]


def _is_local(request: wrappers.Request) -> bool:
    """Tell whether a request is from this machine. By default, TensorBoard 1 serves any."""
    is_forwarded = any(header in request.headers for header in _PROXY_HEADERS)
    return not is_forwarded and _LOOPBACK.fullmatch(request.remote_addr or "") is not None


def _page_data(folder: str, show: str, is_local: bool) -> str:
    """Return the viewer's JSON for one run, with the whole source only for this machine.

    The tools are imported only now, so that TensorBoard starts as quickly as without this tab.
    """
    from visualizable._graph.view.loading.loading import load_run
    from visualizable._graph.view.view import View
    from visualizable._tools.explore.explorer import explore
    from visualizable._tools.page.page import json_of

    contents, is_timed = load_run(folder), show == "timed"
    if show == "graph":
        return json_of(explore(View(contents)), is_local)
    require_supported("a schedule")
    from visualizable._tools.schedule.schedule import schedule_stored

    advice = 'For times, choose "Schedule, run on zeros, with XLA".'
    return json_of(schedule_stored(contents, (), is_timed, is_timed, advice), is_local)


def _serving(
    content: Callable[[wrappers.Request], object], content_type: str
) -> Callable[..., object]:
    """Make a WSGI application that answers each request with what `content` returns for it."""

    application: Callable[..., object] = wrappers.Request.application(
        lambda request: http_util.Respond(request, content(request), content_type)
    )
    return application
