"""Routes one graph's name requests and lookups to a `Renamer`.

The hooks are attributes of the graph instance, so other graphs pay nothing. TensorFlow goes on
working with the names it would have used: its scope strings, its numbering, and all that it
derives from them (variable keys, summary tags, collection names) stay as they were. A name is
swapped only at the moment an op is made.
"""

from __future__ import annotations

import abc
import contextlib
import sys
from types import FrameType
from typing import Any, Callable

from tensorflow.python.framework.func_graph import FuncGraph

from . import frames

_NAME_POSITION = 3  # of `name` among the arguments of _create_op_internal after the op type


class Renamer(abc.ABC):
    @abc.abstractmethod
    def open_scope(self, name: str | None, frame: FrameType, enter: Callable[[Any], str]) -> str:
        """Open a scope by calling `enter` with the original name. Returns the scope string."""

    @abc.abstractmethod
    def current(self) -> Any:
        """What `restore` needs in order to close every scope opened from now on."""

    @abc.abstractmethod
    def restore(self, state: Any) -> None: ...

    @abc.abstractmethod
    def name_op(self, name: str, op_type: str, frame: FrameType, reserve: Callable[..., str]) -> str:
        """The name for an op that asked for a relative one."""

    @abc.abstractmethod
    def name_op_at(self, path: str, op_type: str) -> str:
        """The name for an op that takes the name of a scope."""

    @abc.abstractmethod
    def reserve_name(
        self, name: str, mark_as_used: bool, frame: FrameType, reserve: Callable[..., str]
    ) -> str:
        """Answer a direct call of `Graph.unique_name`."""

    @abc.abstractmethod
    def start_replica(self, thread: Any, frame: FrameType) -> None:
        """A strategy is making `thread`, which will go on from the scope that is open now."""

    @abc.abstractmethod
    def note_imported(self, name: str) -> None:
        """An op was added by `import_graph_def`, which asks nobody for names."""

    @abc.abstractmethod
    def resolve(self, name: str) -> str:
        """The present name for an op's or tensor's old or present name."""

    @abc.abstractmethod
    def select(self, items: list[Any], scope: str) -> list[Any]:
        """The items of a collection that `scope` matches."""


def renamer_of(graph: Any) -> Any:
    return getattr(graph, "_visualizable_renamer", None)


def install(graph: Any, renamer: Renamer) -> None:
    name_scope = graph.name_scope
    reserve: Callable[..., str] = graph.unique_name
    read_scope: Callable[[], str] = graph.get_name_scope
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

    def get_name_scope() -> str:
        thread = frames.replica_thread(sys._getframe(1))
        if thread is not None:
            renamer.start_replica(thread, sys._getframe(1))
        return read_scope()

    def _create_op_from_tf_operation(*args: Any, **kwargs: Any) -> Any:
        op = adopt_op(*args, **kwargs)
        renamer.note_imported(op.name)
        return op

    def as_graph_element(obj: Any, allow_tensor: bool = True, allow_operation: bool = True) -> Any:
        if isinstance(obj, (str, bytes)):
            obj = renamer.resolve(obj.decode() if isinstance(obj, bytes) else obj)
        return find_element(obj, allow_tensor, allow_operation)

    def get_collection_in_scope(name: Any, scope: str | None = None) -> list[Any]:
        items = get_collection(name)
        return items if scope is None else renamer.select(items, scope)

    graph._visualizable_renamer = renamer
    graph.name_scope = lambda name: _NameScope(renamer, name_scope, name)
    graph.unique_name = unique_name
    graph.get_name_scope = get_name_scope
    graph._create_op_internal = _renaming(graph._create_op_internal, renamer)
    if isinstance(graph, FuncGraph) and "create_op" in vars(FuncGraph):  # 1.15 skips the above
        graph.create_op = _renaming(graph.create_op, renamer)
    graph._create_op_from_tf_operation = _create_op_from_tf_operation
    graph.as_graph_element = as_graph_element
    graph.get_collection = get_collection_in_scope


def _renaming(create: Callable[..., Any], renamer: Renamer) -> Callable[..., Any]:
    def create_op(op_type: str, *args: Any, **kwargs: Any) -> Any:
        # A relative name is left for `unique_name`: a function graph first names its captures.
        positional = len(args) > _NAME_POSITION
        name = args[_NAME_POSITION] if positional else kwargs.get("name")
        if isinstance(name, str) and name.endswith("/"):
            name = renamer.name_op_at(name[:-1], op_type) + "/"
            if positional:
                args = (*args[:_NAME_POSITION], name, *args[_NAME_POSITION + 1 :])
            else:
                kwargs["name"] = name
        return create(op_type, *args, **kwargs)

    return create_op


class _NameScope(contextlib.ContextDecorator):
    """Stands in for the context manager that `Graph.name_scope` returns."""

    def __init__(self, renamer: Renamer, name_scope: Callable[[Any], Any], name: Any) -> None:
        self._renamer = renamer
        self._name_scope = name_scope
        self._name = name.decode() if isinstance(name, bytes) else name
        self._real: Any = None

    def _recreate_cm(self) -> _NameScope:
        return _NameScope(self._renamer, self._name_scope, self._name)

    def __enter__(self) -> str:
        self._outside = self._renamer.current()
        if not (self._name is None or isinstance(self._name, str)):
            return self._enter_real(self._name)  # for TensorFlow to refuse in its own words
        try:
            return self._renamer.open_scope(self._name, sys._getframe(1), self._enter_real)
        except BaseException:
            self.__exit__(None, None, None)
            raise

    def __exit__(self, *exc_info: Any) -> Any:
        self._renamer.restore(self._outside)
        return self._real and self._real.__exit__(*exc_info)

    def _enter_real(self, name: Any) -> str:
        real = self._name_scope(name)
        scope: str = real.__enter__()
        self._real = real
        return scope
