"""An ordinary function graph, built of ops that have run eagerly."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from typing import Any, Iterable, Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from visualizable._tensorflow import private
from visualizable._tensorflow.hooks import executions
from visualizable._tensorflow.live import variable_objects
from visualizable._tensorflow.protos import op_defs
from visualizable._tensorflow.types import AttrValue, Operation, Tensor

from . import op_frames
from .eager_ops import CALL, CONSTANT, INPUT, READ, CallSite, EagerOp, EagerPort, port_of

_TAPE = "gradient_tape"
_MOST_ELEMENTS = 128  # TensorFlow captures a larger tensor as an input, and not as a constant.
_LARGEST_ARRAY = 2**16  # An array with more elements is always an input.
# An input with one of these names or types says how to compute, and so must be known beforehand.
_SETTING = re.compile(
    r"T(idx|shape|perm|paddings|multiples|len|axis|dim|block_shape|crops)|Index|index_type"
    r"|.*(shape|sizes?|axis|dims?)"
)


class EagerGraph(private.FuncGraph):  # type: ignore[misc]
    """The graph of some eager ops, with the values that they ran on. All names are live.

    Args:
        name: The name of the function that the graph stands for.
        ops: The ops, in order. Anything else that they read becomes an input.
        keeps_arrays: Whether a NumPy array is a constant unless it is known to be from outside.

    Attributes:
        made: The op that stands for each eager op.
        inputs_for: The placeholder or constant that stands for each output from outside.
        feeds: The value of each input, and of each tensor that a second run would not give again.
        first_values: The value with which each variable began, where known, by its placeholder.
        sites: The call site of each op, by its name.
    """

    def __init__(self, name: str, ops: Sequence[EagerOp], keeps_arrays: bool = False) -> None:
        with executions.unheard(), private.stop_recording():
            super().__init__(name, collections={})
            self.made: dict[EagerOp, Operation] = {}
            self.inputs_for: dict[EagerPort, Tensor] = {}
            self.feeds: dict[str, np.ndarray] = {}
            self.first_values: dict[str, np.ndarray] = {}
            self.sites: dict[str, CallSite] = {}
            self._keeps_arrays, self._settings = keeps_arrays, _settings_of(ops)
            self._own = set(ops)
            self._for_gradients = {port for op in ops if op.is_gradient for port in op.inputs}
            self._for_gradients -= {port for op in ops if not op.is_gradient for port in op.inputs}
            self._held: list[object] = []  # A function graph holds its variables only weakly.
            self._writes: Counter[EagerOp] = Counter()  # The graph has so many of each variable.
            self._missed: dict[EagerOp, int] = {}  # It lacked so many at the first read.
            self._last_write: dict[EagerOp, Operation] = {}
            self._reads: dict[EagerOp, list[Operation]] = defaultdict(list)
            with self.as_default():
                for op in ops:
                    if op.type not in (INPUT, CONSTANT):
                        self._add(op)
            self.variables = [op.variable for op, _ in self.inputs_for if op.variable is not None]
            self._held += self.variables

    def lines_of(self, name: str) -> list[tuple[str, int, str]]:
        """Return the frames that ran an op. Its traceback would be that of this graph's making."""
        return op_frames.lines_of(self.sites.get(name, ()))

    def tensor_at(self, port: EagerPort) -> Tensor | None:
        """Return the tensor for an output of an eager op, or None if the graph has none."""
        op = self.made.get(port[0])
        return self.inputs_for.get(port) if op is None else op.outputs[port[1]]

    def tensor_for(self, thing: Any) -> Tensor | None:
        """Return the tensor that stands for an eager tensor or variable, or None if none does."""
        thing = getattr(variable_objects.plain(thing), "_handle", thing)
        port = port_of(thing)
        found = None if port is None else self.tensor_at(port)
        if found is None and isinstance(thing, private.EagerTensor):
            inputs = self.inputs_for.items()
            return next((tensor for (op, _), tensor in inputs if op.tensor_id == thing._id), None)
        return found

    def add_results(self, ports: Iterable[EagerPort]) -> list[Tensor]:
        """Return the tensors for some outputs, of which any may be a mere constant or input."""
        with executions.unheard(), private.stop_recording(), self.as_default():
            return [self._tensor(port) for port in ports]

    def _add(self, op: EagerOp) -> None:
        inputs = list(map(self._tensor, op.inputs))
        resources = [source for source, _ in op.inputs if source.handle is not None]
        awaited = [self._last_write[one] for one in resources if one in self._last_write]
        awaited += [read for one in op.written for read in self._reads.pop(one, ())]
        if op.function is None:
            kind, attrs = op.type, _attributes(op)
        else:
            kind, attrs = call_type(op), _call_attributes(op, inputs)
            self._add_function_recursive(op.function)
        with self.control_dependencies(awaited):
            made = self._create_op_internal(kind, inputs, name=self._name(op, kind), attrs=attrs)
        self.made[op], self.sites[made.name] = made, op.site
        for tensor, (_, shape) in zip(made.outputs, op.outputs):
            tensor.set_shape(shape)
        self._note_values(op, made)
        for source in resources:
            if source in op.written:
                self._last_write[source] = made
                self._writes[source] += 1
            else:
                self._reads[source].append(made)
        self.control_outputs += [made] if op.written else []

    def _name(self, op: EagerOp, kind: str) -> str:
        """Name an op as a graph would have, so that its name tells whose gradient it is."""
        if not op.is_gradient or (op.path == "AddN" and op.forward is None):  # Sums lie loose.
            return op.path or kind
        forward = None if op.forward is None else self.made.get(op.forward)
        return f"{_TAPE}/{forward.name}_grad/{kind}" if forward is not None else f"{_TAPE}/{kind}"

    def _note_values(self, op: EagerOp, made: Operation) -> None:
        """Keep what a second run needs. A read is fed if the graph lacks a write before it."""
        is_fed, known = op.is_fed, dict(op.snapshots)
        if op.type == READ and 0 in op.values:
            source = op.inputs[0][0]
            missed = op.version - self._writes[source]
            is_fed = missed != self._missed.setdefault(source, missed)
            known.update({} if is_fed else {source: op.values[0]})
        for source, value in known.items():
            if source not in self._last_write:
                self.first_values.setdefault(self.inputs_for[source, 0].op.name, _array(value))
        for number, value in op.values.items() if is_fed else ():
            self.feeds[made.outputs[number].name] = _array(value)
        self.feeds.update({f"{made.name}/{at}": _array(value) for at, value in op.inner.items()})

    def _tensor(self, port: EagerPort) -> Tensor:
        found = self.tensor_at(port)
        if found is None:
            found = self.inputs_for[port] = self._from_outside(*port)
            self.sites[found.op.name] = port[0].site
        return found

    def _from_outside(self, op: EagerOp, number: int) -> Tensor:
        label = op.labels.get(number)
        if op.handle is not None:
            captured: Tensor = self.capture(op.handle, "resource")
            return captured
        value = _array(op.values[number]) if number in op.values else None
        if op.outputs:
            dtype, shape = op.outputs[number]
        elif value is not None:
            dtype, shape = op.values[number].dtype.as_datatype_enum, value.shape
        else:
            raise ValueError(f"nothing is known of an output of {op.type}")
        if value is not None and self._is_constant(op, number, value):
            stored = value.flat[0] if value.size > _MOST_ELEMENTS and _is_zeros(value) else value
            proto = tf.make_tensor_proto(stored, tf.as_dtype(dtype), shape)
            attrs = {"value": tf.AttrValue(tensor=proto), "dtype": tf.AttrValue(type=dtype)}
            name = self._name(op, CONSTANT) if op.type == CONSTANT else CONSTANT
            constant: Tensor = self._create_op_internal(
                CONSTANT, [], name=name, attrs=attrs
            ).outputs[0]
            return constant
        given: Tensor = tf.placeholder(tf.as_dtype(dtype), shape, label or "data")
        self.inputs.append(given)
        self.feeds.update({} if value is None else {given.name: value})
        return given

    def _is_constant(self, op: EagerOp, number: int, value: np.ndarray) -> bool:
        """Say whether a value belongs to the graph, and is not data that it was given."""
        is_small = value.size <= _MOST_ELEMENTS
        if is_small and ((op, number) in self._settings or op.is_nameless):
            return True
        if op.is_nameless and (op, number) in self._for_gradients and _is_zeros(value):
            return True  # A tape has cached these for an output that has no gradient.
        if op.type != CONSTANT or value.size > _LARGEST_ARRAY:
            return False
        if op.array is not None:
            return op.array == "new" and self._keeps_arrays
        return op.step is None or op in self._own or not value.ndim


