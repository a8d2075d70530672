"""Questions of dataflow: what feeds what, and which ops are the model rather than its upkeep."""

from __future__ import annotations

import re
from typing import Callable, Iterable, Iterator

from .._tensorflow.graph_variables import VARIABLE_OPS
from .program import LOOP_VARIABLE, Op, Port, Program

WRITES = re.compile(r"Assign.*|(Resource)?(Sparse)?Apply.*|(Resource)?Scatter(?!Nd$).*|CountUpTo")
_SAVES = re.compile(
    r"Save(V2|Slices)?|Restore(V2|Slice)?|MergeV2Checkpoints|.*Initialized.*|Assert"
)
_REPORTS = re.compile(r".*Summary.*|Print.*")
SHAPE_OPS = ("Shape", "ShapeN", "Size", "Rank")
_READS = ("Identity", "ReadVariableOp", "Switch", "RefSwitch", "Enter", "RefEnter", LOOP_VARIABLE)
_TAPE = re.compile(r"(^|/)(gradients?|gradient_tape)(_\d+)?/")


def is_float(dtype: str) -> bool:
    return dtype.startswith(("float", "bfloat", "complex", "?"))


def reach(start: Iterable[Op], following: Callable[[Op], Iterable[Op]]) -> set[Op]:
    found = set(start)
    waiting = list(found)
    while waiting:
        for op in following(waiting.pop()):
            if op not in found:
                found.add(op)
                waiting.append(op)
    return found


def feeding(results: Iterable[Port]) -> set[Op]:
    """The ops whose values go into `results`. For an op as a result, all that it waits for."""
    seen = set(results)
    waiting = list(seen)
    while waiting:
        op, port = waiting.pop()
        sources = op.sources(None if port < 0 else port)
        if port < 0:
            sources = [*((one, -1) for one, _ in sources), *((one, -1) for one in op.controls)]
        for source in sources:
            if source not in seen:
                seen.add(source)
                waiting.append(source)
    return {op for op, _ in seen}


def producers(op: Op) -> Iterator[Op]:
    return (source for source, _ in op.sources())


def _with_reads(variables: Iterable[Op]) -> set[Op]:
    return reach(variables, lambda op: (one for one in op.consumers if one.type in _READS))


def readers(variable: Op) -> list[Op]:
    """The ops that use a variable, past those that only read it or hand it on."""
    reads = _with_reads([variable])
    ordered = sorted(reads, key=lambda op: op.name)
    return [one for op in ordered for one in op.consumers if one not in reads]


def is_gradient(op: Op) -> bool:
    return op.forward is not None or ("gradient" in op.name and bool(_TAPE.search(op.name)))


class Roles:
    """Sorts a program's ops."""

    def __init__(self, program: Program) -> None:
        ops, top = program.ops, program.top
        self.variables = {top[one.node] for one in program.facts.variables if one.node is not None}
        self.variables |= {op for op in ops if op.type in VARIABLE_OPS}
        self.gradients = {op for op in ops if is_gradient(op)}
        #: What is computed from gradients: an optimizer's steps.
        self.updates = reach(self.gradients, lambda op: op.consumers) - self.gradients
        #: Initializers, savers, assignments, and all that feeds nothing else.
        self.upkeep = self._upkeep(ops)
        #: What depends on an input's values, rather than on constants, shapes and variables alone.
        self.dependent = reach(
            (op for op in ops if is_input(op) and op not in self.variables),
            lambda op: (one for one in op.consumers if one.type not in SHAPE_OPS),
        )
        self.results = program.results or self._ends(ops)

    def is_model(self, op: Op) -> bool:
        return not (op in self.gradients or op in self.updates or op in self.upkeep)

    def _upkeep(self, ops: list[Op]) -> set[Op]:
        kinds = {
            kind: bool(WRITES.fullmatch(kind) or _SAVES.fullmatch(kind)) for kind in _types(ops)
        }
        found = reach((op for op in ops if kinds[op.type]), _only_read_back)
        found |= {op for op in ops if any(one.type.startswith("Save") for one in op.controls)}
        found |= self.updates
        left = {op: len(op.consumers) for op in ops}
        waiting = list(found)
        while waiting:
            for producer in set(producers(waiting.pop())):
                left[producer] -= 1
                if not left[producer] and producer not in found and producer not in self.gradients:
                    found.add(producer)
                    waiting.append(producer)
        return found - self.updates - self.variables

    def _ends(self, ops: list[Op]) -> list[Port]:
        """For a whole graph: the tensors of the model that no other op of the model takes."""
        reports = {kind for kind in _types(ops) if _REPORTS.fullmatch(kind)}
        reads = _with_reads(self.variables)

        def computes(op: Op) -> bool:
            return self.is_model(op) and op.type not in reports and op.type not in SHAPE_OPS

        ends = [
            op
            for op in ops
            if op.body is None and op.inputs and op.outputs and op not in reads and computes(op)
            if op.outputs[0].dtype not in ("string", "resource", "variant")
            if not any(map(computes, op.consumers))
        ]
        fed = [op for op in ends if op in self.dependent] or ends
        return [(op, i) for op in fed for i in range(len(op.outputs) if op.returns else 1)]


def _types(ops: list[Op]) -> set[str]:
    return {op.type for op in ops}


def _only_read_back(op: Op) -> Iterator[Op]:
    """What follows a restore or a check of initialisation is upkeep too; an assignment's is not."""
    return iter(op.consumers if op.type.startswith("Restore") or "Initialized" in op.type else ())


def is_input(op: Op) -> bool:
    if op.type == "PlaceholderWithDefault" and op.output(0).shape == ():
        return False  # a setting, such as the learning phase
    return op.type.startswith(("Placeholder", "IteratorGetNext", "QueueDequeue", "_Arg"))
