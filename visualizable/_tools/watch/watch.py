"""`watch`: finds NaNs and profiles during real training steps."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import uuid
import warnings
import weakref
from types import FrameType
from typing import Callable, ContextManager, Iterator

from visualizable._base.errors import (
    ArgumentError,
    VisualizableError,
    VisualizableWarning,
    own_fault,
)
from visualizable._base.files import path_argument
from visualizable._graph.execution.nan.bad_value import BadValue
from visualizable._graph.execution.values.tensor_values import TensorValues
from visualizable._graph.view.log import labels
from visualizable._graph.view.log.log_directory import LogDirectory
from visualizable._graph.view.sharing import sharing
from visualizable._naming.core.faults import can_name
from visualizable._naming.record.record import RecordBlock, current_include
from visualizable._source.include import Include
from visualizable._tensorflow.eager import op_hooks
from visualizable._tensorflow.eager.eager_ops import CallSite
from visualizable._tensorflow.hooks import executions
from visualizable._tensorflow.hooks.events import listening
from visualizable._tensorflow.live.authors import OWN_CODE
from visualizable._tensorflow.types import Graph
from visualizable._tools.watch.nan.checks import Checks
from visualizable._tools.watch.nan.eager_keeper import EagerKeeper
from visualizable._tools.watch.nan.judge import Ending
from visualizable._tools.watch.nan.replays import live_analysis
from visualizable._tools.watch.nan.step_keeper import StepKeeper
from visualizable._tools.watch.profile.profile import Profile
from visualizable._tools.watch.profile.profiler import Profiler

from . import seen
from .eager_log import EagerLog
from .graph_log import GraphLog
from .step_notes import StepNotes

_PROCESS = uuid.uuid4().hex[:8]
_MOST_HELD = 16  # Only so many unwritten graphs are kept alive, as each step may have its own.


class Watch:
    """What `watch` has seen of a program's steps.

    Attributes:
        nan: The first NaN or Inf that mattered, or None.
        profile: The times and the memory of a few steps, or None if there were none.
    """

    def __init__(self) -> None:
        self.nan: BadValue | None = None
        self.profile: Profile | None = None

    def __repr__(self) -> str:
        return f"<Watch: nan={self.nan and self.nan.name}, profile={self.profile is not None}>"


def watch(
    nan: bool = False,
    profile: bool = False,
    logdir: str | os.PathLike[str] | None = None,
    source: bool | str = True,
) -> ContextManager[Watch]:
    """Record the graphs that a block builds, as `record` does, and watch the steps that it runs.

    >>> import tensorflow.compat.v1 as tf
    >>> import visualizable as vz
    >>> with vz.watch(nan=True) as seen, tf.Graph().as_default(), tf.Session() as session:
    ...     weight = tf.Variable(1.0)
    ...     train = tf.train.GradientDescentOptimizer(4.0).minimize(tf.sqrt(weight))
    ...     session.run(weight.initializer)
    ...     for _ in range(3):
    ...         session.run(train)
    Traceback (most recent call last):
    visualizable...VisualizableError: ...NaN...
    >>> seen.nan.kind, seen.nan.step
    ('NaN', 2)

    Args:
        nan: Whether to raise a `VisualizableError` soon after a call makes a NaN or an Inf that
            reaches the model or its loss. It names that step and the statement. A bad metric,
            and training that could not be watched, give a `VisualizableWarning`.
        profile: Whether to trace a few steps, for the watch's `profile`.
        logdir: A log directory for the graphs that ran steps, with what was seen of them.
        source: How much of the source that log holds, as for `View.write`.

    Returns:
        A context manager. It gives a `Watch`, which is complete once the block has ended.

    Raises:
        ArgumentError: If `logdir` is no path, or `source` is none of its values.
        VisualizableError: From the block, if `nan` is set and one is found.
    """
    if isinstance(nan, (str, os.PathLike)):
        raise ArgumentError(f"nan is True or False, not {nan!r}. A folder goes in logdir=.")
    path = None if logdir is None else path_argument("logdir", logdir)
    return _watching(nan, profile, path, sharing.checked(source), sys._getframe(1))


@contextlib.contextmanager
def _watching(
    nan: bool, profile: bool, logdir: str | None, source: sharing.Source, frame: FrameType
) -> Iterator[Watch]:
    def stop(ending: Ending) -> None:
        raise VisualizableError(str(ending.found))

    def warn(found: BadValue) -> None:
        warnings.warn(str(found), VisualizableWarning, stacklevel=1)

    result = Watch()
    block = RecordBlock(current_include() or OWN_CODE)
    with contextlib.ExitStack() as stack:
        stack.enter_context(block.active(frame))
        del frame
        if not can_name():
            yield result
            return
        if logdir is not None:
            directory = LogDirectory(logdir, _main_script(), labels.findings_of(nan, profile))
            stack.enter_context(_writing(directory, logdir, block.include, source))
        with watching_steps(result, nan, profile, None, stop, warn) as checks:
            yield result
    if nan and not checks.coverage.has_verdict:
        verdict = checks.coverage.verdict()
        warnings.warn(verdict[0].upper() + verdict[1:], VisualizableWarning, stacklevel=3)


def _main_script() -> str:
    """Return the running script. In a notebook, which has none, the process stands for it."""
    return getattr(sys.modules["__main__"], "__file__", None) or f"process {_PROCESS}"


@contextlib.contextmanager
def _writing(
    directory: LogDirectory, logdir: str, include: Include, source: sharing.Source
) -> Iterator[None]:
    """Write each graph that runs a step while the context is open, at the latest once it closes."""
    stepped: dict[int, Graph] = {}
    versions: weakref.WeakKeyDictionary[Graph, int] = weakref.WeakKeyDictionary()
    log, lock = GraphLog(directory, logdir, include, source, lambda line: None), threading.RLock()

    def note(graph: Graph) -> None:
        with lock:
            stepped[id(graph)] = graph
            log.run_of(graph)
            if len(stepped) > _MOST_HELD:
                oldest = stepped.pop(next(iter(stepped)))
                versions[oldest] = oldest.version
                log.write(oldest)

    def store(graph: Graph, key: object, site: CallSite) -> None:
        log.add_eager(graph, key, site)
        note(graph)

    def warn(line: str) -> None:
        warnings.warn(f"{line[0].upper()}{line[1:]}.", VisualizableWarning, stacklevel=1)

    try:
        eager = EagerLog(store, warn).following()
        with listening(StepNotes(note)), seen.reported(note), eager:
            yield
    finally:
        grown = {id(graph): graph for graph, was in list(versions.items()) if graph.version != was}
        for graph in {**grown, **stepped}.values():
            log.write(graph)
        log.finish()
        directory.close()
        if log.has_failed:
            warnings.warn(log.last_failure, VisualizableWarning, stacklevel=5)


@contextlib.contextmanager
def watching_steps(
    result: Watch,
    nan: bool,
    profile: bool,
    limit: int | None,
    stop: Callable[[Ending], None],
    on_metric: Callable[[BadValue], None],
    on_profile: Callable[[Profile | str], None] | None = None,
) -> Iterator[Checks]:
    """Fill in `result` while the context is open.

    Args:
        result: The watch that gets what is seen.
        nan: Whether to look for NaN and Inf.
        profile: Whether to trace a few steps.
        limit: The number of steps after which to stop, if any.
        stop: This raises the error that stops the program, at that step and at each later one.
        on_metric: This is called with each bad value that trains nothing.
        on_profile: This is called as soon as there is a profile, or with why there is none.
    """
    is_noted = False

    def end(ending: Ending) -> None:
        nonlocal is_noted
        if not is_noted:
            is_noted, result.nan = True, ending.found
            with executions.unheard():
                _note(ending)
        stop(ending)

    checks = Checks(nan, limit, end, on_metric)
    keeper, eager = StepKeeper(checks), EagerKeeper(checks)
    profiler = Profiler(on_profile, on_profile) if profile else None
    with contextlib.ExitStack() as stack:
        if (nan or limit) and op_hooks.can_capture():
            stack.enter_context(op_hooks.following(eager))
            stack.enter_context(listening(eager))
        stack.enter_context(listening(keeper))
        if nan:
            stack.enter_context(listening(keeper.eager_changes))
        if profiler is not None:
            stack.callback(lambda: setattr(result, "profile", profiler and profiler.finish()))
            stack.enter_context(profiler.watching())
        try:
            yield checks
        except VisualizableError as error:
            if result.nan is None or str(error) == str(result.nan):
                raise
        finally:
            try:
                eager.finish()
            finally:
                keeper.finish()
        # The program has swallowed the error, as some sessions do, or Keras has reworded it.
        if checks.ending is not None:
            stop(checks.ending)


def _note(ending: Ending) -> None:
    """Keep the values of the last step with its graph, for the log."""
    if ending.graph is None:
        return
    values = None
    try:
        if ending.start is not None:
            values = TensorValues.at(live_analysis(ending.graph), ending.start).pack()
    except Exception as error:
        cause = str(error) if isinstance(error, VisualizableError) else own_fault(error)
        message = f"The step's values are not kept: {cause}."
        warnings.warn(message, VisualizableWarning, stacklevel=1)
    seen.note(ending.graph, values=values, bad_value=ending.found, step=ending.number)
