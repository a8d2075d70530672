"""A `View` is the renamed graph, and the way back from any of its ops to the source."""

from __future__ import annotations

import os
from typing import Any

from visualizable._base.errors import VisualizableError
from visualizable._graph.view.log import storage
from visualizable._graph.view.sharing import sharing
from visualizable._tensorflow.formats import error_text

from .contents import Contents, bare_name
from .facts import Origin
from .op_index import KINDS
from .search import Searched, search


class View:
    """A view is a copy of a graph under readable names. `view` makes one, and changes no graph."""

    def __init__(self, contents: Contents) -> None:
        #: This GraphDef has the same nodes in the same order, renamed. It imports and runs.
        self.graph_def = contents.graph_def
        self._contents, self._facts = contents, contents.facts

    def __repr__(self) -> str:
        lines = "" if self._facts.frames else ", without source lines"
        return f"<View of {len(self._facts.nodes):,} ops{lines}>"

    def name_of(self, op_or_tensor_or_variable: Any) -> str:
        """Return the `.name` that an op, tensor or variable of the live graph has in the view."""
        return self._contents.name_of(op_or_tensor_or_variable)

    def where(self, op_or_tensor_or_name: Any) -> Origin:
        """Return the statement that made an op, or for a gradient op the forward statement.

        A name may be the view's, the live graph's or the undecorated one, in that order, or else
        the end of just one op's name. The text of an error stands for the op that failed.
        """
        thing, contents = op_or_tensor_or_name, self._contents
        if isinstance(thing, str) and error_text.nodes_in(thing):
            answer = search([Searched(contents)], thing, KINDS, contents.path)
            if answer.missing is None:
                return contents.origin(answer.candidates[0].found)
        elif isinstance(thing, str) and not contents.matches(bare_name(thing), KINDS):
            ends = contents.index.ending_in(bare_name(thing))
            if len(ends) > 1:
                some = ", ".join(found.path() for found in ends[:3])
                raise VisualizableError(f"{thing!r} may be any of {len(ends)} ops, such as {some}")
            if ends:
                return contents.origin(ends[0])
        found = contents.find_name(thing)[0] if isinstance(thing, str) else contents.find_op(thing)
        return contents.origin(found)

    def write(self, logdir: str | os.PathLike[str], source: bool | str = True) -> None:
        """Store the view for TensorBoard. `view(logdir)` reads it back.

        Args:
            logdir: The folder. It is made if need be, and event files in it are left alone.
            source: By default, comments and the strings that make no op are left out, as they may
                be secrets. "full" stores everything, and False no code and no data.
        """
        storage.write(self.graph_def, self._facts, os.fspath(logdir), sharing.checked(source))


def contents_of(view: View) -> Contents:
    """Return the contents of a view, for the layers above this one."""
    return view._contents
