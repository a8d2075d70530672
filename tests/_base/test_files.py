"""A folder that cannot be made is an error, also on a drive that is not there."""

import itertools
import os

import pytest

import visualizable as vz
from visualizable._base.files import write_text
from visualizable._commands.run.script import _check_writable


@pytest.fixture
def drive(tmp_path, monkeypatch):
    """Return a root that does not exist, as `Q:` may be on Windows. It is its own parent."""
    (tmp_path / "file").touch()
    root, dirname, calls = str(tmp_path / "file" / "Q"), os.path.dirname, itertools.count()

    def parent(path):
        assert path != root or next(calls) < 100, "this would go on for ever"
        return path if path == root else dirname(path)

    monkeypatch.setattr(os.path, "dirname", parent)
    return root


@pytest.mark.parametrize("write", [_check_writable, lambda path: write_text(path, "")])
def test_a_drive_that_is_not_there(drive, write):
    with pytest.raises(vz.VisualizableError, match="cannot write there"):
        write(os.path.join(drive, "logs", "new"))
