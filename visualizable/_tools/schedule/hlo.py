"""What XLA did to a view's ops, read from HLO, which is the text of an XLA program."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Dict, Iterable, Iterator, NamedTuple, Sequence

from visualizable._base.walks import grouped
from visualizable._graph.execution.program_names import ProgramNames

from .lineage import FUSED, REMOVED, REWRITTEN, Change
from .records import Fusion, Pass

_COMPUTATION = re.compile(r"^(ENTRY )?%?([\w.\-]+) [^\n]*\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_INSTRUCTION = re.compile(r"\s*(?:ROOT )?%?([\w.\-]+) = (\(.*?\)|\S+) ([\w\-]+)\(")
_NAME = re.compile(r"%[\w.\-]+")
_OP_NAME = re.compile(r'op_name="([^"]*)"')
_CALLS = re.compile(r"calls=%?([\w.\-]+)")
_KIND = re.compile(r"kind=k(\w+)")
_METADATA = re.compile(r", (metadata=\{.*?\}|frontend_attributes=\{.*?\}|backend_config=\{.*\})")
_LAYOUT = re.compile(r"\{[^}]*\}")
_PASS = re.compile(r"\.\d{4}\.[^.]+\.after_([^.]+)")
_MLIR_NOTES = re.compile(r" (attributes )?\{(llvm|xla|dlti|loop_annotation)[._ ][^{}\n]*\}")
_NO_WORK = ("parameter", "constant", "tuple", "get-tuple-element", "bitcast")


class HloInstruction(NamedTuple):
    """An instruction is one line of HLO."""

    name: str
    shape: str
    opcode: str
    sources: tuple[str, ...]
    line: str
    inner: Sequence[HloInstruction]  # These make up the computation that it calls.

    @property
    def computes(self) -> set[str]:
        """Return its sources, less those for which it only spreads an operand, as a relu's zero."""
        if self.opcode == "fusion":
            return {source for part in self.inner for source in part.computes}
        return set() if self.opcode == "broadcast" else set(self.sources)


_ByName = Dict[str, HloInstruction]


class XlaReport(NamedTuple):
    """XLA's part of a report, with the HLO from before and after its passes."""

    passes: list[Pass]
    fusions: list[Fusion]
    members: list[list[str]]  # For each fusion, these are the ops that are drawn inside it.
    order: list[HloInstruction]
    before: str
    after: str


def read(before: str, after: str, dumps: Path, names: ProgramNames) -> XlaReport:
    """Make a report from the HLO before and after optimising, and from the folder of dumps."""
    files = sorted(dumps.iterdir())
    order, outermost = _parse(after, names)
    fused = [step for step in outermost.values() if step.opcode == "fusion"]
    fusions = []
    for step, loops in zip(fused, _loop_nests(fused, files)):
        body = "\n".join(_without_notes(part.line).strip() for part in step.inner)
        kind = f"XLA {''.join(_KIND.findall(step.line)).lower()} fusion"
        fusions.append(Fusion(kind, step.sources, step.name, loops, body))
    passes, last = [], None
    for name, text in _dumped_passes(files):
        _, now = _parse(text, names)
        if last is not None:
            passes.append(Pass(f"xla: {name}", 1, tuple(_changes(last, now))))
        last = now
    members = list(_members(fused, outermost.values()))
    return XlaReport(passes, fusions, members, order, _without_notes(before), _without_notes(after))


def _members(fused: list[HloInstruction], every: Iterable[HloInstruction]) -> Iterator[list[str]]:
    """Yield the ops to draw in each fusion. Each op goes to the first one that computes it.

    An op that is nothing but a broadcast goes to the first one that holds it.
    """
    computed = {source for step in every for source in step.computes}
    taken: set[str] = set()
    for step in fused:
        own = step.computes.union(source for source in step.sources if source not in computed)
        yield [source for source in step.sources if source in own and source not in taken]
        taken |= own


