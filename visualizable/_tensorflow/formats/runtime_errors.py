"""The cause, and the node to blame, in the wording of TensorFlow's errors."""

from __future__ import annotations

import contextlib
import re
from typing import Iterable, Iterator

import tensorflow.compat.v1 as tf

from visualizable._base.errors import VisualizableError
from visualizable._tensorflow.protos.tensor_names import op_of

from . import error_text

OpError = tf.errors.OpError
_DEAD_FETCH = re.compile(r"Retval\[(\d+)\] does not have value")
# These are from `check_numerics`, `enable_check_numerics`, a histogram's summary, an Estimator's
# hook and Keras's `TerminateOnNaN`.
_REPORTS_NAN = re.compile(
    r"Tensor had [-+,\w ]*(NaN|Inf)[-+,\w ]* values|Detected Infinity or NaN"
    r"|(Nan|Infinity) in summary histogram|NaN loss during training|NaN or Inf loss encountered"
)
# Any other op's own words may show one too, as an assertion's do. A name or a path is none.
_SHOWS_NAN = re.compile(r"(?<![\w/'])(nan|inf|infinity)(?![\w/']|\.\w)", re.IGNORECASE)


@contextlib.contextmanager
def refusals() -> Iterator[None]:
    """Turn TensorFlow's refusal of a graph or a feed into a `VisualizableError`.

    Only calls of TensorFlow belong inside, so that any other error is known to be our own.
    """
    try:
        yield
    except OpError:
        raise
    except Exception as error:
        raise VisualizableError(cause_of(error)) from error


def cause_of(error: Exception) -> str:
    """Return an error's cause in one line. An op's own words stand just before its name."""
    if isinstance(error, OpError):
        line = error.message.partition("[[")[0].strip().rpartition("\n")[2].strip()
    else:
        line = str(error).strip().partition("\n")[0][:400]
    return line or type(error).__name__


def is_about_nan(error: BaseException) -> bool:
    """Say whether an error is an op's, TensorFlow's or Keras's report of a NaN or an Inf."""
    if isinstance(error, OpError) and _SHOWS_NAN.search(cause_of(error)):
        return True
    return isinstance(error, (OpError, RuntimeError)) and bool(_REPORTS_NAN.search(str(error)))


def failed_nodes(error: tf.errors.OpError, fetches: Iterable[str]) -> list[str]:
    """List the nodes that an error names, with the one that failed first."""
    dead = _DEAD_FETCH.search(error.message)
    if dead:  # A session numbers its fetches in the order of their names.
        return [op_of(sorted(fetches)[int(dead.group(1))])]
    named = [node.name for node in error_text.nodes_in(error.message)]
    return [error.node_def.name, *named] if error.node_def else named


def last_words(log: str) -> str:
    """Return the line of a crashed process's log that best says why it crashed."""
    lines = log.splitlines()
    fatal = [line for line in lines if "Check failed" in line or line[:2] in ("F0", "F1")]
    said = (fatal or [line for line in lines if "Dumped" not in line][-1:] or [""])[0]
    return said.rpartition("] ")[2][:300]
