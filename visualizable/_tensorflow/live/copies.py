"""A private copy of a graph, run in a session of its own."""

from __future__ import annotations

from typing import Any, Iterable, Iterator, Mapping, Sequence

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.core.protobuf.config_pb2 import CallableOptions, ConfigProto, RunMetadata

from visualizable._tensorflow.formats.runtime_errors import refusals
from visualizable._tensorflow.hooks import executions
from visualizable._tensorflow.private import context
from visualizable._tensorflow.protos import dtypes, proto_classes, tensor_shapes
from visualizable._tensorflow.protos.function_calls import is_recursive
from visualizable._tensorflow.types import Graph, GraphDef, NodeDef, Operation, Tensor

from . import user_state
from .user_state import Table

parse_graph = tf.GraphDef.FromString
_MOST_READ = 2**26  # One run reads no more bytes of variables, unless a single one has more.


def variable_handle(name: str, dtype: str, shape: Sequence[int | None] | None) -> NodeDef:
    """Return a NodeDef to stand where a traced function took a variable from outside."""
    node: NodeDef = tf.NodeDef(name=name)
    make_placeholder(node, dtype, shape)
    node.op = "VarHandleOp"
    node.attr["shared_name"].s = name.encode()
    return node


def make_placeholder(node: NodeDef, dtype: str, shape: Sequence[int | None] | None) -> None:
    """Turn a NodeDef into a placeholder of this dtype and shape."""
    node.op = "Placeholder"
    node.ClearField("attr")
    node.attr["dtype"].type = dtypes.number_of(dtype)
    tensor_shapes.state(node.attr["shape"].shape, shape)


def flat_feeds(feed_dict: Mapping[Any, Any]) -> Iterator[tuple[Any, Any]]:
    """Yield a feed for each tensor. A key may also be a tuple of tensors or a sparse tensor."""
    for key, value in feed_dict.items():
        if isinstance(key, tf.SparseTensor):
            key = (key.indices, key.values, key.dense_shape)
        if isinstance(key, tuple):
            yield from flat_feeds(dict(zip(key, value)))
        else:
            yield key, value


def as_array(value: object, dtype: str) -> np.ndarray:
    """Return a value as an array of the dtype that TensorFlow knows by this name."""
    return np.asarray(value, tf.as_dtype(dtype).as_numpy_dtype)


def dtype_of(value: object) -> str:
    """Return TensorFlow's name for the dtype of a value that a session gave."""
    return str(tf.as_dtype(getattr(value, "dtype", object)).name)


def zeros(shape: Sequence[Any], dtype: str) -> np.ndarray:
    """Return an array of zeros, or of empty strings."""
    return np.full(shape, b"" if dtype == "string" else 0, tf.as_dtype(dtype).as_numpy_dtype)


def imported(graph_def: GraphDef) -> Graph | None:
    """Import a GraphDef into a private graph. Return None if that fails."""
    if is_recursive(graph_def.library):
        return None
    graph: Graph = tf.Graph()
    with graph.as_default():
        try:
            tf.import_graph_def(proto_classes.for_tensorflow(graph_def), name="")
        except (ValueError, TypeError, tf.errors.OpError):
            return None
    return graph


class Copy:
    """A graph imported afresh, with a session that nobody else uses."""

    @refusals()
    def __init__(self, graph_def: GraphDef, config: ConfigProto) -> None:
        with tf.Graph().as_default() as self.graph:
            tf.import_graph_def(proto_classes.for_tensorflow(graph_def), name="")
        self.session = tf.Session(graph=self.graph, config=_sparing(config))
        setattr(self.session, executions.PRIVATE, True)
        self.run = refusals()(self.session.run)
        self._loads: dict[str, tuple[Sequence[Tensor], Operation]] = {}
        self.names = {node.name for node in graph_def.node}
        self._reads: dict[str, object] = {}
        self._sizes: dict[str, int] = {}  # These are the bytes of each variable that was loaded.

    def load(self, variables: Mapping[str, object]) -> None:
        """Set the copy's variables and tables to these values, by the names of their ops."""
        feeds: dict[Tensor, object] = {}
        for name, value in variables.items():
            op = self.graph.get_operation_by_name(name)
            if name not in self._loads:
                with self.graph.as_default(), tf.name_scope("visualizable_load/"):
                    self._loads[name] = (_filling if isinstance(value, Table) else _setting)(op)
            if isinstance(value, Table):
                feeds.update(zip(self._loads[name][0], _fitted(value, op)))
            else:  # It is copied, since a session may keep a buffer that it is fed and write to it.
                feeds[self._loads[name][0][0]] = loaded = np.array(value)
                self._sizes[name] = loaded.nbytes
        self.run([self._loads[name][1] for name in variables], feeds)

    def read(self, variables: Iterable[str]) -> dict[str, np.ndarray]:
        """Return the values of some of the copy's variables, by the names of their ops."""
        ops = {name: self.graph.get_operation_by_name(name) for name in variables}
        with self.graph.as_default(), tf.name_scope("visualizable_read/"):
            self._reads.update({name: _reading(ops[name]) for name in {*ops} - {*self._reads}})
        return user_state.read(self.session, {name: self._reads[name] for name in ops})

    def read_in_turn(self, variables: Iterable[str]) -> Iterator[tuple[str, np.ndarray]]:
        """Yield the name and the value of each variable, with little memory but in few runs.

        TensorFlow goes over the whole graph for each new list of fetches, however short.
        """
        batch: list[str] = []
        total = 0
        for name in variables:
            size = self._sizes.get(name, 0)
            if batch and total + size > _MOST_READ:
                yield from self._read_in_order(batch)
                batch, total = [], 0
            batch.append(name)
            total += size
        yield from self._read_in_order(batch)

    def _read_in_order(self, variables: list[str]) -> Iterator[tuple[str, np.ndarray]]:
        found = self.read(variables)
        return ((name, found.pop(name)) for name in variables)

    def initialise(self, initializers: Sequence[str]) -> dict[str, np.ndarray]:
        """Run these ops, and return the values of the variables that they set."""
        writes = [self.graph.get_operation_by_name(name) for name in initializers]
        try:
            self.run(writes)
        except user_state.UNINITIALISED:  # One initializer reads another's variable.
            for write in writes:
                self.run(write)
        return self.read(op.inputs[0].op.name for op in writes if op.type.startswith("Assign"))

    def trace(self, fetches: object, feeds: object, with_partitions: bool) -> RunMetadata:
        """Run once with every op timed, and return the `RunMetadata`."""
        options = tf.RunOptions(trace_level="FULL_TRACE", output_partition_graphs=with_partitions)
        metadata = RunMetadata()
        self.run(fetches, feeds, options, metadata)
        return metadata


