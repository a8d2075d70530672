"""Interception of calls to library functions, however they were imported.

Setting a module's attribute would miss each `from module import function` that has already run,
and TensorFlow exports every function that way. So the function stays, and its code is replaced.
"""

from __future__ import annotations

import inspect
import sys
from types import FunctionType
from typing import Any, Callable, Dict

from visualizable._base.patches import Edits, after_import

Arguments = Dict[str, Any]
# A handler gets the real function, and the call's arguments by name and in order, with defaults.
Handler = Callable[[Callable[..., Any], Arguments], object]


def swap_code(edits: Edits[None], path: str, handler: Handler) -> None:
    """Send calls of `module:function` or `module:class:method` to `handler`, if that exists."""
    module, *names = path.split(":")

    def replace_if_present() -> None:
        found: Any = sys.modules[module]
        for name in names:
            found = getattr(found, name, None)
        function = inspect.unwrap(found)
        if isinstance(function, FunctionType) and function.__closure__ is None:
            _replace_code(edits, function, handler)

    after_import(module, replace_if_present)


def _replace_code(edits: Edits[None], function: FunctionType, handler: Handler) -> None:
    signature = inspect.signature(function)
    real = FunctionType(function.__code__, function.__globals__, None, function.__defaults__)
    real.__kwdefaults__ = function.__kwdefaults__

    def _handle(args: tuple[object, ...], kwargs: Arguments) -> object:
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError:
            bound = None
        if bound is None:
            return real(*args, **kwargs)  # Python refuses the call in its own words.
        bound.apply_defaults()
        arguments = dict(bound.arguments)
        for parameter in signature.parameters.values():
            if parameter.kind is parameter.VAR_KEYWORD:
                arguments.update(arguments.pop(parameter.name))
        return handler(real, arguments)

    edits.set(function, "__signature__", signature)
    edits.set(function, "__kwdefaults__", {"_handle": _handle})
    edits.set(function, "__code__", _forward.__code__)
    edits.set(function, "__defaults__", None)


def _forward(*args: object, _handle: Callable[..., object], **kwargs: object) -> object:
    return _handle(args, kwargs)  # This runs among another module's globals, so it uses none.
