"""Runs of functions, statements and expressions. They hold no frame, and so may be kept."""

from __future__ import annotations

from itertools import takewhile
from typing import Container, Iterator, NamedTuple

from visualizable._naming.core.scopes import Scope
from visualizable._source.places import Loop, Place
from visualizable._source.sites import Site
from visualizable._tensorflow.live.live_values import OpKey
from visualizable._tensorflow.protos.structures import Structure

from .callees import Callee
from .instances import Instance


class Call:
    """Stands for one run of a function.

    Attributes:
        name: The name of the call's scope. A lambda or a comprehension has None, and no scope.
        identity: A number that all the calls of one function share.
        strings: The strings that this call and its callers were given, which may become keys.
        is_direct: Whether the call's ops go directly in the scope of its instance.
        is_block: Whether this is a branch or loop body that AutoGraph made a function of.
        scopes: The call's scope in each graph, by the id of the graph's planner.
    """

    # Only a record sets these five. The tensors are described, and not held.
    function = ""
    is_setup = False  # The arguments of `__init__` and `build` say nothing of the computation.
    is_wrapper = False  # The variables of a decorator's wrapper say nothing of what they hold.
    arguments: Structure = None
    returned: Structure = None

    def __init__(self, caller: Expression | None, name: str | None, identity: int) -> None:
        self.caller = caller
        self.depth: int = caller.call.depth + 1 if caller else 0
        self.name = name
        self.identity = identity
        self.scope_is_chosen = False
        self.renames_variables: bool = caller.call.renames_variables if caller else True
        self.strings: frozenset[str] = caller.call.strings if caller else frozenset()
        self.instance: Instance | None = None
        self.instance_name: str | None = None
        self.class_name: str | None = None
        self.class_scope: str | None = None
        self.is_direct = False
        self.is_block = False
        self.made_ops = False
        self.scopes: dict[int, Scope] = {}

    def note_op(self) -> None:
        """Note that this call, and so each call around it, has made an op."""
        call: Call | None = self
        while call is not None and not call.made_ops:
            call.made_ops = True
            call = call.caller.call if call.caller else None

    def enclosing(self) -> list[Call]:
        """List the calls around this one, innermost first."""
        return [expression.call for expression in stack_of(self.caller)]


class Expression:
    """Stands for one run of one expression. All the requests that it makes see the same object."""

    __slots__ = ("call", "site", "callee", "scopes", "has_result", "statement")
    statement: Statement  # Only a record sets this, and only a record's expressions are asked.

    def __init__(self, call: Call, site: Site, callee: Callee) -> None:
        self.call = call
        self.site = site
        self.callee = callee
        self.scopes: dict[int, Scope] = {}  # These are named after the target, by planner id.
        self.has_result = False

    def at_depth(self, depth: int) -> Expression:
        """Return the expression that waits for this one in the call at `depth`."""
        expression = self
        while expression.call.depth > depth and expression.call.caller is not None:
            expression = expression.call.caller
        return expression


def stack_of(expression: Expression | None) -> Iterator[Expression]:
    """Yield an expression, and then each expression that waits for it, innermost first."""
    while expression is not None:
        yield expression
        expression = expression.call.caller


def stack_until(start: Expression | None, seen: Container[Expression | None]) -> list[Expression]:
    """List an expression and those that wait for it, stopping before the first that was seen."""
    return list(takewhile(lambda outer: outer not in seen, stack_of(start)))


class Iteration(NamedTuple):
    """Stands for one iteration of a loop."""

    loop: Loop
    number: int
    label: str
    variable: OpKey | None  # This is the TensorFlow variable that it works on.
    identities: tuple[int, ...]  # These are the ids of the loop variables' values.
    id: int


class Statement:
    """Stands for one run of one whole statement, which may hold several expressions."""

    __slots__ = ("place", "iterations", "expressions", "received")

    def __init__(self, place: Place, iterations: tuple[Iteration, ...]) -> None:
        self.place = place
        self.iterations = iterations  # Each loop on the stack has one, outermost first.
        self.expressions: list[Expression] = []
        self.received: list[tuple[str, OpKey]] = []  # Each Python variable is paired with its op.


class Invocation:
    """Makes one call of all the times that a generator or coroutine is resumed."""

    def __init__(self, args: tuple[object, ...], kwargs: dict[str, object]) -> None:
        self.args = args
        self.kwargs = kwargs
        self.call: Call | None = None
