"""Which ops of an eager script become the runs of its log."""

import sys

import pytest
from support.helpers import needs_tf2
from support.keras_kinds import keras  # noqa: F401
from support.programs.eager_scripts import logged, only_run, runs_of

import visualizable as vz

pytestmark = needs_tf2
# Each has a script, its inputs, and how many ops of some types its step has.
STEPS = {
    "preparation, warm-up and evaluation": (
        """
        data = tf.exp(tf.constant(X))
        tf.tanh(data @ w)
        with tf.GradientTape() as tape:
            probe = tf.cos(data @ w)
        tape.gradient(probe, w)
        seen = tf.Variable(0.0, trainable=False)
        for epoch in range(3):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(data @ w)
            w.assign_sub(tape.gradient(loss, w))
            seen.assign_add(tf.reduce_sum(tf.sin(data @ w)))
        """,
        {"data"},
        dict(MatMul=2, Exp=0, Tanh=0, Cos=0, Sin=0, AssignAddVariableOp=0),
    ),
    "a counter and a moving average": (
        """
        shadow, count = tf.Variable(w, trainable=False), tf.Variable(0)
        for x, _ in batches:
            count.assign_add(1)
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(x @ w)
            w.assign_sub(tape.gradient(loss, w))
            shadow.assign(0.9 * shadow + 0.1 * w)
        """,
        {"x"},
        dict(AssignAddVariableOp=1, AssignVariableOp=1),
    ),
    "a warm-up step": (
        """
        def train(x):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(x @ w)
            w.assign_sub(tape.gradient(loss, w))
        train(tf.zeros([1, 4]))
        for images, _ in batches:
            train(images)
        """,
        {"images"},
        dict(MatMul=2),
    ),
    "nested and persistent tapes": (
        """
        for x, _ in batches:
            with tf.GradientTape() as outer:
                with tf.GradientTape(persistent=True) as inner:
                    inner.watch(x)
                    u = tf.sin(x @ w)
                loss = tf.reduce_sum(tf.square(inner.gradient(u, x)))
            w.assign_sub(outer.gradient(loss, w))
        """,
        {"x"},
        dict(Sin=2, Cos=1, AssignSubVariableOp=1),
    ),
    "gradients in a list": (
        """
        for step in range(2):
            gradients = []
            for x, _ in batches:
                with tf.GradientTape() as tape:
                    loss = tf.reduce_sum(x @ w)
                gradients.append(tape.gradient(loss, w))
            w.assign_sub(tf.add_n(gradients))
        """,
        {"x", "x_1", "x_2"},
        dict(MatMul=6, AssignSubVariableOp=1),
    ),
    "gradients in a variable": (
        """
        total = tf.Variable(tf.zeros_like(w))
        for number, (x, _) in enumerate(batches.repeat(2)):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(x @ w)
            total.assign_add(tape.gradient(loss, w))
            if number % 2:
                w.assign_sub(total)
                total.assign(tf.zeros_like(total))
        """,
        {"x", "x_1"},
        dict(MatMul=4, AssignAddVariableOp=2, AssignSubVariableOp=1, AssignVariableOp=1),
    ),
    "a critic that trains more often": (
        """
        for turn in range(3):
            for real, _ in batches:
                with tf.GradientTape() as tape:
                    loss = tf.reduce_sum(tf.random.normal([8, 4]) @ g @ w - real @ w)
                w.assign_sub(tape.gradient(loss, w))
            noise = tf.random.uniform([8, 4])
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(noise @ g @ w)
            g.assign_add(tape.gradient(loss, g))
        """,
        {"real"},
        dict(AssignSubVariableOp=1, AssignAddVariableOp=1, RandomUniform=1),
    ),
    "a target network": (
        """
        target = tf.Variable(tf.zeros([4, 3]))
        X @ target
        target.assign(w)
        for time in range(8):
            action = tf.argmax(tf.matmul(X[time : time + 1], w), 1)
            if time > 3:
                states, following = X[:8], X[8:16]
                future = tf.reduce_max(tf.matmul(following, target))
                with tf.GradientTape() as tape:
                    loss = tf.reduce_sum(tf.matmul(states, w) - future)
                w.assign_sub(tape.gradient(loss, w))
                target.assign(0.9 * target + 0.1 * w)
        """,
        {"states", "following"},
        dict(MatMul=3, ArgMax=0, AssignVariableOp=1),
    ),
    "no tape": (
        """
        w.assign(w * 0.5)
        data = tf.constant(X) / 2
        for step in range(3):
            w.assign_sub(tf.matmul(data, data @ w - 1, transpose_a=True))
        """,
        {"data"},
        dict(MatMul=2, RealDiv=0, AssignVariableOp=0),
    ),
    "gradients through NumPy": (
        """
        def evaluate(values):
            w.assign(values)
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(tf.matmul(X, w))
            return tape.gradient(loss, w).numpy()
        values = np.ones([4, 3], "float32")
        values = values - evaluate(values)
        values = values - evaluate(values)
        """,
        {"X", "values"},
        dict(MatMul=2, AssignVariableOp=1),
    ),
    "carried state": (
        """
        state = tf.zeros([8, 4])
        for x, _ in batches:
            with tf.GradientTape() as tape:
                for time in range(2):
                    state = tf.tanh(state @ g + x)
            g.assign_sub(tape.gradient(state, g))
        """,
        {"state", "x"},
        dict(Tanh=2, TanhGrad=2),
    ),
    "rows of a tensor": (
        """
        data = tf.constant(X)
        for start in range(0, 24, 8):
            x = data[start : start + 8]
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(x @ w)
            w.assign_sub(tape.gradient(loss, w))
        """,
        {"x"},
        dict(StridedSlice=0),
    ),
    "no loop": (
        """
        x = tf.random.normal([8, 4])
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(x @ w)
        w.assign_sub(tape.gradient(loss, w))
        print(x @ w)
        """,
        {"x"},
        dict(MatMul=2, RandomStandardNormal=0),
    ),
}
CALLS = {
    "trainable": "weights = w",
    "frozen": "weights = tf.Variable(tf.zeros([4, 3]), trainable=False); weights.assign(X[:4, :3])",
}


