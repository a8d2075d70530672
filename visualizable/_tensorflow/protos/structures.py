"""The tensors in a nested value, as lists and dictionaries with leaves like `float32[1,32]`."""

from __future__ import annotations

from typing import Dict, Iterator, List, Sequence, Union

Structure = Union[str, List["Structure"], Dict[str, "Structure"], None]
HOLE = "?"  # This stands for a value that could not be read.
UNREAD = "..."  # This stands for a part that was too large or too deep to look through.


def spell(dtype: str, shape: Sequence[int | None] | None) -> str:
    """Spell a tensor's type, as in `float32[?,32]`. An unknown rank reads `[...]`."""
    sizes = ["..."] if shape is None else ["?" if size is None else str(size) for size in shape]
    return f"{dtype}[{','.join(sizes)}]"


def leaves(structure: Structure) -> Iterator[str]:
    """Yield each leaf, in order."""
    if isinstance(structure, str):
        yield structure
    elif structure is not None:
        for inner in structure.values() if isinstance(structure, dict) else structure:
            yield from leaves(inner)
