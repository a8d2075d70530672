"""A Keras file's configuration and members as plain data, read without importing Keras."""

from __future__ import annotations

import io
import json
import os
import re
import zipfile
import zlib
from typing import Any, NamedTuple

from visualizable._base.errors import VisualizableError
from visualizable._base.files import describe, files_at, has_scheme

CONFIG, _METADATA, WEIGHTS = "config.json", "metadata.json", "model.weights.h5"
HEAD_BYTES = 2**16  # So much of a file tells its kind.
# Any other member is left out. Keras would unpickle weights that are in NumPy's format.
_MEMBERS = (CONFIG, _METADATA, WEIGHTS, "assets")
_HDF5, _ZIP = b"\x89HDF\r\n\x1a\n", b"PK\x03\x04"
_MODEL_JSON = re.compile(rb'\s*\{\s*"(module|class_name|backend|keras_version|config)"\s*:')
BAD_HDF5 = (KeyError, OSError, OverflowError, RuntimeError, TypeError, ValueError)
_BAD_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)


class KerasFile(NamedTuple):
    """A Keras model as it was saved."""

    path: str
    config: dict[str, Any]  # It is empty if the file has only weights.
    is_keras_3: bool
    hdf5: bytes = b""  # the whole of an `.h5` file
    members: dict[str, bytes] | None = None  # the files inside a `.keras` file, by name

    @property
    def weights(self) -> bytes:
        """Return the HDF5 file that has the weights, which is empty if there is none."""
        return self.hdf5 or (self.members or {}).get(WEIGHTS, b"")


def read_path(path: str) -> KerasFile | None:
    """Read the Keras file or unzipped model at a path, or return None if there is none."""
    files = files_at(path)
    try:
        if files.is_folder(path):
            return read_folder(path) if is_model_folder(files.names(path)) else None
        return read_file(path, files.read(path, HEAD_BYTES)) if files.is_file(path) else None
    except OSError as error:
        raise VisualizableError(f"{error.filename or path}: {describe(error)}") from None


def read_file(path: str, head: bytes) -> KerasFile | None:
    """Read a file if its first bytes are those of a Keras model, and else return None."""
    if head.startswith(_HDF5):
        return _read_hdf5(path)
    if head.startswith(_ZIP):
        return _read_zip(path, head)
    if _MODEL_JSON.match(head) and b'"class_name"' in head and b'"modelTopology"' not in head:
        return read_json(files_at(path).read(path), path)
    return None


def is_model_folder(names: list[str]) -> bool:
    """Tell whether a folder's files are those of a `.keras` file that is not zipped."""
    return {CONFIG, _METADATA, WEIGHTS} <= set(names)


def read_folder(folder: str) -> KerasFile:
    """Read a `.keras` file that is not zipped."""
    files = files_at(folder)
    paths = [os.path.join(inner, name) for inner, names in files.walk(folder) for name in names]
    named = {os.path.relpath(path, folder): path for path in paths}
    members = {name: path for name, path in named.items() if name.startswith(_MEMBERS)}
    for name, path in members.items():
        if os.path.islink(path):
            raise VisualizableError(
                f"{folder}: is a Keras model whose {name!r:.80} is a link to another file; "
                "if you trust it, put a copy of that file in its place"
            )
    return _of_members({name: files.read(path) for name, path in members.items()}, folder)


def read_json(text: bytes | str, path: str, version: object = None) -> KerasFile:
    """Read what `model.to_json()` wrote. Only Keras 3 leaves its version out of that."""
    config = _parse(text, path)
    version = str(version or config.get("keras_version", 3))
    return KerasFile(path, config, not version.startswith(("0.", "1.", "2.")))


def _parse(text: bytes | str, path: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text))
    except (RecursionError, TypeError, ValueError) as error:
        cause = f"is a Keras model whose configuration is damaged ({error})"
        raise VisualizableError(f"{path}: {cause}") from None


