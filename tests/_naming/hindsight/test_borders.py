"""A function's inputs, captures and results have the names that the code has for them."""

import textwrap

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import TF2, load, needs_tf2
from support.keras_kinds import IS_2_15, IS_EARLY_KERAS_3, keras  # noqa: F401
from support.page_values import Page

import visualizable as vz
from visualizable._graph.view.view import contents_of
from visualizable._naming.record.record import traces_reported

ROWS = np.ones((2, 2), "f")
needs_plain_fit = pytest.mark.skipif(
    not TF2 or IS_2_15 or IS_EARLY_KERAS_3, reason="There `fit` has no graph of just one step."
)


@pytest.fixture
def build(keras, tmp_path):  # noqa: F811
    """Return a function that runs the `build` of some source text under a record."""

    head = f"import {keras.__name__} as keras\n" if TF2 else ""  # A class may derive from it.

    def run(text):
        module = load(tmp_path, head + textwrap.dedent(text))
        module.keras, module.L, module.ROWS = keras, keras.layers, ROWS
        with vz.record():
            return module.build()

    return run


def fed(view):
    """List the placeholders that take data."""
    nodes = (node for node in view.graph_def.node if node.op == "Placeholder")
    return [node.name for node in nodes if node.attr["dtype"].type != tf.resource.as_datatype_enum]


def results(view):
    nodes = view.graph_def.node
    read = {name.lstrip("^").partition(":")[0] for node in nodes for name in node.input}
    ends = (node.name for node in nodes if node.op == "Identity" and node.name not in read)
    return [name for name in ends if "/" not in name]


def flops(view):
    return vz.summarize(view, compute_flops=True).rows[0].flops


def listed_inputs(view):
    (line,) = [line for line in vz.summarize(view).to_markdown().splitlines() if "Inputs:" in line]
    return [entry.split()[0] for entry in line.partition("Inputs: ")[2].split(", ")]


def is_stored(text, log):
    """Say whether a text is in a log's files, or in the facts that are read from them."""
    files = [file.read_bytes() for file in log.rglob("*") if file.is_file()]
    return any(
        text.encode() in file for file in [*files, repr(contents_of(vz.view(log)).facts).encode()]
    )


def steps(build, text):
    """Return a view of each graph in which the `build` of some text runs a model."""
    graphs = []
    with traces_reported(graphs.append):
        build(text)
    running = [
        graph for graph in graphs if any(op.type == "MatMul" for op in graph.get_operations())
    ]
    return list(map(vz.view, running))


@pytest.mark.parametrize(
    ("statements", "given", "expected"),
    [
        ("a, b = keras.Input((2,)), keras.Input((2,))", "[a, b]", "a b"),
        ("a = keras.Input((2,), name='mine'); b = keras.Input((2,))", "[a, b]", "mine b"),
        ("a, b = [keras.Input((2,)) for _ in 'ab']", "[a, b]", "a b"),
        ("pair = [keras.Input((2,)), keras.Input((2,))]", "pair", "pair_0 pair_1"),
        ("named = {k: keras.Input((2,)) for k in ('u', 'v')}", "[*named.values()]", "u v"),
        ("made = looped()", "made", "made_0 made_1"),
        ("a = assigned(); b = assigned()", "[a, b]", "a b"),
        ("a = returned(); b = returned()", "[a, b]", "a b"),
    ],
)
def test_an_input_has_the_name_of_what_holds_it(build, statements, given, expected):
    model = build(f"""
        def assigned():
            made = keras.Input((2,))
            return made

        def returned():
            return keras.Input((2,))

        def looped():
            every = []
            for _ in range(2):
                one = keras.Input((2,))
                every.append(one)
            return every

        def build():
            {statements}
            total = L.Add()({given})
            return keras.Model({given}, total)
        """)
    assert fed(vz.view(model)) == expected.split()


