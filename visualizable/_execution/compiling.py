"""In the worker: has XLA compile a graph, and runs nothing."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path
from typing import Any, Callable, Iterator

import tensorflow as tf

from .._tensorflow import copies, graph_variables, nodes
from .jobs import Compiled, Failed, Job

_LOOPS_FLAG = "xla_dump_emitter_re"
_INPUT = "visualizable_input_"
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


class _Unfit(Exception):
    """The graph cannot be given to XLA."""


def _inputs(job: Job, graph_def: Any) -> Iterator[tuple[str, Any]]:
    """A value for each fed tensor and each variable. Only their shapes matter."""
    by_name = {node.name: node for node in graph_def.node}
    for name in (one for one in job.inputs if one.partition(":")[0] in by_name):
        node, value = by_name[name.partition(":")[0]], (job.feeds or {}).get(name)
        dtype = nodes.stated_outputs(node)[int(name.partition(":")[2])][0]
        shape = graph_variables.sizes(nodes.attribute(node, "shape").shape) if value is None else ()
        if shape is None or None in shape:
            raise _Unfit(f"{name} has no static shape; feed it, or give an example array")
        yield name, tf.zeros(shape, dtype) if value is None else tf.constant(value, dtype)
    for node in graph_def.node:
        declared = graph_variables.declared(node)
        if declared is not None:
            zeros = tf.zeros(declared[1], declared[0])
            yield node.name + ":0", tf.Variable(zeros) if node.op == "VarHandleOp" else zeros


def _cut_at_inputs(job: Job) -> tuple[Any, dict[str, Any]]:
    """The graph without the nodes that its inputs stand for, and the inputs that it refers to."""
    prune = tf.compat.v1.graph_util.extract_sub_graph
    graph_def = prune(tf.compat.v1.GraphDef.FromString(job.graph), job.roots)
    values = dict(_inputs(job, graph_def))
    stand_ins = {name: f"{_INPUT}{number}" for number, name in enumerate(values)}
    for node in graph_def.node:
        node.input[:] = [stand_ins.get(t if ":" in t else t + ":0", t) for t in node.input]
    for name in stand_ins.values():
        graph_def.node.add(name=name, op="Placeholder")
    graph_def = prune(graph_def, job.roots)
    used = {node.name for node in graph_def.node}
    for position in reversed(range(len(graph_def.node))):
        if graph_def.node[position].name.startswith(_INPUT):
            del graph_def.node[position]
    if any(node.op == "Enter" for node in graph_def.node):
        raise _Unfit("it has a v1 while_loop; build it after tf.enable_control_flow_v2()")
    if any(nodes.takes_reference(node.op) for node in graph_def.node):
        raise _Unfit("it writes to a ref variable; build it after tf.enable_resource_variables()")
    return graph_def, {
        f"{stand_ins[n]}:0": one for n, one in values.items() if stand_ins[n] in used
    }


def compile_job(job: Job, step_done: Callable[[], None]) -> Compiled | Failed:
    try:
        graph_def, inputs = _cut_at_inputs(job)
    except _Unfit as error:
        return Failed(str(error))
    handles = {name: one for name, one in inputs.items() if isinstance(one, tf.Variable)}
    given = {name: one for name, one in inputs.items() if name not in handles}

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
