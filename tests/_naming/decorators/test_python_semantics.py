"""Decorated code behaves as plain code does, and its ops are named."""

import asyncio
import contextlib
import functools
import inspect
import traceback

import pytest
import tensorflow.compat.v1 as tf
import tf_slim as slim
from support.helpers import load, name, names, needs_python, op_names

from visualizable import ArgumentError, vclass, vfun


def test_the_function_itself_is_left_as_it_was(x):
    def f():
        y = tf.abs(x)
        return y

    code, attributes = f.__code__, dict(vars(f))
    decorated = vfun(f)
    outer = vfun(lambda: f())
    assert names([decorated(), f(), outer()]) == ["f/y", "Abs_1", "Abs_2"]
    assert (f.__code__, vars(f)) == (code, attributes)


def test_closures_and_nonlocal(x):
    total = x

    @vfun
    def f():
        nonlocal total
        total = total + x
        return sorted(locals())

    assert f() == ["total", "x"]
    assert name(total) == "f/total"


def test_annotations_are_not_evaluated(x, tmp_path):
    module = load(
        tmp_path,
        b"from __future__ import annotations\n"
        b"import tensorflow as tf, visualizable\n"
        b"@visualizable.vfun\n"
        b"def f(x: Missing) -> Missing:\n"
        b"    bare: Missing\n"
        b"    y: Missing[1] = tf.abs(x)\n"
        b"    return y\n",
    )
    assert name(module.f(x)) == "f/y"
    assert module.f.__annotations__ == {"x": "Missing", "return": "Missing"}


@needs_python(3, 10)
def test_match(x, tmp_path):
    text = """
        @vfun
        def f(x, mode):
            match mode:
                case {"kind": kind} if kind:
                    y = tf.abs(x)
                case _:
                    y = tf.exp(x)
            return y
        """
    assert name(load(tmp_path, text).f(x, {"kind": 1})) == "f/y"


@needs_python(3, 12)
def test_generics(x, tmp_path):
    text = """
        @vclass
        class Box[T]:
            def get[U](self, x: U) -> T:
                y = tf.abs(x)
                return y
        """
    assert name(load(tmp_path, text).Box[int]().get(x)) == "Box/get/y"


def test_recursion(x):
    @vfun
    def f(depth):
        y = tf.abs(f(depth - 1) if depth else x)
        return y

    f(2)
    assert op_names()[1:] == ["f/f/f/y", "f/f/y", "f/y"]
    assert f(200).op.inputs[0].op.name == "f_1/f/y"


def test_an_exception_closes_the_scope_and_keeps_its_lines(x):
    @vfun
    def f():
        y = tf.abs(x)
        z = tf.matmul(y, y)

    with pytest.raises(ValueError, match="Dimensions must be equal") as caught:
        f()
    (line,) = [one for one in traceback.extract_tb(caught.tb) if one.line.startswith("z = ")]
    assert (line.filename, line.name) == (__file__, "f")
    assert name(tf.abs(x)) == "Abs_1"


def test_a_generator_keeps_its_scope_to_itself(x):
    @vfun
    def steps():
        a = tf.abs(x)
        sent = yield a
        try:
            b = tf.abs(sent)
            yield b
        except KeyError:
            c = tf.abs(x)
            yield c
        return "done"

    assert inspect.isgeneratorfunction(steps)
    running = steps()
    made = [next(running), tf.exp(x), running.send(x), running.throw(KeyError())]
    assert names(made) == ["steps/a", "Exp", "steps/b", "steps/c"]
    with pytest.raises(StopIteration, match="done"):
        next(running)


def test_closing_a_generator_runs_its_cleanup(x):
    @vfun
    def steps():
        try:
            yield
        finally:
            last = tf.abs(x)

    running = steps()
    next(running)
    running.close()
    assert op_names()[1:] == ["steps/last"]


@pytest.mark.parametrize("above", [True, False])
def test_a_context_manager(x, above):
    def managed():
        before = tf.abs(x)
        with tf.name_scope("own"):
            yield
        after = tf.abs(x)

    manager = contextlib.contextmanager
    managed = vfun(manager(managed)) if above else manager(vfun(managed))

    @vfun
    def f():
        with managed():
            y = tf.abs(x)
        z = tf.abs(x)

    f()
    assert op_names()[1:] == ["f/managed/before", "f/own/y", "f/managed/after", "f/z"]


