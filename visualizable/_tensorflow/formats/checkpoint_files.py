"""Checkpoints on disk: their keys, their values, copies of them, and our side file."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import uuid
from typing import TYPE_CHECKING, Iterator, Mapping, NamedTuple

import tensorflow.compat.v1 as tf
from google.protobuf.message import DecodeError

from visualizable._base.errors import VisualizableError
from visualizable._base.files import files_at
from visualizable._tensorflow import private
from visualizable._tensorflow.protos.restores import StoredAt

from .runtime_errors import refusals

if TYPE_CHECKING:
    import numpy as np

_SIDE_SUFFIX = ".visualizable.json"
OWN_SUFFIX = re.compile(rf"(\.index|\.meta|\.data-\d+-of-\d+|{re.escape(_SIDE_SUFFIX)})$")
_SHARDS = re.compile(r"-[\d?]+-of-\d+$")  # The first format has these in its prefix.
_STORING_OP = re.compile("Const|Placeholder|NoOp|Identity|Assign|Var|ReadVariable")
_STORING_SCOPE = re.compile(r"/Initializer/|^save(_\d+)?/")
OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"
UNREADABLE = (tf.errors.OpError, ValueError, RuntimeError)


@contextlib.contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except tf.errors.OpError as error:
        raise OSError(error.message) from None


def side_path(prefix: str) -> str:
    """Return the path of a checkpoint's side file."""
    return _SHARDS.sub("", prefix) + _SIDE_SUFFIX


def meta_path(prefix: str) -> str:
    """Return the path at which a `Saver` writes a checkpoint's graph."""
    return _SHARDS.sub("", prefix) + ".meta"


def sharded_prefix(path: str) -> str | None:
    """Return a prefix such as `m-?????-of-00002`, given it, `m` or one of its shards; else None.

    TensorFlow's first format has no index, and its readers take this pattern for the prefix.
    """
    files, stem = files_at(path), _SHARDS.sub("", path)
    folder, name = os.path.split(stem)
    if files.exists(path + ".index") or not files.is_folder(folder or "."):
        return None
    if path == stem and files.is_file(path):
        return None
    total = r"\d+" if path == stem else path.rpartition("-")[2]
    shard = re.compile(rf"{re.escape(name)}-\d{{5}}-of-({total})")
    found = filter(None, map(shard.fullmatch, files.names(folder or ".")))
    totals = {match.group(1) for match in found}
    return f"{stem}-?????-of-{totals.pop()}" if len(totals) == 1 else None


@_as_os_errors()
def read_side_file(prefix: str) -> bytes | None:
    """Return the bytes of a checkpoint's side file, or None if there is none."""
    return _read(side_path(prefix)) if tf.io.gfile.exists(side_path(prefix)) else None


@_as_os_errors()
def write_side_file(prefix: str, text: str) -> None:
    """Write a side file, so that a reader finds all of it or nothing."""
    partial = os.path.join(os.path.dirname(prefix), f".{uuid.uuid4().hex}.partial")
    try:
        with tf.io.gfile.GFile(partial, "w") as file:
            file.write(text)
        tf.io.gfile.rename(partial, side_path(prefix), overwrite=True)
    finally:
        _remove(partial)


def remove_side_file(file: str) -> None:
    """Remove the side file of a checkpoint whose index, or only file, is being removed."""
    _remove(side_path(re.sub(r"\.index$", "", file)))


def _remove(path: str) -> None:
    with contextlib.suppress(tf.errors.OpError):
        if tf.io.gfile.exists(path):
            tf.io.gfile.remove(path)


def _read(path: str) -> bytes:
    with tf.io.gfile.GFile(path, "rb") as file:
        return bytes(file.read())


@_as_os_errors()
def checksum(prefix: str, by_keys: bool = False) -> str:
    """Identify a checkpoint by its index, which holds a checksum of each tensor.

    TensorFlow's first format has no index. It is read whole, or else identified `by_keys`.
    """
    digest, has_index = hashlib.sha256(), tf.io.gfile.exists(prefix + ".index")
    if by_keys and not has_index:
        return hashlib.sha256(ascii(sorted(stored_names(prefix) or ())).encode()).hexdigest()
    for path in [prefix + ".index"] if has_index else sorted(tf.io.gfile.glob(prefix)):
        digest.update(_read(path))
    return digest.hexdigest()


def stamp(prefix: str) -> tuple[str, str, bool]:
    """Return something that changes when a checkpoint's keys or its side file do."""
    with contextlib.suppress(OSError, tf.errors.OpError):
        return prefix, checksum(prefix, by_keys=True), tf.io.gfile.exists(side_path(prefix))
    return prefix, "", False


class StoredKeys(NamedTuple):
    """What a checkpoint holds, by each name that a `Saver` may ask for."""

    prefix: str
    keys: dict[str, str]  # A name is its key, unless `tf.train.Checkpoint` wrote it.
    shapes: dict[str, tuple[int, ...]]


