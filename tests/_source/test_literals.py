"""Which values the running code spells out."""

import sys

import pytest

from visualizable._source.compiled.literals import is_literal

pytestmark = pytest.mark.skipif(sys.version_info < (3, 9), reason="lists are not yet folded")


def test_what_the_code_spells_out_is_literal():
    for value in ("word", [0.5, -1.5], [[1.5, 2.5, 3.5], [4.5, 5.5, 6.5]], [0.25] * 9, []):
        assert is_literal(value, sys._getframe())


def test_data_is_not_even_if_the_code_has_each_of_its_numbers():
    for value in ("word".upper(), [17, 18, 19, 17][::-1], [[float("0.375")]], [object()]):
        assert not is_literal(value, sys._getframe())
