"""A stored step reads as its author wrote it, whether it ran eagerly or as a function."""

import re
import textwrap

import pytest
from support.helpers import needs_tf2
from support.keras_kinds import keras  # noqa: F401
from support.programs.eager_scripts import logged, only_run

import visualizable as vz
from visualizable._commands.cli.where import where
from visualizable._graph.analysis.analysis import analysis_of

pytestmark = needs_tf2


@pytest.fixture(params=["", "@tf.function(autograph=False)"], ids=["eager", "traced"])
def stepped(request, tmp_path):
    """Return a function that logs three calls of the `train(x)` that ends some code."""

    def log(code, **given):
        code = textwrap.dedent(code).replace("def train(", f"{request.param}\ndef train(")
        return logged(tmp_path, code + "for x, _ in batches:\n    train(x)\n", **given)

    return log


def by_last_part(analysis):
    return {op.name.rpartition("/")[2]: op for op in analysis.program.ops}


REPEATING = {
    "sum": "total = sum(terms) + sum(terms)",
    "reduce": "total = functools.reduce(tf.add, terms)",
    "a generator": "total = sum(2 * term for term in terms)",
    "a comprehension": "total = tf.add_n([2 * term for term in terms])",
    "the rows of a tensor": "for row in tf.stack(terms): total = total + row",
    "a condition": "while tf.less(k, 22): k += 1; one = 2 * terms[k]; total = total + one",
}


