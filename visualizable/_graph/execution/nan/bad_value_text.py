"""The words for where a NaN or an Inf began."""

from __future__ import annotations

import os
import re
from dataclasses import replace

import numpy as np

from visualizable._base.text import capped, cite
from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.analysis.dataflow import flow, state
from visualizable._graph.analysis.dataflow.program import Op, Port
from visualizable._graph.analysis.dataflow.running_order import handed_on, next_values
from visualizable._graph.execution.copy.harmless import without_feeding_advice
from visualizable._graph.view.facts import Origin, origin_at
from visualizable._source.assignments import assigned_names
from visualizable._source.display.blanking import without_comments
from visualizable._source.unpacking import unpacked_names
from visualizable._tensorflow.hooks import call_parts
from visualizable._tensorflow.live import copies
from visualizable._tensorflow.protos import op_kinds, structures

from . import bad_elements
from .bad_elements import Index
from .bad_value import BadValue
from .blame import Chain
from .culprits import same_element
from .probing import Event
from .provenance import Element

_MOST_INPUTS = 12
_LEAKED = (
    "  The program masks {0} where it is {1}, but only afterwards, and 0 times {1} is NaN.\n"
    "  Replace those elements by a number before they are used."
)
_UNNAMED = re.compile(r"Variable(_\d+)?")
_SPREADING = ("Tile", "Reshape", "ExpandDims", "Identity", "_Arg")
_KERAS_PARTS = ("inputs", "labels", "sample_weight")
_NEAR = 4  # A statement that uses a feed lies within so many ops of it.


def describe(analysis: Analysis, chain: Chain, names_end: bool = False) -> BadValue:
    """Return the `BadValue` for the element that began a chain, or else for its leak."""
    element = chain.leak or chain.links[0]
    event, port, _ = element
    op, array = event.op, event.outputs[port]
    if event.time >= 0 and not any(map(bad_elements.has_bad, event.inputs)):
        element = element._replace(at=bad_elements.first(bad_elements.is_bad(array)))
    origin = _origin(analysis, _vectorised_from(op))
    is_gradient = op in analysis.roles.gradients and event.time >= 0
    lines = [_headline(analysis, chain, is_gradient)]
    if origin is not None:
        lines.append(_statement(origin))
        callers = [cited(frame.file, frame.line) for frame in origin.stack[-2:-5:-1]]
        if callers:
            lines.append(f"  called from {', '.join(callers)}")
    lines.append(f"  It is {_spell(array)}, and {_value(array, element.at)}{_share(array)}.")
    inputs = [
        _input(analysis, element, at) for at, given in enumerate(event.inputs) if given is not None
    ]
    if inputs:
        lines += ["  Its inputs:", *(f"    {line}" for line in capped(inputs, _MOST_INPUTS))]
    if chain.leak is not None:
        lines.append(_LEAKED.format(_given(analysis, chain.links[0]), chain.links[0].kind))
    if names_end and len(chain.links) > 1:
        lines.append(f"  It reaches only {_end(analysis, chain)}.")
    kind = element.kind.lstrip("-")
    return BadValue(op.name, origin, is_gradient, kind, element.at, None, "\n".join(lines))


def unexplained(
    analysis: Analysis, op: Op, kind: str, index: Index, steps: range, why: str
) -> BadValue:
    """Return the `BadValue` for a variable or a result whose cause cannot be found, and why not."""
    why = without_feeding_advice(why.rstrip("."))
    which = f"It went bad in one of steps {steps[0]} to {steps[-1]}, which"
    which = "The step" if len(steps) == 1 else which
    last = f"{which} cannot be replayed to find the cause, since {why}."
    found = _holder(analysis, op, kind, index, "the first bad {} is {}{}.", last)
    return replace(found, step=steps[-1], _when="at" if len(steps) == 1 else "by")


def unsearched(
    name: str, what: str, origin: Origin | None, kind: str, index: Index, step: int
) -> BadValue:
    """Return the `BadValue` for a "result" or a "variable" of eager code that has no graph."""
    where = f" of this statement is bad{f', at {list(index)}' if index else ''}"
    lines = [f"a {what}{where}.", _statement(origin)] if origin else [f"a {what} is bad."]
    lines.append("  It may have begun earlier in the step, which cannot be searched.")
    return BadValue(name, origin, False, kind.lstrip("-"), index, step, "\n".join(lines))


