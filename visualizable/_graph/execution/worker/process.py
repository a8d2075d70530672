"""The worker process for Grappler and XLA, which can abort it and read their flags once."""

from __future__ import annotations

import atexit
import contextlib
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Callable, Iterator, TypeVar

from visualizable._base import PACKAGE_FOLDER
from visualizable._tensorflow.formats import grappler_dumps, runtime_errors

from . import devices, xla
from .jobs import Job
from .worker import Failed

# Starting with `-m` would let a file in the working directory stand in for any module.
_START = f"import sys; del sys.path[0]; from {__package__}.worker import main; main()"
_Answer = TypeVar("_Answer")
_Tick = Callable[[], None]
_lock = threading.Lock()
_worker: Worker | None = None


def _settings(config: bytes) -> tuple[int, dict[str, str]]:
    """Return what must stay the same for a worker to be used again."""
    return os.getpid(), {**grappler_dumps.startup_settings(), **devices.environment(config)}


class Worker:
    """A worker is kept between calls, since importing TensorFlow takes longer than most jobs."""

    def __init__(self, config: bytes) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="visualizable-"))
        self.dumps, self.log = self.folder / "dumps", self.folder / "log"
        self._started_with = _settings(config)
        path = os.pathsep.join([*filter(None, sys.path), str(Path(PACKAGE_FOLDER).parent)])
        dumping = {**grappler_dumps.environment(self.dumps), **xla.environment(self.dumps)}
        with open(self.log, "ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, str(os.getpid()), str(self.folder)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,  # It must outlive a signal to our group, and tidy up.
                env={**dumping, **devices.environment(config), "PYTHONPATH": path},
            )

    def is_usable(self, config: bytes) -> bool:
        """Say whether the worker is alive, and was started by this process as it is set now."""
        return self._process.poll() is None and self._started_with == _settings(config)

    def ask(
        self, task: Callable[[Job, _Tick], _Answer], job: Job, step_done: _Tick
    ) -> _Answer | Failed:
        """Return a task's answer, or `Failed`. Its dumps and log stay until the next task."""
        shutil.rmtree(self.dumps, ignore_errors=True)
        self.dumps.mkdir()
        self.log.write_bytes(b"")
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        try:
            pickle.dump((task, job), requests, protocol=4)
            requests.flush()
            answer: _Answer | Failed | None = pickle.load(answers)
            while answer is None:
                step_done()
                answer = pickle.load(answers)
        except (EOFError, OSError, pickle.UnpicklingError):
            code = self._process.wait()
            how = signal.Signals(-code).name if code < 0 else f"exit status {code}"
            said = runtime_errors.last_words(self.log.read_text("utf-8", "replace"))
            return Failed(f"TensorFlow crashed ({how}) {said}".strip())
        if isinstance(answer, Failed) and answer.is_ours:
            self._process.kill()
            self._process.wait()
        return answer

    def close(self) -> None:
        """End the worker and delete its files, unless this is a fork of its owner."""
        if self._started_with[0] == os.getpid():
            self._process.kill()
            self._process.wait()
            for pipe in filter(None, (self._process.stdin, self._process.stdout)):
                with contextlib.suppress(OSError):
                    pipe.close()
            shutil.rmtree(self.folder, ignore_errors=True)


@contextlib.contextmanager
def worker(config: bytes = b"") -> Iterator[Worker]:
    """Lend the one worker to one caller at a time, and start it for the devices in `config`."""
    global _worker
    with _lock:
        if _worker is None or not _worker.is_usable(config):
            stop()
            _worker = Worker(config)
        try:
            yield _worker
        except BaseException:  # After Ctrl-C, the late answer must not reach the next caller
            stop()
            raise
        shutil.rmtree(_worker.dumps, ignore_errors=True)


@atexit.register
def stop() -> None:
    """End the worker, if there is one."""
    global _worker
    if _worker is not None:
        _worker.close()
        _worker = None
