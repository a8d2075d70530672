"""The naming rules: from a request and its expression to a place in the tree of scopes."""

from __future__ import annotations

import itertools
from types import FrameType
from typing import Hashable, Sequence

from .._tensorflow import frames, objects
from .callees import Role, asks_again, asks_for_result
from .calls import Call, Expression
from .scopes import Kind, Scope, last_part
from .spelling import spell, stem

_planner_ids = itertools.count()


class OpenScope:
    """An open name scope: what TensorFlow calls it, where it is planned, and who opened it."""

    is_variable = False
    is_rigid = False  # one op's own scope, or a kept variable's: what is inside moves as one
    embedded: tuple[str, ...] = ()  # the new names that the open scopes' names were built from

    def __init__(
        self, original: str, scope: Scope, expression: Expression | None, sealed: bool = False
    ) -> None:
        self.original = original
        self.scope = scope
        self.expression = expression
        self.sealed = sealed  # nothing inside it is renamed
        self.handed_out = original  # the scope string that the opener was given

    def holds(self, path: str) -> bool:
        """Whether this is a rigid scope with `path` inside. Such scopes get no entries."""
        return self.is_rigid and path.startswith(self.original + "/")

    def opened_in(self, call: Call) -> bool:
        opener = self.expression
        if opener is not None and opener.call.depth > call.depth:
            opener = opener.at_depth(call.depth)
        return opener is not None and opener.call is call

    def opened_by(self, expression: Expression) -> bool:
        opener = self.expression
        if opener is not None and opener.call.depth > expression.call.depth:
            opener = opener.at_depth(expression.call.depth)
        return opener is expression


