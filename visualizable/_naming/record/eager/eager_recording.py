"""Plans the names of eager ops, by making the requests that the same code makes of a graph."""

from __future__ import annotations

import re
import threading
from collections import deque
from types import FrameType, SimpleNamespace
from typing import Any, Callable, Iterable, NamedTuple

from visualizable._naming.core.gradient_paths import TAPE
from visualizable._naming.core.open_scopes import OpenScope
from visualizable._naming.core.scopes import Kind, Scope, join
from visualizable._naming.core.spelling import spell
from visualizable._naming.core.tracking.callees import passes_name
from visualizable._naming.core.tracking.calls import stack_of
from visualizable._naming.core.tracking.tracker import Tracker
from visualizable._naming.record import captures
from visualizable._naming.record.recording import RecordedOp, Recording
from visualizable._source.cache import per_instruction
from visualizable._source.compiled.bytecode import Instruction
from visualizable._source.compiled.frame_locals import with_callers
from visualizable._tensorflow import private
from visualizable._tensorflow.eager.eager_listeners import Differentiated, Namer
from visualizable._tensorflow.eager.eager_ops import CALL, CONSTANT, READ, EagerOp

from . import kept_notes

_LEGAL = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_.\-/]*")  # Eager code checks no name.
_MOST_WRITES = 2048


class _Entered(NamedTuple):
    """A scope that is open."""

    outer: OpenScope
    closing: Callable[[], None] | None
    # If only a graph would open the scope, these are the frame and the variable that get its path.
    opener: FrameType | None = None
    variable: str | None = None


class _Open(threading.local):
    def __init__(self) -> None:
        self.scopes: list[_Entered] = []


class EagerRecording(Recording, Namer):
    """Keeps each op's plan on the op, and the rest in `notes`. No name is numbered before a view.

    Attributes:
        writes: The latest writes of variables. No tensor leads to those.
    """

    def __init__(
        self, tracker: Callable[..., Tracker | None], differentiated: Differentiated
    ) -> None:
        self._differentiated = differentiated
        graph: Any = SimpleNamespace(_name_stack="", building_function=True, seed=None)
        super().__init__(graph, tracker)
        self.notes.keras.around = None
        self.writes: deque[EagerOp] = deque(maxlen=_MOST_WRITES)
        self._open, self._top = _Open(), OpenScope("", self.root, None)
        self._parts: list[tuple[EagerOp, str]] = []

    def _current(self, path: str | None = None) -> OpenScope:
        return self.innermost.current or self._top

    def enter_scope(
        self, name: str | None, default: str | None, frame: FrameType, gives_path: bool
    ) -> None:
        outer, closing = self._current(), None
        if gives_path or not (name is None and self._is_given_path(frame)):
            name = _legal(default if name is None else name)
            if name is not None:
                path = name[:-1] if name.endswith("/") else name and join(outer.original, name)
                closing = self.opened_scope(name, outer.original, path, frame)
        opener = (None, None) if gives_path else (frame, _entered_as(frame))
        self._open.scopes.append(_Entered(outer, closing, *opener))

    def exit_scope(self) -> None:
        if self._open.scopes:
            entered = self._open.scopes.pop()
            self.innermost.current = entered.outer
            if entered.closing is not None:
                entered.closing()

    def _is_given_path(self, frame: FrameType) -> bool:
        """Say whether a request has no name only because a scope gave None for its path."""
        entered = self._open.scopes[-1] if self._open.scopes else None
        if entered is None or entered.variable is None:
            return False
        for caller in with_callers(frame):
            if caller is entered.opener:
                return entered.variable in _arguments(caller)
            if not passes_name(caller):
                break
        return False

    def _forward_op(self, asker: FrameType) -> str | None:
        forward = self._differentiated(asker.f_locals["attr_tuple"])
        return forward.key[1] if forward and forward.key else None

    def name_part(self, part: EagerOp, argument: str) -> None:
        self._parts.append((part, argument))

    def name_op(self, op: EagerOp, name: str | None, frame: FrameType) -> None:
        outer = self._current()
        if op.type == CALL and op.forward and op.forward.key:  # A tape opens no scope for this.
            outer = self._open_gradient(op.forward.key[1], outer, TAPE, frame)
        if name is None and op.type != CALL and self._is_given_path(frame):
            opened = outer
        else:
            name = _legal(name if isinstance(name, str) else None) or op.type
            name = "PartitionedCall" if name == CALL and not _has_state(op) else name.rstrip("/")
            opened = self._plan(name, outer, join(outer.original, name), frame)
        for part, argument in self._parts:
            inner = READ if part.type == READ else argument or CONSTANT
            path = join(opened.original, inner)
            scope = Scope(opened.scope, inner, Kind.REQUESTED, path, opened.original)
            self._note(part, OpenScope(path, scope, opened.expression))
            part.is_gradient, part.forward = op.is_gradient, op.forward
        self._parts.clear()
        self._note(op, opened)
        if op.written:
            self.writes.append(op)
            vars(self._graph)["seed"] = private.context.global_seed()
            self._note_training(opened.expression, frame)

    def _note(self, op: EagerOp, opened: OpenScope) -> None:
        self._last_op = f"op{op.serial}"
        op.namer, op.key = self, (self.notes.graph_id, self._last_op)
        op.path, op.note = opened.original, RecordedOp(opened.scope, opened.expression)
        if opened.expression is not None and not opened.expression.call.made_ops:
            opened.expression.call.note_op()

    def name_source(self, op: EagerOp, frame: FrameType) -> None:
        op.namer, op.key = self, (self.notes.graph_id, f"op{op.serial}")
        op.note = RecordedOp(self.root, self._locate(frame)[0])

    def label(self, value: object, frame: FrameType) -> str | None:
        tracker = self._tracker()
        calls = (outer.call for outer in stack_of(self._locate(frame)[0]))
        running = list(filter(None, map(tracker.frame_of, calls))) if tracker else []
        return captures.name_of_capture(value, running)

    def is_in_statement(self, op: EagerOp, frame: FrameType) -> bool:
        made, running = op.note and op.note.expression, self._locate(frame)[0]
        return not (made and running) or made.statement is running.statement

    def keep_only(self, ops: Iterable[EagerOp]) -> None:
        ops = [*ops, *self.writes]
        open_scopes = [entered.outer.scope for entered in self._open.scopes]
        scopes = kept_notes.scopes_of(ops, self, [*open_scopes, self._current().scope])
        kept_notes.narrow(self.notes, self.notes, scopes, ops)
        self._layers.keep_only(scopes)
        self._known.clear()
        self._tapes.clear()
        self.planner.keep_only(scopes)

    def end_step(self) -> None:
        self.writes.clear()
        self.notes.trainings.clear()

    def close(self) -> None:
        while self._open.scopes:
            self.exit_scope()
        tracker = self._tracker()
        if tracker is not None:  # A frame that it follows is traced, and so runs more slowly.
            tracker.close()


def _has_state(op: EagerOp) -> bool:
    return bool(op.function.cached_definition.signature.is_stateful)


def _legal(name: object) -> str | None:
    """Return a name in the letters that a graph allows, or None if it is no text."""
    if not isinstance(name, str):
        return None
    if not name or _LEGAL.fullmatch(name):
        return name
    return "/".join(part and spell(part) for part in name.lstrip("/").split("/"))


@per_instruction
def _entered_as(frame: FrameType) -> str | None:
    return next(iter(Instruction(frame.f_code, frame.f_lasti).stored_names()), None)


@per_instruction
def _arguments(frame: FrameType) -> set[str]:
    return Instruction(frame.f_code, frame.f_lasti).arguments()
