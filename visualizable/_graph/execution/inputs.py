"""Whether a caller gave anything to run a graph with. Asking this imports no TensorFlow."""

from __future__ import annotations

from visualizable._base.errors import ArgumentError
from visualizable._graph.analysis.analysis import Analysis


def has_inputs(analysis: Analysis, session: object, feed_dict: object) -> bool:
    """Say whether there is a session, a feed or an example argument to compute with."""
    if feed_dict is not None and not hasattr(feed_dict, "items"):
        raise ArgumentError(f"feed_dict maps tensors to values, and cannot be {feed_dict!r:.60}.")
    return session is not None or feed_dict is not None or analysis.contents.has_inputs
