"""The names that the text of a stored statement assigns."""

from visualizable._source.assignments import assigned_names


def test_a_statement_that_is_too_deep_to_parse_raises_no_error():
    deep = "x = " + " + ".join(["a"] * 5000)
    assert assigned_names(deep) in (["x"], [])  # Only some versions of Python can parse it.
