"""This reads why a file is refused, which must be one line that starts with its path."""

import pytest

import visualizable as vz


def refusal(path):
    with pytest.raises(vz.VisualizableError) as caught:
        vz.view(path)
    (line,) = str(caught.value).splitlines()
    assert line.startswith(f"{path}: ")
    return line[len(str(path)) :]