def read_keys(prefix: str) -> StoredKeys | None:
    """Return what a checkpoint holds, or None if it cannot be read."""
    try:
        shapes = tf.train.NewCheckpointReader(prefix).get_variable_to_shape_map()
        named = private.object_graph_key_mapping(prefix) if OBJECT_GRAPH in shapes else {}
    except UNREADABLE:
        return None
    keys = {**named, **{key: key for key in shapes}}
    return StoredKeys(prefix, keys, {key: tuple(shape) for key, shape in shapes.items()})


def stored_names(prefix: str) -> dict[str, str] | None:
    """Map each name that a `Saver` may ask for to its key, or return None if that is unreadable."""
    stored = read_keys(prefix)
    return stored.keys if stored else None


@refusals()
def read_variables(prefix: str, wanted: Mapping[str, StoredAt]) -> dict[str, np.ndarray]:
    """Return the values that a checkpoint has of some variables, under the same names."""
    reader, found = tf.train.NewCheckpointReader(prefix), {}
    for name, place in wanted.items():
        if reader.has_tensor(place.key):
            whole = reader.get_tensor(place.key)
            found[name] = whole[place.slices] if place.part else whole
    return found


def order_of_ops(prefix: str) -> dict[str, int]:
    """Number the ops of the model in the `.meta` file beside a checkpoint, if there is one."""
    try:
        meta_graph = tf.MetaGraphDef.FromString(_read(meta_path(prefix)))
    except (tf.errors.OpError, DecodeError):
        return {}
    nodes = meta_graph.graph_def.node
    # A script that averages or renames checkpoints makes variables in an order of its own.
    computing = (node for node in nodes if not _STORING_OP.match(node.op))
    if all(_STORING_SCOPE.search(node.name) for node in computing):
        return {}
    return {node.name: position for position, node in enumerate(nodes)}


def latest_prefix(path: str | bytes | os.PathLike[str]) -> str:
    """Return the prefix that TensorFlow would read for a prefix or a folder."""
    given = tf.compat.as_str(os.fspath(path))
    return str(tf.io.gfile.isdir(given) and tf.train.latest_checkpoint(given) or given)


def latest_name(folder: str) -> str | None:
    """Return the name of the checkpoint that a folder's state file calls the latest, if any."""
    try:
        state = tf.train.get_checkpoint_state(folder)
    except ValueError:  # It names no checkpoint, or is not text.
        return None
    # The state file often has the folder of the machine that trained, so only the name counts.
    return re.split(r"[/\\]", state.model_checkpoint_path)[-1] if state else None


def find_prefix(path: str) -> str:
    """Return the prefix of a checkpoint that is given by its folder, its prefix or any file."""
    named = OWN_SUFFIX.sub("", path)
    for prefix in (sharded_prefix(named) or named, latest_prefix(path)):
        if not tf.io.gfile.isdir(prefix) and stored_names(prefix) is not None:
            return prefix
    raise VisualizableError(f"{path}: is not a checkpoint, nor a folder that has one")


def copy_renamed(prefix: str, out: str, new_keys: Mapping[str, str]) -> str:
    """Copy a checkpoint with some keys changed, to a prefix or into a folder. Return the prefix."""
    if out.endswith(("/", os.sep)) or tf.io.gfile.isdir(out):
        out = os.path.join(out, _SHARDS.sub("", os.path.basename(prefix)))
    if any(tf.io.gfile.exists(out + suffix) for suffix in ("", ".index", ".data-00000-of-00001")):
        raise VisualizableError(f"{out}: is there already; choose another name for the copy")
    dtypes = tf.train.NewCheckpointReader(prefix).get_variable_to_dtype_map()
    keys, whole, folder = list(dtypes), [""] * len(dtypes), os.path.dirname(out) or "."
    try:
        tf.io.gfile.makedirs(folder)
        cpu_only = tf.ConfigProto(device_count={"GPU": 0})
        with tf.Graph().as_default(), tf.Session(config=cpu_only) as session:
            values = tf.raw_ops.RestoreV2(
                prefix=prefix, tensor_names=keys, shape_and_slices=whole, dtypes=[*dtypes.values()]
            )
            renamed = [new_keys.get(key, key) for key in keys]
            session.run(
                tf.raw_ops.SaveV2(
                    prefix=out, tensor_names=renamed, shape_and_slices=whole, tensors=values
                )
            )
            state_file = os.path.join(folder, "checkpoint")  # `latest_checkpoint` reads this.
            if not tf.io.gfile.exists(state_file):
                state = tf.train.generate_checkpoint_state_proto("/", os.path.basename(out))
                with tf.io.gfile.GFile(state_file, "w") as file:
                    file.write(str(state))
    except tf.errors.OpError as error:
        cause = error.message.partition("[[")[0].strip().splitlines()[-1]
        raise VisualizableError(f"{prefix}: cannot be copied to {out}: {cause}") from None
    return out
