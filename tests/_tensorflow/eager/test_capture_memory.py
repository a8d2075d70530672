"""The capture keeps nothing alive beyond its step, and holds no more as a program goes on."""

import gc
import warnings
import weakref
from collections import Counter, deque

import pytest
import tensorflow as tf
from eager_listening import BLOCKS, Notes, heard
from support.eager_views import names_of, needs_capture

import visualizable as vz
from visualizable._naming.core.tracking import recording_tracker
from visualizable._tensorflow import private
from visualizable._tensorflow.eager import backlog, held_values

pytestmark = needs_capture
each_block = pytest.mark.parametrize("block", BLOCKS)


@pytest.fixture
def no_collection():
    gc.disable()
    yield
    gc.enable()


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(backlog, "MOST_OPS", 100)
    monkeypatch.setattr(backlog, "_FIRST_SWEEP", 50)
    monkeypatch.setattr(recording_tracker, "_MOST_EXPRESSIONS", 16)


def step(w, state):
    noise = tf.random.normal([2])
    with tf.GradientTape() as tape:
        state = tf.tanh(state * w + noise)
        loss = tf.reduce_sum(state)
    gradient = tape.gradient(loss, w)
    w.assign_sub(0.1 * gradient)
    return state, loss, noise, gradient


@each_block
def test_no_tensor_outlives_its_step(block, no_collection):
    w, state, made = tf.Variable([1.0, 2.0]), tf.zeros(2), []
    with BLOCKS[block]():
        for _ in range(7):
            tensors = step(w, state)
            state = tensors[0]
            made.append(list(map(weakref.ref, tensors)))
            assert not any(tensor() is not None for old in made[:-2] for tensor in old)
            assert not any(tensor() is not None for old in made[:-1] for tensor in old[1:])
    del tensors, state
    assert not any(tensor() is not None for old in made for tensor in old)


@each_block
def test_a_variable_is_freed_once_other_steps_have_run(block, no_collection):
    with BLOCKS[block]():
        unused, trained = weakref.ref(tf.Variable(tf.ones(2))), []
        assert unused() is None
        for _ in range(2):
            w = tf.Variable([1.0, 2.0])
            trained.append(weakref.ref(w))
            for _ in range(5):
                step(w, tf.zeros(2))
        assert trained[0]() is None
    del w
    if block == "record":  # Its last writes refer back to it.
        gc.collect()
    assert trained[1]() is None


def carries_state(w, kept, losses):
    kept[:] = step(w, kept[0])[:1]


def keeps_losses(w, kept, losses):
    losses.append(step(w, kept[0])[1])


def infers(w, kept, losses):
    tf.tanh(kept[0] * w)


def infers_with_state(w, kept, losses):
    kept[0] = tf.tanh(kept[0] * w)


def has_no_weight(w, kept, losses):
    kept[0] = tf.tanh(kept[0] * 2.0)


def count_objects():
    """Count tensors, and our ops and notes. Other objects also fill caches of fixed sizes."""
    gc.collect()
    kinds = Counter(map(type, gc.get_objects()))
    ours = (kind for kind in kinds if str(kind.__module__).startswith("visualizable"))
    return sum(kinds[kind] for kind in {*ours, private.EagerTensor} if not issubclass(kind, str))


@pytest.mark.slow
@each_block
@pytest.mark.parametrize(
    "body", [carries_state, keeps_losses, infers, infers_with_state, has_no_weight]
)
def test_memory_is_bounded_in_a_block_that_is_never_left(block, body, small_limits):
    w, state, losses, counts = tf.Variable([1.0, 2.0]), [tf.zeros(2)], deque(), []
    with warnings.catch_warnings(), BLOCKS[block]():
        warnings.filterwarnings("ignore", "More than .* eager ops")
        for number in range(210):
            body(w, state, losses)
            if number % 160 < 50:
                counts.append(count_objects() - 2 * len(losses))  # A kept loss has a bare op.
    assert max(counts[50:]) < max(counts[:50]) + 50


def test_a_step_past_the_limit_is_told_and_is_not_whole(small_limits):
    class Whole(Notes):
        def ended_step(self, step):
            self.steps.append(step.is_whole)

    w = tf.Variable(1.0)
    with heard(Whole()) as notes:
        for length in (10, 110, 10):
            with tf.GradientTape() as tape:
                loss = w * 1.0
                for _ in range(length):
                    loss = tf.sin(loss)
            w.assign_sub(tape.gradient(loss, w))
    assert notes.steps == [True, False, True] and notes.overflows


def test_a_record_warns_once_past_the_limit_and_a_cut_view_says_so(small_limits):
    y = tf.constant(1.0)
    with pytest.warns(vz.VisualizableWarning, match="history is dropped") as caught, vz.record():
        first = tf.cos(y)
        for _ in range(250):
            y = tf.sin(y)
        apart = tf.square(3.0)
    assert len(caught) == 1
    assert len(names_of(vz.view(y))) < 100 and "dropped past" in str(vz.tabulate(y))
    assert "dropped" not in str(vz.tabulate(apart))
    with pytest.raises(vz.VisualizableError, match="have been dropped"):
        vz.view(first)


def gives_bytes(w, total, number):
    return total + tf.cast(tf.strings.length(b"%d" % number + b"x" * 2**14), tf.float32)


def drops_variables(w, total, number):
    return total + tf.reduce_sum(tf.Variable(tf.ones(2**12)) * 2)


def rewrites_a_variable(w, total, number):
    w.assign(tf.ones(2**12))
    return total + tf.reduce_sum(w * 2)


def never_applies_gradients(w, total, number):
    x = tf.random.normal([2**12])
    with tf.GradientTape() as tape:
        y = x * w
    return total + tape.gradient(y, w)[0]


def leaves_tapes_unused(w, total, number):
    with tf.GradientTape():
        w * 2
    return total


def bytes_in_tensors():
    """Add up the tensors and variables that live. Reads that share their memory count once."""
    gc.collect()
    found = gc.get_objects()
    tensors = [one for one in found if type(one) is private.EagerTensor]
    tensors += [one.value() for one in found if type(one) is private.ResourceVariable]
    strings = [one for one in tensors if one.dtype == tf.string]
    floats = {
        one._numpy().ctypes.data: one
        for one in tensors
        if one.dtype == tf.float32 and one.shape.rank
    }
    return held_values.size_of_results([*strings, *floats.values()])


@pytest.mark.slow
@each_block
@pytest.mark.parametrize(
    "body",
    [
        gives_bytes,
        drops_variables,
        rewrites_a_variable,
        never_applies_gradients,
        leaves_tapes_unused,
    ],
)
def test_bytes_are_bounded_where_no_step_ends(block, body, monkeypatch):
    monkeypatch.setattr(held_values, "MOST_BYTES", 2**17)
    w, total = tf.Variable(tf.ones(2**12)), 0.0
    before = bytes_in_tensors()
    with BLOCKS[block]():
        for number in range(100):
            total = body(w, total, number)
        assert bytes_in_tensors() - before < 5 * 2**17
