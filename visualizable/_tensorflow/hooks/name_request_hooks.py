"""These hooks route one graph's name requests and lookups to a `Renamer`.

The hooks are attributes of the graph instance, so other graphs pay nothing. TensorFlow goes on
working with the names it would have used: its scope strings, its numbering, and all that it
derives from them (variable keys, summary tags, collection names) stay as they were. A name is
swapped only at the moment an op is made.
"""

from __future__ import annotations

import abc
import contextlib
import functools
import sys
from dataclasses import dataclass
from types import FrameType, SimpleNamespace
from typing import Any, Callable

from visualizable._tensorflow import private
from visualizable._tensorflow.private import FuncGraph

from . import shortcuts
from .op_creation_hooks import InnermostScope, noticing_replicas, observe, stop

MARK = "_visualizable_renamer"
_is_valid_anywhere = private.VALID_OP_NAME.match
# This is where `name` stands among the arguments of `_create_op_internal` after the op type.
_NAME_POSITION = 3
_ROOT: list[Any] = []  # The empty name stack, once seen. It is None or "", by version.


class Renamer(abc.ABC):
    names: Names
    innermost: InnermostScope[Any]  # The hooks never look inside a note.

    @abc.abstractmethod
    def open_scope(
        self, name: str | None, inside: str, frame: FrameType, enter: Callable[[Any], str]
    ) -> str:
        """Open a scope by calling `enter` with its original name, and return the scope string."""

    @abc.abstractmethod
    def name_op(
        self, name: str, op_type: str, frame: FrameType, reserve: Callable[..., str]
    ) -> str:
        """Return the name for an op that asked for a relative one."""

    @abc.abstractmethod
    def name_op_at(self, path: str, op_type: str) -> str:
        """Return the name for an op that takes the name of a scope."""

    @abc.abstractmethod
    def reserve_name(
        self, name: str, mark_as_used: bool, frame: FrameType, reserve: Callable[..., str]
    ) -> str:
        """Answer a direct call of `Graph.unique_name`."""

    @abc.abstractmethod
    def start_replica(self, thread: Any, frame: FrameType) -> None:
        """Note that a strategy is making `thread`, which will go on from the open scope."""

    @abc.abstractmethod
    def note_imported(self, name: str) -> None:
        """Note an op that was added by `import_graph_def`, which asks nobody for names."""


class Names(abc.ABC):
    """This looks up a graph's ops by their old or present names."""

    @abc.abstractmethod
    def original(self, name: str) -> str:
        """Return the old name for an op's or tensor's present name."""

    @abc.abstractmethod
    def resolve(self, name: str) -> str:
        """Return the present name for an op's or tensor's old or present name."""

    @abc.abstractmethod
    def select(self, items: list[Any], scope: str) -> list[Any]:
        """Return the items of a collection that `scope` matches."""


def renamer_of(graph: Any) -> Renamer | None:
    """Return the renamer of a graph, or None if no decorated code has run in it."""
    return getattr(graph, MARK, None)


