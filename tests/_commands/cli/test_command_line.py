"""`visualizable run` and `visualizable where`."""

import json
import os
import pty
import signal
import subprocess
import sys

import pytest
from support.processes import ROOT, cold_python, python

import visualizable as vz

MODEL = """\
import tensorflow.compat.v1 as tf

def layer(x):
    größe = tf.abs(x)
    d = {"key": tf.exp(größe)}
    return d["key"]

graph = tf.Graph()
with graph.as_default():
    x = tf.constant(1.0)
    y = layer(x)
"""
NAMES = ["x", "layer/grosse", "layer/key"]
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(ROOT)}


def cli(folder, *arguments, python=cold_python, **options):
    return python("-m", "visualizable", *arguments, cwd=folder, **options)


def run(folder, text, **options):
    (folder / "train.py").write_text(text, encoding="utf-8")
    return cli(folder, "run", "--logdir", "out", "train.py", **options)


def names(path):
    return [node.name for node in vz.view(path).graph_def.node]


def test_run_and_where(tmp_path):
    result = run(tmp_path, MODEL + '    z = "\x1b[2J" and tf.exp(y)\nimport os; os.chdir("/")')
    assert result.stdout == ""
    assert "visualizable: wrote a graph to out/graph\n" in result.stderr
    assert "tensorboard --logdir out\n" in result.stderr
    assert names(tmp_path / "out") == [*NAMES, "z"]
    assert cli(tmp_path, "where", "out", "Exp:0").stdout.splitlines() == [
        "layer/key (Exp in the live graph)",
        f'  File "{tmp_path}/train.py", line 11, in <module>',
        "    y = layer(x)",
        f'  File "{tmp_path}/train.py", line 5, in layer',
        '    d = {"key": tf.exp(größe)}',
    ]
    assert cli(tmp_path, "where", "out", "z").stdout.endswith('z = "\\x1b[2J" and tf.exp(y)\n')
    unknown = cli(tmp_path, "where", "out", "layer/kex", check=False)
    (line,) = unknown.stderr.splitlines()
    assert unknown.returncode == 1 and "the nearest are layer/key" in line


@pytest.mark.parametrize("program", [["sub/show.py"], ["-m", "sub.show"], ["sub"]])
def test_the_script_sees_what_it_sees_under_python(tmp_path, program):
    (tmp_path / "sub").mkdir()
    for file in ("show.py", "__main__.py"):
        (tmp_path / "sub" / file).write_text(
            "import json, os, sys, __main__\n"
            "print(json.dumps([sys.argv, __name__, os.path.abspath(__file__), __package__,\n"
            "    vars(__main__) is globals(), sorted(globals()), list(map(os.path.abspath, sys.path)),\n"
            "    input(), 'tensorflow' in sys.modules]))\n"
            "sys.exit(3)\n"
        )
    arguments = [*program, "--logdir", "mine", "-m", "--", "-h"]
    plain = cold_python(*arguments, cwd=tmp_path, input="typed", check=False)
    ours = cli(tmp_path, "run", *arguments, input="typed", check=False)
    assert json.loads(ours.stdout) == json.loads(plain.stdout)
    assert ours.returncode == plain.returncode == 3
    assert "built no graph" in ours.stderr and not (tmp_path / "logs").exists()


def test_every_graph_is_a_run_and_a_crash_loses_none(tmp_path):
    more = """
for _ in range(6):
    with tf.Graph().as_default():
        again = tf.constant(2.0)

weights = []
@tf.function
def step(x):
    if not weights:
        weights.append(tf.Variable(1.0, use_resource=True))
    return layer(x * weights[0])

step.get_concrete_function(tf.TensorSpec([]))
raise KeyError("late")
"""
    result = run(tmp_path, MODEL + more, python=python, check=False)
    assert result.returncode == 1
    trace = result.stderr[result.stderr.index("Traceback") :].splitlines()
    assert "train.py" in trace[1] and trace[2].strip() == 'raise KeyError("late")'
    runs = {path.name: names(path) for path in (tmp_path / "out").iterdir()}
    assert runs["graph"] == NAMES
    assert list(runs.values()).count(["again"]) == 6
    assert [name for name in runs if name.startswith("step")] == ["step"]
    assert "step/layer/key" in runs["step"]


