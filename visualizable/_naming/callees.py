"""What a statement calls, and which of the names that the callee asks for is its result's."""

from __future__ import annotations

import enum
import gc
import inspect
from types import CodeType, FrameType, FunctionType
from typing import Any, Iterator, NamedTuple, Sequence

from .._source.bytecode import Instruction, loaded_names
from .._source.cache import per_code
from .._source.sites import Site
from .._tensorflow import autograph, frames, objects
from .options import Decoration, decoration_within

_SPREAD = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
_ENTERING = {"__enter__", "enter_context"}


class Role(enum.Enum):
    TRACKED = enum.auto()  # decorated, or written inside decorated code: it has its own scope
    CONTEXT = enum.auto()  # a context manager being entered
    OP = enum.auto()  # an op function or operator: its result takes the name
    COMPOSITE = enum.auto()  # TensorFlow's, but takes no name: its helpers go under its result
    OTHER = enum.auto()  # a layer or any other function: all its ops go under the name


class Callee(NamedTuple):
    role: Role
    is_named: bool = False  # the user passed `name` or `scope`
    is_variable: bool = False  # tf.Variable(...)


def describe_callee(
    site: Site, between: Sequence[FrameType], ends_tracked: bool, decorated: Sequence[Decoration]
) -> Callee:
    """`between` runs from the statement to its request, or to the next tracked frame."""
    if site.enters_context or (between and between[0].f_code.co_name in _ENTERING):
        return Callee(Role.CONTEXT)
    if decorated and decorated[0].name == site.callee:
        return Callee(Role.TRACKED)
    only_tensorflow = True
    for frame in between:
        code = frame.f_code
        if frames.WRAPPER_MARK in code.co_names or _holds_decorated(frame):
            return Callee(Role.TRACKED)
        if not _step(frame).forwards_all:
            break
        only_tensorflow = only_tensorflow and frames.is_op_library(code)
    else:
        return Callee(Role.TRACKED if ends_tracked or decorated else Role.OP)
    if not (only_tensorflow and frames.is_op_library(code)):
        return Callee(Role.OTHER, _is_given(frame, site, "name") or _is_given(frame, site, "scope"))
    if site.is_operator:
        return Callee(Role.OP)
    if "name" in _parameters(code) and "name" in loaded_names(code):
        return Callee(Role.OP, _is_given(frame, site, "name"), frames.is_variable_call(code))
    return Callee(Role.COMPOSITE, _is_given(frame, site, "scope") or _is_given(frame, site, "name"))


def asks_for_result(below: Sequence[FrameType], first: bool) -> bool:
    """Whether the request at the end of `below` is the one that `name=` would have set.

    It is if every frame passes `name` on. Where TensorFlow drops the name, as operators and
    `tf.divide` do, the `first` request whose op is returned at once is the result too.
    """
    for frame in below:
        code = frame.f_code
        if frames.is_plumbing(code):
            continue
        if first and frames.is_schedule(code):
            return _step(frames.requester(below[-1])).opens_scope
        if not frames.is_op_library(code):
            return False
        step = _step(frame)
        if not (step.passes_name or (first and step.leads_to_result)):
            return False
    return True


def asks_again(below: Sequence[FrameType]) -> bool:
    """Whether a function that opened a scope under its `name` now gives an op that `name` too."""
    for frame in below:
        if "name" in _parameters(frame.f_code):
            return asks_for_result(below, first=False) and frame.f_locals["name"] is None
    return False


class _Step(NamedTuple):
    """What the instruction that a frame is running does with the frame's arguments."""

    forwards_all: bool  # a decorator's wrapper
    passes_name: bool
    leads_to_result: bool
    opens_scope: bool


@per_code
def _steps(code: CodeType) -> dict[int, _Step]:
    return {}


def _step(frame: FrameType) -> _Step:
    known = _steps(frame.f_code)
    step = known.get(frame.f_lasti)
    if step is None:
        step = known[frame.f_lasti] = _read_step(frame.f_code, frame.f_lasti)
    return step


def _read_step(code: CodeType, offset: int) -> _Step:
    instruction = Instruction(code, offset)
    is_autograph = code is autograph.CONVERTED_CALL or code is autograph.CALL_UNCONVERTED
    is_ours = frames.is_ours(code)
    spreads = instruction.spreads_arguments and bool(code.co_flags & _SPREAD)
    is_wrapper = spreads and code.co_flags & _SPREAD == _SPREAD and code.co_argcount <= 1
    returned = instruction.is_returned
    return _Step(
        forwards_all=is_autograph or is_ours or is_wrapper,
        passes_name=is_autograph or spreads or "name" in instruction.arguments(),
        leads_to_result=returned or (instruction.enters_context and "name" not in _parameters(code)),
        opens_scope=instruction.enters_context,
    )


def _holds_decorated(frame: FrameType) -> bool:
    """Whether this is a layer's or template's own `__call__`, on its way to decorated code."""
    code = frame.f_code
    if code.co_name not in ("__call__", "error_handler") or not code.co_argcount:
        return False
    owner = frame.f_locals.get(code.co_varnames[0])
    return bool(
        decoration_within(objects.held_function(owner))
        or decoration_within(inspect.getattr_static(type(owner), "call", None))
    )


def _is_given(frame: FrameType, site: Site, parameter: str) -> bool:
    """Whether the caller chose this parameter's value: by keyword, position, partial or scope."""
    code = frame.f_code
    if parameter not in _parameters(code):
        spare = frame.f_locals.get("kwargs") if code.co_flags & inspect.CO_VARKEYWORDS else None
        return parameter in site.keywords or (
            isinstance(spare, dict) and spare.get(parameter) is not None
        )
    value = frame.f_locals.get(parameter)
    if value is None or parameter in site.keywords:
        return value is not None
    if not isinstance(value, str):
        return True
    # A literal of the callee's own is its `if name is None: name = "softmax"`.
    return bool(value) and value not in code.co_consts and value != _default(frame, parameter)


@per_code
def _parameters(code: CodeType) -> frozenset[str]:
    return frozenset(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])


@per_code
def _defaults(code: CodeType) -> dict[str, Any]:
    return {}


def _default(frame: FrameType, parameter: str) -> Any:
    code = frame.f_code
    known = _defaults(code)
    if parameter not in known:
        known[parameter] = None
        for function in _functions_near(frame):
            if isinstance(function, FunctionType) and function.__code__ is code:
                names = reversed(code.co_varnames[: code.co_argcount])
                values = dict(zip(names, reversed(function.__defaults__ or ())))
                value = {**values, **(function.__kwdefaults__ or {})}.get(parameter)
                known[parameter] = value if isinstance(value, str) else None
                break
    return known[parameter]


def _functions_near(frame: FrameType) -> Iterator[Any]:
    """A frame does not know its function. Look where one is usually kept, then everywhere."""
    code = frame.f_code
    candidates = [frame.f_globals.get(code.co_name)]
    if code.co_argcount:
        owner = frame.f_locals.get(code.co_varnames[0])
        bases = owner.__mro__ if isinstance(owner, type) else type(owner).__mro__
        candidates += [vars(base).get(code.co_name) for base in bases]
    for candidate in candidates:
        candidate = getattr(candidate, "__func__", candidate)
        yield inspect.unwrap(candidate) if callable(candidate) else None
    yield from gc.get_referrers(code)
