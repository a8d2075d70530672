"""XLA's compilation of a graph, with dumps of its passes. Nothing is run."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping

import tensorflow as tf

from visualizable._base.errors import VisualizableError
from visualizable._tensorflow.formats.runtime_errors import refusals
from visualizable._tensorflow.live import copies
from visualizable._tensorflow.private import context
from visualizable._tensorflow.protos import dtypes, graph_variables, nodes, tensor_shapes
from visualizable._tensorflow.protos.tensor_names import op_of, port_of
from visualizable._tensorflow.types import GraphDef, Tensor, Variable

from .jobs import Job

_Feeds = Mapping[str, object]  # A feed with no value is None.
VERSION = tf.__version__
IS_AVAILABLE = not VERSION.startswith("1.")
_LOOPS_FLAG = "xla_dump_emitter_re"
_INPUT = "visualizable_input_"
_NO_SHAPE = "has no static shape; feed it, or give an example array"
_NO_STAND_IN = (
    "is an iterator, a table or other state from outside the graph, for which nothing can stand in"
)
_V1_LOOP = "it has a v1 while_loop; build it after tf.enable_control_flow_v2()"
_REF_VARIABLE = "it writes to a ref variable; build it after tf.enable_resource_variables()"
_REASON = re.compile(r"Detected unsupported operations[^:]*:[^:]*: (.*?\))", re.DOTALL)


def environment(folder: Path) -> dict[str, str]:
    """Return the environment variables that make XLA dump its passes and loops to `folder`."""
    # XLA splits its flags at spaces, except between quotes, where a backslash escapes.
    quoted = '"' + re.sub(r'["\\]', r"\\\g<0>", str(folder)) + '"'
    flags = f"{os.environ.get('XLA_FLAGS', '')} --xla_dump_to={quoted} --xla_dump_hlo_pass_re=.*"
    loops = f" --{_LOOPS_FLAG}=mlir-fusion" if IS_AVAILABLE and _knows(_LOOPS_FLAG) else ""
    return {"XLA_FLAGS": flags.strip() + loops} if IS_AVAILABLE else {}


def _knows(flag: str) -> bool:
    """Say whether XLA's header lists a flag. XLA aborts on a flag that it does not know."""
    include = Path(tf.sysconfig.get_include())
    headers = (include / folder / "xla.pb.h" for folder in ("xla", "tensorflow/compiler/xla"))
    return any(header.is_file() and flag.encode() in header.read_bytes() for header in headers)


def _keep_to_one_core(undo: contextlib.ExitStack) -> None:
    """Keep XLA to one compiling thread, since with several, dumping the loops crashes."""
    if hasattr(os, "sched_getaffinity"):
        cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, [min(cores)])
        undo.callback(os.sched_setaffinity, 0, cores)


def _register_functions(graph_def: GraphDef, undo: contextlib.ExitStack) -> None:
    """Make a graph's functions known to the eager runtime, which importing the graph does not."""
    runtime = context.context()
    runtime.ensure_initialized()
    for function in graph_def.library.function:
        if not runtime.has_function(function.signature.name):
            runtime.add_function_def(function)
            undo.callback(runtime.remove_function, function.signature.name)


@refusals()
def _example(dtype: str, shape: Any, value: Any = None) -> Tensor:
    return tf.zeros(shape, dtype) if value is None else tf.constant(value, dtype)


def _examples(graph_def: GraphDef, feeds: _Feeds) -> Iterator[tuple[str, Tensor | Variable]]:
    """Yield a value for each fed tensor and each variable. Only their shapes matter."""
    by_name = {node.name: node for node in graph_def.node}
    for name in (name for name in feeds if op_of(name) in by_name):
        node, value = by_name[op_of(name)], feeds[name]
        dtype = nodes.stated_outputs(node)[port_of(name)][0]
        if dtype in dtypes.HANDLES:
            raise VisualizableError(f"{node.name} {_NO_STAND_IN}")
        shape = tensor_shapes.sizes(nodes.attribute(node, "shape").shape) if value is None else ()
        if shape is None or None in shape:
            raise VisualizableError(f"{name} {_NO_SHAPE}")
        yield name, _example(dtype, shape, value)
    for node in graph_def.node:
        declared = graph_variables.declared(node)
        if declared is not None:
            zeros = _example(*declared)
            yield node.name + ":0", tf.Variable(zeros) if node.op == "VarHandleOp" else zeros


def _cut_at_inputs(
    whole: GraphDef, feeds: _Feeds, roots: list[str]
) -> tuple[GraphDef, dict[str, Tensor | Variable]]:
    """Return the graph without its fed nodes and variables, and the values to put in for them."""
    prune = refusals()(tf.compat.v1.graph_util.extract_sub_graph)
    graph_def = prune(whole, roots)
    values = dict(_examples(graph_def, feeds))
    stand_ins = {name: f"{_INPUT}{number}" for number, name in enumerate(values)}
    for node in graph_def.node:
        tensors = (name if ":" in name else f"{name}:0" for name in node.input)
        node.input[:] = list(map(stand_ins.get, tensors, node.input))
    for name in stand_ins.values():
        graph_def.node.add(name=name, op="Placeholder")
    graph_def = prune(graph_def, roots)
    used = {node.name for node in graph_def.node}
    for position in reversed(range(len(graph_def.node))):
        if graph_def.node[position].name.startswith(_INPUT):
            del graph_def.node[position]
    inputs = {f"{stand_ins[name]}:0": values[name] for name in values if stand_ins[name] in used}
    return graph_def, inputs


def compile_job(job: Job, step_done: Callable[[], None]) -> tuple[str, str]:
    """Return the graph's HLO from before and after XLA optimises it. This is a worker's task."""
    whole, fetches, targets = copies.parse_graph(job.graph), job.fetches, job.targets
    for node in whole.node:
        node.device = ""  # XLA compiles the whole graph for one device.
    feeds = {name: (job.feeds or {}).get(name) for name in job.inputs}
    roots = [op_of(name) for name in fetches + targets]
    graph_def, inputs = _cut_at_inputs(whole, feeds, roots)
    if any(node.op == "Enter" for node in graph_def.node):
        raise VisualizableError(_V1_LOOP)
    if any(nodes.takes_reference(node.op) for node in graph_def.node):
        raise VisualizableError(_REF_VARIABLE)
    handles = {name: value for name, value in inputs.items() if isinstance(value, tf.Variable)}
    given = {name: value for name, value in inputs.items() if name not in handles}

    @tf.function(jit_compile=True, autograph=False)  # type: ignore[untyped-decorator]
    def graph(*values: Tensor) -> list[Tensor]:
        mapped = {name: tf.convert_to_tensor(variable.handle) for name, variable in handles.items()}
        mapped.update(zip(given, values))
        found = tf.graph_util.import_graph_def(graph_def, mapped, fetches + targets, "")
        with tf.control_dependencies(found[len(fetches) :]):
            return [tf.identity(tensor) for tensor in found[: len(fetches)]] or [tf.constant(0)]

    with contextlib.ExitStack() as undo:
        _register_functions(graph_def, undo)
        _keep_to_one_core(undo)
        try:
            stage = graph.experimental_get_compiler_ir(*given.values())
            return stage("hlo"), stage("optimized_hlo")
        except Exception as error:  # Only TensorFlow's importer and compiler work in here.
            reason = _REASON.search(str(error))
            words = (reason.group(1) if reason else str(error)).split()
            raise VisualizableError(" ".join(words)) from error
