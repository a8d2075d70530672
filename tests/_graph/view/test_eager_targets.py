"""Under `record`, an eager tensor has a view, which every tool takes."""

import math

import numpy as np
import pytest
import tensorflow as tf
from support.eager_views import names_of, needs_capture, run_again
from support.helpers import TF2
from support.keras_kinds import keras  # noqa: F401
from support.page_values import Page

import visualizable as vz


@pytest.fixture
def images():
    return tf.constant([[0.5, -1.0, 2.0, 0.25], [1.5, 0.75, -0.5, 1.0]])


class Model:
    def __init__(self):
        self.weights = tf.Variable(np.linspace(-1, 1, 16, dtype="float32").reshape(4, 4))

    def __call__(self, x):
        hidden = tf.tanh(x @ self.weights)
        return hidden

    def step(self, x):
        with tf.GradientTape() as tape:
            used, _ = tf.split(self(x), 2)
            loss = tf.reduce_sum(used)
        gradient = tape.gradient(loss, self.weights)
        return loss, gradient


@needs_capture
class TestLookUps:
    def test_tensors_and_variables_have_names_and_lines(self, images):
        model = Model()
        with vz.record():
            y = model(images)
            later = y + 1
        view = vz.view(y)
        found = [view.name_of(thing).lower() for thing in (images, model.weights, y)]
        assert found == ["images:0", "model/weights:0", "model/hidden:0"]
        assert view.where(y).code == "hidden = tf.tanh(x @ self.weights)"
        assert view.where(model.weights).code == view.where(y).code
        with pytest.raises(vz.VisualizableError, match="did not lead to what was viewed"):
            view.name_of(later)

    def test_a_call_has_the_same_names_each_time(self, images):
        model, views = Model(), []
        tf.compat.v1.set_random_seed(None)  # This empties TensorFlow's caches of constants.
        with vz.record():
            for _ in range(3):
                results = model.step(images)
                views.append(vz.view(results))
        first, *later = (names_of(view) for view in views)
        assert later == [first, first]
        assert {name.partition("/")[0].lower() for name in first} == {"images", "model"}

    def test_a_gradient_is_one_and_leads_to_its_forward_line(self, images):
        model = Model()
        with vz.record():
            loss, gradient = model.step(images)
        view = vz.view(gradient)
        assert view.where(gradient).code == "hidden = tf.tanh(x @ self.weights)"
        assert "This computes gradients" in vz.tabulate(view, compute_flops=True)
        np.testing.assert_allclose(run_again(view)[0], gradient, rtol=1e-5)

    def test_a_layer_does_not_list_what_its_gradient_reads(self, images):
        model = Model()

        def total(x):
            return tf.reduce_sum(tf.exp(model(x)))

        with vz.record(), tf.GradientTape() as tape:
            loss = total(images)
            results = loss, tape.gradient(loss, model.weights)
        (row,) = (row for row in vz.summarize(results).rows if row.path == "total")
        assert row.outputs == "float32[]"

    def test_an_op_may_take_the_name_of_its_scope(self, images):
        with vz.record(), tf.name_scope("outer"):
            with tf.name_scope("my block") as scope:
                y = tf.add(images[0], 1.0, name=scope)
        block = "outer/my_block"
        assert names_of(vz.view(y), "AddV2") == [block]
        assert names_of(vz.view(y), "StridedSlice") == [f"{block}/strided_slice"]

    def test_several_results_may_be_ragged_sparse_or_plain(self, images):
        with vz.record():
            ragged = tf.RaggedTensor.from_row_lengths(tf.reshape(images, [-1]), [3, 5]) * 2
            sparse = tf.sparse.from_dense(images)
        again = run_again(vz.view({"a": ragged, "b": sparse, "c": None, "d": 0.5}))
        parts = tf.nest.flatten([ragged, sparse], expand_composites=True)
        assert [one.tolist() for one in again] == [one.numpy().tolist() for one in parts]


@needs_capture
class TestInputs:
    def test_one_from_outside_is_named_after_its_variable(self, keras, images):  # noqa: F811
        model = keras.Sequential([keras.Input([4]), keras.layers.Dropout(0.5)])
        batch, array = {"left": images + 1}, np.ones([2, 4], "float32")
        with vz.record():
            results = [model(images, training=True), model(batch["left"]) * 2, model(array) * 2]
        inputs = [names_of(vz.view(one), "Placeholder")[0] for one in results]
        assert inputs == ["images", "left", "array"]

    def test_reading_its_name_leaves_a_dictionary_of_locals_alone(self, images):
        settings = locals()
        with vz.record():
            doubled = images * 2
            shifted = doubled + 1
        seen = sorted(settings)
        assert seen == ["images", "self"]
        assert names_of(vz.view(shifted), "Placeholder") == ["images"]

    def test_it_keeps_its_name_when_the_variable_is_assigned_again(self, images):
        state = images + 1
        with vz.record():
            state = tf.tanh(state)
        assert names_of(vz.view(state)) == ["state", "state_1"]

    def test_a_value_that_went_through_numpy_is_a_constant(self, images):
        with vz.record():
            mask = (images.numpy() > 0).astype("float32")
            y = images * mask / float(tf.reduce_max(images))
        view = vz.view(y)
        assert names_of(view, "Placeholder") == ["images"] and not names_of(view, "Max")
        np.testing.assert_array_equal(run_again(view)[0], y)


