"""The former way to hear of batches."""

from __future__ import annotations

from typing import Any

from . import events
from .executions import Listener


def timed(waited: Any, rewound: Any) -> Any:
    methods = {"took_batch": staticmethod(waited), "rewound": staticmethod(rewound)}
    return events.listening(type("Batches", (Listener,), methods)())