def _setting(variable: Operation) -> tuple[Sequence[Tensor], Operation]:
    """Add a placeholder, and an op that gives its value to a variable."""
    value = tf.placeholder(variable.get_attr("dtype"))
    if variable.type == "VarHandleOp":
        return [value], tf.raw_ops.AssignVariableOp(resource=variable.outputs[0], value=value)
    return [value], tf.assign(variable.outputs[0], value, validate_shape=False).op


def _reading(variable: Operation) -> object:
    (handle,), dtype = variable.outputs, variable.get_attr("dtype")
    is_resource = variable.type == "VarHandleOp"
    return tf.raw_ops.ReadVariableOp(resource=handle, dtype=dtype) if is_resource else handle


def _filling(table: Operation) -> tuple[Sequence[Tensor], Operation]:
    """Add placeholders for keys and values, and an op that puts them in a table."""
    keys, values = (tf.placeholder(table.get_attr(name)) for name in ("key_dtype", "value_dtype"))
    fill = tf.raw_ops.LookupTableImportV2(table_handle=table.outputs[0], keys=keys, values=values)
    return (keys, values), fill


def _fitted(entries: Table, table: Operation) -> Table:
    """Reshape entries for a table. Those of a dense table come with one more axis."""
    if "Dense" in table.type:
        return entries
    shape = [size.size for size in table.node_def.attr["value_shape"].shape.dim]
    return Table(entries.keys.ravel(), entries.values.reshape(entries.keys.size, *shape))


def _sparing(config: ConfigProto) -> ConfigProto:
    """Return a configuration with the same devices, for a local session that shares them."""
    sparing = proto_classes.copied(config)
    sparing.allow_soft_placement = sparing.gpu_options.allow_growth = True
    for field in ("cluster_def", "device_filters", "log_device_placement"):
        sparing.ClearField(field)
    return sparing


@refusals()
def optimise(
    graph_def: GraphDef,
    config: ConfigProto,
    feeds: list[str],
    fetches: list[str],
    targets: list[str],
) -> None:
    """Do all that a session does before its first run, but do not run."""
    with tf.Graph().as_default() as graph:
        # Wrapping each imported op for Python is slow, and the session does not need it.
        graph._add_new_tf_operations = lambda compute_devices: []
        tf.import_graph_def(proto_classes.for_tensorflow(graph_def), name="")
    with tf.Session(graph=graph, config=_sparing(config)) as session:
        options = CallableOptions(feed=feeds, fetch=fetches, target=targets)
        session._make_callable_from_options(options)


def config_of(session: object, function: object) -> ConfigProto:
    """Return the session's configuration, or the one that eager code runs a function with."""
    config = user_state.settings(session)
    if session is None and not (function and context.executing_eagerly()):
        config.ClearField("graph_options")
    return config


def one_op_at_a_time(serialised: bytes) -> ConfigProto:
    """Return a configuration changed so that the ops run in the same order every time."""
    config: ConfigProto = ConfigProto.FromString(serialised)
    config.allow_soft_placement = True
    config.inter_op_parallelism_threads = -1
    config.ClearField("session_inter_op_thread_pool")
    config.use_per_session_threads = False
    return config


def keep_from_xla(graph_def: GraphDef) -> None:
    """Mark the ops of a copy that is to run unoptimised as not to be compiled.

    TensorFlow 1.15 looks for clusters even with XLA off, in a time that grows as the square of the
    number of fetches.
    """
    for node in graph_def.node:
        if "_XlaCompile" not in node.attr:
            node.attr["_XlaCompile"].b = False


def unoptimised(session: object) -> ConfigProto:
    """Return a configuration with the user's devices, in which each op runs as it is written."""
    config = user_state.settings(session)
    config.ClearField("graph_options")
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    return config
