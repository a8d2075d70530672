"""The looks of ops: their types, attributes and constants, whatever their names."""

from __future__ import annotations

import functools
from typing import Hashable, Iterable, Iterator, Mapping

from visualizable._base.walks import postorder
from visualizable._graph.analysis.dataflow.program import Op, Port
from visualizable._graph.analysis.roles import HIDDEN
from visualizable._tensorflow.protos import op_defs
from visualizable._tensorflow.protos.settings import settings

_SEEDS = ("seed", "seed2", "key", "counter")  # Equal layers have different random values.


class OpLooks:
    """Numbers for ops, such that those which look alike have the same number.

    An op's look includes the hidden ops that feed it, such as the constant of a dropout rate. It
    ends at a variable, so the weights and their initializers are no part of it.
    """

    def __init__(self, labels: Mapping[Op, str], emptied: Iterable[str]) -> None:
        self._labels = labels
        self._emptied = set(emptied)
        self._of_ops: dict[Op, int] = {}
        self._numbers: dict[Hashable, int] = {}

    def __getitem__(self, op: Op) -> int:
        # An op is numbered after its helpers, which may form a long chain, or a loop.
        for new in () if op in self._of_ops else postorder([op], self._new_helpers):
            helpers = self._helpers(new).items()
            fed = [(at, self._of_ops.get(helper), port) for at, (helper, port) in helpers]
            look = (new.type, self._labels[new], new.proto.device, self._settings(new), *fed)
            self._of_ops[new] = self._numbers.setdefault(look, len(self._numbers))
        return self._of_ops[op]

    def _new_helpers(self, op: Op) -> Iterator[Op]:
        return (helper for helper, _ in self._helpers(op).values() if helper not in self._of_ops)

    def _helpers(self, op: Op) -> dict[int, Port]:
        """Return the inputs that come from hidden ops, by their positions."""
        seeds = _seed_inputs(op.type)
        return {
            position: port
            for position, port in enumerate(op.sources())
            if self._labels[port[0]] in HIDDEN and position not in seeds
        }

    def _settings(self, op: Op) -> Hashable:
        if self._labels[op] == "variable":  # In a frozen graph, its attribute is its weights.
            return None
        if op.name in self._emptied:  # Its value is not known to equal any other.
            return op.name
        return frozenset(item for item in settings(op.proto).items() if item[0] not in _SEEDS)


@functools.lru_cache(maxsize=None)
def _seed_inputs(op_type: str) -> list[int]:
    """List the positions at which a stateless random op takes its seed."""
    arguments = (
        getattr(op_defs.definition(op_type), "input_arg", ()) if "Stateless" in op_type else ()
    )
    return [position for position, argument in enumerate(arguments) if argument.name in _SEEDS]
