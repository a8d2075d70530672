"""TensorFlow's types, for annotations alone. Importing them imports no TensorFlow.

mypy takes them from types-tensorflow, and so tells a live op from a NodeDef. At run time each is
an empty class, which is of no use to `isinstance`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tensorflow import DType as DType
    from tensorflow import Graph as Graph
    from tensorflow import Operation as Operation
    from tensorflow import Tensor as Tensor
    from tensorflow import TensorShape as TensorShape
    from tensorflow import TensorSpec as TensorSpec
    from tensorflow import Variable as Variable
    from tensorflow.core.framework.attr_value_pb2 import AttrValue as AttrValue
    from tensorflow.core.framework.function_pb2 import FunctionDef as FunctionDef
    from tensorflow.core.framework.graph_pb2 import GraphDef as GraphDef
    from tensorflow.core.framework.node_def_pb2 import NodeDef as NodeDef
    from tensorflow.core.framework.op_def_pb2 import OpDef as OpDef
    from tensorflow.core.framework.step_stats_pb2 import StepStats as StepStats
    from tensorflow.core.framework.tensor_pb2 import TensorProto as TensorProto
    from tensorflow.core.framework.tensor_shape_pb2 import TensorShapeProto as TensorShapeProto
    from tensorflow.core.protobuf.config_pb2 import ConfigProto as ConfigProto
    from tensorflow.core.protobuf.config_pb2 import RunMetadata as RunMetadata
    from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef as MetaGraphDef
    from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef as SignatureDef

    class _Open:
        """A class that the stubs lack. It is a type of its own, whose members are not checked."""

        def __getattr__(self, name: str) -> Any: ...

    class Session(_Open):
        graph: Graph

    class Saver(_Open): ...

    class Dataset(_Open): ...

    class ConcreteFunction(_Open):
        graph: Graph

        def __call__(self, *args: object, **kwargs: object) -> Any: ...

    class KerasLayer(_Open):
        """A layer or a model, of any Keras."""

        name: str

        def __call__(self, *args: object, **kwargs: object) -> Any: ...

else:

    def __getattr__(name: str) -> type:
        if not name[0].isupper():
            raise AttributeError(name)
        return globals().setdefault(name, type(name, (), {"__module__": __name__}))