@pytest.mark.parametrize("case", STEPS)
def test_the_step_of(case, tmp_path):
    code, inputs, counts = STEPS[case]
    run = only_run(logged(tmp_path, code))
    assert (run.label.name, run.label.kind, run.inputs) == ("eager_step", "training", inputs)
    assert {kind: run.types[kind] for kind in counts} == counts


def test_the_official_loop_has_its_metric_and_no_validation(keras, tmp_path):  # noqa: F811
    code = """
        model = keras.Sequential([keras.layers.Dense(3)])
        optimizer, loss_of = keras.optimizers.Adam(), keras.losses.SparseCategoricalCrossentropy()
        accuracy, error = keras.metrics.SparseCategoricalAccuracy(), keras.metrics.Mean()
        for epoch in range(2):
            for x_batch, y_batch in batches.take(1):
                with tf.GradientTape() as tape:
                    logits = model(x_batch, training=True)
                    loss = loss_of(y_batch, logits)
                gradients = tape.gradient(loss, model.trainable_weights)
                optimizer.apply_gradients(zip(gradients, model.trainable_weights))
                accuracy.update_state(y_batch, logits)
            for x, _ in batches:
                error.update_state(tf.sin(model(x)))
        """
    log = logged(tmp_path, code, keras=keras)
    run = only_run(log)
    assert (run.inputs, run.line, run.label.weights) == ({"x_batch", "y_batch"}, 10, 15)
    assert [run.types[kind] for kind in ("MatMul", "ArgMax", "Sin")] == [2, 1, 0]
    assert not any("Random" in kind or kind == "Fill" for kind in run.types)


def test_fit_leaves_out_validation_and_the_batches_that_a_scaler_skips(keras, tmp_path):  # noqa: F811
    code = """
        model = keras.Sequential([keras.layers.Dense(3, dtype="mixed_float16")])
        scaler = keras.mixed_precision.LossScaleOptimizer(keras.optimizers.SGD(), initial_scale=2.0**18)
        model.compile(scaler, "mse", run_eagerly=True)
        model.fit(X, X[:, :3] + 4, batch_size=2, validation_data=(X[:2], X[:2, :3]), verbose=0)
        """
    run = only_run(logged(tmp_path, code, keras=keras))
    assert (len(run.inputs), run.line, run.types["MatMul"], run.types["IsFinite"]) == (2, 4, 2, 2)


def test_each_phase_of_training_gets_a_run(tmp_path):
    code = """
        for x, _ in batches:
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(x @ w)
            w.assign_sub(tape.gradient(loss, w))
        for number, (x, _) in enumerate(batches.repeat(2)):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(tf.square(x @ w))
            w.assign_sub(tape.gradient(loss, w))
            if number == 3:
                with tf.GradientTape() as tape:
                    probe = tf.sin(x @ w)
                tape.gradient(probe, w)
        """
    runs = runs_of(logged(tmp_path, code))
    found = {name: (run.line, run.types["Square"], run.types["Sin"]) for name, run in runs.items()}
    assert found == {"eager_step": (4, 0, 0), "eager_step_1": (8, 1, 0)}


