"""An op that has run eagerly, linked to those before it. Its tensors lead back to it."""

from __future__ import annotations

import itertools
import weakref
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Hashable, Iterable, Mapping, Sequence, Tuple

from visualizable._base.walks import reach
from visualizable._tensorflow.live.live_values import EAGER_PORT, OpKey
from visualizable._tensorflow.types import Graph, Tensor, Variable

if TYPE_CHECKING:
    from .eager_listeners import Namer

CONSTANT, INPUT, CALL, READ = "Const", "Placeholder", "StatefulPartitionedCall", "ReadVariableOp"
FROM_WEIGHT, FROM_GRADIENT = 1, 2  # The bits of `EagerOp.descent`.
EagerPort = Tuple["EagerOp", int]
# Each frame outside TensorFlow gives its code and its offset, innermost first.
CallSite = Tuple[Any, ...]
next_serial = itertools.count(1).__next__


class EagerOp:
    """One op, function call or constant, or the stand-in for something from outside.

    It refers only to earlier ops, so it lives as long as a tensor or a step needs it.

    Attributes:
        serial: A number that grows in time.
        step: The token of the step that it is in, or None once its history is forgotten.
        descent: Whether it is computed from a weight, and whether from a gradient.
        values: The outputs that a second run could not compute, by their numbers.
        is_fed: Whether a second run must be given those, as for random values.
        labels: What the code calls the outputs that may become inputs, by their numbers.
        outputs: The dtype and the shape of each output, if it was named or stands for an input.
        is_taped: Whether it ran while a tape recorded.
        is_gradient: Whether it ran while a tape differentiated.
        forward: The op that it is the gradient of, if that is known.
        written: The inputs whose variables it changes.
        version: For a read, how many writes of its variable had been seen. For a variable, one more
            than at the last read whose value was kept.
        snapshots: For a call, the values of its variables, by their stand-ins.
        inner: For a call, the random values inside it, by their names there.
        array: For a constant, whether it was a NumPy array, and whether one from before the record.
        key: Its name among the notes of its `namer`. `path` is the name that it would have asked
            a graph for, and `note` is whatever else the namer keeps.
    """

    descent = version = 0
    is_taped = is_gradient = is_fed = False
    is_kept = was_kept = False  # Under `record`, a tensor's history outlasts its step.
    is_cut = False  # Its history was dropped at the limit, or it stands for such an op's output.
    is_dropped = False  # Its values were let go at the limit of bytes.
    held_bytes = held_in = 0  # Its values take so much, and were kept in the tape with this serial.
    step: object = None
    site: CallSite = ()
    scope = ""  # This is the name scope that eager execution itself had open.
    values: Mapping[int, Tensor] = {}
    labels: Mapping[int, str] = {}
    labelled: Sequence[int] = ()  # The labels of these outputs were sought where they were used.
    outputs: Sequence[tuple[int, tuple[int, ...] | None]] = ()
    forward: EagerOp | None = None
    function: Any = None  # A call runs this `AtomicFunction`.
    traced: weakref.ref[Graph] | None = None  # That was made of this graph.
    written: Sequence[EagerOp] = ()
    snapshots: Mapping[EagerOp, Tensor] = {}
    inner: Mapping[str, Any] = {}
    array: str | None = None  # This is None, "new" or "outside".
    handle: Any = None  # A stand-in for a variable, a table or an iterator has this.
    variable: Variable | None = None
    is_weight = False
    tensor_id: int | None = None  # A stand-in is for the tensor with this `_id`.
    identity: Hashable = None  # All stand-ins for one tensor, or one unchanged array, share this.
    is_nameless = False  # The code has no name for this stand-in's tensor, so it is TensorFlow's.
    namer: Namer | None = None
    key: OpKey | None = None
    path = ""
    note: Any = None

    def __init__(self, kind: str, inputs: Sequence[EagerPort] = (), attrs: Any = ()) -> None:
        self.serial, self.type, self.inputs, self.attrs = next_serial(), kind, inputs, attrs

    def __repr__(self) -> str:
        return f"<EagerOp {self.serial} {self.path or self.type}>"

    def forget(self) -> None:
        """Let go of the ops before this one, and of all values."""
        self.step, self.inputs, self.descent = None, (), 0
        # Most ops hold no more than that, and a step has many.
        if self.values or self.forward or self.written or self.namer or self.function:
            left = {"serial": self.serial, "type": self.type, "inputs": (), "attrs": ()}
            was_kept = self.is_kept or self.was_kept
            self.__dict__ = {**left, "identity": self.identity, "was_kept": was_kept}


@dataclass(eq=False)
class EagerStep:
    """The ops of one training step, or of one forward pass that updates nothing.

    They are forgotten once the listeners have seen them.

    Attributes:
        ops: All that ran since the last step, in order. That includes the preparing of data.
        updates: The ops that changed a weight. A pass has none.
        results: What the tapes differentiated, or the tensors that a pass left unused.
        undifferentiated: The forward pass of each tape that has ended and given no gradient, if
            values are wanted. It has its tape and its results, and lists no ops.
        aside: What its forward ops had left unused at a gradient or an update, if values are
            wanted. Such is a second loss that is only printed. `passes.aside` has the last word.
        left: The floats that its ops after the last update have left unused. Such are an RNN's
            state for the next step, and the logits of a validation that updates a metric.
        tapes: The call sites at which tapes were entered.
        began: The serial at which the first tape was entered, if any was.
        is_whole: Whether no op was dropped, as they are past the limit.
    """

    ops: list[EagerOp] = field(default_factory=list)
    updates: list[EagerOp] = field(default_factory=list)
    results: dict[EagerPort, Tensor | None] = field(default_factory=dict)
    undifferentiated: list[EagerStep] = field(default_factory=list)
    aside: dict[EagerPort, Tensor | None] = field(default_factory=dict)
    left: dict[EagerPort, Tensor | None] = field(default_factory=dict)
    tapes: set[CallSite] = field(default_factory=set)
    began: int | None = None
    is_whole: bool = True


def port_of(tensor: object) -> EagerPort | None:
    """Return the op that gave an eager tensor and which of its outputs it is, if that was heard."""
    port: EagerPort | None = getattr(tensor, EAGER_PORT, None)
    return port


def identity_of(port: EagerPort) -> Hashable:
    """Return what tells the tensor or the array at an output from all others."""
    op, number = port
    return op.identity or (op.serial, number)


def earlier(op: EagerOp) -> list[EagerOp]:
    """List the ops that an op reads, and the one that it is the gradient of."""
    return [source for source, _ in op.inputs] + ([op.forward] if op.forward else [])


def with_earlier(ops: Iterable[EagerOp]) -> list[EagerOp]:
    """List some ops and all that led to them, in order."""
    return in_order(reach(ops, earlier))


def in_order(ops: Iterable[EagerOp]) -> list[EagerOp]:
    return sorted(ops, key=lambda op: op.serial)
