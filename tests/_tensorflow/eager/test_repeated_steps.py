"""A step that repeats the last is linked only if it is needed, and is then just as it would be."""

import weakref

import numpy as np
import pytest
import tensorflow as tf
from eager_listening import Notes, heard
from support.eager_views import needs_capture

from visualizable._tensorflow.eager import op_frames, step_rounds
from visualizable._tensorflow.eager.eager_graphs import EagerGraph

pytestmark = needs_capture


class Graphs(Notes):
    """Asks for every third step, and notes all that a second run and a report would use of it."""

    def needs_step(self, written, results):
        self.asked = [handle._id for handle in written], [one.numpy() for one in results]
        return len(self.steps) % 3 == 0

    def ended_step(self, step):
        graph = EagerGraph("step", step.ops)
        nodes = [(n.name, n.op, list(n.input)) for n in graph.as_graph_def().node]
        values = {at: one.tolist() for at, one in {**graph.feeds, **graph.first_values}.items()}
        lines = [op_frames.lines_of(op.site)[-2:] for op in step.ops]
        self.steps.append((nodes, values, lines, len(step.updates), len(step.results)))


def loop(change=lambda number, w, other: w * w, steps=13):
    tf.random.set_seed(1)
    w, other, total = tf.Variable([1.0, 2.0]), tf.Variable([3.0, 4.0]), tf.Variable(0.0, False)
    for number, batch in enumerate(tf.data.Dataset.range(steps, output_type=tf.float32)):
        x = tf.cos(batch) + tf.random.normal([2])
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(x * 2.0 * w * tf.sin(change(number, w, other)))
        w.assign_sub(0.001 * tape.gradient(loss, w))
        total.assign_add(loss)
    tf.random.set_seed(None)
    return w, total, loss


def another_line(number, w, other):
    if number == 7:
        return w * w
    return w * w


def another_gradient(number, w, other):
    @tf.custom_gradient
    def square(x):
        def gradient(dy):
            half = dy * x
            return half * 2.0 if number == 7 else half + half

        return x * x, gradient

    return square(w)


CHANGES = {
    "gradient": another_gradient,
    "op": lambda number, w, other: w + w if number == 7 else w * w,
    "line": another_line,
    "read": lambda number, w, other: w * (other if number == 7 else w).read_value(),
    "argument": lambda number, w, other: tf.raw_ops.Mul(x=w, y=other if number == 7 else w),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("large", [1, 2**15], ids=["temporaries", "all held"])
def test_a_step_is_the_same_linked_late_and_one_that_differs_is_never_skipped(
    change, large, monkeypatch
):
    monkeypatch.setattr(step_rounds, "_LARGE", large)
    at_once, late = Graphs(), Graphs(skips_steps=True)
    for listener in (at_once, late):
        with heard(listener):
            loop(CHANGES[change])
    skipped = [number for number, step in enumerate(late.steps) if step is None]
    assert skipped == [2, 4, 5, 8, 10, 11]
    assert late.steps == [None if at in skipped else one for at, one in enumerate(at_once.steps)]


def test_a_listener_is_asked_with_all_the_written_variables_and_the_loss():
    with heard(Graphs(skips_steps=True)) as notes:
        w, total, _ = loop(steps=6)
    assert notes.asked[0] == [w.handle._id, total.handle._id]
    np.testing.assert_array_equal(notes.asked[1], [loop(steps=5)[2]])


def test_a_new_kind_of_step_is_learned():
    with heard(Notes(skips_steps=True)) as notes:
        loop(lambda number, w, other: w * w if number < 5 else w + w, steps=12)
    assert len(notes.steps) == 12 and notes.steps[8:11] == [None] * 3


def test_nothing_is_skipped_beside_a_listener_that_needs_each_step():
    with heard(Notes(skips_steps=True)) as first, heard(Notes()) as second:
        loop(steps=6)
    assert first.steps == second.steps and all(first.steps)


def test_the_tensors_of_a_large_step_are_not_held(monkeypatch):
    monkeypatch.setattr(step_rounds, "_MOST_BYTES", 16)
    with heard(Notes(skips_steps=True)) as notes:
        loop(steps=6)
    assert all(notes.steps)


def test_a_large_tensor_inside_a_gradient_is_not_held():
    @tf.custom_gradient
    def doubled(x):
        def gradient(dy):
            inner = dy * x
            inners.append(weakref.ref(inner))
            return inner + inner

        return x * x, gradient

    w, inners, alive = tf.Variable(tf.ones([2**14])), [], []
    with heard(Notes(skips_steps=True)) as notes:
        for _ in range(6):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(doubled(w))
            w.assign_sub(0.1 * tape.gradient(loss, w))
            alive.append(inners[-1]() is not None)
    assert notes.steps[2:5] == [None] * 3 and not any(alive)


def test_a_call_site_stays_as_python_specialises_the_call():
    class Sites(Notes):
        def ended_step(self, step):
            self.steps.append([op.site for op in step.ops])

    w = tf.Variable([1.0])
    with heard(Sites()) as notes:
        for _ in range(40):
            w.assign(sum([abs(w), w[0]]) / 2)
    assert len(notes.steps) == 40 and all(step == notes.steps[1] for step in notes.steps[1:])


def test_an_op_that_reads_a_variable_itself_begins_the_next_step_with_all_its_inputs():
    w = tf.Variable(1.0)
    with heard(Graphs()) as notes:
        data = tf.sin(w)
        for _ in range(3):
            w.assign_sub(tf.raw_ops.Mul(x=data, y=w))
    kinds = [[kind for _, kind, _ in step[0] if kind in ("Sin", "Mul")] for step in notes.steps]
    assert kinds == [["Sin", "Mul"], ["Mul"], ["Mul"]]
