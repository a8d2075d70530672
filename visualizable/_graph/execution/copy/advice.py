"""Words for what a run lacks, in which only a caller who has a session is asked for one."""

from __future__ import annotations

from visualizable._graph.view.contents import Contents
from visualizable._tensorflow.live import live_values


def takes_session(contents: Contents) -> bool:
    """Say whether a session holds a view's state. None does for a file, or for eager code."""
    graph = contents.live_graph
    if graph is None or contents.path is not None:
        return False
    if not graph.building_function:
        return contents.traced is None
    return any(
        live_values.op_of(outside) is not None for outside, _ in getattr(graph, "captures", ())
    )


def missing_state(contents: Contents) -> str:
    """Return the rest of a sentence about a variable, table or iterator that has no value."""
    if takes_session(contents):
        return "is state that was not given; pass the session"
    return "is state that " + ("the file does not hold" if contents.path else "cannot be copied")


def missing_initializer(contents: Contents) -> str:
    """Return the rest of a sentence about a variable that nothing can give a first value."""
    return "has no initializer" + ("; pass a session" if takes_session(contents) else "")


def fresh_variables(contents: Contents) -> str:
    """Return the note that the variables were initialised anew, with the cause."""
    if contents.weights is not None:
        return "Variables that the checkpoint lacks hold fresh initial values."
    cause = ", since the file holds no weights" if contents.path else ""
    cause = ", since no session gave theirs" if takes_session(contents) else cause
    return f"The variables hold fresh initial values{cause}."
