"""What a checkpoint holds, from its index. No variable's value is read."""

from __future__ import annotations

from typing import Any, NamedTuple

import tensorflow.compat.v1 as tf
from tensorflow.core.protobuf.trackable_object_graph_pb2 import TrackableObjectGraph

from visualizable._base.errors import VisualizableError
from visualizable._tensorflow.protos.tensor_shapes import Sizes

from .checkpoint_files import OBJECT_GRAPH, UNREADABLE

_CONFIGURATION = "/.ATTRIBUTES/OBJECT_CONFIG_JSON"  # Older Keras saves this, and never reads it.


class TensorType(NamedTuple):
    """The dtype and shape of what a key holds. The shape is None if it is not known."""

    dtype: str
    shape: Sizes


class Index(NamedTuple):
    """The keys of one checkpoint."""

    prefix: str
    types: dict[str, TensorType]
    objects: Any  # If `tf.train.Checkpoint` wrote it, these are its saved objects; else it is None.


def read_index(prefix: str) -> Index:
    """Read the keys of a checkpoint, or raise a `VisualizableError` that says why it cannot."""
    try:
        reader = tf.train.NewCheckpointReader(prefix)
        dtypes, shapes = reader.get_variable_to_dtype_map(), reader.get_variable_to_shape_map()
        objects = None
        if dtypes.pop(OBJECT_GRAPH, None) is not None:
            objects = TrackableObjectGraph.FromString(reader.get_tensor(OBJECT_GRAPH)).nodes
    except UNREADABLE as error:
        cause = str(getattr(error, "message", error)).strip().partition("\n")[0]
        raise VisualizableError(f"{prefix}: is a cut-off or damaged checkpoint ({cause})") from None
    keys = (key for key in sorted(dtypes) if not key.endswith(_CONFIGURATION))
    types = {key: TensorType(dtypes[key].name, tuple(shapes[key])) for key in keys}
    return Index(prefix, types, objects)
