"""A thread is followed from its first tape, and other threads may finish or end its capture."""

import os
import signal
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import tensorflow as tf
from eager_listening import Notes, heard
from support.eager_views import names_of, needs_capture
from support.processes import python

import visualizable as vz
from visualizable._base import patches
from visualizable._tensorflow import private
from visualizable._tensorflow.eager import op_hooks, sources

pytestmark = needs_capture


def train(function=tf.sin, steps=3, x=1.0):
    w = tf.Variable(1.0)
    for _ in range(steps):
        with tf.GradientTape() as tape:
            loss = function(w * x)
        w.assign_sub(tape.gradient(loss, w))
    return loss


def in_thread(function, *arguments):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


@pytest.fixture
def quick_switches():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


def test_a_worker_that_trains_is_recorded_with_a_tensor_of_another_thread_as_an_input():
    with vz.record():
        x = tf.cos(2.0)
        loss = in_thread(train, tf.sin, 3, x)
    view = vz.view(loss)
    assert names_of(view, "Sin")[0].endswith("loss") and not names_of(view, "Cos")
    assert "x" in names_of(view, "Placeholder")


def test_a_worker_without_a_tape_is_said_not_to_be_recorded():
    with vz.record():
        y = in_thread(tf.square, 2.0)
    with pytest.raises(vz.ArgumentError, match="thread"):
        vz.view(y)


@pytest.mark.parametrize("skips_steps", [False, True])
def test_two_threads_have_their_own_steps(skips_steps, quick_switches):
    together = threading.Barrier(2, timeout=60)

    def work(function):
        together.wait()
        train(function, 12, -1.0)

    with heard(Notes(skips_steps=skips_steps)) as notes, ThreadPoolExecutor(2) as pool:
        list(pool.map(work, [tf.tanh, tf.exp]))
    assert len(notes.steps) == 24
    assert all(("Tanh" in step) != ("Exp" in step) for step in notes.steps if step)


def test_the_last_step_of_a_dead_thread_is_told_and_let_go():
    with heard(Notes()) as notes:
        loss = weakref.ref(in_thread(train))
        with tf.GradientTape():
            assert len(notes.steps) == 3 and loss() is None


def test_a_thread_stops_hearing_once_another_has_given_the_listener_enough():
    class Once(Notes):
        def ended_step(self, step):
            self.wants = type(self.wants).NOTHING

    with heard(Once()):
        in_thread(train)
        tf.sin(1.0)
        assert not private.context.context().op_callbacks


@pytest.mark.parametrize("block", [vz.record, lambda: heard(Notes(skips_steps=True))])
def test_blocks_may_begin_and_end_while_a_worker_trains(block, quick_switches):
    is_over, stepped = threading.Event(), threading.Semaphore(0)

    def work():
        try:
            while not is_over.is_set():
                train(lambda x: stepped.release() or tf.sin(x), 5)
        finally:
            stepped.release(1000)
        return list(private.context.context().op_callbacks)

    with ThreadPoolExecutor(1) as pool:
        worker = pool.submit(work)
        try:
            for number in range(25):
                with block():
                    for _ in range(number % 6):
                        stepped.acquire()
        finally:
            is_over.set()
        assert worker.result() == []
    assert [patch.what for patch in patches.active() if not patch.stays] == []


def test_another_thread_may_finish_at_any_moment(quick_switches):
    with heard(Notes(skips_steps=True)) as notes, ThreadPoolExecutor(1) as pool:
        worker = pool.submit(train, tf.sin, 30)
        while not worker.done():
            op_hooks.finish(notes)
        worker.result()
    assert len(notes.steps) == 30


@pytest.mark.slow
@pytest.mark.parametrize(
    ("steps", "options", "said"),
    [(1, [], "eager_step: training"), (30, ["--nan"], "no NaN or Inf in 30 steps")],
)
def test_run_follows_a_worker_that_trains(steps, options, said, tmp_path):
    (tmp_path / "worker.py").write_text(
        f"""
import threading
import tensorflow as tf
w = tf.Variable(1.0)
start = w * 2

def train():
    for _ in range({steps}):
        with tf.GradientTape() as tape:
            loss = tf.sin(w)
        w.assign_sub(tape.gradient(loss, w))

worker = threading.Thread(target=train)
worker.start()
worker.join()
"""
    )
    assert said in python("-m", "visualizable", "run", *options, "worker.py", cwd=tmp_path).stderr


@pytest.mark.skipif(not hasattr(signal, "SIGUSR1"), reason="needs signals")
def test_a_signal_may_finish_in_the_middle_of_an_op(monkeypatch):
    def new(*arguments):
        monkeypatch.undo()
        signal.raise_signal(signal.SIGUSR1)
        return sources.Sources.new(*arguments)

    before = signal.signal(signal.SIGUSR1, lambda *_: op_hooks.finish(notes))
    try:
        with heard(Notes()) as notes:
            train(steps=1)
            monkeypatch.setattr(sources.Sources, "new", new)
            tf.square(3.0)
            assert len(notes.steps) == 1
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert len(notes.steps) == 1


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_neither_waits_for_nor_tells_of_its_parents_threads():
    script = """
import os, sys, threading
sys.path.insert(0, sys.argv[1])
import tensorflow as tf
from eager_listening import Notes, heard

inside, forked = threading.Event(), threading.Event()

class Waiting(Notes):
    def ended_step(self, step):
        super().ended_step(step)
        inside.set()
        forked.wait()

def train():
    w = tf.Variable(1.0)
    for _ in range(2):
        with tf.GradientTape() as tape:
            loss = w * w
        w.assign_sub(tape.gradient(loss, w))

with heard(Waiting()) as notes:
    worker = threading.Thread(target=train)
    worker.start()
    inside.wait()
    child = os.fork()
    forked.set()
    if child:
        worker.join()
        os.waitpid(child, 0)
from visualizable._base import patches
print(len(notes.steps), [patch.what for patch in patches.active() if not patch.stays], flush=True)
os._exit(0)
"""
    done = python("-c", script, os.path.dirname(__file__))
    assert done.stdout.splitlines() == ["1 []", "2 []"]