def _changes(old: _ByName, new: _ByName) -> Iterator[Change]:
    """Yield what a pass made, grouped by kind and sources, and then the sources that it lost."""
    added = (new[name] for name in new if name not in old)
    groups = grouped(((step.opcode == "fusion", step.sources), step) for step in added)
    for (is_fusion, sources), made in groups.items():
        kind = FUSED if is_fusion else REWRITTEN
        yield Change(kind, sources, tuple(step.name for step in made), made[-1].opcode)
    kept = {source for step in new.values() for source in step.sources}
    had = dict.fromkeys(source for step in old.values() for source in step.sources)
    yield from (Change(REMOVED, (source,), ()) for source in had if source not in kept)


def _parse(text: str, names: ProgramNames) -> tuple[list[HloInstruction], _ByName]:
    """Read a module, whose text has each computation before those that call it.

    Return the instructions that do the entry computation's work, as scheduled, and then all those
    that have sources and lie inside no fusion.
    """
    computations: dict[str, list[HloInstruction]] = {}

    def instructions(body: str) -> Iterator[HloInstruction]:
        for match in filter(None, map(_INSTRUCTION.match, body.splitlines())):
            (name, shape, opcode), line = match.groups(), match.string
            inner = computations.get("".join(_CALLS.findall(line)[:1]), [])
            noted = [] if opcode in _NO_WORK else ";".join(_OP_NAME.findall(line)).split(";")
            sources = names.sources(noted + [source for part in inner for source in part.sources])
            yield HloInstruction(name, _LAYOUT.sub("", shape), opcode, sources, line, inner)

    order = []
    for is_entry, name, body in _COMPUTATION.findall(text):
        computations[name] = list(instructions(body))
        if is_entry:
            order = [step for step in computations[name] if step.opcode not in _NO_WORK]
    every = [step for steps in computations.values() for step in steps if step.sources]
    fused = {part.name for step in every if step.opcode == "fusion" for part in step.inner}
    return order, {step.name: step for step in every if step.name not in fused}


def _without_notes(text: str) -> str:
    """Return HLO with only the op's name kept of each instruction's notes."""

    def comment(notes: re.Match[str]) -> str:
        return "".join(f"  // {name}" for name in _OP_NAME.findall(notes.group()))

    return _METADATA.sub(comment, text)


def _dumped_passes(files: Sequence[Path]) -> Iterator[tuple[str, str]]:
    """Yield the name and the HLO of the first dump, and then of each pass that changed the module.

    XLA also dumps at the start of each pipeline, and dumps other modules after the first.
    """
    dumps = [(name, file) for file in files for name in _PASS.findall(file.name)]
    for position, (name, file) in enumerate(dumps):
        is_first_module = file.name.partition(".")[0] == dumps[0][1].name.partition(".")[0]
        if is_first_module and (position == 0 or name != "pipeline-start"):
            yield name, file.read_text("utf-8", "replace")


def _loop_nests(fusions: Sequence[HloInstruction], files: Sequence[Path]) -> list[str | None]:
    """Return each fusion's loops, if dumped. XLA emits one kernel for all that are alike."""
    kernels = list(map(_kernel, fusions))
    nests: dict[str, str | None] = {}
    for fusion, kernel in zip(fusions, kernels):
        nests[kernel] = nests.get(kernel) or _loop_nest(fusion.name, files)
    return [nests[kernel] for kernel in kernels]


def _kernel(fusion: HloInstruction) -> str:
    """Return what a fusion computes, with the names of its instructions replaced by numbers."""
    numbers: dict[str, int] = {}
    text = "\n".join(_METADATA.sub("", part.line) for part in fusion.inner)
    return _NAME.sub(lambda name: f"%{numbers.setdefault(name.group(), len(numbers))}", text)


def _loop_nest(fusion: str, files: Sequence[Path]) -> str | None:
    spellings = (f".{fusion}_kernel_module", f".__compute_module_{fusion}")
    endings = tuple(f"{spelling}-post-optimization.mlir" for spelling in spellings)
    file = next((file for file in files if file.name.endswith(endings)), None)
    return None if file is None else _MLIR_NOTES.sub("", file.read_text("utf-8", "replace"))
