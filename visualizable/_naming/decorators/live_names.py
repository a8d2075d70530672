"""Gives each op of one graph its planned name as the op is made.

Most ops first open a scope (`open_scope`, `_plan`), and then take that scope's name (`name_op_at`,
`_finish`). A few ask for a name directly (`name_op`).
"""

from __future__ import annotations

import sys
import threading
from types import FrameType

from visualizable._naming.core.open_scopes import OpenScope, State
from visualizable._naming.core.scope_listener import ScopeListener
from visualizable._naming.core.scopes import Kind, Scope, fixed, join, last_part
from visualizable._naming.core.tracking.calls import Expression
from visualizable._naming.decorators.old_names import old_name_hooks
from visualizable._naming.decorators.old_names.derived_names import find_embedded, put_back
from visualizable._naming.decorators.old_names.name_map import NameMap
from visualizable._source.compiled.bytecode import passes_literal
from visualizable._tensorflow.hooks import name_request_hooks
from visualizable._tensorflow.hooks.name_request_hooks import Namer
from visualizable._tensorflow.live import frames, graph_state
from visualizable._tensorflow.types import Graph

from . import thread_state, variable_keys
from .weight_places import GetVariable


def attach(graph: Graph) -> None:
    """Start naming the ops of a graph."""
    renamer = LiveNames(graph)
    name_request_hooks.install(graph, renamer)
    old_name_hooks.install(graph, renamer.names)


def begin_function(graph: Graph) -> None:
    """Note that an attached function graph becomes the default graph."""
    names = name_request_hooks.renamer_of(graph)
    if isinstance(names, LiveNames):
        names.begin_function(sys._getframe(1))


class _Latest(threading.local):
    call = GetVariable("", None)  # the thread's latest, which is making any variable that is sealed


