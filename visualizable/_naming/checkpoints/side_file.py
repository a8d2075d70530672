"""The file beside a checkpoint that says where its variables came from.

docs/format.md describes it. It is only ever a help: a checkpoint is whole without it.
"""

from __future__ import annotations

import json
from collections import Counter
from typing import Any, Iterator, Mapping, NamedTuple, Sequence

from visualizable._base.errors import VisualizableError
from visualizable._tensorflow.formats import checkpoint_files

from .origins import TrailStep, VariableOrigin

FORMAT = 2
_STEP = {
    **dict.fromkeys(("function", "owner", "line", "target", "fingerprint"), str),
    **{"offset": int, "iteration": int, "skeleton": str, "line_print": str},
}


class SideFile(NamedTuple):
    """What is known of the program that wrote a checkpoint."""

    origins: Sequence[VariableOrigin]  # It also has the variables that the saver left out.
    plain_keys: Mapping[str, str]  # by stored key, where the two differ


def write(prefix: str, side: SideFile) -> None:
    """Write the side file of the checkpoint that has just been saved."""
    steps = dict.fromkeys(step for made in side.origins for step in list(made.trail())[::-1])
    rows: dict[TrailStep | None, int] = {step: row for row, step in enumerate(steps)}
    document = {
        "format": FORMAT,
        "checksum": checkpoint_files.checksum(prefix),
        "plain_keys": side.plain_keys,
        "steps": [[rows.get(s.caller), *(getattr(s, field) for field in _STEP)] for s in steps],
        "variables": [[rows[made.step], made.key, made.plain, made.stem] for made in side.origins],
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
        is_first = document["format"] == 1
        if document["checksum"] != checkpoint_files.checksum(prefix, by_keys=is_first):
            return None
        origins = list(_first_origins(document) if is_first else _origins(document))
        return SideFile(origins, {key: str(plain) for key, plain in document["plain_keys"].items()})
    except (AttributeError, LookupError, OSError, RecursionError, TypeError, ValueError) as error:
        raise VisualizableError(f"{path}: is damaged ({type(error).__name__}: {error})") from None


def _origins(document: dict[str, Any]) -> Iterator[VariableOrigin]:
    steps: list[TrailStep] = []
    for caller, *values in document["steps"]:
        fields = {field: kind(value) for (field, kind), value in zip(_STEP.items(), values)}
        steps.append(TrailStep(None if caller is None else steps[caller], **fields))
    for step, key, plain, stem in document["variables"]:
        yield VariableOrigin(steps[step], str(key), str(plain), str(stem))


def _first_origins(document: dict[str, Any]) -> Iterator[VariableOrigin]:
    """Read version 1, whose rows are calls. Each has the statement of its caller that made it."""
    calls: dict[int, tuple[TrailStep | None, str, str, str]] = {}
    iterations: Counter[tuple[int, int]] = Counter()

    def step(call: int, offset: int, target: str, line: str) -> TrailStep:
        caller, function, owner, fingerprint = calls[call]
        iteration, name = iterations[call, offset], function.rpartition(".")[2]
        iterations[call, offset] += 1
        return TrailStep(
            caller, name, owner, str(line), str(target), fingerprint, int(offset), iteration
        )

    for number, row in enumerate(document["calls"], 1):
        caller, offset, target, line, _, function, owner, _, fingerprint = row
        made_by = step(caller, offset, target, line) if caller else None
        calls[number] = (made_by, str(function), str(owner), str(fingerprint))
    for caller, offset, target, line, stem, key, plain, _ in document["variables"]:
        yield VariableOrigin(step(caller, offset, target, line), str(key), str(plain), str(stem))
