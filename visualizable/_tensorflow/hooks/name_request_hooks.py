"""Hooks that route one graph's name requests and lookups to a `Renamer`.

The hooks are attributes of the graph instance, so other graphs pay nothing. TensorFlow goes on
working with the names it would have used: its scope strings, its numbering, and all that it
derives from them (variable keys, summary tags, collection names) stay as they were. A name is
swapped only at the moment an op is made.
"""

from __future__ import annotations

import abc
import functools
import sys
from types import FrameType, SimpleNamespace
from typing import Callable, TypeVar

from visualizable._base.patches import Edits, Patch, Reach, declare
from visualizable._tensorflow import private
from visualizable._tensorflow.private import FuncGraph
from visualizable._tensorflow.types import Graph, Operation, Tensor

from .op_creation_hooks import ScopeFollower, noticing_replicas, observe, stop
from .shortcuts import QuickScope, quick_create_op

MARK = "_visualizable_renamer"
# This is where `name` stands among the arguments of `_create_op_internal` after the op type.
_NAME_POSITION = 3
# This does what TensorFlow would do with a request, and returns the path that it gives.
Namer = Callable[..., str]
Item = TypeVar("Item")
_RENAMING: Patch[None] = Patch(
    Reach.GRAPH,
    "The methods that name, make and look up ops",
    "They stay once decorated code has run in it.",
)


class Renamer(ScopeFollower):
    """Chooses the names of one graph's ops."""

    names: Names

    @abc.abstractmethod
    def open_scope(self, name: str | None, inside: str, frame: FrameType, enter: Namer) -> str:
        """Open a scope by calling `enter` with its original name, and return the scope string."""

    @abc.abstractmethod
    def name_op(self, name: str, op_type: str, frame: FrameType, reserve: Namer) -> str:
        """Return the name for an op that asked for a relative one."""

    @abc.abstractmethod
    def name_op_at(self, path: str, op_type: str) -> str:
        """Return the name for an op that takes the name of a scope."""

    @abc.abstractmethod
    def reserve_name(self, name: str, mark_as_used: bool, frame: FrameType, reserve: Namer) -> str:
        """Answer a direct call of `Graph.unique_name`."""

    @abc.abstractmethod
    def note_imported(self, name: str) -> None:
        """Note an op that was added by `import_graph_def`, which asks nobody for names."""


class Names(abc.ABC):
    """The lookup of a graph's ops by their old or present names."""

    @abc.abstractmethod
    def original(self, name: str) -> str:
        """Return the old name for an op's or tensor's present name."""

    @abc.abstractmethod
    def resolve(self, name: str) -> str:
        """Return the present name for an op's or tensor's old or present name."""

    @abc.abstractmethod
    def select(self, items: list[Item], scope: str) -> list[Item]:
        """Return the items of a collection that `scope` matches."""


def renamer_of(graph: Graph | None) -> Renamer | None:
    """Return the renamer of a graph, or None if no decorated code has run in it."""
    return getattr(graph, MARK, None)


def install(graph: Graph, renamer: Renamer) -> None:
    _GRADIENT_SOURCE.keep(None)
    observer = stop(graph)  # An observer's hooks stay outermost, so they go back on last.
    reserve: Namer = graph.unique_name
    adopt_op: Callable[..., Operation] = graph._create_op_from_tf_operation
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

    def _create_op_from_tf_operation(*args: object, **kwargs: object) -> Operation:
        op = adopt_op(*args, **kwargs)
        renamer.note_imported(op.name)
        return op

    def as_graph_element(
        obj: object, allow_tensor: bool = True, allow_operation: bool = True
    ) -> object:
        if isinstance(obj, (str, bytes)):
            obj = renamer.names.resolve(obj.decode() if isinstance(obj, bytes) else obj)
        return find_element(obj, allow_tensor, allow_operation)

    def get_collection_in_scope(name: str, scope: str | None = None) -> list[object]:
        items: list[object] = get_collection(name)
        return items if scope is None else renamer.names.select(items, scope)

    create_op = quick_create_op(graph)
    # On TensorFlow 1.15, a function graph skips `_create_op_internal`.
    if isinstance(graph, FuncGraph) and "create_op" in vars(FuncGraph):
        create_op = _renaming(create_op, renamer)
    setattr(graph, MARK, renamer)
    _RENAMING.keep_on(
        graph,
        name_scope=functools.partial(_RenamedScope, graph, renamer, reserve),
        unique_name=unique_name,
        create_op=create_op,
        get_name_scope=noticing_replicas(graph, renamer),
        _create_op_internal=_renaming(graph._create_op_internal, renamer),
        _create_op_from_tf_operation=_create_op_from_tf_operation,
        as_graph_element=as_graph_element,
        get_collection=get_collection_in_scope,
    )
    if observer is not None:
        observe(graph, observer)


def _gradient_source(gradient: Tensor) -> object:
    """The gradient of a v1 TensorArray finds its accumulator by the "gradients" in a tensor's name.

    After `grads = tf.gradients(...)` only the original name has that.
    """
    renamer = renamer_of(gradient.graph)
    name = renamer.names.original(gradient.name) if renamer else gradient.name
    return private.read_gradient_source(SimpleNamespace(name=name))


@declare(
    "`tensor_array_grad._GetGradSource`", "It stays from the first graph that decorated code uses."
)
def _GRADIENT_SOURCE(edits: Edits[None]) -> None:
    edits.set(private.tensor_array_grad, "_GetGradSource", _gradient_source)


def _renaming(create: Callable[..., Operation], renamer: Renamer) -> Callable[..., Operation]:
    def create_op(op_type: str, *args: object, **kwargs: object) -> Operation:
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


class _RenamedScope(QuickScope[Renamer]):
    """A name scope that a renamer opens."""

    def __enter__(self) -> str:
        name = self.name
        self._thread = self._graph._thread_local
        self._outer_note = self._listener.innermost.current
        self._outside = path = getattr(self._thread, "_name_stack", "")
        if not (name is None or isinstance(name, str)):
            if not isinstance(name, bytes):
                return self._enter(name)  # TensorFlow will refuse the name in its own words.
            name = name.decode()
        try:
            return self._listener.open_scope(name, path or "", sys._getframe(1), self._enter)
        except BaseException:
            self.__exit__(None, None, None)
            raise

    def __exit__(self, *exc_info: object) -> None:
        self._listener.innermost.current = self._outer_note
        if self._real is not None:
            self._real.__exit__(None, None, None)
        self._thread._name_stack = self._outside
