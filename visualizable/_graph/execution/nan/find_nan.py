"""`find_nan`: one run of a private copy, in search of where a NaN or an Inf begins."""

from __future__ import annotations

from visualizable._base.errors import VisualizableError
from visualizable._graph.analysis.analysis import analysis_of
from visualizable._graph.execution.copy.given import Feeds, by_user
from visualizable._graph.execution.copy.start import CannotRun
from visualizable._graph.view.targets import takes_callables, view
from visualizable._tensorflow.types import Session

from . import nan_search
from .bad_value import BadValue


@takes_callables
def find_nan(
    target: object,
    *args: object,
    session: Session | None = None,
    feed_dict: Feeds | None = None,
    **kwargs: object,
) -> BadValue | None:
    """Return where a NaN or an Inf begins, or None if the results and the variables have none.

    The target runs on a private copy of its graph, so no variable, pipeline or file changes.
    The op to blame starts the unbroken chain of bad values that reaches a result or a variable.

    >>> import tensorflow.compat.v1 as tf
    >>> import visualizable as vz
    >>> with tf.Graph().as_default():
    ...     x = tf.placeholder(tf.float32, [2])
    ...     loss = tf.reduce_sum(tf.sqrt(x, name="root"))
    >>> found = vz.find_nan(loss, feed_dict={x: [4.0, -1.0]})
    >>> found.name, found.kind, found.index
    ('root', 'NaN', (1,))

    Args:
        target: Anything that `view` takes, such as a loss, a training op or a function.
        args: For a callable, its arguments as arrays or tensors.
        session: The session whose variables to start from. Its hooks are not run.
        feed_dict: What to feed, as for `Session.run`.
        kwargs: Arguments by keyword, or `inputs`, `signature` and `tags` as for `view`.

    Returns:
        The op to blame, with its statement and its inputs, or None if all is finite.

    Raises:
        ArgumentError: An argument is of the wrong kind, or a feed has the wrong shape.
        VisualizableError: The target needs something that was not given, or that must not run.
    """
    analysis = analysis_of(view(target, *args, **kwargs))
    given, results = by_user(analysis, session, feed_dict), nan_search.ports_to_search(analysis)
    try:
        return nan_search.search_results(analysis, results, given)
    except CannotRun as error:
        raise VisualizableError(f"cannot look for a NaN: {error}") from None
