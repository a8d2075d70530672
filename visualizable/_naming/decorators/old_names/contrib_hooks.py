"""Hooks that show the old names to the parts of `tf.contrib` and slim that read `.name`."""

from __future__ import annotations

import re
from types import FrameType
from typing import Callable, Iterable

import tensorflow.compat.v1 as tf

from visualizable._tensorflow import private
from visualizable._tensorflow.hooks import name_properties
from visualizable._tensorflow.hooks.interception import Arguments
from visualizable._tensorflow.live import graph_names
from visualizable._tensorflow.live.graph_names import GraphNames
from visualizable._tensorflow.live.graph_state import graph_of
from visualizable._tensorflow.protos.tensor_names import op_of, renamed
from visualizable._tensorflow.types import Operation, Tensor


def quantize(real: Callable[..., object], arguments: Arguments) -> object:
    """Rewrite a graph for quantization, which finds layers and makes keys from the ops' names."""
    names, scope = graph_names.of_graph(arguments["graph"]), arguments.get("scope")
    if names is not None:
        name_properties.on_read(_as_quantize_reads)
        if scope and _means_new_names(re.compile(re.escape(scope)).match, names.ops, names):
            names.warn(f"Nothing is quantized in {scope!r}. Pass the scope of the plain program.")
    return real(**arguments)


def _as_quantize_reads(thing: object, name: str, reader: FrameType) -> str:
    """Give `tf.contrib.quantize`, and no other code, the original name of an op."""
    is_quantize = private.QUANTIZE_PACKAGE in reader.f_globals.get("__name__", "")
    names = is_quantize and isinstance(thing, tf.Operation) and graph_names.of_graph(thing.graph)
    return names.original(name) if names else name


def _means_new_names(
    matches: Callable[[str], object], present: Iterable[str], names: GraphNames
) -> bool:
    """Tell whether a pattern matches some of the present names, and none of their originals."""
    return any(map(matches, present)) and not any(map(matches, map(names.original, present)))


def _names_among(things: Iterable[object]) -> GraphNames | None:
    return next(filter(None, (graph_names.of_graph(graph_of(thing)) for thing in things)), None)


def filter_variables(real: Callable[..., object], arguments: Arguments) -> object:
    """Filter variables by their old names, unless a pattern matches only new ones."""
    variables = arguments["var_list"] = list(arguments["var_list"])
    names = _names_among(variables)
    if names is None:
        return real(**arguments)
    present = [variable.name for variable in variables]
    for key in ("include_patterns", "exclude_patterns"):
        if arguments[key] is not None:
            patterns = map(re.compile, arguments[key])
            tests = [each.search if arguments["reg_search"] else each.match for each in patterns]
            chosen = (name for test in tests for name in _matching(test, present, names))
            arguments[key] = [f"^{re.escape(name)}$" for name in chosen]
    return real(**arguments)


def filter_by_regex(real: Callable[..., list[Operation | Tensor]], arguments: Arguments) -> object:
    """Select ops or tensors for the graph editor by their old names, or else by the new."""
    if not isinstance(arguments["ops"], (tf.Graph, list, tuple)):
        ops = arguments["ops"]
        arguments["ops"] = list(ops) if isinstance(ops, Iterable) else [ops]
    everything = real(**{**arguments, "regex": ""})
    names = _names_among(everything)
    if names is None:
        return real(**arguments)
    present = [thing.name for thing in everything]
    chosen = set(_matching(re.compile(arguments["regex"]).search, present, names))
    return [thing for thing in everything if thing.name in chosen]


def _matching(matches: Callable[[str], object], present: list[str], names: GraphNames) -> list[str]:
    """Return the present names whose originals match, or else those that match themselves."""
    swaps = {} if _means_new_names(matches, present, names) else names.originals
    return [name for name in present if matches(renamed(name, swaps))]


def name_variables(real: Callable[..., object], arguments: Arguments) -> object:
    """Call a function with the present names of the variables that its arguments name."""
    names = graph_names.of_graph(tf.get_default_graph())
    if names is None:
        return real(**arguments)

    def present(key: object) -> object:
        if isinstance(key, str) and op_of(key) not in names.ops:
            return renamed(key, names.renamed)
        return key

    for key, value in arguments.items():
        if isinstance(value, dict):
            arguments[key] = {present(name): item for name, item in value.items()}
        else:
            arguments[key] = present(value)
    return real(**arguments)