def came_bad(
    analysis: Analysis, op: Op, kind: str, index: Index, place: tuple[str, int] | None
) -> BadValue:
    """Return the `BadValue` for a variable that no step spoiled, and that `place` assigned."""
    last = "No step did that: it was initialised, restored or assigned so."
    last = f"No step did that: it was last assigned at {cited(*place)}." if place else last
    return _holder(analysis, op, kind, index, "the {} {} is bad{}.", last)


def _holder(analysis: Analysis, op: Op, kind: str, index: Index, first: str, last: str) -> BadValue:
    """Describe a variable or a result. `first` takes what it is, its name and its element."""
    placed = next((placed for placed in analysis.variables if placed.op is op), None)
    name, what = (placed.path, "variable") if placed else (op.name, "result")
    if placed and "/" not in name and not _UNNAMED.fullmatch(placed.variable.key):
        name = placed.variable.key  # `kernel` alone is vague.
    # A function's handle of a variable has only the line that traced it.
    known = placed.first_user if placed and flow.is_captured_handle(op) else op
    origin = _origin(analysis, known) if known else None
    lines = [first.format(what, name, f", at {list(index)}" if index else "")]
    lines += [_statement(origin), f"  {last}"] if origin else [f"  {last}"]
    return BadValue(name, origin, False, kind.lstrip("-"), index, None, "\n".join(lines))


def _headline(analysis: Analysis, chain: Chain, is_gradient: bool) -> str:
    """Return the sentence that names what is to blame."""
    element = chain.leak or chain.links[0]
    event, op = element.event, element.event.op
    if chain.is_given and chain.leak is None and op.type in op_kinds.CALLS:
        return f"it began inside the call {op.name}, which cannot be run again as it ran."
    if chain.is_given and chain.leak is None:
        return f"{_given(analysis, element)} was bad before anything was computed."
    subject = f"{op.name} ({op.type})"
    if state.changed_inputs(op):
        changed = (variable.name for variable in state.variables_behind(op.inputs[element.port]))
        subject += f", the update of {' or '.join(sorted(changed))}"
    elif is_gradient:
        subject += ", the gradient of this statement"
    verb = "began in" if chain.leak is None else "leaked through"
    return f"it {verb} {subject}{_iterations(analysis, event)}."


def _given(analysis: Analysis, element: Element) -> str:
    """Name a value that a step was given, as in "the feed labels"."""
    op = element.event.op
    if op in analysis.roles.variables or state.is_variable(op):
        return f"the weight {op.name}"
    if op.type == "Const":
        return f"the constant {op.name}"
    what = "batch" if op_kinds.is_unrepeatable(op.type) else "feed"
    return f"the {what} {_feed_name(analysis, op, element.port)}"


def _end(analysis: Analysis, chain: Chain) -> str:
    """Name the result or the variable that a chain spoils, with the line that computed it."""
    key = call_parts.result_keys(analysis.contents.live_graph).get(chain.end[0].node.live)
    op = chain.links[-1].event.op
    return (op.name if key is None else f"the result [{key!r}]") + _where(analysis, op)


def _iterations(analysis: Analysis, event: Event) -> str:
    """Name the iteration of each loop around an event. A gradient's loop undoes the last first."""
    forward = event.op.forward
    around = {region.key for region in analysis.control.regions.get(forward or event.op, ())}
    said = [
        f"turn {at if loop.key in around else loop.iterations + 1 - at} of {loop.iterations}"
        for loop, at in reversed(event.iterations)
    ]
    return f", in {', within '.join(said)}" if said else ""


def _vectorised_from(op: Op) -> Op:
    """Return the op that a Jacobian's op is the gradient of, if it takes that one's result."""
    source = op.inputs[0][0] if op.type.endswith("Grad") and op.forward is None else op
    while source is not op and source.inputs and source.type in _SPREADING:
        source = source.inputs[0][0]
    return source if f"{source.type}Grad" == op.type and "pfor/" in op.node.live else op


def _origin(analysis: Analysis, op: Op) -> Origin | None:
    is_own = op.node.forward is None and op.node.stack == analysis.source_of(op)
    return origin_at(analysis.stack_of(op), (op if is_own else op.leading_back()).node.variable)


