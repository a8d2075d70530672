"""Says what opened a name scope: a module, the user's `with` statement, or some function."""

from __future__ import annotations

import inspect
from itertools import islice
from types import FrameType, FunctionType
from typing import NamedTuple

from visualizable._naming.core.scopes import last_part
from visualizable._naming.core.spelling import stem
from visualizable._naming.core.tracking.callees import Role
from visualizable._naming.core.tracking.calls import Call, Expression
from visualizable._source.compiled.frame_locals import read_locals, with_callers
from visualizable._source.wrapping import given_functions, is_wrapper
from visualizable._tensorflow.live import autograph, frames, objects

_MODULE_SEARCH = 8  # A module is looked for in this many frames around a scope's opener.


class PlannedBox(NamedTuple):
    """Says what a scope stands for. A view turns this into a `Box`."""

    kind: str  # The kinds are "call", "module", "scope" and "inferred".
    type: str  # This is the name of the function or class.
    expression: Expression | None = None
    call: Call | None = None
    module: int | None = None  # This is the id of the module object.


def owner_of(asker: FrameType, path: str) -> object:
    """Return the module that is opening its own scope at `path`, or None if none is."""
    for frame in islice(with_callers(asker), _MODULE_SEARCH):
        for parameter in {"self", "instance"}.intersection(frame.f_code.co_varnames[:2]):
            thing = read_locals(frame).get(parameter)
            name = objects.own_scope_name(thing)
            if name and stem(name) == stem(last_part(path)) and objects.is_module(thing):
                return thing
    return None


def decorated_by(asker: FrameType) -> FunctionType | None:
    """Return the function around whose call a decorator's wrapper is opening a scope, if any."""
    for frame in islice(with_callers(asker), _MODULE_SEARCH):
        code = autograph.written_code(frame.f_code)
        is_manager = code.co_name == "__enter__" or code.co_flags & inspect.CO_GENERATOR
        if is_manager or frames.is_plumbing(code):
            continue
        if not is_wrapper(code) or frames.is_framework(frame):
            return None
        given = map(read_locals(frame).get, given_functions(code))
        found = [inspect.unwrap(one) for one in given if type(one) is FunctionType]
        is_known = len(found) == 1 and type(found[0]) is FunctionType
        return found[0] if is_known and not found[0].__name__.endswith(("__", ">")) else None
    return None


def describe_opener(asker: FrameType, expression: Expression | None, path: str) -> PlannedBox:
    """Say what opened a scope: a module, the user's `with`, or else the function that asked."""
    module = owner_of(asker, path)
    if module is not None:
        return PlannedBox("module", type(module).__name__, expression, module=id(module))
    if expression is not None and expression.callee.role is Role.CONTEXT:
        return PlannedBox("scope", "scope", expression)
    code = autograph.written_code(asker.f_code)
    says_nothing = code.co_name.startswith("_") or is_wrapper(code) or autograph.is_block(code)
    return PlannedBox("inferred", "scope" if says_nothing else code.co_name, expression)
