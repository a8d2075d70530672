"""This module finds a frame's place in the user's source, and reads what was assigned there."""

from __future__ import annotations

import ast
import inspect
import textwrap
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any, Callable, Mapping

import executing

from .assignments import Dialect, receivers, singles, target_name
from .bytecode import Instruction
from .cache import per_code, per_instruction
from .source_text import lines_of, running_node, source_of, statements_at
from .syntax import FUNCTIONS, ancestors, own_expressions, subscript_key

_BODIES = ("body", "orelse")


@dataclass(frozen=True, eq=False)
class Receiver:
    """A receiver is one target of an assignment."""

    name: str
    node: ast.AST

    def read(self, local: Mapping[str, Any], global_: Mapping[str, Any]) -> Any:
        """Return the target's value, or None if reading it would run any of the user's code."""
        return peek(self.node, local, global_)


@dataclass(frozen=True, eq=False)
class Loop:
    node: ast.AST
    variables: tuple[Receiver, ...]


@dataclass(frozen=True, eq=False)
class Place:
    """A place describes one statement of the user's source."""

    file: str
    line: int
    function: str
    code: str | None = None
    receivers: tuple[Receiver, ...] = ()
    loops: tuple[Loop, ...] = ()  # These are the loops around it in its function, outermost first.


_places: Callable[[CodeType], dict[object, Place]] = per_code(lambda code: {})


@per_instruction
def place_of(frame: FrameType, dialect: Dialect) -> Place:
    """Return a frame's place, which is one object for all the instructions of a statement."""
    known, statement = _places(frame.f_code), _running_statement(frame)
    key = statement or frame.f_lasti
    if key not in known:
        known[key] = _describe(frame, statement, dialect)
    return known[key]


def place_at(file: str, line: int, function: str) -> Place:
    """Return the place of a line that is known only by its number."""
    source = executing.Source.for_filename(file)
    statements: list[Any] = list(source.statements_at_line(line))
    statement = min(statements, key=lambda node: node.col_offset, default=None)
    if statement is None:
        return Place(file, line, function)
    return Place(file, statement.lineno, function, _text(source, statement))


def _running_statement(frame: FrameType) -> ast.stmt | None:
    statements = statements_at(frame)
    if len(statements) > 1:
        running = running_node(frame)
        statements = list(running.statements) if running.source is source_of(frame) else []
    return statements[0] if len(statements) == 1 else None


def _describe(frame: FrameType, statement: ast.stmt | None, dialect: Dialect) -> Place:
    code = frame.f_code
    line = statement.lineno if statement else frame.f_lineno
    source = source_of(frame)
    origin = dialect.origin(code.co_filename, line)
    if origin is not None:
        at = place_at(*origin)
    elif source is None:
        at = Place(code.co_filename, line, code.co_name)
    else:
        text = _text(source, statement) if statement else source.lines[line - 1].strip()
        at = Place(code.co_filename, line, code.co_name, text)
    if code.co_name.startswith("<") and code.co_name != "<module>":
        return at  # A lambda or comprehension does not itself assign its statement's targets.
    if statement is None:
        stored = Instruction(code, frame.f_lasti).stored_names()
        targets: list[ast.AST] = [ast.Name(name, ast.Load()) for name in stored]
    else:
        targets = receivers(statement, dialect)
    loops = _loops(statement, dialect) if statement else ()
    return Place(at.file, at.line, at.function, at.code, _named(targets, dialect), loops)


def _named(targets: list[ast.AST], dialect: Dialect) -> tuple[Receiver, ...]:
    named = [(target_name(target, dialect), target) for target in targets]
    return tuple(Receiver(name, dialect.plain(target)) for name, target in named if name)


def _loops(statement: ast.AST, dialect: Dialect) -> tuple[Loop, ...]:
    loops = []
    for node in ancestors(statement):
        if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            break
        if isinstance(node, (ast.For, ast.AsyncFor)):
            loops.append(Loop(node, _named(singles(node.target), dialect)))
        elif isinstance(node, ast.While):
            loops.append(Loop(node, ()))
    return tuple(reversed(loops))


def _text(source: executing.Source, statement: ast.stmt) -> str:
    """Return a statement's text, or only its head if it has a body."""
    last = lines_of(statement)[-1]
    if any(hasattr(statement, field) for field in _BODIES):
        head = [node for node in own_expressions(statement) if hasattr(node, "lineno")]
        last = max([statement.lineno, *(lines_of(node)[-1] for node in head)])
    lines = source.lines[statement.lineno - 1 : last]
    # Python 3.7 does not say where a statement ends, and a closing bracket may stand alone.
    for line in source.lines[last:]:
        if not line.lstrip().startswith((")", "]", "}")):
            break
        lines.append(line)
    return textwrap.dedent("\n".join(lines)).strip()


def peek(node: ast.AST, local: Mapping[str, Any], global_: Mapping[str, Any]) -> Any:
    """Return the value of an expression, or None if reading it would run the user's code."""
    if isinstance(node, ast.Name):
        return local[node.id] if node.id in local else global_.get(node.id)
    if isinstance(node, ast.Attribute):
        return inspect.getattr_static(peek(node.value, local, global_), node.attr, None)
    if isinstance(node, ast.Subscript):
        holder, key = peek(node.value, local, global_), peek(subscript_key(node), local, global_)
        if isinstance(holder, dict) and type(key) in (str, int):
            return dict.get(holder, key)
        if type(holder) is list and type(key) is int and -len(holder) <= key < len(holder):
            return holder[key]
        return None
    try:
        return ast.literal_eval(node)
    except ValueError:
        return None
