"""This module runs a private copy of a graph in its own session, and reads the state to give it."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator, Mapping, Sequence

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.core.protobuf import config_pb2

from . import graph_variables, values
from .private import EagerTensor, context
from .runtime_errors import refusals

parse_graph = tf.GraphDef.FromString
_UNINITIALISED = (tf.errors.FailedPreconditionError, tf.errors.NotFoundError)


def variable_handle(name: str, dtype: str, shape: Sequence[int | None] | None) -> Any:
    """Return a NodeDef to stand where a traced function took a variable from outside."""
    node = tf.NodeDef(name=name, op="VarHandleOp")
    node.attr["dtype"].type = tf.as_dtype(dtype).as_datatype_enum
    node.attr["shape"].shape.CopyFrom(tf.TensorShape(shape).as_proto())
    node.attr["shared_name"].s = name.encode()
    return node


def make_placeholder(node: Any, dtype: str, shape: Sequence[int | None] | None) -> None:
    """Turn a NodeDef into a placeholder of this dtype and shape."""
    node.op = "Placeholder"
    node.ClearField("attr")
    node.attr["dtype"].type = tf.as_dtype(dtype).as_datatype_enum
    node.attr["shape"].shape.CopyFrom(tf.TensorShape(shape).as_proto())


def existing_read(op: Any) -> Any:
    """Return a tensor that gives a variable's value and runs nothing else, or else None."""
    if op.type != "VarHandleOp":
        return op.outputs[0]
    reads = (user for user in op.outputs[0].consumers() if user.type == "ReadVariableOp")
    plain = (user for user in reads if not user.control_inputs and op.graph.is_fetchable(user))
    return next((user.outputs[0] for user in plain), None)


@refusals()
def read(session: Any, tensors: Mapping[str, Any]) -> dict[str, Any]:
    """Read variables by name, but for those that are not initialised or have no tensor to read."""
    tensors = {name: tensor for name, tensor in tensors.items() if tensor is not None}
    with contextlib.suppress(*_UNINITIALISED):
        return dict(session.run(tensors))
    found = {}
    for name, tensor in tensors.items():
        with contextlib.suppress(*_UNINITIALISED):
            found[name] = session.run(tensor)
    return found


def captured_values(graph: Any, also: list[Any], session: Any) -> dict[str, Any]:
    """Return the values that a function's graph takes from outside, by the op that takes each."""
    found, in_graph = {}, {}
    for variable, op in graph_variables.captured(graph, also):
        outer = values.op_of(graph_variables.plain(variable))
        if outer is None:
            with context.eager_mode():
                found[op.name] = graph_variables.plain(variable).numpy()
        elif session is not None and outer.graph is session.graph:
            in_graph[op.name] = existing_read(outer)
    for outside, inside in getattr(graph, "captures", ()):
        is_plain = outside.dtype not in (tf.resource, tf.variant)
        if isinstance(outside, EagerTensor) and is_plain and inside.op.type == "Placeholder":
            found[inside.op.name] = outside._numpy()
    return {**found, **(read(session, in_graph) if in_graph else {})}


def flat_feeds(feed_dict: Mapping[Any, Any]) -> Iterator[tuple[Any, Any]]:
    """Yield a feed for each tensor. A key may also be a tuple of tensors or a sparse tensor."""
    for key, value in feed_dict.items():
        if isinstance(key, tf.SparseTensor):
            key = (key.indices, key.values, key.dense_shape)
        if isinstance(key, tuple):
            yield from flat_feeds(dict(zip(key, value)))
        else:
            yield key, value


def as_array(value: Any, dtype: str) -> Any:
    """Return a value as an array of the dtype that TensorFlow knows by this name."""
    return np.asarray(value, tf.as_dtype(dtype).as_numpy_dtype)


def dtype_of(value: Any) -> str:
    """Return TensorFlow's name for the dtype of a value that a session gave."""
    return str(tf.as_dtype(getattr(value, "dtype", object)).name)


