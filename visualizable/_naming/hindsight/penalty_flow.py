"""The penalties of a loss, as the dataflow shows them: norms of weights that are added to it."""

from __future__ import annotations

import re
from typing import Collection, Iterable, Iterator, NamedTuple, Sequence

from visualizable._base.walks import reach
from visualizable._naming.record.layer_calls import LayerCall
from visualizable._tensorflow.protos import op_kinds

from .tree import Tree

REGULARIZER = re.compile(r"(?:^|/)(?:(?:Activity)?R|weight_r|activity_r)egularizer(?:_\d+)?/")
_ACTIVITY = re.compile(r"(?:^|/)(?:ActivityR|activity_r)egularizer(?:_\d+)?/")
MAGNITUDES = {"Square", "Abs", "Pow", "L2Loss"}
_REDUCTIONS = {"Sum", "Mean", "L2Loss"}
_SIZES = {"Shape", "ShapeN", "Size", "Rank", "OnesLike", "ZerosLike"}  # These ignore the numbers.
_ADDITIONS = {"Add", "AddV2", "AddN", "Pack"}  # Keras 3 stacks its losses to add them.
_ARITHMETIC = {*_ADDITIONS, "Sum", "Mean", "Sub", "Neg", "Mul", "RealDiv", "DivNoNan", "Cast"}
_ARITHMETIC |= {"Identity", "IdentityN", "Reshape", "Squeeze", "ExpandDims", "CheckNumerics"}
_ONLY_LOOKS = re.compile(r".*Summary.*|Print.*|StringFormat|Is(Finite|Nan|Inf)|_Retval")


class Terms(NamedTuple):
    """Holds the ops of some penalties, and the additions in which they meet the data's loss."""

    ops: set[int]
    totals: set[int]


