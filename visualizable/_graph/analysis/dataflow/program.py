"""A view as one list of linked ops, with each function laid out where it is called."""

from __future__ import annotations

from typing import NamedTuple, Sequence, Tuple

from visualizable._base.errors import VisualizableError
from visualizable._graph.view.callers import CalledStacks, Relocation, is_call, unmoved
from visualizable._graph.view.facts import SIGNATURE, Box, Facts, Node, Output, Shape
from visualizable._naming.core.scopes import join
from visualizable._tensorflow.protos import function_calls, nodes, tensor_names
from visualizable._tensorflow.protos.op_kinds import (
    CALLS,
    CHOICES,
    DATASET_LOOPS,
    LOOP_VARIABLE,
    LOOPS,
)
from visualizable._tensorflow.types import FunctionDef, GraphDef, NodeDef

_MOST_LAID_OUT = 2_000_000
_UNKNOWN = Output("?", None)

Port = Tuple["Op", int]


class Body(NamedTuple):
    """The call that an op of a function belongs to, and the part of that call."""

    caller: Op
    part: str  # "", "then", "else", "branch0", "cond", "body", or a dataset's attribute


class Op:
    """One op of a program, linked to the ops that it reads and the ops that read it."""

    __slots__ = """
        name type proto node body outputs inputs controls returns iteration_results guards forward
        consumers position is_missing
    """.split()

    def __init__(self, name: str, proto: NodeDef, node: Node, body: Body | None) -> None:
        self.name = name  # In a body, the name starts with that of the calling op.
        self.type: str = proto.op
        self.proto = proto
        self.node = node
        self.body = body
        self.outputs: Sequence[Output] = node.outputs or ()
        self.inputs: list[Port] = []
        self.controls: list[Op] = []
        self.returns: list[list[Port]] | None = None  # a caller's sources for each output
        self.iteration_results: Sequence[list[Port]] = ()  # the same within a dataset's loop
        self.guards: list[Port] = []  # what decides whether a caller's bodies run
        self.forward: Op | None = None
        self.consumers: list[Op] = []
        self.position = 0  # in `Program.ops`
        self.is_missing = False  # It stands for what a file leaves out, such as a constant.

    def __repr__(self) -> str:
        return f"<{self.type} {self.name}>"

    @property
    def shapes(self) -> tuple[Shape, ...]:
        """Return the shape of each output."""
        return tuple(output.shape for output in self.outputs)

    def top(self) -> Op:
        """Return the op of the graph itself that this op is, or lies in."""
        return self.body.caller.top() if self.body else self

    def leading_back(self) -> Op:
        """Return the op whose statement stands for this one: for a gradient, its forward op."""
        if self.forward is None or self.forward.node.stack is None:
            return self
        return self.forward.leading_back()

    def output(self, port: int) -> Output:
        """Return the dtype and shape of one output, which may be unknown."""
        return self.outputs[port] if port < len(self.outputs) else _UNKNOWN

    def sources(self, port: int | None = None) -> list[Port]:
        """List the ports that one output, or any output, is computed from.

        An op that calls a function only hands values on, so its sources are in that function.
        """
        if self.returns is None:
            return self.inputs
        wanted = self.returns if port is None else self.returns[port : port + 1]
        return [source for sources in wanted for source in sources] + self.guards