def zeros(shape: Sequence[Any], dtype: str) -> Any:
    """Return an array of zeros, or of empty strings."""
    return np.full(shape, b"" if dtype == "string" else 0, tf.as_dtype(dtype).as_numpy_dtype)


class Copy:
    """A copy is a graph imported afresh, with a session that nobody else uses."""

    @refusals()
    def __init__(self, graph_def: Any, config: Any) -> None:
        with tf.Graph().as_default() as self.graph:
            tf.import_graph_def(graph_def, name="")
        self.session = tf.Session(graph=self.graph, config=config)
        self.run = refusals()(self.session.run)
        self._loads: dict[str, tuple[Any, Any]] = {}

    def load(self, variables: Mapping[str, Any]) -> None:
        """Set the copy's variables to these values, by the names of their ops."""
        with self.graph.as_default(), tf.name_scope("visualizable_load/"):
            for name in variables.keys() - self._loads.keys():
                op = self.graph.get_operation_by_name(name)
                value = tf.placeholder(op.get_attr("dtype"))
                if op.type == "VarHandleOp":
                    write = tf.raw_ops.AssignVariableOp(resource=op.outputs[0], value=value)
                else:
                    write = tf.assign(op.outputs[0], value, validate_shape=False).op
                self._loads[name] = value, write
        # The values are copied, since a session may keep a buffer that it is fed and write to it.
        feeds = {self._loads[name][0]: np.array(value) for name, value in variables.items()}
        self.run([self._loads[name][1] for name in variables], feeds)

    def initialise(self, initializers: Sequence[str]) -> dict[str, Any]:
        """Run these ops, and return the values of the variables that they set."""
        writes = [self.graph.get_operation_by_name(name) for name in initializers]
        try:
            self.run(writes)
        except _UNINITIALISED:  # One initializer reads another's variable.
            for write in writes:
                self.run(write)
        variables = [op.inputs[0].op for op in writes if op.type.startswith("Assign")]
        return read(self.session, {op.name: existing_read(op) for op in variables})

    def trace(self, fetches: Any, feeds: Any, with_partitions: bool) -> Any:
        """Run once with every op timed, and return the `RunMetadata`."""
        options, metadata = tf.RunOptions(trace_level="FULL_TRACE"), tf.RunMetadata()
        options.output_partition_graphs = with_partitions
        self.run(fetches, feeds, options, metadata)
        return metadata


@refusals()
def optimise(
    graph_def: Any, config: Any, feeds: list[str], fetches: list[str], targets: list[str]
) -> None:
    """Do all that a session does before its first run, but do not run."""
    with tf.Graph().as_default() as graph:
        # Wrapping each imported op for Python is slow, and the session does not need it.
        graph._add_new_tf_operations = lambda compute_devices: []
        tf.import_graph_def(graph_def, name="")
    with tf.Session(graph=graph, config=config) as session:
        options = config_pb2.CallableOptions(feed=feeds, fetch=fetches, target=targets)
        session._make_callable_from_options(options)


def config_of(session: Any, function: Any) -> Any:
    """Return the session's configuration, or the one that eager code runs a function with."""
    if session is not None:
        return session._config or tf.ConfigProto()
    is_eager = function and context.executing_eagerly()
    return context.context().config if is_eager else tf.ConfigProto()


def one_op_at_a_time(serialised: bytes) -> Any:
    """Return a configuration changed so that the ops run in the same order every time."""
    config = tf.ConfigProto.FromString(serialised)
    config.allow_soft_placement = True
    config.inter_op_parallelism_threads = -1
    config.ClearField("session_inter_op_thread_pool")
    config.use_per_session_threads = False
    return config


def unoptimised() -> Any:
    """Return a configuration in which each op runs as it is written."""
    config = tf.ConfigProto(allow_soft_placement=True)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    return config