def _input(analysis: Analysis, element: Element, position: int) -> str:
    """Describe one input: its name, its shape, its value at the bad element, and its line."""
    op, port = _named(element.event.op.inputs[position])
    array, index = element.event.inputs[position], same_element(element, position)
    index = () if array.ndim == 0 else index
    said = _range(array) if index is None else _value(array, index)
    name = f"{op.name}:{port}" if port else op.name
    return f"{name}{_where(analysis, op)} is {_spell(array)}, and {said}"


def _named(tensor: Port) -> Port:
    """Return the tensor that the user knows, past reads and the entries of loops and branches."""
    op, port = tensor
    is_named = op.type == "Identity" and op.node.variable is not None
    is_known = is_named and not state.is_variable(op.inputs[0][0])
    if is_known or op.type not in op_kinds.HANDS_ON_VARIABLE:
        return tensor
    handed = handed_on(op)
    sources = handed[port] if handed else op.inputs[:1]
    return _named(sources[0]) if len(sources) == 1 and not next_values(op) else tensor


def _spell(array: np.ndarray) -> str:
    return structures.spell(copies.dtype_of(array), array.shape)


def _value(array: np.ndarray, index: Index) -> str:
    return f"holds {_number(array[index])}" + (f" at {list(index)}" if index else "")


def _share(array: np.ndarray) -> str:
    count = np.count_nonzero(bad_elements.is_bad(array))
    return f" ({count:,} of {array.size:,} are not finite)" if array.size > 1 else ""


def _range(array: np.ndarray) -> str:
    if not array.size:
        return "is empty"
    array = bad_elements.as_numbers(array)
    return f"ranges from {_number(array.min())} to {_number(array.max())}"


def _number(element: object) -> str:
    value = bad_elements.as_numbers(element).item()
    digits = str(value) if isinstance(value, int) else f"{value:.6g}"
    return bad_elements.kind_of(element) or digits


def _statement(origin: Origin) -> str:
    code = without_comments(origin.code) if origin.code else f"in {origin.function}"
    return f"  {cited(origin.file, origin.line)}: {code}"


def _where(analysis: Analysis, op: Op) -> str:
    origin = _origin(analysis, op)
    return f" ({cited(origin.file, origin.line)})" if origin else ""


def cited(file: str, line: int) -> str:
    """Return `file:line`, with the path from the working directory if it lies below that."""
    return cite(file, line, os.getcwd())


def _feed_name(analysis: Analysis, op: Op, port: int) -> str:
    """Return the Python variable that holds a given tensor, or else its role, or else its op."""
    graph = analysis.contents.live_graph
    part = None if op.body else call_parts.part_at(graph, op.node.live, port)
    if part is None:
        return _assigned(analysis, op, port)
    name, path = part.parameter, part.path
    is_tuple = bool(path) and isinstance(path[0], int)
    names = _unpacked(analysis, op, name) if is_tuple else []
    if part.is_keras_batch and not names:
        names, path = list(_KERAS_PARTS), path if is_tuple else (0, *path)
    if names and path[0] < len(names) and names[path[0]]:
        name, path = names[path[0]], path[1:]
    elif not is_tuple:
        return op.name
    return name + "".join(f"[{key!r}]" for key in path)


def _assigned(analysis: Analysis, op: Op, port: int) -> str:
    """Return `labels` for the second output of `images, labels = iterator.get_next()`."""
    if len(op.outputs) < 2:
        return op.name
    stack = analysis.stack_of(op)
    names = assigned_names(stack[-1].code or "") if stack else []
    return names[port] if len(names) == len(op.outputs) else f"{op.name}:{port}"


def _unpacked(analysis: Analysis, op: Op, parameter: str) -> list[str]:
    """Return the names into which a function that uses a feed has unpacked its parameter."""
    users = sorted(flow.within([op], lambda op: op.consumers, _NEAR), key=lambda op: op.position)
    frames = dict.fromkeys(frame for user in users for frame in analysis.stack_of(user))
    sources = analysis.facts.sources
    found = (unpacked_names(sources.get(at.file, ""), at.line, parameter) for at in frames)
    return next(filter(None, found), [])
