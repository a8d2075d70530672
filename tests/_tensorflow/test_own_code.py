"""A function of the user's is known by what it computes with, and not by its spelling."""

import numpy as np
import pytest

from visualizable._tensorflow.keras.keras_settings import described

HEAD = "import argparse, collections, enum, functools, os, numpy as np, tensorflow as tf\n"
READS = "\ndef loss(y): return y * {}"
EDITS = {
    "a list": "w = [1, {}]" + READS.format("w"),
    "an array": "w = np.arange(100) * {}" + READS.format("w"),
    "a closure": "def of(w): return lambda y: y * w\nloss = of((1, {}))",
    "a string": "mode = 'm{}'" + READS.format("(mode == 'm2')"),
    "an attribute": "args = argparse.Namespace(w={})" + READS.format("args.w"),
    "a class": "class Config:\n class Loss: w = {}" + READS.format("Config.Loss.w"),
    "a field": "c = collections.namedtuple('C', 'w f')({}, object())" + READS.format("c.w"),
    "a key": "c = dict(w={}, f=object())" + READS.format("c['w']"),
    "a comprehension": "w = {}" + READS.format("sum(w for _ in 'ab')"),
    "a helper": "def dice(y): return y ** {}" + READS.format("dice(y)"),
    "a helper's default": "def dice(y, w={}): return y * w" + READS.format("dice(y)"),
    "a helper's global": "w = {}\n@tf.function\ndef dice(y): return y * w"
    + READS.format("dice(y)"),
    "a method": "class L:\n def __call__(self, y): return self.f(y)\n def f(self, y): return y * {}"
    "\nloss = L()",
    "a bound method": "class L:\n def f(self, y): return y * self._w\nl = L(); l._w = [{}]\nloss = l.f",
    "a Keras loss": "h = tf.keras.losses.Huber({})" + READS.format("h(y, y)"),
    "a Keras loss's method": "loss = tf.keras.losses.Huber({}.0).call",
    "a dict of attributes": "class D(dict): __getattr__ = dict.__getitem__\nc = D(w={})"
    + READS.format("c.w"),
    "a wrapped dict": "class D:\n def __init__(s, **d): s._d = d\n"
    " def __getattr__(s, key): return s._d[key]\nc = D(w={})" + READS.format("c.w"),
    "an own get": "class D:\n def get(s, key): return {}\nc = D()" + READS.format("c.get('w')"),
    "a bound get": "get = dict(w={}).get" + READS.format("get('w')"),
    "a passed object": "c = argparse.Namespace(w={})\ndef f(cfg): return cfg.w"
    + READS.format("f(c)"),
    "a passed dict": "c = dict(w={}, z=1)\ndef f(cfg): return cfg['w']"
    + READS.format("c['z'] * f(c)"),
    "a computed key": "c = {{0: 1, 5: {}}}" + READS.format("c[y]"),
    "a key that is added": "c = {{'w{}': 1}}" + READS.format("c.get('w2', 0)"),
    "either object": "a, b = argparse.Namespace(w={}), argparse.Namespace(w=1)"
    + READS.format("(a if y else b).w"),
    "a callable": "class H:\n def __call__(s): return s.w\nh = H(); h.w = {}" + READS.format("h()"),
    "a new object": "class H:\n def __init__(s): s.w = {}\n def f(s): return s.w"
    + READS.format("H().f()"),
    "a static method": "class U:\n @staticmethod\n def f(): return {}" + READS.format("U.f()"),
    "a class method": "class U:\n w = {}\n @classmethod\n def f(c): return c.w"
    + READS.format("U.f()"),
    "a traced method": "class U:\n @tf.function\n def f(s): return s.w\nu = U(); u.w = {}"
    + READS.format("u.f()"),
    "a property": "class U:\n @property\n def w(s): return s._w\nu = U(); u._w = {}"
    + READS.format("u.w"),
    "a base": "class B:\n def f(s): return {}\nclass U(B):\n def f(s): return super().f()\nu = U()"
    + READS.format("u.f()"),
    "a slot": "class C: __slots__ = ['w']\nc = C(); c.w = {}" + READS.format("c.w"),
    "a cache": "@functools.lru_cache(1)\ndef f(): return {}" + READS.format("f()"),
    "a gradient": "@tf.custom_gradient\ndef f(y): return y, lambda g: g * {}"
    + READS.format("f(y)"),
    "a decorator": "def by(w): return lambda f: functools.wraps(f)(lambda y: w * f(y))\n"
    "loss = by({})(tf.square)",
    "a partial": "def f(y, c): return c.w\nloss = functools.partial(f, c=argparse.Namespace(w={}))",
    "an enum": "k = enum.Enum('K', 'A B C')({})" + READS.format("(k.name == 'B')"),
    "a slice": "s = slice({})" + READS.format("y[s]"),
    "a set": "s = {{'a', {}}}" + READS.format("(y in s)"),
    "an alias": "f = [0, 0, tf.square, tf.abs][{}]" + READS.format("f(y)"),
    "a list of functions": "fs = [abs, lambda y: {}]" + READS.format("sum(f(y) for f in fs)"),
    "getattr": "class C: w = {}" + READS.format("getattr(C, 'w')"),
    "a module's dict": "class L(tf.Module):\n def __call__(s, y): return s.c['w']\n"
    "loss = L(); loss.c = dict(w={})",
    "a layer": "class H(tf.keras.layers.Layer):\n def call(s, y): return y * {}\nh = H()"
    + READS.format("h(y)"),
    "a model": "h = tf.keras.Sequential([tf.keras.layers.ReLU({})])" + READS.format("h(y)"),
}
UNREAD = {
    "a key": "class L:\n def __init__(s, c): s.c = c\n def __call__(s, y): return s.c['w']\n"
    "loss = L(dict(w=1, run={}))",
    "a schedule's name": "s = tf.keras.optimizers.schedules.ExponentialDecay(1, 1, 1, name='{}')"
    + READS.format("s(y)"),
    "a key to get": "c = dict(w=1, run={})" + READS.format("c.get('w') * c.get('warm', 0)"),
    "an attribute": "c = argparse.Namespace(w=1, mean={})" + READS.format("np.mean(c.w)"),
    "of a passed object": "c = argparse.Namespace(w=1, run={})\ndef f(cfg): return cfg.w"
    + READS.format("f(c)"),
    "a method": "class L:\n def __call__(s, y): return y\n def plot(s): return {}\nloss = L()",
}
UNSEEN = {
    "loss.w": "w = ['a'] * 100" + READS.format("w"),
    "loss.os": READS.format("float(os.environ['W'])"),
    "loss.open": READS.format("float(open('w').read())"),
    "loss.later": READS.format("later"),
    "loss.c.later": "c = argparse.Namespace()" + READS.format("c.later"),
    "loss.r.*": "r = np.random.RandomState()" + READS.format("r.rand()"),
    "loss.c.*": "c = argparse.Namespace(w=1)" + READS.format("getattr(c, y)"),
    "loss.c[other keys]": "c = dict(a=1, b=2)" + READS.format("c['a'] * max(**c, key='a')"),
    "loss.v": "v = tf.Variable([1.0, 2.0])" + READS.format("v"),
}


