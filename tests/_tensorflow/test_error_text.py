"""The nodes of an error are read from each wording that TensorFlow has had."""

import pytest

from visualizable._tensorflow.formats.error_text import functions_in, nodes_in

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
