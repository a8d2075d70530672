"""What XLA did, read from its text: passes, fusions, the instruction order, and loop nests."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Iterator, NamedTuple, Sequence

from .._analysis.program import Program
from .._execution.jobs import Compiled
from .lineage import FUSED, REMOVED, REWRITTEN, Change, view_name
from .records import Fusion, Pass

_COMPUTATION = re.compile(r"^(ENTRY )?%?([\w.\-]+) [^\n]*\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_INSTRUCTION = re.compile(r"\s*(?:ROOT )?%?([\w.\-]+) = (\(.*?\)|\S+) ([\w\-]+)\(")
_NAME = re.compile(r"%[\w.\-]+")
_OP_NAME = re.compile(r'op_name="([^"]*)"')
_CALLS = re.compile(r"calls=%?([\w.\-]+)")
_KIND = re.compile(r"kind=k(\w+)")
_METADATA = re.compile(r", (metadata=\{.*?\}|frontend_attributes=\{.*?\}|backend_config=\{.*\})")
_LAYOUT = re.compile(r"\{[^}]*\}")
_PASS = re.compile(r"\.(\d{4})\.[^.]+\.after_([^.]+)")
_MLIR_NOTES = re.compile(r" (attributes )?\{(llvm|xla|dlti|loop_annotation)[._ ][^{}\n]*\}")
_NO_WORK = ("parameter", "constant", "tuple", "get-tuple-element", "bitcast")


class HloInstruction(NamedTuple):
    name: str
    shape: str
    opcode: str
    sources: tuple[str, ...]
    line: str


class Xla(NamedTuple):
    passes: list[Pass]
    fusions: list[Fusion]
    order: list[HloInstruction]  # of the entry computation, as scheduled
    before: str
    after: str


class Module:
    def __init__(self, text: str, program: Program) -> None:
        self._program = program
        self._order = {op.name: position for position, op in enumerate(program.ops)}
        self.computations: dict[str, list[HloInstruction]] = {}
        self.entry: list[HloInstruction] = []
        for is_entry, name, body in _COMPUTATION.findall(text):  # each before its callers
            self.computations[name] = list(self._instructions(body))
            self.entry = self.computations[name] if is_entry else self.entry

    def _instructions(self, body: str) -> Iterator[HloInstruction]:
        for line in body.splitlines():
            match = _INSTRUCTION.match(line)
            if match:
                name, shape, opcode = match.groups()
                spelled = ";".join(_OP_NAME.findall(line)) if opcode not in _NO_WORK else ""
                sources = {view_name(self._program, one) for one in spelled.split(";") if one}
                sources.update(one for inner in self.inside(line) for one in inner.sources)
                ordered = sorted(filter(None, sources), key=self._order.__getitem__)
                yield HloInstruction(name, _LAYOUT.sub("", shape), opcode, tuple(ordered), line)

    def inside(self, line: str) -> list[HloInstruction]:
        called = _CALLS.search(line)
        return self.computations.get(called.group(1), []) if called else []

    def outermost(self) -> dict[str, HloInstruction]:
        """By name, without those inside a fusion."""
        every = [one for group in self.computations.values() for one in group]
        fused = {
            inner.name for one in every if one.opcode == "fusion" for inner in self.inside(one.line)
        }
        return {one.name: one for one in every if one.name not in fused and one.sources}


def read(compiled: Compiled, dumps: Path, program: Program) -> Xla:
    module = Module(compiled.after, program)
    files = sorted(dumps.iterdir())
    fused = [one for one in module.outermost().values() if one.opcode == "fusion"]
    kernels = {one.name: _kernel(module.inside(one.line)) for one in fused}
    nests: dict[str, str | None] = {}  # XLA emits one kernel for all the fusions that are alike
    for name, kernel in kernels.items():
        nests[kernel] = nests.get(kernel) or _loop_nest(name, files)
    fusions = [
        Fusion(
            f"XLA {''.join(_KIND.findall(one.line)).lower()} fusion",
            one.sources,
            one.name,
            nests[kernels[one.name]],
            "\n".join(_plain(inner.line).strip() for inner in module.inside(one.line)),
        )
        for one in fused
    ]
    order = [one for one in module.entry if one.opcode not in _NO_WORK]
    before, after = (_plain(text) for text in compiled)
    return Xla(list(_passes(files, program)), fusions, order, before, after)


def _kernel(instructions: Sequence[HloInstruction]) -> str:
    """What they compute, with their names replaced by numbers."""
    numbers: dict[str, int] = {}
    text = "\n".join(_METADATA.sub("", one.line) for one in instructions)
    return _NAME.sub(lambda name: f"%{numbers.setdefault(name.group(), len(numbers))}", text)


def _plain(text: str) -> str:
    """With only the op's name kept of each instruction's notes."""

    def short(match: re.Match[str]) -> str:
        return "".join(f"  // {name}" for name in _OP_NAME.findall(match.group()))

    return _METADATA.sub(short, text)


def _loop_nest(fusion: str, files: Sequence[Path]) -> str | None:
    spellings = (f".{fusion}_kernel_module", f".__compute_module_{fusion}")
    endings = tuple(f"{one}-post-optimization.mlir" for one in spellings)
    file = next((one for one in files if one.name.endswith(endings)), None)
    return None if file is None else _MLIR_NOTES.sub("", file.read_text("utf-8", "replace"))


def _passes(files: Sequence[Path], program: Program) -> Iterator[Pass]:
    """XLA dumps a module after each pass that changed it, and at the start of each pipeline."""
    found = [(match, file) for file in files for match in _PASS.findall(file.name)]
    module = found[0][1].name.partition(".")[0] + "." if found else ""
    last: dict[str, HloInstruction] | None = None
    for (_, name), file in found:
        if file.name.startswith(module) and (last is None or name != "pipeline-start"):
            now = Module(file.read_text("utf-8", "replace"), program).outermost()
            if last is not None:
                yield Pass(f"xla: {name}", 1, tuple(_changes(last, now)))
            last = now


def _changes(
    before: dict[str, HloInstruction], after: dict[str, HloInstruction]
) -> Iterator[Change]:
    added: dict[tuple[str, tuple[str, ...]], list[HloInstruction]] = {}
    for one in (after[name] for name in after if name not in before):
        added.setdefault((FUSED if one.opcode == "fusion" else REWRITTEN, one.sources), []).append(
            one
        )
    for (kind, sources), made in added.items():
        yield Change(kind, sources, tuple(one.name for one in made), made[-1].opcode)
    kept = {source for one in after.values() for source in one.sources}
    lost = dict.fromkeys(s for one in before.values() for s in one.sources if s not in kept)
    yield from (Change(REMOVED, (source,), ()) for source in lost)
