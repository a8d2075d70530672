"""TensorFlow's protocol buffer classes, with or without TensorFlow.

TensorBoard ships the same messages and imports in a hundredth of the time. But its classes are
other Python classes, which a session, `import_graph_def` and TensorFlow's `CopyFrom` refuse.
"""

from __future__ import annotations

import functools
import importlib
import sys
from typing import TYPE_CHECKING, Any, TypeVar

from visualizable._tensorflow.types import AttrValue, GraphDef

if TYPE_CHECKING:
    from google.protobuf.message import Message

M = TypeVar("M", bound="Message")

_MODULES = {  # These are under `tensorflow.core`.
    "AttrValue": "framework.attr_value",
    "Event": "util.event",
    "GraphDef": "framework.graph",
    "NodeDef": "framework.node_def",
    "OpList": "framework.op_def",
    "RunMetadata": "protobuf.config",
    "TensorProto": "framework.tensor",
}


def has_tensorflow() -> bool:
    """Tell whether TensorFlow is imported already, and so costs nothing to use."""
    return sys.modules.get("tensorflow") is not None


def class_of(name: str) -> Any:
    """Return a message's class: TensorFlow's if that is imported already, or else TensorBoard's."""
    if has_tensorflow():
        return _tensorflow_class(name)
    module = _MODULES[name].partition(".")[2]
    return getattr(importlib.import_module(f"tensorboard.compat.proto.{module}_pb2"), name)


def graph_def(data: bytes = b"") -> GraphDef:
    """Parse a GraphDef, or make an empty one."""
    parsed: GraphDef = class_of("GraphDef").FromString(data)
    return parsed


@functools.lru_cache(maxsize=None)
def unset_attribute() -> AttrValue:
    """Return an AttrValue that holds nothing. It is shared, and must not be changed."""
    value: AttrValue = class_of("AttrValue")()
    return value


def for_tensorflow(message: M) -> M:
    """Return a message as one of TensorFlow's own class. This imports TensorFlow."""
    own: type[M] = _tensorflow_class(type(message).__name__)
    return message if isinstance(message, own) else own.FromString(message.SerializeToString())


def copied(message: M) -> M:
    """Return a deep copy of a message, of the same class."""
    copy = type(message)()
    copy.CopyFrom(message)
    return copy


def _tensorflow_class(name: str) -> Any:
    return getattr(importlib.import_module(f"tensorflow.core.{_MODULES[name]}_pb2"), name)
