"""What the frames around an eager op tell that its callback does not."""

from __future__ import annotations

import dis
import functools
from itertools import islice
from types import CodeType, FrameType
from typing import Any, NamedTuple

from visualizable._source.cache import CodeTable
from visualizable._source.compiled.frame_locals import read_locals, with_callers
from visualizable._tensorflow import private
from visualizable._tensorflow.live import frames, variable_objects
from visualizable._tensorflow.protos import op_defs, op_kinds
from visualizable._tensorflow.types import Variable

from .eager_ops import CallSite

_DIFFERENTIATE = private.gradient_function.__code__
_FALLBACK = "_eager_fallback"  # An op function calls this where it has to convert in Python.
_NEAR = 8  # A variable or a function is looked for in this many frames around an op.
_OUTSIDE: CodeTable[bool] = CodeTable()


class OpType(NamedTuple):
    """What the capture needs to know of a type of op."""

    name: str
    arguments: tuple[tuple[str, bool], ...]  # Each input has its name, and whether it is a list.
    is_write: bool
    is_repeatable: bool  # A second run gives the same outputs.
    is_left_out: bool  # It is of a pipeline, a file or the like, so what it gives is an input.


@functools.lru_cache(maxsize=4096)
def op_type(name: str | bytes) -> OpType | None:
    """Describe the type that a callback reports, or return None if that is a function's name."""
    name = name.decode() if isinstance(name, bytes) else name
    definition = op_defs.definition(name)
    if definition is None:
        return None
    arguments = [(a.name, bool(a.number_attr or a.type_list_attr)) for a in definition.input_arg]
    is_write, is_random = op_kinds.is_write(name), bool(op_kinds.RANDOM.fullmatch(name))
    is_known = is_write or is_random or op_kinds.EAGER_STATE.fullmatch(name)
    is_left_out = (
        (definition.is_stateful and not is_known)
        or op_kinds.EAGER_SETUP.fullmatch(name) is not None
        or any("func" in attr.type for attr in definition.attr)
    )
    is_repeatable = not definition.is_stateful or name.startswith(("Read", "ResourceGather"))
    return OpType(name, tuple(arguments), is_write, is_repeatable, bool(is_left_out))


def op_function(frame: FrameType) -> FrameType:
    """Return the frame of the op function that the caller of a callback works for."""
    if frame.f_code.co_name == "execute_with_callbacks" and frame.f_back is not None:
        frame = frame.f_back
        if frame.f_code.co_name.endswith(_FALLBACK) and frame.f_back is not None:
            return frame.f_back
    return frame


def converts_for_op(frame: FrameType) -> bool:
    """Say whether a frame converts an argument for an op function, which has given it no name."""
    return any(one.f_code.co_name.endswith(_FALLBACK) for one in islice(with_callers(frame), _NEAR))


def given_inputs(kind: OpType, frame: FrameType) -> list[tuple[str, object]]:
    """List the name of each input of an op, with what its function was given before converting."""
    local, parameters = frame.f_locals, frame.f_code.co_varnames
    given: list[tuple[str, object]] = []
    for (name, is_list), parameter in zip(kind.arguments, parameters):
        value = local[name] if name in local else local.get(parameter)
        if is_list and isinstance(value, (list, tuple)):
            given += ((f"{name}_{number}", item) for number, item in enumerate(value))
        else:
            given.append((name, value))
    return given


def call_site(frame: FrameType | None) -> tuple[CallSite, object]:
    """Return where an op is called from, and the attributes of any op that it differentiates.

    A tape keeps the very tuple that the callback was given, so that identifies the forward op.
    """
    site: list[object] = []
    attrs, known = None, _OUTSIDE.by_id
    while frame is not None:
        code = frame.f_code
        is_outside = known.get(id(code))
        if is_outside is None:
            is_outside = _OUTSIDE.put(code, not frames.is_library(code))
        if is_outside:
            site += (id(code), frame.f_lasti)
        elif code is _DIFFERENTIATE and attrs is None:
            attrs = frame.f_locals["attr_tuple"]
        frame = frame.f_back
    return tuple(site), attrs


def lines_of(site: CallSite) -> list[tuple[str, int, str]]:
    """Return the file, line and function of each frame of a call site, outermost first."""
    codes = ((_OUTSIDE.code(key), offset) for key, offset in zip(site[::2], site[1::2]))
    lines = [(code.co_filename, _line(code, at), code.co_name) for code, at in codes if code]
    return lines[::-1]


def _line(code: CodeType, offset: int) -> int:
    starts = [line for start, line in dis.findlinestarts(code) if start <= offset and line]
    return starts[-1] if starts else code.co_firstlineno


def is_in_layer(site: CallSite) -> bool:
    """Say whether a call site lies in the `call` of a layer."""
    return any(function == "call" for _, _, function in lines_of(site))


def variable_of(handle: object, frame: FrameType) -> Variable | None:
    """Return the variable that has a handle, if one of the frames around an op has it at hand."""
    for caller in islice(with_callers(frame), 2 * _NEAR):
        for value in read_locals(caller).values():
            for item in value if type(value) in (list, tuple) and len(value) < 1000 else (value,):
                if type(item).__name__.endswith("Variable") or is_variable(item):
                    variable = variable_objects.plain(item)
                    if is_variable(variable) and variable._handle is handle:
                        if not hasattr(variable, "_parent_op"):  # That is an assignment's result.
                            found: Variable = variable
                            return found
    return None


def is_variable(value: object) -> bool:
    return issubclass(type(value), private.BaseResourceVariable)


def called_function(frame: FrameType) -> tuple[Any, list[Variable]]:
    """Return the `AtomicFunction` that a frame is running, and the variables that it captures."""
    function, variables = None, []
    for caller in islice(with_callers(frame), _NEAR):
        if caller.f_code.co_name == "call_flat" and function is None:
            function = caller.f_locals["self"]
        elif caller.f_code.co_name == "_call_flat":
            variables = variable_objects.used_by(caller.f_locals["self"].graph)
            break
    return function, variables
