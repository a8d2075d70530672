"""Our own logs give the same results where TensorFlow is not installed, and do not import it."""

import json
import os
import re
import shutil
import sysconfig
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
import tensorflow.compat.v1 as tf
from support import browser
from support.helpers import TF2
from support.processes import ROOT, cold_python, python

import visualizable as vz
from visualizable._graph.analysis import stored_shapes
from visualizable._graph.view.log import dataset_files, reader
from visualizable._graph.view.log.labels import FACTS_FILE, Label
from visualizable._graph.view.log.log_directory import datasets_file
from visualizable._graph.view.view import contents_of

SAMPLES = ROOT / "tests" / "samples"
LOOPS = """\
import sys
import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()
width = int(sys.argv[1])


def model(x):
    rows = tf.reshape(x, [-1, 4])
    hidden = tf.matmul(rows, tf.Variable(tf.ones([4, width])))
    kernel = tf.Variable(tf.ones([width, width]))
    step = lambda count, state: (count + 1, tf.tanh(tf.matmul(state, kernel)))
    _, last = tf.while_loop(lambda count, state: count < 3, step, [0, hidden])
    return last


loss = tf.reduce_sum(model(tf.placeholder(tf.float32, [None, 6, 4])))
tf.train.GradientDescentOptimizer(0.1).minimize(loss)
"""
KERAS = """\
import sys
import numpy as np
from tensorflow import keras

width = int(sys.argv[1])
layers = [keras.layers.SimpleRNN(width), keras.layers.BatchNormalization()]
model = keras.Sequential([keras.Input([5, 3]), *layers, keras.layers.Dropout(1 / width)])
model.compile(keras.optimizers.Adam(1 / width), "mse")
model.fit(np.ones([6, 5, 3]), np.ones([6, width]), batch_size=4, verbose=0)
"""
WATCHED = """\
import sys
import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()
x = tf.placeholder(tf.float32, [None, 3])
hidden = tf.matmul(x, tf.Variable(tf.ones([3, int(sys.argv[1])])))
loss = tf.reduce_mean(tf.log(hidden))
train = tf.train.GradientDescentOptimizer(0.01).minimize(loss)
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for step in range(40):
        session.run([loss, train], {x: np.full([2, 3], 30.0 - step)})
"""
PROGRAMS = {"loops": (LOOPS,), "keras": (KERAS,), "watched": (WATCHED, "--nan", "--profile")}
READ_ALL = """\
import contextlib, io, json, sys, types
import visualizable as vz
from visualizable._commands import cli
from visualizable._commands.tab import plugin
from werkzeug import test, wrappers

found = {}
for command in (
    "table old", "table old --flops", "table old --flops --format json", "where old MatMul",
    "explore old -o page.html", "diff old new", "diff old new --format json -o page.html",
    "diff old old",
):
    with open("page.html", "w"), contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            code = cli.main(command.split())
        except SystemExit as end:
            code = end.code
    with open("page.html", encoding="utf-8") as page:
        found[command] = [code or 0, printed.getvalue(), page.read()]
found["tabulate"] = vz.tabulate("old", compute_flops=True)
found["diff"] = str(vz.diff(vz.view("old"), vz.view("new")))
imported = ["tensorflow" in sys.modules]

plugin.runs_in_graphs_tab = lambda context: set()
routes = plugin.Plugin(types.SimpleNamespace(logdir="old", flags=None)).get_plugin_apps()

def get(route, **query):
    request = test.create_environ(query_string=query)
    return json.loads(wrappers.Response.from_app(routes[route], request).get_data())

found["tab"] = {run: get("/data", run=run) for run in get("/runs")}
json.dump([found, [*imported, "tensorflow" in sys.modules]], sys.stdout)
"""


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    """The variables with which `python -S` finds every installed package but TensorFlow's."""
    links = tmp_path_factory.mktemp("site-packages")
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if not re.match(r"tensorflow|keras|tf[_-]", package.name.lower()):
            (links / package.name).symlink_to(package)
    environment = {"PYTHONPATH": os.pathsep.join(map(str, (ROOT, links)))}
    attempt = cold_python("-S", "-c", "import tensorflow", env=environment, check=False)
    assert "No module named 'tensorflow'" in attempt.stderr
    return environment


