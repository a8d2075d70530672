"""The choice of what a schedule of a stored graph fetches."""

from __future__ import annotations

from typing import Iterable, NamedTuple, Sequence

from visualizable._base.errors import VisualizableError
from visualizable._base.text import first_few
from visualizable._base.walks import grouped, reach
from visualizable._graph.analysis import outputs
from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Op, Port
from visualizable._graph.view.script_steps import ScriptStep
from visualizable._tensorflow.protos import dtypes, tensor_names

_MOST_NAMED = 4


class Fetched(NamedTuple):
    """What one run fetches. The port -1 stands for an op that is only run."""

    ports: list[Port]
    basis: str = ""  # This completes "It fetches ...", and is empty where the caller chose.
    step: ScriptStep | None = None  # This is the run of the script whose feeds suit the ports.
    is_default: bool = False  # Nobody asked for these ports, so some may be left out.


def listed(names: Iterable[str]) -> str:
    """Join some names for a note, and count those that are too many to show."""
    return first_few(dict.fromkeys(names), _MOST_NAMED)


def spelled(ports: Iterable[Port]) -> str:
    """Name some tensors and ops for a note. A function's many writes and reads are only counted."""
    ports = list(ports)
    ops = [op.name for op, port in ports if port < 0]
    tensors = [f"{op.name}:{port}" if port else op.name for op, port in ports if port >= 0]
    if tensors and len(ops) > _MOST_NAMED // 2:
        return f"{listed(tensors)}, and runs {len(ops):,} ops for their effects"
    return listed(ops + tensors)


def model_outputs(analysis: Analysis) -> Fetched:
    """Return the results that a view states, or else the last tensors of its model."""
    is_stated = bool(analysis.program.results)
    basis = "the graph's stated results" if is_stated else "the model's outputs"
    return Fetched(list(analysis.roles.results), basis, is_default=not is_stated)


def of_stored(analysis: Analysis, names: Sequence[str]) -> Fetched:
    """Return the named ops, the stated results, the script's step, a training op or the outputs."""
    live = {op.node.live: op for op in analysis.program.top}
    steps = [
        Fetched([_live_port(name, live) for name in step.fetches], "", step, is_default=True)
        for step in analysis.facts.script_steps
        if step.fetches and all(tensor_names.op_of(name) in live for name in step.fetches)
    ]
    if names or analysis.program.results:
        asked = Fetched([_named_port(analysis, name) for name in names], "as was asked")
        asked = asked if names else model_outputs(analysis)
        return asked._replace(step=_nearest(asked.ports, steps))
    if steps:
        first = steps[0]
        kind = "training step" if first.step and first.step.trains else "most frequent run"
        others = [at for other in steps[1:] for at in _trainers(analysis, other.ports)]
        others = [at for at in others if at not in first.ports]
        more = f"; the script also ran {spelled(others)}" if others else ""
        return first._replace(basis=f"the script's {kind}{more}")
    trainers = [(op, -1) for op in _training_ops(analysis)]
    if trainers:
        basis = "the training step, which is inferred, since the file does not say what was run"
        return Fetched([*outputs.returned(analysis.program), *trainers], basis, is_default=True)
    return model_outputs(analysis)


def _port(op: Op, port: int) -> Port:
    """Return a tensor to fetch, or its op if it has no value that a session could hand out."""
    has_value = 0 <= port < len(op.outputs) and op.output(port).dtype not in dtypes.HANDLES
    return op, port if has_value else -1


def _live_port(name: str, live: dict[str, Op]) -> Port:
    op, port, *_ = tensor_names.parse(name)
    return _port(live[op], -1 if port is None else port)


def _named_port(analysis: Analysis, name: str) -> Port:
    """Return the tensor or op that a user's name stands for."""
    found = analysis.contents.find_name(name)[0]
    if found.among is not analysis.contents.facts.nodes:
        call = f"; fetch its call, {found.calls[0].node.name}" if found.calls else ""
        raise VisualizableError(f"{name}: lies inside a function, and cannot be fetched{call}")
    op, port = analysis.program.by_name[found.node.name], tensor_names.port_of(name)
    if port >= max(len(op.outputs), 1):
        raise VisualizableError(f"{name}: {op.name} has only {len(op.outputs)} output(s)")
    return _port(op, port)


def _nearest(ports: list[Port], steps: list[Fetched]) -> ScriptStep | None:
    """Return the step that ran most of what some tensors and ops need."""
    needed = reach((op for op, _ in ports), flow.needs)

    def shared(fetched: Fetched) -> int:
        return len(needed & reach((op for op, _ in fetched.ports), flow.needs))

    return max(steps, key=shared).step if steps else None


def _updates(analysis: Analysis) -> set[Op]:
    """Return the graph's own ops that write what was computed from a gradient, or hold one."""
    return {op.top() for op in analysis.roles.updates if flow.is_write(op)}


def _trainers(analysis: Analysis, ports: list[Port]) -> list[Port]:
    """Keep the tensors and ops that wait for an update."""
    updates = _updates(analysis)
    return [at for at in ports if not updates.isdisjoint(reach([at[0]], flow.needs))]


def _training_ops(analysis: Analysis) -> list[Op]:
    """List the last ops that wait for the updates, such as the one that `minimize` returns."""
    top = analysis.program.top
    unsaving = (op for op in top if not op.type.startswith("Save"))
    working = (op for op in unsaving if not outputs.REPORTS.fullmatch(op.type))
    after = grouped((earlier, op) for op in working for earlier in (*dict(op.inputs), *op.controls))
    waiting = reach(_updates(analysis), after.__getitem__)
    return [op for op in top if op in waiting and not after[op]]
