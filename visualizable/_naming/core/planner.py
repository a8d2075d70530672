"""Holds the naming rules, which give each request a place in the tree of scopes.

Throughout, `outer` is the scope that is open when the request is made, and `below` is the frames
from the expression down to the request.
"""

from __future__ import annotations

import itertools
from types import FrameType
from typing import Container, Hashable, Sequence

from visualizable._naming.core.tracking.callees import Role, asks_again, asks_for_result
from visualizable._naming.core.tracking.calls import Call, Expression
from visualizable._tensorflow.live import frames, objects

from .open_scopes import OpenScope
from .scopes import Kind, Scope, last_part
from .spelling import spell, stem

_TENSORFLOW_ROLES = (Role.OP, Role.COMPOSITE)
_planner_ids = itertools.count()


class Planner:
    """Plans the names of one graph."""

    def __init__(self) -> None:
        self.id = next(_planner_ids)
        # A layer or an instance that is used again under one parent gets the same scope.
        self._reentered: dict[tuple[Scope, Hashable], Scope] = {}

    def place(
        self,
        name: str,
        original: str | None,
        outer: OpenScope,
        expression: Expression,
        below: Sequence[FrameType],
    ) -> Scope:
        """Return the place of a request for `name`, whose plain path is `original`."""
        if outer.opened_by(expression):
            if outer.scope is expression.scopes.get(self.id) and asks_again(below):
                return Scope(outer.scope, outer.scope.name, Kind.ASSIGNED)
            return Scope(outer.scope, name, Kind.REQUESTED, original, outer.original)
        site, callee = expression.site, expression.callee
        if site.target and not callee.is_named and callee.role in _TENSORFLOW_ROLES:
            if asks_for_result(below, first=not expression.has_result):
                return self._result(expression, outer)
        parent = self._parent(name, outer, expression, below)
        scope = Scope(parent, name, Kind.REQUESTED, original, outer.original)
        if original is not None and callee.role is not Role.OP:
            self._reentered[parent, original] = scope
        return scope

    def relocate(
        self, path: str, outer: OpenScope, expression: Expression, below: Sequence[FrameType]
    ) -> Scope:
        """Return the place, inside its caller, of a layer that opens its scope by a whole path."""
        is_inside = not outer.original or path.startswith(outer.original + "/")
        name = path[len(outer.original) :].lstrip("/") if is_inside else last_part(path)
        is_nested = outer.opened_by(expression)
        parent = outer.scope if is_nested else self._parent(name, outer, expression, below)
        scope = Scope(parent, name, Kind.REQUESTED, path, path[: -len(name)].rstrip("/"))
        return self._reentered.setdefault((parent, path), scope)

    def step(self, path: str, outer: OpenScope, expression: Expression) -> Scope:
        """Return a new place for one step of an RNN cell, which opens the same path for each."""
        parent = self.inside(expression, outer)
        return Scope(parent, last_part(path), Kind.REQUESTED, path, path.rpartition("/")[0])

    def inside(self, expression: Expression, outer: OpenScope) -> Scope:
        """Return the place of the ops that the callee of `expression` makes now."""
        if outer.opened_by(expression):
            return outer.scope
        return self._callee_scope(expression, self._call_scope(expression.call, outer), outer)

    def replica(self, path: str, outer: OpenScope) -> Scope:
        """Return the place of a replica's scope, which all the steps in `outer` share."""
        scope = Scope(outer.scope, last_part(path), Kind.REQUESTED, path, outer.original)
        return self._reentered.setdefault((outer.scope, path), scope)

    def keep_only(self, scopes: Container[Scope]) -> None:
        """Forget the scopes that could be entered again, but for these."""
        self._reentered = {key: one for key, one in self._reentered.items() if one in scopes}

    def _result(self, expression: Expression, outer: OpenScope) -> Scope:
        """Name an expression's result after its target. A later result gets a new scope."""
        if expression.has_result:  # The earlier result may have been in another graph.
            expression.scopes.pop(self.id, None)
        expression.has_result = True
        return self._target_scope(expression, self._call_scope(expression.call, outer), outer)

    def _parent(
        self, name: str, outer: OpenScope, expression: Expression, below: Sequence[FrameType]
    ) -> Scope:
        """Return the scope around a request that keeps the name which it asked for."""
        call, site = expression.call, expression.site
        if (site.enters_context or call.instance) and _is_own_scope(name, outer, expression):
            return self.inside(call.caller, outer) if call.caller else outer.scope
        scope = self._call_scope(call, outer)
        if scope.kind is Kind.CALL and name[:1] == scope.name[0] and _is_numbered(name, scope.name):
            assert scope.parent is not None
            return scope.parent  # `layer_1` goes beside the function `layer`, and not inside it.
        if site.rebinds and below and _is_layers_request(below[-1]):
            return scope
        return self._callee_scope(expression, scope, outer)

    def _call_scope(self, call: Call, outer: OpenScope) -> Scope:
        """Return the place of a call's ops. This is a loop, because the user may recurse deeply."""
        waiting = []
        while True:
            scope = outer.scope if outer.opened_in(call) else call.scopes.get(self.id)
            if scope is not None:
                break
            waiting.append(call)
            if call.caller is None or outer.opened_by(call.caller):
                scope = outer.scope
                break
            call = call.caller.call
        for call in reversed(waiting):
            if call.caller is not None and not outer.opened_by(call.caller):
                scope = self._callee_scope(call.caller, scope, outer)
            scope = call.scopes[self.id] = self._open_call(call, scope, outer)
        return scope

    def _callee_scope(self, expression: Expression, scope: Scope, outer: OpenScope) -> Scope:
        """Return the place of the callee's ops, given that its caller's ops go in `scope`."""
        callee = expression.callee
        gathers = callee.role in (Role.OTHER, Role.COMPOSITE) and not callee.is_named
        if gathers and expression.site.target:
            return self._target_scope(expression, scope, outer)
        return scope

    def _target_scope(self, expression: Expression, parent: Scope, outer: OpenScope) -> Scope:
        """Return the scope that is named after the Python variable which an expression assigns."""
        if self.id not in expression.scopes:
            assert expression.site.target is not None
            name, gives_way = spell(expression.site.target), _gives_way(expression, parent, outer)
            expression.scopes[self.id] = Scope(parent, name, Kind.ASSIGNED, gives_way=gives_way)
        return expression.scopes[self.id]

    def _open_call(self, call: Call, outside: Scope, outer: OpenScope) -> Scope:
        """Plan the scope of a call in `outside`, within its instance's scope if it has one."""
        if call.instance is not None or call.class_name is not None:
            outside = self._owner_scope(call, outside, outer)
        if call.name is None or call.is_direct:
            return outside
        recursive = outside.kind in (Kind.CALL, Kind.RECURSION) and any(
            other.identity == call.identity for other in call.enclosing()
        )
        return Scope(outside, call.name, Kind.RECURSION if recursive else Kind.CALL)

    def _owner_scope(self, call: Call, outside: Scope, outer: OpenScope) -> Scope:
        """Return the scope of a method's instance, or of a static method's class."""
        instance = call.instance
        around = [other for other in call.enclosing() if self.id in other.scopes]
        if instance is None:
            if any(other.class_name == call.class_name for other in around):
                return outside
            key: Hashable = call.class_name
            name, kind = call.class_scope or spell(str(call.class_name)), Kind.CALL
        else:
            own = None if call.class_scope else instance.own_scope_name()
            if own is not None and stem(own) == stem(last_part(outer.original)):
                return outside
            if any(other.instance is instance for other in around):
                return outside
            key, kind = instance, Kind.SHARED if own else Kind.CALL
            name = call.class_scope or spell(own or call.instance_name or instance.class_name)
        return self._reentered.setdefault((outside, key), Scope(outside, name, kind))


