"""This module infers a function's memory from its shapes, since the profiler measures none."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Mapping, NamedTuple, Sequence

from .._analysis.analysis import Analysis
from .._analysis.program import Op
from .._tensorflow import nodes
from .._tensorflow.step_stats import held_at_peak
from .._view.facts import Shape
from .._view.observations import TimedNode

# These ops allocate nothing for a step: they hand on a tensor, or hold one that outlives the step.
_SHARING = re.compile(
    r"(Ref)?(IdentityN?|Switch|Merge|Enter|Exit|NextIteration)|Reshape|Squeeze|ExpandDims|Bitcast"
    r"|(Stop|Prevent)Gradient|EnsureShape|ReadVariableOp|Const|Placeholder.*"
)
_MOST_UNKNOWN = 0.25  # If a greater share of the tensors has no size, the peak is unknown.


class Inferred(NamedTuple):
    """This is the memory that follows from the shapes, and from the order in which the ops ran."""

    nodes: list[TimedNode]  # These have the bytes of their outputs.
    held: dict[int, int] | None  # This has each op's bytes at the peak, by its position.
    unknown: int  # So many nodes have outputs of unknown size.


def infer(analysis: Analysis, ran: Sequence[TimedNode], fed: Mapping[str, Shape]) -> Inferred:
    """Work out a step's peak, taking each tensor to live from its op until its last use."""
    ops = _with_shapes(analysis, fed).program.ops
    turn = {ops[source]: at for at, node in enumerate(ran) for source in node.sources}
    last_use: dict[Op, int] = {}
    for op in reversed(ops):
        uses = [turn[user] for user in op.consumers if user in turn]
        handing_on = (user for user in op.consumers if user not in turn or _shares(user))
        last_use[op] = max([*uses, *(last_use.get(user, 0) for user in handing_on)], default=0)
    changes, sized, known, unknown = [], [], 0, 0
    for at, node in enumerate(ran):
        made = ops[node.sources[-1]] if node.sources else None
        size = 0 if made is None or _shares(made) else _output_bytes(made)
        known, unknown = known + bool(size), unknown + (size is None)
        sized.append(node._replace(bytes=size or 0))
        if made is not None and size:
            holder, freed = str(made.position), max(at, last_use[made])
            changes += [(2 * at, size, holder), (2 * freed + 1, -size, holder)]
    held = {int(holder): size for holder, size in held_at_peak(changes).items()}
    return Inferred(sized, held if unknown <= _MOST_UNKNOWN * (known + unknown) else None, unknown)


def _with_shapes(analysis: Analysis, fed: Mapping[str, Shape]) -> Analysis:
    """Return an analysis that knows the sizes which the function's trace left open."""
    shapes = {
        f"{op.name}:0": fed[f"{op.node.live}:0"]
        for op in analysis.program.top
        if f"{op.node.live}:0" in fed and _output_bytes(op) is None
    }
    if not shapes:
        return analysis
    facts = replace(analysis.contents.facts, input_shapes=shapes)
    return Analysis(replace(analysis.contents, facts=facts))


def _shares(op: Op) -> bool:
    return op.returns is not None or _SHARING.fullmatch(op.type) is not None


def _output_bytes(op: Op) -> int | None:
    """Return the bytes of the outputs that an op has to make, or None if they are unknown."""
    used = {port for user in op.consumers for source, port in user.inputs if source is op}
    total = 0
    for dtype, shape in (op.output(port) for port in used | {0} if port < len(op.outputs)):
        if dtype in ("resource", "variant"):
            continue
        if shape is None or None in shape:
            # A list of sizes or axes is too small to matter, however long it is.
            if dtype == "int32" and shape is not None and len(shape) == 1:
                continue
            return None
        total += nodes.element_count(shape) * nodes.bytes_of(dtype)
    return total
