"""A preview shows an array in little space: statistics, a corner of it, and a heat map."""

from __future__ import annotations

import base64
from typing import Any, NamedTuple

import numpy as np

from .._tensorflow import attributes, structures

_NOT_FINITE = 255
_WHOLE = 64  # An array of up to this many elements is shown in full.


class Budget(NamedTuple):
    """A budget says how much of each array a preview may show."""

    rows: int
    columns: int
    heat: int  # The heat map has this many cells along each side.


def budget_for(tensors: int) -> Budget:
    """Return a budget that keeps a page with this many tensors small."""
    if tensors <= 500:
        return Budget(8, 8, 64)
    return Budget(4, 6, 32) if tensors <= 2500 else Budget(2, 4, 12)


def preview(array: Any, dtype: str, budget: Budget) -> dict[str, Any]:
    """Return the preview of an array, as the page reads it."""
    array = np.asarray(array)
    plane, where = _plane(array)
    if 0 < array.size <= min(_WHOLE, budget.rows * budget.columns):
        corner = array.reshape(-1, array.shape[-1] if array.ndim else 1)
    else:
        corner = plane[: budget.rows, : budget.columns * (budget.rows if len(plane) == 1 else 1)]
    found = {
        "shape": structures.spell(dtype, array.shape),
        "size": array.size,
        "slice": where,
        "numbers": [[attributes.text(value) for value in row] for row in corner],
        "statistics": {},
    }
    if array.size and dtype != "string" and array.dtype.names is None:
        found["statistics"] = _statistics(_real(array))
        if plane.size > 1:
            found["heat"] = _heat(_real(plane), budget.heat)
    return found


def invalid_kinds(outputs: list[dict[str, Any] | None]) -> set[str]:
    """Return which of "NaN" and "Inf" occur in the previews of an op's outputs."""
    return {"NaN", "Inf"} & {name for shown in outputs if shown for name in shown["statistics"]}


def _plane(array: Any) -> tuple[Any, str]:
    """Slice out an image's height and width, or else the last two axes longer than 1."""
    long = [axis for axis, size in enumerate(array.shape) if size != 1]
    is_image = array.ndim == 4 and array.shape[1] == array.shape[2] > 1
    kept = [1, 2] if is_image and array.shape[2] != array.shape[3] else long[-2:]
    if not array.size:
        return array.reshape(0, 0), "[]"
    plane = array[tuple(slice(None) if axis in kept else 0 for axis in range(array.ndim))]
    where = ",".join(":" if axis in kept else "0" for axis in range(array.ndim))
    return np.atleast_2d(plane), f"[{where}]"


def _real(array: Any) -> Any:
    if array.dtype.kind == "c":
        return np.abs(array)
    return array if array.dtype in (np.float32, np.float64) else array.astype(np.float64)


def _statistics(array: Any) -> dict[str, str]:
    is_finite = np.isfinite(array)
    finite = array if is_finite.all() else array[is_finite]
    figures: dict[str, Any] = {}
    if finite.size:
        with np.errstate(all="ignore"):
            figures.update(min=finite.min(), max=finite.max())
            figures.update(mean=finite.mean(dtype=np.float64), std=finite.std(dtype=np.float64))
    found = {name: f"{value:.6g}" for name, value in figures.items()}
    counts = {"zeros": array.size - np.count_nonzero(array)}
    if finite.size < array.size:
        counts.update(NaN=int(np.isnan(array).sum()), Inf=int(np.isinf(array).sum()))
    found.update({name: f"{count:,}" for name, count in counts.items() if count})
    return found


def _heat(plane: Any, side: int) -> dict[str, Any]:
    """Return a heat map of evenly spaced rows and columns, over the whole plane."""
    spaced = (np.linspace(0, size - 1, min(size, side)) for size in plane.shape)
    rows, columns = (indices.round().astype(int) for indices in spaced)
    cells = plane[np.ix_(rows, columns)].astype(np.float64)
    is_finite = np.isfinite(cells)
    cells = np.where(is_finite, cells, cells[is_finite][0] if is_finite.any() else 0)
    least, greatest = float(cells.min()), float(cells.max())
    # Everything is halved, so that the differences cannot overflow.
    shares = (cells / 2 - least / 2) / ((greatest / 2 - least / 2) or 1)
    scaled = np.where(is_finite, (shares * (_NOT_FINITE - 1)).round(), _NOT_FINITE)
    return {
        "bytes": base64.b64encode(scaled.astype(np.uint8).tobytes()).decode(),
        "height": len(rows),
        "width": len(columns),
        "least": least,
        "greatest": greatest,
    }
