"""TensorFlow's graph files, parsed without importing or running a graph."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Any, Iterator, NamedTuple, Sequence

import tensorflow.compat.v1 as tf
from google.protobuf.internal import api_implementation
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from visualizable._tensorflow.types import GraphDef, MetaGraphDef

from . import saved_models, wire_format

# Each type of message is known by the field numbers that lead to its first op.
_FIRST_OP: dict[type, tuple[int, ...]] = {
    tf.GraphDef: (1,),
    tf.MetaGraphDef: (2, 1),
    SavedModel: (2, 2, 1),
}
_OP_NAME, _OP_TYPE = re.compile(rb"[^\0-\x1f]+"), re.compile(rb"[A-Za-z_][ -~]*")
# In text, each is known by the first of these fields that appears.
_TEXT_FIELD = re.compile(
    r"\#.*|\b(?:(?P<saved>meta_graphs)|(?P<meta>meta_info_def|graph_def)|(?P<graph>node))"
    r"""\s*:?\s*[{<\[]|\b(?P<op>op)\s*:\s*["']"""
)
_TEXT_TYPES: dict[str, type] = {"saved": SavedModel, "meta": tf.MetaGraphDef}


class Saved(NamedTuple):
    """A graph, with what else its file holds."""

    graph_def: GraphDef
    meta_graphs: Sequence[MetaGraphDef] = ()  # The first of these MetaGraphDefs holds `graph_def`.
    weights: str | None = None  # This is the prefix of the checkpoint with the variables' values.


def binary_type(data: bytes) -> type | None:
    """Return GraphDef, MetaGraphDef or SavedModel if the data starts like one, or else None."""
    for message_type, numbers in _FIRST_OP.items():
        node = wire_format.first(data, *numbers)
        name, op_type = wire_format.first(node, 1), wire_format.first(node, 2)
        if _OP_NAME.fullmatch(name) and _OP_TYPE.fullmatch(op_type):
            return message_type
    return None


def text_type(text: str) -> type | None:
    """Return GraphDef, MetaGraphDef or SavedModel if the text reads like one, or else None."""
    found = next(filter(None, (match.lastgroup for match in _TEXT_FIELD.finditer(text))), None)
    return _TEXT_TYPES.get(found, tf.GraphDef) if found else None


def parse_binary(data: bytes, message_type: Any = tf.GraphDef) -> Any:
    """Return the message in binary data, or None if the data is damaged."""
    try:
        with _without_protobuf_log():
            return message_type.FromString(data)
    except (DecodeError, UnicodeDecodeError):
        return None


@contextlib.contextmanager
def _without_protobuf_log() -> Iterator[None]:
    """Hide what the C++ parser of protobuf 3 prints about damaged text before it raises."""
    with contextlib.ExitStack() as undo:
        if api_implementation.Type() == "cpp":
            with contextlib.suppress(OSError), open(os.devnull, "w") as nowhere:
                stderr = os.dup(2)  # This fails in a process that has closed it.
                undo.callback(os.close, stderr)
                undo.callback(os.dup2, stderr, 2)
                os.dup2(nowhere.fileno(), 2)
        yield


def is_saved_model(message: object) -> bool:
    return isinstance(message, SavedModel)


def graph_in(message: object) -> Saved:
    """Return the graph in a GraphDef, MetaGraphDef or SavedModel."""
    if isinstance(message, tf.GraphDef):
        return Saved(message)
    metas = saved_models.serving_first(getattr(message, "meta_graphs", [message]))
    return Saved(metas[0].graph_def if metas else tf.GraphDef(), metas)
