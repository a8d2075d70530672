"""The parts of an HDF5 file that lead to other files, found without following any of them."""

from __future__ import annotations

import io

from visualizable._base.errors import VisualizableError

from .keras_files import KerasFile


def refuse_other_files(file: KerasFile, kind: str = "file", advice: str = "") -> None:
    """Refuse weights that could lie in another file. The error calls this one a Keras `kind`."""
    found = file.weights and _way_out(file.weights)
    if found:
        risk = f"Loading it could read another file{advice}"
        raise VisualizableError(f"{file.path}: is a Keras {kind} with {found}. {risk}")


def _way_out(data: bytes) -> str | None:
    """Describe the first part of a file that could make h5py open another, or return None.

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
