"""Whose code something is: the user's, TensorFlow's or Keras's, or another library's."""

from __future__ import annotations

import sys
from types import BuiltinFunctionType, FunctionType, ModuleType

from visualizable._source.include import Include
from visualizable._source.passive import attribute, is_a

OWN_CODE = Include(own_code=True)  # This contains every file that is not installed.
KERAS_MODULES = ("keras.", "tf_keras.", "tensorflow.python.keras.")  # how their names begin
_PACKAGES = ("tensorflow", "keras", "tf_keras", "sonnet")
# What these compute depends on their arguments alone, so that a name says what a function does.
_BY_NAME = frozenset(
    "abc bisect builtins collections contextlib copy dataclasses enum functools itertools logging "
    "math numpy operator scipy statistics typing warnings".split()
)


def module_of(thing: object) -> str:
    """Return the name of a module, or of the one that defines a function or a class."""
    if type(thing) is FunctionType:  # Its `__module__` may be that of what it wraps.
        return str(thing.__globals__.get("__name__"))
    if is_a(thing, ModuleType):
        return str(attribute(thing, "__name__"))
    if type(thing) is BuiltinFunctionType:
        return str(thing.__module__ or "builtins")
    return str((thing if is_a(thing, type) else type(thing)).__module__)


def package_of(thing: object) -> str:
    return module_of(thing).partition(".")[0].lstrip("_")


def is_theirs(thing: object) -> bool:
    """Say whether something is TensorFlow's or Keras's."""
    return is_their_module(module_of(thing))


def is_their_module(name: str | None) -> bool:
    """Say whether a module is TensorFlow's or Keras's, as a user's `keras_utils` is not."""
    if not name or not name.startswith(_PACKAGES):
        return False
    module = sys.modules.get(name)
    is_installed = module is not None and not _is_in_own_file(module)
    return name.partition(".")[0] in _PACKAGES or is_installed


def derives_from_theirs(thing: object) -> bool:
    return any(map(is_theirs, type(thing).__mro__))


def is_known_by_name(thing: object) -> bool:
    return is_theirs(thing) or (package_of(thing) in _BY_NAME and not is_users(thing))


def is_users(thing: object) -> bool:
    """Say whether something is the user's. Keras is not, even if it runs from a checkout."""
    return not is_theirs(thing) and _is_in_own_file(thing)


def _is_in_own_file(thing: object) -> bool:
    """Say whether something is defined in a file that is not installed, or in a notebook."""
    if type(thing) is FunctionType:
        return thing.__code__.co_filename in OWN_CODE
    name = module_of(thing)
    module = thing if is_a(thing, ModuleType) else sys.modules.get(name)
    file = attribute(module, "__file__") or next(iter(attribute(module, "__path__") or ()), None)
    if file is None:
        return not name.startswith(_PACKAGES) and name not in sys.builtin_module_names
    return file in OWN_CODE
