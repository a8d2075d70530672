"""The parts of a Keras configuration that are not Keras's own plain layers.

Keras runs a `Lambda`, imports a module and opens a path when a configuration tells it to. So only
what is known to be harmless passes, and that is decided before Keras sees any of it.
"""

from __future__ import annotations

import re
import sys
from types import ModuleType
from typing import Iterator

_KERAS_MODULE = re.compile(r"(keras|tf_keras)(\.\w+)*")
_MODELLING = set(
    "layers models engine ops initializers regularizers constraints dtype_policies "
    "mixed_precision quantizers".split()
)
_PLAIN_DATA = set(
    "__tuple__ __keras_tensor__ __tensor__ __numpy__ __bytes__ __slice__ __ellipsis__ "
    "TensorShape".split()
)
_RUN_CODE = set(
    "Lambda __lambda__ TFSMLayer TorchModuleWrapper JaxLayer FlaxLayer ClassMethod "
    "InstanceMethod InstanceProperty".split()
)
# Keras 2 stores `a + b` or `tf.reshape(x)` as a layer that names a function or an op.
_FUNCTION_LAYERS = ("TFOpLambda", "SlicingOpLambda")
_PURE_FUNCTION = re.compile(
    r"(?!.*fixed_unigram_candidate_sampler)"  # It opens its `vocab_file`.
    r"(compat\.v[12]\.)?((math|nn|linalg|image|signal|__operators__)\.\w+|broadcast_to|cast"
    r"|clip_by_value|concat|convert_to_tensor|einsum|expand_dims|fill|gather(_nd)?|identity|norm"
    r"|one_hot|(ones|zeros)(_like)?|pad|range|repeat|reshape|reverse|roll|shape|size|slice|split"
    r"|squeeze|(un)?stack|stop_gradient|strided_slice|tensordot|tile|transpose|where)"
)
_PURE_OP = re.compile(
    r"(Abs|Add|ArgMax|BatchMatMul|BiasAdd|Cast|Concat|DepthToSpace|Exp|ExpandDims|Fill|Gather"
    r"|Identity|LeakyRelu|Log|MatMul|Max|Maximum|Mean|Min|Minimum|MirrorPad|Mul|Neg|Pack|Pad|Pow"
    r"|Prod|RealDiv|Relu6?|Reshape|Resize[A-Z]\w+|Rsqrt|Shape|Sigmoid|Slice|Softmax|Softplus"
    r"|SpaceToDepth|SplitV?|Sqrt|Square|Squeeze|StridedSlice|Sub|Sum|Tanh|Tile|Transpose|Unpack)"
    r"(V\d)?"
)


def without_training(config: object) -> object:
    """Copy a configuration without its losses, metrics and optimizers, which no view needs."""
    if isinstance(config, dict):
        kept = (key for key in config if key != "compile_config")
        return {key: without_training(config[key]) for key in kept}
    return [without_training(item) for item in config] if isinstance(config, list) else config


def foreign_parts(config: object, keras: ModuleType) -> list[str]:
    """Describe each part of a configuration that would make `keras` run code or open a file."""
    classes, applied = set(_classes_in(keras, _MODELLING)), application_layers(keras)
    entries = (entry for entry in _entries(config) if not _is_among(entry, applied))
    found = (_foreign(entry, classes, keras) for entry in entries)
    return list(dict.fromkeys(filter(None, found)))


def application_layers(keras: ModuleType) -> dict[str, type]:
    """Return the layers that `keras.applications` defines, by the names that files give them."""
    found = _classes_in(keras, {"applications"}).items()
    layers = {name: kind for name, kind in found if ".applications." in kind.__module__}
    return {prefix + name: kind for name, kind in layers.items() for prefix in ("", "Custom>")}


def _is_among(entry: dict[str, object], layers: dict[str, type]) -> bool:
    """Tell whether an object is one of these layers, and not a user's class of the same name."""
    kind = layers.get(str(entry.get("class_name")))
    if kind is None or layers.get(str(entry.get("registered_name", kind.__name__))) is not kind:
        return False
    module = str(entry.get("module", kind.__module__))  # An `.h5` file states none.
    return re.sub("^tf_", "", module) == re.sub("^tf_", "", kind.__module__)


def _classes_in(keras: ModuleType, folders: set[str]) -> dict[str, type]:
    """Return the classes in some parts of this Keras that a configuration can name."""
    package = re.split(r"\.(?:src|engine|layers)\.", keras.layers.Layer.__module__)[0]
    modules = [
        module
        for name, module in list(sys.modules.items())
        if name.startswith(package + ".") and folders.intersection(name.split("."))
    ]
    return {
        name: member
        for module in filter(None, modules)
        for name, member in list(vars(module).items())
        if issubclass(type(member), type) and hasattr(member, "get_config")
    }


def _entries(config: object) -> Iterator[dict[str, object]]:
    if isinstance(config, dict):
        yield config
    if isinstance(config, (dict, list)):
        for inner in config.values() if isinstance(config, dict) else config:
            yield from _entries(inner)


def _foreign(entry: dict[str, object], classes: set[str], keras: ModuleType) -> str | None:
    """Describe one object of a configuration if it is not harmless, and else return None."""
    if isinstance(entry.get("vocabulary"), str):
        return f"the vocabulary file {entry['vocabulary']!r:.80}"
    for key in ("activation", "recurrent_activation"):
        if isinstance(entry.get(key), str) and not _is_own_function(str(entry[key]), keras):
            return f"the custom function {entry[key]!r:.80}"
    if "class_name" not in entry:
        return None
    name, inner, module = str(entry["class_name"]), entry.get("config"), entry.get("module")
    if name in _RUN_CODE:
        return "a Lambda layer" if "lambda" in name.lower() else f"a {name} layer"
    is_in_keras = module is None or _KERAS_MODULE.fullmatch(str(module))
    registered = entry.get("registered_name")
    if name == "function":
        is_own = _is_own_function(str(inner), keras) and registered in (None, name, inner)
        is_own = is_own and bool(is_in_keras or module == "builtins")
        return None if is_own else f"the custom function {inner!r:.80}"
    if not is_in_keras:
        return f"the class {name!r:.80} of the module {module!r:.80}"
    if name not in classes | _PLAIN_DATA or registered not in (None, name):
        return f"the class {name!r:.80}, which this Keras does not have"
    return _foreign_op(name, inner if isinstance(inner, dict) else {})


def _is_own_function(name: str, keras: ModuleType) -> bool:
    # Keras 2 saves `swish` and `softmax` under the names of TensorFlow's own functions.
    aliases = ("silu", "swish", "softmax_v2", "leaky_relu", "log_softmax", "relu6")
    is_helper = name.startswith("_") or name in ("get", "serialize", "deserialize")
    return name in aliases or (not is_helper and callable(getattr(keras.activations, name, None)))


def _foreign_op(layer: str, config: dict[str, object]) -> str | None:
    if layer in _FUNCTION_LAYERS and not _PURE_FUNCTION.fullmatch(str(config.get("function"))):
        return f"a call of the TensorFlow function {config.get('function')!r:.80}"
    node = config.get("node_def")
    op_type = node.get("op") if isinstance(node, dict) else None
    if layer == "TensorFlowOpLayer" and not _PURE_OP.fullmatch(str(op_type)):
        return f"the TensorFlow op {op_type!r:.80}"
    return None
