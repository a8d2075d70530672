"""The first value of each eager variable of the user's, which no graph holds.

A value that may have been random compares only with one that was made from the same states
of the global generators. So its setting is named after those states.
"""

from __future__ import annotations

import functools
import hashlib
import pickle
import random
import sys
import zlib
from typing import Any, Callable, ContextManager

import numpy as np

from visualizable._base import patches
from visualizable._source.compiled.frame_locals import read_locals
from visualizable._tensorflow import private
from visualizable._tensorflow.keras.keras_settings import Private, described
from visualizable._tensorflow.keras.setting_names import Settings
from visualizable._tensorflow.protos.settings import RANDOM_MARK
from visualizable._tensorflow.types import Variable

from . import frames, live_values

_NAME = "first value"
_MOST_READ = 2**24  # elements


OnVariable = Callable[[Variable, Callable[[], Settings]], None]


def reported(made: OnVariable) -> ContextManager[None]:
    """Call `made` with each new eager variable of the user's, and a function that describes it."""
    return _NEW_VARIABLES.applied(made)


@patches.declare(
    "`BaseResourceVariable.__init__`, to see the first value of an eager variable",
    "It lasts while a record is open.",
)
def _NEW_VARIABLES(edits: patches.Edits[OnVariable]) -> None:
    real = vars(private.BaseResourceVariable)["__init__"]

    @functools.wraps(real)
    def initialise(variable: Any, *args: object, **kwargs: object) -> None:
        real(variable, *args, **kwargs)
        builder = sys._getframe(1)
        if builder.f_code.co_name == "_init_from_args" and builder.f_back:
            if isinstance(variable._handle, private.EagerTensor) and frames.variable_maker(builder):
                # The builder has converted it. Its caller may be the capture of eager code.
                caller = frames.requester(builder.f_back)
                given = read_locals(caller).get("initial_value")
                for made in dict.fromkeys(edits.users):
                    made(variable, functools.partial(_settings, variable, given))

    edits.set(private.BaseResourceVariable, "__init__", initialise)


def _settings(variable: Variable, given: object) -> Settings:
    dtype, size = variable.dtype, variable.shape.num_elements() or 0
    if not (dtype.is_floating or dtype.is_integer or dtype.is_bool) or not 0 < size <= _MOST_READ:
        return {_NAME: None}
    is_data = isinstance(given, (int, float, list, tuple, np.ndarray, np.generic))
    array = live_values.eager_value(variable)
    array = array.astype("float32") if dtype.is_floating else array
    first = array.flat[0]
    if np.all(array == first) and (array.size > 1 or _is_round(given if is_data else array)):
        return described(_NAME, first)
    # A generator that nothing has used is left out, since its state is new in each process.
    states = [now for now, then in zip(_global_states(), _AT_START) if now != then]
    if not is_data:
        if private.context.global_seed() is None:
            return {_NAME: "other values"}
        states.append(pickle.dumps(private.context.context()._rng.getstate()))
    name = f"{_NAME}.{RANDOM_MARK}{zlib.crc32(b''.join(states)):x}"
    return {_NAME: "other values", name: Private(hashlib.sha256(array.tobytes()).hexdigest())}


def _is_round(number: Any) -> bool:
    """Say whether a number has at most half the digits of its type, and so is not random."""
    (number,) = np.ravel(number)
    if not isinstance(number, np.floating):
        return True
    digits = np.finfo(type(number)).precision // 2
    return bool(type(number)(f"{float(number):.{digits}g}") == number)


def _global_states() -> list[bytes]:
    return [pickle.dumps(np.random.get_state()), pickle.dumps(random.getstate())]


_AT_START = _global_states()