class Program:
    """All the ops of a view. A function that is called twice has its ops twice."""

    def __init__(self, graph_def: GraphDef, facts: Facts) -> None:
        self.graph_def, self.facts = graph_def, facts
        self._stacks = CalledStacks(facts)
        self._relocate: Relocation = unmoved  # It moves the stacks of the body being laid out.
        self.ops: list[Op] = []  # in the order made, with a body before its caller
        self.by_name: dict[str, Op] = {}
        self._wrappers: dict[Op, str] = {}  # the signature's name, for each call that wraps it
        self.boxes: dict[str, Box] = dict(facts.boxes.get("", {}))
        self._library = {body.signature.name: body for body in graph_def.library.function}
        self._open_functions: list[str] = []  # those being laid out, outermost first
        self.top = self._add(graph_def.node, facts.nodes, "", None, {})[0]  # in the graph's order
        self.facts = self._stacks.facts()
        for position, op in enumerate(self.ops):
            op.position = position
            for producer in dict.fromkeys(source for source, _ in op.sources()):
                producer.consumers.append(op)
        for name in self.by_name.keys() & facts.missing:
            self.by_name[name].is_missing = True
        self.results = [self.port(name) for name in facts.results if self.has(name)]

    def adopt(self, graph_def: GraphDef) -> None:
        """Take the ops' NodeDefs from an equal GraphDef, which may be of another class."""
        if graph_def is not self.graph_def:
            for op, same in zip(self.ops, Program(graph_def, self.facts).ops):
                op.proto = same.proto
            self.graph_def = graph_def

    def has(self, name: str) -> bool:
        """Say whether the program has the op of this name, or of a tensor name such as `op:1`."""
        return tensor_names.op_of(name) in self.by_name

    def port(self, name: str) -> Port:
        """Look up a tensor name such as `op:1`. The name of an op alone gives the port -1."""
        op, port, _, _ = tensor_names.parse(name)
        return self.by_name[op], -1 if port is None else port

    def chosen_shapes(self) -> dict[Port, Shape]:
        """Return the shapes that the user chose for inputs."""
        chosen = self.facts.input_shapes
        return {self.port(name): shape for name, shape in chosen.items() if self.has(name)}

    def source_of(self, op: Op) -> int | None:
        """Return the row of `facts.stacks` that an op leads back to.

        A gradient op leads to its forward op, and an op in an unrecorded function to the call.
        """
        # In a gradient's function, an op has its forward op's stack. Older logs lack that.
        if op.node.forward is not None or op.node.stack is None or not self.facts.traced_at:
            op = op.leading_back()
        if op.node.stack is None and op.body is not None:
            return self.source_of(op.body.caller)
        return op.node.stack

    def _add(
        self,
        protos: Sequence[NodeDef],
        facts: Sequence[Node],
        prefix: str,
        body: Body | None,
        arguments: dict[str, Port],
    ) -> tuple[list[Op], dict[str, Op]]:
        """Add and link the ops of a graph or function. Return them in order, and by local name."""
        if len(self.by_name) + len(facts) > _MOST_LAID_OUT:
            raise VisualizableError(f"the graph's calls come to over {_MOST_LAID_OUT:,} ops")
        pairs = zip(protos, facts)
        ops = [self._new(join(prefix, proto.name), proto, node, body) for proto, node in pairs]
        local = {op.proto.name: op for op in ops}
        for op in ops:
            if op.node.outputs is None:
                stated = nodes.stated_outputs(op.proto, self._library.get(op.type))
                op.outputs = [Output(*output) for output in stated]
            if op.node.forward is not None:
                op.forward = ops[op.node.forward]
            for reference in op.proto.input:
                if not tensor_names.is_control(reference):
                    op.inputs += self._resolve(reference, local, arguments)
                elif reference[1:] in local:
                    op.controls.append(local[reference[1:]])
        for op in ops:
            if self._library:
                self._lay_out_bodies(op)
            self.ops.append(op)
        return ops, local

    def _new(self, name: str, proto: NodeDef, node: Node, body: Body | None) -> Op:
        while name in self.by_name:
            name += "_"
        op = self.by_name[name] = Op(name, proto, node, body)
        return op

    def _resolve(self, text: str, local: dict[str, Op], arguments: dict[str, Port]) -> list[Port]:
        """Find the port that an input refers to, as a list of one or none.

        The forms are `op` and `op:1`, and in a function `argument` and `op:output:0`.
        """
        if text in arguments or text in local:
            return [arguments.get(text) or (local[text], 0)]
        name, port, output, _ = tensor_names.parse(text)
        if name not in local:
            return []
        op, port = local[name], port or 0
        if output:
            function = self._library.get(op.type)
            groups = [group for group, _ in nodes.output_types(op.proto, function)]
            port += groups.index(output) if output in groups else 0
        return [(op, port)]

    def _lay_out_bodies(self, op: Op) -> None:
        """Add the ops of the functions that an op calls, unless one is missing or recursive."""
        parts = list(function_calls.called_functions(op.proto, self._library))
        names = {name for _, name in parts}
        if not names or names - self._library.keys() or names.intersection(self._open_functions):
            return
        if op.type in LOOPS:
            self._lay_out_loop(op, dict(parts))
        elif op.type in CHOICES:
            returned = [self._body(op, part, function, op.inputs[1:]) for part, function in parts]
            op.returns, op.guards = [sum(sources, []) for sources in zip(*returned)], op.inputs[:1]
        elif op.type in CALLS or op.type in self._library:
            op.returns = self._body(op, "", parts[0][1], op.inputs)
        elif op.type in DATASET_LOOPS:  # Only what its function captures comes from an op.
            part, function = parts[0]
            count = len(nodes.attribute(op.proto, "Targuments").list.type)
            captured = op.inputs[len(op.inputs) - count :]
            others = len(self._library[function].signature.input_arg) - len(captured)
            op.iteration_results = self._body(op, part, function, [*[None] * others, *captured])
        else:  # The op is a dataset, and its function's arguments come from no op.
            for part, function in parts:
                self._body(op, part, function, [])
        if op.returns is not None:
            # Taking its gradient gives the live op more outputs than the proto has.
            op.outputs = op.outputs[: len(op.returns)]

    def _lay_out_loop(self, op: Op, parts: dict[str, str]) -> None:
        """Add a loop's condition and body, with an op for each of its variables."""
        names = [argument.name for argument in self._library[parts["body"]].signature.input_arg]
        variables = []
        for position, (name, first) in enumerate(zip(names, op.inputs)):
            proto = type(op.proto)(op=LOOP_VARIABLE)
            variable = self._new(f"{op.name}/variables/{name}", proto, op.node, Body(op, "body"))
            variable.inputs, variable.outputs = [first], [op.output(position)]
            variable.forward = op.forward
            variables.append(variable)
        self.ops += variables
        ports = [(variable, 0) for variable in variables]
        op.guards = sum(self._body(op, "cond", parts["cond"], ports), [])
        for variable, following in zip(variables, self._body(op, "body", parts["body"], ports)):
            variable.inputs += following
        op.returns = [[port] for port in ports]

    def _scope_of(self, caller: Op, part: str, function: str) -> str:
        """Return the scope of a body's ops, which for a wrapped signature is the signature's."""
        box = None if caller.body else self.boxes.get(caller.name)
        wrapped = self._wrappers.get(caller.body.caller) if caller.body else None
        if wrapped is None and (box is None or box.type != SIGNATURE):
            return join(caller.name, part)
        if _only_calls(self._library[function]):
            self._wrappers[caller] = wrapped or caller.name
        return wrapped or caller.name

    def _body(
        self, caller: Op, part: str, name: str, given: Sequence[Port | None]
    ) -> list[list[Port]]:
        """Add the ops of one function under its caller, and return the sources of each result."""
        function, prefix = self._library[name], self._scope_of(caller, part, name)
        declared = function.signature.input_arg
        arguments = {arg.name: port for arg, port in zip(declared, given) if port}
        outer = self._relocate
        if is_call(caller.proto, name):
            self._relocate = self._stacks.entering(name, caller.leading_back().node.stack)
        for path, box in self.facts.boxes.get(name, {}).items():
            self.boxes.setdefault(join(prefix, path), box._replace(stack=self._relocate(box.stack)))
        self._open_functions.append(name)
        stored = self.facts.functions[name]
        facts = [node._replace(stack=self._relocate(node.stack)) for node in stored]
        ops, local = self._add(function.node_def, facts, prefix, Body(caller, part), arguments)
        self._open_functions.pop()
        self._relocate = outer
        for op in ops if caller.forward else ():
            op.forward = op.forward or caller.forward
        returned = (function.ret.get(arg.name, "") for arg in function.signature.output_arg)
        return [self._resolve(text, local, arguments) for text in returned]


def _only_calls(function: FunctionDef) -> bool:
    """Say whether a function does nothing but call one other."""
    kinds = [node.op for node in function.node_def if node.op not in ("Identity", "NoOp")]
    return len(kinds) == 1 and kinds[0] in CALLS