TWO_HEADS = """
    def build():
        image = keras.Input((2,))
        extra = keras.Input((2,))
        joined = L.Subtract()([image, extra])
        score = L.Dense(1)(joined)
        same = L.Activation("linear", name="kind")(L.Dense(2)(joined))
        model = keras.Model([image, extra], [score, same])
        return model
    """


def test_inputs_and_outputs_have_their_lines_and_are_fed_by_either_name(build, tmp_path):
    model = build(TWO_HEADS)
    view = vz.view(model)
    assert (fed(view), results(view)) == (["image", "extra"], ["score", "kind"])
    assert view.where("extra").code == "extra = keras.Input((2,))"
    assert view.where("score").code == "score = L.Dense(1)(joined)"
    view.write(tmp_path / "log")
    own = [tensor._keras_history[0].name for tensor in model.inputs]
    for first, second in (("image", "extra"), own):
        chosen = vz.view(tmp_path / "log", inputs={first: [5, 2], second: [5, 2]})
        assert flops(chosen) == 5 * flops(vz.view(model, [ROWS[:1], ROWS[:1]]))


def test_an_example_takes_the_name_of_its_input_unless_it_has_one(build):
    model = build(TWO_HEADS)
    assert fed(vz.view(model, [ROWS, ROWS])) == ["image", "extra"]
    specs = [tf.TensorSpec([1, 2], name=name) for name in ("data", "mine")]
    assert fed(vz.view(model, specs)) == ["data", "mine"]
    assert fed(vz.view(lambda data, more: model([data, more]), ROWS, ROWS)) == ["data", "more"]


@needs_tf2
def test_values_follow_the_new_names(build):
    page = Page(build(TWO_HEADS), [3 * ROWS, ROWS])
    assert (page.numbers("image")[0], page.numbers("extra")[0]) == (3, 1)


@pytest.mark.filterwarnings("ignore:Do not pass an `input_shape`")
def test_an_input_without_a_variable_is_the_inputs(build):
    text = "def build(): return keras.Sequential([L.Dense(1, input_shape=(2,))])"
    assert fed(vz.view(build(text))) == ["inputs"]


@needs_tf2
def test_the_parts_of_a_sparse_input_share_its_name(build):
    model = build("""
        def build():
            words = keras.Input((4,), sparse=True)
            return keras.Model(words, L.Dense(2)(words))
        """)
    assert fed(vz.view(model)) == ["words_indices", "words_values", "words_shape"]


@pytest.mark.skipif(TF2, reason="Only TensorFlow 1's Keras makes placeholders by itself.")
def test_the_placeholders_of_keras_in_a_plain_graph(build):
    build("""
        def build():
            tag = keras.Input((2,), name="mine")
            pair = [keras.Input((2,)) for _ in range(2)]
            return keras.Model([tag, *pair], L.Add()([tag, *pair]))
        """)
    view = vz.view(tf.get_default_graph())
    assert fed(view) == ["build/mine", "build/pair_0", "build/pair_1"]
    assert listed_inputs(view) == ["mine", "pair_0", "pair_1"]


@needs_plain_fit
def test_a_key_that_is_data_is_not_stored(build, tmp_path):
    text = """
        def build():
            columns = {"sk-" + str(n): keras.Input((2,)) for n in (12345, 12346)}
            model = keras.Model(columns, L.Dense(1)(L.Add()(list(columns.values()))))
            model.predict(dict.fromkeys(columns, ROWS), verbose=0)
        """
    view = steps(build, text)[-1]
    assert listed_inputs(view) == ["sk-12345", "sk-12346"]
    view.write(tmp_path / "log")
    assert listed_inputs(vz.view(tmp_path / "log")) == ["item_0", "item_1"]
    assert not is_stored("sk-1234", tmp_path / "log")


