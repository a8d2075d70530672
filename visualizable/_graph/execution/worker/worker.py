"""The main loop of the worker process, which does the tasks on its stdin until idle."""

from __future__ import annotations

import os
import pickle
import shutil
import signal
import sys
import threading
import time
from typing import Callable, NamedTuple

from visualizable._base.errors import VisualizableError, own_fault

_IDLE_SECONDS = 600
_POLL_SECONDS = 0.2


class Failed(NamedTuple):
    """The answer to a task that could not be done."""

    cause: str
    is_ours: bool = False  # The worker ends after a fault of this library's own.


def main() -> None:
    """Serve the process that started this one, whose id and folder for it are the arguments."""
    owner, folder = int(sys.argv[1]), sys.argv[2]
    if sys.platform != "win32":  # There, a parent's id does not change when it ends.
        threading.Thread(target=_outlive, args=(owner, folder), daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The user's process ends this one.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # An op may print, and that must not mix with the answers.

    def send(answer: object = None) -> None:
        pickle.dump(answer, answers, protocol=4)
        answers.flush()

    try:
        _serve(send, folder)
    except BrokenPipeError:
        _leave(folder)
    except Exception as error:
        send(Failed(own_fault(error), is_ours=True))


def _outlive(owner: int, folder: str) -> None:
    """Wait for the owner's end, since one that is killed cannot remove the folder itself."""
    while os.getppid() == owner:
        time.sleep(_POLL_SECONDS)
    _leave(folder)


def _leave(folder: str) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def _serve(send: Callable[..., None], folder: str) -> None:
    from visualizable._tensorflow.formats.runtime_errors import OpError, cause_of

    while True:
        idle = threading.Timer(_IDLE_SECONDS, _leave, [folder])
        idle.daemon = True
        idle.start()
        try:
            task, job = pickle.load(sys.stdin.buffer)
        except EOFError:
            return _leave(folder)
        idle.cancel()
        try:
            send(task(job, send))
        except (OpError, VisualizableError) as error:
            send(Failed(cause_of(error)))
        del job