@pytest.mark.parametrize(
    "loop", ["while len(done) < 2", pytest.param("for _ in range(2)", marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("kind", REPEATING)
def test_a_statement_that_repeats_is_no_turn_of_the_loop_around_it(tmp_path, loop, kind):
    statement = re.sub(r"(: |; )", "\n                    ", REPEATING[kind])
    statement = statement.replace("\n", ":\n", 1)
    code = f"""
        import functools
        done = []
        {loop}:
            with tf.GradientTape() as tape:
                terms, total, k = tf.unstack(tf.tile(w[0], [24])), 0.0, 0
                {statement}
            w.assign_sub(tape.gradient(total, w))
            done.append(0)
        """
    names = [node.name for node in only_run(logged(tmp_path, code)).view.graph_def.node]
    assert {"terms", "AssignSubVariableOp"} <= set(names)
    if kind in ("sum", "reduce"):
        assert not any(name.startswith(("turn", "add")) for name in names)


@pytest.mark.parametrize("statement", ["h = tf.tanh(h)", "h = sum([h, h])"])
def test_a_loop_of_one_statement_still_turns(tmp_path, statement):
    code = f"""
        for x, _ in batches.take(2):
            with tf.GradientTape() as tape:
                h = x @ w
                for _ in range(3):
                    {statement}
            w.assign_sub(tape.gradient(h, w))
        """
    names = {node.name for node in only_run(logged(tmp_path, code)).view.graph_def.node}
    assert {"h", "h_1", "h_2", "h_3"} <= names


def test_a_keras_model_is_in_the_iteration_that_calls_it(tmp_path, keras):  # noqa: F811
    code = """
        given = keras.Input((4,))
        model = keras.Model(given, keras.layers.Dense(4)(given))
        for x, _ in batches.take(2):
            with tf.GradientTape() as tape:
                for time in range(21):
                    x = tf.sin(x)
                    x = model(x)
                    x = tf.cos(x)
            model.weights[0].assign_sub(tape.gradient(x, model.weights[0]))
        """
    nodes = only_run(logged(tmp_path, code, keras=keras)).view.graph_def.node
    layers = [node.name.partition("/")[0] for node in nodes if node.op == "BiasAdd"]
    assert layers == [f"time_{time}" for time in range(21)]


PENALTY = """
    seen = tf.Variable(0.0, trainable=False)
    def penalty(x):
        with tf.GradientTape() as inner:
            inner.watch(x)
            hidden = tf.tanh(x @ g)
            score = (hidden + hidden * hidden) @ w
        slope = inner.gradient(score, x)
        excess = tf.square(slope)
        return tf.reduce_mean(excess)
    def train(x):
        with tf.GradientTape() as tape:
            loss = (penalty(x) + tf.reduce_sum(w)) / 2
        seen.assign_add(loss)
        grad = tape.gradient(loss, w)
        clipped = tf.clip_by_value(grad, -1.0, 1.0)
        w.assign_sub(clipped)
    """


def test_what_goes_from_an_inner_gradient_into_the_loss_is_forward(stepped):
    view = only_run(stepped(PENALTY)).view
    analysis = analysis_of(view)
    ops = by_last_part(analysis)
    labels = [analysis.labels[ops[name]] for name in ("slope", "excess", "loss", "clipped")]
    assert labels == ["gradient", "op", "op", "update"]
    assert not any("penalty" in op.name[:14] for op in analysis.roles.updates)
    assert [op for op, _ in analysis.roles.shown_results()] == [ops["loss"]]
    assert analysis.flops.costs[ops["excess"]].flops == 8 * 4
    (row,) = (row for row in vz.summarize(view).rows if row.type == "penalty")
    assert row.outputs == "float32[]"
    assert analysis.kinds.get(analysis.tree.homes[ops["slope"]]) != "optimizer"


def test_a_loss_of_a_gradient_is_forward_without_any_training():
    import tensorflow as tf

    def residual(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            u = tf.sin(x)
        return tf.reduce_mean(tf.square(tape.gradient(u, x) - u))

    with vz.record():
        loss = residual(tf.ones(5))
    for view in (vz.view(loss), vz.view(residual, tf.ones(5))):
        roles = analysis_of(view).roles
        assert not roles.updates and {"Sub", "Square", "Mean"} <= {op.type for op in roles.forward}


def test_the_pass_with_adapted_weights_is_forward(stepped):
    code = """
        def train(x):
            with tf.GradientTape() as outer:
                with tf.GradientTape() as inner:
                    before = tf.reduce_sum(tf.square(x @ w))
                fast = w - 0.1 * inner.gradient(before, w)
                logits = x @ fast
                after = tf.reduce_sum(tf.square(logits))
            w.assign_sub(0.001 * outer.gradient(after, w))
        """
    analysis = analysis_of(only_run(stepped(code)).view)
    ops = by_last_part(analysis)
    assert {ops["fast"], ops["logits"], ops["after"]} <= analysis.roles.forward & analysis.needed
    assert analysis.roles.trains


def test_a_recomputed_pass_is_not_forward(stepped):
    code = """
        block = tf.recompute_grad(lambda x: tf.tanh(x @ g))
        def train(x):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(block(x) @ w)
            for weight, grad in zip((w, g), tape.gradient(loss, [w, g])):
                weight.assign_sub(grad)
        """
    roles = analysis_of(only_run(stepped(code)).view).roles
    assert [op.type for op in roles.forward].count("Tanh") == 1


def test_a_steps_flops_are_not_called_forward(stepped):
    code = """
        def train(x):
            with tf.GradientTape() as tape:
                y = x @ w
            w.assign_sub(tape.gradient(y, w))
        """
    summary = vz.summarize(only_run(stepped(code)).view, compute_flops=True)
    for text in (str(summary), summary.to_markdown().replace("\\", "")):
        assert "Total FLOPs: 396 (forward 192, gradients 192, updates 12)" in text
        assert "Forward FLOPs" not in text


def test_where_finds_what_a_variable_received_from_a_call(stepped, capsys):
    code = """
        def compute_loss(x):
            logits = x @ w
            mse = tf.reduce_mean(logits**2)
            return mse, logits
        def train(x):
            with tf.GradientTape() as tape:
                train_loss, scores = compute_loss(x + tf.ones(4))
            w.assign_sub(tape.gradient(train_loss, w))
        """
    log = stepped(code)
    for variable, op in {"train_loss": "mse", "scores": "logits", "mse": "mse"}.items():
        capsys.readouterr()
        where(str(log), [variable])
        printed = capsys.readouterr().out
        assert printed.split()[0].endswith(f"compute_loss/{op}") and "\nor " not in printed


def test_a_copy_that_the_step_only_fills_is_not_trainable(stepped):
    code = """
        spare = tf.Variable(w)
        def train(x):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(x @ w)
            w.assign_sub(tape.gradient(loss, w))
            spare.assign(w)
        """
    assert vz.summarize(only_run(stepped(code)).view).rows[0].params == 12


def test_a_throwaway_model_is_no_part_of_the_step(tmp_path, keras):  # noqa: F811
    code = """
        def make():
            return keras.Sequential([keras.Input((4,)), keras.layers.Dense(3)])
        model, rate, peak = make(), tf.Variable(0.0, False), tf.Variable(0.0, False)
        for x, _ in batches:
            with tf.GradientTape() as tape:
                copy = make()
                copy.set_weights(model.get_weights())
                rate.assign(0.1)
                peak.assign(tf.reduce_max(x))
                loss = tf.reduce_mean(model(x) ** 2)
            model.weights[0].assign_sub(rate * tape.gradient(loss, model.weights[0]))
        """
    run = only_run(logged(tmp_path, code, keras=keras))
    assert run.inputs == {"x"} and run.types["Max"] == 1
    assert len(analysis_of(run.view).variables) == 4
    assert vz.summarize(run.view).rows[0].params == 15


def test_a_step_of_two_losses_is_not_titled_after_one(stepped):
    code = """
        def critic_loss(x):
            return tf.reduce_sum(x @ g @ w)
        def actor_loss(x):
            return -tf.reduce_sum(x @ g @ w)
        def train(x):
            for loss_of, weight in ((critic_loss, w), (actor_loss, g)):
                with tf.GradientTape() as tape:
                    loss = loss_of(x)
                weight.assign_sub(tape.gradient(loss, weight))
        """
    assert analysis_of(only_run(stepped(code)).view).title.endswith(".py")


OPTIMIZED = """
    optimizer = keras.optimizers.{}()
    def train(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(x @ w)
        optimizer.apply_gradients([(tape.gradient(loss, w), w)])
    """


def test_the_count_of_steps_is_in_the_optimizers_box(stepped, keras):  # noqa: F811
    if not hasattr(keras, "ops"):
        pytest.skip("Only Keras 3 counts outside its optimizer's scope.")
    view = only_run(stepped(OPTIMIZED.format("SGD"), keras=keras)).view
    counting = [node.name for node in view.graph_def.node if node.attr["dtype"].type == 9]  # int64
    assert counting and all("sgd/" in name for name in counting)


def test_another_optimizer_removes_no_initializers(tmp_path, keras):  # noqa: F811
    code = textwrap.dedent(OPTIMIZED) + "for x, _ in batches:\n    train(x)\n"
    logs = [str(logged(tmp_path, code.format(kind), keras=keras)) for kind in ("Adam", "SGD")]
    report = str(vz.diff(*logs))
    assert "Adam → SGD" in report and "Initializers" not in report


def test_keras_warns_at_the_line_that_it_cites_without_us(keras):  # noqa: F811
    if not hasattr(keras, "ops"):
        pytest.skip("Only Keras 3 warns of this.")
    with vz.record(), pytest.warns(UserWarning, match="input_shape") as caught:
        keras.layers.Layer(input_shape=(3,))
    assert [warning.filename for warning in caught] == [__file__]
