"""The record of one graph: each op's planned name and the statement that made it."""

from __future__ import annotations

import threading
from types import FrameType
from typing import Any, Callable, NamedTuple

from .._source.variables import read_locals
from .._tensorflow import autograph, frames, graphs, hooks, objects, observing, tape
from .callees import Role, asks_for_result
from .calls import Statement
from .following import Follower
from .planner import Entry
from .scopes import Kind, Scope, fixed, last_part
from .spelling import stem
from .tracker import Tracker

MARK = "_visualizable_recording"
_MODULE_SEARCH = 8  # frames, from the one that opens a scope outwards


class Made(NamedTuple):
    """One op."""

    scope: Scope
    statement: Statement | None


class Opening(NamedTuple):
    """Who opened a scope that is no op function's."""

    statement: Statement | None
    kind: str  # as in a view's `Box`
    type: str
    module: int | None = None  # its id


class Notes:
    """All that was recorded of one graph. It does not refer to the graph, and may outlive it."""

    def __init__(self, graph: Any, root: Scope, planner_id: int) -> None:
        self.graph_id = id(graph)
        self.graph_name = str(getattr(graph, "name", ""))
        self.root = root
        self.planner_id = planner_id
        self.ops: dict[str, Made] = {}  # by live name
        self.originals: dict[str, str] = {}  # of the ops that the decorators renamed
        self.requests: list[tuple[Scope, Statement]] = []  # those that a statement made itself
        self.chosen: set[Scope] = set()  # named by the user
        self.variables: dict[Scope, str] = {}  # and their keys
        self.layers: dict[Scope, Opening] = {}
        self.traced: list[list[Notes]] = []  # the function graphs of each block that recorded it
        self.has_own_statements = False


class Recording(Follower, observing.Observer):
    def __init__(self, graph: Any, trackers: Callable[[Statement | None], Tracker | None]) -> None:
        super().__init__(graph)
        self.notes = Notes(graph, self.root, self.planner.id)
        self.changed: Callable[[Any], None] | None = None  # called, once, at the next op
        self._trackers = trackers
        self._tapes: dict[Statement | None, Scope] = {}

    def _tracker(self) -> Tracker | None:
        return self._trackers(None)

    def _continue_from(self, statement: Statement | None) -> None:
        self._trackers(statement)

    def _unseen_scope(self, path: str) -> Scope:
        """A branch or loop body inherits a prefix that says nothing inside it."""
        return self.root if graphs.enclosing_graph(self._graph) else fixed(path)

    def opened_scope(self, name: str | None, inside: str, path: str, frame: FrameType) -> None:
        try:
            self.open.top = self._follow(name, self._top(inside), path, frame)
        except Exception as error:
            self._warner.fault(error)

    def _follow(self, name: str | None, top: Entry, path: str, frame: FrameType) -> Entry:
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
            self.notes.layers.setdefault(entry.scope, _opening(asker, entry.statement, path))
        return entry

    def _open_gradient(self, forward: str, top: Entry, path: str, frame: FrameType) -> Entry:
        """A tape's scopes do not name the forward op. Plan them as those of `tf.gradients`."""
        statement = self._locate(frame)[0]
        if statement not in self._tapes:
            around = self.planner.inside(statement, top) if statement else top.scope
            self._tapes[statement] = Scope(around, path.partition("/")[0], Kind.REQUESTED)
        scope = Scope(self._tapes[statement], forward + "_grad", Kind.REQUESTED)
        return Entry(path, scope, statement)

    def _open_root(self, top: Entry, frame: FrameType) -> Entry:
        requester = frames.requester(frame)
        statement = self._locate(frame)[0]
        if frames.get_variable_argument(requester) is not None:
            # The variable stays where it is asked for, although its key starts from the root.
            scope = self.planner.inside(statement, top) if statement else top.scope
            return Entry("", scope, statement, sealed=True)
        if not top.original and frames.is_library(requester.f_code):
            return top
        return Entry("", self.root, statement, top.sealed)

    def _variable(self, name: str, top: Entry, path: str, frame: FrameType) -> Entry:
        if top.sealed or name[-1] == "/":
            prefix = objects.variable_scope_name() + "/"
            short = path[len(prefix) :] if path.startswith(prefix) else last_part(path)
            scope = Scope(top.scope, short, Kind.REQUESTED)
            entry = Entry(path, scope, self._locate(frame)[0])
            self.notes.chosen.add(scope)
        else:
            entry = self._plan(name, top, path, frame)
        entry.is_variable = True
        self.notes.variables[entry.scope] = path
        self._entries[path] = entry
        return entry

    def _plan(self, name: str, top: Entry, path: str, frame: FrameType) -> Entry:
        is_closed = top.is_rigid or top.sealed or top.is_variable  # no new statement starts there
        statement, below = (top.statement, ()) if is_closed else self._locate(frame)
        if statement is None or is_closed:
            entry = Entry(
                path, Scope(top.scope, name, Kind.REQUESTED, path, top.original), statement
            )
            entry.sealed = top.sealed or top.is_variable
            return entry
        scope = self.planner.place(name, path, top, statement, below)
        if not top.opened_by(statement):
            self.notes.requests.append((scope, statement))
            if statement.callee.is_named and statement.callee.role is Role.OP:
                if asks_for_result(below, first=False):
                    self.notes.chosen.add(scope)
        return Entry(path, scope, statement)

    def made_op(self, op: Any, frame: FrameType) -> None:
        try:
            self._note_op(op.name, frame)
        except Exception as error:
            self._warner.fault(error)
        if self.changed is not None:
            changed, self.changed = self.changed, None
            changed(self._graph)

    def _note_op(self, name: str, frame: FrameType) -> None:
        top, renamer = self.open.top, hooks.renamer_of(self._graph)
        path = renamer.original_name(name) if renamer else name
        if top is None or top.original != path:
            top = self._top()
        if path == top.original:
            scope, statement = top.scope, top.statement
        elif path not in self._entries and path.rpartition("/")[0] == top.original:
            entry = self._plan(self._without_number(path), top, path, frame)
            scope, statement = entry.scope, entry.statement
        else:
            scope, statement = self._scope_at(path), self._locate(frame)[0]
        if path != name:
            self.notes.originals[name] = path
        self.notes.ops[name] = Made(scope, statement)
        if statement is not None:
            if not statement.call.made_ops:
                statement.call.note_op()
            self.notes.has_own_statements |= statement is not self._boundary

    def _without_number(self, path: str) -> str:
        """The name that was asked for: `Const` for `Const_7`, but `step_7` for the only such."""
        return last_part(stem(path) if graphs.was_asked_twice(self._graph, stem(path)) else path)


def _opening(asker: FrameType, statement: Statement | None, path: str) -> Opening:
    frame: FrameType | None = asker
    for _ in range(_MODULE_SEARCH):
        if frame is None:
            break
        for parameter in {"self", "instance"}.intersection(frame.f_code.co_varnames[:2]):
            thing = read_locals(frame).get(parameter)
            name = objects.own_scope_name(thing)
            if name and stem(name) == stem(last_part(path)) and objects.is_module(thing):
                return Opening(statement, "module", type(thing).__name__, id(thing))
        frame = frame.f_back
    if statement is not None and statement.callee.role is Role.CONTEXT:
        return Opening(statement, "scope", "scope")
    function = asker.f_code.co_name
    return Opening(statement, "inferred", "scope" if function.startswith("_") else function)
