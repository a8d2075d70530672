"""What `protos/` knows by itself must be what TensorFlow would say."""

import json
import subprocess
import sys

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from tensorboard.compat.proto import graph_pb2
from tensorflow.core.framework import op_def_pb2, types_pb2

from visualizable._tensorflow.protos import (
    attributes,
    constants,
    dtypes,
    nodes,
    op_defs,
    proto_classes,
    settings,
)

NUMBERS = "float16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool".split()

READER = """
import importlib, json, pkgutil, sys
sys.modules["tensorflow"] = None
from visualizable._tensorflow import protos
for module in pkgutil.iter_modules(protos.__path__):
    importlib.import_module(f"{protos.__name__}.{module.name}")
from visualizable._tensorflow.protos import attributes, nodes, op_defs, proto_classes, settings
graph, taught = (open(path, "rb").read() for path in sys.argv[1:])
graph_def = proto_classes.graph_def(graph)
op_defs.teach(taught, graph_def)
print(json.dumps([
    [attributes.readable(node), nodes.stated_outputs(node), repr(sorted(settings.settings(node).items()))]
    for node in graph_def.node
]))
"""


def test_each_dtype_has_tensorflows_name_and_size():
    for number in filter(None, types_pb2.DataType.values()):
        dtype = tf.as_dtype(number)
        assert dtypes.exact_name(number) == dtype.name
        assert dtypes.name_of(number) == dtype.base_dtype.name
        assert dtypes.number_of(dtype.base_dtype.name) == dtype.base_dtype.as_datatype_enum
        base = dtype.base_dtype
        size = 0 if base in (tf.string, tf.resource, tf.variant) else base.size
        assert dtypes.bytes_of(number) == dtypes.bytes_of(base.name) == size
    assert (dtypes.name_of(0), dtypes.exact_name(99), dtypes.bytes_of("?")) == ("?", "type 99", 0)


@pytest.mark.parametrize("dtype", [*NUMBERS, "complex64", "complex128", "bfloat16", "string"])
@pytest.mark.parametrize("count, shape", [(1, []), (1, [2, 3]), (2, [4]), (4, [2, 2]), (0, [0, 2])])
def test_a_constant_has_the_values_that_tensorflow_reads(dtype, count, shape):
    values = [b"a", b"b\0", b"", b"d"] if dtype == "string" else [3, 0, 1, 100]
    given = np.array(values[:count], tf.as_dtype(dtype).as_numpy_dtype)
    tensor = tf.make_tensor_proto(given, shape=shape)
    ours = constants.to_array(tensor)
    if dtype in ("uint32", "uint64"):  # TensorFlow 1.15 cannot read these back.
        theirs = given[np.minimum(np.arange(ours.size), count - 1)].reshape(shape)
    else:
        theirs = tf.make_ndarray(tensor)
    assert (ours.dtype, ours.shape, ours.tolist()) == (theirs.dtype, theirs.shape, theirs.tolist())


def test_a_constant_without_values_is_zeros_and_a_damaged_one_is_refused():
    tensor = tf.make_tensor_proto(1.0, shape=[2])
    tensor.float_val.extend([2.0, 3.0])
    with pytest.raises(ValueError):
        constants.to_array(tensor)
    tensor.ClearField("float_val")
    assert constants.to_array(tensor).tolist() == [0, 0]
    tensor.tensor_shape.dim[0].size = -(10**12)
    tensor.tensor_shape.dim.add(size=-1)
    with pytest.raises(ValueError):
        constants.to_array(tensor)


def test_nodes_read_the_same_without_tensorflow(tmp_path):
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [None, 2])
        tf.split(tf.matmul(x, tf.Variable([[1.0, 2.5], [0.1, 4]])), 2, axis=1)
        for dtype in (tf.bfloat16, tf.float16, tf.complex64):
            tf.constant(np.array([0.1, -3e4], dtype.as_numpy_dtype))
            tf.constant(np.array(0.3, dtype.as_numpy_dtype))
        tf.constant(["a", "b"])
    graph_def = graph.as_graph_def(add_shapes=True)
    (tmp_path / "graph").write_bytes(graph_def.SerializeToString())
    (tmp_path / "ops").write_bytes(op_defs.serialized(graph_def))

    command = [sys.executable, "-c", READER, str(tmp_path / "graph"), str(tmp_path / "ops")]
    read = json.loads(subprocess.check_output(command))

    expected = [
        [
            attributes.readable(node),
            nodes.stated_outputs(node),
            repr(sorted(settings.settings(node).items())),
        ]
        for node in graph_def.node
    ]
    assert read == json.loads(json.dumps(expected))


def test_two_logs_teach_the_defaults_of_both(monkeypatch):
    monkeypatch.setattr(proto_classes, "has_tensorflow", lambda: False)
    monkeypatch.setattr(op_defs, "_taught", {})
    graph_def = tf.GraphDef()
    node = graph_def.node.add(name="a", op="Versioned")
    graph_def.node.add(name="b", op="a_function")
    node.attr["old"].i = node.attr["new"].i = 1

    for name, left in (("old", ["new"]), ("new", [])):
        taught = op_def_pb2.OpList()
        taught.op.add(name="Versioned").attr.add(name=name).default_value.i = 1
        op_defs.teach(taught.SerializeToString(), graph_def)
        assert list(settings.settings(node)) == left
    assert op_defs.definition("a_function") is None


def test_tensorboards_messages_are_converted_for_tensorflow():
    theirs = graph_pb2.GraphDef()
    theirs.node.add(name="a", op="NoOp")
    converted = proto_classes.for_tensorflow(theirs)
    assert isinstance(converted, tf.GraphDef) and converted.node[0].name == "a"
    assert proto_classes.for_tensorflow(converted) is converted
