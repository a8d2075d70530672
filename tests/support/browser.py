"""The real TensorBoard, in the real Chromium."""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support.processes import ROOT

from visualizable._tools.page import chromium as _page


def tensorboard(logdir):
    """Serve a log directory in a block, which gets the address of the Graphs tab."""
    environment = {**os.environ, "BROWSER": "true"}  # a command that opens nothing
    return served(ROOT / "examples" / "show.py", logdir, 0, env=environment)


@contextlib.contextmanager
def served(*arguments, **options):
    """Run Python as a server on loopback, and yield the first address that it prints."""
    command = [sys.executable, *map(str, arguments)]
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")  # A pipe that nobody reads would fill up.
        with log.open("wb") as output:
            server = subprocess.Popen(command, stdout=output, stderr=output, **options)
        try:
            found = None
            while not found:
                time.sleep(0.1)
                printed = log.read_text("utf-8", "replace")
                assert server.poll() is None, printed
                found = re.search(r"http://127\.0\.0\.1:[1-9]\S+(?=\s)", printed)
            yield found.group()
        finally:
            server.terminate()
            server.wait()


@contextlib.contextmanager
def chromium(width=1400, height=900):
    """Yields a page."""
    with _page.chromium() as browser:
        page = browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(120_000)
        yield page


def open_saved(page, saveable, folder, **options):
    """Save an explorer or a schedule in a folder, and load it afresh."""
    saveable.save(folder / "page.html", **options)
    page.goto("about:blank")
    page.goto((folder / "page.html").as_uri())
    return page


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
