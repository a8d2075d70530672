"""What a listener knows of a name scope while TensorFlow has it open."""

from __future__ import annotations

import enum

from visualizable._naming.core.tracking.calls import Call, Expression

from .scopes import Scope


class State(enum.Enum):
    """Says how the names that are asked for inside an open scope are treated.

    In a *sealed* scope, requests keep the names that they ask for, whatever the code assigns. In a
    *rigid* scope, requests are not even planned: all that is inside moves with the scope.
    """

    # This is an ordinary scope, in which each request is planned from its expression.
    FREE = ()
    # `get_variable` is at work in this scope, and the names there may be checkpoint keys.
    SEALED = ("sealed",)
    # This is the scope of one op, which holds the constants that the op's inputs became.
    OP = ("rigid",)
    # This is the scope of one op that is made within a sealed scope.
    SEALED_OP = ("sealed", "rigid")
    # This is the scope of a variable that the decorators rename, or that a record notes.
    VARIABLE = ("variable",)
    # This is the scope of a variable whose checkpoint key the decorators leave as it is.
    KEPT_VARIABLE = ("variable", "sealed", "rigid")

    def __init__(self, *traits: str) -> None:
        self.is_sealed = "sealed" in traits
        self.is_rigid = "rigid" in traits
        self.is_variable = "variable" in traits

    def inherited(self, by_op: bool = False) -> State:
        """Return the state of a scope that opens inside one of this state. Only sealing lasts."""
        if self.is_sealed:
            return State.SEALED_OP if by_op else State.SEALED
        return State.OP if by_op else State.FREE


class OpenScope:
    """Links an open name scope to its planned place and to the expression that opened it.

    Attributes:
        original: The path that the scope has in the plain program, and still has for TensorFlow.
        given: The path that the opener was told. Only a renamed variable is told its new name.
        embedded: The new names of ops from which the names of the open scopes were derived.
    """

    __slots__ = ("original", "given", "scope", "expression", "state", "embedded")

    def __init__(
        self,
        original: str,
        scope: Scope,
        expression: Expression | None,
        state: State = State.FREE,
        embedded: tuple[str, ...] = (),
    ) -> None:
        self.original = self.given = original
        self.scope = scope
        self.expression = expression
        self.state = state
        self.embedded = embedded

    def holds(self, path: str) -> bool:
        """Say whether this scope is rigid and has `path` inside it."""
        return self.state.is_rigid and path.startswith(self.original + "/")

    def opened_in(self, call: Call) -> bool:
        """Say whether `call`, or something that it called, opened this scope."""
        opener = self.expression
        return opener is not None and opener.at_depth(call.depth).call is call

    def opened_by(self, expression: Expression) -> bool:
        """Say whether `expression`, or something that it called, opened this scope."""
        opener = self.expression
        return opener is not None and opener.at_depth(expression.call.depth) is expression
