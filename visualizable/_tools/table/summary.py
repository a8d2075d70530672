"""`summarize` and `tabulate`: a model's table as data and as text."""

from __future__ import annotations

from typing import TYPE_CHECKING, Callable, Mapping, Sequence

from visualizable._base.errors import ArgumentError
from visualizable._base.pickling import pickled_as
from visualizable._graph.analysis.analysis import analysis_of
from visualizable._graph.view.targets import method_of, takes_callables, view_or_weights

from . import folding, table_formats
from .notes import notes_for
from .rows import Row, flops_by_phase, make_rows

if TYPE_CHECKING:
    from .table import Drawing


@pickled_as("Summary")
class Summary:
    """A model's calls, scopes and modules, as `summarize` returns them. It prints as a table.

    Attributes:
        rows: The whole model first, and each row before those inside it. None is folded.
    """

    _runs: Sequence[folding.RepeatedRows] = ()
    _types: Mapping[str, str] = {}  # the types as the text shows them, by path.
    _title: str | None = None
    _phases: Mapping[str, int] = {}

    def __init__(self, rows: Sequence[Row], notes: Sequence[str]) -> None:
        self.rows = list(rows)
        self._notes = list(notes)

    def __repr__(self) -> str:
        return text_of(self)

    def _repr_html_(self) -> str:
        return text_of(self)._repr_html_()

    def to_json(self) -> str:
        """Return the rows and notes, as `visualizable table --format json` prints them."""
        return table_formats.as_json(self.rows, self._notes)

    def to_csv(self) -> str:
        """Return the rows, as `visualizable table --format csv` prints them."""
        return table_formats.as_csv(self.rows)

    def to_markdown(self, fold: bool = True) -> str:
        """Return the table, as `visualizable table --format markdown` prints it.

        Args:
            fold: Whether identical repeats share one row.
        """
        return table_formats.as_markdown(*self._listing(fold))

    def _listing(self, fold: bool) -> tuple[list[folding.Shown], list[str]]:
        """Return the rows as a table lists them, and the notes that go below it."""
        shown = folding.fold(self.rows, self._runs if fold else ())
        for listed in shown:
            listed.type = self._types.get(listed.row.path, listed.type)
        shown[0].phases = self._phases
        prefix = folding.drop_prefix(shown[1:])
        notes = [f"Paths inside {prefix} leave that prefix out."] if prefix else []
        sizes = [len(made.members) for listed in shown for made in listed.folds]
        if sizes:
            notes += ["A row marked × stands for that many alike, and gives the figures of one."]
        if any(size > 1 for size in sizes):
            notes += ["Rows that are named in brackets repeat together, as a group."]
        return shown, notes + self._notes


def text_of(summary: Summary, fold: bool = True, *options: Mapping[str, object] | None) -> Drawing:
    """Draw a summary's table. Any `options` go to rich's table, columns and console."""
    from . import table  # Importing rich is slow, and the rows do not need it.

    return table.draw(summary._title, *summary._listing(fold), *options)


