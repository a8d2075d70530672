"""A private copy of a graph in a session of its own, and reading the state to give it."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator, Mapping, Sequence

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.core.protobuf import config_pb2
from tensorflow.python.eager import context
from tensorflow.python.framework import ops

from . import graph_variables, values


def variable_handle(name: str, dtype: str, shape: Sequence[int | None] | None) -> Any:
    """A NodeDef to stand where a traced function took a variable from outside."""
    node = tf.NodeDef(name=name, op="VarHandleOp")
    node.attr["dtype"].type = tf.as_dtype(dtype).as_datatype_enum
    node.attr["shape"].shape.CopyFrom(tf.TensorShape(shape).as_proto())
    node.attr["shared_name"].s = name.encode()
    return node


def existing_read(op: Any) -> Any:
    """A tensor that gives a variable's value and runs nothing else; None if there is none."""
    if op.type != "VarHandleOp":
        return op.outputs[0]
    reads = (one for one in op.outputs[0].consumers() if one.type == "ReadVariableOp")
    plain = (one for one in reads if not one.control_inputs and op.graph.is_fetchable(one))
    return next((one.outputs[0] for one in plain), None)


def read(session: Any, tensors: Mapping[str, Any]) -> dict[str, Any]:
    """Leaves out the variables that are not initialised, or have no tensor to read."""
    tensors = {name: tensor for name, tensor in tensors.items() if tensor is not None}
    unready = (tf.errors.FailedPreconditionError, tf.errors.NotFoundError)
    with contextlib.suppress(*unready):
        return dict(session.run(tensors))
    found = {}
    for name, tensor in tensors.items():
        with contextlib.suppress(*unready):
            found[name] = session.run(tensor)
    return found


def captured_values(graph: Any, also: list[Any], session: Any) -> dict[str, Any]:
    """By the name of the op that stands for each: what a function's graph takes from outside."""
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
        if isinstance(outside, ops.EagerTensor) and is_plain and inside.op.type == "Placeholder":
            found[inside.op.name] = outside._numpy()
    return {**found, **(read(session, in_graph) if in_graph else {})}


def flat_feeds(feed_dict: Mapping[Any, Any]) -> Iterator[tuple[Any, Any]]:
    """As `Session.run` takes them, a key may be a tuple of tensors or a sparse tensor."""
    for key, value in feed_dict.items():
        if isinstance(key, tf.SparseTensor):
            key = (key.indices, key.values, key.dense_shape)
        if isinstance(key, tuple):
            yield from flat_feeds(dict(zip(key, value)))
        else:
            yield key, value


class Copy:
    def __init__(self, graph_def: Any, config: Any) -> None:
        with tf.Graph().as_default() as self.graph:
            tf.import_graph_def(graph_def, name="")
        self.session = tf.Session(graph=self.graph, config=config)
        self._loads: dict[str, tuple[Any, Any]] = {}

    def load(self, variables: Mapping[str, Any]) -> None:
        with self.graph.as_default(), tf.name_scope("visualizable_load/"):
            for name in variables.keys() - self._loads.keys():
                op = self.graph.get_operation_by_name(name)
                value = tf.placeholder(op.get_attr("dtype"))
                if op.type == "VarHandleOp":
                    write = tf.raw_ops.AssignVariableOp(resource=op.outputs[0], value=value)
                else:
                    write = tf.assign(op.outputs[0], value, validate_shape=False).op
                self._loads[name] = value, write
        # Copied, since a session may keep the very buffer that it is fed, and then write to it.
        feeds = {self._loads[name][0]: np.array(value) for name, value in variables.items()}
        self.session.run([self._loads[name][1] for name in variables], feeds)

    def initialise(self, initializers: Sequence[str]) -> dict[str, Any]:
        """Run these ops, and return the values of the variables that they set."""
        writes = [self.graph.get_operation_by_name(name) for name in initializers]
        try:
            self.session.run(writes)
        except (tf.errors.FailedPreconditionError, tf.errors.NotFoundError):  # one reads another
            for write in writes:
                self.session.run(write)
        variables = [op.inputs[0].op for op in writes if op.type.startswith("Assign")]
        return read(self.session, {op.name: existing_read(op) for op in variables})


def optimise(
    graph_def: Any, config: Any, feeds: list[str], fetches: list[str], targets: list[str]
) -> None:
    """All that a session does before a first run, and no run."""
    with tf.Graph().as_default() as graph:
        graph._add_new_tf_operations = (
            lambda compute_devices: []
        )  # slow, and only for Python's sake
        tf.import_graph_def(graph_def, name="")
    with tf.Session(graph=graph, config=config) as session:
        options = config_pb2.CallableOptions(feed=feeds, fetch=fetches, target=targets)
        session._make_callable_from_options(options)


def config_of(session: Any, function: Any) -> Any:
    """The session's own, or for a traced function that with which eager code runs it."""
    if session is not None:
        return session._config or tf.ConfigProto()
    return (
        context.context().config if function and context.executing_eagerly() else tf.ConfigProto()
    )


@contextlib.contextmanager
def functions_registered(library: Any) -> Iterator[None]:
    """Importing a graph does not make its functions known to the eager runtime."""
    runtime = context.context()
    runtime.ensure_initialized()
    added = [one for one in library.function if not runtime.has_function(one.signature.name)]
    for function in added:
        runtime.add_function_def(function)
    try:
        yield
    finally:
        for function in added:
            runtime.remove_function(function.signature.name)


def cause_of(error: Any) -> str:
    """An OpError's own words stand just before the op's name, after a stack on 2.x."""
    lines = error.message.partition("[[")[0].strip().splitlines()
    return str(lines[-1].strip()) if lines else type(error).__name__


def unoptimised() -> Any:
    """A session's configuration in which each op runs as it is written."""
    config = tf.ConfigProto(allow_soft_placement=True)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    return config
