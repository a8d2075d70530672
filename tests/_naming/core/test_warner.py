"""A fault in naming is reported once, as the library's own."""

import pytest

from visualizable import VisualizableWarning
from visualizable._naming.core.faults import Warner


def test_only_the_first_fault_warns_and_it_takes_the_blame():
    warner = Warner()
    with pytest.warns(VisualizableWarning) as caught:
        warner.fault(KeyError("first"))
        warner.fault(KeyError("second"))
    assert [str(warning.message) for warning in caught] == [
        "Some ops keep TensorFlow's names; this is a fault in visualizable, not in your code "
        "(KeyError: 'first')."
    ]


def test_a_warning_that_the_user_made_an_error_is_no_fault():
    with pytest.raises(VisualizableWarning, match="^The key changed.$"):
        Warner().fault(VisualizableWarning("The key changed."))
