"""Runs a script or a module as `python` would."""

from __future__ import annotations

import builtins
import importlib.machinery
import os
import pkgutil
import runpy
import sys
import tempfile
import types
from typing import Callable, Sequence

from visualizable._base.errors import VisualizableError
from visualizable._base.files import has_scheme, missing_paths
from visualizable._graph.view.log.labels import findings_of
from visualizable._graph.view.log.log_directory import LogDirectory
from visualizable._source.include import Include

from .children import Family
from .follower import Follower, Settings
from .watching import WatchFlags

_replaced: list[types.ModuleType] = []


def run(
    script: str | None,
    module: str | None,
    arguments: Sequence[str],
    logdir: str,
    include: Sequence[str],
    flags: WatchFlags,
    source: bool | str,
) -> int:
    """Run a script or module and return its exit code, unless it raises `SystemExit` itself."""
    _check_writable(logdir)
    start = _prepare_script(script) if script is not None else _prepare_module(str(module))
    sys.argv[1:] = arguments
    # The program itself always counts, also when it is an installed one.
    included = Include([*include, script or str(module).partition(".")[0]], own_code=True)
    directory = LogDirectory(logdir, script or str(module), findings_of(flags.nan, flags.profile))
    return Follower(Settings(directory, logdir, included, flags, source, Family())).run(start)


def _check_writable(logdir: str) -> None:
    """Refuse an unwritable log directory before hours of training, and leave nothing behind."""
    if has_scheme(logdir):  # Only TensorFlow reaches it, and that is for the script to import.
        return
    missing = missing_paths(logdir)
    folder = os.path.dirname(missing[0]) if missing else os.path.abspath(logdir)
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise VisualizableError(f"{logdir}: cannot write there: {error.strerror}") from None


def _new_main(first_on_path: str) -> dict[str, object]:
    # The old module is still running, so it must stay alive.
    _replaced.append(sys.modules["__main__"])
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(main).update(__builtins__=builtins)
    if sys.version_info < (3, 14):  # Later Pythons evaluate annotations only when asked.
        main.__annotations__ = {}
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        sys.path[0] = first_on_path
    return vars(main)


def _prepare_module(module: str) -> Callable[[], None]:
    _new_main(os.getcwd())
    sys.argv[0] = "-m"
    try:
        Include([module])
    except VisualizableError:
        raise VisualizableError(f"{module}: no such module") from None
    return lambda: runpy._run_module_as_main(module)  # type: ignore[attr-defined]


def _prepare_script(script: str) -> Callable[[], None]:
    sys.argv[0] = script
    # The script is a folder or a zip file.
    if os.path.exists(script) and pkgutil.get_importer(script) is not None:
        # Since Python 3.9, the script's own modules are still found after it changes directory.
        _new_main(os.path.join(os.getcwd(), script) if sys.version_info >= (3, 9) else script)
        if importlib.machinery.PathFinder.find_spec("__main__", [script]) is None:
            raise VisualizableError(f"{script}: is not a script, and holds no __main__.py")
        return lambda: runpy._run_module_as_main("__main__", False)  # type: ignore[attr-defined]
    try:
        with open(script, "rb") as source:
            data = source.read()
    except OSError as error:
        raise VisualizableError(f"{script}: {error.strerror}") from None
    if b"\0" in data:
        raise VisualizableError(f"{script}: is not Python source: it holds null bytes")
    # The source is found by this path, also after the script has changed directory.
    path = os.path.abspath(script)
    namespace = _new_main(os.path.dirname(os.path.realpath(script)))
    namespace.update(
        __file__=os.path.join(os.getcwd(), script) if sys.version_info >= (3, 9) else script,
        __cached__=None,
        __loader__=importlib.machinery.SourceFileLoader("__main__", path),
    )
    return lambda: exec(compile(data, path, "exec", dont_inherit=True), namespace)