@needs_plain_fit
def test_the_steps_of_keras_name_their_batch(build, tmp_path):
    *_, training, evaluation, prediction = steps(
        build,
        """
        def build():
            image, other = keras.Input((2,)), keras.Input((2,))
            score = L.Dense(1)(L.Add()([image, other]))
            model = keras.Model({"image": image, "extra": other}, score)
            model.compile("sgd", "mse")
            batch = {"image": ROWS, "extra": ROWS.astype("int32")}
            model.fit(batch, ROWS[:, :1], verbose=0)
            model.evaluate(batch, ROWS[:, :1], verbose=0)
            model.predict(batch, verbose=0)
        """,
    )
    assert sorted(listed_inputs(training)) == ["extra", "image", "y"]
    assert (results(evaluation), results(prediction)) == (["loss"], ["score"])
    assert sorted(listed_inputs(prediction)) == ["extra", "image"]
    prediction.write(tmp_path / "log")
    assert sorted(listed_inputs(vz.view(tmp_path / "log"))) == ["extra", "image"]
    with pytest.raises(
        vz.VisualizableError, match=r"the input 'extra' is int32\[.,2\], and cannot"
    ):
        vz.view(tmp_path / "log", inputs={"extra": [2, 3]})


@needs_plain_fit
def test_the_metric_of_one_of_several_outputs_is_stored_by_name(build, tmp_path):
    text = """
        def build():
            image = keras.Input((2,))
            heads = [L.Dense(2, name="age")(image), L.Dense(2, name="size")(image)]
            model = keras.Model(image, heads)
            model.compile("sgd", ["mse", "mse"], metrics=[["mae"], ["mae"]])
            model.evaluate(ROWS, [ROWS, ROWS], verbose=0)
        """
    steps(build, text)[-1].write(tmp_path / "log")
    assert {"age_mae", "size_mae"} <= set(results(vz.view(tmp_path / "log")))


def test_an_input_may_be_called_input(build):
    text = """
        def build():
            image = keras.Input((2,), name="input")
            return keras.Model(image, L.Dense(1)(image))
        """
    assert fed(vz.view(build(text), ROWS)) == ["input"]


CUSTOM_STEP = """
    def step(self, data):
        x, targets = data
        with tf.GradientTape() as tape:
            noisy = x + 1.0
            guess = FORWARD(noisy)
            error = tf.reduce_mean(tf.square(guess - targets))
        weights = self.trainable_weights
        self.optimizer.apply_gradients(zip(tape.gradient(error, weights), weights))
        return {"loss": error}
    """.replace("\n    ", "\n        ").replace("def step", "def train_step")


@needs_plain_fit
@pytest.mark.parametrize(
    ("members", "making"),
    [
        ("", "Net(inputs, L.Dense(1, name='head')(inputs))"),
        ("def call(self, x): return self.head(x)", "Net(); net.head = L.Dense(1)"),
    ],
)
def test_a_train_step_that_calls_its_model_gives_one_model(build, members, making):
    text = f"""
    class Net(keras.Model):
        {members}{CUSTOM_STEP.replace("FORWARD", "self")}

    def build():
        inputs = keras.Input((2,))
        net = {making}
        net.compile("sgd")
        net.fit(ROWS, ROWS[:, :1], verbose=0)
    """
    view = steps(build, text)[-1]
    rows = [(row.path, row.type) for row in vz.summarize(view).rows if row.params][1:]
    assert rows == [
        ("train_step", "train_step"),
        ("train_step/net", "Net"),
        ("train_step/net/head", "Dense"),
    ]
    assert (listed_inputs(view), results(view)) == (["x", "targets"], ["loss"])