def _openable(path: str) -> str | io.BytesIO:
    """Return a file in a form that libraries can open, without reading a local one."""
    return io.BytesIO(files_at(path).read(path)) if has_scheme(path) else path


def _read_zip(path: str, head: bytes) -> KerasFile | None:
    source = _openable(path)
    try:
        with zipfile.ZipFile(source) as archive:
            if not {CONFIG, _METADATA} <= set(archive.namelist()):
                return None
            names = (name for name in archive.namelist() if name.startswith(_MEMBERS))
            members = {name: archive.read(name) for name in names}
    except _BAD_ZIP as error:
        if _METADATA.encode() not in head[:64]:
            return None
        cause = "is damaged" if zipfile.is_zipfile(source) else "is cut off"
        raise VisualizableError(f"{path}: is a .keras file that {cause} ({error})") from None
    return _of_members(members, path)


def _of_members(members: dict[str, bytes], path: str) -> KerasFile:
    version = _parse(members[_METADATA], path).get("keras_version")
    return read_json(members[CONFIG], path, version)._replace(members=members)


def _read_hdf5(path: str) -> KerasFile:
    try:
        import h5py
    except ImportError:
        raise VisualizableError(f"{path}: is an HDF5 file; to read it, install h5py") from None
    try:
        with h5py.File(_openable(path), "r") as file:
            config, version = file.attrs.get("model_config"), file.attrs.get("keras_version", "2.")
            has_weights = {"layer_names", "layer_names0", "vars", "layers"} & {*file.attrs, *file}
    except BAD_HDF5 as error:
        cause = "is cut off" if "truncated file" in str(error) else "is damaged"
        raise VisualizableError(f"{path}: is an HDF5 file that {cause}") from None
    if config is None and has_weights:
        return KerasFile(path, {}, False, files_at(path).read(path))
    if config is None:
        raise VisualizableError(f"{path}: is an HDF5 file that holds no Keras model")
    version = version.decode(errors="replace") if isinstance(version, bytes) else version
    return read_json(config, path, version)._replace(hdf5=files_at(path).read(path))


def refuse_other_files(file: KerasFile, kind: str = "file", advice: str = "") -> None:
    """Refuse weights that could lie in another file. The error calls this one a Keras `kind`."""
    found = file.weights and _way_out(file.weights)
    if found:
        risk = f"Loading it could read another file{advice}"
        raise VisualizableError(f"{file.path}: is a Keras {kind} with {found}. {risk}")


def _way_out(data: bytes) -> str | None:
    """Describe the first part of a file that could make h5py open another, and follow none.

    A soft link needs no check, since it leads out only through a link that is listed here too.
    """
    import h5py

    with h5py.File(io.BytesIO(data), "r") as file:
        links = {b"/": h5py.h5l.TYPE_HARD}
        file.id.links.visit(lambda name, link: links.update({name: link.type}), info=True)
        for name, kind in links.items():
            found = None if kind == h5py.h5l.TYPE_SOFT else "an external link"
            if kind == h5py.h5l.TYPE_HARD:
                # An `h5py.Dataset` asks for its shape, which may open a virtual one's sources.
                found = _way_out_of(h5py.h5o.open(file.id, name))
            if found:
                return f"{found} at {name.decode(errors='replace')!r:.80}"
    return None


def _way_out_of(member: object) -> str | None:
    from h5py import h5a, h5d, h5t

    if isinstance(member, h5d.DatasetID):
        storage = member.get_create_plist()
        if storage.get_external_count():
            return "external storage"
        if storage.get_layout() == h5d.VIRTUAL:
            return "a virtual dataset"
    # Keras opens what an attribute lists, and a reference reaches objects that no link leads to.
    types = (h5a.open(member, index=at).get_type() for at in range(h5a.get_num_attrs(member)))
    if any(each.detect_class(h5t.REFERENCE) for each in types):
        return "an object reference"
    return None