class Planner:
    """Plans the names of one graph."""

    def __init__(self) -> None:
        self.id = next(_planner_ids)
        self._reentered: dict[tuple[Scope, Hashable], Scope] = {}

    def place(
        self,
        name: str,
        original: str | None,
        top: OpenScope,
        expression: Expression,
        below: Sequence[FrameType],
    ) -> Scope:
        """Where a request for `name` goes. `original` is its whole path in the plain graph."""
        if top.opened_by(expression):
            if top.scope is expression.scopes.get(self.id) and asks_again(below):
                return Scope(top.scope, top.scope.name, Kind.VARIABLE)
            return Scope(top.scope, name, Kind.REQUESTED, original, top.original)
        site, callee = expression.site, expression.callee
        if site.target and not callee.is_named and callee.role in (Role.OP, Role.COMPOSITE):
            if asks_for_result(below, first=not expression.has_result):
                return self._result(expression, top)
        parent = self._parent(name, top, expression, below)
        scope = Scope(parent, name, Kind.REQUESTED, original, top.original)
        if original is not None and callee.role is not Role.OP:
            self._reentered[parent, original] = scope
        return scope

    def relocate(
        self, path: str, top: OpenScope, expression: Expression, below: Sequence[FrameType]
    ) -> Scope:
        """Where a layer goes that opens its scope by its whole path: inside its caller."""
        is_inside = not top.original or path.startswith(top.original + "/")
        name = path[len(top.original) :].lstrip("/") if is_inside else last_part(path)
        parent = (
            top.scope if top.opened_by(expression) else self._parent(name, top, expression, below)
        )
        if (parent, path) not in self._reentered:
            outside = path[: -len(name)].rstrip("/")
            self._reentered[parent, path] = Scope(parent, name, Kind.REQUESTED, path, outside)
        return self._reentered[parent, path]

    def inside(self, expression: Expression, top: OpenScope) -> Scope:
        """Where the ops go that the callee of `expression` makes now."""
        if top.opened_by(expression):
            return top.scope
        return self._callee_scope(expression, self._call_scope(expression.call, top), top)

    def replica(self, path: str, outer: OpenScope) -> Scope:
        scope = Scope(outer.scope, last_part(path), Kind.REQUESTED, path, outer.original)
        return self._reentered.setdefault((outer.scope, path), scope)

    def _result(self, expression: Expression, top: OpenScope) -> Scope:
        if expression.has_result:
            del expression.scopes[self.id]
        expression.has_result = True
        return self._expression_scope(expression, self._call_scope(expression.call, top), top)

    def _parent(
        self, name: str, top: OpenScope, expression: Expression, below: Sequence[FrameType]
    ) -> Scope:
        call = expression.call
        if (expression.site.enters_context or call.instance) and self._is_own_scope(
            name, top, expression
        ):
            return self.inside(call.caller, top) if call.caller else top.scope
        scope = self._call_scope(call, top)
        if scope.kind is Kind.CALL and name[:1] == scope.name[0] and _is_numbered(name, scope.name):
            assert scope.parent is not None
            return scope.parent  # layer_1 beside the function `layer`, not lost inside it
        if expression.site.rebinds and below and _is_layers_request(below[-1]):
            return scope
        return self._callee_scope(expression, scope, top)

    def _is_own_scope(self, name: str, top: OpenScope, expression: Expression) -> bool:
        """Whether the function opens this scope around its work, in place of one from us."""
        call, site = expression.call, expression.site
        if call.name is None or top.opened_in(call):
            return False
        if call.instance is not None and name == call.instance.own_scope_name():
            return True
        if not site.enters_context or call.scope_is_chosen or call.class_scope:
            return False
        return site.suspends or (site.ends_the_work and not call.made_ops)

    def _call_scope(self, call: Call, top: OpenScope) -> Scope:
        """Where the expressions of `call` put their ops. A loop, as the user may recurse deeply."""
        waiting = []
        while True:
            scope = top.scope if top.opened_in(call) else call.scopes.get(self.id)
            if scope is not None:
                break
            waiting.append(call)
            if call.caller is None or top.opened_by(call.caller):
                scope = top.scope
                break
            call = call.caller.call
        for call in reversed(waiting):
            if call.caller is not None and not top.opened_by(call.caller):
                scope = self._callee_scope(call.caller, scope, top)
            scope = call.scopes[self.id] = self._open_call(call, scope, top)
        return scope

    def _callee_scope(self, expression: Expression, scope: Scope, top: OpenScope) -> Scope:
        """Where the ops of what `expression` calls go, when its call's go in `scope`."""
        callee = expression.callee
        gathers = callee.role in (Role.OTHER, Role.COMPOSITE) and not callee.is_named
        if gathers and expression.site.target:
            return self._expression_scope(expression, scope, top)
        return scope

    def _expression_scope(self, expression: Expression, parent: Scope, top: OpenScope) -> Scope:
        scope = expression.scopes.get(self.id)
        if scope is None:
            assert expression.site.target is not None
            name = spell(expression.site.target)
            scope = Scope(
                parent, name, Kind.VARIABLE, gives_way=_gives_way(expression, parent, top)
            )
            expression.scopes[self.id] = scope
        return scope

    def _open_call(self, call: Call, outside: Scope, top: OpenScope) -> Scope:
        if call.instance is not None or call.class_name is not None:
            outside = self._owner_scope(call, outside, top)
        if call.name is None or call.is_direct:
            return outside
        recursive = outside.kind in (Kind.CALL, Kind.RECURSION) and any(
            outer.identity == call.identity for outer in call.enclosing()
        )
        return Scope(outside, call.name, Kind.RECURSION if recursive else Kind.CALL)

    def _owner_scope(self, call: Call, outside: Scope, top: OpenScope) -> Scope:
        """The scope of a method's instance, or of a static method's class."""
        instance = call.instance
        around = [outer for outer in call.enclosing() if self.id in outer.scopes]
        if instance is None:
            if any(outer.class_name == call.class_name for outer in around):
                return outside
            key: Hashable = call.class_name
            name, kind = call.class_scope or spell(str(call.class_name)), Kind.CALL
        else:
            own = None if call.class_scope else instance.own_scope_name()
            if own is not None and stem(own) == stem(last_part(top.original)):
                return outside
            if any(outer.instance is instance for outer in around):
                return outside
            key, kind = instance, Kind.SHARED if own else Kind.CALL
            name = call.class_scope or spell(own or call.instance_name or instance.class_name)
        if (outside, key) not in self._reentered:
            self._reentered[outside, key] = Scope(outside, name, kind)
        return self._reentered[outside, key]


def _is_numbered(name: str, other: str) -> bool:
    return name != other and stem(name) == stem(other)


def _is_layers_request(frame: FrameType) -> bool:
    return not frames.is_op_library(frames.requester(frame).f_code)


def _gives_way(expression: Expression, parent: Scope, top: OpenScope) -> bool:
    """Whether the target's name may be wanted later, by the user or as a checkpoint key."""
    site = expression.site
    if site.chosen_later:
        return True
    suspect = site.spelled_later or (
        site.target in expression.call.strings and site.target != last_part(top.original)
    )
    return suspect and parent is top.scope and objects.variable_scope_name() == top.original
