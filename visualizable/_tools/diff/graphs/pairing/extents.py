"""The ops of each graph that are compared.

Saving a model wraps it in calls and adds a saver, and freezing it turns its variables into
constants and cuts off the rest. Such a copy is compared *bare*: by the ops that compute.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Container, Hashable, Iterable, Mapping, NamedTuple, Sequence

from visualizable._base.walks import reach
from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Op, Port
from visualizable._tensorflow.protos import op_kinds, settings


class Extent(NamedTuple):
    """The ops of one side that are compared, and how."""

    ops: list[Op]
    results: Mapping[Op, Hashable] = {}  # with their positions or keys.
    is_bare: bool = False
    is_beside_frozen: bool = False  # One side's weights are constants, and the other's are not.


def extents(before: Analysis, after: Analysis, of_signature: bool) -> tuple[Extent, Extent]:
    """Return the extent of each side. `of_signature` says that the user chose one signature."""
    forms = [_is_frozen(side) for side in (before, after) if side.weights]
    is_beside_frozen = len(set(forms)) > 1
    is_bare = is_beside_frozen or bool(before.facts.signatures) != bool(after.facts.signatures)
    if is_bare or of_signature:
        trains = before.roles.trains and after.roles.trains and not of_signature
        first, second = (
            Extent(_computing(one, other, trains), _by_key(one, other), True, is_beside_frozen)
            for one, other in ((before, after), (after, before))
        )
        return first, second
    files = {side.contents.path is None for side in (before, after) if side.contents.traced}
    is_one_eager = before.contents.is_eager != after.contents.is_eager  # It hands out no results.
    if is_one_eager or (len(files) > 1 and not _builds_eagerly()):  # A Keras file is built eagerly.
        old, new = (_without_hand_overs(side.program.ops) for side in (before, after))
        return Extent(old, is_bare=True), Extent(new, is_bare=True)
    are_calls = all("" in side.program.boxes for side in (before, after))
    olds, news = (_by_position(side) if are_calls else {} for side in (before, after))
    return Extent(_whole(before, after), olds), Extent(_whole(after, before), news)


def _builds_eagerly() -> bool:
    from visualizable._tensorflow.live import purposes  # A trace has imported TensorFlow already.

    return purposes.builds_eagerly()


def handed_from(ops: Iterable[Op], through: Container[str]) -> set[Op]:
    """Return some ops, and those whose values come to them only through ops of some types."""
    return reach(ops, lambda op: [op.inputs[0][0]] if op.type in through and op.inputs else [])


def behind_calls(op: Op, port: int, is_bare: bool = False) -> Port:
    """A call, a loop or a list only hands a value on, at a port that any new one may shift."""
    while True:
        handed = [] if op.type in op_kinds.CHOICES else (op.returns or [])[port : port + 1]
        if op.type == "IdentityN" and port < len(op.inputs):
            op, port = op.inputs[port]
        elif any(handed):
            op, port = handed[0][0]
        elif is_bare and op.inputs and (op.type in op_kinds.HANDS_ON_PLAINLY or _is_invariant(op)):
            op, port = op.inputs[0]
        else:
            return op, port


def _is_invariant(op: Op) -> bool:
    """Say whether an op is a loop's variable that the loop only carries along, as a weight."""
    if op.type not in ("Merge", op_kinds.LOOP_VARIABLE) or len(op.inputs) != 2:
        return False
    following = op.inputs[1][0]
    while following.type in op_kinds.HANDS_ON_PLAINLY and following.inputs:
        following = following.inputs[0][0]
    return following is op


def is_lookup(op: Op) -> bool:
    """Say whether an op takes rows of a table. Freezing gives that op another type and an axis."""
    if op.type == "GatherV2" and len(op.inputs) == 3:
        return settings.whole_numbers(op.inputs[2][0].proto, "value") == (0,)
    return op.type == "ResourceGather"


def _by_position(analysis: Analysis) -> dict[Op, Hashable]:
    return {op: number for number, (op, _) in enumerate(analysis.program.results, 1)}


def _by_key(analysis: Analysis, other: Analysis) -> dict[Op, Hashable]:
    """Say which outputs each op gives. Saving reorders them, so only equal keys can tell."""
    keys, found = _output_keys(analysis), defaultdict(list)
    if len(keys) > 1 and set(keys) == set(_output_keys(other)):
        for key, result in sorted(zip(keys, analysis.program.results), key=lambda pair: pair[0]):
            op, port = behind_calls(*result, is_bare=True)
            found[op].append(f"{key} at output {port}" if port else key)
    return {op: ", ".join(texts) for op, texts in found.items()}


def _output_keys(analysis: Analysis) -> Sequence[str]:
    """Return the key of each result: a signature's own, or the one that an export would give."""
    call, count = analysis.program.boxes.get(""), len(analysis.program.results)
    keys: Sequence[str] = ()
    if analysis.facts.signatures:
        keys = analysis.contents.output_keys.get(next(iter(analysis.facts.signatures)), ())
    elif call is not None and isinstance(call.outputs, dict):
        keys = sorted(call.outputs)
    elif call is not None and isinstance(call.outputs, list):
        keys = [f"output_{number}" for number in range(len(call.outputs))]
    return keys if len(keys) == count else ()


def _is_frozen(analysis: Analysis) -> bool:
    return all(op is not None and op.type == "Const" for _, op, _ in analysis.weights)


def _whole(analysis: Analysis, other: Analysis) -> list[Op]:
    """Return all ops. Two tensors of one graph are compared by what each needs, though."""
    program, graph = analysis.program, analysis.contents.live_graph
    are_apart = program.results and other.program.results
    if graph is None or graph is not other.contents.live_graph or not are_apart:
        return program.ops
    needed = reach((op for op, _ in program.results), flow.needs)
    return [op for op in program.ops if op in needed]


def _computing(analysis: Analysis, other: Analysis, trains: bool) -> list[Op]:
    """Return the ops that compute a side's results and its writes, but none of a saver's."""
    program, results = analysis.program, _results(analysis, other)
    restored = flow.fed_by({op for op in program.ops if op.type.startswith("Restore")})
    run = program.ops if trains else reach((op for op, _ in results), flow.needs)
    writes = [(op, 0) for op in run if flow.is_write(op) and op not in restored]

    def earlier(at: Port) -> list[Port]:
        op, port = at
        return op.inputs[:2] if is_lookup(op) else op.sources(port if port >= 0 else None)

    needed = {op for op, _ in reach([*results, *writes], earlier)}
    return _without_hand_overs([op for op in program.ops if op in needed])


def _without_hand_overs(ops: list[Op]) -> list[Op]:
    return [op for op in ops if op.type != "NoOp" and behind_calls(op, 0, is_bare=True)[0] is op]


def _results(analysis: Analysis, other: Analysis) -> list[Port]:
    """A whole graph's results are those that its copy kept, which have their names there too."""
    live = {op.node.live: op for op in analysis.program.top}
    is_copy = other.facts.signatures or (other.weights and _is_frozen(other))
    kept = [(op.node.live, port) for op, port in other.roles.results] if is_copy else []
    if analysis.roles.has_stated_results or not kept or any(name not in live for name, _ in kept):
        return analysis.roles.results
    return [(live[name], port) for name, port in kept]
