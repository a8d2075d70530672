"""Tells a statement's own repeating, as in `sum(tensors)`, from that of the loops around it."""

from __future__ import annotations

import ast
from collections import ChainMap
from types import BuiltinFunctionType, FrameType
from typing import Mapping

from visualizable._source.compiled.bytecode import Instruction

from .cache import per_instruction
from .places import peek
from .source_text import running_node
from .syntax import ancestors

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp)  # Python 3.12 gives these no frame.


@per_instruction
def takes_next_item(frame: FrameType) -> bool:
    """Say whether a frame is running a loop's head, or a loop that lies within its statement."""
    if Instruction(frame.f_code, frame.f_lasti).iterates:
        return True
    node = _running(frame)
    around = ancestors(node) if isinstance(node, ast.expr) else ()
    nearest = next((one for one in around if isinstance(one, (ast.stmt, *_COMPREHENSIONS))), None)
    return isinstance(nearest, (ast.While, *_COMPREHENSIONS))


def calls_builtin(frame: FrameType, local: Mapping[str, object]) -> bool:
    """Say whether a frame is calling something like `sum` or `list`, which has no frame.

    What that calls seems to come from the one instruction, again and again.
    """
    global_ = ChainMap(frame.f_globals, frame.f_builtins)
    node = _running(frame)
    callee = peek(node.func, local, global_) if isinstance(node, ast.Call) else None
    return issubclass(type(callee), (BuiltinFunctionType, type)) and callee is not next


@per_instruction
def _running(frame: FrameType) -> ast.AST | None:
    return running_node(frame, Instruction(frame.f_code, frame.f_lasti).offset).node
