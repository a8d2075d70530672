"""OLD NAMES: see `op_kinds` and `live.effects`."""

from typing import Any

from . import dtypes, op_kinds

WRITES, RANDOM, DATASET_LOOPS = op_kinds.UPDATES, op_kinds.RANDOM, op_kinds.DATASET_LOOPS
FINITE_TESTS, SETS, NO_VALUE = op_kinds.FINITE_TESTS, op_kinds.ASSIGNMENTS, dtypes.NO_VALUE
takes_input, is_drawn, is_write = op_kinds.takes_batch, op_kinds.is_unrepeatable, op_kinds.is_write


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    from visualizable._tensorflow.live import effects

    return getattr(effects, name)
