"""Runs Python programs that import this checkout, each in a process of its own."""

import atexit
import functools
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# These keep a test's own use of pip to the pinned build tools. A path could not hold a space.
_PINS = (ROOT / "constraints" / "python-{}.{}.txt".format(*sys.version_info)).as_uri()
PINNED = {"PIP_CONSTRAINT": _PINS, "PIP_BUILD_CONSTRAINT": _PINS}
_TIMEOUT = 600


def python(*arguments, env=(), check=True, cwd=".", input=""):
    """Run a script, `-m` or `-c` in a fork of a process that has only imported TensorFlow.

    That takes a fraction of the time of `cold_python`, and returns the same. In `env`, None
    removes a variable.
    """
    arguments, environment = list(map(str, arguments)), _environment(env)
    assert arguments[0] in ("-m", "-c") or not arguments[0].startswith("-"), "use cold_python"
    server = _server()
    assert _read_at_start(environment) == server.settings, "use cold_python"
    return _checked(server.run(arguments, os.path.abspath(cwd), environment, input), check)


def cold_python(*arguments, env=(), check=True, **options):
    """Start a new Python, for tests of what is imported when, of start-up settings or of signals."""
    command = [sys.executable, *map(str, arguments)]
    options.update(env=_environment(env), capture_output=True, encoding="utf-8", timeout=_TIMEOUT)
    return _checked(subprocess.run(command, **options), check)


def _environment(changes):
    environment = {**os.environ, "PYTHONPATH": str(ROOT), **dict(changes)}
    return {key: value for key, value in environment.items() if value is not None}


def _read_at_start(environment):
    """Return the variables that come too late for a fork."""
    prefixes = "PYTHON", "TF_", "KERAS_", "XLA_", "CUDA_", "LC_", "LANG"
    return {k: v for k, v in environment.items() if k.startswith(prefixes) and k != "PYTHONPATH"}


def _checked(result, check):
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


class _ForkServer:
    def __init__(self):
        self._folder = Path(tempfile.mkdtemp())
        # Its frames lie under each program's. In this folder they do not count as the user's.
        installed = self._folder / "site-packages"
        installed.mkdir()
        script = shutil.copy(Path(__file__).with_name("fork_server.py"), installed)
        environment = _environment({"PYTHONPATH": None})
        self.settings = _read_at_start(environment)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._process = subprocess.Popen(
            [sys.executable, script], env=environment, cwd=self._folder, **pipes
        )
        atexit.register(self._close)

    def _close(self):
        with self._process:  # This closes the pipes, which a fork's children may hold too.
            self._process.kill()
        shutil.rmtree(self._folder)

    def run(self, arguments, cwd, environment, input):
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        streams = [folder / name for name in ("stdin", "stdout", "stderr")]
        streams[0].write_text(input, "utf-8")
        request = json.dumps([arguments, list(map(str, streams)), cwd, environment])
        print(request, file=self._process.stdin, flush=True)
        fork = int(self._process.stdout.readline())
        limit = threading.Timer(_TIMEOUT, os.kill, [fork, signal.SIGKILL])
        limit.start()
        try:
            code = int(self._process.stdout.readline())
        finally:
            limit.cancel()
        printed = [stream.read_text("utf-8") for stream in streams[1:]]
        return subprocess.CompletedProcess(arguments, code, *printed)


_server = functools.lru_cache(maxsize=None)(_ForkServer)