def _settings_of(ops: Iterable[EagerOp]) -> set[EagerPort]:
    """Find the tensors that are shapes, axes or the like."""
    found = set()
    for op in ops:
        definition = None if op.type == CALL else op_defs.definition(op.type)
        arguments = list(definition.input_arg) if definition else []
        for argument, port in zip(arguments[::-1], op.inputs[::-1]):  # A list comes before those.
            if _SETTING.fullmatch(argument.type_attr) or _SETTING.fullmatch(argument.name):
                found.add(port)
    return found


def _attributes(op: EagerOp) -> dict[str, AttrValue]:
    """Return an op's attributes. A callback lists None for a default, and some names twice."""
    definition = op_defs.definition(op.type)
    types = {attr.name: attr.type for attr in definition.attr} if definition else {}
    given = dict(zip(op.attrs[::2], op.attrs[1::2])) if op.attrs else {}
    return {
        name: private.attribute_value(value, types[name], name)
        for name, value in given.items()
        if value is not None and name in types
    }


def call_type(op: EagerOp) -> str:
    """Return the type of the op with which a graph would call a function."""
    return CALL if op.function.cached_definition.signature.is_stateful else "PartitionedCall"


def _call_attributes(op: EagerOp, inputs: Sequence[Tensor]) -> dict[str, AttrValue]:
    definition, values = op.function.cached_definition, tf.AttrValue.ListValue
    attrs = {
        "Tin": tf.AttrValue(list=values(type=[one.dtype.as_datatype_enum for one in inputs])),
        "Tout": tf.AttrValue(list=values(type=[a.type for a in definition.signature.output_arg])),
        "f": tf.AttrValue(func=tf.NameAttrList(name=definition.signature.name)),
    }
    attrs.update(
        {key: definition.attr[key] for key in ["_XlaMustCompile"] if key in definition.attr}
    )
    return attrs


def _is_zeros(value: np.ndarray) -> bool:
    return value.dtype != object and not value.any()


def _array(value: Any) -> np.ndarray:
    array = value._numpy() if isinstance(value, private.EagerTensor) else value
    return np.asarray(array, object if isinstance(array, bytes) else None)
