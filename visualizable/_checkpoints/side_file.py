"""A side file lies beside a checkpoint, and says where its variables came from.

docs/format.md describes it. It is only ever a help: a checkpoint is whole without it.
"""

from __future__ import annotations

import json
from typing import Any, Mapping, NamedTuple

from .._errors import VisualizableError
from .._tensorflow import checkpoint_files
from .origins import Made, MadeCall, MadeVariable, new_root

FORMAT = 1
_STATEMENT = ("target", "line", "title")
_CALL = (*_STATEMENT, "function", "owner", "file", "fingerprint")
_VARIABLE = (*_STATEMENT, "key", "plain", "name")


class SideFile(NamedTuple):
    """What is known of the program that wrote a checkpoint."""

    root: MadeCall  # It also has the variables that the saver left out.
    plain_keys: Mapping[str, str]  # by stored key, where the two differ


def write(prefix: str, side: SideFile) -> None:
    """Write the side file of the checkpoint that has just been saved."""
    calls = list(side.root.walk())
    numbers: dict[MadeCall | None, int] = {call: number for number, call in enumerate(calls)}

    def row(made: Made, fields: tuple[str, ...]) -> list[Any]:
        return [numbers[made.caller], made.offset, *(getattr(made, name) for name in fields)]

    document = {
        "format": FORMAT,
        "checksum": checkpoint_files.checksum(prefix),
        "plain_keys": side.plain_keys,
        "calls": [row(call, _CALL) for call in calls[1:]],
        "variables": [row(variable, _VARIABLE) for call in calls for variable in call.variables],
    }
    checkpoint_files.write_side_file(prefix, json.dumps(document, separators=(",", ":")))


def read(prefix: str) -> SideFile | None:
    """Return a checkpoint's side file, or None if there is none or an earlier save left it.

    Raises:
        VisualizableError: The file is damaged, or of a later format.
    """
    path = checkpoint_files.side_path(prefix)
    try:
        data = checkpoint_files.read_side_file(prefix)
        if data is None:
            return None
        document = json.loads(data)
        if document["format"] > FORMAT:
            raise VisualizableError(
                f"{path}: has format version {document['format']}, and this release reads up to "
                f"{FORMAT}; upgrade visualizable"
            )
        is_current = document["checksum"] == checkpoint_files.checksum(prefix)
        return _unpack(document) if is_current else None
    except (AttributeError, LookupError, OSError, RecursionError, TypeError, ValueError) as error:
        raise VisualizableError(f"{path}: is damaged ({type(error).__name__}: {error})") from None


def _unpack(document: dict[str, Any]) -> SideFile:
    calls = [new_root()]
    for caller, offset, *texts in document["calls"]:
        fields: dict[str, Any] = dict(zip(_CALL, map(str, texts)))
        call = MadeCall(calls[caller], int(offset), **fields)
        calls[caller].calls.append(call)
        calls.append(call)
    for caller, offset, *texts in document["variables"]:
        calls[caller].variables.append(MadeVariable(calls[caller], int(offset), *map(str, texts)))
    return SideFile(calls[0], {key: str(plain) for key, plain in document["plain_keys"].items()})
