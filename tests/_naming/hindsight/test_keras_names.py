"""A Keras layer's box and line are those of the code that wired it."""

import contextlib
import json
import pickle
import textwrap

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import TF2, load, needs_tf2
from support.keras_kinds import IS_2_15, IS_EARLY_KERAS_3, keras  # noqa: F401

import visualizable as vz

ROW = np.ones((1, 4), "f")
CUBE = np.ones((2, 5, 4), "f")


@pytest.fixture
def build(keras, tmp_path):  # noqa: F811
    """Return a function that runs the `build` of some source text under a record."""

    def run(text, recorded=True):
        module = load(tmp_path, text)
        module.keras, module.L = keras, keras.layers
        if not recorded:
            return module.build()
        with vz.record():
            return module.build()

    return run


def rows(model, example=ROW):
    """Return each layer's path below the model, with its type and the text of its line."""
    view = model if isinstance(model, vz.View) else vz.view(model, example)
    found = {}
    for row in vz.summarize(view).rows[1:]:
        file, _, line = (row.source or "").rpartition(":")
        text = open(file).read().splitlines()[int(line) - 1].strip() if file else None  # noqa: SIM115
        found[row.path.partition("/")[2]] = (row.type, text)
    return found


def origins(view, op_type):
    nodes = [node for node in view.graph_def.node if node.op == op_type]
    return [view.where(node.name) for node in nodes]


BLOCKS = """
    def block(x):
        x = L.Dense(4)(x)
        return L.Activation("relu")(x)

    def head(x):
        with tf.name_scope("classifier"):
            return L.Dense(2)(x)

    def build():
        image = keras.Input((4,))
        skip1 = L.Dense(4)(image)
        mine = L.Dense(4, name="dense_9")(skip1)
        with tf.name_scope("middle"):
            for _ in range(2):
                mine = block(mine)
        joined = L.add([mine, skip1])
        return keras.Model(image, head(joined))
    """


def test_boxes_take_variables_helpers_and_name_scopes(build):
    assert list(rows(build(BLOCKS)).items()) == [
        ("skip1", ("Dense", "skip1 = L.Dense(4)(image)")),
        ("dense_9", ("Dense", 'mine = L.Dense(4, name="dense_9")(skip1)')),
        ("middle", ("scope", "mine = block(mine)")),
        ("middle/block", ("block", "mine = block(mine)")),
        *rows_of_block("middle/block", build, 0),
        ("middle/block_1", ("block", "mine = block(mine)")),
        *rows_of_block("middle/block_1", build, 1),
        ("joined", ("Add", "joined = L.add([mine, skip1])")),
        ("classifier", ("head", "return keras.Model(image, head(joined))")),
        (f"classifier/{automatic(build, 'dense', 3)}", ("Dense", "return L.Dense(2)(x)")),
    ]


def automatic(build, name, number):
    """Return the name that Keras gives a layer. Standalone Keras 2 counts from 1."""
    number += build("def build(): return keras.__name__ == 'keras'") and not TF2
    return f"{name}_{number}" if number else name


def rows_of_block(path, build, number):
    dense, activation = (
        automatic(build, "dense", number + 1),
        automatic(build, "activation", number),
    )
    yield f"{path}/{dense}", ("Dense", "x = L.Dense(4)(x)")
    yield f"{path}/{activation}", ("Activation", 'return L.Activation("relu")(x)')


def test_an_op_has_the_stack_that_wired_its_layer(build):
    origin = origins(vz.view(build(BLOCKS), ROW), "MatMul")[2]
    assert [frame.code for frame in origin.stack[-2:]] == [
        "mine = block(mine)",
        "x = L.Dense(4)(x)",
    ]
    assert (origin.function, origin.variable) == ("block", "x")


def test_keras_keeps_its_own_names_weights_and_configuration(build, keras):  # noqa: F811
    def made(recorded):
        with (
            contextlib.nullcontext(keras.backend.clear_session())
            if TF2
            else tf.Graph().as_default()
        ):
            model = build(BLOCKS, recorded)
            return json.loads(model.to_json()), [weight.name for weight in model.weights]

    assert made(recorded=True) == made(recorded=False)


