"""`visualizable rekey`: a copy of a checkpoint under the keys that undecorated code reads."""

from __future__ import annotations

from visualizable._base.errors import VisualizableError
from visualizable._tensorflow.formats import checkpoint_files

from . import side_file


def rekey(checkpoint: str, out: str) -> tuple[str, int]:
    """Copy a checkpoint, or a folder's latest. Return the new prefix and how many keys changed."""
    prefix = checkpoint_files.find_prefix(checkpoint)
    side = side_file.read(prefix)
    if side is None:
        raise VisualizableError(
            f"{prefix}: has no side file that belongs to it. If no decorator renamed its "
            "variables, it has the plain keys already. Otherwise restore it in the decorated "
            "program, and save it again."
        )
    return checkpoint_files.copy_renamed(prefix, out, side.plain_keys), len(side.plain_keys)