def _is_own_scope(name: str, outer: OpenScope, expression: Expression) -> bool:
    """Say whether a function opens this scope around its work, and so needs no other."""
    call, site = expression.call, expression.site
    if call.name is None or outer.opened_in(call):
        return False
    if call.instance is not None and name == call.instance.own_scope_name():
        return True
    if not site.enters_context or call.scope_is_chosen or call.class_scope:
        return False
    return site.suspends or (site.ends_the_work and not call.made_ops)


def _is_numbered(name: str, other: str) -> bool:
    """Say whether two names differ only in their numbers."""
    return name != other and stem(name) == stem(other)


def _is_layers_request(frame: FrameType) -> bool:
    """Say whether a request comes from a layer, and not from one of TensorFlow's op functions."""
    return not frames.is_op_library(frames.requester(frame).f_code)


def _gives_way(expression: Expression, parent: Scope, outer: OpenScope) -> bool:
    """Say whether the target's name may be wanted later, by the user or as a checkpoint key."""
    return expression.site.chosen_later or (
        may_be_chosen_later(expression, outer)
        and parent is outer.scope
        and objects.variable_scope_name() == outer.original
    )


def may_be_chosen_later(expression: Expression, outer: OpenScope) -> bool:
    """Say whether the user's code spells the target, and so may give it to something in `outer`."""
    target = expression.site.target
    is_passed = target in expression.call.strings and target != last_part(outer.original)
    return expression.site.spelled_later or is_passed