class LiveNames(ScopeListener, name_request_hooks.Renamer):
    """Answers the name requests of one graph. `Renamer` describes the public methods."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph, thread_state.current_tracker, thread_state.continue_from)
        ops = {op.name for op in graph.get_operations()}
        self.names: NameMap = NameMap(ops, graph_state.names_in_use(graph, ops), self._warner)
        self._table = self.names.table
        self._variables: set[str] = set()  # These are the new names of renamed variables.
        self._latest = _Latest()

    def open_scope(self, name: str | None, inside: str, frame: FrameType, enter: Namer) -> str:
        current = self.innermost.current
        if current is not None and name:
            if current.state.is_rigid and "/" not in name:
                return enter(name)
            if name[:-1] == inside == current.original and name[-1] == "/" and not self._replicas:
                return name  # The scope is open already.
        if current is None or current.original != inside:
            current = self._current(inside)
        if self._replicas and threading.current_thread() in self._replicas:
            self.innermost.current = self._open_replica(enter(name)[:-1])
            return name or ""
        if not name:
            self.innermost.current = self._open_root(current, frame)
            return enter(name)
        if name[-1] != "/":
            if current.state.is_rigid:
                embedded = self._embedded(name, current, frame)
                return enter(put_back(name, embedded, self.names.originals))
            opened = self._plan(name, current, frame, enter)
            if not opened.state.is_rigid:
                self._known[opened.original] = opened
        elif name[:-1] in (current.given, current.original):
            enter(current.original + "/")
            return name
        elif current.holds(name):
            return enter(name)
        else:
            opened = self._open_path(name[:-1], current, frame, enter)
        self.innermost.current = opened
        return opened.given + "/"

    def _unseen_scope(self, path: str) -> Scope:
        """Give a function graph the prefix that its scope has in the graph around it."""
        outer = name_request_hooks.renamer_of(graph_state.enclosing_graph(self._graph))
        if isinstance(outer, LiveNames):
            path = outer._table.interior(outer._scope_at(path))
        return fixed(path)

    def _open_root(self, current: OpenScope, frame: FrameType) -> OpenScope:
        """Leave all scopes, as `get_variable` does before it spells out a whole key."""
        requester = frames.requester(frame)
        key = frames.get_variable_argument(requester)
        if key is None and not current.original and frames.is_library(requester.f_code):
            return current  # This is `init_scope`, which goes on in the scope that is open.
        state = current.state.inherited() if key is None else State.SEALED
        embedded = current.embedded + self._find_embedded(key or "", frame)
        expression = self._locate(frame)[0]
        if key is not None and not current.state.is_sealed:
            inside = self._inside(expression, current) if expression else None
            self._latest.call = GetVariable(key, inside)
        return OpenScope("", self.root, expression, state, embedded)

    def _inside(self, expression: Expression, outer: OpenScope) -> Scope | None:
        """Return the place of the ops that the callee of `expression` makes now."""
        try:
            return self.planner.inside(expression, outer)
        except Exception as error:
            self._warner.fault(error)
            return None

    def _open_path(self, path: str, outer: OpenScope, frame: FrameType, enter: Namer) -> OpenScope:
        """Open a scope that is asked for by its whole path, which may hold new names."""
        embedded = () if path in self._known else self._embedded(path, outer, frame)
        original = enter(put_back(path, embedded, self.names.originals) + "/")[:-1]
        if frames.builds_variable(frames.requester(frame).f_code):
            key = path if self._variables.intersection(embedded) else original
            opened = self._open_variable(original, fixed(key), self._locate(frame)[0])
            if outer.state.is_sealed:
                self.names.places.calls[opened.given] = self._latest.call
            return opened
        if not embedded:
            return self._reopen(original, outer, frame)
        opened = OpenScope(original, fixed(path), self._locate(frame)[0], outer.state.inherited())
        self._known[original] = opened
        return opened

    def _plan(self, name: str, outer: OpenScope, frame: FrameType, reserve: Namer) -> OpenScope:
        """Plan a relative name, after TensorFlow has numbered it through `reserve`."""
        may_embed = "/" in name or name.endswith("_grad") or name.startswith("update_")
        embedded = self._embedded(name, outer, frame) if may_embed else ()
        original = reserve(put_back(name, embedded, self.names.originals) if embedded else name)
        original = original[:-1] if original[-1] == "/" else original
        requester, state = frames.requester(frame).f_code, outer.state
        is_op = requester is frames.APPLY_OP
        try:
            expression, below = (outer.expression, ()) if state.is_sealed else self._locate(frame)
            starts_variable = not (is_op or state.is_variable) and frames.builds_variable(requester)
            kept = None if embedded else original
            if expression is None or state.is_sealed:
                scope = Scope(outer.scope, name, Kind.REQUESTED, kept, outer.original)
            elif starts_variable and not expression.callee.is_variable:
                inside = self.planner.inside(expression, outer)
                scope = Scope(inside, name, Kind.REQUESTED, kept, outer.original)
            else:
                scope = self.planner.place(name, kept, outer, expression, below)
            if starts_variable:
                request = OpenScope(original, scope, expression, state, embedded)
                return self._plan_variable(name, request, outer)
        except Exception as error:
            self._warner.fault(error)
            scope, expression = fixed(original), None
        embedded = outer.embedded + embedded
        return OpenScope(original, scope, expression, state.inherited(is_op), embedded)

    def _plan_variable(self, name: str, request: OpenScope, outer: OpenScope) -> OpenScope:
        """Choose a variable's key. The place that it would have as an op is for TensorBoard."""
        original, expression, key = request.original, request.expression, fixed(request.original)
        if self._variables.intersection(request.embedded):  # A renamed variable's slots follow it.
            key = Scope(fixed(outer.original), name, Kind.REQUESTED)
        path = None
        if expression and not outer.state.is_sealed and variable_keys.is_direct(expression):
            path = self._table.path(request.scope)
            new = variable_keys.new_key(name, path, request, outer, self.names)
            key = key if new is None else fixed(new)
            # Only the place is reserved. The key must not change the number of a later scope.
            key.path = key.original
        opened = self._open_variable(original, key, expression)
        if path is not None:
            self.names.former[opened.given] = path
        if outer.state.is_sealed:
            self.names.places.calls[opened.given] = self._latest.call
        elif expression is not None:
            self.names.places.planned[opened.given] = request.scope
        return opened

    def _open_variable(self, original: str, scope: Scope, maker: Expression | None) -> OpenScope:
        """Open a variable's scope. A variable stores that string, so it is told its final name."""
        name = self._table.path(scope)
        if name in self.names.ops and not self.names.is_duplicate(original):
            key, name = name, self._table.unique(name, taken=True)
            scope = fixed(name)
            self._warner.warn(
                f"The checkpoint key {key!r} became {name!r}, because an op was already named "
                f"{key!r} after a Python variable. Rename that Python variable, or use "
                "Saver(original_var_list())."
            )
        tracker = self._tracker()
        if name != original:
            self._variables.add(name)
            self.names.originals[name] = original
        elif tracker is not None and tracker.is_starting(last_part(name)):
            self._table.share(name)  # `def w()` that makes the variable "w" must not become `w_1`.
        state = State.KEPT_VARIABLE if name == original else State.VARIABLE
        opened = self._known[original] = OpenScope(original, scope, maker, state)
        opened.given = name
        return opened

    def _embedded(self, name: str, outer: OpenScope, frame: FrameType) -> tuple[str, ...]:
        """Return the new names that a request inside `outer` was derived from."""
        if outer.state.is_sealed:  # A key is the user's own text, unless its derivation was seen.
            return tuple(part for part in outer.embedded if part in name)
        return self._find_embedded(name, frame)

    def _find_embedded(self, name: str, frame: FrameType) -> tuple[str, ...]:
        """Return the new names within `name`, unless the user wrote it out, and so by chance."""
        embedded = find_embedded(name, self.names.originals) if self.names.originals else ()
        is_chance = embedded and not name.endswith("_grad") and passes_literal(frame, name)
        return () if is_chance else embedded

    def name_op(self, name: str, op_type: str, frame: FrameType, reserve: Namer) -> str:
        current = self.innermost.current
        if current is not None and current.state.is_rigid:
            original = reserve(name)
            if current.holds(original) and op_type not in graph_state.STATE_OPS:
                return self._finish_inside(current, original)
            return self._finish(OpenScope(original, fixed(original), None), op_type)
        return self._finish(self._plan(name, self._current(), frame, reserve), op_type)

    def name_op_at(self, path: str, op_type: str) -> str:
        current = self.innermost.current
        if current is not None and path in (current.given, current.original):
            return self._finish(current, op_type)
        if current is not None and current.holds(path) and op_type not in graph_state.STATE_OPS:
            return self._finish_inside(current, path)
        is_new = path not in self._known and op_type not in graph_state.STATE_OPS
        embedded = self._find_embedded(path, sys._getframe(1)) if is_new else ()
        original = put_back(path, embedded, self.names.originals)
        scope = fixed(path) if embedded else self._scope_at(path)
        expression = current.expression if current else None
        return self._finish(OpenScope(original, scope, expression), op_type)

    def _finish(self, planned: OpenScope, op_type: str) -> str:
        """Return an op's final name. A table or iterator keeps its own, as a checkpoint key."""
        if planned.expression is not None and not planned.expression.call.made_ops:
            planned.expression.call.note_op()
        if op_type in graph_state.STATE_OPS and not planned.state.is_variable:
            return self.names.claim(self._table.reserve(planned.original), planned.original)
        return self.names.claim(self._table.path(planned.scope), planned.original)

    def _finish_inside(self, rigid: OpenScope, original: str) -> str:
        """Return the final name of an op in a rigid scope, where only the prefix changes."""
        name = self._table.interior(rigid.scope) + original[len(rigid.original) :]
        return self.names.claim(name, original)

    def reserve_name(self, name: str, mark_as_used: bool, frame: FrameType, reserve: Namer) -> str:
        embedded = self._embedded(name, self._current(), frame)
        if not self._variables.intersection(embedded):
            name = put_back(name, embedded, self.names.originals)
        original = reserve(name, mark_as_used)
        if frames.names_control_flow(frame.f_code):
            loop = self._table.unique(join(self._table.interior(self._current().scope), name))
            self.names.loops[loop] = original
            return loop
        return original

    def note_imported(self, name: str) -> None:
        self.names.ops.add(self._table.reserve(name))
