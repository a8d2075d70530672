"""Hooks that report each run of a session, and fetch more in it if a listener wants that."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable, Iterator, Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from visualizable._base import patches
from visualizable._base.patches import Edits
from visualizable._tensorflow import private
from visualizable._tensorflow.live import effects
from visualizable._tensorflow.protos import proto_classes
from visualizable._tensorflow.types import Graph, RunMetadata, Session

from . import executions
from .executions import Execution, Listener, Signature

Method = Callable[..., Any]

_SIGNATURES = "_visualizable_signatures"
_OPTIONS = "_visualizable_options"
_MOST_SIGNATURES = 256  # A script that makes a new op for each run has no end of them.


class SessionSignature(Signature):
    """Stands for the runs of one graph with the same fetches and feeds.

    Attributes:
        connections: A callable may feed a tensor from another. This maps the first to the second.
    """

    def __init__(
        self,
        graph: Graph,
        fetches: Sequence[str],
        feeds: Sequence[str],
        flags: dict[str, bool],
        connections: dict[str, str],
    ) -> None:
        found = effects.of_fetches(graph, fetches, [*feeds, *connections], flags)
        found = found._replace(unrepeatable=(*found.unrepeatable, *connections))
        super().__init__(graph, fetches, feeds, found)
        self.connections = connections

    def to_fetch(self) -> list[str]:
        """List the tensors that give the values of `effects.unrepeatable`."""
        return [self.connections.get(name, name) for name in self.effects.unrepeatable]


def _signature(
    graph: Graph,
    fetches: Sequence[object],
    feeds: Sequence[object],
    values: Sequence[object],
    connections: dict[str, str],
) -> SessionSignature | None:
    """Return the signature of a run of some tensors and ops, or of their names.

    A flag such as `is_training` decides which random ops run, so it is part of the signature.
    """
    known = getattr(graph, _SIGNATURES, None)
    if known is None or len(known) > _MOST_SIGNATURES:
        known = {}
        setattr(graph, _SIGNATURES, known)
    truths = [bool(value) if _is_flag(value) else None for value in values]
    # Reading a tensor's name is slow, so an entry keeps the objects whose ids are its key.
    things = (*fetches, *feeds)
    key = (*[thing if type(thing) is str else id(thing) for thing in things], *truths, *connections)
    if key not in known:
        known[key] = None, things
        try:
            names = [str(getattr(thing, "name", thing)) for thing in things]
            fetched, fed = names[: len(fetches)], names[len(fetches) :]
            flags = {name: truth for name, truth in zip(fed, truths) if truth is not None}
            known[key] = SessionSignature(graph, fetched, fed, flags, connections), things
        except Exception as error:
            executions.warn_unseen(error)
    signature: SessionSignature | None = known[key][0]
    return signature


def _is_flag(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "b" and value.shape == ()


@patches.declare(
    "A session's `_do_run`, `make_callable`, `partial_run_setup` and `close`, and its callables",
    "They last for a watch, and for all of `run`.",
)
def SESSIONS(edits: Edits[Listener]) -> None:
    def hooked(hook: Method, real: Method) -> Method:
        @functools.wraps(real)
        def method(*args: object, **kwargs: object) -> object:
            return hook(real, *args, **kwargs) if edits.users else real(*args, **kwargs)

        return method

    session, callable_ = private.BaseSession, private.BaseSession._Callable
    for owner, name, hook in (
        (session, "_do_run", _do_run),
        (session, "make_callable", _make_callable),
        (session, "partial_run_setup", _partial_run_setup),
        (session, "close", _close),
        (callable_, "__init__", _initialise_callable),
        (callable_, "__call__", _call),
    ):
        edits.wrap(owner, name, functools.partial(hooked, hook))


def _is_heard(session: Session) -> bool:
    return not (executions.THREAD.is_busy or hasattr(session, executions.PRIVATE))


def _do_run(
    real: Method,
    session: Session,
    handle: object,
    targets: list[object],
    fetches: list[object],
    feeds: dict[object, object],
    options: object,
    metadata: object,
) -> object:
    signature, values = None, list(feeds.values())
    if handle is None and _is_heard(session):
        fed = [key.deref() if hasattr(key, "deref") else key for key in feeds]
        signature = _signature(session.graph, [*fetches, *targets], fed, values, {})
    if signature is None:
        return real(session, handle, targets, fetches, feeds, options, metadata)
    execution = Execution(signature, session, values)

    def run() -> None:
        names = signature.to_fetch() if execution.wants_unrepeatable else []
        wanted = [*fetches, *map(session.graph.get_tensor_by_name, names)]
        if execution.wants_trace:
            with _tracing(execution, session, options, metadata) as buffers:
                found = real(session, None, targets, wanted, feeds, *buffers)
        else:
            found = real(session, None, targets, wanted, feeds, options, metadata)
        _keep(execution, found, len(fetches))

    executions.report(SESSIONS.users, execution, run)
    return execution.results


def _keep(execution: Execution, found: Sequence[object], asked: int) -> None:
    execution.has_run, execution.results = True, list(found[:asked])
    names = execution.signature.effects.unrepeatable
    execution.unrepeatable = dict(zip(names, map(np.asarray, found[asked:])))


def _traced_options(given: Any, session: Session) -> Any:
    """Return run options that ask for a trace."""
    # A full trace starts TensorFlow's profiler, so it is kept for a server or a GPU, which need it.
    is_full = session.sess_str or "GPU" in {device.device_type for device in session.list_devices()}
    needed = tf.RunOptions.FULL_TRACE if is_full else tf.RunOptions.SOFTWARE_TRACE
    options = proto_classes.copied(given)
    options.trace_level = max(given.trace_level, needed)
    return options


@contextlib.contextmanager
def _tracing(
    execution: Execution, session: Session, options: object, metadata: object
) -> Iterator[tuple[object, object]]:
    """Yield the C buffers for a traced run. The program's own `metadata` gets the trace too."""
    api = private.session_api
    given = tf.RunOptions.FromString(api.TF_GetBuffer(options) if options else b"")
    wanted = _traced_options(given, session)
    traced = api.TF_NewBufferFromString(wanted.SerializeToString())
    filled = metadata or api.TF_NewBuffer()
    try:
        yield traced, filled
        execution.metadata = tf.RunMetadata.FromString(api.TF_GetBuffer(filled))
    finally:
        api.TF_DeleteBuffer(traced)
        if not metadata:
            api.TF_DeleteBuffer(filled)


