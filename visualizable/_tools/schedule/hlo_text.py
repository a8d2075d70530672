"""A reader of HLO, which is the text of an XLA program, and of the files that XLA dumps."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Callable, Iterable, Iterator, NamedTuple, Sequence, Tuple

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

#: Such a function turns the node names that XLA noted on an instruction into its sources.
SourceFinder = Callable[[Iterable[str]], Tuple[str, ...]]


class HloInstruction(NamedTuple):
    """An instruction is one line of HLO."""

    name: str
    shape: str
    opcode: str
    sources: tuple[str, ...]
    line: str
    inner: Sequence[HloInstruction]  # These make up the computation that it calls.

    @property
    def fusion_kind(self) -> str | None:
        """Return a fusion's kind, such as "loop", or None for any other instruction."""
        return "".join(_KIND.findall(self.line)).lower() if self.opcode == "fusion" else None

    @property
    def computes(self) -> set[str]:
        """Return its sources, less those for which it only spreads an operand, as a relu's zero."""
        if self.opcode == "fusion":
            return {source for part in self.inner for source in part.computes}
        return set() if self.opcode == "broadcast" else set(self.sources)


class HloModule(NamedTuple):
    """A module is a whole XLA program."""

    order: list[HloInstruction]  # These do the entry computation's work, as scheduled.
    outermost: dict[str, HloInstruction]  # These have sources, and lie inside no fusion.


def parse(text: str, find_sources: SourceFinder) -> HloModule:
    """Read a module. Its text has each computation before those that call it."""
    computations: dict[str, list[HloInstruction]] = {}

    def instructions(body: str) -> Iterator[HloInstruction]:
        for match in filter(None, map(_INSTRUCTION.match, body.splitlines())):
            (name, shape, opcode), line = match.groups(), match.string
            inner = computations.get("".join(_CALLS.findall(line)[:1]), [])
            noted = [] if opcode in _NO_WORK else ";".join(_OP_NAME.findall(line)).split(";")
            sources = find_sources(noted + [source for part in inner for source in part.sources])
            yield HloInstruction(name, _LAYOUT.sub("", shape), opcode, sources, line, inner)

    order = []
    for is_entry, name, body in _COMPUTATION.findall(text):
        computations[name] = list(instructions(body))
        if is_entry:
            order = [step for step in computations[name] if step.opcode not in _NO_WORK]
    every = [step for steps in computations.values() for step in steps if step.sources]
    fused = {part.name for step in every if step.opcode == "fusion" for part in step.inner}
    return HloModule(order, {step.name: step for step in every if step.name not in fused})


def without_notes(text: str) -> str:
    """Return HLO with only the op's name kept of each instruction's notes."""

    def comment(notes: re.Match[str]) -> str:
        return "".join(f"  // {name}" for name in _OP_NAME.findall(notes.group()))

    return _METADATA.sub(comment, text)


def passes(files: Sequence[Path]) -> Iterator[tuple[str, str]]:
    """Yield the name and the HLO of the first dump, and then of each pass that changed the module.

    XLA also dumps at the start of each pipeline, and dumps other modules after the first.
    """
    dumps = [(name, file) for file in files for name in _PASS.findall(file.name)]
    for position, (name, file) in enumerate(dumps):
        is_first_module = file.name.partition(".")[0] == dumps[0][1].name.partition(".")[0]
        if is_first_module and (position == 0 or name != "pipeline-start"):
            yield name, file.read_text("utf-8", "replace")


def loop_nests(fusions: Sequence[HloInstruction], files: Sequence[Path]) -> list[str | None]:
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