def as_an_older_release_wrote(folder):
    for path in folder.rglob(FACTS_FILE):
        stored = json.loads(path.read_text())
        kept = {key: value for key, value in stored.items() if key not in ("op_defs", "shapes")}
        path.write_text(json.dumps(kept, separators=(",", ":")))


@pytest.mark.parametrize(
    "name",
    ["loops", *(pytest.param(name, marks=pytest.mark.slow) for name in ("keras", "watched"))],
)
def test_every_result_is_the_one_that_tensorflow_gives(name, bare, tmp_path):
    script, *flags = PROGRAMS[name]
    (tmp_path / "train.py").write_text(script)
    for logdir, width in (("old", 4), ("new", 8)):
        command = ("run", "--logdir", logdir, *flags, "train.py", width)
        python("-m", "visualizable", *command, cwd=tmp_path, check=not flags)

    without, _ = json.loads(cold_python("-S", "-c", READ_ALL, env=bare, cwd=tmp_path).stdout)
    beside, (by_commands, by_tab) = json.loads(cold_python("-c", READ_ALL, cwd=tmp_path).stdout)
    as_an_older_release_wrote(tmp_path)
    expected, _ = json.loads(python("-c", READ_ALL, cwd=tmp_path).stdout)
    for key, result in expected.items():
        assert without[key] == result == beside[key], key
    assert not by_commands and not (by_tab and TF2)  # TensorBoard 1 imports it to send a response.
    codes = [result[0] for result in expected.values() if isinstance(result, list)]
    assert codes == [0, 0, 0, 0, 0, 1, 1, 0]
    assert expected["tab"] and not any("error" in data for data in expected["tab"].values())
    assert all(data["values"]["previews"] for data in expected["tab"].values() if flags)


@pytest.mark.slow
def test_tensorboard_serves_the_tab(bare):
    environment = {**os.environ, **bare, "BROWSER": "true"}
    show = ("-S", ROOT / "examples" / "show.py", SAMPLES / "format-1-shapes", 0)
    with browser.served(*show, env=environment) as url:
        plugin = url.partition("#")[0].rstrip("/") + "/data/plugin/visualizable"
        for run in ("tensorflow-1.15", "tensorflow-2.22"):
            with build_opener(ProxyHandler({})).open(f"{plugin}/data?run={run}") as response:
                assert json.load(response)["title"] == "model"


