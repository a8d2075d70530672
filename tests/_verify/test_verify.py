"""`visualizable verify`, as a user types it.

Each use starts two processes that import TensorFlow, so a script holds many cases, a graph each.
"""

import contextlib
import io
import os
import tempfile

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import needs_tf2
from support.processes import ROOT, cold_python

from visualizable._cli import main

HEADER = """
import os, random, shutil, sys
import numpy as np
import tensorflow.compat.v1 as tf
from visualizable import vfun
tf.disable_v2_behavior()
sgd = tf.train.GradientDescentOptimizer(0.1)

@vfun
def build_model(resource=False):
    g_w = tf.Variable(tf.random_normal([2, 2]), use_resource=resource)
    d_w = tf.Variable(tf.random_normal([2, 2]), use_resource=resource)
    loss = tf.reduce_sum(g_w @ tf.tanh(d_w))
    return loss

@vfun
def with_average(x):
    mean = tf.Variable(0.0, trainable=False, name="mean")
    tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, tf.assign_add(mean, x, name="bn_update"))

@vfun
def two_layers():
    z = tf.Variable([1.0])
    a = tf.Variable([2.0])
    return z * tf.exp(a)
"""
MISTAKES = """
stored = ["Variable", "Variable_1", "kept"]
def case(function):
    with tf.Graph().as_default(), tf.Session() as session:
        function(session)

@case
def gan(session):
    loss = build_model()
    chosen = [v for v in tf.trainable_variables() if "d_" in v.name or "_1" in v.name]
    unharmed = [v for v in tf.trainable_variables() if ":0" in v.name]
    tf.train.AdamOptimizer().minimize(loss, var_list=chosen)

@case
def decay(session):
    loss = build_model(resource=True)
    decayed = [v for v in tf.trainable_variables() if not v.op.name.startswith("Variable_")]
    loss += tf.add_n([tf.nn.l2_loss(v) for v in decayed])

@case
def frozen(session):
    loss = build_model()
    free = [v for v in tf.trainable_variables() if v.name[-4:] != "_1:0"]
    sgd.minimize(loss, var_list=free)

@case
def control_inputs(session):
    loss = build_model()
    with_average(loss)
    ops = [op for op in tf.get_collection(tf.GraphKeys.UPDATE_OPS) if op.name.startswith("bn")]
    with tf.control_dependencies(ops):
        tf.identity(loss)

@case
def assign_ops(session):
    build_model()
    session.run(tf.global_variables_initializer())
    found = [v for v in tf.global_variables() if v.op.name in stored]
    session.run([v.assign(tf.train.load_variable("old/model", v.op.name)) for v in found])

@case
def load(session):
    build_model(resource=True)
    session.run(tf.global_variables_initializer())
    for v in tf.global_variables():
        if v.name[:-2] in stored:
            v.load(np.ones([2, 2]), session)

@case
def saver(session):
    build_model()
    tf.get_variable("kept", [])
    session.run(tf.global_variables_initializer())
    matching = [v for v in tf.global_variables() if v.op.name in stored]
    tf.train.Saver(matching).restore(session, "old/model")

@case
def warm_start(session):
    build_model()
    names = {v.op.name: v for v in tf.global_variables() if v.op.name in stored}
    tf.train.init_from_checkpoint("old/model", names)
    session.run(tf.initializers.global_variables())

@case
def by_order(session):
    two_layers()
    for value, v in enumerate(sorted(tf.global_variables(), key=lambda v: v.name)):
        v.load([value], session)

@case
def fetches(session):
    loss = build_model()
    with_average(loss)
    step = sgd.minimize(loss)
    print([v.name for v in tf.global_variables()])
    updates = [u for u in tf.get_collection("update_ops") if u.op.name.startswith("bn_")]
    session.run(tf.global_variables_initializer())
    session.run([step, updates])
"""
HARMLESS = """
assert sys.argv[1:] == ["--steps", "3"]
print("chatter")
shutil.rmtree("logs")
os.makedirs("logs")
os.makedirs("fresh/run")
np.save("weights.npy", np.zeros(1))
assert np.load("weights.npy") == 0
drawn = [random.random(), np.random.rand(), np.random.default_rng().random(), hash("text")]

with tf.Graph().as_default(), tf.Session() as session:
    build_model()
    tf.get_variable("kept", [])
    saver = tf.train.Saver(max_to_keep=1)
    saver.recover_last_checkpoints(["old/model"])
    saver.restore(session, "old/model")
    session.run(tf.global_variables_initializer())
    values = session.run(tf.global_variables())
    saver.save(session, "old/other")
    saver.save(session, "old/model")
    session.run(tf.global_variables_initializer())
    saver.restore(session, "old/model")
    assert (session.run(tf.global_variables()[0]) == values[0]).all()
    tf.train.Checkpoint(w=tf.global_variables()[0]).write("old/model")

with tf.name_scope("tower"):
    loss = build_model() * sum(drawn) + two_layers()[0]
    with_average(loss)
tf.summary.scalar("loss", loss)
copy = tf.assign(*tf.trainable_variables()[:2])
with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS, "tower/bn")):
    step = tf.train.AdamOptimizer().minimize(loss, tf.train.create_global_step())
with tf.train.MonitoredTrainingSession(checkpoint_dir="logs") as session:
    session.run(copy)
    try:
        session.run(step)
    finally:
        os.system("touch trained")
"""
FAILING = """
loss = build_model()
sgd.minimize(loss, var_list=[v for v in tf.trainable_variables() if v.name.startswith("V")])
"""
FUNCTION = """
import os
import tensorflow as tf
from visualizable import vfun
w = tf.Variable([1.0])
manager = tf.train.CheckpointManager(tf.train.Checkpoint(w=w), "old", max_to_keep=1)
manager.save()
manager.save()
module = tf.Module()
module.w = w
tf.saved_model.save(module, "exported")
with tf.summary.create_file_writer("logs").as_default():
    tf.summary.write("w", w, step=0)
tf.keras.Sequential([tf.keras.Input([1]), tf.keras.layers.Dense(1)]).save_weights("old.weights.h5")

@vfun
def model(x):
    y = tf.tanh(x * w)
    return y

@tf.function
def train(x):
    y = model(x)
    w.assign_sub(tf.square(y) if "Tanh" in y.name else y)

train(tf.ones([1]))
os.system("touch trained")
"""


