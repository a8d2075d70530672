"""A request that was built from a new name is turned back into the plain program's request."""

import pytest

from visualizable._naming.decorators.old_names.derived_names import find_embedded, put_back

ORIGINALS = {"f/y": "Mul", "f/y/z": "Mul/x", "f/w": "Variable", "loss": "Mean"}


@pytest.mark.parametrize(
    "asked, embedded, plain",
    [
        ("f/y_grad", ("f/y",), "Mul_grad"),
        ("loss_grad", ("loss",), "Mean_grad"),
        ("update_f/w", ("f/w",), "update_Variable"),
        ("f/w/Adam", ("f/w",), "Variable/Adam"),
        ("train/f/w/Adam_1", ("f/w",), "train/Variable/Adam_1"),
        ("f/y/z/read", ("f/y/z",), "Mul/x/read"),
        ("f/y_over_f/w", ("f/y", "f/w"), "Mul_over_Variable"),
        ("loss/average", ("loss",), "Mean/average"),
    ],
)
def test_the_original_names_are_put_back(asked, embedded, plain):
    assert find_embedded(asked, ORIGINALS) == embedded
    assert put_back(asked, embedded, ORIGINALS) == plain


@pytest.mark.parametrize("asked", ["loss", "loss_scale", "train/loss", "f/weights", "of/w"])
def test_a_chance_likeness_is_left_alone(asked):
    assert find_embedded(asked, ORIGINALS) == ()
