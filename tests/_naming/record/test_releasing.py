"""A function's locals are freed as it ends, and debuggers and profilers see nothing of that."""

import asyncio
import contextlib
import cProfile
import gc
import inspect
import io
import pdb
import pstats
import sys
import threading
import traceback
import weakref

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from support.helpers import needs_tf2
from support.keras_kinds import keras  # noqa: F401
from support.recorded import all_names

import visualizable as vz
from visualizable._naming.core.tracking import exit_tracing
from visualizable._tensorflow.live import value_structures


class Local:
    def __init__(self, log, name):
        self.log, self.name = log, name

    def __del__(self):
        self.log.append(self.name)


def nested(log, wrap):
    @wrap
    def inner():
        first, second = Local(log, "first"), Local(log, "second")
        y = tf.ones([]) * 2
        return y

    @wrap
    def outer():
        own = Local(log, "own")
        for _ in range(2):
            y = inner()
            log.append("inner returned")
        return y.shape.as_list()

    outer()


def raising(log, wrap):
    @wrap
    def fail(inside_tensorflow):
        local = Local(log, "local")
        y = tf.ones([2])
        if inside_tensorflow:
            tf.matmul(y, y)
        raise ValueError

    for inside_tensorflow in (False, True):
        try:
            fail(inside_tensorflow)
        except ValueError as error:
            log.append(traceback.extract_tb(error.__traceback__)[0].line)
        log.append("handled")


def recovering(log, wrap):
    @wrap
    def recover():
        local = Local(log, "local")
        y = tf.ones([2])
        try:
            tf.matmul(y, y)
        except ValueError:
            log.append(inspect.currentframe().f_lineno)
        return y

    recover()


def generators(log, wrap):
    @wrap
    def steps():
        local = Local(log, "local")
        yield tf.ones([])
        yield tf.ones([])

    for _ in steps():
        log.append("step")
    log.append("exhausted")
    unfinished = steps()
    next(unfinished)
    del unfinished


def coroutine(log, wrap):
    @wrap
    async def build():
        local = Local(log, "local")
        y = tf.ones([])
        await asyncio.sleep(0)

    with contextlib.closing(asyncio.new_event_loop()) as loop:
        loop.run_until_complete(build())


def thread(log, wrap):
    def work():
        with tf.Graph().as_default():
            nested(log, wrap)
            log.append("built")

    worker = threading.Thread(target=work)
    worker.start()
    worker.join()


def arguments(log, wrap):
    @wrap
    def build(argument):
        return tf.ones([])

    y = tf.ones([])
    build(Local(log, "argument"))
    log.append("returned")


def library_argument(log, wrap):
    values = np.ones(3)
    reference = weakref.ref(values)
    y = tf.constant(values)
    del values
    log.append(reference() is None)


def called_by_tensorflow(log, wrap):
    @wrap
    def branch():
        local = Local(log, "local")
        return tf.ones([])

    tf.cond(tf.constant(True), branch, lambda: log.append("second branch") or tf.ones([]))


def source_read_for_the_first_time(log, wrap):
    @wrap
    def build():
        local = Local(log, "local")
        first, second = tf.ones([]) * 2, tf.abs(tf.ones([]))

    build()


def bodies_of_one_line(log, wrap):
    # fmt: off
    def returns(argument): return tf.ones([])
    def assigns(): local = Local(log, "local"); y = tf.ones([]) + 1  # noqa: E702
    def steps(): local = Local(log, "step"); y = tf.ones([]); yield y; yield y  # noqa: E702
    # fmt: on

    returns(Local(log, "argument"))
    log.append("returned")
    assigns()
    log.append("assigned")
    next(steps())
    log.append("dropped")


def closure(log, wrap):
    @wrap
    def build():
        kept, local = Local(log, "kept"), Local(log, "local")
        y = tf.ones([])
        return lambda: kept.name

    read = build()
    log.append(read())


def using_locals(log, wrap):
    @wrap
    def build(size):
        settings = locals()
        local = Local(log, "local")
        y = tf.ones([size])
        return settings

    settings = build(3)
    log.append(sorted(settings))


def callers_locals():
    return inspect.currentframe().f_back.f_locals


