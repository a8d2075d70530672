"""The functions in a live graph's library, and the graphs in which they were traced."""

from __future__ import annotations

from types import FrameType

from visualizable._source.compiled.frame_locals import with_callers
from visualizable._tensorflow import private
from visualizable._tensorflow.types import FunctionDef, Graph

_REWRITTEN = "_rewritten"
_FORWARD = "forward_function_name"


def holder(body: Graph, frame: FrameType) -> object:
    """Return what the library's function will keep of the graph that `frame` begins to trace.

    That is the graph itself. A `Defun` throws its graph away, and so has to stand for it.
    """
    if isinstance(body, private.DefunGraph):
        for caller in with_callers(frame):
            if caller.f_code is private.Defun._create_definition_if_needed_impl.__code__:
                return caller.f_locals["self"]
    return body


def holder_in(graph: Graph, name: str) -> object:
    """Return the `holder` of a function in a graph's library, or None if it has none."""
    name = as_first_traced(graph, name)
    function = graph._functions.get(name)
    return function if isinstance(function, private.Defun) else body_of(graph, name)


def as_first_traced(graph: Graph, name: str) -> str:
    """Return the name that a branch or loop body had before a gradient added outputs to it."""
    while name.endswith(_REWRITTEN) and name[: -len(_REWRITTEN)] in graph._functions:
        name = name[: -len(_REWRITTEN)]
    return name


def definition_in(graph: Graph, name: str) -> FunctionDef | None:
    """Return the FunctionDef of a function in a graph's library, or None if it has none."""
    function = graph._functions.get(name)
    found: FunctionDef | None = getattr(function, "cached_definition", None)
    return found or (function and function.definition)


def body_of(graph: Graph, name: str) -> Graph | None:
    """Return the graph that a function of the library keeps, or None if it keeps none."""
    function = graph._functions.get(name)
    state = getattr(function, "__dict__", {})  # The `graph` property would import a new graph.
    return getattr(function, "_cached_graph", None) or state.get("graph")


def result_keys(graph: Graph) -> dict[str, str | None]:
    """Map the name of each op that gives a function's result to its key in a dictionary, if any."""
    returned = getattr(graph, "structured_outputs", None)
    items = returned.items() if isinstance(returned, dict) else ()
    keys = {id(value): key for key, value in items if isinstance(key, str)}
    return {tensor.op.name: keys.get(id(tensor)) for tensor in getattr(graph, "outputs", ())}


def forward_function(graph: Graph, function: FunctionDef) -> str | None:
    """Return the name of the function that a FunctionDef is the gradient of, if it is one."""
    if _FORWARD in function.attr:
        return str(function.attr[_FORWARD].s.decode())
    forward = getattr(body_of(graph, function.signature.name), "_forward_graph", None)
    return getattr(forward, "name", None)