def _make_callable(
    real: Method,
    session: Session,
    fetches: object,
    feed_list: object = None,
    accept_options: bool = False,
) -> object:
    """Have a callable without feeds go through `run`, as one with feeds does by itself."""
    made = real(session, fetches, feed_list, accept_options)
    if feed_list or not _is_heard(session):
        return made

    def run(options: object = None, run_metadata: RunMetadata | None = None) -> object:
        return session.run(fetches, options=options, run_metadata=run_metadata)

    return run


def _partial_run_setup(
    real: Method, session: Session, fetches: object, feeds: object = None
) -> object:
    handle = real(session, fetches, feeds)
    if _is_heard(session):
        signature = _signature(session.graph, tf.nest.flatten(fetches), (), (), {})
        for listener in SESSIONS.users if signature and signature.effects.trains else ():
            listener.unseen_training("in partial_run")
    return handle


def _close(real: Method, session: Session) -> None:
    try:
        if _is_heard(session):
            with executions.unheard():
                for listener in SESSIONS.users:
                    listener.closing(session)
    finally:
        real(session)


def _initialise_callable(real: Method, made: object, session: Session, options: Any) -> None:
    real(made, session, options)
    setattr(made, _OPTIONS, (proto_classes.copied(options), {}))


def _call(real: Method, made: Any, *values: object, **kwargs: Any) -> object:
    """Report a call of what `_make_callable_from_options` made, which is how Keras runs a step."""
    session = made._session
    if not (hasattr(made, _OPTIONS) and _is_heard(session)):
        return real(made, *values, **kwargs)
    options, variants = getattr(made, _OPTIONS)
    connections = {pair.to_tensor: pair.from_tensor for pair in options.tensor_connection}
    fetches = [*options.fetch, *options.target]
    signature = _signature(session.graph, fetches, options.feed, values, connections)
    if signature is None:
        return real(made, *values, **kwargs)
    execution = Execution(signature, session, values)

    def run() -> None:
        more = signature.to_fetch() if execution.wants_unrepeatable else []
        kind = (bool(more), execution.wants_trace)
        if any(kind) and kind not in variants:
            varied = proto_classes.copied(options)
            varied.fetch.extend(more)
            if execution.wants_trace:
                varied.run_options.CopyFrom(_traced_options(options.run_options, session))
            variants[kind] = session._make_callable_from_options(varied)
        if execution.wants_trace:
            kwargs["run_metadata"] = kwargs.get("run_metadata") or tf.RunMetadata()
            execution.metadata = kwargs["run_metadata"]
        _keep(execution, real(variants.get(kind, made), *values, **kwargs), len(options.fetch))

    executions.report(SESSIONS.users, execution, run)
    return execution.results
