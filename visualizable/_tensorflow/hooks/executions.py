"""An execution is one `Session.run`, session callable or outermost `tf.function` call.

This module holds what listeners see of one, and the listeners themselves. `session_hooks.py` and
`function_hooks.py` report the executions.
"""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
import warnings
import weakref
from typing import Any, Callable, Iterator, Mapping, NamedTuple, Sequence

from visualizable._base.errors import VisualizableWarning, own_fault
from visualizable._tensorflow.live import purposes

PRIVATE = "_visualizable_private"  # A session with this attribute is our own, and is not reported.


class Effects(NamedTuple):
    """Says what running one signature does. All names are the live graph's."""

    # It updates the trainable variables of these ops, and does not only set or restore them.
    trained: tuple[str, ...]
    writes: bool  # It changes some variable.
    updates: bool  # It computes some variable's value, and does not only set up or restore it.
    may_skip: bool  # It tests for NaN or Inf and has a branch, as a loss scaler's step does.
    # These tensors are random draws and batches, which a second run would not give again.
    # The name of one in a called function starts with that of the call.
    drawn: tuple[str, ...]
    # This op is like those, but cannot be fetched, such as one inside a loop.
    unfetchable: str | None
    fills_queue: bool  # It is the work of a queue runner.

    @property
    def trains(self) -> bool:
        """Say whether it updates a trainable variable."""
        return bool(self.trained)


class Signature:
    """Stands for all the executions with the same graph, fetches and feeds. It is one object.

    Attributes:
        fetches: The live names of the tensors that are returned, and of the ops that are only run.
        feeds: The live names of the tensors that get a value, which include a function's captures.
        passed: The dtype of each variable that is a function's argument, by its place in `feeds`.
    """

    passed: Mapping[int, Any] = {}

    def __init__(
        self, graph: Any, fetches: Sequence[str], feeds: Sequence[str], effects: Effects
    ) -> None:
        self._graph = weakref.ref(graph)
        # Keras 2 marks the state of metrics and of RNNs as trainable, though nothing trains it.
        if effects.trains and purposes.only_infers(sys._getframe()):
            effects = effects._replace(trained=())
        self.fetches, self.feeds, self.effects = tuple(fetches), tuple(feeds), effects

    def owner(self) -> Any:
        """Return what must be kept alive for the graph to stay whole, if anything must."""
        return None

    @property
    def graph(self) -> Any:
        """Return the live graph, or None once it is gone. A function's is that of its trace."""
        return self._graph()

    @property
    def returns_tensor(self) -> bool:
        """Say whether a tensor is fetched, as it is not by an initializer or a restore."""
        return any(":" in name for name in self.fetches)


class Execution:
    """Stands for one run. A listener may set the two `wants_` attributes before it happens.

    Attributes:
        session: The session that runs it, or None for a function.
        values: A value for each of the signature's feeds. A function's are eager tensors.
        wants_drawn: Whether to fetch `effects.drawn` too, which changes no result.
        wants_trace: Whether to time each op. Only a session does that.
        has_run: Whether it has run without an error.
        results: The values of the fetched tensors, once it has run.
        drawn: The values of `effects.drawn` by name, if they were wanted and could be had. The
            program does not hold these arrays, so they need no copy.
        metadata: The `RunMetadata` with the times and the allocations, if those were wanted.
    """

    wants_drawn = wants_trace = has_run = False
    results: Sequence[Any] = ()
    drawn: Mapping[str, Any] = {}
    metadata: Any = None

    def __init__(self, signature: Signature, session: Any, values: Sequence[Any]) -> None:
        self.signature, self.session, self.values = signature, session, values


class Listener:
    """Hears of each execution, in the thread that starts it, but not of what it runs itself."""

    def around(self, execution: Execution, run: Callable[[], None]) -> None:
        """Call `run` once. It fills in the execution's results, or raises the program's error."""
        run()

    def unseen_training(self, how: str) -> None:
        """Note that the program trains in a way that is not reported."""

    def closing(self, session: Any) -> None:
        """Note that a session is about to be closed."""


class _Thread(threading.local):
    is_busy = False
    checking = 0.0  # So many seconds have gone into checking steps, and are not the program's.


THREAD = _Thread()
LISTENERS: list[Listener] = []


def is_heard(session: Any = None) -> bool:
    """Tell whether an execution that starts now is to be reported."""
    return bool(LISTENERS) and not THREAD.is_busy and not hasattr(session, PRIVATE)


@contextlib.contextmanager
def unheard() -> Iterator[None]:
    """Report nothing that this thread runs while the context is open."""
    was_busy, THREAD.is_busy = THREAD.is_busy, True
    try:
        yield
    finally:
        THREAD.is_busy = was_busy


def warn_unseen(error: Exception) -> None:
    """Say that a fault of ours keeps some executions from being reported. They run all the same."""
    warnings.warn(
        f"Some steps are not seen; {own_fault(error)}.", VisualizableWarning, stacklevel=1
    )


def report(execution: Execution, run: Callable[[], None]) -> None:
    """Run an execution inside all the listeners, of which the first is outermost."""
    for listener in reversed(LISTENERS):
        run = functools.partial(listener.around, execution, run)
    THREAD.is_busy = True
    try:
        run()
    finally:
        THREAD.is_busy = False
