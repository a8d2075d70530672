"""What TensorFlow was doing when it raised an error, read from the error and its frames."""

from __future__ import annotations

import contextlib
import re
import sys
import traceback
from types import FrameType
from typing import Any, Iterator, Mapping, NamedTuple, Sequence

import tensorflow.compat.v1 as tf

from visualizable._base import patches
from visualizable._source.compiled.frame_locals import with_callers
from visualizable._tensorflow import private
from visualizable._tensorflow.formats import error_text, runtime_errors
from visualizable._tensorflow.live import autograph, frames
from visualizable._tensorflow.live.export import Line
from visualizable._tensorflow.protos.tensor_shapes import Sizes
from visualizable._tensorflow.types import Graph, Tensor

_WHOLE_TEXT = "_visualizable_whole_text"
# An error says so in words, or lists the iterator right after the op that it was running.
_IN_DATASET = re.compile(r"user-defined function passed to|\]\]\s*\[\[[\w/]*IteratorGetNext\w*\]\]")
# These stand before an op's own words, and say only which way the error came.
_PREAMBLE = re.compile(
    r"""\{\{function_node\ [^}]*\}\} | \d+\ root\ error\(s\)\ found\. | \(0\)\ [\w ]+:
    | Error\ in\ user-defined\ function\ passed\ to\ .*?\ iterator:\ \S+""",
    re.VERBOSE,
)
_CLASH = re.compile(r"Incompatible shapes: \[([\d,]*)\] vs\. \[([\d,]*)\]")


class FailedRun(NamedTuple):
    """A run in which an op failed."""

    text: str  # This is the error as the runtime worded it, with the names of functions.
    graph: Graph | None  # This is the session's or the function's, or None for an eager iterator.
    fed: Mapping[str, Sizes]  # These are the shapes that went in, by the tensors' live names.

    @property
    def cause(self) -> str:
        """Return the first line of the failing op's own words."""
        return _PREAMBLE.sub("", self.text).strip().partition("\n")[0].strip()

    @property
    def clashing_shapes(self) -> list[Sizes]:
        """Return the two shapes that could not be broadcast, or none if that is not the cause."""
        found = _CLASH.search(self.cause)
        texts = found.groups() if found else ()
        return [tuple(int(size) for size in text.split(",") if size) for text in texts]

    @property
    def is_in_dataset_function(self) -> bool:
        """Say whether the text leaves no doubt that a dataset's function failed."""
        return _IN_DATASET.search(self.text) is not None

    @property
    def is_compiled(self) -> bool:
        """Say whether XLA failed, whose errors do not say in which function an op is."""
        return "tf2xla" in self.text or "XLA" in self.text

    @property
    def lacks_feed(self) -> bool:
        """Say whether a placeholder was given no value."""
        return "You must feed a value" in self.text


class RefusedOp(NamedTuple):
    """An op that could not be made, since its inputs do not fit."""

    type: str
    graph: Graph
    inputs: Sequence[Tensor]
    lines: Sequence[Line]  # These led to the op, outermost first.


class RefusedFeed(NamedTuple):
    """A value whose shape does not fit the tensor that it was fed to."""

    tensor: Tensor
    shape: Sizes


@patches.declare("`error_interpolation.parse_message`", "It is used only by `run`.")
def _WHOLE_TEXTS(edits: patches.Edits[None]) -> None:
    parse = private.error_interpolation.parse_message

    def parse_message(message: str) -> object:
        error = sys.exc_info()[1]
        if error is not None and edits.users:
            vars(error).setdefault(_WHOLE_TEXT, message)
        return parse(message)

    edits.set(private.error_interpolation, "parse_message", parse_message)


def whole_texts_kept() -> contextlib.AbstractContextManager[None]:
    """Keep each error's text on it, before TensorFlow takes the names of functions out."""
    return _WHOLE_TEXTS.applied(None)


def failure_behind(error: BaseException) -> FailedRun | RefusedOp | RefusedFeed | None:
    """Return the outermost failure of a graph among an error and those that it is chained to."""
    for link, was_handled in chain_of(error):
        found: FailedRun | RefusedOp | RefusedFeed | None = None
        if isinstance(link, tf.errors.OpError):
            # Catching the end of the data is how a loop ends, and is no cause of a later error.
            is_routine = was_handled and isinstance(link, tf.errors.OutOfRangeError)
            found = None if is_routine else _failed_run(link)
        elif isinstance(link, ValueError):
            found = _refusal(link)
        if found is not None:
            return found
    return None


