"""The reader of restore ops."""

import tensorflow.compat.v1 as tf

from visualizable._tensorflow.protos import restores


def test_each_key_has_its_variable_and_its_part():
    with tf.Graph().as_default() as graph:
        whole = tf.get_variable("whole", [2], tf.int32, tf.zeros_initializer(), use_resource=True)
        parts = tf.get_variable("parts", [4, 3], partitioner=tf.fixed_size_partitioner(2))
        saver = tf.train.Saver({"stored": whole, "parts": parts})

    (restore,) = restores.restore_ops(op.node_def for op in graph.get_operations())

    assert f"{restore.path_op}:0" == saver.saver_def.filename_tensor_name
    assert graph.get_tensor_by_name(restore.keys_tensor).op.type == "Const"
    assert restore.tensors == [
        (("parts", "4 3 0,2:0,3"), "float32", ["parts/part_0"]),
        (("parts", "4 3 2,2:0,3"), "float32", ["parts/part_1"]),
        (("stored", ""), "int32", ["whole"]),
    ]
    second = restores.stored_variables(graph.as_graph_def())["parts/part_1"]
    assert (second.whole_shape, second.slices) == ((4, 3), (slice(2, 4), slice(0, 3)))


def test_keys_that_are_fed_are_unknown():
    with tf.Graph().as_default() as graph:
        keys = tf.placeholder(tf.string, [1])
        (value,) = tf.raw_ops.RestoreV2(
            prefix="model", tensor_names=keys, shape_and_slices=[""], dtypes=[tf.float32]
        )
        tf.Variable(0.0).assign(value)

    (restore,) = restores.restore_ops(graph.as_graph_def().node)

    assert (restore.path, restore.tensors[0].place.key) == ("model", "")
    assert restores.stored_variables(graph.as_graph_def()) == {}
