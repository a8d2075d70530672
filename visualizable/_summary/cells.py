"""The text of a row's cells. A line is a list of pieces, and may be broken only between them."""

from __future__ import annotations

import os
import re
from typing import Any, List, NamedTuple

from .._analysis.placement import Size, add_sizes
from .._analysis.variable_kinds import OPTIMIZER, RNG
from .._terminal import printable
from .folding import Shown
from .rows import Row


class Line(NamedTuple):
    pieces: list[str]
    style: str = ""


Cell = List[Line]
_LONGEST_LABEL = 24


def line(*pieces: str, style: str = "") -> Line:
    return Line([printable(piece).replace("\t", " ") for piece in pieces], style)


def size(of: Size) -> str:
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("KB", 1e3)):
        if of.bytes >= scale:
            return f"{of.count:,} ({of.bytes / scale:.1f} {unit})"
    return f"{of.count:,} ({of.bytes} B)"


def flops(exact: int | None, at_least: int | None) -> str:
    if exact is None and not at_least:
        return "unknown"
    text = f"{at_least:,}"
    for unit, scale in (("M", 1e6), ("G", 1e9), ("T", 1e12), ("P", 1e15)):
        if (at_least or 0) >= scale:
            text = f"{(at_least or 0) / scale:.2f} {unit}"
    return text if exact is not None else f"≥ {text}"


def path(shown: Shown) -> Cell:
    *around, name = re.findall(r"[^/]*/|[^/]+", shown.path) or [""]
    if shown.times == 1:
        return [line(*around, name, style="bold")]
    run = [f"{name} ", f"… {shown.last} ", f"×{shown.times}"]
    is_short = sum(map(len, run)) <= _LONGEST_LABEL
    return [line(*around, *(["".join(run)] if is_short else run), style="bold")]


def source(row: Row) -> Cell:
    return [line(os.path.basename(row.source), style="dim")] if row.source else []


def tensors(structure: Any, indent: str = "") -> Cell:
    """As YAML would set it."""
    if structure is None:
        return []
    if isinstance(structure, str):
        return [line(indent + structure)]
    labels = [f"{key}: " for key in structure] if isinstance(structure, dict) else None
    cell = []
    for position, inner in enumerate(structure.values() if labels else structure):
        is_marked = indent.endswith("→ ") and isinstance(inner, str)
        label = indent + (labels[position] if labels else "" if is_marked else "- ")
        if isinstance(inner, str):
            cell.append(line(label, inner) if labels else line(label + inner))
        else:
            cell += [line(label.rstrip()), *tensors(inner, indent + "  ")]
    return cell


def state(row: Row, kind: str, is_labelled: bool = False) -> Cell:
    cell = [line(f"{one.name}: ", one.shape) for one in row.variables if one.kind == kind]
    if kind in row.state:
        label = [f"{kind} "] if is_labelled else []
        cell.append(line(*label, size(row.state[kind]), style="bold"))
    return cell


def closing(root: Row) -> Cell:
    weights = add_sizes(one for kind, one in root.state.items() if kind not in (OPTIMIZER, RNG))
    lines = [line(f"Total Parameters: {size(weights)}", style="bold")]
    if OPTIMIZER in root.state or RNG in root.state:
        everything = size(add_sizes(root.state.values()))
        lines.append(line(f"With optimizer and RNG state: {everything}"))
    for label, exact, at_least in (
        ("Forward", root.flops, root.flops_at_least),
        ("Backward", root.vjp_flops, root.vjp_flops_at_least),
    ):
        if at_least is not None:
            certain = f"unknown, at least {at_least:,}" if at_least else "unknown"
            lines.append(line(f"{label} FLOPs: {certain if exact is None else f'{exact:,}'}"))
    return lines
