"""In the worker: has XLA compile a graph, and runs nothing."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path
from typing import Any, Callable, Iterator

import numpy as np
import tensorflow as tf

from .._tensorflow import copies, nodes, state
from .jobs import Compiled, Failed, Job

_LOOPS_FLAG = "xla_dump_emitter_re"
_REASON = re.compile(r"Detected unsupported operations[^:]*:[^:]*: (.*?\))", re.DOTALL)


def set_flags(dumping: str) -> None:
    if not tf.__version__.startswith("1."):
        loops = f" --{_LOOPS_FLAG}=mlir-fusion" if _knows(_LOOPS_FLAG) else ""
        os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} {dumping}{loops}".strip()


def _knows(flag: str) -> bool:
    """XLA aborts on a flag that it does not know. TensorFlow ships a header that lists them."""
    include = Path(tf.sysconfig.get_include())
    headers = (include / folder / "xla.pb.h" for folder in ("xla", "tensorflow/compiler/xla"))
    return any(one.is_file() and flag.encode() in one.read_bytes() for one in headers)


@contextlib.contextmanager
def _on_one_core() -> Iterator[None]:
    """XLA sizes its pool of compiling threads by this, and with several, dumping loops crashes."""
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    if cores:
        os.sched_setaffinity(0, [min(cores)])
    try:
        yield
    finally:
        if cores:
            os.sched_setaffinity(0, cores)


def compile_job(job: Job, step_done: Callable[[], None]) -> Compiled | Failed:
    graph_def = tf.compat.v1.graph_util.extract_sub_graph(
        tf.compat.v1.GraphDef.FromString(job.graph),
        [name.partition(":")[0] for name in (*job.fetches, *job.targets)],
    )
    by_name = {node.name: node for node in graph_def.node}
    if any(node.op == "Enter" for node in graph_def.node):
        return Failed("it has a v1 while_loop; build it after tf.enable_control_flow_v2()")
    given: dict[str, Any] = {}
    for name in job.inputs:
        node = by_name.get(name.partition(":")[0])
        if node is not None:
            dtype = nodes.stated_outputs(node)[int(name.partition(":")[2])][0]
            value = (job.feeds or {}).get(name)
            shape = state.sizes(node.attr["shape"].shape) if value is None else np.shape(value)
            if shape is None or None in shape:
                return Failed(f"{name} has no static shape; feed it, or give an example array")
            given[name] = tf.zeros(shape, dtype) if value is None else tf.constant(value, dtype)
    handles = {}
    for node in graph_def.node:
        declared = state.declared(node)
        if declared is not None:
            zeros = tf.zeros(declared[1], declared[0])
            if node.op == "VarHandleOp":
                handles[node.name + ":0"] = tf.Variable(zeros)
            else:
                given[node.name + ":0"] = zeros
            dtype = tf.resource if node.op == "VarHandleOp" else zeros.dtype
            node.CopyFrom(type(node)(name=node.name, op="Placeholder"))
            node.attr["dtype"].type = dtype.as_datatype_enum
        node.attr.pop("_class", None)
    if any(nodes.takes_reference(node.op) for node in graph_def.node):
        return Failed("it writes to a ref variable; build it after tf.enable_resource_variables()")

    @tf.function(jit_compile=True, autograph=False)  # type: ignore[untyped-decorator]
    def graph(*values: Any) -> Any:
        mapped = {name: tf.convert_to_tensor(one.handle) for name, one in handles.items()}
        mapped.update(zip(given, values))
        found = tf.graph_util.import_graph_def(graph_def, mapped, job.fetches + job.targets, "")
        with tf.control_dependencies(found[len(job.fetches) :]):
            return [tf.identity(one) for one in found[: len(job.fetches)]] or [tf.constant(0)]

    try:
        with copies.functions_registered(graph_def.library), _on_one_core():
            stage = graph.experimental_get_compiler_ir(*given.values())
            return Compiled(stage("hlo"), stage("optimized_hlo"))
    except (ValueError, tf.errors.OpError) as error:
        reason = _REASON.search(str(error))
        return Failed(" ".join((reason.group(1) if reason else str(error)).split())[:400])