def files_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def verify(folder, script, *arguments, is_tidy=True):
    """Return the status, stdout and stderr, after checking that no file has changed."""
    (folder / "train.py").write_text(script)
    (folder / "tmp").mkdir()
    before, out, err = files_in(folder), io.StringIO(), io.StringIO()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("PYTHONPATH", str(ROOT))
        patch.setenv("TMPDIR", str(folder / "tmp"))
        patch.setattr(tempfile, "tempdir", None)
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            status = main(["verify", *(arguments or ["train.py"])])
    assert not is_tidy or files_in(folder) == before
    return status, out.getvalue(), err.getvalue()


def with_checkpoint(folder):
    with tf.Graph().as_default(), tf.Session() as session:
        for name, shape in (("Variable", [2, 2]), ("Variable_1", [2, 2]), ("kept", [])):
            tf.get_variable(name, shape)
        session.run(tf.global_variables_initializer())
        tf.train.Saver().save(session, str(folder / "old" / "model"))
    return folder


def said_at(report, script, code):
    """Return what a report says under the one line of a script that holds `code`."""
    (line,) = (number for number, text in enumerate(script.splitlines(), 1) if code in text)
    blocks = (block.partition("\n") for block in report.split("\n\n"))
    return "\n".join(rest for title, _, rest in blocks if title.endswith(f"train.py:{line}"))


@pytest.fixture(scope="module")
def mistakes(tmp_path_factory):
    status, out, err = verify(with_checkpoint(tmp_path_factory.mktemp("a")), HEADER + MISTAKES)
    assert status == 1, err
    return out


@pytest.mark.parametrize(
    "code, said",
    [
        ("chosen = ", "'d_' in name is now true: Variable → build_model/g_w"),
        ("var_list=chosen", "g_w"),
        ("decayed = ", "startswith('Variable_') is no longer true: Variable_1 → build_model/d_w"),
        ("tf.add_n", "L2Loss"),
        ("free = ", "Variable_1 → build_model/d_w"),
        ("var_list=free", "d_w"),
        ("ops = [op", "startswith('bn') is no longer true: bn_update → with_average/"),
        ("found = ", "Variable → build_model/g_w, Variable_1 → build_model/d_w"),
        ("v.assign(", "assigned without the decorators, but initialized with them"),
        ("v.name[:-2]", "reads the name: Variable"),
        ("v.load(np", "assigned without the decorators, but initialized with them"),
        ("matching = ", "reads the name: Variable"),
        ("Saver(matching)", "restored without the decorators, but initialized with them"),
        ("names = {", "reads the name: Variable"),
        ("tf.initializers.", "restored without the decorators, but initialized with them"),
        ("sorted(", "reads the name: Variable → two_layers/z"),
        ("v.load([value]", "assigned with another value with the decorators"),
        ("updates = ", "startswith('bn_') is no longer true"),
        ("tf.assign_add", "run by the first step only without the decorators: bn_update"),
    ],
)
def test_a_mistake_is_reported_at_its_line(mistakes, code, said):
    assert said in said_at(mistakes, HEADER + MISTAKES, code), mistakes


@pytest.mark.parametrize("code", ["unharmed = ", "print("])
def test_an_innocent_use_of_a_name_is_not_blamed(mistakes, code):
    assert not said_at(mistakes, HEADER + MISTAKES, code), mistakes


