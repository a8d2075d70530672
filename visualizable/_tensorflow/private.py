"""This module is the table of the private TensorFlow names that the package needs.

A name that this TensorFlow lacks is listed in `MISSING` and gets a stand-in, so that the package
can still be imported. The decorators and `record` then leave TensorFlow alone.

Names that only some versions have, and that the package does without elsewhere, are left out:
`_primary`, `_gather_saveables_for_checkpoint`, `_cached_graph`, and the function and file names
by which `frames` recognises a frame. Tests of behaviour cover those.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
from typing import Any

import tensorflow.compat.v1 as tf

from .._errors import VisualizableError

NEEDED: dict[str, list[str]] = {}  # This maps the paths of each entry to its members.
MISSING: list[str] = []


def describe_missing() -> str:
    """Return a sentence that names what this TensorFlow lacks."""
    return f"visualizable needs {', '.join(MISSING)}, which TensorFlow {tf.__version__} lacks."


class _StandIn(type):
    """A stand-in is a class without instances. Each attribute is the class, and calling fails."""

    def __getattr__(cls, name: str) -> Any:
        if name == "__wrapped__":  # `inspect.unwrap` must come to an end.
            raise AttributeError(name)
        return cls

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        raise VisualizableError(describe_missing())


def _need(paths: str, members: str = "") -> Any:
    """Return the first of `paths` that exists, and note each of its `members` that does not.

    A path is `module` or `module:attribute` under `tensorflow.python`. A member is `name`, or
    `self.name` if only instances have it. Versions of TensorFlow differ where a `|` stands.
    """
    NEEDED[paths] = members.split()
    for path in paths.split("|"):
        module, *attributes = path.split(":")
        with contextlib.suppress(ImportError, AttributeError):
            imported = importlib.import_module(f"tensorflow.python.{module}")
            found = functools.reduce(getattr, attributes, imported)
            for member in members.split():
                if not any(_has(found, name) for name in member.split("|")):
                    MISSING.append(f"{path}.{member}".replace(":", ".").replace("self.", ""))
            return found
    MISSING.append(paths.replace(":", ".").replace("|", " or "))
    return _StandIn("Missing", (), {})


def _has(owner: Any, member: str) -> bool:
    """Tell whether a member exists. No instance is made, since a graph would use up a `uid`."""
    name = member.rpartition(".")[2]
    if hasattr(owner, name) or name == member:
        return hasattr(owner, name)
    methods = (method for base in owner.__mro__ for method in vars(base).values())
    functions = map(inspect.unwrap, filter(inspect.isfunction, methods))
    return any(name in function.__code__.co_names for function in functions)


STACK = _need("framework.ops:_default_graph_stack", "stack get_default get_controller")
VALID_OP_NAME = _need("framework.ops:_VALID_OP_NAME_REGEX")
EagerTensor = _need("framework.ops:EagerTensor", "_numpy")
NameScope = _need("framework.ops:internal_name_scope_v1|framework.ops:name_scope", "__enter__")
FuncGraph = _need("framework.func_graph:FuncGraph")
Variable = _need("ops.variables:Variable")
Template = _need("ops.template:Template", "self._func")
BaseSession = _need(
    "client.session:BaseSession", "_extend_graph _make_callable_from_options self._config"
)
Function = _need(
    "eager.def_function:Function",
    "self._python_function self._autograph _initialize_uninitialized_variables "
    "_clone|self._experimental_autograph_options _clone|self._experimental_compile",
)
MethodTarget = _need(
    "autograph.impl.api:tf_method_target:TfMethodTarget|eager.function:TfMethodTarget", "call"
)
apply_op_helper = _need(
    "framework.op_def_library:OpDefLibrary:_apply_op_helper"
    "|framework.op_def_library:_apply_op_helper"
)
converted_call = _need("autograph.impl.api:converted_call")
call_unconverted = _need("autograph.impl.api:_call_unconverted")
gradient_function = _need("eager.backprop:_gradient_function")
read_gradient_source = _need("ops.tensor_array_grad:_GetGradSource")
tensor_array_grad = _need("ops.tensor_array_grad")
make_decorator = _need("util.tf_decorator:make_decorator")
context = _need("eager.context", "context eager_mode executing_eagerly")
meta_graph = _need("framework.meta_graph", "add_collection_def import_scoped_meta_graph")
op_def_registry = _need("framework.op_def_registry", "get|get_registered_ops")
# The package meets the rest on objects and in frames that TensorFlow made.
_need(
    "framework.ops:Graph",
    "_create_op_internal _create_op_helper _create_op_from_tf_operation _add_new_tf_operations "
    "_name_stack self._thread_local self._names_in_use self._building_function self._functions "
    "self._collections",
)
_need("framework.func_graph:func_graph_from_py_func")
_need("ops.variable_scope:variable_scope", "_enter_scope_uncached")
_need("ops.resource_variable_ops:ResourceVariable", "self._handle self._save_slice_info")
_need("ops.resource_variable_ops:ResourceVariable:_init_from_args")
_need("eager.context:Context", "ensure_initialized has_function add_function_def remove_function")
