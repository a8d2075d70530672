"""The real TensorBoard, in the real Chromium."""

import contextlib
import os
import re
import shutil
import subprocess
import sys

from support.helpers import ROOT

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@contextlib.contextmanager
def tensorboard(logdir):
    """Yields the address of the Graphs tab."""
    command = [sys.executable, str(ROOT / "examples" / "show.py"), str(logdir), "0"]
    environment = {**os.environ, "BROWSER": "true"}  # a command that opens nothing
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            found = filter(None, (re.search(r"http://\S+", line) for line in server.stdout))
            yield next(found).group()
        finally:
            server.terminate()


@contextlib.contextmanager
def chromium(width=1400, height=900):
    """Yields a page."""
    from playwright.sync_api import sync_playwright

    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    path = next(filter(None, map(shutil.which, names)), None)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=FLAGS)
        page = browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(120_000)
        yield page
        browser.close()


@contextlib.contextmanager
def watched(page):
    """Fails if the page logs an error, or asks anything of a host other than this one."""
    faults = []

    def requested(request):
        if not request.url.startswith(("file:", "data:", "blob:", "http://127.0.0.1:")):
            faults.append(request.url)

    listeners = {
        "pageerror": lambda error: faults.append(error.stack),
        "console": lambda message: message.type == "error" and faults.append(message.text),
        "request": requested,
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    try:
        yield faults
    finally:
        for event, listener in listeners.items():
            page.remove_listener(event, listener)
    assert not faults


class Viewer:
    """The explorer in a page or a frame, as a user handles it."""

    def __init__(self, page, frame=None):
        self.page, self.frame = page, frame or page
        self.frame.locator("[data-node]").first.wait_for()

    def node(self, name):
        return self.frame.locator(f'[data-node="{name}"]')

    def names(self, selector=""):
        nodes = self.frame.locator("[data-node]" + selector)
        return set(nodes.evaluate_all("nodes => nodes.map(node => node.dataset.node)"))

    def role(self, role, name=None):
        return self.frame.get_by_role(role, name=name, exact=True)

    def text(self, selector):
        return " ".join(self.frame.locator(selector).all_inner_texts())

    def search(self, text):
        self.role("searchbox").fill(text)
        self.page.keyboard.press("Enter")

    def menu(self, name, command):
        self.node(name).click(button="right")
        self.role("menuitem", command).click()

    def top(self, name):
        box = self.node(name).bounding_box()
        return box["x"] + box["width"] / 2, box["y"]


def open_graph(page, url):
    """TensorBoard reads its logs in the background, so the first try may find none."""
    from playwright.sync_api import TimeoutError

    for wait in (15, 30, 120):
        page.goto("about:blank")
        page.goto(url)
        with contextlib.suppress(TimeoutError):
            page.wait_for_selector("tf-graph-scene g.node", state="attached", timeout=wait * 1000)
            return
    raise AssertionError(f"no graph was drawn at {url}")


def expand(page, scope):
    page.locator(f'g.node[data-name="{scope}"] > g.nodeshape').first.dispatch_event("dblclick")
    page.wait_for_selector(f'g.node[data-name^="{scope}/"]', state="attached")


def drawn(page):
    """Node name -> label, for all that is on the canvas."""
    return dict(
        page.locator("tf-graph-scene g.node").evaluate_all(
            """nodes => nodes.map(node => [
                node.dataset.name, node.querySelector(':scope > .nodelabel')?.firstChild?.data
            ])"""
        )
    )
