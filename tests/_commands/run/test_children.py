"""A NaN in a child process is reported, ends the run with 3, and leaves nothing waiting."""

import os
import sys
import tempfile

import pytest
from support.processes import cold_python, python

import visualizable as vz

HEAD = """\
import atexit, concurrent.futures, multiprocessing, os, sys, time

def trial(rate, results=None):
    import tensorflow.compat.v1 as tf
    with tf.Graph().as_default():
        w = tf.Variable(1.0)
        root = tf.sqrt(w)
        train = tf.train.GradientDescentOptimizer(rate).minimize(root)
        session = tf.Session()  # It is never closed, and only its last step makes a NaN.
        session.run(w.initializer)
        for _ in range(3):
            session.run(train)
    return results and results.put(1)

if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    idle = context.Process(target=time.sleep, args=[int(sys.argv[3])])
    idle.start()
    rate = float(sys.argv[2])
    try:
"""
TAIL = """
    finally:
        print("cleaned up")
"""
SWALLOWING = """\
        import visualizable._commands.run.children as children
        children._PATIENCE, children._MOST_SECONDS = 0.1, 0.5
        context.Process(target=trial, args=[rate]).start()
    finally:
        while True:
            try: time.sleep(1)
            except BaseException: pass
"""
WAYS = {
    "pool": "with context.Pool(1) as pool: pool.map(trial, [0.001, rate])",
    "open pool": "pool = context.Pool(2); pool.map(trial, [0.001, rate])",
    "executor": "list(concurrent.futures.ProcessPoolExecutor(1, context).map(trial, [rate]))",
    "queue": "q = context.Queue(); context.Process(target=trial, args=[rate, q]).start(); q.get()",
    "not joined": "context.Process(target=trial, args=[rate]).start()",
    "os.fork": "os.fork() or (atexit._clear(), trial(rate)); time.sleep(300)",
    "in the parent": "trial(rate)",
}


def run(folder, way, flags, method="fork", rate=1, idle=300, python=python):
    (folder / "s.py").write_text(HEAD + " " * 8 + WAYS.get(way, way) + TAIL)
    command = ["-m", "visualizable", "run", *flags, "--logdir", "L", "s.py", method, rate, idle]
    with tempfile.TemporaryDirectory() as temporary:  # pytest's are too long for a socket's path.
        result = python(*command, cwd=folder, check=False, env={"TMPDIR": temporary})
        assert not [name for name in os.listdir(temporary) if "visualizable" in name]
    assert "cleaned up" in result.stdout and "Traceback" not in result.stderr, result.stderr
    return result


def check_found(result, folder):
    assert result.returncode == 3, result.stderr
    assert result.stderr.count("s.py:7: root = tf.sqrt(w)") == 1 and "no NaN" not in result.stderr
    assert "built no graph" not in result.stderr
    (run,) = (path.parent for path in folder.glob("L/*/*.json") if '"blame"' in path.read_text())
    assert "root = tf.sqrt(w)" in vz.view(run)._facts.observed.blame.report


@pytest.mark.parametrize(
    "way", [way if way == "pool" else pytest.param(way, marks=pytest.mark.slow) for way in WAYS]
)
def test_a_nan_ends_the_run(tmp_path, way):
    check_found(run(tmp_path, way, ["--nan"]), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    "method", ["fork", "forkserver" if sys.version_info >= (3, 14) else "spawn"]
)
def test_a_child_that_imports_tensorflow_itself(tmp_path, method):
    check_found(run(tmp_path, "pool", ["--nan"], method, python=cold_python), tmp_path)


@pytest.mark.slow
def test_a_script_that_waits_for_the_lost_task_again(tmp_path):
    way = "pool = context.Pool(1)\n{0}try: pool.map(trial, [rate])\n{0}finally: pool.close(); pool.join()"
    check_found(run(tmp_path, way.format(" " * 8), ["--nan"]), tmp_path)


def test_a_script_that_swallows_the_exit_is_ended_with_its_children(tmp_path):
    (tmp_path / "s.py").write_text(HEAD + SWALLOWING)
    command = ["-m", "visualizable", "run", "--nan", "s.py", "fork", 1, 300]
    result = python(*command, cwd=tmp_path, check=False)
    assert result.returncode == 3 and "did not exit by itself" in result.stderr


def test_the_end_of_a_run_registers_no_fork_handler(tmp_path):
    """A pool may be forking just then, and would run the second half of a new pair of handlers."""
    spy = "import os; os.register_at_fork = lambda **handlers: print('registered')"
    (tmp_path / "s.py").write_text(f"{spy}; raise SystemExit(3)")
    result = python("-m", "visualizable", "run", "--nan", "s.py", cwd=tmp_path, check=False)
    assert result.returncode == 3 and "registered" not in result.stdout


def test_steps_ends_the_run_too(tmp_path):
    result = run(tmp_path, "pool", ["--steps", "2"])
    assert result.returncode == 0 and "stopped after 2 steps" in result.stderr


def test_the_all_clear_waits_for_the_children_and_counts_their_steps(tmp_path):
    result = run(tmp_path, "not joined", ["--nan"], rate=0.001, idle=0)
    assert result.returncode == 0
    assert "no NaN or Inf in 3 steps of child processes." in result.stderr.splitlines()[-1]
