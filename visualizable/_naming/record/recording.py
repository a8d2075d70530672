"""Records, for each op of one graph, its planned name and the expression that made it."""

from __future__ import annotations

import threading
from types import FrameType, FunctionType
from typing import Callable, NamedTuple

from visualizable._naming.core.open_scopes import OpenScope, State
from visualizable._naming.core.scope_listener import ScopeListener
from visualizable._naming.core.scopes import Kind, Scope, fixed, last_part
from visualizable._naming.core.spelling import stem
from visualizable._naming.core.tracking.callees import Callee, Role, asks_for_result
from visualizable._naming.core.tracking.calls import Expression, stack_until
from visualizable._naming.core.tracking.instances import instance_of
from visualizable._naming.core.tracking.tracker import Tracker
from visualizable._tensorflow.hooks import name_request_hooks
from visualizable._tensorflow.hooks.op_creation_hooks import Observer
from visualizable._tensorflow.keras import keras_symbols, keras_training
from visualizable._tensorflow.keras.setting_names import Settings
from visualizable._tensorflow.live import autograph, frames, graph_state, objects, variable_objects
from visualizable._tensorflow.types import Graph, Operation

from . import captures, tape
from .layer_calls import LayerFollower, LayerNotes, is_in_layer
from .openers import PlannedBox, decorated_by, describe_opener, owner_of

MARK = "_visualizable_recording"


class RecordedOp(NamedTuple):
    """Says where one op is planned, and which expression made it."""

    scope: Scope
    expression: Expression | None


class GraphNotes:
    """Holds all that was recorded of one graph. It does not refer to the graph, and may outlive it.

    Attributes:
        ops: The note of each op, by its live name.
        originals: The original name of each op that the decorators renamed, by its live name.
        aliases: The live name of each op that ran eagerly, by the name that the other notes use.
        requests: The scopes that expressions asked for themselves, and not within other scopes.
        chosen: The scopes that the user named.
        variables: The checkpoint key for each variable's scope.
        layers: The scopes that something other than an op function opened.
        decorated: The scopes that a decorator opened, with the identity of its function's calls.
        imported: The live names of the ops that were imported outside all scopes.
        imported_in: The scopes inside which ops were imported, by their original paths.
        traced_by: For a function's graph, the expression that had it traced.
        has_own_expressions: Whether recorded code made any of the ops.
        captures: The Python name of what each op stands for in a function, by its live name.
        passed: The variable that each of a function's arguments was, by its live name.
        keras: The calls of Keras layers.
        trainings: For each Keras optimizer, by its id, the expression that first applied it and
            the settings that held then. A callback may change them later.
    """

    def __init__(self, graph: Graph | None, planner_id: int) -> None:
        self.graph_id = id(graph)
        self.planner_id = planner_id
        self.ops: dict[str, RecordedOp] = {}
        self.originals: dict[str, str] = {}
        self.aliases: dict[str, str] = {}
        self.requests: list[tuple[Scope, Expression]] = []
        self.chosen: set[Scope] = set()
        self.variables: dict[Scope, str] = {}
        self.layers: dict[Scope, PlannedBox] = {}
        self.decorated: dict[Scope, int] = {}
        self.imported: set[str] = set()
        self.imported_in: dict[str, Scope] = {}
        self.traced_by: Expression | None = None
        self.has_own_expressions = False
        self.captures: dict[str, str] = {}
        self.passed: dict[str, variable_objects.Described] = {}
        self.keras = LayerNotes()
        self.trainings: dict[int, tuple[Expression | None, Settings]] = {}


