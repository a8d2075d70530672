"""Settings for the `tf.data` pipeline that feeds `fit` from outside its graph, without the data.

Serializing the dataset would copy all of that data, so its Python objects are read instead.
"""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from typing import Any, Iterator, Mapping, Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from visualizable._base.walks import postorder
from visualizable._source.passive import is_a, state_of
from visualizable._tensorflow import private
from visualizable._tensorflow.live import authors, live_values
from visualizable._tensorflow.protos import op_kinds
from visualizable._tensorflow.protos.tensor_names import is_control, op_of
from visualizable._tensorflow.types import Dataset, FunctionDef, NodeDef

from .keras_settings import Private, described
from .plain_data import MOST_ITEMS
from .setting_names import PIPELINE, Settings, numbered

_ONLY_FASTER = ("Prefetch", "Options", "Model", "Optimize", "Restructured")
_RANDOM = ("Shuffle", "GlobalShuffle", "Random")
_NO_PART_OF_A_KIND = re.compile(r"^_|Dataset(V2)?|Parallel")
_NO_ARGUMENTS = re.compile(r"seed|parallel|prefetch|buffer_output|filename|variant")
_NO_ATTRIBUTES = re.compile(r"^_|seed|token|metadata|shared_name|output_shapes")


def of_input(given: Any) -> Settings:
    """Return the transformations of what `fit` was given as `x`, with their arguments."""
    if not is_a(given, private.Dataset):
        is_data = is_a(given, np.ndarray, tf.Tensor, list, tuple, dict)
        return {PIPELINE: "arrays" if is_data or authors.package_of(given) == "pandas" else None}
    if live_values.op_of(given._variant_tensor) is not None:
        return {PIPELINE: "ops of the graph"}
    stages = [(_kind(stage), stage) for stage in _stages(given) if not _is_only_faster(stage)]
    found: Settings = {PIPELINE: ", ".join(kind for kind, _ in stages)}
    counts: Counter[str] = Counter()
    for kind, stage in stages:
        counts[kind] += 1
        name = numbered(f"{PIPELINE}.{kind}", counts[kind])
        if stage._inputs():  # The arguments of a source are the data.
            found.update(_arguments(name, stage))
        for number, wrapper in enumerate(stage._functions(), 1):
            found.update(_of_function(numbered(f"{name}.function", number), wrapper.function))
    return found


def _stages(dataset: Dataset) -> Iterator[Dataset]:
    if is_a(dataset, private.DatasetAdapter):
        yield from _stages(dataset._dataset)
        return
    for source in dataset._inputs():
        yield from _stages(source)
    yield dataset


def _kind(stage: Dataset) -> str:
    return _NO_PART_OF_A_KIND.sub("", type(stage).__name__)


def _is_only_faster(stage: Dataset) -> bool:
    """A cache is so too, unless it keeps what would have come out otherwise in each epoch."""
    if _kind(stage) != "Cache":
        return _kind(stage) in _ONLY_FASTER
    graphs = (one.function.graph for earlier in _stages(stage) for one in earlier._functions())
    has_state = any(op.op_def.is_stateful for graph in graphs for op in graph.get_operations())
    return not has_state and not any(_kind(earlier) in _RANDOM for earlier in _stages(stage))


def _arguments(name: str, stage: Dataset) -> Settings:
    """Describe a transformation's tensors, such as the size of a batch."""
    found: Settings = {}
    for key, value in state_of(stage).items():
        parts = tf.nest.flatten(value) if is_a(value, list, tuple, dict) else [value]
        are_tensors = bool(parts) and all(is_a(part, private.EagerTensor) for part in parts)
        if (are_tensors or "reshuffle" in key) and not _NO_ARGUMENTS.search(key):
            found.update(described(f"{name}.{key.lstrip('_')}", parts if parts[1:] else parts[0]))
    return found


def _of_function(name: str, function: Any) -> Settings:
    graph = function.graph
    graph_def = graph.as_graph_def()
    library = {body.signature.name: body for body in graph_def.library.function}
    results = [one.name for one in graph.outputs] + [f"^{op.name}" for op in graph.control_outputs]
    inputs = [tensor.op.name for tensor in graph.inputs]
    captured = [_small_values(tensor) for tensor in function.captured_inputs]
    found: Settings = {name: Private([_digest(graph_def.node, inputs, results, library), captured])}
    bodies = (graph_def.node, *(body.node_def for body in library.values()))
    if any(node.op in op_kinds.PY_FUNCS for nodes in bodies for node in nodes):
        found[f"{name}'s Python code"] = None
    return found


def _small_values(tensor: Any) -> object:
    """Return a captured tensor's values, unless it is a variable, a table or a lot of data."""
    is_readable = is_a(tensor, private.EagerTensor) and tensor.dtype.is_numpy_compatible
    is_small = is_readable and tensor.shape.num_elements() <= MOST_ITEMS
    return np.asarray(tensor._numpy()).tolist() if is_small else None


def _digest(
    nodes: Sequence[NodeDef],
    inputs: Sequence[str],
    results: Sequence[str],
    library: Mapping[str, FunctionDef],
) -> str:
    """Return a digest of the ops that some results need, in which no name counts.

    Logs store it, so it must stay the same from one release to the next.
    """
    digests = {name: str(position) for position, name in enumerate(inputs)}

    def of_tensor(name: str) -> tuple[str, str]:
        op = op_of(name)  # The rest counts as it is spelled: `1`, or in a function `output:1`.
        return digests[op], name[len(op) + 1 :] or "0"

    def of_tensors(names: Sequence[str]) -> list[object]:
        controls = sorted(digests[op_of(name)] for name in names if is_control(name))
        return [*(of_tensor(name) for name in names if not is_control(name)), controls]

    by_name = {node.name: node for node in nodes}
    # The message of an assertion has names.
    used = {node.name: node.input[:1] if node.op == "Assert" else node.input for node in nodes}
    # In a cycle, as the ops of an old loop form, a digest is missing. The setting is then unknown.
    for name in postorder(by_name, lambda name: map(op_of, used.get(name, ()))):
        if name not in digests:
            node = by_name[name]
            attributes = () if _is_no_setting(node) else sorted(_attributes(node, library))
            kind = _of_body(node.op, library) if node.op in library else node.op
            words = ascii([kind, attributes, of_tensors(used[name])])
            digests[name] = hashlib.sha256(words.encode()).hexdigest()
    return ascii(of_tensors(results))


def _is_no_setting(node: NodeDef) -> bool:
    """Say whether a node is a constant that holds data or a seed, which may be random."""
    if node.op != "Const":
        return False
    size = np.prod([axis.size for axis in node.attr["value"].tensor.tensor_shape.dim])
    return bool(size > MOST_ITEMS or re.search(r"(^|/)seed2?(_\d+)?(/|$)", node.name))


def _attributes(node: NodeDef, library: Mapping[str, FunctionDef]) -> Iterator[tuple[str, object]]:
    for key, value in node.attr.items():
        called = [one.name for one in (value.func, *value.list.func) if one.name]
        if called:
            yield key, [_of_body(name, library) for name in called]
        elif not _NO_ATTRIBUTES.search(key):
            yield key, value.SerializeToString(deterministic=True)


def _of_body(name: str, library: Mapping[str, FunctionDef]) -> str:
    body = library[name]
    inputs = [argument.name for argument in body.signature.input_arg]
    results = [body.ret[argument.name] for argument in body.signature.output_arg]
    results += [f"^{node}" for node in body.control_ret.values()]
    return _digest(body.node_def, inputs, results, library)
