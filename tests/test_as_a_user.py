"""The examples, the installed package, and the graph in TensorBoard."""

import shutil
import subprocess
import sys

import pytest
import tensorflow.compat.v1 as tf
from support import browser
from support.helpers import ROOT, needs_tf2, python

QUICKSTART = ROOT / "examples" / "quickstart.py"


def written_names(logdir):
    (events,) = logdir.glob("**/events.out.tfevents.*")
    (graph,) = [e.graph_def for e in tf.train.summary_iterator(str(events)) if e.graph_def]
    return [node.name for node in tf.GraphDef.FromString(graph).node]


@needs_tf2  # Playwright needs a later Python than TensorFlow 1.15 runs on
def test_the_quickstart_in_tensorboard(tmp_path):
    python(QUICKSTART, cwd=tmp_path)
    with browser.tensorboard(tmp_path / "logs") as url, browser.chromium() as page:
        assert url.startswith("http://127.0.0.1:")
        browser.open_graph(page, url)
        assert "layer/product" not in browser.drawn(page)
        browser.expand(page, "layer")
        labels = browser.drawn(page)
    for variable in ("weights", "bias", "product", "logits"):
        assert labels["layer/" + variable] == variable


def test_the_training_example(tmp_path):
    trained, restored = python(
        ROOT / "examples" / "train_and_restore.py", cwd=tmp_path
    ).stdout.splitlines()
    assert trained.split()[-1] == restored.split()[-1]
    assert float(trained.split()[-1]) > 0.95
    assert "Classifier/hidden/product" in written_names(tmp_path)
    saved = dict(tf.train.list_variables(str(tmp_path / "logs" / "classifier")))
    assert saved["Variable_2"] == [32, 2]


def test_the_example_that_finds_the_slowest_line(tmp_path):
    said = python(ROOT / "examples" / "slowest_line.py", cwd=tmp_path).stdout
    assert "Total Parameters: 83,456" in said
    assert "features = tf.nn.conv2d(" in said.partition("Time by line")[2]
    assert {path.name for path in tmp_path.glob("logs/*")} == {"explorer.html", "schedule.html"}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installing(tmp_path, source):
    project, site, elsewhere = tmp_path / "project", tmp_path / "site", tmp_path / "elsewhere"
    shutil.copytree(ROOT / "visualizable", project / "visualizable")
    for file in (
        "setup.cfg",
        "pyproject.toml",
        "README.md",
        "LICENSE",
        ".gitignore",
        "_visualizable_tensorboard.py",
    ):
        shutil.copy(ROOT / file, project)
    if source == "wheel":
        python("-m", "build", "--wheel", cwd=project)
        (requirement,) = (project / "dist").glob("*.whl")
    else:
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for command in (["init"], ["add", "."], ["commit", "-m", "test"]):
            subprocess.run(git + command, cwd=project, check=True, capture_output=True)
        requirement = "git+" + project.as_uri()
    subprocess.run(
        [
            sys.executable,
            "-m",
            "pip",
            "install",
            "--no-deps",
            "--target",
            str(site),
            str(requirement),
        ],
        check=True,
    )
    elsewhere.mkdir()
    installed = {"cwd": elsewhere, "env": {"PYTHONPATH": str(site)}}
    script = f"import runpy, visualizable; runpy.run_path({str(QUICKSTART)!r}, None, '__main__'); print(visualizable)"
    assert str(site) in python("-c", script, **installed).stdout
    assert (site / "visualizable" / "py.typed").exists()
    script = "import tensorflow as tf, visualizable as vz; vz.explore(tf.abs, tf.TensorSpec([])).save('a.html')"
    python("-c", script, **installed)
    assert "class Viewer" in (elsewhere / "a.html").read_text(encoding="utf-8")
    assert "squared_error/loss" in written_names(elsewhere)
