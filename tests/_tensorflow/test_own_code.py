"""A function of the user's is known by what it computes with, and not by its spelling."""

import pytest

from visualizable._tensorflow.keras_settings import described

HEAD = "import argparse, collections, numpy as np, tensorflow as tf\n"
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


def test_what_is_too_large_to_look_through_is_unknown():
    assert settings("w = ['a'] * 100" + READS.format("w"))["loss.w"] is None
