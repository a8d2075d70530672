"""`View`: the renamed graph, and the way back from any of its ops to the source."""

from __future__ import annotations

import contextlib
import os

from visualizable._base.errors import VisualizableError
from visualizable._base.files import path_argument
from visualizable._graph.view.log import storage
from visualizable._graph.view.sharing import sharing
from visualizable._tensorflow.formats import error_text
from visualizable._tensorflow.installation import TensorFlowImportError, require_supported
from visualizable._tensorflow.types import GraphDef, Operation, Tensor, Variable

from .contents import Contents, bare_name
from .facts import Origin
from .op_index import KINDS
from .search import Searched, search


class View:
    """A copy of a graph under readable names. `view` makes one, and changes no graph.

    Attributes:
        graph_def: The graph's nodes in their order, renamed. It imports and runs.
    """

    def __init__(self, contents: Contents) -> None:
        self._contents, self._facts = contents, contents.facts

    @property
    def graph_def(self) -> GraphDef:
        """Return TensorFlow's GraphDef, or TensorBoard's where TensorFlow is not installed."""
        with contextlib.suppress(TensorFlowImportError):
            self._contents.use_tensorflow()
        return self._contents.graph_def

    def __repr__(self) -> str:
        lines = "" if self._facts.frames else ", without source lines"
        return f"<View of {len(self._facts.nodes):,} ops{lines}>"

    def name_of(self, op_or_tensor_or_variable: Operation | Tensor | Variable) -> str:
        """Return the `.name` that an op, tensor or variable of the live graph has in the view.

        >>> import tensorflow.compat.v1 as tf
        >>> from visualizable import view
        >>> with tf.Graph().as_default():
        ...     total = tf.add(1.0, 2.0, name="total")
        >>> view(total).name_of(total)
        'total:0'

        Args:
            op_or_tensor_or_variable: It is of the graph that was viewed.

        Returns:
            The name, with the output's number for a tensor or a variable.

        Raises:
            ArgumentError: It is none of the three.
            VisualizableError: It is of another graph, or was made after the view.
        """
        return self._contents.name_of(op_or_tensor_or_variable)

    def where(self, op_or_tensor_or_name: Operation | Tensor | Variable | str) -> Origin:
        """Return the statement that made an op, or for a gradient op the forward statement.

        >>> import tensorflow.compat.v1 as tf
        >>> from visualizable import record, view
        >>> def energy(x):
        ...     squares = tf.square(x)
        ...     return squares
        >>> with record(), tf.Graph().as_default() as graph:
        ...     _ = energy(tf.ones([2]))
        >>> origin = view(graph).where("Square")
        >>> origin.function, origin.line, origin.variable
        ('energy', 2, 'squares')

        Args:
            op_or_tensor_or_name: A name may be the view's, the live graph's or the undecorated
                one, in that order, or else the end of just one op's name. The text of an error
                stands for the op that failed.

        Returns:
            The statement, with the calls that led to it.

        Raises:
            ArgumentError: It is no op, tensor, variable or text.
            VisualizableError: No op has the name, several end in it, or the op has no source line.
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

        >>> import tensorflow.compat.v1 as tf
        >>> from visualizable import view
        >>> with tf.Graph().as_default():
        ...     total = tf.add(1.0, 2.0, name="total")
        >>> view(total).write("logs")
        >>> view("logs")
        <View of 3 ops...>

        Args:
            logdir: The folder. It is made if need be, and event files in it are left alone.
            source: By default, comments and the strings that make no op are left out, as they may
                be secrets. "full" stores everything, and False no code and no data.

        Raises:
            ArgumentError: `logdir` is no path, or `source` is another text.
            VisualizableError: The folder cannot be written to.
        """
        logdir, source = path_argument("logdir", logdir), sharing.checked(source)
        require_supported("writing a log")
        # Only the analysis, which lies above this layer, knows which shapes a reader will ask for.
        from visualizable._graph.analysis import stored_shapes

        events = storage.write(self.graph_def, self._facts, logdir, source)
        stored_shapes.add_to_log(os.path.dirname(events), self._contents)


def contents_of(view: View) -> Contents:
    """Return the contents of a view, for the layers above this one."""
    return view._contents
