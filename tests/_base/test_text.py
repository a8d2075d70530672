import pytest

from visualizable._base import text


def test_counts():
    assert [text.plural(count, "op") for count in (0, 1, 1200)] == ["0 ops", "1 op", "1,200 ops"]
    assert text.plural(2, "batch", "batches") == "2 batches"


def test_lists():
    assert text.capped("abc", 3) == ["a", "b", "c"]
    assert text.capped("abc", 1, "... and {} more") == ["a", "... and 2 more"]
    assert text.first_few("ab", 2) == "a, b"
    assert text.first_few("x" * 1202, 2) == "x, x and 1,200 more"


@pytest.mark.parametrize(
    "folder, cited",
    [(None, "b.py:3"), ("/p", "a/b.py:3"), ("/p/a/b", "/p/a/b.py:3"), ("", "/p/a/b.py:3")],
)
def test_a_cited_line(folder, cited):
    assert text.cite("/p/a/b.py", 3, folder) == cited


def test_markdown_keeps_text_as_text():
    assert text.markdown("conv_1 float32[2,3]") == "conv_1 float32[2,3]"
    assert text.markdown("_a_ [b](c) @d <e>|\n") == r"\_a\_ [b\](c) \@d \<e\>\|\\n"
    assert text.markdown_table(["op"], [["a|b"]]) == ["| op |", "| --- |", r"| a\|b |"]
    assert text.fenced(["```"], "diff") == ["````diff", "```", "````"]
