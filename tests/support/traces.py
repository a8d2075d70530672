"""TensorFlow hands a trace all that ran since the last one, also what other tests ran."""

import tensorflow


def start_fresh_trace():
    tensorflow.summary.trace_on(graph=True)
    tensorflow.summary.trace_export("earlier", step=0)  # Without a writer, this is dropped.
    tensorflow.summary.trace_on(graph=True)