@needs_tf2
def test_a_model_without_call_points_to_its_train_step(build):
    text = f"""
    class Net(keras.Model):{CUSTOM_STEP.replace("FORWARD", "self.head")}

    def build():
        net = Net()
        net.head = L.Dense(1)
        return net
    """
    model = build(text)
    advice = r"Net has no `call`.*compile it.*tabulate\(model.train_step, \(x, y\)\)"
    with pytest.raises(vz.VisualizableError, match=advice):
        vz.tabulate(model)
    model.compile("sgd")
    assert "Total Parameters: 3 " in vz.tabulate(model.train_step, (ROWS, ROWS[:, :1]))
    assert model.optimizer.iterations.numpy() == 0
    model.fit(ROWS, ROWS[:, :1], verbose=0)
    assert model.optimizer.iterations.numpy() == 1


@needs_tf2
@pytest.mark.parametrize(
    "head", ["L.Dense(1)", "keras.Sequential([L.Dense(3), L.Dense(1)])", "Block()"]
)
def test_the_step_that_builds_a_model_has_the_rows_of_the_next(build, head):
    text = f"""
    class Block(keras.layers.Layer):
        def __init__(self):
            super().__init__()
            self.inner, self.outer = L.Dense(3), L.Dense(1)

        def build(self, shape):
            self.inner.build(shape)

        def call(self, x):
            return self.outer(self.inner(x)) + 1

    class Net(keras.Model):{CUSTOM_STEP.replace("FORWARD(noisy)", "self.head(noisy) * 2")}

    def build():
        net = Net()
        net.head = {head}
        net.compile("sgd")
        return net
    """
    model = build(text)
    views = [vz.view(model.train_step, (ROWS, ROWS[:, :1])) for _ in range(2)]
    first, second = (
        [(row.path, row.type, row.params) for row in vz.summarize(view).rows] for view in views
    )
    assert first == second and "Dense" in [kind for _, kind, _ in first]
    first, second = ({one.name for one in contents_of(view).facts.variables} for view in views)
    assert first == second


def test_a_variable_that_is_an_argument_says_whether_it_trains():
    def forward(x, frozen, more, unused):
        return x @ frozen @ more["head"]

    with tf.Graph().as_default(), vz.record():
        frozen = tf.Variable(tf.ones([2, 5]), trainable=False, use_resource=True)
        head, unused = (tf.Variable(tf.ones([5, 3]), use_resource=True) for _ in range(2))
        arguments = tf.TensorSpec([1, 2]), frozen, {"head": head}, unused
        traced = tf.function(forward).get_concrete_function(*arguments)
    table = vz.tabulate(traced)
    assert "Trainable: 15 " in table and "Non-trainable: 10 " in table and "inferred" not in table


CAPTURES = """
    import types

    weights, mine = tf.Variable(tf.ones((2, 2))), tf.Variable(1.0, name="chosen")
    points, shift = tf.ones((256, 2)), tf.ones(2)
    stack = [tf.Variable(1.0) for _ in range(2)]
    table = {"gain": tf.Variable(2.0), "sk-" + "12345": tf.Variable(2.0)}
    options = types.SimpleNamespace(scale=tf.Variable(2.0))
    inner_only, rarely = tf.Variable(1.0), tf.Variable(1.0)

    class Net(tf.Module):
        def __init__(self):
            self.w, self.biases = tf.Variable(1.0), [tf.Variable(1.0)]

        def __call__(self, x):
            return x * self.w + self.biases[0]

    def dense(x, w):
        return tf.matmul(x, w)

    @tf.function
    def inner(x):
        return x * inner_only

    def make():
        net, offset = Net(), tf.Variable(1.0)

        @tf.function
        def predict():
            h = dense(points, weights) + shift + offset
            for w in stack:
                h = h * w
            for value in table.values():
                h = h * value
            h = inner(net(h) * options.scale * mine)
            if tf.reduce_sum(h) > 0:
                h = h * rarely
            return h

        return predict
    """


