"""The tab lists every run that the Graphs tab does, and follows TensorBoard's reloads."""

import json
import shutil
import time
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest
import tensorflow.compat.v1 as tf
from support import browser
from support.helpers import TF2, needs_tf2

import visualizable as vz


def graph_with(name):
    with tf.Graph().as_default() as graph:
        tf.tanh(tf.placeholder(tf.float32, [2], "x"), name)
    return graph


def log(folder, name, summaries=0):
    """Log a graph as a plain program does, after some summaries."""
    with graph_with(name).as_default() as graph, tf.summary.FileWriter(str(folder)) as writer:
        for step in range(summaries):
            writer.add_summary(tf.Summary(value=[{"tag": "loss", "simple_value": 1}]), step)
        if name:
            writer.add_graph(graph)


def board(*flags):
    where = ("--host", "127.0.0.1", "--port", 0, "--reload_interval", 1)
    return browser.served("-m", "tensorboard.main", *where, *flags)


def get(url, route, **query):
    with build_opener(ProxyHandler({})).open(f"{url}data/plugin/{route}?{urlencode(query)}") as got:
        return json.load(got)


def wait_for_graphs_tab(url, runs):
    deadline = time.monotonic() + 300
    while not runs <= set(get(url, "graphs/info")):
        assert time.monotonic() < deadline, get(url, "graphs/info")
        time.sleep(0.2)


@pytest.mark.slow
def test_labels_colons_links_schemes_and_late_graphs(tmp_path):
    first, second, bare = (tmp_path / name for name in ("12:30", "remote", "a:b"))
    log(first, "at_the_root", summaries=50)
    log(first / "scalars", None, summaries=3)
    log(tmp_path / "elsewhere" / "train", "linked")
    (first / "link").symlink_to(tmp_path / "elsewhere")
    vz.view(graph_with("viewed")).write(second / "view")
    log(second / "late", "far_and_late", summaries=50)
    log(bare / "plain", "unlabelled", summaries=50)
    spec = f"one:{first},two:file://{second},{bare}"
    with board("--logdir_spec" if TF2 else "--logdir", spec) as url:
        wait_for_graphs_tab(url, {"one/.", "one/link/train", "two/view", "two/late", "plain"})
        ops = {
            "one": "at_the_root",
            "one/link/train": "linked",
            "two/view": "viewed",
            "two/late": "far_and_late",
            f"{bare}/plain": "unlabelled",
        }
        assert set(get(url, "visualizable/runs")) == set(ops)
        for run, op in ops.items():
            assert op in json.dumps(get(url, "visualizable/data", run=run))


def test_links_that_lead_in_a_circle_are_followed_once(tmp_path):
    from visualizable._commands.tab.roots import Root

    for name, other in ("ab", "ba"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "other").symlink_to(tmp_path / other)
    (tmp_path / "a" / "up").symlink_to(tmp_path)
    root = Root(str(tmp_path))
    found = {root.name_in_tab(folder) for folder, _ in root.folders()}
    assert found == {".", "a", "b", "a/other", "b/other"}


@pytest.mark.slow
@needs_tf2  # Playwright needs a later Python than TensorFlow 1.15 runs on.
def test_it_follows_reloads_with_the_fast_data_server(tmp_path):
    logs = tmp_path / "logs"
    vz.view(graph_with("first")).write(logs / "b")
    with board("--logdir", logs) as url, browser.chromium() as page:
        follow_reloads(page, url, logs, page.locator("tb-webapp app-header-reload button").click)


def follow_reloads(page, url, logs, reload):
    page.goto(url + "#visualizable")
    frame = page.frame_locator("plugins-component iframe, iframe#dashboard")
    viewer, runs = browser.Viewer(page, frame), frame.get_by_label("Run", exact=True)

    def reload_until_listed(run):
        reload()
        runs.locator(f'option[value="{run}"]').wait_for(state="attached")

    log(logs.parent / "elsewhere", "late", summaries=50)
    (logs / "c").symlink_to(logs.parent / "elsewhere")
    wait_for_graphs_tab(url, {"c"})
    reload_until_listed("c")
    runs.select_option("c")
    viewer.node("late").evaluate("node => node.dataset.kept = 'yes'")

    # Neither a run that is listed before it nor more summaries draw it again.
    vz.view(graph_with("other")).write(logs / "a")
    version = get(url, "visualizable/version", run="c")
    with tf.Graph().as_default():
        tf.summary.FileWriter(str(logs / "c"), filename_suffix=".more").close()
    assert get(url, "visualizable/version", run="c") == version
    with page.expect_response(lambda response: "/version?" in response.url):
        reload_until_listed("a")
    assert runs.input_value() == "c" and viewer.node("late").get_attribute("data-kept")

    shutil.rmtree(logs.parent / "elsewhere")
    reload()
    frame.get_by_text("There is no run 'c' with a graph.").wait_for()
    log(logs.parent / "elsewhere", "rerun")
    reload()
    viewer.node("rerun").wait_for()

    runs.select_option("b")
    viewer.node("first").wait_for()
    vz.view(graph_with("second")).write(logs / "b")
    reload()
    viewer.node("second").wait_for()
    page.reload()
    viewer.node("second").wait_for()

    # The page of a link has the chosen run in its address.
    page.goto(f"{url}data/plugin/visualizable/page?run=c&show=graph")
    page.locator('[data-node="rerun"]').wait_for()
    page.get_by_label("Run", exact=True).select_option("a")
    page.locator('[data-node="other"]').wait_for()
    page.reload()
    page.locator('[data-node="other"]').wait_for()
