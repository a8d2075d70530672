"""The strings that came from the run are left out, wherever they are stored."""

import collections

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support import graphcheck
from support.helpers import built

import visualizable as vz
from visualizable._commands.cli import main

MARK = "classified".upper()  # The text of this file must not hold it.
Pair = collections.namedtuple("Pair", "left right")


def stored(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def check_shared(view, folder, mark=MARK):
    """Check that only the full copy has the mark, and return the view without source."""
    view.write(folder / "whole", source="full")
    assert mark.encode() in stored(folder / "whole")
    vz.view(folder / "whole").write(folder / "default")
    vz.explore(view).save(folder / "default" / "page.html")
    assert mark.encode() not in stored(folder / "default")
    shared = folder / "shared"
    view.write(shared / "log", source=False)
    vz.view(folder / "whole").write(shared / "again", source=False)
    vz.explore(view).save(shared / "page.html", source=False)
    page = str(shared / "command.html")
    assert main(["explore", str(folder / "whole"), "--no-source", "-o", page]) == 0
    assert mark.encode() not in stored(shared)
    loaded = vz.view(shared / "log")
    assert graphcheck.differences(view.graph_def, loaded.graph_def) == []
    built(lambda: tf.import_graph_def(loaded.graph_def))
    assert [row.params for row in vz.summarize(loaded).rows] == [
        row.params for row in vz.summarize(view).rows
    ]
    return loaded


def chain(x, customers):
    for customer in customers:  # noqa: B007
        x = tf.tanh(x)
    return x


@pytest.mark.slow
@pytest.mark.parametrize(
    "customers, mark",
    [
        ([f"{MARK}{number}" for number in range(70)], MARK),
        ([f"é {MARK}-{number}@mail.org" for number in range(70)], MARK),
        ([MARK.lower().upper() for _ in range(70)], MARK),
        (range(2**33, 2**33 + 70), str(2**33)[:7]),
        ([f"{2**12}-{number:04}-{2**13}" for number in range(70)], f"-{2**13}"),
    ],
)
def test_a_loops_items_are_left_out(x, tmp_path, customers, mark):
    with vz.record():
        y = chain(x, customers)
        tf.gradients(y, x)
    loaded = check_shared(vz.view(y), tmp_path, mark)
    assert "/item_" in loaded.name_of(y) and loaded.name_of(y).endswith("/x:0")
    assert loaded.where(y).line == vz.view(y).where(y).line


@pytest.mark.slow
def test_a_loop_in_a_function_and_the_updates_of_its_variables(x, tmp_path):
    customers = [f"{MARK}{number}" for number in range(61)]
    with vz.record():
        y = tf.function(lambda x: chain(x, customers), autograph=False)(x)
        for customer in customers:  # noqa: B007
            y = y * tf.Variable(1.0, use_resource=True)
        tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(y))
    check_shared(vz.view(y), tmp_path)


def test_a_plain_count_and_the_codes_own_names_stay(x, tmp_path):
    with vz.record():
        y = chain(x, range(70))
        chain(y, ["x", "chain"])
    vz.view(y).write(tmp_path, source=False)
    assert vz.view(tmp_path).graph_def == vz.view(y).graph_def


def test_a_dictionarys_keys_are_left_out_and_parameters_are_not(tmp_path):
    def mix(features, scale, **more):
        mixed = {key: tf.tanh(value) * scale for key, value in {**features, **more}.items()}
        both = Pair(mixed, tf.abs(scale))
        return both

    spec = tf.TensorSpec([2])
    view = vz.view(mix, {MARK + "_a": spec, MARK + "_b": spec}, spec, **{MARK + "_c": spec})
    (row,) = vz.summarize(check_shared(view, tmp_path)).rows
    assert list(row.inputs) == ["features", "scale", "key 2"]
    assert row.inputs["features"] == {"key 0": "float32[2]", "key 1": "float32[2]"}
    assert list(row.outputs) == ["left", "right"]


class Head(tf.Module):
    def __init__(self):
        self.w = tf.Variable(2.0, use_resource=True)

    def __call__(self, x):
        return x * self.w


class Heads(tf.Module):
    def __init__(self, keys):
        self.heads = {key + "_head": Head() for key in keys}
        self.biases = {key: tf.Variable(1.0, use_resource=True) for key in keys}

    def __call__(self, x):
        return next(iter(self.heads.values()))(x) + next(iter(self.biases.values()))


def test_the_keys_under_which_a_module_keeps_its_parts_are_left_out(graph, tmp_path):
    check_shared(vz.view(Heads([MARK + "1", MARK + "2"]), tf.TensorSpec([2])), tmp_path)


def test_the_keys_under_which_a_keras_model_keeps_its_layers_are_left_out(graph, tmp_path):
    class Towers(tf.keras.Model):
        def __init__(self):
            super().__init__()
            self.towers = {MARK + key: tf.keras.layers.Dense(2) for key in "ab"}

        def call(self, x):
            return tf.add_n([tower(x) for tower in self.towers.values()])

    check_shared(vz.view(Towers(), tf.TensorSpec([1, 2])), tmp_path)


def test_the_values_of_strings_are_left_out_of_a_page(graph, tmp_path):
    words = tf.placeholder(tf.string, [1])
    with tf.Session() as session:
        page = vz.explore(tf.strings.length(words), session=session, feed_dict={words: [MARK]})
    for source in ("full", True, False):
        page.save(tmp_path / "page.html", source=source)
        assert (MARK.encode() in stored(tmp_path)) == (source == "full")


@pytest.mark.parametrize("tool", [vz.explore, vz.schedule])
def test_an_error_that_quotes_a_fed_string_is_left_out_of_a_page(graph, tmp_path, tool):
    words = tf.placeholder(tf.string, [1])
    with tf.Session() as session:
        page = tool(tf.strings.to_number(words), session=session, feed_dict={words: [MARK]})
    for source in ("full", True):
        page.save(tmp_path / "page.html", source=source)
        assert (MARK.encode() in stored(tmp_path)) == (source == "full")


def test_items_that_the_source_spells_are_names_by_default(x, tmp_path):
    with vz.record():
        y = chain(x, [f"floor{number}" for number in range(70)])
    vz.view(y).write(tmp_path / "default")
    vz.view(tmp_path / "default").write(tmp_path / "again")
    assert vz.view(tmp_path / "again").graph_def == vz.view(y).graph_def
    vz.view(lambda images: images["left"] + 1, {"left": x}).write(tmp_path / "input")
    assert vz.view(tmp_path / "input").graph_def.node[0].name == "left"
    vz.view(tmp_path / "again").write(tmp_path / "none", source=False)
    assert b"floor" in stored(tmp_path / "again") and b"floor" not in stored(tmp_path / "none")


def test_a_schedule_has_no_names_from_the_run(tmp_path):
    customers = [f"{MARK}{number}" for number in range(70)]
    schedule = vz.schedule(lambda x: chain(x, customers), np.ones([2], "float32"))
    assert any(MARK in step.name for step in schedule.steps)
    schedule.save(tmp_path / "page.html", source=False)
    assert MARK.encode() not in stored(tmp_path) and b"item_7/" in stored(tmp_path)
