"""Plans the names of eager ops, by making the requests that the same code makes of a graph."""

from __future__ import annotations

import re
import threading
from collections import deque
from itertools import islice, takewhile
from types import FrameType, SimpleNamespace
from typing import Any, Callable, Iterable, NamedTuple

from visualizable._naming.core.gradient_paths import TAPE
from visualizable._naming.core.open_scopes import OpenScope, State
from visualizable._naming.core.scopes import Kind, Scope, join
from visualizable._naming.core.spelling import spell
from visualizable._naming.core.tracking.callees import passes_name
from visualizable._naming.core.tracking.calls import stack_of
from visualizable._naming.core.tracking.tracker import Tracker
from visualizable._naming.record import captures
from visualizable._naming.record.layer_calls import is_in_layer
from visualizable._naming.record.recording import RecordedOp, Recording
from visualizable._source.cache import per_instruction
from visualizable._source.compiled.bytecode import Instruction
from visualizable._source.compiled.frame_locals import read_all_locals, with_callers
from visualizable._tensorflow import private
from visualizable._tensorflow.eager import op_frames
from visualizable._tensorflow.eager.eager_graphs import call_type
from visualizable._tensorflow.eager.eager_listeners import Differentiated, Namer
from visualizable._tensorflow.eager.eager_ops import CALL, CONSTANT, READ, EagerOp
from visualizable._tensorflow.live import frames

from . import kept_notes

_LEGAL = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_.\-/]*")  # Eager code checks no name.
_MOST_WRITES = 2048
_CONVERSION_DEPTH = 16  # An op function is within this many frames of an op that converts for it.
_CONVERTING = State.OP  # Eager code has an op's own scope open only for that.


class _Entered(NamedTuple):
    """A scope that is open.

    Attributes:
        given: The path that its opener was given, if eager code opens it too.
        opener: Otherwise this is the frame that opened it, and was given None.
        variable: The opener holds that None in this variable.
    """

    outer: OpenScope
    opened: OpenScope
    closing: Callable[[], None] | None = None
    given: str | None = None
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
        self._follow_conversion(frame)
        outer, closing = self._current(), None
        meant = self._scope_meant(name, frame)
        name = _legal(name if isinstance(name, str) else default)
        if meant is not None:
            self.innermost.current = meant
        elif name is not None:
            path = name[:-1] if name.endswith("/") else name and join(outer.original, name)
            closing = self.opened_scope(name, outer.original, path, frame)
        entered = _Entered(outer, self._current(), closing)
        if gives_path:
            entered = entered._replace(given=private.context.context().scope_name)
        else:
            entered = entered._replace(opener=frame, variable=_entered_as(frame))
        self._open.scopes.append(entered)

    def exit_scope(self) -> None:
        while self._open.scopes and self._pop().opened.state is _CONVERTING:
            pass  # That op has failed.

    def _pop(self) -> _Entered:
        entered = self._open.scopes.pop()
        self.innermost.current = entered.outer
        if entered.closing is not None:
            entered.closing()
        return entered

    def _scope_meant(self, name: object, frame: FrameType) -> OpenScope | None:
        """Return the open scope that a request names, as in `with ... as scope: f(name=scope)`."""
        scopes = self._open.scopes
        if isinstance(name, str) and name.endswith("/"):
            return next((one.opened for one in reversed(scopes) if one.given == name), None)
        if scopes and scopes[-1].variable:  # On the way, a default may have replaced the None.
            for caller in with_callers(frame):
                if caller is scopes[-1].opener:
                    return scopes[-1].opened if scopes[-1].variable in _arguments(caller) else None
                if not passes_name(caller):
                    break
        return None

    def _follow_conversion(self, frame: FrameType) -> None:
        """Open an op's scope once its arguments take ops to convert, for a graph has it open."""
        scopes = self._open.scopes
        while scopes and scopes[-1].opened.state is _CONVERTING:
            if any(caller is scopes[-1].opener for caller in with_callers(frame)):
                return
            self._pop()
        converting = _converting(frame)
        if converting and not any(one.opener is converting[1] for one in scopes):
            (kind, function), outer = converting, self._current()
            place = self._plan_op(kind, function.f_locals.get("name"), outer, function)
            opened = OpenScope(place.original, place.scope, place.expression, _CONVERTING)
            scopes.append(_Entered(outer, opened, opener=function))
            self.innermost.current = opened

    def _plan_op(self, kind: str, name: object, outer: OpenScope, frame: FrameType) -> OpenScope:
        meant = self._scope_meant(name, frame)
        name = (_legal(name) or "").rstrip("/") or kind
        if meant is not None and meant.original:  # An empty name means the root, which is no op's.
            return meant
        return self._plan(name, outer, join(outer.original, name), frame)

    def _forward_op(self, asker: FrameType) -> str | None:
        forward = self._differentiated(asker.f_locals["attr_tuple"])
        return forward.key[1] if forward and forward.key else None

    def name_part(self, part: EagerOp, argument: str) -> None:
        self._parts.append((part, argument))

    def name_op(self, op: EagerOp, name: str | None, frame: FrameType) -> None:
        self._follow_conversion(frame)
        outer, scopes = self._current(), self._open.scopes
        if outer.state is _CONVERTING and scopes[-1].opener is frame:
            opened = self._pop().opened
            _name_arguments(op, opened.scope, frame)
        elif op.type == CALL:
            if op.forward and op.forward.key:  # A tape opens no scope for this.
                outer = self._open_gradient(op.forward.key[1], outer, TAPE, frame)
            opened = self._plan(call_type(op), outer, join(outer.original, call_type(op)), frame)
        else:
            opened = self._plan_op(op.type, name, outer, frame)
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
        if op.array and not op.labels and is_in_layer():  # Keras makes arrays of its own.
            op.is_nameless = True
        if opened.expression is not None and not opened.expression.call.made_ops:
            opened.expression.call.note_op()

    def name_source(self, op: EagerOp, frame: FrameType) -> None:
        op.namer, op.key = self, (self.notes.graph_id, f"op{op.serial}")
        op.note = RecordedOp(self.root, self._locate(frame)[0])

    def label(self, value: object, frame: FrameType) -> str | None:
        tracker = self._tracker()
        calls = (outer.call for outer in stack_of(self._locate(frame)[0]))
        running = list(filter(None, map(tracker.frame_of, calls))) if tracker else []
        return captures.name_of_capture(value, running, read_all_locals)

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


def _converting(frame: FrameType) -> tuple[str, FrameType] | None:
    """Return the type and the function of the op for which `frame` converts an argument, if any."""
    for caller in takewhile(frames.is_framework, islice(with_callers(frame), _CONVERSION_DEPTH)):
        if caller.f_code.co_name.endswith("_eager_fallback") and caller.f_back is not None:
            kinds = (one.decode() for one in caller.f_code.co_consts if isinstance(one, bytes))
            return next(kinds, "Op"), caller.f_back
    return None


def _name_arguments(op: EagerOp, scope: Scope, frame: FrameType) -> None:
    """Name what was packed or made a constant for an op after its argument, as a graph does."""
    arguments = op_frames.given_inputs(op_frames.op_type(op.type), frame)
    for (argument, _), (source, _) in zip(arguments, op.inputs):
        if source.type in ("Pack", CONSTANT) and source.note and source.note.scope.parent is scope:
            source.note.scope.name, source.note.scope.original = argument, None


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