class PenaltyFlow:
    """Sorts a graph's forward ops by what their numbers come from.

    Attributes:
        weights: The variables, and a function's placeholders for them.
        activity: The ops with which a regularizer starts on the output of a layer.
        data: The ops that an input or a random value reaches, except by way of those.
        norms: The ops that reduce the magnitudes of weights or of an activity.
    """

    def __init__(self, tree: Tree, calls: Sequence[LayerCall | None], gradients: set[int]) -> None:
        self.tree, self.calls, ops = tree, calls, tree.ops
        self.backward = gradients
        reads = {at for at, op in enumerate(ops) if op.type == "ReadVariableOp"}
        self.weights = {at for at, op in enumerate(ops) if op.type in op_kinds.VARIABLES}
        self.weights.update(at for read in reads for at in ops[read].inputs if not ops[at].inputs)
        self.activity = set(filter(self._starts_on_activity, range(len(ops))))
        given = {at for at, op in enumerate(ops) if not op.inputs and op.type != "Const"}
        given.update(
            at
            for at, op in enumerate(ops)
            if op.reads_argument or op_kinds.is_unrepeatable(op.type)
        )
        self.data = self._after(given - self.weights - reads - self.activity, self.activity)
        learned = self._after(self.weights | reads | self.activity, self.data) - self.backward
        self.norms = set(filter(self._is_norm, learned))

    def users(self, index: int) -> Iterator[int]:
        """Yield the forward ops that compute with an op's numbers."""
        for user in self.tree.consumers[index]:
            if user not in self.backward and self.tree.ops[user].type not in _SIZES:
                yield user

    def terms(self) -> Iterator[Terms]:
        """Yield the penalties of each loss, together with those of the losses that share any."""
        ops, scaled = self.tree.ops, self._after(self.norms, self.data)
        meetings = {user for at in scaled for user in self.users(at) if user in self.data}
        totals = set(filter(self._is_total, meetings))
        if not totals:
            return
        # A penalty may be of a normalised weight, whose own norm is a part of the model.
        applying = reach(totals, lambda at: ops[at].inputs) & meetings - totals
        scaled -= self._before(source for at in applying for source in ops[at].inputs)
        chain = reach(totals, lambda at: (one for one in self.users(at) if self._adds(one)))
        linked = chain | reach(totals, lambda at: scaled.intersection(ops[at].inputs))

        def neighbours(at: int) -> set[int]:
            return linked.intersection([*ops[at].inputs, *self.tree.consumers[at]])

        while linked:
            part = reach([min(linked)], neighbours)
            linked -= part
            if not part.isdisjoint(self.norms):
                yield Terms(part - chain, part & chain)

    def with_helpers(self, indexes: Iterable[int]) -> set[int]:
        """Add the constants, reads and steps that serve nothing but these ops."""
        found = set(indexes)
        waiting = sorted(found)
        while waiting:
            for source in self.tree.ops[waiting.pop()].inputs:
                is_free = source not in self.data and self.weight_of(source) is None
                if is_free and source not in found and found.issuperset(self.users(source)):
                    found.add(source)
                    waiting.append(source)
        return found

    def weight_of(self, index: int) -> int | None:
        """Return the variable that an op is, or whose own read it is, as `w/read` is."""
        op = self.tree.ops[index]
        if op.type in op_kinds.READS and op.inputs and op.inputs[0] in self.weights:
            own = self.tree.ops[op.inputs[0]].name
            is_own = op.name in (f"{own}/read", f"{own}/Read/ReadVariableOp")
            return op.inputs[0] if is_own else None
        return index if index in self.weights else None

    def appliers(self, indexes: Iterable[int]) -> set[int]:
        """Return the ops in which the data meets what these penalties are computed from."""
        data, before = self.data, self._before(indexes)
        held = self._after(before & self.weights, data | self.norms)
        return before & data | {user for at in held for user in self.users(at) if user in data}

    def magnitudes(self, index: int) -> list[int]:
        """List the squares and the like that a reduction adds up, which may be scaled first."""
        ops = self.tree.ops
        scaled = (at for at in ops[index].inputs if ops[at].type == "Mul")
        near = [index, *ops[index].inputs, *(source for at in scaled for source in ops[at].inputs)]
        return [at for at in near if ops[at].type in MAGNITUDES]

    def spare(self, indexes: set[int]) -> set[int]:
        """Return the other penalties of the same weights that nothing reads and nobody named."""
        tree, sources = self.tree, self.weights | self.data
        subjects = self._before(indexes) & sources

        def is_idle(at: int) -> bool:
            is_unnamed = tree.is_free(tree.scopes[at]) and at not in tree.received
            is_plain = tree.ops[at].type in _ARITHMETIC or at in self.norms
            return is_unnamed and is_plain and at not in self.data

        found: set[int] = set()
        for norm in self.norms - indexes:
            later = reach([norm], lambda at: self.users(at) if is_idle(at) else ())
            if all(map(is_idle, later)) and self._before(later) & sources <= subjects:
                found |= later
        return found

    def _before(self, indexes: Iterable[int]) -> set[int]:
        return reach(indexes, lambda at: () if at in self.data else self.tree.ops[at].inputs)

    def _after(self, starts: Iterable[int], apart: Collection[int]) -> set[int]:
        """Return the forward ops that follow from some, without going through those `apart`."""
        return reach(starts, lambda at: (user for user in self.users(at) if user not in apart))

    def _starts_on_activity(self, index: int) -> bool:
        """Keras 2 opens a scope for that. Keras 3 goes on with the result, in the layer's call."""
        tree, op, call = self.tree, self.tree.ops[index], self.calls[index]
        if op.type not in MAGNITUDES or index in self.backward:
            return False
        if call is None or tree.expressions[index] is not call.expression:
            return bool(_ACTIVITY.search(op.name))
        returned = set(map(tree.index_of, call.returned))
        return bool(_ACTIVITY.search(op.name)) or not returned.isdisjoint(op.inputs)

    def _is_norm(self, index: int) -> bool:
        ops = self.tree.ops
        if ops[index].type not in _REDUCTIONS:
            return False
        return bool(self.magnitudes(index) or REGULARIZER.search(ops[index].name))

    def _adds(self, index: int) -> bool:
        ops = self.tree.ops
        is_of_stack = ops[index].type == "Sum" and ops[ops[index].inputs[0]].type == "Pack"
        return is_of_stack or ops[index].type in _ADDITIONS

    def _is_total(self, index: int) -> bool:
        """Tell the sum of a loss from one inside a model, such as the distance to a centre."""
        ops = self.tree.ops

        def is_plain(at: int) -> bool:
            return ops[at].type in _ARITHMETIC and at in self.data

        if ops[index].type not in _ADDITIONS:
            return False
        later = reach([index], lambda at: self.users(at) if is_plain(at) else ())
        ends = {ops[at].type for at in later} - _ARITHMETIC
        if not all(op_kinds.is_write(end) or _ONLY_LOOKS.fullmatch(end) for end in ends):
            return False
        earlier = reach([index], lambda at: ops[at].inputs if is_plain(at) else ())
        return any(ops[at].type in _REDUCTIONS for at in (earlier | later) & self.data)
