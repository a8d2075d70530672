"""The name table turns planned scopes into paths, with TensorFlow's numbering."""

import pytest

from visualizable._naming.core.scopes import Kind, NameTable, Scope, fixed


def nested(*scopes):
    """Return the innermost of some scopes, each given as its name, its kind and more."""
    parent = fixed("")
    for facts in scopes:
        parent = Scope(parent, *facts)
    return parent


def test_numbering_ignores_case_and_skips_what_is_in_use():
    table = NameTable({"y_2": 1})
    assert list(map(table.unique, ["y", "Y", "y", "y_1"])) == ["y", "Y_1", "y_3", "y_1_1"]


def test_a_scope_takes_a_name_only_when_it_is_needed_and_then_keeps_it():
    table, unused, used = NameTable({}), nested(("f", Kind.CALL)), nested(("f", Kind.CALL))
    assert [table.path(used), table.path(used), unused.path] == ["f", "f", None]


def test_a_request_keeps_its_original_number_unless_its_scope_moved():
    table, request = NameTable({}), ("Abs", Kind.REQUESTED, "Abs_4")
    assert table.path(nested(request)) == "Abs_4"
    assert table.path(nested(("f", Kind.CALL), request)) == "f/Abs"


@pytest.mark.parametrize("merges, expected", [(True, "fc"), (False, "fc_1")])
def test_a_scope_that_has_not_moved_may_merge_with_its_namesake(merges, expected):
    table = NameTable({"fc": 1}, merges=merges)
    assert table.path(nested(("fc", Kind.REQUESTED, "fc"))) == expected


def test_the_original_name_of_a_renamed_op_is_not_given_again():
    table = NameTable({"y": 1}, off_limits={"add", "y_1"})
    assert [table.path(nested((name, Kind.ASSIGNED))) for name in ("add", "y")] == ["add_", "y_2"]


def test_a_name_that_gives_way_leaves_the_bare_name_free():
    table = NameTable({})
    assert table.path(Scope(fixed(""), "w", Kind.ASSIGNED, gives_way=True)) == "w_1"
    assert table.unique("w") == "w"


def test_a_shared_name_may_be_taken_once_more():
    table = NameTable({})
    table.share(table.reserve("embedding"))
    assert [table.unique("embedding"), table.unique("embedding")] == ["embedding", "embedding_1"]


@pytest.mark.parametrize(
    "inner, expected",
    [
        (("attn", Kind.CALL), "attn/y"),
        (("attn_1", Kind.REQUESTED), "attn/y"),
        (("attn", Kind.RECURSION), "attn/attn/y"),
        (("attn", Kind.REQUESTED, "attn/attn", "attn"), "attn/attn/y"),
        (("attn/query", Kind.REQUESTED), "attn/query/y"),
    ],
)
def test_a_name_is_said_twice_only_where_the_program_does(inner, expected):
    scope = nested(("attn", Kind.CALL), inner, ("y", Kind.ASSIGNED))
    assert NameTable({}).path(scope) == expected
