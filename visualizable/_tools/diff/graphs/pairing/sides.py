"""One of the two compared graphs, as vertices that hold no names."""

from __future__ import annotations

from typing import Container, Hashable, Iterable, Iterator, NamedTuple, Sequence

from visualizable._base.walks import grouped, postorder, reach
from visualizable._graph.analysis.analysis import Analysis, cached_property
from visualizable._graph.analysis.dataflow import flow
from visualizable._graph.analysis.dataflow.program import Body, Op
from visualizable._graph.analysis.variable_kinds import OPTIMIZER
from visualizable._graph.view.facts import Origin, Output, Variable, origin_at
from visualizable._naming.core.gradient_paths import gradient_scopes
from visualizable._naming.hindsight.grouping import may_be_range
from visualizable._tensorflow.protos import function_calls, op_kinds, settings
from visualizable._tensorflow.protos.nodes import data_inputs
from visualizable._tensorflow.protos.tensor_names import op_of
from visualizable._tensorflow.types import FunctionDef
from visualizable._tools.diff.report.report import weights_of

from . import traits
from .extents import Extent, behind_calls, handed_from, is_lookup

#: The slots of inputs whose position says nothing.
ANYWHERE, CONTROL, AXIS = -1, -2, -3
_LISTING = {"AddN", "MergeSummary", "SaveV2", "SaveSlices", "IdentityN"}
_IN_ANY_ORDER = op_kinds.CALLS | op_kinds.LOOPS | _LISTING
_SEEDS = ("seed", "seed2")


class Link(NamedTuple):
    """One end of an edge: the vertex at the other end, and where the edge attaches."""

    slot: int  # which input of the reading op
    port: int  # which output of the op that is read
    vertex: Vertex


class Vertex:
    """One op as it is compared."""

    def __init__(self, op: Op, side: Side) -> None:
        self.op, self.side = op, side
        self.type = "Call" if op.type in side.library else op.type
        self.is_forward = op in side.roles.forward
        self.settings: dict[str, Hashable] = {}
        self.outputs = tuple(op.outputs)
        self.label = 0  # a hash of the type and the settings
        self.history = 0  # a hash of its label and the labels of all that it is computed from
        self.site: Hashable = None  # what ops that the same code made share
        self.statement: Hashable = None  # the same, whoever called that code
        self.name = side.without_ranges(op.name)
        self.stem = ""  # the name without TensorFlow's numbers
        self.inputs: list[Link] = []
        self.users: list[Link] = []
        self.variable: Variable | None = None  # the variable that it stands for
        self.owner = op  # the op whose statement it is listed under
        self.use: str | None = None  # which of batch norm's weights it is
        self.written: Vertex | None = None  # the variable that it writes
        self.partner: Vertex | None = None  # the vertex that it is on the other side

    @property
    def shared(self) -> Vertex:
        """Return the one vertex that stands for a matched pair, which is the second side's."""
        return self.partner if self.partner and self.side.is_before else self

    def has_other_optimizer(self) -> bool:
        """Say whether it is a slot that is matched, though no update that it serves is."""
        if self.op not in self.side.slots or self.partner is None:
            return False
        updates = [user for _, _, user in self.users if user.op in self.side.roles.updates]
        return bool(updates) and not any(op.partner for op in updates)


def connected(starts: Iterable[Vertex], among: Container[Vertex]) -> Iterator[set[Vertex]]:
    """Yield each group of linked vertices of `among` that holds one of `starts`."""

    def neighbours(vertex: Vertex) -> Iterator[Vertex]:
        return (end for _, _, end in (*vertex.inputs, *vertex.users) if end in among)

    seen: set[Vertex] = set()
    for start in starts:
        if start not in seen:
            group = reach([start], neighbours)
            seen |= group
            yield group