@pytest.mark.parametrize("case", CALLS)
def test_a_program_that_does_not_train_gets_its_most_frequent_call(case, tmp_path):
    code = f"""
        {CALLS[case]}
        def model(x):
            return tf.nn.relu(x @ weights)
        tf.sin(X @ weights)
        for x, _ in batches:
            tf.argmax(model(x), 1)
        """
    run = only_run(logged(tmp_path, code))
    assert (run.label.name, run.label.kind, run.inputs) == ("eager_call", "evaluation", {"x"})
    assert set(run.types) == {"Placeholder", "ReadVariableOp", "MatMul", "Relu"}


@pytest.mark.parametrize(
    "code, names",
    [
        ("w.assign(np.zeros([4, 3])); w.numpy(); tf.sin(X)", []),
        (
            """
            x = tf.constant(X)
            with tf.GradientTape() as tape:
                tape.watch(x)
                y = tf.sin(x)
            x -= tape.gradient(y, x)
            """,
            [],
        ),
        (
            """
            @tf.function
            def step(x):
                w.assign_sub(tf.gradients(x @ w, w)[0])
            X @ w
            w.assign(w / 2)
            for x, _ in batches:
                step(x)
            X @ w
            """,
            ["step"],
        ),
    ],
    ids=["no model", "no variable", "a function trains"],
)
def test_other_programs_get_no_eager_run(code, names, tmp_path):
    assert list(runs_of(logged(tmp_path, code))) == names


def test_the_capture_ends_once_the_step_is_stored(tmp_path):
    from tensorflow.python.eager import context, execute

    def note():
        heard.append((bool(context.context().op_callbacks), execute.execute, sys.gettrace()))

    heard = []
    note()
    code = """
        for x, _ in batches:
            note()
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(x @ w)
            w.assign_sub(tape.gradient(loss, w))
        """
    logged(tmp_path, code, note=note)
    assert heard[1][0] and heard[-1] == heard[0]


def test_batches_are_inputs_and_their_data_is_not_stored(tmp_path):
    code = """
        def read():
            for _ in range(2):
                yield X[:8], np.array([secret]), [secret, secret], secret, Y.tolist()
        for images, words, more, line, rows in read():
            with tf.GradientTape() as tape:
                sizes = tf.strings.length(words) + tf.strings.length(more) + tf.strings.length(line)
                scale = tf.cast(tf.reduce_sum(sizes), tf.float32) + tf.reduce_sum(tf.one_hot(rows, 3))
                loss = tf.reduce_sum(tf.matmul(images, w) * [1.0, 2.0, -3.0]) * scale
            w.assign_sub(tape.gradient(loss, w))
        """
    log, again = (logged(tmp_path, code, secret=f"hunter{number}") for number in range(2))
    assert only_run(log).inputs == {"images", "words", "more", "line", "rows"}
    assert not any(b"hunter" in file.read_bytes() for file in log.glob("*/*"))
    assert not vz.diff(log, again)


MODELS = """
        first, second = (keras.Sequential([keras.layers.Dense(4, name=at)]) for at in "ab")
        x, optimizer = tf.constant(X), keras.optimizers.Adam()
        first(x), second(x)
"""


@pytest.mark.parametrize(
    "before",
    [
        "second.set_weights(first.get_weights())",
        "[b.assign(0.9 * b + 0.1 * a) for a, b in zip(first.weights, second.weights)]",
        "x = first(tf.random.normal([24, 4]))",
    ],
)
def test_weights_lie_in_their_layer_whatever_else_uses_them_first(before, keras, tmp_path):  # noqa: F811
    code = f"""
        for _ in range(3):
            {before}
            y = second(x)
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(first(tf.random.normal([24, 4]))) - tf.reduce_mean(y)
            optimizer.apply_gradients(zip(tape.gradient(loss, first.weights), first.weights))
    """
    nodes = only_run(logged(tmp_path, MODELS + code, keras=keras)).view.graph_def.node
    kernels = {node.name for node in nodes if node.name.endswith("/kernel")}
    assert {"first/a/kernel", "second/b/kernel"} <= kernels


def test_weights_are_parameters_if_a_function_gives_their_gradients(tmp_path):
    code = """
        @tf.function
        def gradient(x):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean((x @ w) ** 2)
            return tape.gradient(loss, w)
        for _ in range(3):
            w.assign_sub(gradient(tf.ones([8, 4])))
    """
    step = runs_of(logged(tmp_path, code))["eager_step"]
    assert "Total Parameters: 12 " in str(vz.tabulate(step.view))
