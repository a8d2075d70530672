"""Sets up the trace of a Keras model for training or for inference, and leaves no mark of it."""

from __future__ import annotations

import contextlib
import random
from typing import Any, Iterator

import tensorflow.compat.v1 as tf

from visualizable._graph.view.tracing.keras_inputs import is_standalone

_GENERATOR = "_random_generator"


@contextlib.contextmanager
def phase(model: Any, training: bool) -> Iterator[dict[str, bool]]:
    """Yield the keywords for a call of a model in the block, in which it trains or does not."""
    if not is_standalone(model):
        with _first_seeds(model):
            yield {"training": training}
    else:  # The models of standalone Keras 2 take no such keyword.
        with tf.keras.backend.learning_phase_scope(int(training)):
            yield {}


@contextlib.contextmanager
def _first_seeds(model: Any) -> Iterator[None]:
    """In Keras 2, each trace of a random layer takes the seed after that of the last trace."""
    layers = model._flatten_layers() if hasattr(model, "_flatten_layers") else ()
    states = [(vars(own[_GENERATOR]), own) for own in map(vars, layers) if _GENERATOR in own]
    copies, numbers = [dict(state) for state, _ in states], random.getstate()
    for state, own in states:
        if own.get("seed") is not None:
            state["_seed"] = own["seed"]
    try:
        yield
    finally:
        random.setstate(numbers)
        for (state, _), copy in zip(states, copies):
            state.update(copy)
