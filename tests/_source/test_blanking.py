"""Comments go and strings are blanked, while every line and every other token stays."""

import argparse
import ast
import inspect
import textwrap
import tokenize

import pytest
from support.helpers import needs_python

from visualizable._source.display.blanking import blanked, equally_blanked, literals_in


def blank(code):
    return blanked(code, lambda literal: literal.text == "kept")


@pytest.mark.parametrize(
    "code, expected",
    [
        ("f('a', \"kept\", 3)  # why", 'f("...", "kept", 3)'),
        ("# alone\nx = 1", "\nx = 1"),
        ("x = rb'a\\'#' B'b'", 'x = b"..." b"..."'),
        ("x = f'{a!r:>{b}} {c[\"d\"]}' + y", 'x = "..." + y'),
        ("x = f'''a\n{b} # c''' + y", 'x = """...\n""" + y'),
        ('def f():\n    """é \\"""\n    """; y', 'def f():\n    """...\n    """; y'),
        ("é = 'é', 'a\\\nb', z", 'é = "...", """...\n""", z'),
        ("with open('a') as f:", 'with open("...") as f:'),
        ("x = 1\n\x0c\ny = 'a\u2028b'  # c\n", 'x = 1\n\x0c\ny = "..."\n'),
        ("secret''', y)", None),
        ("secret', y", None),
    ],
)
def test_blanked(code, expected):
    assert blank(code) == expected


@needs_python(3, 12)
def test_quotes_inside_a_formatted_string():
    assert blank('x = f"{d["a"]} {f"{b}c"}", y') == 'x = "...", y'


@pytest.mark.parametrize("module", [argparse, textwrap, tokenize])
def test_real_modules_keep_their_statements_on_their_lines(module):
    def outline(text):
        nodes = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.stmt))
        return [(type(node), node.lineno) for node in nodes]

    whole = inspect.getsource(module)
    text = blank(whole)
    assert outline(text) == outline(whole) and "#" not in text and blank(text) == text
    assert {literal.text.strip() for literal in literals_in(text)} == {"..."}


def test_a_blank_stands_for_any_string():
    assert equally_blanked("f('a', '...', 'c')", "f(\"...\", 'b', 'd')") == (
        'f("...", "...", \'c\')',
        'f("...", "...", \'d\')',
    )