@needs_tf2
@pytest.mark.parametrize("is_recorded", [True, False])
def test_what_a_function_captures_has_its_python_name(tmp_path, is_recorded):
    target = predict = load(tmp_path, CAPTURES).make()
    if is_recorded:
        with vz.record():
            target = predict.get_concrete_function()
    view = vz.view(target)
    view.write(tmp_path / "log")
    rows = vz.summarize(tmp_path / "log").rows
    names = {entry.name.rpartition("/")[2] for row in rows for entry in row.variables}
    expected = (
        "weights offset stack_0 stack_1 gain item_0 w biases_0 scale chosen inner_only rarely"
    )
    assert names == set(expected.split())
    assert fed(view) == ["points"]
    assert "predict/shift" in [node.name for node in view.graph_def.node if node.op == "Const"]
    assert not is_stored("sk-12345", tmp_path / "log")
    if is_recorded:
        assert listed_inputs(view) == ["points"]


@needs_tf2
@pytest.mark.parametrize(
    ("returned", "expected"),
    [
        ("loss", "loss"),
        ("loss, hidden, -x", "loss hidden Identity_2"),
        ("{'cost': loss}", "cost"),
        ("tf.exp(loss, name='perplexity')", "perplexity"),
    ],
)
def test_a_plain_functions_result_has_the_name_of_what_it_returns(tmp_path, returned, expected):
    text = f"""
        @tf.function
        def step(x):
            hidden = tf.tanh(x)
            loss = tf.reduce_mean(hidden)
            return {returned}
        """
    with vz.record():
        traced = load(tmp_path, text).step.get_concrete_function(ROWS)
    assert results(vz.view(traced)) == expected.split()


@needs_plain_fit
@pytest.mark.parametrize("optimizer", ["sgd", "rmsprop"])
def test_the_only_optimizer_has_its_plain_name(build, optimizer):
    text = f"""
        def build():
            model = keras.Sequential([keras.Input((2,)), L.Dense(1)])
            model.compile("{optimizer}", "mse")
            model.fit(ROWS, ROWS[:, :1], verbose=0)
        """
    nodes = steps(build, text)[-1].graph_def.node
    assert optimizer in {node.name.partition("/")[0].lower() for node in nodes}


@needs_tf2
def test_a_capture_of_a_class_or_under_a_shared_key_has_its_name(tmp_path):
    text = """
        params = {part: {"w": tf.Variable(1.0)} for part in ("enc", "dec")}
        weights, biases = {"out": tf.Variable(1.0), "h": tf.Variable(1.0)}, {"out": tf.Variable(1.0)}

        class Net:
            shift, scale = tf.Variable(1.0), tf.Variable(1.0)

            def run(self, x):
                x = x * params["enc"]["w"] * params["dec"]["w"] * weights["h"]
                return x * weights["out"] + biases["out"] + self.shift * Net.scale
        """
    with vz.record():
        traced = tf.function(load(tmp_path, text).Net().run).get_concrete_function(ROWS)
    vz.view(traced).write(tmp_path / "log")
    rows = vz.summarize(tmp_path / "log").rows
    names = {entry.name.rpartition("/")[2] for row in rows for entry in row.variables}
    assert names == {"enc_w", "dec_w", "h", "weights_out", "biases_out", "shift", "scale"}


@needs_plain_fit
def test_the_update_of_a_plain_variable_has_its_box(build):
    traced = build("""
        def build():
            params, adam = [tf.Variable(ROWS) for _ in range(2)], keras.optimizers.Adam()

            @tf.function
            def step(x):
                with tf.GradientTape() as tape:
                    loss = tf.reduce_sum(x @ params[0] @ params[1])
                adam.apply_gradients(zip(tape.gradient(loss, params), params))

            return step.get_concrete_function(ROWS)
        """)
    nodes = vz.view(traced).graph_def.node
    updates = [node.name for node in nodes if node.op == "AssignSubVariableOp"]
    is_keras_3 = not any(node.op == "StatefulPartitionedCall" for node in nodes)
    assert [name.split("/")[-2] for name in updates] == ["params_0", "params_1"][: 2 * is_keras_3]
