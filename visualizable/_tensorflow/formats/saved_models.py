"""What a MetaGraphDef states: its tags, signatures and kinds of variable."""

from __future__ import annotations

from typing import Any, Iterable, Iterator, NamedTuple

import tensorflow.compat.v1 as tf
from tensorflow.core.framework import variable_pb2

from visualizable._tensorflow.protos.graph_variables import StatedVariables
from visualizable._tensorflow.protos.nodes import SHAPES
from visualizable._tensorflow.protos.tensor_names import op_of
from visualizable._tensorflow.types import MetaGraphDef, SignatureDef

from . import object_graphs

_DEFAULTS = (tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY, "__call__")


class SavedSignature(NamedTuple):
    """One way to call a saved model, by the names of its tensors."""

    inputs: dict[str, str]  # by key
    outputs: tuple[str, ...]
    output_keys: tuple[str, ...] = ()


def serving_first(meta_graphs: Iterable[MetaGraphDef]) -> list[MetaGraphDef]:
    """Sort MetaGraphDefs so that the one for serving, on no special device, is the first."""

    def rank(meta_graph: MetaGraphDef) -> tuple[bool, int]:
        tags = meta_graph.meta_info_def.tags
        return (False, len(tags)) if tf.saved_model.SERVING in tags else (True, 0)

    return sorted(meta_graphs, key=rank)


def signatures(meta_graph: MetaGraphDef) -> dict[str, SavedSignature]:
    """Return a MetaGraphDef's signatures, with the default one first.

    If it has none, a call of each function that was saved with the model is added to its graph.
    """
    found = {
        key: _stated(signature)
        for key, signature in meta_graph.signature_def.items()
        if not key.startswith("__saved_model")
    }
    found = found or dict(_added_calls(meta_graph))
    return {key: found[key] for key in sorted(found, key=lambda key: (key not in _DEFAULTS, key))}


def _stated(signature: SignatureDef) -> SavedSignature:
    outputs = dict(_tensors(signature.outputs))
    return SavedSignature(dict(_tensors(signature.inputs)), tuple(outputs.values()), tuple(outputs))


def _tensors(infos: Any) -> Iterator[tuple[str, str]]:
    """Yield the key and name of each tensor. A sparse or ragged one gives each of its parts."""
    for key in sorted(infos):
        info = infos[key]
        if info.name:
            yield key, info.name
        for field, name in info.coo_sparse.ListFields():
            yield f"{key}/{field.name.replace('_tensor_name', '')}", name
        for number, part in enumerate(info.composite_tensor.components):
            yield f"{key}/{number}", part.name


def _added_calls(meta_graph: MetaGraphDef) -> Iterator[tuple[str, SavedSignature]]:
    """Add a call of each function of the saved object, as it was first traced."""
    graph_def = meta_graph.graph_def
    library = {function.signature.name: function for function in graph_def.library.function}
    for key, name, captured in list(object_graphs.functions(meta_graph)):
        if name not in library or not library[name].signature.output_arg:
            continue
        function, taken = library[name], {node.name for node in graph_def.node}
        arguments, results = function.signature.input_arg, function.signature.output_arg
        shapes, inputs = function.attr["_input_shapes"].list.shape, {}
        for position, argument in enumerate(arguments[: len(arguments) - len(captured)]):
            node = graph_def.node.add(name=_unused(argument.name, taken), op="Placeholder")
            node.attr["dtype"].type = argument.type
            stated = function.arg_attr[position].attr[SHAPES].list.shape or shapes[position:]
            unknown = tf.TensorShape(None).as_proto()
            node.attr["shape"].shape.CopyFrom(stated[0] if stated else unknown)
            inputs[argument.name] = node.name
        kind = "StatefulPartitionedCall"
        call = graph_def.node.add(name=_unused(kind, taken), op=kind)
        call.input.extend([*inputs.values(), *captured])
        call.attr["f"].func.name = name
        call.attr["Tin"].list.type.extend(argument.type for argument in arguments)
        call.attr["Tout"].list.type.extend(result.type for result in results)
        outputs = tuple(f"{call.name}:{port}" for port in range(len(results)))
        yield key, SavedSignature({label: f"{op}:0" for label, op in inputs.items()}, outputs)


def _unused(name: str, taken: set[str]) -> str:
    numbered = (f"{name}_{number}" if number else name for number in range(len(taken) + 1))
    name = next(candidate for candidate in numbered if candidate not in taken)
    taken.add(name)
    return name


def stated_variables(meta_graph: MetaGraphDef) -> StatedVariables:
    """Return what a MetaGraphDef's object graph, or else its collections, say of its variables."""
    if any(node.HasField("variable") for node in meta_graph.object_graph_def.nodes):
        return object_graphs.stated_variables(meta_graph)
    keys, collections = tf.GraphKeys, meta_graph.collection_def
    if keys.GLOBAL_VARIABLES not in collections:
        return StatedVariables()

    def collected(key: str) -> frozenset[str]:
        """Return the ops in a collection, which holds either variables or tensors' names."""
        if key not in collections:
            return frozenset()
        definitions = map(variable_pb2.VariableDef.FromString, collections[key].bytes_list.value)
        names = [*collections[key].node_list.value, *(one.variable_name for one in definitions)]
        return frozenset(map(op_of, names))

    kept = collected(keys.GLOBAL_STEP) | collected(keys.METRIC_VARIABLES)
    return StatedVariables(collected(keys.TRAINABLE_VARIABLES), kept)