def test_coroutines_and_async_generators(x):
    @vfun
    async def task():
        a = tf.abs(x)
        await asyncio.sleep(0)
        b = tf.abs(x)
        return b

    @vfun
    async def items():
        for _ in range(2):
            item = tf.abs(x)
            await asyncio.sleep(0)
            yield item

    async def main():
        results = await asyncio.gather(task(), task())
        async for item in items():
            results += [item, tf.exp(x)]
        return results

    assert inspect.iscoroutinefunction(task) and inspect.isasyncgenfunction(items)
    assert names(asyncio.run(main())) == [
        *("task/b", "task_1/b", "items/item", "Exp", "items/item_1", "Exp_1")
    ]


def passing_through(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


@pytest.mark.parametrize("above", [True, False])
@pytest.mark.parametrize(
    "other",
    [
        passing_through,
        slim.add_arg_scope,
        functools.lru_cache(None),
        functools.partial,
        vfun,
        lambda function: tf.make_template("f", function),
        lambda function: passing_through(vfun(function)),
    ],
)
def test_beside_other_decorators(x, other, above):
    def f():
        y = tf.abs(x)
        return y

    decorated = vfun(other(f)) if above else other(vfun(f))

    @vfun
    def caller():
        h = decorated()
        return h

    assert name(caller()) == "caller/f/y"


@pytest.mark.parametrize("above", [True, False])
def test_beside_descriptors(x, above):
    def stack(descriptor):
        return lambda f: vfun(descriptor(f)) if above else descriptor(vfun(f))

    class Model:
        @stack(staticmethod)
        def static():
            y = tf.abs(x)
            return y

        @stack(classmethod)
        def of_class(cls):
            y = tf.abs(x)
            return y

        @stack(property)
        def value(self):
            y = tf.abs(x)
            return y

    model = Model()
    assert names([model.static(), model.of_class(), model.value]) == [
        *("static/y", "of_class/y", "value/y")
    ]


@pytest.mark.parametrize("above", [True, False])
def test_arg_scope_still_supplies_arguments(above):
    def f(size=0):
        return size

    f = vfun(slim.add_arg_scope(f)) if above else slim.add_arg_scope(vfun(f))
    with slim.arg_scope([f], size=3):
        assert f() == 3


def test_a_template_still_shares_its_variables(graph):
    template = vfun(tf.make_template("t", lambda: tf.get_variable("w", [])))
    assert template() is template()
    assert names(template.trainable_variables) == ["t/w"]


def test_signatures_are_unchanged():
    def plain(a, b=1, *rest, c, d: int = 2, **more) -> str:
        """Docs."""
        return a, b, rest, c, d, more

    def generator(a, *, b=1):
        yield

    class Model:
        def build(self, shape, training=False):
            pass

    for function in (plain, generator, passing_through(plain), Model().build):
        decorated = vfun(function)
        assert inspect.signature(decorated) == inspect.signature(function)
        assert inspect.getfullargspec(decorated) == inspect.getfullargspec(function)
        assert (decorated.__name__, decorated.__doc__) == (function.__name__, function.__doc__)
    assert vfun(plain)(0, 1, 2, c=3, e=4) == (0, 1, (2,), 3, 2, {"e": 4})
    rewrapped = passing_through(vclass(Model)().build)
    assert list(inspect.signature(rewrapped).parameters) == ["shape", "training"]
    with pytest.raises(TypeError, match=r"plain\(\) missing 1 required keyword-only"):
        vfun(plain)(0)


@needs_python(3, 8)
def test_positional_only_parameters(tmp_path):
    module = load(tmp_path, "@vfun\ndef f(a, /, **kw):\n    return a, kw")
    assert module.f(1, a=2) == (1, {"a": 2})


@pytest.mark.parametrize(
    "call, error, advice",
    [
        (lambda: vfun(3), TypeError, "vfun takes a function, not a int"),
        (lambda: vfun("name"), TypeError, r'@vfun\(scope="name"\)'),
        (lambda: vfun(dict), TypeError, "use vclass"),
        (lambda: vclass(len), TypeError, "use vfun"),
        (lambda: vfun(scope=3), TypeError, "scope must be a string"),
        (lambda: vfun(scope="a b"), ValueError, "start with a letter"),
        (lambda: vclass(variables="no"), TypeError, "True or False"),
    ],
)
def test_wrong_arguments_say_what_to_pass(call, error, advice):
    with pytest.raises(error, match=advice) as caught:
        call()
    assert isinstance(caught.value, ArgumentError)