def install(graph: Any, renamer: Renamer) -> None:
    private.tensor_array_grad._GetGradSource = _gradient_source
    observer = stop(graph)  # An observer's hooks stay outermost, so they go back on last.
    reserve: Callable[..., str] = graph.unique_name
    adopt_op = graph._create_op_from_tf_operation
    find_element = graph.as_graph_element
    get_collection = graph.get_collection

    def unique_name(name: str, mark_as_used: bool = True) -> str:
        frame = sys._getframe(1)
        caller = frame.f_code.co_name
        if caller == "name_scope":
            return reserve(name, mark_as_used)
        if caller == "_create_op_internal":
            return renamer.name_op(name, frame.f_locals["op_type"], frame, reserve)
        return renamer.reserve_name(name, mark_as_used, frame, reserve)

    def _create_op_from_tf_operation(*args: Any, **kwargs: Any) -> Any:
        op = adopt_op(*args, **kwargs)
        renamer.note_imported(op.name)
        return op

    def as_graph_element(obj: Any, allow_tensor: bool = True, allow_operation: bool = True) -> Any:
        if isinstance(obj, (str, bytes)):
            obj = renamer.names.resolve(obj.decode() if isinstance(obj, bytes) else obj)
        return find_element(obj, allow_tensor, allow_operation)

    def get_collection_in_scope(name: Any, scope: str | None = None) -> list[Any]:
        items = get_collection(name)
        return items if scope is None else renamer.names.select(items, scope)

    setattr(graph, MARK, renamer)
    graph.name_scope = functools.partial(_NameScope, graph, renamer, reserve)
    graph.unique_name = unique_name
    graph.create_op = shortcuts.quick_create_op(graph)
    graph.get_name_scope = noticing_replicas(graph.get_name_scope, renamer.start_replica)
    graph._create_op_internal = _renaming(graph._create_op_internal, renamer)
    # On TensorFlow 1.15, a function graph skips `_create_op_internal`.
    if isinstance(graph, FuncGraph) and "create_op" in vars(FuncGraph):
        graph.create_op = _renaming(graph.create_op, renamer)
    graph._create_op_from_tf_operation = _create_op_from_tf_operation
    graph.as_graph_element = as_graph_element
    graph.get_collection = get_collection_in_scope
    if observer is not None:
        observe(graph, observer)


def _gradient_source(gradient: Any) -> Any:
    """The gradient of a v1 TensorArray finds its accumulator by the "gradients" in a tensor's name.

    After `grads = tf.gradients(...)` only the original name has that.
    """
    renamer = renamer_of(gradient.graph)
    name = renamer.names.original(gradient.name) if renamer else gradient.name
    return private.read_gradient_source(SimpleNamespace(name=name))


def _renaming(create: Callable[..., Any], renamer: Renamer) -> Callable[..., Any]:
    def create_op(op_type: str, *args: Any, **kwargs: Any) -> Any:
        # A relative name is left for `unique_name`: a function graph first names its captures.
        positional = len(args) > _NAME_POSITION
        name = args[_NAME_POSITION] if positional else kwargs.get("name")
        if isinstance(name, str) and name[-1:] == "/":
            name = renamer.name_op_at(name[:-1], op_type) + "/"
            if positional:
                args = (*args[:_NAME_POSITION], name, *args[_NAME_POSITION + 1 :])
            else:
                kwargs["name"] = name
        return create(op_type, *args, **kwargs)

    return create_op


@dataclass(eq=False)
class _NameScope(contextlib.ContextDecorator):
    """This class stands in for the context manager that `Graph.name_scope` returns.

    It opens an ordinary name by itself, which wins back much of what the hooks cost.
    """

    _graph: Any
    _renamer: Renamer
    _reserve: Callable[..., str]
    _name: Any
    _real: Any = None

    def _recreate_cm(self) -> _NameScope:
        return _NameScope(self._graph, self._renamer, self._reserve, self._name)

    def __enter__(self) -> str:
        name = self._name
        self._thread = self._graph._thread_local
        self._outer_note = self._renamer.innermost.current
        self._path = path = getattr(self._thread, "_name_stack", "")
        if not (name is None or isinstance(name, str)):
            if not isinstance(name, bytes):
                return self._enter(name)  # TensorFlow will refuse the name in its own words.
            name = name.decode()
        try:
            return self._renamer.open_scope(name, path or "", sys._getframe(1), self._enter)
        except BaseException:
            self.__exit__(None, None, None)
            raise

    def __exit__(self, *exc_info: Any) -> None:
        self._renamer.innermost.current = self._outer_note
        if self._real is not None:
            self._real.__exit__(None, None, None)
        self._thread._name_stack = self._path

    def _enter(self, name: Any) -> str:
        if type(name) is str and _is_valid_anywhere(name):
            path = self._thread._name_stack = name[:-1] if name[-1] == "/" else self._reserve(name)
            return path + "/"
        leaves_all = name is None or (type(name) is str and not name)
        if leaves_all and _ROOT:  # Each variable does this six times.
            self._thread._name_stack = _ROOT[0]
            return ""
        real = type(self._graph).name_scope(self._graph, name)
        scope: str = real.__enter__()
        self._real = real
        if leaves_all:
            _ROOT.append(self._thread._name_stack)
        return scope
