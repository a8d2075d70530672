"""Code that spans several lines is written whole on one."""

import ast

import pytest

from visualizable._source.display.one_line import code_on_one_line, node_on_one_line

LONG = ", ".join(f"argument_{number}" for number in range(30))


@pytest.mark.parametrize(
    "code, expected",
    [
        ('h = conv2d(\n    x,  # the image\n    "same",\n)', "h = conv2d(x, 'same')"),
        (f"h = f(\n{LONG})", f"h = f({LONG})"),
        ("return a + \\\n    b", "return a + b"),
        ('y = f("""a\nb""")', "y = f('a\\nb')"),
        ("with scope(\n    name\n) as s:  # why", "with scope(name) as s:"),
        ("for a in f(\n    b):", "for a in f(b):"),
        ("elif f(a,\n       b):", "elif f(a, b):"),
        ("def f(a,\n      b=g()):", "def f(a, b=g()):"),
        ("Dense(\n    3)", "Dense(3)"),
        ("a = 1; b = f(\n    a)", "a = 1; b = f(a)"),
        ('y  =  f( "a" )  # as typed', 'y  =  f( "a" )'),
        ("y = f(a,\n    $b", "y = f(a, $b"),
        ("if a: y = f(\n    a)", "if a: y = f(a)"),
        (None, ""),
    ],
)
def test_code_on_one_line(code, expected):
    assert code_on_one_line(code) == expected


def test_a_formatted_string_loses_its_line_breaks():
    text = code_on_one_line('y = g(f"""{a}\nb""")')
    assert "\n" not in text and "{a}\\nb" in text


def test_the_parts_of_a_statement():
    call = (
        ast.parse("Sequential([\n Dense(\n3),\n a + b, lambda x: x, *rest], name=n)").body[0].value
    )
    parts = [*call.args[0].elts, *call.keywords]
    expected = ["Dense(3)", "a + b", "lambda x: x", "*rest", "name=n"]
    assert [node_on_one_line(part) for part in parts] == expected


@pytest.mark.parametrize(
    "code, header",
    [
        ("if a:\n  b\nelif c:\n  d\nelse:\n  e", "if a:"),
        ("try:\n  a\nexcept E:\n  b\nfinally:\n  c", "try:"),
        ("@wrap\nclass A(B):\n  'Text.'", "class A(B):"),
    ],
)
def test_a_compound_statement_gives_its_header_and_is_not_changed(code, header):
    statement = ast.parse(code).body[0]
    before = ast.dump(statement)
    assert node_on_one_line(statement) == header
    assert ast.dump(statement) == before
