"""When groups of ops repeat: they must look alike, and be wired alike inside and to the rest."""

from __future__ import annotations

from collections import Counter
from typing import Hashable, Iterable, Iterator, Mapping, NamedTuple

from visualizable._base.walks import postorder, reach
from visualizable._graph.analysis.dataflow.program import Op, Port
from visualizable._graph.analysis.dataflow.running_order import in_running_order
from visualizable._graph.analysis.roles import HIDDEN, READ
from visualizable._tensorflow.protos import nodes, op_defs
from visualizable._tensorflow.protos.settings import settings

_SEEDS = ("seed", "seed2", "key", "counter")  # Equal layers have different random values.
_INNER, _PREVIOUS, _OUTER = "inner", "previous", "outer"  # where an input of a repeat comes from
_PHASES = {"gradient": 1, "update": 2}  # The model, which is 0, comes before both.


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


@op_defs.cached_by_type
def _seed_inputs(op_type: str) -> list[int]:
    """List the positions at which a stateless random op takes its seed."""
    arguments = nodes.input_arguments(op_type) if "Stateless" in op_type else ()
    return [position for position, argument in enumerate(arguments) if argument.name in _SEEDS]


class _Input(NamedTuple):
    """Where one input of a repeat comes from."""

    origin: str
    source: Op
    place: Hashable  # Unless it is from outside, the source's position in its repeat, and the port.


class PictureLinks:
    """The links of one picture: the first, or the one that shows the hidden ops too.

    Nearly every op feeds a gradient, and every gradient an update, so those links are left out.
    """

    def __init__(self, labels: Mapping[Op, str], looks: OpLooks, with_hidden: bool) -> None:
        self._labels, self._looks = labels, looks
        self._ranks: dict[Op, int] = {}
        drawn = (op for op, label in labels.items() if with_hidden or label not in HIDDEN)
        self.sources: dict[Op, list[Port]] = {op: [] for op in drawn}  # in the program's order
        self._users: dict[Op, list[Op]] = {op: [] for op in self.sources}
        for op, sources in self.sources.items():
            sources += self._linked(op)
            for source, _ in sources:
                self._users[source].append(op)

    def _linked(self, op: Op) -> Iterator[Port]:
        """Yield the sources of an op's links. A hidden read of a variable is seen through."""
        phase = _PHASES.get(self._labels[op], 0)
        for source, port in op.sources() or [(control, -1) for control in op.controls]:
            while source not in self.sources and self._labels[source] == READ:
                source, port = source.sources()[0]
            if source in self.sources and _PHASES.get(self._labels[source], 0) >= phase:
                yield source, port

    def count_alike(self, repeats: Iterator[list[Op]]) -> tuple[int, bool]:
        """Count the repeats that are like the first, and say whether each feeds the next.

        All but the first must have the same inputs, and all but the last the same outputs.
        """
        first = previous = next(repeats)
        count, is_chain, inside = 1, False, set(first)
        inputs = [self._inputs(first, [])]
        read = {entry.source for entry in inputs[0] if entry.origin == _OUTER}
        exits: Counter[Hashable] = Counter()
        for repeat in repeats:
            if not self._look_alike(first, repeat):
                break
            inputs.append(self._inputs(repeat, previous))
            if count == 1:
                is_chain = any(entry.origin == _PREVIOUS for entry in inputs[1])
                exits = self._exits(first, repeat)
            elif self._exits(previous, repeat) != exits:
                break
            last_exits = self._exits(repeat, [])
            if exits - last_exits or (last_exits != exits and not is_chain):
                break
            own = self._own_sources(inputs[0], inputs[1], inputs[-1])
            if own is None or own & read or self._depend_on(own, inside):
                break
            if self._depend_on(read, set(repeat)):
                break
            read |= own
            inside.update(repeat)
            count, previous = count + 1, repeat
        return count, is_chain

    def _look_alike(self, first: list[Op], other: list[Op]) -> bool:
        return len(first) == len(other) and all(
            self._looks[op] == self._looks[its] and len(self.sources[op]) == len(self.sources[its])
            for op, its in zip(first, other)
        )

    def _inputs(self, repeat: list[Op], previous: list[Op]) -> list[_Input]:
        places = {op: (_PREVIOUS, position) for position, op in enumerate(previous)}
        places.update((op, (_INNER, position)) for position, op in enumerate(repeat))
        inputs = []
        for op in repeat:
            for source, port in self.sources[op]:
                origin, position = places.get(source, (_OUTER, None))
                inputs.append(_Input(origin, source, origin != _OUTER and (position, port)))
        return inputs

    def _own_sources(self, *inputs: list[_Input]) -> set[Op] | None:
        """Return the outer ops that a repeat reads where the first reads others like them.

        It takes the inputs of the first repeat, the second and this one. None means they differ.
        """
        own = set()
        for first, second, this in zip(*inputs):
            if (this.origin, this.place) != (second.origin, second.place):
                return None
            if _INNER in (first.origin, this.origin):
                if (this.origin, this.place) != (first.origin, first.place):
                    return None
            elif this.origin == _OUTER:
                if (this.source is first.source) != (second.source is first.source):
                    return None
                if self._looks[this.source] != self._looks[first.source]:
                    return None
                if this.source is not first.source:
                    own.add(this.source)
        return own

    def _exits(self, repeat: list[Op], following: list[Op]) -> Counter[Hashable]:
        """Count the links that leave a repeat for other than the next, by start and kind of end."""
        near = {*repeat, *following}
        return Counter(
            (position, self._looks[user])
            for position, op in enumerate(repeat)
            for user in self._users[op]
            if user not in near
        )

    def _depend_on(self, ops: set[Op], earlier: set[Op]) -> bool:
        """Say whether some ops are computed from others, and so would link repeats by a detour."""
        if not ops or not earlier:
            return False
        if not self._ranks:
            self._ranks = {op: rank for rank, op in enumerate(in_running_order([*self._labels]))}
        ranks = self._ranks
        lowest = min(map(ranks.__getitem__, earlier))

        def before(op: Op) -> Iterator[Op]:
            return (source for source, _ in self.sources[op] if ranks[source] >= lowest)

        return not earlier.isdisjoint(reach((op for op in ops if ranks[op] >= lowest), before))
