"""The ops that may run on a private copy, which are only those known to be harmless."""

from __future__ import annotations

import re

from visualizable._graph.analysis.dataflow.program import Op
from visualizable._tensorflow.protos import function_calls, nodes, op_defs, op_kinds
from visualizable._tensorflow.types import NodeDef

_NEVER_RUN = {
    r"Iterator.*|OneShotIterator|MultiDeviceIterator.*|.*Queue.*|Reader.*|.*Dataset.*|.*Stage.*"
    r"|Unstage|Barrier.*": "reads an input pipeline, which is not consumed; feed it",
    "|".join(op_kinds.STATEFUL_PY_FUNCS): "calls Python code that may change something; feed it",
    r"Save(V2|Slices)?|Restore.*|MergeV2Checkpoints|WriteFile|Write.*Summary|.*SummaryWriter"
    r"|Create.*Writer|Debug(Identity|Nan|Numeric).*|FileSystem.*": "works on files",
    r".*Mutable.*Table.*|Collective.*|_?Send|_?Recv|Abort": "has state that cannot be copied",
}
# These only read, so the user's own program may have them. A file could name anything with them.
_READING_OUTSIDE = re.compile(
    r"ReadFile|MatchingFiles|ImmutableConst|InitializeTableFromTextFile.*|LoadAndRemapMatrix"
    r"|GenerateVocabRemapping|FixedUnigramCandidateSampler|PyFuncStateless"
)
# The state of these ops lies wholly inside the copy's own session.
_OWN_STATE = re.compile(
    r"Variable(V2|Shape)?|VarHandleOp|VarIsInitializedOp|IsVariableInitialized|_?ReadVariables?Op"
    r"|(Destroy)?TemporaryVariable|Assign.*|Resource(Gather|Scatter|Apply|SparseApply|Strided).*"
    r"|ResourceCountUpTo|DisableCopyOnRead|Mutex(V2|Lock)|ConsumeMutexLock|Rng(ReadAnd)?Skip"
    r"|Stateful(Random|Standard|Truncated|Uniform).*|StatelessRandomGet.*|Empty|DeepCopy"
    r"|Stack(Push|Pop|Close)?(V2)?|Tensor(Array|List).*|CudnnRNN.*|DeviceIndex|SyncDevice"
    r"|(Anonymous)?HashTable.*|LookupTable.*|InitializeTable(V2)?|Assert|CheckNumerics.*"
    rf"|Timestamp|GuaranteeConst|_Arg|_Retval|{op_kinds.RANDOM.pattern}"
)
# A copy leaves these out where it can, since no value depends on what they do.
_REPORTS = re.compile(
    r"Print(V2)?|Write(File|.*Summary)|(Flush|Close)SummaryWriter|Save(V2|Slices)?"
    r"|(Scalar|Histogram|Image|Audio|Tensor|Merge)Summary(V2)?"
)
_CHECKS = re.compile(r"Assert|CheckNumerics(V2)?")
_STREAMS = (b"stderr", b"stdout", b"log(info)", b"log(warning)", b"log(error)")


def why_not_run(op: Op, is_from_file: bool) -> str | None:
    """Return the rest of a sentence that says why an op must not run, or None if it may."""
    for kinds, why in _NEVER_RUN.items():
        if re.fullmatch(kinds, op.type):
            return why
    if op.returns is not None or op.type == op_kinds.LOOP_VARIABLE:
        return None  # The ops of its functions are judged one by one.
    if _READING_OUTSIDE.fullmatch(op.type):
        return "reads from outside the graph, which a file may not" if is_from_file else None
    if op.type in ("Print", "PrintV2"):
        is_shown = op.type == "Print" or nodes.attribute(op.proto, "output_stream").s in _STREAMS
        return None if is_shown else "works on files"
    definition = op_defs.definition(op.type)
    is_contained = definition and (not definition.is_stateful or _OWN_STATE.fullmatch(op.type))
    if is_contained and not function_calls.functions_of(op.proto):
        return None
    return f"is a {op.type} op, which is not known to be harmless; feed it"


def is_silenced(node: NodeDef, keeps_checks: bool) -> bool:
    """Say whether a NodeDef only reports, or only checks, so that a copy can do without it."""
    if node.op in op_kinds.STATEFUL_PY_FUNCS:
        return not nodes.output_types(node)
    return bool(_REPORTS.fullmatch(node.op) or (not keeps_checks and _CHECKS.fullmatch(node.op)))


def without_feeding_advice(text: str) -> str:
    """Word a reason for a reader who feeds nothing: that of a watched step or of a stored graph."""
    return re.sub("; feed it(, or give an example array)?", "", text)
