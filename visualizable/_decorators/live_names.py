"""Live naming: gives each op of one graph its planned name as it is made."""

from __future__ import annotations

import sys
import threading
from types import FrameType
from typing import Any, Callable, cast

from .._naming.calls import Expression
from .._naming.planner import OpenScope
from .._naming.scope_listener import ScopeListener
from .._naming.scopes import Kind, NameTable, Scope, fixed, join
from .._source.bytecode import passes_literal
from .._tensorflow import frames, graphs, name_request_hooks, thread_stack_hooks
from . import thread_state
from .derived_names import find_embedded, put_back
from .name_map import NameMap


def attach(graph: Any) -> None:
    """Start naming in `graph`."""
    name_request_hooks.install(graph, LiveNames(graph))


def begin_function(graph: Any) -> None:
    cast(LiveNames, name_request_hooks.renamer_of(graph)).begin_function(sys._getframe(1))


class LiveNames(ScopeListener, name_request_hooks.Renamer):
    _tracker = staticmethod(thread_state.current_tracker)
    _continue_from = staticmethod(thread_state.continue_from)

    def __init__(self, graph: Any) -> None:
        super().__init__(graph)
        self.names = NameMap((op.name for op in graph.get_operations()), self._warner)
        self._table = NameTable(graphs.names_in_use(graph, self.names.ops), self.names.renamed)
        self._variables: set[str] = set()  # the new names of renamed variables

    # Scopes

    def open_scope(
        self, name: str | None, inside: str, frame: FrameType, enter: Callable[[Any], str]
    ) -> str:
        top: OpenScope | None = self.innermost.current
        if top is not None and name:
            if top.is_rigid and "/" not in name:
                return enter(name)
            if name[:-1] == inside == top.original and name[-1] == "/" and not self._replicas:
                return name  # it is open already
        if top is None or top.original != inside:
            top = self._top(inside)
        if self._replicas and threading.current_thread() in self._replicas:
            self.innermost.current = self._open_replica(enter(name)[:-1])
            return name or ""
        if name and name[-1] != "/":
            if top.is_rigid:
                return enter(put_back(name, self._embedded(name, top, frame), self.names.originals))
            entry = self._plan(name, top, frame, enter)
            if not entry.is_rigid:
                self._entries[entry.original] = entry
        elif not name:
            self.innermost.current = self._open_root(top, frame)
            return enter(name)
        elif name[:-1] in (top.handed_out, top.original):
            enter(top.original + "/")
            return name
        elif top.holds(name):
            return enter(name)
        else:
            entry = self._open_absolute(name[:-1], top, frame, enter)
        self.innermost.current = entry
        return entry.handed_out + "/"

    def _unseen_scope(self, path: str) -> Scope:
        outer = name_request_hooks.renamer_of(graphs.enclosing_graph(self._graph))
        if isinstance(outer, LiveNames):
            path = outer._table.interior(outer._scope_at(path))
        return fixed(path)

    def _open_root(self, top: OpenScope, frame: FrameType) -> OpenScope:
        requester = frames.requester(frame)
        argument = frames.get_variable_argument(requester)
        if argument is None and not top.original and frames.is_library(requester.f_code):
            return top  # init_scope, going on in the scope that is open
        # get_variable leaves all scopes like this, and then spells out whole keys.
        entry = OpenScope("", self.root, self._locate(frame)[0], top.sealed or argument is not None)
        entry.embedded = top.embedded + self._find_embedded(argument or "", frame)
        return entry

    def _open_absolute(
        self, path: str, top: OpenScope, frame: FrameType, enter: Callable[[Any], str]
    ) -> OpenScope:
        embedded = () if path in self._entries else self._embedded(path, top, frame)
        original = enter(put_back(path, embedded, self.names.originals) + "/")[:-1]
        if frames.builds_variable(frames.requester(frame).f_code):
            key = path if self._variables.intersection(embedded) else original
            return self._variable(original, fixed(key), self._locate(frame)[0])
        if not embedded:
            return self._reopen(original, top, frame)
        self._entries[original] = OpenScope(
            original, fixed(path), self._locate(frame)[0], top.sealed
        )
        return self._entries[original]

    def _plan(
        self, name: str, top: OpenScope, frame: FrameType, reserve: Callable[[str], str]
    ) -> OpenScope:
        """Plan a relative name, after TensorFlow has numbered it through `reserve`."""
        may_embed = "/" in name or name.endswith("_grad") or name.startswith("update_")
        embedded = self._embedded(name, top, frame) if may_embed else ()
        original = reserve(put_back(name, embedded, self.names.originals) if embedded else name)
        original = original[:-1] if original[-1] == "/" else original
        requester = frames.requester(frame).f_code
        try:
            if top.sealed:
                expression, below = top.expression, None
            else:
                expression, below = self._locate(frame)
            is_op = requester is frames.APPLY_OP
            starts_variable = not (is_op or top.is_variable) and frames.builds_variable(requester)
            if starts_variable and (below is None or not _may_rename_variable(expression)):
                key = fixed(original)
                if self._variables.intersection(embedded):  # a renamed variable's slots follow it
                    key = Scope(fixed(top.original), name, Kind.REQUESTED)
                return self._variable(original, key, expression)
            kept = None if embedded else original
            if expression is None or below is None or top.sealed:
                scope = Scope(top.scope, name, Kind.REQUESTED, kept, top.original)
            else:
                scope = self.planner.place(name, kept, top, expression, below)
            if starts_variable:
                return self._variable(original, scope, expression)
        except Exception as error:
            self._warner.fault(error)
            scope, expression = fixed(original), None
        entry = OpenScope(original, scope, expression, top.sealed)
        entry.is_rigid = requester is frames.APPLY_OP
        if embedded or top.embedded:
            entry.embedded = top.embedded + embedded
        return entry

    def _variable(self, original: str, scope: Scope, expression: Expression | None) -> OpenScope:
        """A variable stores its scope string in its attributes, so it is told its final name."""
        name = self._table.path(scope)
        if name in self.names.ops and not self.names.is_duplicate(original):
            key, name = name, self._table.unique(name)
            scope = fixed(name)
            self._warner.warn(
                f"The checkpoint key {key!r} became {name!r}, because an op was already named "
                f"{key!r} after a Python variable. Rename that Python variable, or use "
                "Saver(original_var_list())."
            )
        if name != original:
            self._variables.add(name)
            self.names.originals[name] = original
        elif self._is_named_like_its_function(name):
            self._table.share(name)
        entry = self._entries[original] = OpenScope(
            original, scope, expression, sealed=name == original
        )
        entry.handed_out = name
        entry.is_variable = True
        entry.is_rigid = entry.sealed
        return entry

    def _is_named_like_its_function(self, key: str) -> bool:
        """`def embedding()` that makes the variable "embedding" is not `embedding_1`."""
        tracker = self._tracker()
        return tracker is not None and tracker.is_starting(key.rpartition("/")[2])

    def _embedded(self, name: str, top: OpenScope, frame: FrameType) -> tuple[str, ...]:
        if top.sealed:  # a key is the user's own text, unless a name that it is built from was seen
            return tuple(part for part in top.embedded if part in name)
        return self._find_embedded(name, frame)

    def _find_embedded(self, name: str, frame: FrameType | None) -> tuple[str, ...]:
        embedded = find_embedded(name, self.names.originals) if self.names.originals else ()
        if embedded and not name.endswith("_grad") and passes_literal(frame, name):
            return ()  # written out by the user, so the likeness is chance
        return embedded

    # Ops

    def name_op(
        self, name: str, op_type: str, frame: FrameType, reserve: Callable[..., str]
    ) -> str:
        top = self.innermost.current
        if top is not None and top.is_rigid:
            original = reserve(name)
            if top.holds(original) and op_type not in graphs.STATE_OPS:
                return self._finish_inside(top, original)
            return self._finish(OpenScope(original, fixed(original), None), op_type)
        return self._finish(self._plan(name, self._top(), frame, reserve), op_type)

    def name_op_at(self, path: str, op_type: str) -> str:
        top = self.innermost.current
        if top is not None and path in (top.handed_out, top.original):
            return self._finish(top, op_type)
        if top is not None and top.holds(path) and op_type not in graphs.STATE_OPS:
            return self._finish_inside(top, path)
        is_new = path not in self._entries and op_type not in graphs.STATE_OPS
        embedded = self._find_embedded(path, sys._getframe(1)) if is_new else ()
        original = put_back(path, embedded, self.names.originals)
        scope = fixed(path) if embedded else self._scope_at(path)
        return self._finish(OpenScope(original, scope, top.expression if top else None), op_type)

    def _finish(self, entry: OpenScope, op_type: str) -> str:
        original = entry.original
        if op_type in graphs.STATE_OPS and not entry.is_variable:
            name = self._table.reserve(original)
        else:
            name = self._table.path(entry.scope)
        if name in self.names.ops and not self.names.is_duplicate(original):
            name = self._table.unique(name, taken=True)
        self.names.add(name, original)
        if entry.expression is not None and not entry.expression.call.made_ops:
            entry.expression.call.note_op()
        return name

    def _finish_inside(self, top: OpenScope, original: str) -> str:
        """In a rigid scope an op keeps its place, so only the prefix of its name changes."""
        name = self._table.interior(top.scope) + original[len(top.original) :]
        if name in self.names.ops and not self.names.is_duplicate(original):
            name = self._table.unique(name, taken=True)
        self.names.add(name, original)
        return name

    def reserve_name(
        self, name: str, mark_as_used: bool, frame: FrameType, reserve: Callable[..., str]
    ) -> str:
        embedded = self._embedded(name, self._top(), frame)
        if not self._variables.intersection(embedded):
            name = put_back(name, embedded, self.names.originals)
        original = reserve(name, mark_as_used)
        if frames.names_control_flow(frame.f_code):
            return self._table.unique(join(self._table.interior(self._top().scope), name))
        return original

    def note_imported(self, name: str) -> None:
        self.names.add(self._table.reserve(name), name)

    def original_name(self, name: str) -> str:
        return self.names.original(name)

    def resolve(self, name: str) -> str:
        return self.names.resolve(name)

    def select(self, items: list[Any], scope: str) -> list[Any]:
        return self.names.select(items, scope)


def _may_rename_variable(expression: Expression | None) -> bool:
    """Only a `tf.Variable(...)` that decorated code itself calls gives up its key."""
    return (
        expression is not None
        and expression.callee.is_variable
        and expression.call.renames_variables
        and not thread_stack_hooks.tracing_function()
    )
