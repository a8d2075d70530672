"""The text leaves out a shared prefix, names methods with their class, and shows whole statements."""

import json

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import load

import visualizable as vz
from visualizable._commands.cli import main
from visualizable._graph.view.facts import Frame
from visualizable._graph.view.log.paths import found_paths

PROGRAM = """
class Encoder:
    def forward(self, x):
        w = tf.Variable(tf.ones([4, 4]))
        h = tf.matmul(
            x,  # the batch
            w,
            name="product"
            # Nothing more.
        )
        return tf.tanh(h)

class Decoder:
    def forward(self, x):
        def forward(x):
            return tf.exp(x) * tf.Variable(2.0)
        return forward(x) * tf.Variable(tf.ones([4]))

class Outer:
    def forward(self, x):
        return Encoder().forward(x) * tf.Variable(2.0)

def create_model():
    x = tf.placeholder(tf.float32, [2, 4])
    encoder = Encoder()
    decoder = Decoder()
    return x, decoder.forward(encoder.forward(x))

def train():
    return create_model()

def main():
    return train()
"""
PREFIX = "main/train/create_model/"
STATEMENT = "h = tf.matmul(x, w, name='product')"


@pytest.fixture
def program(tmp_path):
    return load(tmp_path, PROGRAM)


@pytest.fixture
def recorded(program):
    with tf.Graph().as_default() as graph, vz.record():
        x, y = program.main()
    return graph, x, y


def printed(capsys, *arguments):
    assert not main([str(argument) for argument in arguments])
    return capsys.readouterr().out


def paths_and_types(text):
    rows = [line.split("│")[1:3] for line in text.splitlines() if line.startswith("│")]
    return [(path.strip(), kind.strip()) for path, kind in rows if kind.strip()]


def table(*arguments, **options):
    return vz.tabulate(*arguments, console_kwargs={"width": 300}, **options)


def test_the_table_says_the_prefix_once_and_names_classes(recorded):
    text = table(recorded[0])
    assert text.count(PREFIX) == 1
    assert paths_and_types(text)[1:] == [
        ("main", "main"),
        ("…/train", "train"),
        ("…/create_model", "create_model"),
        ("encoder", "Encoder"),
        ("encoder/forward", "Encoder.forward"),
        ("decoder", "Decoder"),
        ("decoder/forward", "Decoder.forward"),
    ]


def test_the_prefix_is_that_of_the_rows_shown(recorded):
    text = table(recorded[0], row_filter=lambda row: row.depth == 4)
    assert [path for path, _ in paths_and_types(text)[1:]] == ["encoder", "decoder"]
    assert text.count(PREFIX) == 1


def test_a_traced_method_is_not_taken_for_the_one_that_it_calls(program):
    kinds = [
        kind for _, kind in paths_and_types(table(program.Outer().forward, tf.TensorSpec([2, 4])))
    ]
    assert kinds == ["Outer.forward", "Encoder", "Encoder.forward"]


@pytest.mark.parametrize("source", [True, False])
def test_a_log_keeps_the_classes_and_its_data_stays_whole(recorded, tmp_path, capsys, source):
    vz.view(recorded[0]).write(str(tmp_path / "log"), source=source)
    markdown = printed(capsys, "table", tmp_path / "log", "--format", "markdown")
    assert markdown.count(PREFIX) == 1 and "| encoder/forward | Encoder.forward |" in markdown
    rows = json.loads(printed(capsys, "table", tmp_path / "log", "--format", "json"))["rows"]
    assert (PREFIX + "encoder/forward", "forward") in [(row["path"], row["type"]) for row in rows]
    csv = printed(capsys, "table", tmp_path / "log", "--format", "csv")
    assert f"{PREFIX}encoder/forward,5,forward," in csv


@pytest.mark.parametrize("has_classes", [True, False])
def test_where_gives_the_file_class_and_statement(program, recorded, tmp_path, capsys, has_classes):
    vz.view(recorded[0]).write(str(tmp_path / "log"))
    if not has_classes:  # Earlier releases wrote none.
        file = tmp_path / "log" / "visualizable.json"
        document = json.loads(file.read_text())
        del document["classes"]
        file.write_text(json.dumps(document))
    assert printed(capsys, "where", tmp_path / "log", "product").splitlines()[-2:] == [
        f'  File "{program.__file__}", line 7, in Encoder.forward',
        "    " + STATEMENT,
    ]


def test_an_origin_keeps_the_function_and_the_lines(recorded):
    origin = vz.view(recorded[0]).where("product")
    assert origin.function == "forward" and len(origin.code.splitlines()) == 6


def test_the_schedule(recorded):
    graph, x, y = recorded
    with tf.Session(graph=graph) as session:
        for variable in graph.get_collection(tf.GraphKeys.GLOBAL_VARIABLES):
            session.run(variable.initializer)
        found = vz.schedule(y, session=session, feed_dict={x: np.ones([2, 4])})
    text = str(found)
    assert text.count(PREFIX) == 1 and "encoder/forward/product" in text
    assert all(name.startswith(PREFIX) for step in found.steps for name in step.sources)
    lines, functions = text.split("Time by line")[1].split("Time by function")
    assert STATEMENT in lines
    assert "  Encoder.forward  " in functions and "  Decoder.forward  " in functions


@pytest.mark.parametrize(
    "line, code, is_found",
    [
        (1, 'model = Sequential([\n    Dense(3, "relu"), Dense(\n        4),\n])', True),
        (2, 'Dense(3, "relu")', True),
        (2, "Dense(3, 'relu')", True),
        (2, "Dense(4)", True),
        (2, "Dense(5)", False),
        (3, "Dense(3, 'relu')", False),
        (99, "Dense(4)", False),
    ],
)
def test_a_file_is_found_by_a_part_of_a_statement(tmp_path, line, code, is_found):
    file = tmp_path / "listed.py"
    file.write_text('model = Sequential([\n    Dense(3, "relu"), Dense(\n        4),\n])\n')
    found = found_paths([Frame("listed.py", line, "<module>", code)], str(tmp_path))
    assert found["listed.py"] == (str(file) if is_found else "listed.py")
