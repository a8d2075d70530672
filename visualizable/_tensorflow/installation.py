"""Imports TensorFlow, or says in one line why the installed one cannot be used."""

from __future__ import annotations

import re
import sys
import traceback

from visualizable._base.errors import VisualizableError

_OLDEST = (1, 15)
_WORKING_NUMPY = '"numpy<2.6"'  # The extra [tensorflow] in setup.cfg has the same bound.

# Words of an import error, what they show to be at fault, and what to install instead.
_KNOWN_CONFLICTS = [
    ("has no attribute '_tf_api_names", "NumPy", _WORKING_NUMPY),
    ("Descriptors cannot", "protobuf", '"protobuf<3.21"'),
]


class TensorFlowImportError(VisualizableError, ImportError):
    """TensorFlow is missing, or its import fails."""


def is_imported() -> bool:
    """Tell whether the process has imported TensorFlow."""
    return sys.modules.get("tensorflow") is not None


def require_supported(needed_for: str = "") -> None:
    """Import TensorFlow, and raise an error if that fails or it is too old.

    Args:
        needed_for: What cannot be had without it, such as "values", for the error.
    """
    try:
        import tensorflow
    except Exception as error:
        raise TensorFlowImportError(_describe(error, needed_for)) from error

    version = getattr(tensorflow, "__version__", "")
    numbers = tuple(map(int, re.findall(r"\d+", version)[:2]))
    if numbers and numbers < _OLDEST:
        raise VisualizableError(f"TensorFlow 1.15 or 2.x is needed, but {version} is installed.")


def failed_import(error: BaseException) -> str | None:
    """Describe an error that an import of TensorFlow raised. For any other, return None."""
    if isinstance(error, TensorFlowImportError):
        return str(error)
    was_importing = any(
        frame.f_globals.get("__name__") == "tensorflow" and frame.f_code.co_name == "<module>"
        for frame, _ in traceback.walk_tb(error.__traceback__)
    )
    if isinstance(error, Exception) and (was_importing or _is_missing(error)):
        return _describe(error)
    return None


def _is_missing(error: BaseException) -> bool:
    if not isinstance(error, ModuleNotFoundError):
        return False
    # If `sys.modules` blocks the package, the error names the module that was asked for in it.
    is_blocked = sys.modules.get("tensorflow", "absent") is None
    return error.name == "tensorflow" or (is_blocked and str(error.name).startswith("tensorflow."))


def _describe(error: BaseException, needed_for: str = "") -> str:
    install = f"{sys.executable} -m pip install"
    if _is_missing(error):
        purpose = f" for {needed_for}" if needed_for else ""
        return (
            f"TensorFlow 1.15 or 2.x is needed{purpose}, and none is installed. "
            f"Run: {install} tensorflow {_WORKING_NUMPY}"
        )
    # TensorFlow and NumPy wrap a failure to load their libraries in a page of advice.
    while "\n" in str(error).strip() and error.__context__ is not None:
        error = error.__context__
    first_line = str(error).strip().partition("\n")[0].rstrip(".")
    text = f"TensorFlow cannot be imported ({type(error).__name__}: {first_line})."
    for words, package, requirement in _KNOWN_CONFLICTS:
        if words in first_line:
            return f"{text} The installed {package} is too new for it. Run: {install} {requirement}"
    return text
