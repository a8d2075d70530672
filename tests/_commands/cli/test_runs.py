"""The runs of a log directory have labels, and `where` finds a real error's op among them."""

import io
import json
import os
import re
import signal
import sys
import tempfile
import time
import webbrowser
import zipfile

import pytest
from support.board import runs_under
from support.helpers import needs_python
from support.processes import cold_python, python

import visualizable as vz
from visualizable._commands.cli import main

SCRIPT = """\
import json, numpy as np, tensorflow.compat.v1 as tf
tf.enable_eager_execution()
try:
    import tf_keras as keras
except ImportError:
    keras = tf.keras
errors = {}

def fails(name, work):
    try:
        work()
    except tf.errors.OpError as error:
        errors[name] = str(error)

def parse(i):
    square = tf.reshape(tf.ones([i + 5]), [2, 2])
    return square

def decode(i):
    row = tf.reshape(tf.ones([i + 5]), [3, 3])
    return row

def model(x):
    flat = tf.reshape(x, [4])
    return tf.reduce_sum(flat * tf.Variable(1.0))

with tf.Graph().as_default():  # evaluation
    loss = model(tf.placeholder(tf.float32))

with tf.Graph().as_default():  # training
    batch = tf.data.make_one_shot_iterator(tf.data.Dataset.range(9).map(parse)).get_next()
    loss = model(batch)
    step = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    fails("in a graph's dataset", lambda: session.run(step))

with tf.Graph().as_default(), tf.Session() as session:  # export
    x = tf.placeholder(tf.float32)
    served = model(x)
    session.run(tf.global_variables_initializer())
    fails("in a model", lambda: session.run(served, {x: [1.0]}))
    tf.saved_model.simple_save(session, "saved", {"x": x}, {"y": served})

for _ in range(3):
    fails("in an eager dataset", lambda: next(iter(tf.data.Dataset.range(9).map(decode))))

@tf.function
def fold(x):
    folded = tf.reshape(x, [7, 7])
    return folded

fails("in a function", lambda: fold.get_concrete_function(tf.TensorSpec([None]))(tf.ones([2])))

if tf.__version__ >= "2":
    net = keras.Sequential([keras.layers.Dense(1)])
    net.compile("sgd", "mse")
    data = np.ones((2, 2), "float32")
    net.fit(data, data, validation_data=(data, data), verbose=0)  # fit

json.dump(errors, open("errors.json", "w"))
"""


def line_of(text):
    return SCRIPT[: SCRIPT.index(text)].count("\n") + 1


def run(folder, text, *arguments, python=python):
    (folder / "s.py").write_text(text)
    command = ["-m", "visualizable", "run", "--logdir", "L", "s.py", *arguments]
    return python(*command, cwd=folder, check=False)


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    result = run(folder, SCRIPT)
    assert result.returncode == 0, result.stderr
    return folder / "L", result.stderr, json.loads((folder / "errors.json").read_text())


def where(capsys, *arguments):
    assert main(["where", *map(str, arguments)]) == 0
    return capsys.readouterr()


def test_each_run_says_what_it_is_and_which_line_made_it(logged):
    logdir, said, _ = logged
    titles = runs_under(logdir).titles()
    for name, kind in (("graph", "training"), ("graph_1", "export"), ("graph_2", "evaluation")):
        label = f"{kind}, made at s.py:{line_of('# ' + kind)}"
        assert titles.pop(name) == f"{name} ({label})" and f"{name}: {label}\n" in said
    assert titles.pop("fold") == f"fold (made at s.py:{line_of('fold.get_')})"
    fitted = [f"({kind}, made at s.py:{line_of('# fit')})" for kind in ("evaluation", "training")]
    assert sorted(title.partition(" ")[2] for title in titles.values()) in ([], fitted)
    assert bool(titles) == ("train_function" in said or "step_on" in said)


def test_the_training_graph_is_chosen_and_the_command_says_so(logged, capsys):
    logdir = logged[0]
    first = next(iter(runs_under(logdir).find()))
    assert "(training" in runs_under(logdir).titles()[first]
    assert vz.view(logdir).graph_def == vz.view(logdir / first).graph_def
    assert main(["table", str(logdir)]) == 0
    assert f"visualizable: chose {logdir / first} (training, made at" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("error", "code"),
    [
        ("in a graph's dataset", "square = tf.reshape"),
        ("in an eager dataset", "row = tf.reshape"),
        ("in a model", "flat = tf.reshape"),
        ("in a function", "folded = tf.reshape"),
    ],
)
def test_a_whole_error_leads_to_its_line(logged, capsys, monkeypatch, error, code):
    logdir, _, errors = logged
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(errors[error].encode())))
    printed = where(capsys, logdir, "-").out
    assert code in printed, errors[error]
    found = set(re.findall(r"\w+ = tf.reshape", printed))
    # TensorFlow 2 does not always say which dataset's function failed.
    names_no_function = "dataset" in error and "Dataset_map" not in errors[error]
    assert found == ({"square = tf.reshape", "row = tf.reshape"} if names_no_function else {code})


