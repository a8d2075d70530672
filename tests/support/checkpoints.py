"""Saves one program and restores another. The n-th variable that is made holds the number n."""

import tensorflow.compat.v1 as tf

QUICK = tf.ConfigProto()
QUICK.graph_options.rewrite_options.disable_meta_optimizer = True


def save(build, prefix, saver=tf.train.Saver, with_graph=False):
    with tf.Graph().as_default(), tf.Session(config=QUICK) as session:
        build()
        writer, writes = saver(), []
        for number, variable in enumerate(tf.global_variables(), 1):
            value = tf.constant(number, variable.dtype.base_dtype, variable.shape)
            writes.append(variable.assign(value))
        session.run(writes)
        return writer.save(session, str(prefix), write_meta_graph=with_graph)


def restore(build, prefix, saver=tf.train.Saver):
    """Return the number in each variable that the saver restores, in a finalized graph."""
    with tf.Graph().as_default() as graph, tf.Session(config=QUICK) as session:
        build()
        reader, reads = saver(), [tf.reduce_max(variable) for variable in tf.global_variables()]
        ready = [tf.identity(tf.is_variable_initialized(state)) for state in tf.global_variables()]
        graph.finalize()
        reader.restore(session, str(prefix))
        return session.run([read for read, is_ready in zip(reads, session.run(ready)) if is_ready])


def attempt(build, prefix, saver=tf.train.Saver):
    """Return what `restore` does, or None if the restore finds a key missing or in doubt."""
    try:
        return restore(build, prefix, saver)
    except tf.errors.NotFoundError:
        return None
