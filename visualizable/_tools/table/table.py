"""The table drawn with rich, in the widest layout that fits."""

from __future__ import annotations

import html
import os
from typing import (
    TYPE_CHECKING,
    Any,
    Callable,
    Iterable,
    Mapping,
    NamedTuple,
    Sequence,
    TypeVar,
)

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from visualizable._base.errors import ArgumentError
from visualizable._base.terminal import encodable, fits_stdout
from visualizable._graph.analysis.variable_kinds import KINDS
from visualizable._source.display.notebook_cells import is_in_kernel

from . import cells
from .cells import Cell, Line, line
from .folding import Shown
from .rows import Row

if TYPE_CHECKING:
    from IPython.lib.pretty import RepresentationPrinter

# Each stand-in is as wide as its character, so that the layout holds.
T = TypeVar("T")
_ASCII = str.maketrans({"…": "~", "×": "x", "→": ">", "≥": ">"})


class Column(NamedTuple):
    """A column's header, a cell for each row, and its footer."""

    header: Cell
    cells: list[Cell]
    footer: Cell


@fits_stdout
class Drawing(str):
    """A string that a notebook shows as it is, without escaping its line ends."""

    def __str__(self) -> str:
        return super().__str__()  # Stdout may have been redirected since it was drawn.

    def _repr_html_(self) -> str:
        text = html.escape(Text.from_ansi(self).plain)
        return f'<pre style="white-space:pre;overflow-x:auto;line-height:1.15">{text}</pre>'

    def _repr_pretty_(self, printer: RepresentationPrinter, cycle: bool) -> None:
        printer.text(str(self))


def draw(
    model: str | None,
    shown: Sequence[Shown],
    notes: Sequence[str],
    table_kwargs: Mapping[str, object] | None = None,
    column_kwargs: Mapping[str, object] | None = None,
    console_kwargs: Mapping[str, object] | None = None,
) -> Drawing:
    """Draw the rows as a table, with the totals and the notes below it."""
    console = _passed("console_kwargs", Console, _console_options(), console_kwargs)
    spelling = {} if console.encoding.startswith("utf") else _ASCII
    columns, widths = _layout(shown, console.width)

    def spelled(words: str, style: str) -> Text:
        return Text(encodable(words.translate(spelling), console), style)

    title = spelled(line(f"{model or shown[0].type} Summary").pieces[0], "table.title")
    options: dict[str, Any] = {"title": title, "show_lines": True, "show_footer": True}
    table = _passed("table_kwargs", Table, {**options, "footer_style": ""}, table_kwargs)

    def text(cell: Cell, width: int) -> Text:
        return Text("\n").join(spelled(part, style) for part, style in _broken(cell, width))

    for column, width in zip(columns, widths):
        header, footer = text(column.header, width), text(column.footer, width)
        options = {"header": header, "footer": footer, "no_wrap": True}
        _passed("column_kwargs", table.add_column, options, column_kwargs)
    for row in zip(*(column.cells for column in columns)):
        table.add_row(*map(text, row, widths))
    # The table may be wider than was asked for, because rich would otherwise cut a shape.
    needed = console.measure(table, options=console.options.update(width=10**6)).maximum
    console.width = max(console.width, needed)
    with console.capture() as capture:
        console.print(table)
        for closing in (*cells.closing(shown[0]), *(line(note, style="dim") for note in notes)):
            console.print(spelled("".join(closing.pieces), closing.style))
    return Drawing("\n".join(drawn.rstrip() for drawn in capture.get().splitlines()) + "\n")


def _passed(
    name: str, make: Callable[..., T], own: Mapping[str, object], given: Mapping[str, object] | None
) -> T:
    """Call rich with the user's options on top of ours."""
    try:
        return make(**{**own, **(given or {})})
    except TypeError as error:
        raise ArgumentError(f"{name} must hold options that rich takes: {error}") from None


def _console_options() -> dict[str, object]:
    own: dict[str, object] = {"force_jupyter": False, "emoji": False, "highlight": False}
    if is_in_kernel() and "COLUMNS" not in os.environ:
        own["width"] = 120  # A notebook has no terminal to ask.
    if os.environ.get("NO_COLOR"):
        own["color_system"] = None  # Otherwise rich would still send bold and dim.
    return own


