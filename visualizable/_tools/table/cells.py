"""The text of a row's cells, for the drawn table and for Markdown."""

from __future__ import annotations

import os
import re
from typing import List, NamedTuple

from visualizable._base.text import capped, in_bytes, printable
from visualizable._graph.analysis.structure.placement import Size, add_sizes, total_parameters
from visualizable._graph.analysis.variable_kinds import CARRIED, OPTIMIZER, PARAM, RNG
from visualizable._tensorflow.protos.structures import Structure

from .folding import Fold, Shown
from .rows import UNKNOWN_WEIGHTS, Row


class Line(NamedTuple):
    """A line of a cell, which may be broken only between its pieces."""

    pieces: list[str]
    style: str = ""


Cell = List[Line]
_LONGEST_LABEL = 24
_MOST_SOURCES = 3
_DIRECTIONS = {"flops": "Forward", "vjp_flops": "Backward"}


def line(*pieces: str, style: str = "") -> Line:
    """Make a line, with any control characters in its pieces spelled out."""
    return Line([printable(piece).replace("\t", " ") for piece in pieces], style)


def size(total: Size) -> str:
    """Spell a number of elements with their bytes, as in `1,024 (4.1 KB)`."""
    return f"{total.count:,} ({in_bytes(total.bytes)})"


def flop_fields(root: Row) -> list[str]:
    """List the names of the FLOP counts that were asked for."""
    return [field for field in _DIRECTIONS if getattr(root, f"{field}_at_least") is not None]


def flops(row: Row, field: str, is_labelled: bool = False) -> Cell:
    """Make the cell for one of a row's FLOP counts. A lower bound is marked as one."""
    at_least = getattr(row, f"{field}_at_least") or 0
    text = f"{at_least:,}"
    for unit, scale in (("M", 1e6), ("G", 1e9), ("T", 1e12), ("P", 1e15)):
        if at_least >= scale:
            text = f"{at_least / scale:.2f} {unit}"
    if getattr(row, field) is None:
        text = f"≥ {text}" if at_least else "unknown"
    return [line(f"{field} ", text) if is_labelled else line(text)]


def path(shown: Shown) -> Cell:
    """Make the cell for a row's path, with the range and count of the repeats it stands for.

    A group that repeats has its count once, above its first row.
    """
    *around, name = re.findall(r"[^/]*/|[^/]+", shown.path) or [""]
    if not shown.folds:
        return [line(*around, name, style="bold")]
    groups = [fold for fold in shown.folds if len(fold.members) > 1 and fold.members[0] is shown]
    counts = [_count(fold) for fold in shown.folds if len(fold.members) == 1]
    *run, end = [name, f"… {shown.last}", *counts]
    run = [*(f"{piece} " for piece in run), end]
    is_short = sum(map(len, run)) <= _LONGEST_LABEL
    own = line(*around, *(["".join(run)] if is_short else run), style="bold")
    return [*map(_group, groups), own]


def _group(fold: Fold) -> Line:
    first, *between, last = (member.label for member in fold.members)
    names = [first, *(["…"] if len(between) > 1 else between)]
    return line("(", *(f"{name}, " for name in names), f"{last}) ", _count(fold))


def _count(fold: Fold) -> str:
    return f"×{fold.times}" + ("" if fold.is_chain else " side by side")


def source(shown: Shown) -> Cell:
    """Make the cell for the files and lines that a row and its repeats came from."""
    if not any(shown.sources):
        return []
    places = [os.path.basename(place or "unknown") for place in dict.fromkeys(shown.sources)]
    most = _MOST_SOURCES if len(places) <= _MOST_SOURCES else _MOST_SOURCES - 1
    return [line(place, style="dim") for place in capped(places, most)]


def tensors(structure: Structure, indent: str = "") -> Cell:
    """Make the cell for nested tensors, laid out as YAML would be."""
    if structure is None:
        return []
    if isinstance(structure, str):
        return [line(indent + structure)]
    cell = []
    for key, inner in structure.items() if isinstance(structure, dict) else enumerate(structure):
        label = indent + (f"{key}: " if isinstance(structure, dict) else "- ")
        if not isinstance(inner, str):
            cell += [line(label.rstrip()), *tensors(inner, indent + "  ")]
        elif isinstance(structure, dict):
            cell.append(line(label, inner))
        else:
            cell.append(line((indent if indent.endswith("→ ") else label) + inner))
    return cell


def state(row: Row, kind: str, is_labelled: bool = False) -> Cell:
    """Make the cell for a row's variables of one kind, and their total size."""
    cell = [line(f"{entry.name}: ", entry.shape) for entry in row.variables if entry.kind == kind]
    if kind in row.state:
        label = [f"{kind} "] if is_labelled else []
        cell.append(line(*label, size(row.state[kind]), style="bold"))
    return cell


def closing(whole: Shown) -> Cell:
    """Make the lines below the table, which total the parameters and the FLOPs."""
    root = whole.row
    weights = total_parameters(root.state.items())
    trainable = root.state.get(PARAM, Size(0, 0))
    others = Size(weights.count - trainable.count, weights.bytes - trainable.bytes)
    total = size(weights)
    if UNKNOWN_WEIGHTS in root.unknown:
        total = f"unknown, at least {total}" if weights.count else "unknown"
    lines = [line(f"Total Parameters: {total}", style="bold")]
    if weights.count and UNKNOWN_WEIGHTS not in root.unknown:
        lines += [line(f"Trainable: {size(trainable)}"), line(f"Non-trainable: {size(others)}")]
    if OPTIMIZER in root.state or RNG in root.state:
        everything = size(add_sizes(held for kind, held in root.state.items() if kind != CARRIED))
        lines.append(line(f"With optimizer and RNG state: {everything}"))
    for field in flop_fields(root):
        exact, at_least = getattr(root, field), getattr(root, f"{field}_at_least")
        certain = f"unknown, at least {at_least:,}" if at_least else "unknown"
        count = certain if exact is None else f"{exact:,}"
        if field == "flops" and whole.phases:
            parts = ", ".join(f"{phase} {share:,}" for phase, share in whole.phases.items())
            lines.append(line(f"Total FLOPs: {count} ({parts})"))
        else:
            lines.append(line(f"{_DIRECTIONS[field]} FLOPs: {count}"))
    return lines