class Side:
    """The vertices of one graph, in the order in which they were made."""

    def __init__(self, analysis: Analysis, extent: Extent, is_before: bool) -> None:
        self.analysis, self.is_before = analysis, is_before
        self.facts, self.roles = analysis.facts, analysis.roles
        self._origins: dict[Hashable, Origin | None] = {}
        ops, results, self.is_bare, self.is_beside_frozen = extent
        functions = analysis.contents.graph_def.library.function
        self.library = {body.signature.name: body for body in functions}
        self.by_op = {op: Vertex(op, self) for op in ops}
        self.vertices = list(self.by_op.values())
        #: The optimizers' own variables.
        self.slots = {placed.op for placed in analysis.variables if placed.kind == OPTIMIZER}
        self.weights = weights_of(analysis)
        self._unnamed_gradients = traits.unnamed_gradients(analysis)
        owned = {**self._unnamed_gradients, **traits.penalties(analysis)}
        texts, uses = traits.spelled_names(analysis), traits.uses_of_weights(analysis)
        for vertex in self.vertices:
            vertex.settings = texts.get(vertex.op) or settings.settings(vertex.op.proto)
            vertex.owner, vertex.use = owned.get(vertex.op, vertex.op), uses.get(vertex.op)
            self._link(vertex)
            if vertex.type in op_kinds.PLACEHOLDERS and vertex.outputs:
                # The user may have chosen another shape than it states.
                vertex.settings["shape"] = vertex.outputs[0].shape
        if self.library:
            self._add_functions()
        self._add_variables()
        for vertex in self.vertices if self.is_bare else ():
            self._make_bare(vertex)
        for op in results.keys() & self.by_op.keys():
            self.by_op[op].settings["result"] = results[op]
        for vertex in self.vertices:
            skipped = ("value",) if vertex.variable and self.is_beside_frozen else _SEEDS
            kept = frozenset(item for item in vertex.settings.items() if item[0] not in skipped)
            vertex.label = hash((vertex.type, kept))
        # A file may list ops in any order, and a loop is cut.
        for vertex in postorder(self.vertices, lambda one: [end for _, _, end in one.inputs[::-1]]):
            inputs = sorted([(slot, port, end.history) for slot, port, end in vertex.inputs])
            vertex.history = hash((vertex.label, *inputs))

    def without_ranges(self, path: str) -> str:
        """Return a path without the ranges that group siblings, which any edit may regroup."""
        if "-" not in path:
            return path
        return "/".join(part for part in path.split("/") if part not in self._ranges)

    def origin_of(self, op: Op) -> Origin | None:
        """Return the statement that an op leads back to, which many ops share."""
        key = row, variable = self.analysis.source_of(op), op.leading_back().node.variable
        if row is not None and key not in self._origins:
            self._origins[key] = origin_at(self.facts.stack(row), variable)
        return self._origins.get(key)

    def is_backward(self, vertex: Vertex) -> bool:
        """Say whether an op is a gradient, a sum of them, or something that they left unused."""
        op, gradients = vertex.op, self.roles.gradients
        if op in gradients or op in self._unnamed_gradients:
            return True
        if op.type == "AddN" and not vertex.is_forward:  # A tape adds outside its own scope.
            return gradients.issuperset(flow.producers(op))
        return not self._backward_scopes.isdisjoint(gradient_scopes(op.node.original))

    @cached_property
    def _backward_scopes(self) -> set[str]:
        names = (op.node.original for op in self.roles.gradients)
        return {scopes[-1] for scopes in map(gradient_scopes, names) if scopes}

    @cached_property
    def _ranges(self) -> set[str]:
        """A range is named after its first and last member, and is not in the live graph."""
        ops = self.analysis.program.ops
        paths = (op.name.split("/") for op in ops if "-" in op.name)
        spelled = {pair[0] for path in paths for pair in zip(path, path[1:]) if may_be_range(*pair)}
        return spelled.difference(*(op.node.live.split("/") for op in ops if "-" in op.node.live))

    def _link(self, vertex: Vertex) -> None:
        op = vertex.op
        sources = op.inputs[:2] if self.is_bare and is_lookup(op) else op.sources()
        for slot, read in zip(_slots(vertex, len(sources)), sources):
            source, port = behind_calls(*read, self.is_bare)
            self._join(source, 0 if source.type == "RestoreV2" else port, vertex, slot)
        for source in () if self.is_bare else op.controls:
            self._join(source, 0, vertex, CONTROL)
        if op.type in ("RestoreV2", "IdentityN"):  # These list tensors, which others have too.
            vertex.outputs = ()

    def _make_bare(self, vertex: Vertex) -> None:
        """Take off a vertex what saving or freezing changes."""
        own = vertex.settings
        own.pop("part", None)
        if vertex.variable is not None or vertex.type == "Const":
            dtype, shape = vertex.outputs[0] if vertex.outputs else ("?", None)
            value = {"value": own.get("value")} if vertex.type == "Const" else {}
            vertex.type = "Const" if value or self.is_beside_frozen else "Variable"
            vertex.settings = {"dtype": dtype, "shape": shape, **value}
        elif is_lookup(vertex.op):
            vertex.type, vertex.settings = "Gather", {"batch_dims": own.get("batch_dims")}
        elif vertex.type in ("Merge", op_kinds.LOOP_VARIABLE):
            vertex.type, vertex.outputs = "Merge", ()

    def _join(self, source: Op, port: int, user: Vertex, slot: int) -> None:
        if source in self.by_op:
            user.inputs.append(Link(slot, port, self.by_op[source]))
            self.by_op[source].users.append(Link(slot, port, user))

    def _add_functions(self) -> None:
        """Say where each op of a function lies, and digest the functions that are not laid out."""
        bodies = grouped((vertex.op.body, vertex) for vertex in self.vertices)
        for vertex in self.vertices:
            op = vertex.op
            if op.body is not None and op.body.part:
                vertex.settings["part"] = op.body.part
            called = dict(function_calls.called_functions(op.proto, self.library))
            if op.returns is not None:
                vertex.outputs = ()  # The ops that it hands on have them.
            elif called and all(name in self.library for name in called.values()):
                for part, name in called.items():
                    self._attach(bodies[Body(op, part)], self.library[name], vertex)
            elif function_calls.functions_of(op.proto):
                names = function_calls.functions_of(op.proto)
                digests = sorted(settings.function_digest(name, self.library) for name in names)
                vertex.settings["function"] = " ".join(digests)

    def _attach(self, body: list[Vertex], function: FunctionDef, dataset: Vertex) -> None:
        """Tie a dataset's function to it. No op stands for the function's arguments or results."""
        arguments = {arg.name: number for number, arg in enumerate(function.signature.input_arg)}
        by_name = {vertex.op.proto.name: vertex for vertex in body}
        for vertex in body:
            read = [arguments.get(text) for text in data_inputs(vertex.op.proto)]
            if any(number is not None for number in read):
                vertex.settings["arguments"] = str(read).replace("None", "-")
        for slot, arg in enumerate(function.signature.output_arg, len(dataset.inputs)):
            returned = by_name.get(op_of(function.ret.get(arg.name, "")))
            if returned is not None:
                self._join(returned.op, 0, dataset, slot)

    def _add_variables(self) -> None:
        held = {weight.op: weight.variable for weight in self.analysis.weights}
        for vertex in self.vertices:
            variable = vertex.variable = held.get(vertex.op)
            if variable is not None and vertex.type != "Const":  # A handle's own shape is empty.
                vertex.outputs = (Output(variable.dtype, variable.shape),)
                vertex.settings.update(dtype=variable.dtype, shape=variable.shape)
            if flow.is_write(vertex.op):
                before = handed_from([vertex.op.inputs[0][0]], op_kinds.HANDS_ON_VARIABLE)
                vertex.written = next((self.by_op.get(op) for op in before if op in held), None)


def _slots(vertex: Vertex, count: int) -> Sequence[int]:
    """List the slot of each of an op's inputs."""
    op = vertex.op
    # An optimizer stacks its variables' norms, and a check their states, as they were made.
    is_list = op.type == "Pack" and not vertex.is_forward and "int" not in op.output(0).dtype
    if is_list or op.type in _IN_ANY_ORDER or vertex.type == "Call":
        return [ANYWHERE] * count
    return [*range(count - 1), AXIS] if op.type == "ConcatV2" else range(count)
