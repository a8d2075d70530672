"""The parser of tensor names."""

import pytest

from visualizable._tensorflow.protos import tensor_names


@pytest.mark.parametrize(
    "name, parts, new",
    [
        ("a/b", ("a/b", None, "", False), "c"),
        ("a/b:12", ("a/b", 12, "", False), "c:12"),
        ("^a/b", ("a/b", None, "", True), "^c"),
        ("a/b:output:1", ("a/b", 1, "output", False), "c:output:1"),
        ("a/b:output", ("a/b", None, "output", False), "c:output"),
        ("x:a/b:0", ("x", 0, "a/b", False), "x:a/b:0"),
        ("", ("", None, "", False), ""),
    ],
)
def test_each_form_is_parsed_and_renamed(name, parts, new):
    assert tensor_names.parse(name) == parts
    assert (tensor_names.op_of(name), tensor_names.port_of(name)) == (parts[0], parts[1] or 0)
    assert tensor_names.renamed(name, {"a/b": "c"}) == new


def test_only_a_function_names_an_output():
    assert tensor_names.is_well_formed("a:out:0", in_function=True)
    assert not any(map(tensor_names.is_well_formed, ["a:out:0", "^a:0", "a:", ":0", "^^a", ""]))