def taking_f_locals(log, wrap):
    def build(size, take, has_op):
        gone = tf.ones([]).shape.ndims if has_op else 0
        taken = take()
        size += 1
        del gone
        y = tf.ones([size])
        z = tf.abs(y)
        log.append((list(taken), taken["size"]))
        return taken

    def by_library():
        return inspect.getargvalues(sys._getframe(1)).locals

    def after_an_op():
        y = tf.ones([])
        return sys._getframe(1).f_locals

    for take in (callers_locals, by_library, after_an_op):
        for has_op in (False, True):
            log.append(list(wrap(build)(3, take, has_op)))


def taking_own_f_locals(log, wrap):
    @wrap
    def build():
        y = tf.ones([])
        taken = sys._getframe().f_locals
        z = tf.abs(y)
        return taken

    log.append(list(build()))


def looping_over_f_locals(log, wrap):
    class Model:
        @wrap
        def build(self, width, height):
            settings = callers_locals()
            if sys.version_info >= (3, 13):  # It is a live view there, and loses no variable.
                settings = {name: settings[name] for name in ("self", "width", "height")}
            del settings["self"]
            for name, value in settings.items():
                constant = tf.constant(value)
                log.append(name)

    Model().build(2, 3)


def adding_to_f_locals(log, wrap):
    @wrap
    def build():
        callers_locals()["added"] = 1
        y = tf.ones([])
        log.append(callers_locals().get("added"))

    build()


def own_trace_function(log, wrap):
    def traced():
        return tf.ones([])

    def trace(frame, event, value):
        if frame.f_code is traced.__code__:
            log.append(event)
            return trace

    def start_and_stop():
        sys.settrace(trace)
        traced()
        log.append(sys.gettrace() is trace)
        sys.settrace(None)

    y = tf.ones([])
    start_and_stop()
    log.append(inspect.currentframe().f_lineno)


def profiler(log, wrap):
    profile = cProfile.Profile()
    y = tf.ones([])
    profile.runcall(nested, log, wrap)
    calls = {
        key[2]: row[0] for key, row in pstats.Stats(profile).stats.items() if key[0] == __file__
    }
    if "inner" not in calls and sys.version_info[:2] in [(3, 12), (3, 13)]:
        pytest.skip("this Python's cProfile loses these calls in plain code too")
    log.append((calls["inner"], calls["outer"]))


def debug(commands):
    debugger = pdb.Pdb(
        stdin=io.StringIO(commands), stdout=io.StringIO(), nosigint=True, readrc=False
    )
    debugger.use_rawinput = False
    return debugger


def printed(debugger):
    return [line for line in debugger.stdout.getvalue().splitlines() if "=>" in line]


def prompt(log, wrap):
    ups = "up\n" * (1 if wrap is undecorated else 3)
    debugger = debug(
        f"!rate = 5\n!tf.abs(x)\np '=>', rate\n{ups}!size = 7\n!tf.abs(x)\np '=>', size\nc\n"
    )

    @wrap
    def inner(x):
        rate = 1
        y = tf.abs(x)
        debugger.set_trace()
        z = y * rate
        return rate

    @wrap
    def outer():
        size = 2
        x = tf.ones([size])
        return inner(x)

    log.append(outer())
    log.append(printed(debugger))


def post_mortem(log, wrap):
    @wrap
    def crash():
        secret, other = 42, 1
        x = tf.ones([2])
        y = tf.matmul(x, x)

    try:
        crash()
    except ValueError as error:
        trace = error.__traceback__
        while (
            trace.tb_frame.f_code.co_name != "crash"
            or trace.tb_frame.f_code.co_filename != __file__
        ):
            trace = trace.tb_next
        trace.tb_next = None
        debugger = debug("!other = 2\n!tf.abs(x)\np '=>', secret, other\nc\n")
        debugger.reset()
        debugger.interaction(None, trace)
    log.append(printed(debugger))


def undecorated(function):
    return function


def observe(program, context, wrap=undecorated):
    """Return what a program logs, with no help from the collector or from a coverage tool."""
    log, tracer = [], sys.gettrace()
    gc.disable()
    sys.settrace(None)
    try:
        with tf.Graph().as_default(), context:
            program(log, wrap)
            seen = list(log)
        assert sys.gettrace() is None
    finally:
        sys.settrace(tracer)
        gc.enable()
    return seen


