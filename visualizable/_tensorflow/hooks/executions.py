"""What listeners see of a running program: above all each execution of a graph.

An execution is one `Session.run`, session callable or outermost `tf.function` call.
"""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
import warnings
import weakref
from types import FrameType
from typing import Any, Callable, Iterator, Mapping, Sequence

import numpy as np

from visualizable._base.errors import VisualizableWarning, own_fault
from visualizable._tensorflow.live import purposes
from visualizable._tensorflow.live.effects import Effects
from visualizable._tensorflow.types import DType, Graph, Session, Tensor, Variable

PRIVATE = "_visualizable_private"  # A session with this attribute is our own, and is not reported.


class Signature:
    """Stands for all the executions with the same graph, fetches and feeds. It is one object.

    Attributes:
        fetches: The live names of the tensors that are returned, and of the ops that are only run.
        feeds: The live names of the tensors that get a value, which include a function's captures.
        passed: The dtype of each variable that is a function's argument, by its place in `feeds`.
    """

    passed: Mapping[int, DType] = {}

    def __init__(
        self, graph: Graph, fetches: Sequence[str], feeds: Sequence[str], effects: Effects
    ) -> None:
        self._graph = weakref.ref(graph)
        # Keras 2 marks the state of metrics and of RNNs as trainable, though nothing trains it.
        if effects.trains and purposes.only_infers(sys._getframe()):
            effects = effects._replace(trained=())
        self.fetches, self.feeds, self.effects = tuple(fetches), tuple(feeds), effects

    def owner(self) -> object:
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
        wants_unrepeatable: Whether to fetch `effects.unrepeatable` too, which changes no result.
        wants_trace: Whether to time each op. Only a session does that.
        is_in_eager_step: Whether a watch has found it to be a part of an eager step.
        has_run: Whether it has run without an error.
        results: The values of the fetched tensors, once it has run.
        unrepeatable: The values of `effects.unrepeatable` by name, if wanted and to be had.
            The program does not hold these arrays, so they need no copy.
        metadata: The `RunMetadata` with the times and the allocations, if those were wanted.
    """

    wants_unrepeatable = wants_trace = is_in_eager_step = has_run = False
    results: Sequence[object] = ()
    unrepeatable: Mapping[str, np.ndarray | Tensor] = {}
    metadata: Any = None

    def __init__(
        self, signature: Signature, session: Session | None, values: Sequence[Any]
    ) -> None:
        self.signature, self.session, self.values = signature, session, values


class Listener:
    """Hears of what a program runs, in the thread that runs it, through `events.listening`.

    Each method is one event. TensorFlow is patched only for those that a subclass overrides.
    """

    def about_to_run(self, graph: Graph) -> None:
        """Note that a session is about to run. This is nearly free, and is in no traceback."""

    def around(self, execution: Execution, run: Callable[[], None]) -> None:
        """Call `run` once. It fills in the execution's results, or raises the program's error.

        What a listener runs itself is not reported.
        """
        run()

    def unseen_training(self, how: str) -> None:
        """Note that the program trains in a way that `around` does not hear of."""

    def closing(self, session: Session) -> None:
        """Note that a session is about to be closed."""

    def took_batch(self, seconds: float, frame: FrameType) -> None:
        """Note that eager code, in `frame`, has waited so long for a batch from `tf.data`."""

    def rewound(self, frame: FrameType) -> None:
        """Note that eager code has started an iterator over."""

    def taking_gradient(self, sources: object) -> None:
        """Note that an eager tape is about to differentiate by some nested `sources`."""

    def took_gradient(self, gradients: object) -> None:
        """Note that an eager tape has given some nested `gradients`."""

    def writing(self, variable: Variable | None) -> None:
        """Note that eager code is about to assign a variable, or for None to restore some."""


class _Thread(threading.local):
    is_busy = False
    checking = 0.0  # So many seconds have gone into checking steps, and are not the program's.


THREAD = _Thread()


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


def report(listeners: Sequence[Listener], execution: Execution, run: Callable[[], None]) -> None:
    """Run an execution inside all the listeners, of which the first is outermost."""
    for listener in reversed(listeners):
        run = functools.partial(listener.around, execution, run)
    THREAD.is_busy = True
    try:
        run()
    finally:
        THREAD.is_busy = False
