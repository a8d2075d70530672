"""Calls and expressions, as the tracker finds them. They hold no frame, so they may be kept."""

from __future__ import annotations

from typing import Any

from .._source.sites import Site
from .callees import Callee
from .instances import Instance
from .scopes import Scope


class Call:
    """One run of a function."""

    # What a record knows besides. The tensors are described, not held.
    function = ""
    is_setup = False  # `__init__` or `build`, whose arguments say nothing of the computation
    arguments: Any = None
    returned: Any = None

    def __init__(self, caller: Expression | None, name: str | None, identity: int) -> None:
        self.caller = caller
        self.depth: int = caller.call.depth + 1 if caller else 0
        self.name = name  # None for a lambda or a comprehension, which gets no scope
        self.identity = identity  # the same for all calls of one function
        self.scope_is_chosen = False
        self.renames_variables: bool = caller.call.renames_variables if caller else True
        self.strings: frozenset[str] = caller.call.strings if caller else frozenset()
        self.instance: Instance | None = None
        self.instance_name: str | None = None
        self.class_name: str | None = None
        self.class_scope: str | None = None
        self.is_direct = False  # its ops go directly in the instance's scope
        self.is_block = False  # a branch or loop body that AutoGraph made a function of
        self.made_ops = False
        self.scopes: dict[int, Scope] = {}  # by planner

    def note_op(self) -> None:
        call: Call | None = self
        while call is not None and not call.made_ops:
            call.made_ops = True
            call = call.caller.call if call.caller else None

    def enclosing(self) -> list[Call]:
        """The calls around this one, innermost first."""
        calls, expression = [], self.caller
        while expression is not None:
            calls.append(expression.call)
            expression = expression.call.caller
        return calls


class Expression:
    """One run of one expression: all the requests that it makes see the same object."""

    __slots__ = ("call", "site", "callee", "scopes", "has_result", "statement")

    def __init__(self, call: Call, site: Site, callee: Callee) -> None:
        self.call = call
        self.site = site
        self.callee = callee
        self.scopes: dict[int, Scope] = {}  # by planner
        self.has_result = False
        self.statement: Any = None  # what a record knows besides

    def at_depth(self, depth: int) -> Expression:
        """The expression, among those waiting for this one, that belongs to a call of `depth`."""
        expression = self
        while expression.call.depth > depth and expression.call.caller is not None:
            expression = expression.call.caller
        return expression


class Invocation:
    """Makes one call of all the times that a generator or coroutine is resumed."""

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.args = args
        self.kwargs = kwargs
        self.call: Call | None = None
