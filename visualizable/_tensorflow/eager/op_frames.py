"""What the frames around an eager op tell that its callback does not."""

from __future__ import annotations

import dis
import functools
import sys
from itertools import islice, takewhile
from types import CodeType, FrameType
from typing import Any, NamedTuple, Sequence, Tuple

from visualizable._source.cache import CodeTable
from visualizable._source.compiled.frame_locals import read_locals, with_callers
from visualizable._tensorflow import private
from visualizable._tensorflow.live import frames, variable_objects
from visualizable._tensorflow.protos import op_defs, op_kinds
from visualizable._tensorflow.types import Graph, Variable

from .eager_ops import CALL, CallSite

Given = Sequence[Tuple[str, Any]]
Caller = Tuple[int, CodeType, range]  # A frame has a depth, its code, and its call's offsets.
_EXECUTE = private.execute.execute_with_callbacks.__code__ if private.CAN_CAPTURE else None
_DIFFERENTIATE = private.gradient_function.__code__
_TAKE_GRADIENT = private.imperative_grad.imperative_grad.__code__ if private.CAN_CAPTURE else None
_FALLBACK = "_eager_fallback"  # An op function calls this where it has to convert in Python.
_NEAR = 8  # A variable or a function is looked for in this many frames around an op.
_CACHE, _PRECALL = dis.opmap.get("CACHE"), dis.opmap.get("PRECALL")
_LIBRARY_FILES: set[str] = set()
# The items that each offset of a code object adds to a call site. Library code adds none.
_PLACES: CodeTable[dict[int, CallSite]] = CodeTable()


class OpType(NamedTuple):
    """What the capture needs to know of a type of op."""

    name: str
    arguments: tuple[tuple[str, bool], ...] = ()  # Each has its name, and whether it is a list.
    has_state: bool = True
    is_write: bool = False
    is_repeatable: bool = False  # A second run on the same variables gives the same outputs.
    is_left_out: bool = False  # It is of a pipeline, a file or the like: its outputs are inputs.


@functools.lru_cache(maxsize=4096)
def op_type(name: str | bytes) -> OpType:
    """Describe the type that a callback reports, which for a call is the function's name."""
    name = name.decode() if isinstance(name, bytes) else name
    definition = op_defs.definition(name)
    if definition is None:
        return OpType(CALL)
    arguments = [(a.name, bool(a.number_attr or a.type_list_attr)) for a in definition.input_arg]
    is_write, is_random = op_kinds.is_write(name), bool(op_kinds.RANDOM.fullmatch(name))
    is_known = is_write or is_random or op_kinds.EAGER_STATE.fullmatch(name)
    is_left_out = (
        (definition.is_stateful and not is_known)
        or op_kinds.EAGER_SETUP.fullmatch(name) is not None
        or any("func" in attr.type for attr in definition.attr)
    )
    # A graph may lack such an op's text, so its outputs are kept as a random op's are.
    has_text = any(op_kinds.FREE_TEXT.fullmatch(attr.name) for attr in definition.attr)
    return OpType(
        sys.intern(name),
        tuple(arguments),
        definition.is_stateful or is_write or has_text or name in op_kinds.PY_FUNCS,
        is_write,
        name.startswith(("Read", "ResourceGather")),
        bool(is_left_out),
    )


def op_function(caller: FrameType) -> FrameType:
    """Return the frame of the op function that the caller of a callback works for."""
    if caller.f_code is not _EXECUTE:
        return caller
    frame = caller.f_back or caller
    return frame.f_back or frame if frame.f_code.co_name.endswith(_FALLBACK) else frame


def converts_for_op(frame: FrameType) -> bool:
    """Say whether a frame converts an argument for an op function, which has given it no name."""
    return any(one.f_code.co_name.endswith(_FALLBACK) for one in islice(with_callers(frame), _NEAR))


def is_passed_in(value: object, frame: FrameType) -> bool:
    """Say whether TensorFlow, at work in a frame, was given a value and did not make it."""
    library = takewhile(lambda one: frames.is_library(one.f_code), with_callers(frame))
    given = list(read_locals([frame, *library][-1]).values())
    for _ in range(2):  # A wrapper has them in its `args` or `kwargs`, and an op may take a list.
        given += [item for one in given if type(one) is dict for item in one.values()]
        given += [item for one in given if type(one) in (list, tuple) for item in one[:1000]]
    return any(one is value for one in given)


def holds(frame: FrameType, tensor: object) -> bool:
    """Say whether an op function was given a tensor itself. `given_inputs` is slower."""
    for value in frame.f_locals.values():  # noqa: SIM110
        if value is tensor:
            return True
    return False


