"""The explorer beside TensorBoard's Graphs tab, in one Chromium, on BERT with its optimizer."""

from __future__ import annotations

import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

from common import announce, in_new_graph, models, tf  # noqa: I001  (puts tests/ on the path)
from support import browser
from viewing import block, recorded

import visualizable as vz

ROUNDS = 7
# From the event until what it shows is in the document and a frame has been drawn.
TIMED = """async (target, [kind, shown]) => {
  const find = (root) => root.querySelector(shown);
  const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const [root, start] = [target.getRootNode(), performance.now()];
  target.dispatchEvent(new MouseEvent(kind, { bubbles: true }));
  do await frame(); while (!find(root));
  return (performance.now() - start) / 1000;
}"""


def in_tensorboard(page: Any, url: str, scope: str) -> tuple[float, float]:
    """Seconds to the first drawing, from the request for the graph, and for one expansion."""
    page.goto("about:blank")
    with page.expect_request(lambda request: "graphs/graph?" in request.url):
        page.goto(url)
    start = time.perf_counter()
    page.wait_for_selector("tf-graph-scene g.node", state="attached")
    first = time.perf_counter() - start
    page.wait_for_timeout(3000)
    shape = page.locator(f'g.node[data-name="{scope}"] > g.nodeshape').first
    return first, shape.evaluate(TIMED, ["dblclick", f'g.node[data-name^="{scope}/"]'])


def in_explorer(page: Any, file: Path, scope: str | None) -> tuple[float, float]:
    """The same, but from before the page is asked for."""
    page.goto("about:blank")
    start = time.perf_counter()
    page.goto(file.as_uri(), wait_until="commit")
    page.wait_for_selector("[data-node]", state="attached")
    first = time.perf_counter() - start
    page.wait_for_timeout(1000)
    node = page.locator(f'[data-node="{scope}"]' if scope else "[aria-expanded=false]").first
    inside = f'[data-node^="{node.get_attribute("data-node")}/"]'
    return first, node.evaluate(TIMED, ["click", inside])


def medians(pairs: list[tuple[float, float]]) -> tuple[float, ...]:
    return tuple(median(column) for column in zip(*pairs))


def bert(page: Any, folder: Path) -> None:
    modules, build = models.bert_training()
    graph = recorded(build, *modules)()
    with graph.as_default():
        tf.summary.FileWriter(str(folder / "plain"), graph).close()
    vz.view(graph).write(folder / "view")
    file = folder / "bert.html"
    vz.explore(graph).save(file)
    first, expansion = medians([in_explorer(page, file, "create_optimizer") for _ in range(ROUNDS)])
    size = file.stat().st_size / 1e6
    print(f"Explorer: {size:.1f} MB, drawn in {first:.2f} s, an expansion in {expansion:.3f} s")
    for name, scope in (("plain", "bert"), ("view", "create_optimizer")):
        with browser.tensorboard(folder / name) as url:
            browser.open_graph(page, url)  # so that it has read its logs
            theirs = medians([in_tensorboard(page, url, scope) for _ in range(ROUNDS)])
        print(
            f"TensorBoard, on the {name} graph: drawing takes {theirs[0] / first:.1f}x as long, "
            f"an expansion {theirs[1] / expansion:.1f}x"
        )


def large(page: Any, folder: Path) -> None:
    def build() -> None:
        x = tf.placeholder(tf.float32, [4])
        for _ in range(25_000):
            x = block(x)

    with vz.record():
        graph = in_new_graph(build)()
    vz.explore(graph).save(folder / "large.html")
    first, expansion = in_explorer(page, folder / "large.html", None)
    print(f"100,000 ops: drawn in {first:.1f} s, an expansion in {expansion:.2f} s")


if __name__ == "__main__":
    announce()
    with tempfile.TemporaryDirectory() as temporary, browser.chromium() as tab:
        bert(tab, Path(temporary))
        large(tab, Path(temporary))