@needs_tf2
def test_a_recorded_model_pickles(build, keras):  # noqa: F811
    if IS_2_15 and keras.__name__ == "tf_keras":
        pytest.skip("tf-keras 2.15 never finishes loading a pickle")
    model = build(BLOCKS)
    assert np.array_equal(pickle.loads(pickle.dumps(model))(ROW), model(ROW))


def test_each_call_of_a_shared_layer_has_its_own_line(build):
    model = build("""
        def build():
            image = keras.Input((4,))
            tower = L.Dense(4)
            left = tower(image)
            right = tower(left)
            return keras.Model(image, right)
        """)
    lines = ["left = tower(image)", "right = tower(left)"]
    assert rows(model) == {"tower": ("Dense", lines[0]), "tower_1": ("Dense", lines[1])}
    assert [origin.code for origin in origins(vz.view(model, ROW), "MatMul")] == lines


def test_a_variable_names_its_layers_unless_it_only_carries_a_value(build):
    model = build("""
        def build():
            image = keras.Input((4,))
            x = L.Dense(4)(image)
            x = L.Activation("tanh")(x)
            conv1 = L.Dense(4)(x)
            conv1 = L.Dense(4)(conv1)
            return keras.Model(image, conv1)
        """)
    first = [automatic(build, "dense", 0), automatic(build, "activation", 0)]
    assert list(rows(model)) == [*first, "conv1", "conv1_1"]


def test_an_operator_has_a_box_and_a_line(build, keras):  # noqa: F811
    if keras.__name__ == "keras" and not TF2:
        pytest.skip("standalone Keras 2 takes only layers")
    model = build("""
        def build():
            image = keras.Input((4,))
            hidden = L.Dense(4)(image)
            total = hidden + image
            out = L.Dense(4)(total)
            return keras.Model(image, out)
        """)
    found = rows(model)
    assert list(found) == ["hidden", "total", "out"]
    assert found["total"][1] == "total = hidden + image"


SEQUENTIALS = {
    "list": """
        def build():
            return keras.Sequential([
                L.Dense(3, input_shape=(4,)),
                L.Dropout(0.5),
                L.Dense(2),
            ])
        """,
    "list made earlier": """
        def build():
            layers = [
                L.Dense(3, input_shape=(4,)),
                L.Dropout(0.5),
            ]
            layers.append(L.Dense(2))
            return keras.Sequential(layers)
        """,
    "add": """
        def build():
            model = keras.Sequential()
            model.add(L.Dense(3, input_shape=(4,)))
            model.add(L.Dropout(0.5))
            model.add(L.Dense(2))
            return model
        """,
}


@pytest.mark.parametrize("style", SEQUENTIALS)
def test_a_sequential_layer_has_the_line_of_its_entry(build, style):
    model = build(SEQUENTIALS[style])
    found = list(rows(model).values())
    assert [kind for kind, _ in found] == ["Dense", "Dropout", "Dense"]
    for (_, line), written in zip(found, ["L.Dense(3,", "L.Dropout(0.5)", "L.Dense(2)"]):
        assert written in line
    first, last = origins(vz.view(model, ROW), "MatMul")
    assert "Dense(3" in first.code and "Dense(2" not in first.code and "Dense(2" in last.code


def test_a_model_inside_another_keeps_its_lines_at_each_use(build):
    model = build("""
        def make_encoder():
            image = keras.Input((4,))
            code = L.Dense(4)(image)
            return keras.Model(image, code)

        def build():
            encoder, pair = make_encoder(), keras.Input((4,))
            left = encoder(pair)
            right = encoder(left)
            return keras.Model(pair, right)
        """)
    assert list(rows(model)) == ["encoder", "encoder/code", "encoder_1", "encoder_1/code"]
    stacks = [origin.stack[-2:] for origin in origins(vz.view(model, ROW), "MatMul")]
    assert [[frame.code for frame in stack] for stack in stacks] == [
        ["left = encoder(pair)", "code = L.Dense(4)(image)"],
        ["right = encoder(left)", "code = L.Dense(4)(image)"],
    ]


