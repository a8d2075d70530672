"""Tells of the end of Keras's `fit`, and adds no frame to the steps inside it."""

from __future__ import annotations

import functools
import sys
from typing import Any, Callable

from visualizable._base import patches
from visualizable._base.patches import Edits

_MODULES = ("keras.src.callbacks", "tf_keras.src.callbacks")


@patches.declare(
    "`CallbackList.on_train_end` of each Keras that has been imported",
    "It lasts while NaNs are looked for, from the first step of a `fit` to its end.",
)
def FIT_ENDS(edits: Edits[Callable[[], None]]) -> None:
    def telling(real: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(real)
        def on_train_end(*args: Any, **kwargs: Any) -> Any:
            for tell in edits.users:
                tell()
            return real(*args, **kwargs)

        return on_train_end

    for name in _MODULES:
        callbacks = getattr(sys.modules.get(name), "CallbackList", None)
        if callbacks is not None:
            edits.wrap(callbacks, "on_train_end", telling)