@needs_capture
class TestTools:
    def test_the_explorer_has_the_values_as_they_were(self, keras, images):  # noqa: F811
        model, dropout = Model(), keras.layers.Dropout(0.5)
        before = model.weights.numpy()
        with vz.record():
            noisy = model(images) + tf.random.normal([2, 4])
            kept = dropout(noisy, training=True) * 2
        model.weights.assign_add(tf.ones([4, 4]))
        dropout(images, training=True)
        page = Page(kept)
        for name, value in {"noisy": noisy, "kept": kept, "weights": before}.items():
            np.testing.assert_allclose(page.numbers(name), np.ravel(value), rtol=1e-3, atol=1e-3)

    @pytest.mark.parametrize("is_compiled", [False, True])
    def test_it_has_what_a_function_drew(self, images, is_compiled):
        draw = tf.function(lambda x: x + tf.random.normal([2, 4]), jit_compile=is_compiled)
        with vz.record():
            twice = draw(images) * 2
        np.testing.assert_allclose(Page(twice).numbers("twice"), np.ravel(twice), 1e-3, 1e-3)

    def test_a_write_that_was_read_is_in_the_view(self, images):
        total = tf.Variable(tf.ones([2, 4]), trainable=False)
        with vz.record():
            before = total * 2
            total.assign_add(images)
            summed = before + total
        total.assign(tf.zeros([2, 4]))
        np.testing.assert_array_equal(run_again(vz.view(summed))[0], summed)
        np.testing.assert_array_equal(Page(summed).numbers("summed"), np.ravel(summed))

    @pytest.mark.parametrize("wrap", [tf.function, lambda function: function])
    def test_a_read_has_its_value_where_that_before_a_write_is_lost(self, images, wrap):
        total = tf.Variable(tf.ones([2, 4]), trainable=False)
        add = wrap(lambda x: total.assign_add(x) * 2)
        with vz.record():
            summed = add(images) + total
        np.testing.assert_array_equal(Page(summed).numbers("summed"), np.ravel(summed))

    def test_a_nan_is_found(self, images):
        with vz.record():
            root = tf.sqrt(images)
            loss = tf.reduce_sum(root)
        found = vz.find_nan(loss)
        assert (found.name, found.index) == ("root", (0, 1))

    def test_diff_sees_only_a_real_change(self, images):
        model = Model()
        with vz.record():
            y, changed = model(images), tf.abs(model(images))
        assert "No difference" in str(vz.diff(y, vz.view(tf.function(model), images)))
        assert "Different in 1 place" in str(vz.diff(y, changed))

    def test_a_view_is_stored_and_read_back(self, images, tmp_path):
        model = Model()
        with vz.record():
            y = model(images)
        vz.view(y).write(tmp_path)
        row = vz.summarize(tmp_path, compute_flops=True).rows[0]
        assert (row.params, row.flops) == (16, 72)
        assert vz.view(tmp_path).where("hidden").variable == "hidden"

    def test_a_frozen_layer_is_not_trainable(self, keras, images):  # noqa: F811
        model = keras.Sequential([keras.Input([4]), keras.layers.Dense(3), keras.layers.Dense(2)])
        model.layers[0].trainable = False
        with vz.record():
            y = model(images)
        assert "Trainable: 8 (32 B)\nNon-trainable: 15 (60 B)" in vz.tabulate(y)

    def test_looking_changes_no_tape_and_no_graph(self, images):
        model = Model()
        with vz.record():
            y = model(images)
        with tf.GradientTape() as tape:
            vz.explore(y), vz.find_nan(y), vz.tabulate(y, compute_vjp_flops=True)
        with tf.Graph().as_default() as graph:
            vz.explore(y)
        assert not tape.watched_variables() and not graph.get_operations()


@needs_capture
class TestRefusals:
    def test_a_tensor_that_was_not_recorded(self, images):
        with pytest.raises(vz.ArgumentError, match="(?s)not computed under `record`.*record\\(\\)"):
            vz.view(images + 1)

    def test_tensors_of_two_blocks(self, images):
        with vz.record():
            first = images + 1
        with vz.record():
            second = first + 1
        assert names_of(vz.view(second), "Placeholder") == ["first"]
        with pytest.raises(vz.ArgumentError, match="different training steps or `record` blocks"):
            vz.view([first, second])

    def test_a_tensor_of_a_step_long_past(self, images):
        model, losses = Model(), []
        with vz.record():
            for _ in range(4):
                loss, gradient = model.step(images)
                model.weights.assign_sub(gradient)
                losses.append(loss)
        assert len(names_of(vz.view(losses[-1]), "MatMul")) == 1
        with pytest.raises(vz.VisualizableError, match="have been dropped"):
            vz.view(losses[0])


def one_sided(x):
    if tf.reduce_sum(x) > 0:
        return x


def failure(function):
    with pytest.raises(vz.VisualizableError) as caught:
        vz.view(function, np.ones([2, 4], "float32"))
    return str(caught.value)


@needs_capture
@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * x.numpy().max(),
        lambda x: x * float(x[0, 0]),
        lambda x: x * math.sqrt(x[0, 0]),
        lambda x: np.asarray(x),
        lambda x: [row * 2 for row in x],
        lambda x: print(f"{x[0, 0]:.2f}"),
        one_sided,
    ],
)
def test_a_callable_that_cannot_be_traced_is_shown_the_way(function):
    name = "one_sided" if function is one_sided else "f"
    way = f"    with visualizable.record():\n        y = {name}(x)\n    visualizable.view(y)"
    assert failure(function).endswith(way)


@pytest.mark.parametrize("function", [lambda x: x @ x, lambda x: x.size_of, lambda x: float([x])])
def test_any_other_failure_is_not(function):
    assert "record()" not in failure(function)


@pytest.mark.skipif(TF2, reason="only TensorFlow 1 has no capture")
def test_nor_is_one_where_eager_code_has_no_graph():
    assert "record()" not in failure(lambda x: x.numpy())
