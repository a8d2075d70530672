"""The record of one graph: each op's planned name and the expression that made it."""

from __future__ import annotations

import threading
from types import FrameType
from typing import Any, Callable, NamedTuple

from .._naming.callees import Role, asks_for_result
from .._naming.calls import Call, Expression
from .._naming.planner import OpenScope
from .._naming.scope_listener import ScopeListener
from .._naming.scopes import Kind, Scope, fixed, last_part
from .._naming.spelling import stem
from .._naming.tracker import Tracker
from .._source.frame_locals import read_locals
from .._tensorflow import (
    autograph,
    frames,
    graphs,
    name_request_hooks,
    objects,
    op_creation_hooks,
    tape,
)

MARK = "_visualizable_recording"
_MODULE_SEARCH = 8  # frames, from the one that opens a scope outwards


class Made(NamedTuple):
    """One op."""

    scope: Scope
    expression: Expression | None


class PlannedBox(NamedTuple):
    """Says what a scope stands for. A view turns this into a `Box`."""

    kind: str  # The kinds are "call", "module", "scope" and "inferred".
    type: str  # This is the name of the function or class.
    expression: Expression | None = None
    call: Call | None = None
    module: int | None = None  # This is the id of the module object.


class GraphNotes:
    """All that was recorded of one graph. It does not refer to the graph, and may outlive it."""

    def __init__(self, graph: Any, root: Scope, planner_id: int) -> None:
        self.graph_id = id(graph)
        self.graph_name = str(getattr(graph, "name", ""))
        self.root = root
        self.planner_id = planner_id
        self.ops: dict[str, Made] = {}  # by live name
        self.originals: dict[str, str] = {}  # of the ops that the decorators renamed
        self.requests: list[tuple[Scope, Expression]] = []  # those that a expression made itself
        self.chosen: set[Scope] = set()  # named by the user
        self.variables: dict[Scope, str] = {}  # and their keys
        self.layers: dict[Scope, PlannedBox] = {}
        self.traced: list[
            list[GraphNotes]
        ] = []  # the function graphs of each block that recorded it
        self.has_own_expressions = False