def _layout(shown: Sequence[Shown], width: int) -> tuple[list[Column], list[int]]:
    """Choose the columns and their widths.

    Each fact has a column of its own if there is room. Otherwise related facts share one, and lines
    break.
    """
    names, tensors, state, flops = _columns(shown, is_compact=False)
    wide = [*names[:2], *tensors, *state, *flops, *names[2:]]
    widths = [_width(column, sum) for column in wide]
    if _fits(widths, width):
        return wide, widths
    names, tensors, state, flops = _columns(shown, is_compact=True)
    groupings = (
        [names, tensors, state, flops],
        [names, tensors + flops, state],
        [names + flops, tensors + state],
        [names + tensors + state + flops],
    )
    layouts = [_squeezed([*map(_stacked, filter(None, groups))], width) for groups in groupings]
    fitting = [(columns, widths) for columns, widths in layouts if _fits(widths, width)]
    return min(fitting or layouts[-1:], key=lambda layout: _height(*layout))


def _fits(widths: list[int], width: int) -> bool:
    """Say whether columns fit in a console, with the borders and padding between them."""
    return sum(widths) + 3 * len(widths) + 1 <= width


def _squeezed(columns: list[Column], width: int) -> tuple[list[Column], list[int]]:
    """Narrow the columns with the most slack until they fit, or none can be narrower."""
    widths, least = ([_width(column, how) for column in columns] for how in (sum, max))
    least = list(map(min, least, widths))
    while not _fits(widths, width) and widths != least:
        slack = [now - minimum for now, minimum in zip(widths, least)]
        widths[slack.index(max(slack))] -= 1
    return columns, widths


def _height(columns: list[Column], widths: list[int]) -> int:
    """Count a layout's lines, and one more for each break, since a broken line reads badly."""
    total = 0
    for row in zip(*(column.cells for column in columns)):
        heights = [len(_broken(cell, width)) for cell, width in zip(row, widths)]
        total += max(heights) + sum(heights) - sum(map(len, row))
    return total


def _columns(shown: Sequence[Shown], is_compact: bool) -> tuple[list[Column], ...]:
    """Make the columns, in four groups: names, tensors, state and FLOPs."""
    root = shown[0].row

    def column(header: str, cell: Callable[[Shown], Cell], *footer: Line) -> Column:
        return Column([line(header)], list(map(cell, shown)), list(footer))

    def figures(name: str, cell: Callable[[Row, str, bool], Cell]) -> Column:
        total = cell(root, name, is_compact)[-1]
        return column(name, lambda listed: cell(listed.row, name, is_compact), total)

    names = [column("path", cells.path, line("Total", style="bold"))]
    names.append(column("type", lambda listed: [line(listed.type)]))
    if any(map(cells.source, shown)):
        names.append(column("source", cells.source))
    arrow = "→ " if is_compact else ""
    tensors = [
        column("inputs", lambda listed: cells.tensors(listed.row.inputs)),
        column(arrow + "outputs", lambda listed: cells.tensors(listed.row.outputs, arrow)),
    ]
    state = [figures(kind, cells.state) for kind in KINDS if kind in root.state]
    flops = [figures(field, cells.flops) for field in cells.flop_fields(root)]
    return names, tensors, state, flops


def _stacked(group: Sequence[Column]) -> Column:
    """Join several columns into one, with their cells above each other."""
    headers, bodies, footers = zip(*group)
    return Column(sum(headers, []), [sum(row, []) for row in zip(*bodies)], sum(footers, []))


def _width(column: Column, combine: Callable[[Iterable[int]], int]) -> int:
    """Measure a column's longest line, given `sum`, or its longest piece, given `max`."""
    lines = (whole for cell in (column.header, column.footer, *column.cells) for whole in cell)
    indent = 1 if combine is max else 0
    return max(combine([cell_len(piece) + indent for piece in whole.pieces]) for whole in lines)


def _broken(cell: Cell, width: int) -> list[tuple[str, str]]:
    """Break a cell's lines to fit a width, and return the text and style of each new line."""
    broken = []
    for pieces, style in cell:
        parts = [pieces[0]]
        for piece in pieces[1:]:
            if cell_len((parts[-1] + piece).rstrip()) <= width:
                parts[-1] += piece
            else:
                parts.append(" " + piece)
        broken += [(part.rstrip(), style) for part in parts]
    return broken
