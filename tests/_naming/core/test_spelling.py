"""Spellings become checkpoint keys, so none of these may ever change."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from visualizable._naming.core.spelling import spell


@pytest.mark.parametrize(
    "name, spelled",
    [
        ("w1", "w1"),
        ("lambda_", "lambda_"),
        ("_hidden", "hidden"),
        ("__private", "private"),
        ("__add__", "add"),
        ("größe", "grosse"),
        ("σ", "sigma"),
        ("Δ_t", "Delta_t"),
        ("λ2", "lambda_2"),
        ("权重", "u6743_u91cd"),
        ("val acc/top:1", "val_acc_top_1"),
        ("?", "unnamed"),
    ],
)
def test_spelling(name, spelled):
    assert spell(name) == spelled


@settings(derandomize=True)
@given(st.text())
def test_every_spelling_is_legal(name):
    assert re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.\-]*", spell(name))
