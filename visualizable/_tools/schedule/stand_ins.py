"""Zeros for what a stored graph takes from outside, and the notes that say so."""

from __future__ import annotations

from typing import Iterable, NamedTuple, Sequence

from visualizable._base.errors import VisualizableError
from visualizable._base.walks import reach
from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Op, Port, Program
from visualizable._graph.view.script_steps import ScriptStep, SeenTensor
from visualizable._tensorflow.live import copies
from visualizable._tensorflow.protos import dtypes, op_kinds, structures, tensor_shapes
from visualizable._tensorflow.protos.tensor_names import op_of
from visualizable._tensorflow.types import GraphDef

from .fetches import Fetched, listed

_NO_STEP = ScriptStep((), False, {}, {}, None)


class StandIn(NamedTuple):
    """Says what one tensor is fed."""

    dtype: str
    shape: tuple[int, ...]
    setting: object  # This is the scalar or the shape that the script fed, or None for zeros.
    is_assumed: bool  # Neither the graph, nor the script's step, nor the user gave all its sizes.

    def array(self) -> object:
        """Return the value to feed."""
        try:
            if self.setting is None:
                return copies.zeros(self.shape, self.dtype)
            return copies.as_array(self.setting, self.dtype)
        except (MemoryError, OverflowError, ValueError) as error:
            spelled = structures.spell(self.dtype, self.shape)
            raise VisualizableError(f"no stand-in of {spelled} can be made: {error}") from None


def find(analysis: Analysis, fetched: Fetched) -> dict[Port, StandIn]:
    """Return a stand-in for each input that the fetches need, and that the user did not feed."""
    program, step = analysis.program, fetched.step or _NO_STEP
    tensors = {f"{op.node.live}:{port}": (op, port) for op in program.top for port in _ports_of(op)}
    both = {**step.batches, **step.feeds}
    seen = {tensors[name]: tensor for name, tensor in both.items() if name in tensors}
    given = set(map(program.port, analysis.contents.arrays))
    fed = {op for op, _ in (*seen, *given)}

    def before(op: Op) -> Iterable[Op]:
        return () if op in fed or _gives_batches(op) else flow.needs(op)

    needed = reach((op for op, _ in fetched.ports), before)
    ports = [
        (op, port)
        for op in program.top
        if op in needed
        for port in _ports_of(op)
        if (op, port) in seen or flow.needs_feeding(op) or _gives_batches(op)
    ]
    sizes = _Sizes(analysis, seen, step.batch_size)
    return {at: sizes.stand_in(at) for at in ports if at not in given}


def _ports_of(op: Op) -> list[int]:
    """List the outputs of an op that can be fed."""
    return [at for at, (dtype, _) in enumerate(op.outputs) if dtype not in (*dtypes.HANDLES, "?")]


def _gives_batches(op: Op) -> bool:
    """Say whether an op takes plain values from an iterator, a queue, a file or Python code."""
    is_outside = op_kinds.takes_batch(op.type) or op.type in (*op_kinds.PY_FUNCS, "ReadFile")
    return is_outside and op.body is None and 0 < len(_ports_of(op)) == len(op.outputs)


def put_placeholders(graph_def: GraphDef, program: Program, fed: Sequence[str]) -> dict[str, str]:
    """Replace each op that gives batches and is fed whole, and return its tensors' new names.

    Feeding the op itself would not do. TensorFlow 1.15 then skips Grappler, and later versions make
    folded constants wait for the op, which so runs after all.
    """
    moved: dict[str, str] = {}
    for node in list(graph_def.node):
        op = program.by_name[node.name]
        tensors = [f"{op.name}:{port}" for port in range(len(op.outputs))]
        if _gives_batches(op) and set(tensors).issubset(fed):
            del node.input[:]
            for port, tensor in enumerate(tensors):
                made = graph_def.node.add(name=f"{op.name}/stand_in_{port}") if port else node
                copies.make_placeholder(made, *op.output(port))
                moved[tensor] = f"{made.name}:0"
    # XLA cannot compile a placeholder that something waits for.
    waits = {"^" + op_of(tensor) for tensor in moved}
    for node in graph_def.node if moved else ():
        node.input[:] = [moved.get(name, name) for name in node.input if name not in waits]
    return moved


class _Sizes:
    """Fills in the sizes that a graph leaves open, from the script's step and the user's inputs."""

    def __init__(self, analysis: Analysis, seen: dict[Port, SeenTensor], batch_size: int | None):
        self._seen, self._batch_size = seen, batch_size
        self._resized: dict[int, int] = {}  # This maps the script's batch size to the user's.
        program = analysis.program
        for name, shape in analysis.facts.input_shapes.items():
            if program.has(name) and shape and shape[0] is not None:
                self._batch_size = shape[0]
                earlier = seen.get(program.port(name))
                self._resized.update(dict.fromkeys(earlier.shape[:1] if earlier else (), shape[0]))

    def stand_in(self, at: Port) -> StandIn:
        """Return what to feed one tensor."""
        (dtype, stated), seen = at[0].output(at[1]), self._seen.get(at)
        if seen is not None and (stated is None or len(stated) == len(seen.shape)):
            fits = tensor_shapes.are_compatible(stated, seen.shape)
            if fits and seen.value is not None and dtype != "string":
                return StandIn(dtype, seen.shape, seen.value, False)
            first = [self._resized.get(size, size) for size in seen.shape[:1]]
            known = tensor_shapes.merged(stated, (*first, *seen.shape[1:]))
        elif stated and stated[0] is None:
            known = (self._batch_size, *stated[1:])
        else:
            known = stated
        shape = tuple(1 if size is None else size for size in known or ())
        return StandIn(dtype, shape, None, known is None or None in known)


def notes(found: dict[Port, StandIn]) -> list[str]:
    """Say what stood in for each input, and which sizes had to be assumed."""
    zeros, settings, assumed = [], [], []
    for (op, port), stand_in in found.items():
        name = f"{op.name}:{port}" if len(op.outputs) > 1 else op.name
        if stand_in.setting is None:
            zeros.append(f"{name} {structures.spell(stand_in.dtype, stand_in.shape)}")
        else:
            value = stand_in.setting
            settings.append(f"{name}={value:g}" if type(value) is float else f"{name}={value}")
        if stand_in.is_assumed:
            assumed.append(name)
    sentences = {
        f"Zeros stand in for {listed(zeros)}.": zeros,
        f"As in the script, it is fed {listed(settings)}.": settings,
        f"The shape of {listed(assumed)} is not all known, so an open size is taken as 1 and "
        "no shape as a scalar.": assumed,
    }
    return [sentence for sentence, names in sentences.items() if names]
