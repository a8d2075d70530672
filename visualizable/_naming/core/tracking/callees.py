"""Finds what an expression calls, and which of the callee's name requests is for its result."""

from __future__ import annotations

import enum
import gc
import inspect
from types import CodeType, FrameType, FunctionType
from typing import Callable, Iterator, NamedTuple, Sequence

from visualizable._source.cache import per_code, per_instruction
from visualizable._source.compiled.bytecode import Instruction, loaded_names, parameters
from visualizable._source.compiled.frame_locals import read_locals
from visualizable._source.sites import Site
from visualizable._tensorflow.live import autograph, frames, objects

from .decoration import Decoration, decoration_within

_SPREAD = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
_ENTERING = {"__enter__", "enter_context"}


class Role(enum.Enum):
    """Says what sort of thing is called, which decides where its ops go."""

    TRACKED = enum.auto()  # The tracker follows this function, so it has a scope of its own.
    CONTEXT = enum.auto()  # A context manager is being entered.
    OP = enum.auto()  # This is an op function or an operator, whose result takes the target's name.
    COMPOSITE = enum.auto()  # This TensorFlow function takes no name. Its ops go under its result.
    OTHER = enum.auto()  # This is a layer or any other function. Its ops go under the target.


class Callee(NamedTuple):
    """Describes what an expression calls."""

    role: Role
    is_named: bool = False  # The user passed `name` or `scope`.
    is_variable: bool = False  # The callee is `tf.Variable`.


_CONTEXT, _TRACKED, _OP = Callee(Role.CONTEXT), Callee(Role.TRACKED), Callee(Role.OP)


def describe_callee(
    site: Site,
    between: Sequence[FrameType],
    ends_tracked: bool,
    decorated: Decoration | None,
    thorough: bool,
) -> Callee:
    """Describe what the expression at `site` is calling.

    Args:
        site: What the source says of the expression.
        between: The frames from the expression to its request, or to the next tracked frame.
        ends_tracked: Whether a tracked frame follows those.
        decorated: The decoration of the first decorated function that is called in them.
        thorough: Whether to look up if the user named the result.
    """
    if site.enters_context or (between and between[0].f_code.co_name in _ENTERING):
        return _CONTEXT
    if decorated and decorated.name == site.callee:
        return _TRACKED
    only_tensorflow = True
    for frame in between:
        facts = _facts_of(frame)
        if facts.is_decorated or (facts.is_call_method and _holds_decorated(frame)):
            return _TRACKED
        only_tensorflow = only_tensorflow and facts.is_op_library
        if not facts.forwards_all:
            break
    else:
        return _TRACKED if ends_tracked or decorated else _OP
    if only_tensorflow and (site.is_operator or facts.takes_name):
        is_named = thorough and not site.is_operator and _is_given(frame, site, "name")
        return Callee(Role.OP, is_named, facts.is_variable_call)
    is_named = thorough and (_is_given(frame, site, "name") or _is_given(frame, site, "scope"))
    return Callee(Role.COMPOSITE if only_tensorflow else Role.OTHER, is_named)


def asks_for_result(below: Sequence[FrameType], first: bool) -> bool:
    """Say whether the request at the end of `below` is the one that `name=` would have set.

    It is if every frame passes `name` on. Where TensorFlow drops the name, as operators and
    `tf.divide` do, the `first` request whose op is returned at once is the result too.
    """
    for frame in below:
        facts = _facts_of(frame)
        if first and facts.is_schedule:
            return _facts_of(frames.requester(below[-1])).opens_scope
        if not (facts.passes_name or (first and facts.leads_to_result)):
            return False
    return True


def passes_name(frame: FrameType) -> bool:
    """Say whether a frame hands its own `name` on to the function that it is calling."""
    return _facts_of(frame).passes_name


def asks_again(below: Sequence[FrameType]) -> bool:
    """Say whether a function that opened a scope under its `name` now gives an op that name."""
    for frame in below:
        facts = _facts_of(frame)
        if not facts.passes_name:
            return False
        if facts.takes_name:
            return frame.f_locals["name"] is None and asks_for_result(below, first=False)
    return False