class Recording(ScopeListener, Observer):
    """Plans a name for each op of one graph, and keeps the plan in `notes`."""

    def __init__(self, graph: Graph, tracker: Callable[..., Tracker | None]) -> None:
        super().__init__(graph, tracker, continue_from=tracker)
        self.notes = GraphNotes(graph, self.planner.id)
        self.changed: Callable[[Graph], None] | None = None  # The next op calls this, once.
        self._layers = LayerFollower(self.notes.keras, self._locate, self._is_own, self._warner)
        self._last_op: str | None = None
        self._tapes: dict[Expression | None, Scope] = {}

    def begin_function(self, frame: FrameType) -> None:
        super().begin_function(frame)
        if not self.notes.ops:  # A gradient enters the graph again, long after it was traced.
            self.notes.traced_by = self._boundary

    def _is_own(self, expression: Expression | None) -> bool:
        """Say whether an expression runs in this graph, and is not the one that traces it."""
        return expression is not None and expression is not self._boundary

    def _unseen_scope(self, path: str) -> Scope:
        """Drop the prefix that a branch or loop body inherits, which says nothing inside it."""
        return self.root if graph_state.enclosing_graph(self._graph) else fixed(path)

    def opened_scope(
        self, name: str | None, inside: str, path: str, frame: FrameType
    ) -> Callable[[], None] | None:
        try:
            outer = self.innermost.current
            if outer is None or outer.original != inside:
                outer = self._current(inside)
            opened = self.innermost.current = self._follow(name, outer, path, frame)
            if opened.state is State.FREE and name and opened is not outer:
                return self._layers.opened(opened, outer, frame, self._last_op)
        except Exception as error:
            self._warner.fault(error)
        return None

    def _follow(self, name: str | None, outer: OpenScope, path: str, frame: FrameType) -> OpenScope:
        """Plan the scope that TensorFlow has just opened at `path`."""
        if self._replicas and threading.current_thread() in self._replicas:
            return self._open_replica(path)
        if not name:
            return self._open_root(outer, frame)
        if name[-1] == "/" and path == outer.original:
            return outer
        if name[-1] == "/" and frames.reenters_variable_scope(frame):
            # It means to stay where it is, but asks for the path at which it was first entered.
            return OpenScope(path, outer.scope, outer.expression, outer.state)
        asker = frames.requester(frame)
        if asker.f_code is frames.APPLY_OP and name[-1] != "/":  # Most scopes are one op's.
            opened = self._known[path] = self._plan(name, outer, path, frame)
            opened.state = opened.state.inherited(by_op=True)
            return opened
        asker = autograph.past_conversion(asker)
        requester = asker.f_code
        forward = self._forward_op(asker) if requester is tape.DIFFERENTIATE else None
        if forward is not None:
            return self._open_gradient(forward, outer, path, frame)
        is_decorating = outer.state is State.FREE and not frames.is_op_library(requester)
        function = decorated_by(asker) if is_decorating and name[-1] != "/" else None
        if function is not None and owner_of(asker, path) is None:
            return self._open_decorated(function, name, outer, path, frame)
        if not outer.state.is_variable and frames.builds_variable(requester):
            opened = self._open_variable(name, outer, path, frame)
        elif name[-1] == "/":
            opened = self._open_step(path, outer, asker, frame) or self._reopen(path, outer, frame)
        else:
            opened = self._known[path] = self._plan(name, outer, path, frame)
        if requester is frames.APPLY_OP:
            opened.state = opened.state.inherited(by_op=True)
        elif not frames.is_op_library(requester):
            if opened.scope not in self.notes.layers:
                self.notes.layers[opened.scope] = describe_opener(asker, opened.expression, path)
        return opened

    def _open_decorated(
        self, function: FunctionType, name: str, outer: OpenScope, path: str, frame: FrameType
    ) -> OpenScope:
        """Plan the scope that a decorator opens, which stands for the call of its function."""
        expression = self._locate(frame)[0]
        if expression and expression.callee.role is Role.OTHER and not outer.opened_by(expression):
            expression.callee = Callee(Role.TRACKED)  # The scope is the box, and needs no other.
        opened = self._known[path] = self._plan(name, outer, path, frame)
        self.notes.decorated[opened.scope] = id(function.__code__)
        self.notes.layers[opened.scope] = PlannedBox("call", function.__name__, expression)
        return opened

    def _open_step(
        self, path: str, outer: OpenScope, asker: FrameType, frame: FrameType
    ) -> OpenScope | None:
        """Plan a scope for one step if an RNN cell is entering its own, or else return None."""
        if outer.state is not State.FREE or frames.is_op_library(asker.f_code):
            return None
        expression = self._locate(frame)[0] if objects.is_rnn_cell(owner_of(asker, path)) else None
        if expression is None:
            return None
        self._known[path] = OpenScope(path, self.planner.step(path, outer, expression), expression)
        return self._known[path]

    def _forward_op(self, asker: FrameType) -> str | None:
        """Return the name of the op that a tape is differentiating, if it can be told."""
        forward = tape.forward_op(asker, self._graph)
        return None if forward is None else forward.name

    def _open_gradient(self, op: str, outer: OpenScope, path: str, frame: FrameType) -> OpenScope:
        """Plan a tape's scope, which does not name the forward `op`, as `tf.gradients` would."""
        expression = self._locate(frame)[0]
        if expression not in self._tapes:
            around = self.planner.inside(expression, outer) if expression else outer.scope
            self._tapes[expression] = Scope(around, path.partition("/")[0], Kind.REQUESTED)
        scope = Scope(self._tapes[expression], op + "_grad", Kind.REQUESTED)
        return OpenScope(path, scope, expression)

    def _open_root(self, outer: OpenScope, frame: FrameType) -> OpenScope:
        """Plan a request that leaves all scopes."""
        requester = frames.requester(frame)
        is_for_variable = frames.get_variable_argument(requester) is not None
        if not is_for_variable and not outer.original and frames.is_library(requester.f_code):
            return outer
        expression = self._locate(frame)[0]
        if is_for_variable:
            # The variable stays where it is asked for, although its key starts from the root.
            scope = self.planner.inside(expression, outer) if expression else outer.scope
            return OpenScope("", scope, expression, State.SEALED)
        return OpenScope("", self.root, expression, outer.state.inherited())

    def _open_variable(self, name: str, outer: OpenScope, path: str, frame: FrameType) -> OpenScope:
        """Plan a variable's scope, and note its checkpoint key."""
        if outer.state.is_sealed or name[-1] == "/":
            prefix = objects.variable_scope_name() + "/"
            short = path[len(prefix) :] if path.startswith(prefix) else last_part(path)
            scope = Scope(outer.scope, short, Kind.REQUESTED)
            opened = OpenScope(path, scope, self._locate(frame)[0])
            self.notes.chosen.add(scope)
        else:
            opened = self._plan(name, outer, path, frame)
        opened.state = State.VARIABLE
        self.notes.variables[opened.scope] = path
        self._known[path] = opened
        return opened

    def _plan(self, name: str, outer: OpenScope, path: str, frame: FrameType) -> OpenScope:
        """Plan a relative name. Only in a free scope can a new expression be running."""
        is_free = outer.state is State.FREE
        expression, below = self._locate(frame) if is_free else (outer.expression, ())
        if expression is None or not is_free:
            scope = Scope(outer.scope, name, Kind.REQUESTED, path, outer.original)
            self._layers.requested(scope, expression, below)
            state = State.SEALED if outer.state.is_variable else outer.state.inherited()
            return OpenScope(path, scope, expression, state)
        scope = self.planner.place(name, path, outer, expression, below)
        self._layers.requested(scope, expression, below)
        if not outer.opened_by(expression):
            self.notes.requests.append((scope, expression))
            if expression.callee.is_named and expression.callee.role is Role.OP:
                if asks_for_result(below, first=False):
                    self.notes.chosen.add(scope)
        return OpenScope(path, scope, expression)

    def made_op(self, op: Operation, frame: FrameType) -> None:
        try:
            self._note_op(op.name, frame)
            kind = op.type
            if kind == "Placeholder":
                self._note_symbol(op.name, frame)
                self._note_passed(op.name, frame)
            if kind in ("Placeholder", "Const") and self._graph.building_function:
                self._note_capture(op.name, frame)
            elif kind.startswith("Assign"):  # Every optimizer counts its steps.
                self._note_training(self.notes.ops[op.name].expression, frame)
        except Exception as error:
            self._warner.fault(error)
        if self.changed is not None:
            changed, self.changed = self.changed, None
            changed(self._graph)

    def _note_symbol(self, name: str, frame: FrameType) -> None:
        layer = keras_symbols.input_being_made(self._locate(frame)[1])
        if layer is not None:
            self.notes.keras.symbols[name] = instance_of(layer)

    def _note_passed(self, name: str, frame: FrameType) -> None:
        variable = variable_objects.being_passed(frame) if self._graph.building_function else None
        if variable is not None:
            self.notes.passed[name] = variable

    def _note_capture(self, name: str, frame: FrameType) -> None:
        tensor, tracker = captures.captured_by(frame), self._tracker()
        if tensor is not None and tracker is not None and captures.is_outside(tensor):
            own = stack_until(self._locate(frame)[0], [self._boundary])
            running = list(filter(None, (tracker.frame_of(outer.call) for outer in own)))
            if not running and not is_in_layer():  # Keras's own step has variables too.
                running = captures.nearest_caller(frame)
            found = captures.name_of_capture(tensor, running)
            if found is not None:
                self.notes.captures[name] = found

    def _note_training(self, expression: Expression | None, frame: FrameType) -> None:
        optimizer = keras_training.updating_optimizer(frame)
        if optimizer is not None and id(optimizer) not in self.notes.trainings:
            settings = keras_training.of_update(optimizer, self._graph, frame)
            self.notes.trainings[id(optimizer)] = expression, settings

    def _note_op(self, name: str, frame: FrameType) -> None:
        """Note the planned scope and the expression of the op that has this live name."""
        outer, renamer = self.innermost.current, name_request_hooks.renamer_of(self._graph)
        path = renamer.names.original(name) if renamer else name
        if outer is None or outer.original != path:
            outer = self._current()
        if frames.imports_op(frame.f_code):
            scope, expression = self._keep_imported(name, path, outer), self._locate(frame)[0]
        elif path == outer.original:
            scope, expression = outer.scope, outer.expression
        elif path not in self._known and path.rpartition("/")[0] == outer.original:
            opened = self._plan(self._without_number(path), outer, path, frame)
            scope, expression = opened.scope, opened.expression
        else:
            scope, expression = self._scope_at(path), self._locate(frame)[0]
        if scope is self.root:  # A loop's gradient adds ops to the loop's body by whole paths.
            scope = fixed(path)
        if path != name:
            self.notes.originals[name] = path
        self.notes.ops[name], self._last_op = RecordedOp(scope, expression), name
        if expression is not None:
            if not expression.call.made_ops:
                expression.call.note_op()
            self.notes.has_own_expressions |= expression is not self._boundary

    def _keep_imported(self, name: str, path: str, outer: OpenScope) -> Scope:
        """Plan an imported op under the name that it came with. It moves only with `outer`."""
        if outer.original and path.startswith(outer.original + "/"):
            self.notes.imported_in[outer.original] = outer.scope
        else:
            self.notes.imported.add(name)
        scope = fixed(path)
        self.notes.chosen.add(scope)
        return scope

    def _without_number(self, path: str) -> str:
        """Return the name that was asked for: `Const` for `Const_7`, but a lone `step_7` whole."""
        is_numbered = graph_state.was_asked_twice(self._graph, stem(path))
        return last_part(stem(path) if is_numbered else path)
