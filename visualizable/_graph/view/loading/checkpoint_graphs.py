"""A checkpoint's graph, which is in its `.meta` file, and the weights that go with it."""

from __future__ import annotations

import os

from visualizable._base.errors import VisualizableError
from visualizable._base.files import files_at
from visualizable._tensorflow.formats import checkpoint_files
from visualizable._tensorflow.formats.checkpoint_files import OWN_SUFFIX, meta_path, sharded_prefix

STATE_FILE = "checkpoint"
_TABLE_END = bytes.fromhex("57fb808b247547db")  # An index ends so, as does the first format.
NO_META = (
    "a checkpoint with no .meta file, so it has weights alone; "
    "build the model in Python and pass that, or pass its SavedModel"
)


def prefix_of(path: str) -> str | None:
    """Return the prefix if a path is a checkpoint's prefix, index or data, or else None."""
    files = files_at(path)
    if not files.exists(path):
        is_prefix = files.exists(path + ".meta") or files.exists(path + ".index")
        return sharded_prefix(path) or (path if is_prefix else None)
    is_data = OWN_SUFFIX.search(path) and not path.endswith(".meta")
    prefix = OWN_SUFFIX.sub("", path)
    return (sharded_prefix(prefix) or prefix) if is_data or _is_table(path) else None


def meta_file(prefix: str, path: str) -> str:
    """Return a checkpoint's `.meta` file. If it has none, the error names `path`."""
    for meta in (prefix + ".meta", meta_path(prefix)):
        if files_at(prefix).exists(meta):
            return meta
    part = "a data shard of " if ".data-" in path[len(prefix) :] else ""
    raise VisualizableError(f"{path}: holds no graph: it is {part}{NO_META}")


def weights_of_meta(path: str) -> str | None:
    """Return the prefix of the checkpoint beside a `.meta` file, or None if there is none."""
    prefix = OWN_SUFFIX.sub("", path)
    if files_at(path).exists(prefix + ".index") or _is_table(prefix):
        return prefix
    return sharded_prefix(prefix) if path.endswith(".meta") else None


def weights_of_saved_model(path: str) -> str | None:
    """Return the prefix of the checkpoint beside a `saved_model.pb`, or None if there is none."""
    prefix = os.path.join(os.path.dirname(path), "variables", "variables")
    return prefix if files_at(path).exists(prefix + ".index") else None


def meta_files(folder: str, names: list[str]) -> list[str]:
    """List a folder's latest `.meta` file, or all of them if it does not say which that is."""
    metas = sorted(name for name in names if name.endswith(".meta"))
    if len(metas) > 1 and STATE_FILE in names:
        latest = checkpoint_files.latest_name(folder)
        metas = [name for name in metas if latest and name == meta_path(latest)] or metas
    return [os.path.join(folder, name) for name in metas]


def _is_table(path: str) -> bool:
    files = files_at(path)
    start = files.size(path) - len(_TABLE_END) if files.is_file(path) else -1
    return start >= 0 and files.read(path, len(_TABLE_END), start) == _TABLE_END
