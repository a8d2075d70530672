"""Grappler and XLA run in another process: they can abort it, and read their flags only once."""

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
from typing import Any, Callable, Iterator

from .jobs import Failed

_READ = ("TF_", "XLA_", "CUDA_", "OMP_", "KMP_", "MKL_", "ONEDNN_", "DNNL_")
# Not `-m`, which would let a file in the working directory stand in for any module.
_START = "import sys; del sys.path[0]; from visualizable._execution.worker import main; main()"
_lock = threading.Lock()
_worker: Worker | None = None


def _settings() -> tuple[int, dict[str, str]]:
    """A worker serves one process, while what TensorFlow reads at its start stays the same."""
    return os.getpid(), {key: value for key, value in os.environ.items() if key.startswith(_READ)}


class Worker:
    """It is kept for the next call, since importing TensorFlow takes longer than most jobs."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="visualizable-"))
        self.dumps, self.log = self.folder / "dumps", self.folder / "log"
        self._started_with = _settings()
        dumping = f"--xla_dump_to={self.dumps} --xla_dump_hlo_pass_re=.*"
        environment = {
            **os.environ,
            "PYTHONPATH": os.pathsep.join(
                [*filter(None, sys.path), str(Path(__file__).parents[2])]
            ),
            "TF_CPP_MIN_LOG_LEVEL": "0",
            "TF_CPP_VMODULE": "meta_optimizer=4",
            "TF_DUMP_GRAPH_PREFIX": str(self.dumps),
            "TF_DUMP_GRAPH_FMT": "BIN",  # where that exists; 1.15 writes text
            "VISUALIZABLE_XLA_FLAGS": dumping,
        }
        environment.pop("TF_CPP_VLOG_FILENAME", None)
        with open(self.log, "ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment,
            )

    def is_usable(self) -> bool:
        return self._process.poll() is None and self._started_with == _settings()

    def ask(self, task: str, job: Any, step_done: Callable[[], None]) -> Any:
        """The answer, or `Failed`. What the task dumped and logged stays until the next one."""
        shutil.rmtree(self.dumps, ignore_errors=True)
        self.dumps.mkdir()
        self.log.write_bytes(b"")
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        try:
            pickle.dump((task, job), requests, protocol=4)
            requests.flush()
            while True:
                answer = pickle.load(answers)
                if answer is not None:
                    return answer
                step_done()
        except (EOFError, OSError, pickle.UnpicklingError):
            return Failed(self._last_words())

    def _last_words(self) -> str:
        code = self._process.wait()
        how = signal.Signals(-code).name if code < 0 else f"exit status {code}"
        lines = self.log.read_text("utf-8", "replace").splitlines()
        fatal = [line for line in lines if "Check failed" in line or line[:2] in ("F0", "F1")]
        said = (fatal or [line for line in lines if "Dumped" not in line][-1:] or [""])[0]
        return f"TensorFlow crashed ({how}) {said.rpartition('] ')[2][:300]}".strip()

    def close(self) -> None:
        if self._started_with[0] == os.getpid():
            self._process.kill()
            self._process.wait()
            for pipe in filter(None, (self._process.stdin, self._process.stdout)):
                with contextlib.suppress(OSError):
                    pipe.close()
            shutil.rmtree(self.folder, ignore_errors=True)


@contextlib.contextmanager
def worker() -> Iterator[Worker]:
    global _worker
    with _lock:
        if _worker is None or not _worker.is_usable():
            stop()
            _worker = Worker()
        try:
            yield _worker
        except BaseException:  # as after Ctrl-C: its answer must not reach the next caller
            stop()
            raise
        shutil.rmtree(_worker.dumps, ignore_errors=True)


@atexit.register
def stop() -> None:
    global _worker
    if _worker is not None:
        _worker.close()
        _worker = None
