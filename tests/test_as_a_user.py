"""The examples, the installed package, and the graph in TensorBoard."""

import re
import shutil
import subprocess

import pytest
import tensorflow.compat.v1 as tf
from support import browser
from support.helpers import needs_tf2
from support.keras_kinds import IS_EARLY_KERAS_3
from support.processes import PINNED, ROOT, cold_python, python

import visualizable as vz

QUICKSTART = ROOT / "examples" / "quickstart.py"


def written_names(logdir):
    (events,) = logdir.glob("**/events.out.tfevents.*")
    (graph,) = [e.graph_def for e in tf.train.summary_iterator(str(events)) if e.graph_def]
    return [node.name for node in tf.GraphDef.FromString(graph).node]


def test_the_readmes_example_runs_as_pasted_and_gives_the_names_in_its_comments(tmp_path):
    example = (ROOT / "README.md").read_text("utf-8").split("```python\n")[1].split("```")[0]
    (tmp_path / "pasted.py").write_text(example)
    cold_python("pasted.py", cwd=tmp_path)
    promised = re.findall(r"# (\S+)$", example, re.MULTILINE)
    assert len(promised) == 4 and set(promised) <= set(written_names(tmp_path / "logs"))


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


@pytest.mark.slow
@needs_tf2
@pytest.mark.xfail(IS_EARLY_KERAS_3, reason="its step is a call of a function", run=False)
def test_an_unedited_keras_script_in_tensorboard(tmp_path):
    script = ROOT / "examples" / "keras_unet.py"
    cold_python(
        "-m", "visualizable", "run", script, cwd=tmp_path, env={"TF_USE_LEGACY_KERAS": None}
    )
    with browser.tensorboard(tmp_path / "logs") as url, browser.chromium() as page:
        browser.open_graph(page, url)
        for scope in ("unet", "metrics"):
            browser.expand(page, scope)
        labels = browser.drawn(page)
    assert {"unet/skip1", "unet/residual", "metrics/loss", "metrics/accuracy"} <= set(labels)
    assert {"compile_loss", "binary_crossentropy"} & set(labels)
    logged = vz.view(sorted((tmp_path / "logs" / "visualizable").iterdir())[0])
    updates = [node.name for node in logged.graph_def.node if node.op == "AssignSubVariableOp"]
    assert updates[0].lower().startswith("adam/unet/skip1/kernel/")
    rates = [node.name for node in logged.graph_def.node if node.name.endswith("/learning_rate")]
    assert [name.lower() for name in rates] == ["adam/learning_rate"]
    gradient = next(node for node in logged.graph_def.node if node.op == "Conv2DBackpropFilter")
    assert logged.where(gradient.name).code.startswith("mask = ")


@pytest.mark.slow
@needs_tf2
def test_an_unedited_eager_loop_in_tensorboard(tmp_path):
    script = ROOT / "examples" / "custom_loop.py"
    cold_python(
        "-m", "visualizable", "run", script, cwd=tmp_path, env={"TF_USE_LEGACY_KERAS": None}
    )
    with browser.tensorboard(tmp_path / "logs") as url, browser.chromium() as page:
        browser.open_graph(page, url)
        browser.expand(page, "classify")
        labels = set(browser.drawn(page))
    assert {"x", "labels", "classify/hidden", "classify/head", "loss", "gradients"} <= labels


def test_the_training_example(tmp_path):
    trained, restored = python(
        ROOT / "examples" / "train_and_restore.py", cwd=tmp_path
    ).stdout.splitlines()
    assert trained.split()[-1] == restored.split()[-1]
    assert float(trained.split()[-1]) > 0.95
    assert "Classifier/hidden/product" in written_names(tmp_path)
    saved = dict(tf.train.list_variables(str(tmp_path / "logs" / "classifier")))
    assert saved["Variable_2"] == [32, 2]


@pytest.mark.slow
def test_the_example_that_finds_the_slowest_line(tmp_path):
    said = python(ROOT / "examples" / "slowest_line.py", cwd=tmp_path).stdout
    assert "Total Parameters: 83,456" in said
    assert "features = tf.nn.conv2d(" in said.partition("Time by line")[2]
    assert {path.name for path in tmp_path.glob("logs/*")} == {"explorer.html", "schedule.html"}


@pytest.mark.slow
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
        cold_python("-m", "build", "--wheel", cwd=project, env=PINNED)
        (requirement,) = (project / "dist").glob("*.whl")
    else:
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for command in (["init"], ["add", "."], ["commit", "-m", "test"]):
            subprocess.run(git + command, cwd=project, check=True, capture_output=True)
        requirement = "git+" + project.as_uri()
    install = "-m", "pip", "install", "--no-deps", "--target", site, requirement
    cold_python(*install, cwd=tmp_path, env={**PINNED, "PYTHONPATH": None})
    elsewhere.mkdir()
    installed = {"cwd": elsewhere, "env": {"PYTHONPATH": str(site)}}
    script = f"import runpy, visualizable; runpy.run_path({str(QUICKSTART)!r}, None, '__main__'); print(visualizable)"
    assert str(site) in cold_python("-c", script, **installed).stdout
    assert (site / "visualizable" / "py.typed").exists()
    script = "import tensorflow as tf, visualizable as vz; vz.explore(tf.abs, tf.TensorSpec([])).save('a.html')"
    cold_python("-c", script, **installed)
    assert "class Viewer" in (elsewhere / "a.html").read_text(encoding="utf-8")
    assert "squared_error/loss" in written_names(elsewhere)
