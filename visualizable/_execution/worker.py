"""The other process. It answers each request on its stdin, and ends when that is closed or idle."""

from __future__ import annotations

import os
import pickle
import signal
import sys
import threading
from typing import Any

from .jobs import Failed

_IDLE = 600  # seconds


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the user's process ends this one
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # an op may print

    def send(answer: Any = None) -> None:
        pickle.dump(answer, answers, protocol=4)
        answers.flush()

    from . import compiling, measuring

    compiling.set_flags(os.environ["VISUALIZABLE_XLA_FLAGS"])
    tasks = {"run": measuring.run, "compile": compiling.compile_job}
    while True:
        idle = threading.Timer(_IDLE, os._exit, [0])
        idle.daemon = True
        idle.start()
        try:
            task, job = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        idle.cancel()
        try:
            send(tasks[task](job, send))
        except Exception as error:
            send(Failed(measuring.cause_of(error)))
        del job
