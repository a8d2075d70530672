"""Which checkpoint, if any, a path that is to be compared stands for."""

from __future__ import annotations

import os
import re
from collections import Counter

from visualizable._base.errors import VisualizableError
from visualizable._base.files import describe, files_at
from visualizable._base.text import capped
from visualizable._graph.view.loading import checkpoint_graphs
from visualizable._graph.view.log import labels
from visualizable._tensorflow.formats import checkpoint_files
from visualizable._tensorflow.formats.checkpoint_files import OWN_SUFFIX, sharded_prefix

_SAVED_MODEL = {"saved_model.pb", "saved_model.pbtxt"}


def checkpoint_prefix(target: object) -> str | None:
    """Return the prefix of the checkpoint that a target stands for, or None if it is none."""
    if not isinstance(target, (str, os.PathLike)):
        return None
    path = os.fspath(target)
    try:
        prefix = _prefix_at(path)
        if prefix is not None:
            _check_whole(prefix, path)
    except OSError as error:
        raise VisualizableError(f"{path}: {describe(error)}") from None
    return prefix


def _check_whole(prefix: str, path: str) -> None:
    """Refuse a checkpoint that lacks a file, since its keys would then promise too much."""
    files, (folder, name) = files_at(prefix), os.path.split(prefix)
    if files.is_file(prefix + ".index"):
        shards, pattern = f"{prefix}.data-*", rf"{re.escape(name)}\.data-\d+-of-(\d+)"
    elif files.is_file(prefix):  # The first format is one file, or else shards with no index.
        return
    elif sharded_prefix(prefix):
        stem, _, total = name.rpartition("-?????-of-")
        shards, pattern = prefix, rf"{re.escape(stem)}-\d+-of-({total})"
    else:
        raise VisualizableError(f"{path}: the checkpoint's file {prefix}.index is missing")
    found = filter(None, map(re.compile(pattern).fullmatch, files.names(folder or ".")))
    present = Counter(int(match.group(1)) for match in found)
    if not any(count == total for total, count in present.items()):
        raise VisualizableError(f"{path}: a file {shards} of the checkpoint is missing")


def _prefix_at(path: str) -> str | None:
    files, (folder, name) = files_at(path), os.path.split(path)
    if files.is_folder(path):
        names = files.names(path)
        has_view = any(labels.FACTS_FILE in inner for _, inner in files.walk(path))
        return None if has_view or _SAVED_MODEL.intersection(names) else _latest_in(path, names)
    if name == checkpoint_graphs.STATE_FILE and files.is_file(path):
        latest = checkpoint_files.latest_name(folder or ".")
        if latest is not None:
            return os.path.join(folder, latest)
    return None if name.endswith(".meta") else checkpoint_graphs.prefix_of(path)


def _latest_in(folder: str, names: list[str]) -> str | None:
    """Return the checkpoint that a folder's state file names, or else its only one."""
    is_stated = files_at(folder).is_file(os.path.join(folder, checkpoint_graphs.STATE_FILE))
    latest = checkpoint_files.latest_name(folder) if is_stated else None
    found = sorted(OWN_SUFFIX.sub("", name) for name in names if name.endswith(".index"))
    has_weights = any(OWN_SUFFIX.search(name) and not name.endswith(".meta") for name in names)
    if latest is not None:
        prefix = os.path.join(folder, latest)
        if has_weights or latest in names or sharded_prefix(prefix):
            return prefix
    if len(found) > 1:
        listed = ", ".join(capped(found, 8, "..."))
        raise VisualizableError(
            f"{folder}: holds {len(found)} checkpoints and does not say which is the latest; "
            f"choose one: {listed}"
        )
    return os.path.join(folder, found[0]) if found else None