EVERYWHERE = [nested, raising, recovering, thread, closure, using_locals, taking_f_locals]
EVERYWHERE += [taking_own_f_locals, looping_over_f_locals, adding_to_f_locals]
EVERYWHERE += [arguments, source_read_for_the_first_time]
EVERYWHERE += [called_by_tensorflow, own_trace_function, profiler, prompt, post_mortem]


@pytest.mark.parametrize(
    "program", [*EVERYWHERE, generators, coroutine, library_argument, bodies_of_one_line]
)
def test_a_recorded_program_does_what_the_plain_one_does(program):
    plain = observe(program, contextlib.nullcontext())
    assert plain and observe(program, vz.record()) == plain


@pytest.mark.parametrize("context", [contextlib.nullcontext, vz.record])
@pytest.mark.parametrize("program", EVERYWHERE)
def test_a_decorated_program_does_what_the_plain_one_does(program, context):
    plain = observe(program, contextlib.nullcontext())
    assert observe(program, context(), vz.vfun) == plain


def test_a_function_whose_f_locals_are_taken_gets_the_same_names():
    def names(take):
        def build(x):
            taken = take()
            for index in range(2):
                hidden = tf.tanh(x, name=None if index else "chosen")
            return hidden

        view = vz.view(build, tf.TensorSpec([2]))
        return all_names(view), vz.summarize(view).rows[0].outputs

    assert names(callers_locals) == names(dict)


def test_a_generator_is_one_call_and_each_new_one_is_another():
    def steps():
        first = tf.ones([])
        yield
        second = tf.ones([])

    with tf.Graph().as_default() as graph, vz.record():
        for _ in range(2):
            list(steps())
    names = ["steps/first", "steps/second", "steps_1/first", "steps_1/second"]
    assert all_names(vz.view(graph)) == names


def test_a_long_loop_with_no_op_is_not_traced(monkeypatch):
    def train(log, wrap):
        y = tf.ones([])
        for _ in range(100):
            undecorated(None)
        log.append((sys.gettrace(), inspect.currentframe().f_trace_lines))
        nested(log, wrap)

    monkeypatch.setattr(exit_tracing, "PATIENCE", 50)
    assert observe(train, vz.record()) == observe(train, contextlib.nullcontext())


@pytest.mark.parametrize("width, depth", [(58, 3), (200, 6), (2, 40), (100_000, 1)])
def test_describing_a_large_argument_is_bounded_and_says_so(x, monkeypatch, width, depth):
    data, visits, describe = 0, [], value_structures._Walk.describe
    for _ in range(depth):
        data = [data] * width
    monkeypatch.setattr(
        value_structures._Walk, "describe", lambda *args: visits.append(None) or describe(*args)
    )
    described = value_structures.describe_arguments({"data": data, "x": x})
    assert described == {"data": "...", "x": value_structures.describe(x)}
    assert len(visits) <= 2002


def test_a_tensor_under_a_key_that_cannot_be_spelled_is_not_passed_over(x):
    assert value_structures.describe({"a": x, (1, 2): x}) == {
        "a": value_structures.describe(x),
        "...": "...",
    }


@pytest.mark.skipif(
    sys.version_info >= (3, 12), reason="only earlier Pythons need a trace function"
)
def test_the_trace_function_outlives_being_switched_off(x):
    """Python may be about to call it, without a reference of its own."""

    def build():
        hidden = tf.tanh(x)
        hook = weakref.ref(sys.gettrace())
        tf.tanh(hidden)
        return hook() is sys.gettrace()

    with vz.record():
        assert build()


@needs_tf2
def test_the_loop_of_keras_is_not_traced(keras):  # noqa: F811
    def train():
        model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
        model.compile("sgd", "mse")
        hook = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: seen.append(sys.gettrace()))
        model.fit(np.ones([2, 1]), np.ones([2, 1]), epochs=2, verbose=0, callbacks=[hook])

    seen, outer = [], sys.gettrace()
    with vz.record():
        train()
    assert seen == [outer] * 2