def test_a_name_of_several_ops_lists_them_all(logged, capsys):
    printed = where(capsys, logged[0], "[[Reshape]]")
    found = re.findall(r"(\w+) = tf.reshape", printed.out)
    assert sorted(found) == ["flat", "flat", "flat", "folded", "row", "square"]
    assert "'Reshape' may be any of" in printed.err
    assert "in the dataset function Dataset_map_decode" in printed.out
    in_one_run = where(capsys, logged[0] / "graph", "Reshape").out
    assert sorted(re.findall(r"(\w+) = tf.reshape", in_one_run)) == ["flat", "row", "square"]


def test_an_unknown_node_gives_way_to_the_next_one(logged, capsys):
    printed = where(capsys, logged[0], "Bad.\n\t [[{{node fused}}]]\n\t [[IteratorGetNext]]")
    assert "no op is named 'fused'" in printed.err and "batch = tf.data" in printed.out
    assert main(["where", str(logged[0]), "Out of luck"]) == 1
    assert "the text names no op" in capsys.readouterr().err


def test_where_imports_no_tensorflow(logged):
    code = "import sys, visualizable._commands.cli as cli; assert cli.main(sys.argv[1:]) == 0\n"
    code += "print({'tensorflow', 'tensorflow_core', 'numpy'} & set(sys.modules))"
    released = os.path.join(os.path.dirname(__file__), "..", "..", "samples", "format-1")
    name = vz.view(released).graph_def.node[-1].name
    for arguments in ([logged[0], "Reshape"], [released, name]):
        printed = cold_python("-c", code, "where", *arguments).stdout
        assert ", line " in printed and printed.endswith("set()\n")


ENDINGS = """\
import multiprocessing, os, resource, signal, sys, threading, time
import tensorflow.compat.v1 as tf
tf.disable_eager_execution()
stop = lambda: os.kill(os.getpid(), signal.SIGTERM)
first = tf.constant(1.0)
child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[60])
child.start(), child.terminate(), child.join()
print(child.exitcode, flush=True)
if sys.argv[1] == "waiting":
    queue = tf.FIFOQueue(1, tf.float32).dequeue()
    threading.Timer(2, lambda: (tf.constant(2.0, name="last"), stop())).start()
    tf.Session().run(queue)
else:
    previous = signal.signal(signal.SIGTERM, lambda *both: (previous(*both), print("mine")))
    stop(), time.sleep(0.5), sys.stdout.flush()
    signal.signal(signal.SIGTERM, previous)
    last = tf.constant(2.0)
    stop()
print("alive", flush=True)
"""


@pytest.mark.slow
@pytest.mark.parametrize(("how", "printed"), [("waiting", "-15\n"), ("handled", "-15\nmine\n")])
def test_sigterm_writes_the_graph_and_still_ends_the_script(tmp_path, how, printed):
    result = run(tmp_path, ENDINGS, how, python=cold_python)
    assert (result.returncode, result.stdout) == (-signal.SIGTERM, printed)
    latest = max((tmp_path / "L").iterdir())  # Each thread has a default graph of its own.
    assert vz.view(latest).graph_def.node[-1].name == "last" and len(os.listdir(latest)) == 2


@needs_python(3, 9)
def test_a_zipped_script_finds_its_modules_after_changing_directory(tmp_path):
    with zipfile.ZipFile(tmp_path / "app.zip", "w") as archive:
        archive.writestr("__main__.py", "import os; os.chdir('/'); import helper")
        archive.writestr("helper.py", "print('found')")
    assert cold_python("-m", "visualizable", "run", "app.zip", cwd=tmp_path).stdout == "found\n"


def test_explore_keeps_only_the_latest_pages_and_no_temporary_folder(logged, tmp_path, monkeypatch):
    opened, cache = [], tmp_path / "cache" / "visualizable"
    cache.mkdir(parents=True)
    cache.chmod(0o755)
    for number in range(12):
        (cache / f"graph-{number:019}.html").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache.parent))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(webbrowser, "open", opened.append)
    assert main(["explore", str(logged[0] / "fold")]) == 0
    pages = sorted(cache.iterdir())
    assert len(pages) == 10 and opened == [pages[-1].as_uri()] and pages[-1].stat().st_size
    assert os.listdir(tmp_path) == ["cache"]
    assert [path.stat().st_mode & 0o777 for path in (cache, *pages)] == [0o700] + [0o600] * 10


@pytest.mark.slow
def test_the_worker_of_a_killed_process_removes_its_folder(tmp_path):
    code = "import os, signal; from visualizable._graph.execution.worker import process\n"
    code += "print(process.Worker(b'').folder, flush=True); os.killpg(0, signal.SIGKILL)"
    result = cold_python(
        "-c", code, env={"TMPDIR": str(tmp_path)}, start_new_session=True, check=False
    )
    assert result.stdout.startswith(str(tmp_path)), result.stderr
    for _ in range(600):
        if os.listdir(tmp_path):
            time.sleep(0.1)
    assert not os.listdir(tmp_path)