class _FrameFacts(NamedTuple):
    """Says what a frame is, and what its running instruction does with its arguments."""

    is_op_library: bool
    is_decorated: bool
    is_call_method: bool
    is_variable_call: bool
    is_schedule: bool
    takes_name: bool
    forwards_all: bool  # The frame is a decorator's wrapper.
    passes_name: bool
    leads_to_result: bool
    opens_scope: bool


@per_instruction
def _facts_of(frame: FrameType) -> _FrameFacts:
    """Return the facts of a frame, which are read once for each instruction."""
    code = frame.f_code
    instruction = Instruction(code, frame.f_lasti)
    is_op_library = frames.is_op_library(code)
    is_autograph = code is autograph.CONVERTED_CALL or code is autograph.CALL_UNCONVERTED
    has_name = "name" in parameters(code)
    spreads = instruction.spreads_arguments and bool(code.co_flags & _SPREAD)
    passes_name = is_autograph or spreads or "name" in instruction.arguments()
    leads_to_result = instruction.is_returned or (instruction.enters_context and not has_name)
    return _FrameFacts(
        is_op_library=is_op_library,
        is_decorated=frames.WRAPPER_MARK in code.co_names,
        is_call_method=code.co_name == "__call__" and code.co_argcount > 0,
        is_variable_call=frames.is_variable_call(code),
        is_schedule=frames.is_schedule(code),
        takes_name=has_name and "name" in loaded_names(code),
        forwards_all=is_autograph or (spreads and takes_anything(code)) or frames.is_ours(code),
        passes_name=frames.is_plumbing(code) or (is_op_library and passes_name),
        leads_to_result=is_op_library and leads_to_result,
        opens_scope=instruction.enters_context,
    )


def takes_anything(code: CodeType) -> bool:
    """Say whether a function has the parameters of a wrapper, `(*args, **kwargs)`."""
    return code.co_flags & _SPREAD == _SPREAD and code.co_argcount <= 1


def _holds_decorated(frame: FrameType) -> bool:
    """Say whether this is a layer's or template's `__call__`, on its way to decorated code."""
    owner = read_locals(frame).get(frame.f_code.co_varnames[0])
    return bool(
        decoration_within(objects.held_function(owner))
        or decoration_within(inspect.getattr_static(type(owner), "call", None))
    )


def _is_given(frame: FrameType, site: Site, parameter: str) -> bool:
    """Say whether the caller chose a parameter's value, by keyword, position, partial or scope."""
    code = frame.f_code
    is_declared, has_spare = parameter in parameters(code), code.co_flags & inspect.CO_VARKEYWORDS
    if not (is_declared or has_spare):  # Most callees take no `scope`, and locals are slow to read.
        return parameter in site.keywords
    local = frame.f_locals if frames.is_op_library(code) else read_locals(frame)
    if not is_declared or parameter not in local:
        spare = local.get("kwargs") if has_spare else None
        return parameter in site.keywords or (
            isinstance(spare, dict) and spare.get(parameter) is not None
        )
    value = local[parameter]
    if value is None or parameter in site.keywords:
        return value is not None
    if not isinstance(value, str):
        return True
    # A literal of the callee's own is its `if name is None: name = "softmax"`.
    return bool(value) and value not in code.co_consts and value != _default(frame, parameter)


_defaults: Callable[[CodeType], dict[str, str | None]] = per_code(lambda code: {})


def _default(frame: FrameType, parameter: str) -> str | None:
    """Return the default value of a parameter of the running function, if it is a string."""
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


def _functions_near(frame: FrameType) -> Iterator[object]:
    """Yield what may be a frame's function: from where one is usually kept, then from anywhere."""
    code = frame.f_code
    candidates = [frame.f_globals.get(code.co_name)]
    if code.co_argcount:
        owner = read_locals(frame).get(code.co_varnames[0])
        bases = owner.__mro__ if isinstance(owner, type) else type(owner).__mro__
        candidates += [vars(base).get(code.co_name) for base in bases]
    for candidate in candidates:
        candidate = getattr(candidate, "__func__", candidate)
        yield inspect.unwrap(candidate) if callable(candidate) else None
    yield from gc.get_referrers(code)
