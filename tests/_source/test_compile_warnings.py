"""Reading a file again does not repeat the warnings that Python gave when it was imported."""

import warnings

import pytest
import tensorflow.compat.v1 as tf
from support.helpers import load

import visualizable as vz

CLOSURE = r"""
PATTERN = "\d"

def scaler(n):
    def scaled(x):
        hidden = x * n
        return hidden
    return scaled
"""


@pytest.mark.parametrize("action", ["always", "error"])
def test_a_closure_that_runs_first_keeps_its_text_and_warns_of_nothing(graph, tmp_path, action):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        scaled = load(tmp_path, CLOSURE).scaler(2.0)
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings(action, ".*invalid escape sequence")
        with vz.record():
            y = scaled(tf.constant(1.0))
        assert vz.view(y).where(y).code == "hidden = x * n"
    assert [warning for warning in caught if "escape sequence" in str(warning.message)] == []
