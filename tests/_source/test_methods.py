"""A method's class is read from the text of its file."""

import pytest

from visualizable._source.methods import class_at

TEXT = """def call(x):
    return x
class Outer:
    class Inner:
        def call(self):
            return 1
    if True:
        @wrap
        def call(self):
            def call():
                return 2
            return [y for y in call()]
"""


@pytest.mark.parametrize(
    "line, function, owner",
    [
        (2, "call", None),
        (6, "call", "Inner"),
        (11, "call", None),
        (12, "call", "Outer"),
        (12, "<listcomp>", None),
        (6, "build", None),
    ],
)
def test_the_class_around_a_line(line, function, owner):
    assert class_at(TEXT, line, function) == owner


def test_text_that_does_not_parse_has_no_classes():
    assert class_at(TEXT + "$", 6, "call") is None