class Recording(ScopeListener, op_creation_hooks.Observer):
    def __init__(self, graph: Any, trackers: Callable[[Expression | None], Tracker | None]) -> None:
        super().__init__(graph)
        self.notes = GraphNotes(graph, self.root, self.planner.id)
        self.changed: Callable[[Any], None] | None = None  # called, once, at the next op
        self._trackers = trackers
        self._tapes: dict[Expression | None, Scope] = {}

    def _tracker(self) -> Tracker | None:
        return self._trackers(None)

    def _continue_from(self, expression: Expression | None) -> None:
        self._trackers(expression)

    def _unseen_scope(self, path: str) -> Scope:
        """A branch or loop body inherits a prefix that says nothing inside it."""
        return self.root if graphs.enclosing_graph(self._graph) else fixed(path)

    def opened_scope(self, name: str | None, inside: str, path: str, frame: FrameType) -> None:
        try:
            self.innermost.current = self._follow(name, self._top(inside), path, frame)
        except Exception as error:
            self._warner.fault(error)

    def _follow(self, name: str | None, top: OpenScope, path: str, frame: FrameType) -> OpenScope:
        if self._replicas and threading.current_thread() in self._replicas:
            return self._open_replica(path)
        if not name:
            return self._open_root(top, frame)
        if name[-1] == "/" and path == top.original:
            return top
        asker = autograph.past_conversion(frames.requester(frame))
        requester = asker.f_code
        forward = tape.forward_op(asker, self._graph) if requester is tape.DIFFERENTIATE else None
        if forward is not None:
            return self._open_gradient(forward.name, top, path, frame)
        if not top.is_variable and frames.builds_variable(requester):
            entry = self._variable(name, top, path, frame)
        elif name[-1] == "/":
            entry = self._reopen(path, top, frame)
        else:
            entry = self._entries[path] = self._plan(name, top, path, frame)
        if requester is frames.APPLY_OP:
            entry.is_rigid = True
        elif not frames.is_op_library(requester):
            self.notes.layers.setdefault(entry.scope, _opening(asker, entry.expression, path))
        return entry

    def _open_gradient(
        self, forward: str, top: OpenScope, path: str, frame: FrameType
    ) -> OpenScope:
        """A tape's scopes do not name the forward op. Plan them as those of `tf.gradients`."""
        expression = self._locate(frame)[0]
        if expression not in self._tapes:
            around = self.planner.inside(expression, top) if expression else top.scope
            self._tapes[expression] = Scope(around, path.partition("/")[0], Kind.REQUESTED)
        scope = Scope(self._tapes[expression], forward + "_grad", Kind.REQUESTED)
        return OpenScope(path, scope, expression)

    def _open_root(self, top: OpenScope, frame: FrameType) -> OpenScope:
        requester = frames.requester(frame)
        expression = self._locate(frame)[0]
        if frames.get_variable_argument(requester) is not None:
            # The variable stays where it is asked for, although its key starts from the root.
            scope = self.planner.inside(expression, top) if expression else top.scope
            return OpenScope("", scope, expression, sealed=True)
        if not top.original and frames.is_library(requester.f_code):
            return top
        return OpenScope("", self.root, expression, top.sealed)

    def _variable(self, name: str, top: OpenScope, path: str, frame: FrameType) -> OpenScope:
        if top.sealed or name[-1] == "/":
            prefix = objects.variable_scope_name() + "/"
            short = path[len(prefix) :] if path.startswith(prefix) else last_part(path)
            scope = Scope(top.scope, short, Kind.REQUESTED)
            entry = OpenScope(path, scope, self._locate(frame)[0])
            self.notes.chosen.add(scope)
        else:
            entry = self._plan(name, top, path, frame)
        entry.is_variable = True
        self.notes.variables[entry.scope] = path
        self._entries[path] = entry
        return entry

    def _plan(self, name: str, top: OpenScope, path: str, frame: FrameType) -> OpenScope:
        is_closed = top.is_rigid or top.sealed or top.is_variable  # no new expression starts there
        expression, below = (top.expression, ()) if is_closed else self._locate(frame)
        if expression is None or is_closed:
            entry = OpenScope(
                path, Scope(top.scope, name, Kind.REQUESTED, path, top.original), expression
            )
            entry.sealed = top.sealed or top.is_variable
            return entry
        scope = self.planner.place(name, path, top, expression, below)
        if not top.opened_by(expression):
            self.notes.requests.append((scope, expression))
            if expression.callee.is_named and expression.callee.role is Role.OP:
                if asks_for_result(below, first=False):
                    self.notes.chosen.add(scope)
        return OpenScope(path, scope, expression)

    def made_op(self, op: Any, frame: FrameType) -> None:
        try:
            self._note_op(op.name, frame)
        except Exception as error:
            self._warner.fault(error)
        if self.changed is not None:
            changed, self.changed = self.changed, None
            changed(self._graph)

    def _note_op(self, name: str, frame: FrameType) -> None:
        top, renamer = self.innermost.current, name_request_hooks.renamer_of(self._graph)
        path = renamer.original_name(name) if renamer else name
        if top is None or top.original != path:
            top = self._top()
        if path == top.original:
            scope, expression = top.scope, top.expression
        elif path not in self._entries and path.rpartition("/")[0] == top.original:
            entry = self._plan(self._without_number(path), top, path, frame)
            scope, expression = entry.scope, entry.expression
        else:
            scope, expression = self._scope_at(path), self._locate(frame)[0]
        if path != name:
            self.notes.originals[name] = path
        self.notes.ops[name] = Made(scope, expression)
        if expression is not None:
            if not expression.call.made_ops:
                expression.call.note_op()
            self.notes.has_own_expressions |= expression is not self._boundary

    def _without_number(self, path: str) -> str:
        """The name that was asked for: `Const` for `Const_7`, but `step_7` for the only such."""
        return last_part(stem(path) if graphs.was_asked_twice(self._graph, stem(path)) else path)


def _opening(asker: FrameType, expression: Expression | None, path: str) -> PlannedBox:
    frame: FrameType | None = asker
    for _ in range(_MODULE_SEARCH):
        if frame is None:
            break
        for parameter in {"self", "instance"}.intersection(frame.f_code.co_varnames[:2]):
            thing = read_locals(frame).get(parameter)
            name = objects.own_scope_name(thing)
            if name and stem(name) == stem(last_part(path)) and objects.is_module(thing):
                return PlannedBox("module", type(thing).__name__, expression, module=id(thing))
        frame = frame.f_back
    if expression is not None and expression.callee.role is Role.CONTEXT:
        return PlannedBox("scope", "scope", expression)
    function = asker.f_code.co_name
    return PlannedBox("inferred", "scope" if function.startswith("_") else function, expression)
