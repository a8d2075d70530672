"""A closure's box is named after its factory, and a decorator's scope after its function."""

import contextlib
import functools

import pytest
import tensorflow.compat.v1 as tf
from support.helpers import load, needs_tf2
from support.keras_kinds import keras  # noqa: F401
from support.recorded import all_names, viewed

import visualizable as vz


def boxes(view):
    """Return each row below the first, with its type and the text of its line."""
    found = []
    for row in vz.summarize(view).rows[1:]:
        file, _, line = row.source.rpartition(":")
        with open(file, encoding="utf-8") as source:
            found.append((row.path, row.type, source.readlines()[int(line) - 1].strip()))
    return found


def by_def(factor):
    def apply(x):
        return tf.exp(x) * factor

    return apply


def by_lambda(factor):
    return lambda x: tf.exp(x) * factor


def by_partial(factor):
    def apply(x, by):
        return tf.exp(x) * by

    return functools.partial(apply, by=factor)


def make_step(factor):
    def step(x):
        return tf.exp(x) * factor

    return step


def chain(x):
    def helper(x):
        return tf.exp(x) * x

    kept = by_def(2.0)
    x = by_def(2.0)(x)
    x = kept(x)
    x = by_lambda(2.0)(x)
    x = by_partial(2.0)(x)
    x = make_step(2.0)(x)
    return helper(x)


CHAIN = [
    ("chain/by_def", "by_def", "x = by_def(2.0)(x)"),
    ("chain/by_def_1", "by_def", "x = kept(x)"),
    ("chain/by_lambda", "by_lambda", "x = by_lambda(2.0)(x)"),
    ("chain/by_partial", "by_partial", "x = by_partial(2.0)(x)"),
    ("chain/step", "step", "x = make_step(2.0)(x)"),
    ("chain/helper", "helper", "return helper(x)"),
]


def test_a_closure_is_named_after_a_factory_that_says_more():
    assert boxes(viewed(chain)[0])[1:] == CHAIN


@needs_tf2
def test_autograph_hides_no_factory():
    assert boxes(vz.view(tf.function(chain), tf.TensorSpec([2]))) == CHAIN


def test_keras_blocks_are_told_apart(keras, tmp_path):  # noqa: F811
    text = """
        def Residual(width):
            def apply(x):
                inner = keras.layers.Dense(width)(x)
                return keras.layers.Add(name=f"sum_{width}")([x, inner])
            return apply

        def Down(width):
            return lambda x: keras.layers.Dense(width // 2, name="half")(Residual(width)(x))

        def build():
            inputs = keras.Input((8,))
            x = Down(8)(inputs)
            x = Residual(4)(x)
            return keras.Model(inputs, x)
        """
    module = load(tmp_path, text)
    module.keras = keras
    with vz.record():
        model = module.build()
    blocks = [row for row in boxes(vz.view(model)) if row[1] not in ("Dense", "Add")]
    assert [(path.partition("/")[2], kind, code[:12]) for path, kind, code in blocks] == [
        ("Down", "Down", "x = Down(8)("),
        ("Down/Residual", "Residual", "return lambd"),
        ("Residual", "Residual", "x = Residual"),
    ]


REGISTRY = """
    import functools

    def layer_register(func):
        @functools.wraps(func)
        def wrapped_func(*args, **kwargs):
            with tf.variable_scope(args[0]):
                outputs = func(*args[1:], **kwargs)
            return outputs
        return wrapped_func

    @layer_register
    def Pool(x):
        return tf.abs(x)
    """


@pytest.mark.parametrize("folder", ["own", "site-packages"])
def test_a_layer_whose_decorator_opens_its_scope_has_its_function_as_its_type(tmp_path, folder):
    (tmp_path / folder).mkdir()
    library = load(tmp_path / folder, REGISTRY)

    @library.layer_register
    def Gate(x):
        return x * tf.get_variable("w", [4])

    def f(x):
        gated = Gate("gate0", x)
        pooled = library.Pool("pool0", gated)
        return pooled

    view, _ = viewed(f)
    assert boxes(view)[1:] == [
        ("f/gate0", "Gate", 'gated = Gate("gate0", x)'),
        ("f/pool0", "Pool", 'pooled = library.Pool("pool0", gated)'),
    ]
    assert "f/gate0/w" in all_names(view)


def test_a_decorator_may_open_a_methods_scope_through_a_context_manager():
    @contextlib.contextmanager
    def inside(name):
        with tf.variable_scope(name):
            yield

    def layer(method):
        def decorated(self, name, *args):
            with inside(name):
                return method(self, *args)

        return decorated

    class Net:
        @layer
        def gate(self, x):
            return x * tf.get_variable("w", [4])

    def f(x):
        return Net().gate("first", x)

    view, _ = viewed(f)
    assert boxes(view)[1:] == [("f/first", "gate", 'return Net().gate("first", x)')]
    assert "f/first/w" in all_names(view)
