"""A retrace is traced to the argument that changed, once for each function and argument."""

import numpy as np
import pytest
import tensorflow as tf
from support.helpers import needs_tf2
from support.messages import listening, said


@pytest.fixture
def changes(capsys):
    """Return a function that lists what was said to have changed since it was last called."""
    with listening():
        yield lambda: [line.partition(", since ")[2] or line for line in said(capsys, __file__)]


def test_each_argument_is_named_once_at_the_line_of_the_call(changes, capsys):
    @tf.function
    def step(x, rate):
        return x * rate

    for rate in (0.1, 0.2, 0.3):
        step(tf.ones([2]), rate)
    assert said(capsys, __file__) == [
        "visualizable: <step(tf.ones([2]), rate)>: step was traced again, "
        "since rate was 0.1 and is now 0.2"
    ]
    for size in (3, 4):
        step(np.ones([size], np.float32), rate=0.1)
    assert changes() == ["x was float32[2] and is now float32[3]"]


def test_a_part_of_an_argument(changes):
    @tf.function
    def step(batch, layers):
        return batch["image"] + len(layers)

    step({"image": tf.ones([2]), "label": tf.ones([1])}, [1])
    step({"image": tf.ones([3]), "label": tf.ones([1])}, [1])
    step({"image": tf.ones([3]), "label": tf.ones([1])}, [1, 1])
    assert changes() == [
        "batch['image'] was float32[2] and is now float32[3]",
        "layers was a list of 1 and is now a list of 2",
    ]


def test_a_dataset_is_known_by_its_elements(changes):
    count = tf.function(lambda data: tf.ones([]))
    count(tf.data.Dataset.range(4))
    count(tf.data.Dataset.range(4).batch(2))
    assert changes() == ["data.element_spec was int64[] and is now int64[?]"]


def test_an_object_that_is_made_for_each_call(changes):
    class Settings:
        pass

    @tf.function
    def step(settings):
        return tf.ones([])

    first, second = Settings(), Settings()
    step(first), step(second)
    was, now = (f"the Settings at {id(settings):#x}" for settings in (first, second))
    assert changes() == [f"settings was {was} and is now {now}"]


def test_making_variables_is_no_retrace_and_each_instance_has_its_own_traces(changes):
    class Scale(tf.Module):
        weight = None

        @tf.function
        def __call__(self, x):
            if self.weight is None:
                self.weight = tf.Variable(2.0)
            return x * self.weight

    first, second = Scale(), Scale()
    first(tf.ones([2])), first(tf.ones([2])), second(tf.ones([3]))
    assert changes() == []
    second(tf.ones([4]))
    assert changes() == ["x was float32[3] and is now float32[4]"]


def test_traces_that_were_asked_for_or_that_failed_raise_no_alarm(changes):
    square = tf.function(lambda x: tf.reshape(x, [2, 2]))
    with pytest.raises(ValueError):
        square(tf.ones([5]))
    square(tf.ones([4]))
    square.get_concrete_function(tf.TensorSpec([1, 4]))
    assert changes() == []


def test_the_smaller_last_batch_of_keras_raises_no_alarm(changes):
    model = tf.keras.Sequential([tf.keras.Input([2]), tf.keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    model.fit(np.ones([5, 2]), np.ones([5, 1]), batch_size=2, verbose=0)
    for size in (1, 3):
        model.predict_on_batch(np.ones([size, 2]))
    assert changes() == []


@needs_tf2
def test_a_function_that_is_made_for_each_call(changes):
    def double(x):
        return x * 2

    for _ in range(6):
        function = tf.function(double)
        function(tf.ones([]))
    assert changes() == [
        "it is a new function each time, made at HERE: function = tf.function(double)"
    ]


@needs_tf2
def test_a_model_that_is_loaded_for_each_call(changes, tmp_path):
    path = str(tmp_path / "model.keras")
    tf.keras.Sequential([tf.keras.Input([2]), tf.keras.layers.ReLU()]).save(path)
    for _ in range(6):
        model = tf.keras.models.load_model(path)
        model.predict_on_batch(np.ones([1, 2]))
    made = "made at HERE: model = tf.keras.models.load_model(path)"
    assert changes() == [f"it belongs to a new Sequential each time, {made}"]


def test_new_functions_that_are_each_called_often_raise_no_alarm(changes):
    for _ in range(5):
        function = tf.function(lambda x: x + 1)
        for _ in range(10):
            function(tf.ones([]))
    assert changes() == []


def test_many_traces_of_one_function_are_blamed_only_on_its_argument(changes):
    function = tf.function(lambda number: tf.constant(number))
    for number in range(6):
        function(number)
    assert changes() == ["number was 0 and is now 1"]


@needs_tf2
def test_a_saved_model_that_is_loaded_for_each_call(changes, tmp_path):
    module = tf.Module()
    module.steps = [tf.function(lambda: tf.ones([]), input_signature=[]) for _ in range(5)]
    tf.saved_model.save(module, str(tmp_path))
    for step in tf.saved_model.load(str(tmp_path)).steps:
        step()
    assert changes() == []
    for _ in range(5):
        loaded = tf.saved_model.load(str(tmp_path))
        loaded.steps[0]()
    made = "made at HERE: loaded = tf.saved_model.load(str(tmp_path))"
    assert changes() == [f"it is a new function each time, {made}"]