@needs_tf2
def test_a_model_that_starts_within_another_keeps_the_lines(build):
    model = build("""
        def build():
            image = keras.Input((3,))
            hidden = L.Dense(4)(image)
            out = L.Dense(2)(hidden)
            return keras.Model(hidden, out)
        """)
    assert rows(model) == {"out": ("Dense", "out = L.Dense(2)(hidden)")}


SUBCLASS = """
    def build():
        class Net(keras.Model):
            def __init__(self):
                super().__init__()
                self.up = L.Dense(4)
                self.drop = L.Dropout(0.5)
                self.blocks = [L.Dense(4), L.Dense(4, name="chosen")]
                self.heads = {"age": L.Dense(1)}

            def compute_output_shape(self, shape):
                return (shape[0], 1)

            def call(self, x):
                hidden = self.up(x)
                hidden = self.drop(hidden)
                for block in self.blocks:
                    hidden = block(hidden)
                return self.heads["age"](hidden)

        net = Net()
        net(tf.ones([1, 4]))
        return net
    """


def test_a_subclass_has_its_attribute_names_without_a_record(build):
    found = rows(build(SUBCLASS, recorded=False))
    assert list(found) == ["up", "drop", "blocks_0", "chosen", "age"]
    assert found["drop"] == ("Dropout", "hidden = self.drop(hidden)")


@needs_tf2
def test_a_traced_call_gives_each_layer_one_row(build):
    text = SUBCLASS.replace("def call", "@tf.function\n            def call")
    inner = ["up", "drop", "blocks_0", "chosen", "age"]
    assert list(rows(build(text, False))) == [f"StatefulPartitionedCall/{name}" for name in inner]


def test_a_decorator_notes_the_wiring_too(build):
    decorated = rows(build(BLOCKS.replace("def build", "@vfun\n    def build"), recorded=False))
    assert list(decorated.values()) == list(rows(build(BLOCKS)).values())
    assert {"skip1", "middle/block_1", "joined"} <= set(decorated)


def test_no_line_is_claimed_for_a_model_that_was_wired_without_a_record(build):
    model = build(BLOCKS, recorded=False)
    assert {line for _, line in rows(model).values()} == {None}

    def step(x):
        return model(x)

    layers = [row for row in vz.summarize(step, ROW).rows if row.type == "Dense"]
    assert len(layers) == 5 and {row.source for row in layers} == {None}


def test_a_layer_without_ops_has_its_row_in_order_also_in_a_log(build, tmp_path):
    model = build("""
        def nothing(x):
            return L.Activation("linear", name="inner")(x)

        def build():
            image = keras.Input((4,))
            start = L.Activation("linear")(image)
            first = L.Dense(3)(start)
            same = L.Activation("linear")(nothing(first))
            last = L.Dense(2)(same)
            end = L.Activation("linear")(last)
            return keras.Model(image, end)
        """)
    vz.view(model, ROW).write(tmp_path / "log")
    for view in (vz.view(model, ROW), vz.view(tmp_path / "log")):
        found = [(row.path.partition("/")[2], row.outputs) for row in vz.summarize(view).rows[1:]]
        names = ["start", "first", "nothing", "nothing/inner", "same", "last", "end"]
        assert [path for path, _ in found] == names
        assert [outputs[-2] for path, outputs in found if path != "nothing"] == list("433322")


@needs_tf2
def test_an_rnn_cell_has_one_row_and_its_loop_has_the_layers_line(build):
    model = build("""
        def build():
            words = keras.Input((5, 4))
            state = L.RNN(L.GRUCell(3))(words)
            return keras.Model(words, state)
        """)
    view = vz.view(model, CUBE)
    _, layer, cell = vz.summarize(view).rows
    assert (layer.inputs, layer.outputs) == ("float32[2,5,4]", "float32[2,3]")
    assert (cell.type, cell.params) == ("GRUCell", model.count_params())
    bodies = view.graph_def.library.function
    inner = [node.name for body in bodies for node in body.node_def if node.op == "MatMul"]
    assert {view.where(name).code for name in inner} == {"state = L.RNN(L.GRUCell(3))(words)"}


