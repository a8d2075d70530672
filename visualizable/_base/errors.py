"""The library's own exceptions and warning."""

from .pickling import pickled_as


@pickled_as("VisualizableError")
class VisualizableError(Exception):
    """The input cannot be used. The message names the cause."""


@pickled_as("ArgumentError")
class ArgumentError(VisualizableError, TypeError, ValueError):
    """An argument of a public function has the wrong type or value.

    It is also a `TypeError` and a `ValueError`, which Python raises for such a call.
    """


@pickled_as("VisualizableWarning")
class VisualizableWarning(UserWarning):
    """A name or a figure could not be given or kept. The program goes on."""


def own_fault(error: BaseException) -> str:
    """Describe an error that this library caused, so that nobody looks for it in their code."""
    return f"this is a fault in visualizable, not in your code ({type(error).__name__}: {error})"
