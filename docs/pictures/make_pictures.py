"""Redraws the pictures in this folder, with the real TensorBoard and explorer in Chromium."""

from __future__ import annotations

import contextlib
import runpy
import sys
import tempfile
from pathlib import Path
from typing import Any, Iterator, Sequence

PICTURES = Path(__file__).resolve().parent
ROOT = PICTURES.parents[1]
sys.path.insert(0, str(ROOT / "benchmarks"))

from common import in_new_graph, models, tf  # noqa: E402, I001  (puts tests/ on the path)
from support import browser  # noqa: E402
import numpy as np  # noqa: E402
from support.helpers import decorate_everything  # noqa: E402
from support.processes import cold_python  # noqa: E402

import visualizable as vz  # noqa: E402

_KERAS_3 = {"TF_USE_LEGACY_KERAS": None}


def photograph(logdir: str, name: str, scopes: Sequence[str], size: tuple[int, int]) -> None:
    with browser.tensorboard(logdir) as url, browser.chromium(*size) as page:
        browser.open_graph(page, url)
        for scope in scopes:
            browser.expand(page, scope)
            page.wait_for_timeout(1000)
        scene = page.locator("tf-graph-scene")
        scene.evaluate("scene => scene.fit()")
        page.locator("tf-graph-minimap, tf-graph-info").evaluate_all(
            "parts => parts.forEach(part => part.style.display = 'none')"
        )
        page.wait_for_timeout(2000)
        box = scene.locator("svg#svg > g#root").bounding_box()
        clip = {key: value + (-12 if key in "xy" else 24) for key, value in box.items()}
        page.screenshot(path=str(PICTURES / f"{name}.png"), clip=clip)


def photograph_graph(graph: Any, name: str, scopes: Sequence[str], size: tuple[int, int]) -> None:
    with tempfile.TemporaryDirectory() as logdir, graph.as_default():
        tf.summary.FileWriter(logdir, graph).close()
        photograph(logdir, name, scopes, size)


def quickstart() -> None:
    example = runpy.run_path(str(ROOT / "examples" / "quickstart.py"))
    build = example["build"]
    photograph_graph(in_new_graph(build)(), "after", ["layer", "squared_error"], (1000, 1000))
    for name in ("layer", "squared_error"):
        build.__globals__[name] = example[name].__wrapped__
    photograph_graph(in_new_graph(build)(), "before", [], (1000, 1000))


def gpt2() -> None:
    modules, build = models.gpt2(layers=1)
    decorate_everything(modules)
    scopes = ["model", "model/h0", "model/h0/attn", "model/h0/attn/multihead_attn"]
    photograph_graph(in_new_graph(build)(), "gpt2", scopes, (1500, 2000))


def bert_training() -> None:
    modules, build = models.bert_training()
    with vz.record(*modules):
        graph = in_new_graph(build)()
    with tempfile.TemporaryDirectory() as logdir:
        vz.view(graph).write(logdir)
        photograph(
            logdir, "bert-view", ["BertModel", "BertModel/bert", "create_optimizer"], (1500, 1300)
        )


def keras_unet() -> None:
    with tempfile.TemporaryDirectory() as logdir:
        script = ROOT / "examples" / "keras_unet.py"
        cold_python("-m", "visualizable", "run", "--logdir", logdir, script, env=_KERAS_3)
        photograph(logdir, "keras-unet", ["unet", "unet/residual", "metrics"], (1300, 1500))


def custom_loop() -> None:
    with tempfile.TemporaryDirectory() as logdir:
        script = ROOT / "examples" / "custom_loop.py"
        cold_python("-m", "visualizable", "run", "--logdir", logdir, script, env=_KERAS_3)
        photograph(logdir, "custom-loop", ["classify"], (1300, 1200))


@contextlib.contextmanager
def posed(saveable: Any, name: str, source: bool = True) -> Iterator[browser.Viewer]:
    """Yields the page to arrange, and then photographs it. Other people's code is left out."""
    with tempfile.TemporaryDirectory() as folder, browser.chromium(1400, 820) as page:
        saveable.save(Path(folder, "page.html"), source)
        page.goto(Path(folder, "page.html").as_uri())
        viewer = browser.Viewer(page)
        yield viewer
        viewer.role("searchbox").fill("")
        viewer.role("searchbox").blur()
        page.mouse.move(0, 0)
        page.screenshot(path=str(PICTURES / f"{name}.png"))


def explorer_gpt2() -> None:
    modules, build = models.gpt2()
    with vz.record(*modules), tf.Graph().as_default():
        logits = build()
    explorer = vz.explore(logits, feed_dict={"tokens:0": np.arange(64)[None]})
    with posed(explorer, "explorer-gpt2", source=False) as viewer:
        viewer.search("model/h0/attn/multihead_attn/softmax")
        viewer.role("navigation").get_by_role("button", name="attn", exact=True).click()
        viewer.menu("model/h0/attn/multihead_attn/softmax", "Show computation")


def explorer_bert() -> None:
    modules, build = models.bert_training()
    with vz.record(*modules), tf.Graph().as_default():
        step = build()
    with posed(vz.explore(step), "explorer-bert", source=False) as viewer:
        viewer.role("checkbox", "Gradients with forward ops").check()
        viewer.role("button", "Theme").click()
        viewer.search("layer_0/intermediate/dense_layer_2d/ret")
        viewer.role("navigation").get_by_role("button", name="layer_0").click()
        (name,) = [one for one in viewer.names() if one.endswith("dense_layer_2d/ret")]
        viewer.menu(name, "More information")


def small_cnn() -> None:
    example = runpy.run_path(str(ROOT / "examples" / "slowest_line.py"))
    cnn, images = example["cnn"], example["rings"](32)
    with posed(vz.schedule(cnn, images, xla=True), "schedule") as viewer:
        viewer.frame.locator(".step", has_text="The run").click()
        viewer.frame.locator(".total button").first.click()
        viewer.role("button", "Fit").click()
    with posed(vz.explore(cnn, images), "explorer-cnn") as viewer:
        viewer.search("cnn/conv/active")
        viewer.menu("cnn/conv/active", "Show computation")
        viewer.role("button", "Fit").click()


def cnn_diff() -> None:
    text = (ROOT / "examples" / "slowest_line.py").read_text()
    edited = text.replace("tf.nn.relu(", "swish(").replace('2, 2, "VALID"', '3, 2, "SAME"')
    edited += "def swish(x):\n    gate = tf.sigmoid(x)\n    return x * gate\n"
    views = []
    with tempfile.TemporaryDirectory() as folder:
        for side, source in (("before", text), ("after", edited)):
            path = Path(folder, side, "cnn.py")
            (path.parent / ".git").mkdir(parents=True)  # Paths are shown from their project's root.
            path.write_text(source)
            example = runpy.run_path(str(path))
            views.append(vz.view(example["cnn"], example["rings"](32)))
        with posed(vz.diff(*views), "diff"):
            pass


def exports() -> None:
    for script in sorted((PICTURES / "models").glob("*.py")):
        with tempfile.TemporaryDirectory() as logdir:
            cold_python("-m", "visualizable", "run", "--logdir", logdir, script, env=_KERAS_3)
            vz.explore(logdir).save(script.with_suffix(".svg"))


if __name__ == "__main__":
    in_tensorboard = (quickstart, gpt2, bert_training, keras_unet, custom_loop)
    for picture in (*in_tensorboard, explorer_gpt2, explorer_bert, small_cnn, cnn_diff, exports):
        if picture.__name__ in sys.argv[1:] or not sys.argv[1:]:
            picture()
