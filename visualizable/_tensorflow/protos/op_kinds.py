"""The kinds of ops, by type: variables, inputs, control flow, and ops that hand a value on.

A set that belongs to one rule, such as the ops that cost no FLOPs, stays with that rule.
"""

from __future__ import annotations

import re


def _types(*types: str) -> frozenset[str]:
    return frozenset(types)


# Variables
REFERENCE_VARIABLES = _types("Variable", "VariableV2")
VARIABLES = REFERENCE_VARIABLES | {"VarHandleOp"}
READS = _types("Identity", "ReadVariableOp")  # An Identity is what reads a reference variable.
ASSIGNMENTS = _types("Assign", "AssignVariableOp")  # These set a whole new value.
INITIALIZED_TESTS = _types("IsVariableInitialized", "VarIsInitializedOp")

# Inputs
PLACEHOLDERS = _types("Placeholder", "PlaceholderV2", "PlaceholderWithDefault")
INPUTS = PLACEHOLDERS | {"_Arg", "IteratorGetNext"}

# Python code
STATEFUL_PY_FUNCS = _types("PyFunc", "EagerPyFunc")  # A second run may give another result.
PY_FUNCS = STATEFUL_PY_FUNCS | {"PyFuncStateless"}

# Ops that run functions of the library
CALLS = _types("PartitionedCall", "StatefulPartitionedCall")
CHOICES = _types("If", "StatelessIf", "Case", "StatelessCase")
LOOPS = _types("While", "StatelessWhile")
CALLERS = CALLS | CHOICES | LOOPS
# AutoGraph makes these of `for batch in dataset`, with the loop's body as their function.
DATASET_LOOPS = _types("ReduceDataset", "ScanDataset", "ExperimentalScanDataset")

# The control flow of TensorFlow 1, to which the runtime also lowers CHOICES and LOOPS
SWITCHES = _types("Switch", "RefSwitch")
MERGES = _types("Merge", "RefMerge")
ENTERS = _types("Enter", "RefEnter")
EXITS = _types("Exit", "RefExit")
NEXT_ITERATIONS = _types("NextIteration", "RefNextIteration")
CONTROL_FLOW = SWITCHES | MERGES | ENTERS | EXITS | NEXT_ITERATIONS | {"LoopCond"}
LOOP_VARIABLE = "_LoopVariable"  # Ours: the Merge that the analysis gives a While's variable.

# Ops that hand their first input on. What counts as the same thing depends on who asks.
_INTO_BLOCKS = SWITCHES | ENTERS  # These take a tensor into a branch or a loop.
# The very tensor, wherever it goes. A Merge is not here, since it has two sources.
_UNCHANGED = _types("Identity", "Switch", "Enter", "Exit", "NextIteration")
# A variable's value, on its way to the ops that compute with it. What leaves a loop is a result.
HANDS_ON_VARIABLE = READS | _INTO_BLOCKS | {LOOP_VARIABLE}
# A reference itself, so that a write further on changes the variable. An Identity ends that.
HANDS_ON_REFERENCE = _types("RefIdentity", "RefSwitch", "RefEnter", "RefExit", "RefMerge")
# A handle, flag or given value, on its way back to its source. A read is a source of its own.
HANDS_ON_SOURCE = _INTO_BLOCKS | {"Identity", "RefIdentity", "Cast"}
# The same numbers, NaNs included. A read is not here, since its input is a handle.
HANDS_ON_NUMBERS = _UNCHANGED | {"StopGradient"}
# What makes no difference between two graphs, so a StopGradient is not here.
HANDS_ON_PLAINLY = _UNCHANGED | READS | {"LoopCond", "_Retval"}
# A loop's counter or condition, which has one element in whatever shape.
HANDS_ON_SCALAR = _INTO_BLOCKS | {"Identity", "LoopCond", "NextIteration", "Squeeze", "Reshape"}
# A fed value, which may be cast or pass a second placeholder before it is used.
HANDS_ON_FEED = _types("Identity", "Cast", "PlaceholderWithDefault")
# A normalization's statistic, which is cast and broadcast, and which a training flag may choose.
HANDS_ON_STATISTIC = _types("Identity", "Cast", "Reshape", "ExpandDims", "Merge")
# A variable as an operand of a normalization's arithmetic, which negates the mean.
HANDS_ON_OPERAND = HANDS_ON_VARIABLE | {"Cast", "Reshape", "StopGradient", "Neg"}

FINITE_TESTS = _types("IsFinite", "IsNan", "IsInf")

# Assignments and optimizers' updates
UPDATES = re.compile(
    r"Assign.*|(Resource)?(Sparse)?Apply.*|(Resource)?Scatter(?!Nd(NonAliasingAdd)?$).*|CountUpTo"
)
# These change a variable too: a part of it, the state of a random generator, or a fused model's.
_OTHER_WRITES = re.compile(
    r"(Resource)?StridedSliceAssign|ResourceCountUpTo|Rng(ReadAnd)?Skip"
    r"|Stateful(Random|Standard|Truncated|Uniform).*|NegTrain|SdcaShrinkL1"
)
RANDOM = re.compile(
    r"Random(?!ShuffleQueue|Dataset|Index|GammaGrad).*|(Parameterized)?TruncatedNormal|Multinomial"
    r"|.*CandidateSampler|SampleDistortedBoundingBox.*|NonDeterministicInts|Fractional(Avg|Max)Pool"
)
_TAKES_BATCH = re.compile(
    r"IteratorGetNext(Sync|AsOptional)?|MultiDeviceIteratorGetNextFromShard|QueueDequeue.*"
    r"|ReaderRead.*|(Map|OrderedMap)?Unstage.*"
)
# A graph of eager code has these ops, though they have state, and no others but writes and RANDOM.
EAGER_STATE = re.compile(
    r"ReadVariableOp|ResourceGather(Nd)?|VariableShape|LookupTable(Find|Size).*|Stateless.*"
    r"|TensorList.*|Empty|CudnnRNN.*|CheckNumerics.*|Collective.*|Nccl.*|GuaranteeConst"
    r"|(Eager)?PyFunc"
)
# It has none of these, which have no state of their own.
EAGER_SETUP = re.compile(r".*(Dataset|Iterator|Summary|Optional).*|ShardedFile.*|ReadFile")
# These attributes hold any text that a program likes, and not one of a few words.
FREE_TEXT = re.compile(
    r"template|message|error_msg|pattern|rewrite|separator|(left|right)_pad|na_value|xmp_metadata"
    r"|tensor_name|debug_urls|vocab_file|descriptor_source|.*_keys"
)
# A constant with this attribute holds a program's data, which no log stores by default.
HOLDS_DATA = "_holds_data"
_READS_OUTSIDE = STATEFUL_PY_FUNCS | {"ReadFile", "Timestamp"}


def is_write(op_type: str) -> bool:
    """Tell whether an op of this type changes the variable that is its first input."""
    return bool(UPDATES.fullmatch(op_type) or _OTHER_WRITES.fullmatch(op_type))


def takes_batch(op_type: str) -> bool:
    """Tell whether an op of this type takes a batch from an input pipeline, and may wait for it."""
    return _TAKES_BATCH.fullmatch(op_type) is not None


def is_unrepeatable(op_type: str) -> bool:
    """Tell whether a second run of an op of this type gives other values than the first."""
    return op_type in _READS_OUTSIDE or takes_batch(op_type) or bool(RANDOM.fullmatch(op_type))


def is_dataset_op(op_type: str) -> bool:
    """Tell whether ops of this type belong to `tf.data`, which runs their functions itself."""
    return "Dataset" in op_type