@pytest.mark.slow
def test_a_harmless_script_is_the_same_and_neither_trains_nor_changes_a_file(tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "graph.pbtxt").write_text("mine")
    np.save(tmp_path / "weights.npy", np.ones(1))
    script = HEADER + HARMLESS
    status, out, err = verify(with_checkpoint(tmp_path), script, "-m", "train", "--steps", "3")
    assert status == 0, out + err
    assert out.startswith("Same, apart from names: ") and " ops in 2 graphs." in out
    line = script.splitlines().index("        session.run(step)") + 1
    assert f"was ended before its first step, at train.py:{line}." in out
    assert "kept from removing or moving logs" in out
    assert "train will run twice" in err and "chatter" not in out + err


@pytest.mark.slow
def test_a_script_that_fails_only_with_the_decorators_is_different(tmp_path):
    status, out, _ = verify(tmp_path, HEADER + FAILING)
    assert status == 1 and out.startswith("Different: the script fails only with the decorators.")
    assert "ValueError: No variables to optimize" in out
    assert "startswith('V') is no longer true" in said_at(out, HEADER + FAILING, "sgd.minimize")


@pytest.mark.slow
@needs_tf2
def test_a_tf_function_is_compared_and_never_run(tmp_path):
    (tmp_path / "old.weights.h5").write_text("mine")
    for name in ("old/ckpt-1.index", "exported/variables/variables.index"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text("mine")
    status, out, err = verify(tmp_path, FUNCTION)
    assert status == 1, out + err
    said = said_at(out, FUNCTION, "w.assign_sub")
    assert "'Tanh' in name is no longer true: Tanh → model/y" in said and "Square" in said
    assert "before its first step, a call of train" in out


@pytest.mark.slow
@needs_tf2
def test_a_fit_that_runs_no_decorated_code_is_no_trouble(tmp_path):
    script = """
import numpy as np, visualizable as vz
from tensorflow import keras
@vz.vfun
def build():
    return keras.Sequential([keras.Input([2]), keras.layers.Dense(1)])
model = build()
model.compile("sgd", "mse")
model.fit(np.ones([2, 2]), np.ones([2, 1]), verbose=0)
"""
    status, out, err = verify(tmp_path, script)
    assert status == 0 and out.startswith(("Nothing was verified", "Same")), out + err


@pytest.mark.slow
def test_a_script_without_decorators_or_an_end_is_not_called_the_same(tmp_path):
    script = HEADER + "x, session = tf.ones([]), tf.Session()\nwhile True: session.run(x)"
    status, out, _ = verify(tmp_path, script)
    assert status == 0 and out.startswith("Nothing was verified: no decorated code built a graph.")
    assert "was ended at its 1,000th run of one call" in out


@pytest.mark.parametrize(
    "script, arguments, said",
    [
        ("", ["absent.py"], "absent.py: No such file or directory"),
        ("", ["-m", "absent"], "absent: no such module"),
        ("print(1)", [], "train.py built no graph"),
        ("1 / 0", [], "ZeroDivisionError"),
        (
            "print('give --data'); raise SystemExit(4)",
            [],
            "exits with 4. Its output ends with:\n  give",
        ),
        ("import os; os._exit(5)", [], "ends abruptly, with the status 5"),
    ],
)
def test_trouble_has_the_status_2(tmp_path, script, arguments, said):
    status, out, err = verify(tmp_path, script, *arguments)
    assert (status, out) == (2, "") and said in err


def test_no_way_of_python_changes_an_old_file_and_the_script_reads_what_it_wrote(tmp_path):
    script = """
import os, pathlib, shutil, tempfile
pathlib.Path("a").write_text("new")
with open("b", "a") as file:
    file.write(" and more")
with tempfile.NamedTemporaryFile("w", dir=".", delete=False) as file:
    file.write("replaced")
os.replace(file.name, "c")
os.mkdir("backup")
shutil.move("d", "backup")
os.system("ln -s ../e backup/link")
open("backup/link", "w").close()
pathlib.Path("e").unlink()
os.close(os.open("e", os.O_WRONLY | os.O_TRUNC))
texts = [open(name).read() for name in ("a", "b", "c", "backup/d")]
assert texts == ["new", "old and more", "replaced", "old"], texts
"""
    for name in "abcde":
        (tmp_path / name).write_text("old")
    assert "built no graph" in verify(tmp_path, script)[2]


def test_an_old_file_that_another_program_moves_into_a_new_folder_is_not_lost(tmp_path):
    (tmp_path / "old").write_text("mine")
    os.utime(tmp_path / "old", (0, 0))
    verify(tmp_path, "import os; os.mkdir('new'); os.system('mv old new')", is_tidy=False)
    assert (tmp_path / "new" / "old").read_text() == "mine"


def test_an_interrupted_check_leaves_nothing_behind(tmp_path):
    (tmp_path / "train.py").write_text(
        "import os, signal, time\n"
        "os.mkdir('made')\n"
        "os.kill(os.getppid(), signal.SIGTERM)\n"
        "try: time.sleep(60)\n"
        "finally: os.system('touch saved')\n"
    )
    options = {"cwd": tmp_path, "env": {"TMPDIR": str(tmp_path)}, "check": False}
    result = cold_python("-m", "visualizable", "verify", "train.py", **options)
    assert result.returncode > 128 and os.listdir(tmp_path) == ["train.py"]
