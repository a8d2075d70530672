"""The nodes of an error are read from each wording that TensorFlow has had."""

import pytest
import tensorflow.compat.v1 as tf

from visualizable._tensorflow.formats.error_text import functions_in, nodes_in
from visualizable._tensorflow.formats.runtime_errors import is_about_nan

IN_MAP = "{{function_node __inference_Dataset_map_parse_9}}\n\t [[{{node Reshape}}]]\n\t [[Next]]"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y", []),
        ("[[y]]", [("y", None)]),
        ("{{node a/b_1}}", [("a/b_1", None)]),
        ("node 'a/b'", [("a/b", None)]),
        ("Bad.\n\t [[node a/b (defined at s.py:3) ]]", [("a/b", None)]),
        ("Bad. [[Node: a/b = MatMul[T=DT_FLOAT](x, w)]]", [("a/b", None)]),
        ("Bad. [[{{node a}}]] [[b]] [[c]]", [("a", None), ("b", None), ("c", None)]),
        ("Bad for 'a/b' (op: 'MatMul') with input shapes", [("a/b", None)]),
        ("Detected at node a/b defined at (most recent call last):", [("a/b", None)]),
        ("Detected at node 'Next' defined at\n\t [[{{node a}}]]", [("a", None), ("Next", None)]),
        ("    x = f([[y]])\n[[0.5]]\n[[nan]]\nBad.\n\t [[{{node a}}]]", [("a", None)]),
        (IN_MAP, [("Reshape", "__inference_Dataset_map_parse_9"), ("Next", None)]),
        ("{{function_node outer}} {{function_node inner}} [[{{node a}}]]", [("a", "inner")]),
        ("{{function_node __wrapped__Next_device_/job:a/task:0}} [[{{node a}}]]", [("a", None)]),
    ],
)
def test_the_failing_node_comes_first(text, expected):
    assert nodes_in(text) == expected


def test_functions_are_listed_from_the_innermost():
    text = IN_MAP + " [Op:__inference_step_30]"
    assert functions_in(text) == ["__inference_Dataset_map_parse_9", "__inference_step_30"]


@pytest.mark.parametrize(
    "message, expected",
    [
        ("loss : Tensor had NaN values\n\t [[node CheckNumerics]]", True),
        ("assertion failed: [predictions must be >= 0] [nan 1]\n\t [[node Assert]]", True),
        ("!!! Detected Infinity or NaN in output 0 !!!\n  dtype: float32\n\t [[node Log]]", True),
        ("You must feed a value for placeholder tensor 'inf'\n\t [[node inf]]", False),
        ("data/nan.txt; No such file or directory\n\t [[node nan]]", False),
    ],
)
def test_whether_an_error_is_about_a_nan(message, expected):
    assert is_about_nan(tf.errors.InvalidArgumentError(None, None, message)) is expected
    assert not is_about_nan(ValueError(message))