def is_about_nan(error: BaseException) -> bool:
    """Say whether an error, or one behind it, is TensorFlow's or Keras's report of a NaN."""
    return any(runtime_errors.is_about_nan(link) for link, _ in chain_of(error))


def forward_graph(graph: Any) -> Graph | None:
    """Return the graph of the function that `graph` is the gradient of, or None if it is none's."""
    if not getattr(graph, "name", "").startswith("__backward_"):
        return None
    symbolic = (kept for kept in graph.external_captures if type(kept) is not private.EagerTensor)
    return next((tensor.graph for tensor in symbolic), None)


def chain_of(error: BaseException | None) -> Iterator[tuple[BaseException, bool]]:
    """Yield an error and those behind it, each with whether it was only being handled."""
    seen, was_handled = set(), False
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error, was_handled
        given = error.code if isinstance(error, SystemExit) else error.__cause__
        was_handled = not isinstance(given, BaseException)
        error = given if isinstance(given, BaseException) else error.__context__


def frames_of(error: BaseException) -> list[FrameType]:
    """List the frames that led to an error, innermost first, with those that TensorFlow hides."""
    listed = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    found = with_callers(listed[-1]) if listed else ()
    return [frame for frame in found if frames.is_library(frame.f_code)]


def _failed_run(error: tf.errors.OpError) -> FailedRun | None:
    named = error_text.nodes_in(error.message)
    if not named:
        return None
    # TensorFlow rewords an error, and at times raises the new one while it handles the first.
    texts = [vars(link).get(_WHOLE_TEXT) for link in (error, error.__context__) if link is not None]
    alike = (text for text in texts if text and named[0].name in text)
    graph, fed = _what_ran(frames_of(error))
    if graph is None and not error_text.mentions_a_dataset(error.message):
        return None  # This is a copy, such as a saver raises, of an error further down the chain.
    return FailedRun(next(alike, error.message), graph, fed)


def _what_ran(callers: Sequence[FrameType]) -> tuple[Graph | None, dict[str, Sizes]]:
    """Return the graph that the innermost of these frames ran, and the shapes that it was given."""
    graph = None
    given: list[tuple[Tensor, Any]] = []
    inputs: Sequence[Tensor] = ()
    for frame in callers:
        name, local = frame.f_code.co_name, frame.f_locals
        owner: Any = local.get("self")
        if name == "quick_execute":
            inputs = local["inputs"]
        elif name == "_call_flat":
            graph = owner.graph
            given = list(zip(graph.inputs, inputs)) if len(graph.inputs) == len(inputs) else []
            break
        elif isinstance(owner, private.BaseSession._Callable):
            graph = owner._session.graph
        elif name == "__call__" and graph is not None and "array_vals" in local:
            given = list(zip(local["feed_arrays"], local["array_vals"]))  # Keras feeds these.
            break
        elif isinstance(owner, private.BaseSession):
            graph = owner.graph
            if name == "_do_run":
                feeds = local["feed_dict"].items()
                given = [(key.deref() if hasattr(key, "deref") else key, fed) for key, fed in feeds]
                break
    has_shape = (pair for pair in given if pair[0].dtype not in (tf.resource, tf.variant))
    return graph, {tensor.name: tuple(map(int, value.shape)) for tensor, value in has_shape}


def _refusal(error: ValueError) -> RefusedOp | RefusedFeed | None:
    callers = frames_of(error)
    name, local = (callers[0].f_code.co_name, callers[0].f_locals) if callers else ("", {})
    if name == "_run" and str(error).startswith("Cannot feed value of shape"):
        return RefusedFeed(local["subfeed_t"], local["np_val"].shape)
    if name != "_create_c_op":
        return None
    steps = traceback.walk_tb(error.__traceback__)
    lines = ((frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in steps)
    written = [autograph.written_line(at) for at in lines if not frames.is_library_file(at[0])]
    inputs = tf.nest.flatten(local["inputs"])
    return RefusedOp(local["node_def"].op, local["graph"], inputs, written)