def test_the_tests_of_the_analysis_that_need_no_tensorflow(bare):
    tests = ROOT / "tests" / "_graph" / "analysis" / "test_stored_answers.py"
    options = ("--noconftest", "-p", "no:cacheprovider")
    environment = {**bare, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    cold_python("-S", "-m", "pytest", *options, tests, env=environment)


LOG = SAMPLES / "format-1-shapes" / "tensorflow-1.15"  # Every TensorFlow can run this one.
REFUSED = {
    "backward FLOPs": ("table", LOG, "--vjp-flops"),
    "shapes that the log does not hold": ("table", LOG, "--input", "Placeholder=2,6,4"),
    "values": ("explore", LOG, "--feed", "Placeholder=1", "-o", "page.html"),
    "without the definitions of its ops": ("diff", *[SAMPLES / "format-1"] * 2),
    "which is no log of visualizable's": ("table", SAMPLES / "checkpoint-0.1.0"),
}


@pytest.mark.parametrize("purpose", REFUSED)
def test_what_takes_tensorflow_says_so(purpose, bare, tmp_path):
    command = ("-S", "-m", "visualizable", *REFUSED[purpose])
    done = cold_python(*command, env=bare, cwd=tmp_path, check=False)
    (line,) = done.stderr.splitlines()
    assert done.returncode and not done.stdout
    assert "is needed for " in line and purpose in line and "pip install tensorflow" in line


@pytest.mark.parametrize("command", [("table", "nope"), ("diff", LOG, "nope")])
def test_a_mistyped_path_does_not_ask_for_tensorflow(command, bare, tmp_path):
    done = cold_python("-S", "-m", "visualizable", *command, env=bare, cwd=tmp_path, check=False)
    assert done.stderr == "visualizable: nope: No such file or directory\n"


def test_help_lists_what_works_and_each_other_name_says_what_it_lacks(bare):
    script = """\
import pydoc, visualizable as vz
assert "summarize(" in pydoc.plain(pydoc.render_doc(vz))
for name in vz.__all__:
    try:
        getattr(vz, name)
    except vz.VisualizableError as error:
        assert name not in dir(vz) and "pip install tensorflow" in str(error)
        print(name)
"""
    assert "vfun" in cold_python("-S", "-c", script, env=bare).stdout.split()


@pytest.mark.parametrize("sample", ["format-1", "format-1-watched", "format-1-settings"])
def test_an_older_log_gives_the_same_figures_or_none(sample, bare):
    command = ("-m", "visualizable", "table", SAMPLES / sample, "--flops")
    done = cold_python("-S", *command, env=bare, check=False)
    assert done.stdout == ("" if done.returncode else python(*command).stdout)
    assert not done.returncode or "TensorFlow 1.15 or 2.x is needed for " in done.stderr


@pytest.mark.slow
def test_a_log_that_was_read_before_tensorflow_was_imported_still_runs():
    script = f"""\
import sys, numpy, visualizable as vz
view, other, third = (vz.view({str(LOG)!r}) for _ in range(3))
for each in (view, other, third):
    vz.tabulate(each, compute_flops=True)
assert "tensorflow" not in sys.modules
print(vz.summarize(view, compute_vjp_flops=True).to_json())
import tensorflow.compat.v1 as tf
tf.disable_v2_behavior()
tf.import_graph_def(other.graph_def)
vz.explore(third, inputs={{"Placeholder": numpy.ones([1, 6, 4])}})
vz.schedule(other)
"""
    expected = vz.summarize(LOG, compute_vjp_flops=True).to_json()
    assert json.loads(cold_python("-c", script).stdout) == json.loads(expected)


def open_batch(x):
    return tf.matmul(tf.reshape(x, [-1, 4]), tf.ones([4, 4]))


def test_a_fault_in_the_shapes_leaves_a_whole_log(tmp_path, monkeypatch):
    view = vz.view(open_batch, tf.TensorSpec([None, 6, 4]))
    monkeypatch.setattr(stored_shapes, "Analysis", None)
    with pytest.warns(vz.VisualizableWarning, match="will need TensorFlow.*fault in visualizable"):
        view.write(tmp_path)
    assert "shapes" not in json.loads((tmp_path / FACTS_FILE).read_text())
    assert vz.tabulate(tmp_path, compute_flops=True) == vz.tabulate(view, compute_flops=True)


def test_where_in_a_dataset_function_that_calls_others(tmp_path):
    facts = contents_of(vz.view(lambda x: tf.function(tf.abs)(x), tf.TensorSpec([]))).facts
    assert facts.functions
    entries = [dataset_files.entry("parse", facts)]
    dataset_files.write(datasets_file(str(tmp_path), 1), Label("datasets", 1), entries)
    (graph,) = reader.read_all(str(tmp_path), print)
    assert graph.contents.index.names()


def test_the_stored_shapes_hold_no_text(tmp_path):
    vz.view(open_batch, tf.TensorSpec([None, 6, 4])).write(tmp_path)
    ((question, answer),) = json.loads((tmp_path / FACTS_FILE).read_text())["shapes"].items()
    assert re.fullmatch("[0-9a-f]{32}", question)
    assert set(re.findall("[A-Za-z]+", json.dumps(answer))) <= {"true", "null"}


@pytest.mark.parametrize(
    "damage",
    [
        {"op_defs": "?"},
        {"op_defs": "/w=="},
        {"shapes": {"a": 1}},
        {"shapes": {"a": [{"b": []}, 1]}},
        *({"shapes": {"a": [{"0": [shape]}, True]}} for shape in ([-6, 4], [1.5], "64")),
        {"shapes": {"a": [{"0": [[6, 4]]}, "false"]}},
    ],
)
def test_damage_to_the_new_keys_is_named(damage, tmp_path):
    path = Path(shutil.copytree(LOG, tmp_path / "log"), FACTS_FILE)
    path.write_text(json.dumps({**json.loads(path.read_text()), **damage}))
    with pytest.raises(vz.VisualizableError, match="visualizable.json: is damaged"):
        vz.view(path.parent)


def test_an_answer_about_other_ops_is_not_taken(tmp_path):
    path = Path(shutil.copytree(LOG, tmp_path / "log"), FACTS_FILE)
    stored = json.loads(path.read_text())
    stored["shapes"] = dict.fromkeys(stored["shapes"], ({"99999": [[1]]}, True))
    path.write_text(json.dumps(stored))
    damaged, whole = (vz.summarize(log, compute_flops=True) for log in (path.parent, LOG))
    assert damaged.rows == whole.rows
