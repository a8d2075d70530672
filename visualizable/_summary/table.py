"""Draws the table with rich, in the widest layout that fits."""

from __future__ import annotations

import html
import os
import sys
from typing import Any, Callable, Mapping, NamedTuple, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from .._analysis.variable_kinds import KINDS
from . import cells
from .cells import Cell, Line, line
from .folding import Shown
from .rows import Row

_ASCII = str.maketrans({"…": "~", "×": "x", "→": ">", "≥": ">"})  # of the same widths


class Column(NamedTuple):
    header: Cell
    cells: list[Cell]
    footer: Cell


class Drawing(str):
    """A string that a notebook shows as it is, rather than with its line ends escaped."""

    def _repr_html_(self) -> str:
        text = html.escape(Text.from_ansi(self).plain)
        return f'<pre style="white-space:pre;overflow-x:auto;line-height:1.15">{text}</pre>'

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def draw(
    shown: Sequence[Shown],
    notes: Sequence[str],
    table_kwargs: Mapping[str, Any],
    column_kwargs: Mapping[str, Any],
    console_kwargs: Mapping[str, Any],
) -> Drawing:
    console = _console(console_kwargs)
    spelled: Callable[[str], str] = str
    if not console.encoding.startswith("utf"):
        spelled = lambda text: text.translate(_ASCII)  # noqa: E731
    root = shown[0].row
    columns, widths = _layout(shown, console.width)
    title = Text(line(f"{root.type} Summary").pieces[0], style="table.title")
    options: dict[str, Any] = {"title": title, "show_lines": True, "show_footer": True}
    table = Table(**{**options, "footer_style": "", **table_kwargs})

    def text(cell: Cell, width: int) -> Text:
        parts = (Text(spelled(part), one.style) for one in cell for part in _broken(one, width))
        return Text("\n").join(parts)

    for column, width in zip(columns, widths):
        header, footer = text(column.header, width), text(column.footer, width)
        table.add_column(**{"header": header, "footer": footer, "no_wrap": True, **column_kwargs})
    for row in zip(*(column.cells for column in columns)):
        table.add_row(*map(text, row, widths))
    # Wider than asked for, if need be: rich would cut a shape.
    needed = console.measure(table, options=console.options.update(width=10**6)).maximum
    console.width = max(console.width, needed)
    with console.capture() as capture:
        console.print(table)
        for closing in (*cells.closing(root), *(line(note, style="dim") for note in notes)):
            console.print(Text(spelled("".join(closing.pieces)), closing.style))
    return Drawing("\n".join(one.rstrip() for one in capture.get().splitlines()) + "\n")


def _console(options: Mapping[str, Any]) -> Console:
    own: dict[str, Any] = {"force_jupyter": False, "emoji": False, "highlight": False}
    if "ipykernel" in sys.modules and "COLUMNS" not in os.environ:
        own["width"] = 120  # a notebook has no terminal to ask
    if os.environ.get("NO_COLOR"):
        own["color_system"] = None  # rich would still send bold and dim
    return Console(**{**own, **options})


def _layout(shown: Sequence[Shown], width: int) -> tuple[list[Column], list[int]]:
    """A column for each fact if there is room. Else related facts share one, and lines break."""
    names, tensors, state, flops = _columns(shown, is_compact=False)
    wide = [*names[:2], *tensors, *state, *flops, *names[2:]]
    widths = [_width(column, sum) for column in wide]
    if sum(widths) + 3 * len(wide) + 1 <= width:
        return wide, widths
    names, tensors, state, flops = _columns(shown, is_compact=True)
    groupings = (
        [names, tensors, state, flops],
        [names, tensors + flops, state],
        [names + flops, tensors + state],
        [names + tensors + state + flops],
    )
    layouts = [_squeezed([_stacked(one) for one in groups if one], width) for groups in groupings]
    fitting = [one for one in layouts if sum(one[1]) + 3 * len(one[1]) + 1 <= width]
    return min(fitting or layouts[-1:], key=lambda one: _height(*one))


def _squeezed(columns: list[Column], width: int) -> tuple[list[Column], list[int]]:
    room = width - 3 * len(columns) - 1
    widths, least = ([_width(column, how) for column in columns] for how in (sum, max))
    least = list(map(min, least, widths))
    while sum(widths) > room and widths != least:
        slack = [now - minimum for now, minimum in zip(widths, least)]
        widths[slack.index(max(slack))] -= 1
    return columns, widths


def _height(columns: list[Column], widths: list[int]) -> int:
    """In lines, with one more for each break, since a broken line is harder to read."""
    total = 0
    for row in zip(*(column.cells for column in columns)):
        heights = [sum(len(_broken(one, w)) for one in cell) for cell, w in zip(row, widths)]
        total += max(heights) + sum(heights) - sum(map(len, row))
    return total


def _columns(shown: Sequence[Shown], is_compact: bool) -> tuple[list[Column], ...]:
    root = shown[0].row

    def column(header: str, cell: Callable[[Row], Cell], footer: Sequence[Line] = ()) -> Column:
        return Column([line(header)], [cell(one.row) for one in shown], list(footer))

    paths = [cells.path(one) for one in shown]
    names = [
        Column([line("path")], paths, [line("Total", style="bold")]),
        column("type", lambda row: [line(row.type)]),
    ]
    if any(one.row.source for one in shown):
        names.append(column("source", cells.source))
    arrow = "→ " if is_compact else ""
    tensors = [
        column("inputs", lambda row: cells.tensors(row.inputs)),
        column(arrow + "outputs", lambda row: cells.tensors(row.outputs, arrow)),
    ]
    state = [
        column(
            kind,
            lambda row, kind=kind: cells.state(row, kind, is_compact),  # type: ignore[misc]
            cells.state(root, kind, is_compact)[-1:],
        )
        for kind in KINDS
        if kind in root.state
    ]
    flops = []
    for field in ("flops", "vjp_flops"):
        if getattr(root, field + "_at_least") is not None:

            def count(row: Row, field: str = field) -> Cell:
                text = cells.flops(getattr(row, field), getattr(row, field + "_at_least"))
                return [line(f"{field} ", text) if is_compact else line(text)]

            flops.append(column(field, count, count(root)))
    return names, tensors, state, flops


def _stacked(group: Sequence[Column]) -> Column:
    rows = zip(*(column.cells for column in group))
    return Column(
        [one for column in group for one in column.header],
        [[one for cell in row for one in cell] for row in rows],
        [one for column in group for one in column.footer],
    )


def _width(column: Column, combine: Callable[[Any], int]) -> int:
    """Of its longest line, with `sum`, or of its longest piece, with `max`."""
    lines = (one for cell in (column.header, column.footer, *column.cells) for one in cell)
    indent = 1 if combine is max else 0
    return max(combine([cell_len(piece) + indent for piece in one.pieces]) for one in lines)


def _broken(one: Line, width: int) -> list[str]:
    parts = [one.pieces[0]]
    for piece in one.pieces[1:]:
        if cell_len((parts[-1] + piece).rstrip()) <= width:
            parts[-1] += piece
        else:
            parts.append(" " + piece)
    return [part.rstrip() for part in parts]