def given_inputs(kind: OpType, frame: FrameType) -> Given:
    """List the name of each input of an op, with what its function was given before converting."""
    local = frame.f_locals if kind.arguments else {}
    given: list[tuple[str, object]] = []
    for (name, is_list), parameter in zip(kind.arguments, frame.f_code.co_varnames):
        value = local[name] if name in local else local.get(parameter)
        if is_list and isinstance(value, (list, tuple)):
            given += [(f"{name}_{number}", item) for number, item in enumerate(value)]
        else:
            given.append((name, value))
    return given


def call_site(frame: FrameType | None) -> CallSite:
    """Return where an op is called from. This walk is much of what an unnamed op costs."""
    site: CallSite = ()
    skipped, known = _LIBRARY_FILES, _PLACES.by_id
    while frame is not None:
        code = frame.f_code
        if code.co_filename not in skipped:
            try:
                site += known[id(code)][frame.f_lasti]
            except KeyError:
                site += _place(frame)
        frame = frame.f_back
    return site


def site_in_gradient(frame: FrameType | None, outer: CallSite) -> tuple[CallSite, object]:
    """Return the site of an op of the gradient that is taken at `outer`, and its forward's attrs.

    A tape keeps the very tuple that the callback was given, so that identifies the forward op.
    """
    site: CallSite = ()
    attrs = None
    while frame is not None:
        code = frame.f_code
        if code is _TAKE_GRADIENT:
            return site + outer, attrs
        if code is _DIFFERENTIATE and attrs is None:
            attrs = frame.f_locals["attr_tuple"]
        elif code.co_filename not in _LIBRARY_FILES:
            site += _place(frame)
        frame = frame.f_back
    return site, attrs


def callers_of(frame: FrameType, depth: int) -> tuple[list[Caller], int]:
    """List the user's frames from one at `depth` outwards, with the depth of a tape's, or 0."""
    callers, differentiator = [], 0
    for at, caller in enumerate(with_callers(frame), depth):
        code = caller.f_code
        if code is _DIFFERENTIATE:
            differentiator = differentiator or at
        elif not frames.is_framework(caller):
            callers.append((at, code, _call_at(code, caller.f_lasti)))
    return callers, differentiator


def _place(frame: FrameType) -> CallSite:
    code, offset = frame.f_code, frame.f_lasti
    if frames.is_library_file(code.co_filename) and frames.is_library(code):
        if code.co_filename != "<string>":  # The user's code may be there too.
            _LIBRARY_FILES.add(code.co_filename)
    places = _PLACES.get(code) or _PLACES.put(code, {})
    if offset not in places:
        places[offset] = () if frames.is_library(code) else (id(code), _call_at(code, offset)[0])
    return places[offset]


def _call_at(code: CodeType, offset: int) -> range:
    """Return the offsets of a call. Python 3.11 and later move among them as they specialise it."""
    opcodes, start, end = code.co_code, offset, offset + 2
    while start > 0 and opcodes[start] == _CACHE:
        start -= 2
    while end < len(opcodes) and opcodes[end] == _CACHE:
        end += 2
    if opcodes[start] == _PRECALL:
        return range(start, _call_at(code, end + 2).stop)
    before = next((at for at in range(start - 2, -1, -2) if opcodes[at] != _CACHE), start)
    return range(before if opcodes[before] == _PRECALL else start, end)


def lines_of(site: CallSite) -> list[tuple[str, int, str]]:
    """Return the file, line and function of each frame of a call site, outermost first."""
    return [(code.co_filename, line, code.co_name) for code, line in code_lines(site)][::-1]


def codes_of(site: CallSite) -> list[CodeType]:
    """Return the code of each frame of a call site, as far as it still exists."""
    return list(filter(None, map(_PLACES.code, site[::2])))


def code_lines(site: CallSite) -> list[tuple[CodeType, int]]:
    """Return the code and line of each frame whose code still exists, innermost first."""
    codes = ((_PLACES.code(key), offset) for key, offset in zip(site[::2], site[1::2]))
    return [(code, _line(code, offset)) for code, offset in codes if code]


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
    return private.BaseResourceVariable in type(value).__mro__  # Its metaclass is slow.


def called_function(frame: FrameType) -> tuple[Any, Graph | None]:
    """Return the `AtomicFunction` that a frame is running, and the graph that was traced for it."""
    function = None
    for caller in islice(with_callers(frame), _NEAR):
        if caller.f_code.co_name == "call_flat" and function is None:
            function = caller.f_locals["self"]
        elif caller.f_code.co_name == "_call_flat":
            return function, caller.f_locals["self"].graph
    return function, None
