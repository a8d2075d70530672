"""Call stacks that lead the ops of a Keras layer to the line that wired it, and not to `fit`."""

from __future__ import annotations

import copy
from itertools import takewhile

from visualizable._naming.core.tracking.calls import Call, Expression, stack_of
from visualizable._naming.record.layer_calls import LayerCall


class WiredStacks:
    """Makes copies of recorded expressions, whose callers are the lines that wired their layers."""

    def __init__(self) -> None:
        self._sites: dict[LayerCall, Expression | None] = {}
        self._copies: dict[tuple[Expression, Expression | None], Expression] = {}
        self._calls: dict[tuple[Call, Expression | None], Call] = {}
        self._originals: dict[Call, Call] = {}

    def inside(self, call: LayerCall | None, expression: Expression | None) -> Expression | None:
        """Return what stands for an expression that ran during the call of a layer."""
        if call is None or self.site_of(call) is call.expression:
            return expression
        inner = list(takewhile(lambda outer: outer is not call.expression, stack_of(expression)))
        return self._under(self.site_of(call), inner)

    def site_of(self, call: LayerCall) -> Expression | None:
        """Return the expression that called or wired a layer, or None if that is not known."""
        if call not in self._sites:
            running = self.inside(call.parent, call.expression)
            only_traces = not call.is_own and running is call.expression
            if call.wiring is not None:
                running = self._joined(running, call.wiring.expression, only_traces)
            elif call.is_run_by_model and only_traces:
                running = None
            self._sites[call] = running
        return self._sites[call]

    def original(self, call: Call) -> Call:
        """Return the recorded call that one in a wired stack is a copy of."""
        return self._originals.get(call, call)

    def _joined(
        self, running: Expression | None, wired: Expression, only_traces: bool
    ) -> Expression | None:
        """Put the stack that wired a layer under the one that runs its model.

        The calls that both have are listed once. If one of those `only_traces` the model, as a
        script's `fit` does, the stack that wired the layer says all.
        """
        shared = {self.original(outer.call) for outer in stack_of(running)}
        stack = list(stack_of(wired))
        if running is None or (only_traces and running.call in {outer.call for outer in stack}):
            return self._under(None, stack)
        unshared = [outer for outer in stack[1:] if outer.call not in shared]
        return self._under(running, [wired, *unshared])

    def _under(self, caller: Expression | None, stack: list[Expression]) -> Expression | None:
        """Copy a stack, which is given innermost first, so that it starts from `caller`."""
        for expression in reversed(stack):
            if (expression, caller) not in self._copies:
                copied = self._copies[expression, caller] = copy.copy(expression)
                copied.call = self._call_from(caller, expression.call)
            caller = self._copies[expression, caller]
        return caller

    def _call_from(self, caller: Expression | None, call: Call) -> Call:
        if (call, caller) not in self._calls:
            copied = self._calls[call, caller] = copy.copy(call)
            copied.caller, copied.depth = caller, caller.call.depth + 1 if caller else 0
            copied.is_block = call.is_block and call.caller is not None and caller is not None
            self._originals[copied] = call
        return self._calls[call, caller]
