"""Only a graph that is too large for a protocol buffer loses its large constants."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from google.protobuf.message import DecodeError

from visualizable._tensorflow.live import export


def failing_graph(error):
    """Return a graph of 2 MB whose export fails, as that of a graph over 2 GB does."""

    class Graph(tf.Graph):
        def as_graph_def(self):
            raise error

    with Graph().as_default() as graph:
        tf.constant(np.ones(2**19, np.float32), name="large")
        tf.constant(1.0, name="small")
    return graph


@pytest.mark.parametrize(
    "error", [ValueError("other"), DecodeError("other"), tf.errors.InternalError(None, None, "")]
)
def test_another_error_goes_on_as_itself(error):
    with pytest.raises(type(error)) as raised:
        export.graph_def(failing_graph(error))
    assert raised.value is error


def test_a_graph_over_the_limit_is_exported_without_its_large_values(monkeypatch):
    monkeypatch.setattr(export, "_MOST_BYTES", 2**21)
    graph_def, emptied = export.graph_def(failing_graph(DecodeError()))
    assert emptied == ["large"]
    assert [node.name for node in graph_def.node] == ["large", "small"]
    assert graph_def.ByteSize() < 1000
