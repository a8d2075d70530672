"""The tables of harmless, random and writing ops agree with TensorFlow's registry."""

import re
from types import SimpleNamespace

import pytest
import tensorflow.compat.v1 as tf
from support.helpers import needs_tf2
from tensorflow.python.framework import c_api_util

from visualizable._graph.execution.copy import harmless
from visualizable._tensorflow.protos import op_kinds

# These are in the registry only for TensorFlow's own tests, or for other devices and compilers.
FOREIGN = re.compile(
    r"_|Risc|.*(TPU|Xla|Mkl)|(Two)?Ref(s?In|Input.*)$|Resource(Create|Initialized|Using)Op"
)


@pytest.fixture(scope="module")
def registry():
    known = c_api_util.ApiDefMap()
    return {name: known.get_op_def(name) for name in known.op_names() if not FOREIGN.match(name)}


def may_run(name, is_from_file=False):
    op = SimpleNamespace(type=name, returns=None, proto=tf.NodeDef(op=name))
    return harmless.why_not_run(op, is_from_file) is None


def others(names, pattern):
    return sorted(name for name in names if not re.fullmatch(pattern, name))


def test_an_op_that_takes_a_variable_writes_it_or_is_known_to_read(registry):
    def takes_variable(first):
        is_handle = first.type == tf.resource and first.name in ("resource", "var", "ref")
        return is_handle or (first.is_ref and first.type != tf.string)

    taking = {
        name for name, op in registry.items() if op.input_arg and takes_variable(op.input_arg[0])
    }
    writing = set(filter(op_kinds.is_write, registry))
    reading = (
        r"ReadVariableOp|ResourceGather(Nd)?|VariableShape|.*Initialized.*|DisableCopyOnRead"
        r"|(DebugGradient)?Ref(Identity|Enter|Exit|Merge|NextIteration|Switch)"
        r"|Destroy(ResourceOp|TemporaryVariable)|.*IteratorGetDevice|FakeQueue"
    )
    assert len(writing) > 80 and sorted(writing - taking) == []
    assert others(taking - writing, reading) == []


def test_an_op_with_a_seed_is_random_and_may_run_on_a_copy(registry):
    seeded = {name for name, op in registry.items() if "seed" in (attr.name for attr in op.attr)}
    random = set(filter(op_kinds.RANDOM.fullmatch, registry))
    # Queues and datasets are kept as batches. A cuDNN layer's dropout cannot be fetched.
    assert others(seeded - random, r"RandomShuffleQueue.*|.*Dataset|CudnnRNN.*|ComputeAcc.*") == []
    assert len(random) > 20 and others(random - seeded, "NonDeterministicInts") == []
    assert all(map(may_run, random))


def test_no_op_that_may_run_for_a_file_names_a_file_or_a_peer(registry):
    outside = re.compile(
        r"(^|_)(file(name|pattern)?s?|path|prefix|dir|logdir|address|urls?)$|^token$"
    )
    for name, op in registry.items():
        parts = [part.name for part in (*op.input_arg, *op.attr) if outside.search(part.name)]
        assert not (parts and may_run(name, is_from_file=True)), (name, parts)


def test_each_op_with_state_that_may_run_keeps_it_in_the_session(registry):
    stateful = {name for name, op in registry.items() if op.is_stateful and may_run(name, True)}
    own = (
        r"(Temporary)?Variable(V2|Shape)?|Var(Handle|IsInitialized)Op|ReadVariableOp|ResourceGather.*"
        r"|DisableCopyOnRead|GuaranteeConst|.*Mutex.*|(Anonymous)?HashTable.*|LookupTable.*"
        r"|InitializeTableV2|Stack.*|Tensor(Array|List).*|CudnnRNN.*|Empty|DeepCopy|DeviceIndex"
        r"|SyncDevice|StatelessRandomGetAlg|Assert|CheckNumerics.*|Print(V2)?|Timestamp"
    )
    rest = (
        name
        for name in stateful
        if not (op_kinds.is_write(name) or op_kinds.RANDOM.fullmatch(name))
    )
    assert others(rest, own) == []
    assert {"Empty", "DeepCopy"} <= stateful


@needs_tf2
@pytest.mark.parametrize("table", [op_kinds.UPDATES, op_kinds.RANDOM, harmless._OWN_STATE])
def test_each_entry_of_a_table_is_an_op(table):
    names = list(c_api_util.ApiDefMap().op_names())
    entries = re.split(r"\|(?![^()]*(?:\([^()]*\)[^()]*)*\))", table.pattern)
    assert [entry for entry in entries if not any(map(re.compile(entry).fullmatch, names))] == []