@pytest.mark.slow
def test_a_long_run_is_written_when_it_starts_and_at_ctrl_c(tmp_path):
    training = """
import signal, time
signal.signal(signal.SIGINT, signal.default_int_handler)
tf.Session(graph=graph).run(y)
with graph.as_default():
    later = tf.abs(y)
print("training", flush=True)
for _ in range(6000):  # Python misses a signal that comes just as a sleep starts, until it ends.
    time.sleep(0.1)
"""
    (tmp_path / "train.py").write_text(MODEL + training, encoding="utf-8")
    command = [sys.executable, "-m", "visualizable", "run", "train.py"]
    with subprocess.Popen(command, cwd=tmp_path, env=ENVIRONMENT, stdout=subprocess.PIPE) as script:
        try:
            assert script.stdout.readline() == b"training\n"
            assert names(tmp_path / "logs") == NAMES
        finally:
            script.send_signal(signal.SIGINT)
    assert script.returncode == (-signal.SIGINT if sys.version_info >= (3, 8) else 1)
    assert names(tmp_path / "logs") == [*NAMES, "later"]
    assert len(list(tmp_path.rglob("*tfevents*"))) == 1


@pytest.mark.parametrize(
    "saved",
    [
        MODEL.replace("\n", "\r\n").replace("    ", "\t").encode("utf-8-sig"),
        ("# coding: latin-1\n" + MODEL).encode("latin-1"),
    ],
    ids=["bom, crlf and tabs", "latin-1"],
)
def test_scripts_as_people_save_them(tmp_path, saved):
    (tmp_path / "mes modèles").mkdir()
    (tmp_path / "mes modèles" / "réseau 1.py").write_bytes(saved)
    result = cli(tmp_path, "run", "--logdir=à voir", "mes modèles/réseau 1.py", python=python)
    assert "tensorboard --logdir 'à voir'" in result.stderr
    assert names(tmp_path / "à voir") == NAMES
    assert vz.view(tmp_path / "à voir").where("Abs").code == "größe = tf.abs(x)"


def test_a_warning_that_python_shows_once_is_not_repeated(tmp_path):
    tracing = """
import warnings
traced = tf.function(lambda x: layer(x))
for size in range(3):
    warnings.warn("once only")
    traced.get_concrete_function(tf.TensorSpec([size]))
"""
    assert run(tmp_path, MODEL + tracing, python=python).stderr.count("UserWarning: once only") == 1


def test_include_adds_an_installed_package(tmp_path):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages" / "zoo.py").write_text(MODEL, encoding="utf-8")
    (tmp_path / "train.py").write_text("import zoo")
    path = {"PYTHONPATH": os.pathsep.join([str(ROOT), str(tmp_path / "site-packages")])}
    cli(tmp_path, "run", "--include", "zoo", "train.py", python=python, env=path)
    assert names(tmp_path / "logs") == NAMES


@pytest.mark.slow
def test_long_work_shows_progress_only_on_a_terminal(tmp_path):
    (tmp_path / "big.pbtxt").write_text(
        "".join(f'node {{ name: "n{i}" op: "NoOp" }}\n' for i in range(10_000))
    )
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "visualizable", "where", "big.pbtxt", "n1"]
    subprocess.run(command, cwd=tmp_path, env={**ENVIRONMENT, "TERM": "xterm"}, stderr=theirs)
    assert b"Naming 10,000 ops" in os.read(ours, 10_000)
    (line,) = cli(tmp_path, *command[3:], check=False).stderr.splitlines()
    assert line.startswith("visualizable: big.pbtxt: a saved graph has no source lines")


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["missing.py"], "missing.py: No such file or directory"),
        (["-m", "missing"], "missing: no such module"),
        (["."], ".: is not a script, and holds no __main__.py"),
        (["binary"], "binary: is not Python source: it holds null bytes"),
        (["--logdir", "binary/logs", "ran.py"], "binary/logs: cannot write there: Not a directory"),
        (["--include", "zoo", "ran.py"], "zoo: cannot include it: no such file, folder or module"),
    ],
)
def test_bad_input_stops_before_the_script_runs(tmp_path, arguments, message):
    (tmp_path / "binary").write_bytes(b"\0")
    (tmp_path / "ran.py").write_text("print('ran')")
    result = cli(tmp_path, "run", *arguments, check=False)
    assert (result.returncode, result.stdout, result.stderr) == (
        1,
        "",
        f"visualizable: {message}\n",
    )
    assert sorted(os.listdir(tmp_path)) == ["binary", "ran.py"]