def test_the_ops_of_a_custom_layer_keep_their_own_lines(build):
    model = build("""
        def build():
            class Squash(L.Layer):
                def call(self, x):
                    squashed = tf.tanh(x)
                    return squashed

            image = keras.Input((4,))
            soft = Squash()(image)
            return keras.Model(image, soft)
        """)
    view = vz.view(model, ROW)
    [origin] = origins(view, "Tanh")
    codes = [frame.code for frame in origin.stack[-2:]]
    assert codes == ["soft = Squash()(image)", "squashed = tf.tanh(x)"]
    assert any(node.name.endswith("soft/squashed") for node in view.graph_def.node)


NAMESAKE = """
    def dense(x):
        return L.BatchNormalization()(L.Dense(4)(x))

    def build():
        image = keras.Input((4,))
        return keras.Model(image, dense(dense(image)))
    """


def test_a_helper_that_is_named_like_its_layer_keeps_it(build):
    model = build(NAMESAKE)
    for view in [vz.view(model, ROW), *([] if TF2 else [vz.view(model.output)])]:
        helpers = [row for row in vz.summarize(view).rows if row.type == "dense"]
        assert [row.params for row in helpers] == [28, 28]
        assert "bool" not in str([(row.inputs, row.outputs) for row in helpers])


def test_neither_frozen_weights_nor_an_optimizers_count_as_trainable(build):
    model = build(NAMESAKE)
    if not TF2:
        model.compile("adam", "mse")
        model.train_on_batch(ROW, ROW)
        assert vz.summarize(model.output).rows[0].params == 56
    model.trainable = False
    assert vz.summarize(model, ROW).rows[0].params == 0


def test_a_loaded_model_keeps_keras_names(build):
    model = build(
        textwrap.dedent("""
        def build():
            saved = keras.Sequential([L.Dense(2, input_shape=(4,), name="only")]).to_json()
            model = keras.models.model_from_json(saved)
            return model
        """)
    )
    assert rows(model) == {"only": ("Dense", "model = keras.models.model_from_json(saved)")}


@pytest.mark.slow
def test_each_residual_block_of_an_application_is_a_box(keras):  # noqa: F811
    with vz.record():
        model = keras.applications.MobileNetV2((32, 32, 3), alpha=0.35, weights=None)
    found = vz.summarize(model, np.ones((1, 32, 32, 3), "f")).rows
    assert sum(row.type == "_inverted_res_block" for row in found) == 17
    layers = [row for row in found[1:] if row.type != "_inverted_res_block"]
    assert len(layers) == len(model.layers) - 1
    assert all("mobilenet_v2.py:" in row.source for row in layers)


@pytest.mark.parametrize("me", ["self", "s"])
def test_a_layers_own_constructor_is_no_helper_whatever_it_calls_the_layer(build, me):
    model = build(f"""
        def build():
            class Block(L.Layer):
                def __init__({me}, **options):
                    super().__init__(**options)
                    {me}.inner = L.Dense(4)

                def call({me}, x):
                    return tf.tanh({me}.inner(x))

            blocks = [Block(name="b" + str(number)) for number in range(2)]
            return keras.Sequential([L.InputLayer((4,))] + blocks)
    """)
    view = vz.view(model, ROW)
    assert list(rows(view)) == ["b0", "b0/inner", "b1", "b1/inner"]
    assert "__init__" not in {frame.function for frame in origins(view, "Tanh")[0].stack}


