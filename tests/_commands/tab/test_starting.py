"""TensorBoard starts whatever is amiss."""

import shutil
import sys

import pytest
from support.processes import PINNED, ROOT, cold_python

START = """
from tensorboard import default, program
plugins = default.get_dynamic_plugins()
program.TensorBoard(plugins)
print([plugin.__module__ for plugin in plugins].count("_visualizable_tensorboard"))
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Return a folder in which this checkout is installed, without its requirements."""
    project, site = tmp_path_factory.mktemp("project"), tmp_path_factory.mktemp("site")
    shutil.copytree(ROOT / "visualizable", project / "visualizable")
    for file in "setup.cfg pyproject.toml README.md LICENSE _visualizable_tensorboard.py".split():
        shutil.copy(ROOT / file, project)
    cold_python(
        "-m", "pip", "install", "--no-deps", "--target", site, project, cwd=site, env=PINNED
    )
    assert not list(project.glob("*.egg-info"))
    return site


@pytest.mark.slow
def test_tensorboard_starts_whatever_versions_are_installed(site, tmp_path):
    pretended = {"Pygments": "2.7.4", "executing": "0.8", "rich": "9"}
    for name, version in pretended.items():
        folder = tmp_path / f"{name}-{version}.dist-info"
        folder.mkdir()
        (folder / "METADATA").write_text(
            f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nRequires-Dist: absent\n"
        )
    path = {"PYTHONPATH": f"{tmp_path}:{site}"}
    assert cold_python("-c", START, env=path, cwd=tmp_path).stdout.split() == ["1"]


@pytest.mark.slow
def test_a_plain_install_still_takes_the_requirements(site):
    from packaging.requirements import Requirement

    (metadata,) = site.glob("*.dist-info/METADATA")
    lines = metadata.read_text(encoding="utf-8").splitlines()
    listed = [Requirement(line[15:]) for line in lines if line.startswith("Requires-Dist: ")]
    taken = {each.name.lower() for each in listed if each.marker.evaluate({"extra": ""})}
    assert ("astor" in taken) == (sys.version_info < (3, 9))
    everywhere = {
        "executing",
        "platformdirs",
        "pygments",
        "rich",
        "tensorboard",
        "wrapt",
    }
    assert taken - {"astor"} == everywhere


@pytest.mark.parametrize("error", ["ImportError", "SyntaxError", "RuntimeError"])
def test_tensorboard_starts_where_the_package_cannot_be_imported(tmp_path, error):
    (tmp_path / "visualizable.py").write_text(f"raise {error}('broken')")
    script = "import _visualizable_tensorboard as entry; print(entry.loader.load(None))"
    result = cold_python("-c", script, cwd=tmp_path)
    assert result.stdout.strip() == "None"
    assert f"is left out: {error}('broken')" in result.stderr