def settings(text):
    found = {"__name__": "__main__"}
    exec(HEAD + text, found)
    return described("loss", found["loss"])


@pytest.mark.parametrize("name", EDITS)
def test_what_it_reads_counts(name):
    first, again, other = (settings(EDITS[name].format(number)) for number in (2, 2, 3))
    assert first == again != other


def test_its_spelling_does_not():
    plain = "c = dict(w=2, run='a')\ndef dice(y): return y * c['w'] if y in {'a', 'b'} else 1"
    plain += READS.format("dice(y)")
    edited = plain.replace("dice", "overlap").replace("run='a'", "run='b'").replace("y", "labels")
    assert settings(plain) == settings(edited.replace("): return", "): 'Docs.'; return"))


@pytest.mark.parametrize("name", UNREAD)
def test_nor_does_what_it_leaves_unread(name):
    first, other = (settings(UNREAD[name].format(number)) for number in (2, 3))
    assert first == other and None not in first.values()


@pytest.mark.parametrize("name", UNSEEN)
def test_what_cannot_be_described_is_unknown(name):
    assert [key for key, value in settings(UNSEEN[name]).items() if value is None] == [name]


def test_nothing_of_the_users_runs():
    ran = []

    class Config:
        __slots__ = ()

        def __getattribute__(self, name):
            ran.append(name)

        rate = property(ran.append)
        __call__ = __getitem__ = __iter__ = __len__ = __repr__ = lambda *_: ran.append("method")

    class Table(dict):
        __getattr__ = __getitem__ = __iter__ = keys = items = lambda *_: ran.append("table")

    config, table = Config(), Table(rate=1)
    for thing in (config, table, [config], lambda: (config.rate, table.rate, config, table)):
        assert described("loss", thing)["loss"] is not None
    assert not ran


def test_a_setting_that_fails_is_unknown_alone():
    found = described("losses", [np.ones(2, [("a", int), ("b", int)]), 2, "a"])
    assert found["losses.0"] is None and found["losses.1"] == "2"


def test_a_key_is_not_kept_in_clear():
    assert "ZQ" not in str(settings("c = dict(ZQ=2)" + READS.format("c['ZQ']")))


def test_a_digest_is_the_one_that_earlier_logs_hold():
    stored = {"loss.<code>2_python3_11": "344c0f28260a", "loss.<code>2_python3_7": "a2df9b706d38"}
    module = {"__name__": "user"}
    exec("c = dict(w=2)\ndef loss(y): return y.real * c['w']", module)
    found = described("loss", module["loss"])
    [name] = [name for name in found if "<code>" in name]
    if name not in stored:
        pytest.skip("digests compare only within one version of Python")
    assert found[name] == stored[name]
