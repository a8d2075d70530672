"""One scope for each instance."""

import abc
import dataclasses
import enum
import functools
import gc
import pickle
import typing
import weakref

import tensorflow.compat.v1 as tf
from support.helpers import name, names, needs_python, op_names

from visualizable import vclass, vfun


@vclass
class Cell:
    def __init__(self):
        self.w = tf.constant(1.0)

    def __call__(self, x):
        y = x * self.w
        return y


@vclass
class Net:
    def __init__(self):
        self.first = Cell()
        self.second = Cell()

    def __call__(self, x):
        h = self.first(x)
        return self.second(h)

    def loss(self, x):
        error = tf.abs(x)
        return self.penalty(error)

    def penalty(self, x):
        cost = tf.square(x)
        return cost


def test_instances_are_named_after_their_attributes(x):
    net = Net()
    net(x)
    net.loss(x)
    net(x)
    assert op_names()[1:] == [
        *("Net/first/w", "Net/second/w", "Net/first/y", "Net/second/y"),
        *("Net/loss/error", "Net/loss/penalty/cost", "Net/first/y_1", "Net/second/y_1"),
    ]


def test_instances_are_named_after_their_variables(x):
    @vfun
    def f():
        encoder = Cell()
        others = [Cell(), Cell()]
        return encoder(x), others[1](x), others[0](x)

    assert names(f()) == ["f/encoder/y", "f/Cell_1/y", "f/Cell/y"]


def test_an_instance_opens_its_name_in_each_caller(x):
    @vfun
    def use(given):
        return given(x)

    cell = Cell()
    assert names([use(cell), use(cell), cell(x)]) == ["use/Cell/y", "use_1/Cell/y", "Cell/y"]


def test_an_instance_without_init_is_named_too(x):
    @vclass
    class Plain:
        def call(self):
            y = tf.abs(x)
            return y

    @vclass
    class Owner:
        def __init__(self):
            self.part = Plain()

        def build(self):
            local = Plain()
            return self.part.call(), local.call()

    assert names(Owner().build()) == ["Owner/part/y", "Owner/local/y"]


def test_nothing_is_stored_on_or_keeps_the_instance(x):
    cell = Cell()
    cell(x)
    assert list(vars(cell)) == ["w"]
    reference = weakref.ref(cell)
    del cell
    gc.collect()
    assert reference() is None


def test_options(x):
    @vclass(scope="chosen", variables=False)
    class Model:
        def __init__(self):
            self.w = tf.Variable(1.0)

        @vfun(scope="inner")
        def method(self):
            y = tf.abs(x)
            return y

    model = Model()
    assert names([model.w, model.method()]) == ["Variable", "chosen/inner/y"]


def test_subclasses(x):
    class Undecorated(Cell):
        def __init__(self):
            super().__init__()

    @vclass
    class Decorated(Cell):
        def __init__(self):
            super().__init__()
            self.__b = tf.constant(2.0)

        def __call__(self, x):
            z = super().__call__(x) + self.__b
            return z

    @vfun
    def f():
        mine = Undecorated()
        yours = Decorated()
        mine(x)
        yours(x)

    f()
    Undecorated()
    assert op_names()[1:] == [
        *("f/mine/w", "f/yours/w", "f/yours/b", "f/mine/y", "f/yours/y", "f/yours/z"),
        "Undecorated/w",
    ]


def test_static_and_class_methods_properties_and_nested_classes(x):
    @vclass
    class Tools:
        @staticmethod
        def static():
            y = tf.abs(x)
            return y

        @classmethod
        def of_class(cls):
            return cls.static()

        @property
        def size(self):
            y = tf.abs(x)
            return y

        @size.setter
        def size(self, value):
            self.value = tf.abs(value)

        class Nested:
            def call(self):
                y = tf.abs(x)
                return y

    assert names([Tools.static(), Tools.of_class(), Tools.Nested().call()]) == [
        *("Tools/static/y", "Tools/of_class/static/y", "Nested/y")
    ]
    tools = Tools()
    tools.size = x
    assert names([tools.value, tools.size]) == ["Tools_1/size/value", "Tools_1/size_1/y"]


@needs_python(3, 8)
def test_cached_property(x):
    @vclass
    class Model:
        @functools.cached_property
        def loss(self):
            y = tf.abs(x)
            return y

    model = Model()
    assert model.loss is model.loss
    assert name(model.loss) == "Model/loss/y"


def test_dataclasses_in_both_orders(x):
    @vclass
    @dataclasses.dataclass(frozen=True)
    class Above:
        scale: float

        def __call__(self):
            y = tf.abs(x)
            return y

    @dataclasses.dataclass  # has __eq__, and so no hash
    @vclass
    class Below:
        scale: float

        def __post_init__(self):
            self.w = tf.constant(self.scale)

    @vfun
    def f():
        above = Above(1.0)
        return above(), Below(2.0).w

    assert names(f()) == ["f/above/y", "f/Below/w"]
    assert Above(1.0) == Above(1.0) != Above(2.0)


def test_enums_named_tuples_slots_and_abstract_classes(x):
    @vclass
    class Mode(enum.Enum):
        TRAIN = 1

        def apply(self):
            y = tf.abs(x)
            return y

    @vclass
    class Pair(typing.NamedTuple):
        left: int

        def apply(self):
            y = tf.abs(x)
            return y

    @vclass
    class Base(abc.ABC):
        __slots__ = ()

        @abc.abstractmethod
        def apply(self):
            y = tf.abs(x)
            return y

    @vclass
    class Slotted(Base):
        __slots__ = ("w",)

        def __init__(self):
            self.w = tf.abs(x)

        def apply(self):
            return super().apply()

    slotted = Slotted()
    results = [Mode(1).apply(), Pair(1)._replace(left=2).apply(), slotted.w, slotted.apply()]
    assert names(results) == ["Mode/apply/y", "Pair/apply/y", "Slotted/w", "Slotted/apply/y"]
    assert list(Mode) == [Mode.TRAIN]
    assert Base.__abstractmethods__ == {"apply"}


@vclass
class Stored:
    def call(self, x):
        y = tf.abs(x)
        return y


def test_pickle(x):
    assert name(pickle.loads(pickle.dumps(Stored())).call(x)) == "Stored/y"