@pytest.mark.parametrize(
    "statement",
    [
        "guess = self.net([x, x**2])",
        pytest.param("guess = self.net([x, tf.cast(x**2, tf.float16)])", marks=needs_tf2),
        "guess = self.top(x**2)",
        "guess, other = self.pair(x**2)",
        "both = self.pair(x**2); guess = both[0]",
        "guess = self.words(tf.cast(x**2, tf.int32))",
    ],
)
def test_a_target_does_not_name_the_arguments_of_its_layer(build, statement):
    run = build(f"""
        class Runner:
            def run(self, x):
                {statement}
                return guess + 1.0

        def build():
            self, a, b = Runner(), keras.Input((4,)), keras.Input((4,))
            self.net = keras.Model([a, b], L.Add()([a, b]))
            self.pair = keras.Model(a, [L.Dense(4)(a), L.Dense(4)(a)])
            self.top, self.words = L.Dense(4), L.Embedding(2, 4, mask_zero=True)
            return self.run
        """)
    names = [node.name for node in vz.view(run, ROW).graph_def.node]
    assert any(name.endswith("run/pow") for name in names)
    assert not [name for name in names if "run/guess" in name or "run/both" in name]


BRANCHES = """
    def encode(x):
        return L.Dense(4)(x)

    def wire():
        image = keras.Input((4,))
        shared = L.Dense(4)
        wide = encode(image)
        near = shared(image)
        deep = encode(image)
        far = shared(deep)
        inner = keras.Sequential([
            L.Dense(4, input_shape=(4,)),
        ], name="inner")
        last = inner(far)
        return keras.Model(image, L.Add(name="total")([wide, near, last]))

    def build():
        model = wire()
        return CHOICE
    """


@pytest.mark.filterwarnings("ignore:Do not pass an `input_shape`")
def test_calls_are_numbered_as_they_were_wired_and_not_as_keras_runs_them(build):
    found = rows(build(BRANCHES.replace("CHOICE", "model")))
    assert [found[path][1] for path in ("encode", "shared", "encode_1", "shared_1")] == [
        "wide = encode(image)",
        "near = shared(image)",
        "deep = encode(image)",
        "far = shared(deep)",
    ]


# Once both have run in a process, either may get the other's layers back from a config.
@pytest.mark.skipif(IS_2_15, reason="Beside tf-keras, Keras 2.15 never ends a nested model's clone")
@pytest.mark.filterwarnings("ignore:Do not pass an `input_shape`")
@pytest.mark.parametrize("original", ["model", "model.get_layer('inner')"])
def test_a_clone_has_the_boxes_and_lines_of_its_original(build, original):
    clone = "keras.models.clone_model"
    choice = f"{original}, {clone}({original}), {clone}({clone}({original}))"
    model, *clones = build(BRANCHES.replace("CHOICE", choice))
    assert [rows(clone) for clone in clones] == [rows(model)] * 2
    if original == "model":
        assert vz.view(clones[0]).where("image").code == "image = keras.Input((4,))"


def test_a_layer_that_a_clone_replaces_takes_no_line_of_the_original(build, keras):  # noqa: F811
    if not TF2 and keras is not tf.keras:
        pytest.skip("This Keras has no `clone_function`.")
    clone = build("""
        def change(layer):
            if isinstance(layer, L.Activation):
                return L.ReLU(name=layer.name)
            return layer.from_config(layer.get_config())

        def build():
            image = keras.Input((4,))
            bent = L.Activation("tanh", name="bend")(image)
            score = L.Dense(1)(bent)
            model = keras.Model(image, score)
            return keras.models.clone_model(model, clone_function=change)
        """)
    assert rows(clone) == {
        "bend": ("ReLU", "return keras.models.clone_model(model, clone_function=change)"),
        "score": ("Dense", "score = L.Dense(1)(bent)"),
    }


@pytest.mark.parametrize(
    ("items", "inner", "expected"),
    [
        ("range(2)", "None", "mixed0 mixed1"),
        ("range(2)", "f'step{i}x{n}'", "i_0 i_1"),
        ("'uv'", "None", "u v"),
    ],
)
def test_a_numbered_iteration_takes_the_name_of_its_one_named_layer(build, items, inner, expected):
    model = build(f"""
        def build():
            x = image = keras.Input((4,))
            for i in {items}:
                for n in range(31):
                    x = L.ReLU(name={inner})(x)
                x = L.Softmax(name=f"mixed{{i}}")(x)
            return keras.Model(image, x)
        """)
    nodes = vz.view(model, ROW).graph_def.node
    assert [node.name.split("/")[1] for node in nodes if node.op == "Softmax"] == expected.split()