@takes_callables
def summarize(
    target: object,
    *args: object,
    depth: int | None = None,
    method: str = "__call__",
    row_filter: Callable[[Row], bool] | None = None,
    compute_flops: bool = False,
    compute_vjp_flops: bool = False,
    **kwargs: object,
) -> Summary:
    """Return the rows of a model's table, as data.

    >>> import tensorflow.compat.v1 as tf
    >>> import visualizable as vz
    >>> def dense(x):
    ...     return tf.matmul(x, tf.get_variable("kernel", [32, 10]))
    >>> summary = vz.summarize(dense, tf.TensorSpec([1, 32]), compute_flops=True)
    >>> model = summary.rows[0]
    >>> model.outputs, model.params, model.flops
    ('float32[1,10]', 320, 640)

    Args:
        target: Anything that `view` takes, or a Keras file of which only the weights can be read.
        args: For a callable, example arguments: tensors, arrays or `TensorSpec`s.
        depth: How many levels of rows to keep below the first. By default, all.
        method: The method of a module to call.
        row_filter: Given each row but the first, says whether to keep it. Totals do not change.
        compute_flops: Count the floating-point operations that the outputs need.
        compute_vjp_flops: Count those of the backward pass, to the parameters and the inputs.
        kwargs: Example arguments by keyword, or `inputs`, `signature` and `tags` as for `view`.

    Returns:
        The summary, which prints as a table and also gives JSON, CSV and Markdown.

    Raises:
        ArgumentError: If `depth` is negative, or the target is of no kind that `view` takes.
        VisualizableError: If the target cannot be read.
    """
    if depth is not None and (not isinstance(depth, int) or depth < 0):
        raise ArgumentError(f"depth must be None or a whole number from 0 up, not {depth!r}.")
    if row_filter is not None and not callable(row_filter):
        raise ArgumentError(f"row_filter must be None or a function, not {row_filter!r}.")
    analysis = analysis_of(view_or_weights(method_of(target, method), *args, **kwargs))
    if analysis.contents.has_only_weights:
        compute_flops = compute_vjp_flops = False
    first, *rest = make_rows(analysis, depth, compute_flops, compute_vjp_flops)
    notes = notes_for(analysis, first, compute_flops, compute_vjp_flops)
    summary = Summary([first, *filter(row_filter, rest)], notes)
    summary._runs = folding.repeated_rows(analysis)
    summary._types, summary._title = analysis.shown_types, analysis.title
    summary._phases = flops_by_phase(analysis) if compute_flops else {}
    return summary


@takes_callables
def tabulate(
    target: object,
    *args: object,
    depth: int | None = None,
    method: str = "__call__",
    row_filter: Callable[[Row], bool] | None = None,
    compute_flops: bool = False,
    compute_vjp_flops: bool = False,
    fold: bool = True,
    table_kwargs: Mapping[str, object] | None = None,
    column_kwargs: Mapping[str, object] | None = None,
    console_kwargs: Mapping[str, object] | None = None,
    **kwargs: object,
) -> str:
    """Return a model's table, ready to print.

    >>> import tensorflow.compat.v1 as tf
    >>> import visualizable as vz
    >>> def dense(x):
    ...     return tf.matmul(x, tf.get_variable("kernel", [32, 10]))
    >>> print(vz.tabulate(dense, tf.TensorSpec([1, 32])).strip())
    dense Summary
    ...
    Total Parameters: 320 (1.3 KB)
    Trainable: 320 (1.3 KB)
    Non-trainable: 0 (0 B)

    Args:
        target: Anything that `view` takes, or a Keras file of which only the weights can be read.
        args: For a callable, example arguments: tensors, arrays or `TensorSpec`s.
        depth: How many levels of rows to keep below the first. By default, all.
        method: The method of a module to call.
        row_filter: Given each row but the first, says whether to keep it. Totals do not change.
        compute_flops: Count the floating-point operations that the outputs need.
        compute_vjp_flops: Count those of the backward pass, to the parameters and the inputs.
        fold: Whether identical repeats share one row.
        table_kwargs: For `rich.table.Table`.
        column_kwargs: For each `Table.add_column`.
        console_kwargs: For `rich.console.Console`, such as `{"width": 160}`.
        kwargs: Example arguments by keyword, or `inputs`, `signature` and `tags` as for `view`.

    Returns:
        The table, with its totals and notes below it. A notebook shows it as it is.

    Raises:
        ArgumentError: If `depth` is negative, or the target is of no kind that `view` takes.
        VisualizableError: If the target cannot be read.
    """
    summary = summarize(
        view_or_weights(method_of(target, method), *args, **kwargs),
        depth=depth,
        row_filter=row_filter,
        compute_flops=compute_flops,
        compute_vjp_flops=compute_vjp_flops,
    )
    return text_of(summary, fold, table_kwargs, column_kwargs, console_kwargs)
