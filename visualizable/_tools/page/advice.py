"""What a page says of what it lacks. The reader of a stored graph has no call to pass things to."""

from __future__ import annotations

from visualizable._graph.view.contents import Contents

_NO_VALUES = "There are no values: give `explore` example arrays, or a session and a feed_dict."
_NO_STORED_VALUES = (
    "There are no values, since a stored graph is not run. For a log with those of a training "
    "step, run your script as in: visualizable run --steps 2 train.py"
)
_FOR_LINES = "For a log with lines, run your script as in: visualizable run train.py"


def why_no_values(contents: Contents) -> str:
    """Say how to get values."""
    return _NO_VALUES if contents.path is None else _NO_STORED_VALUES


def why_no_source(contents: Contents) -> str:
    """Say why there are no source lines, if there are none, and how to get them."""
    more = [_FOR_LINES] if contents.is_saved_without_source else []
    return " ".join([*contents.source_notes, *more])


def why_no_dropout(contents: Contents) -> str:
    """Say why a Dropout layer made no op."""
    how = ", which is shown unless `training=True` is given" if contents.path is None else ""
    return f"Dropout makes none at inference{how}."


def how_to_leave_out_values(contents: Contents) -> str:
    """Say how to share a page or a log without the values that a watch saw."""
    if contents.path is None:
        return "leave them out with --no-source or source=False before you share this."
    return (
        "before you share this page or its log, leave them out with --no-source, "
        "which `visualizable explore` and `visualizable run` take."
    )
