"""A frame's place in the user's source, and what was assigned there."""

from __future__ import annotations

import ast
import inspect
import textwrap
import tokenize
from dataclasses import dataclass, replace
from itertools import islice
from types import CodeType, FrameType
from typing import Callable, Mapping

import executing

from visualizable._source.compiled.bytecode import Instruction
from visualizable._source.display.notebook_cells import file_of

from .assignments import Dialect, receivers, singles, target_name
from .cache import per_code, per_instruction
from .source_text import running_node, source_of, statements_at, statements_on, text_that_ran
from .syntax import blocks_around, subscript_key


@dataclass(frozen=True, eq=False)
class Receiver:
    """A receiver is one target of an assignment."""

    name: str
    node: ast.AST

    def read(self, local: Mapping[str, object], global_: Mapping[str, object]) -> object:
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
    source: executing.Source | None = None  # This is the version of the file that has `code`.


_places: Callable[[CodeType], dict[object, Place]] = per_code(lambda code: {})


@per_instruction
def place_of(frame: FrameType, dialect: Dialect) -> Place:
    """Return a frame's place, which is one object for all the instructions of a statement."""
    known, statement = _places(frame.f_code), _running_statement(frame)
    key = statement or frame.f_lasti
    if key not in known:
        known[key] = _describe(frame, statement, dialect)
    return known[key]


def place_at(file: str, line: int, function: str, source: executing.Source | None) -> Place:
    """Return the place of a line that is known only by its number, given the file as it ran."""
    statement = min(statements_on(source, line), key=lambda node: node.col_offset, default=None)
    if source is None or statement is None:
        return Place(file, line, function, source=source)
    return Place(file, statement.lineno, function, _text(source, statement), source=source)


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
        at = place_at(*origin, dialect.original_text())
    elif source is None or text_that_ran(code) is not source:
        at = place_at(file_of(frame), line, code.co_name, text_that_ran(code))
    else:
        text = _text(source, statement) if statement else source.lines[line - 1].strip()
        at = Place(code.co_filename, line, code.co_name, text, source=source)
    if code.co_name.startswith("<") and code.co_name != "<module>":
        return at  # A lambda or comprehension does not itself assign its statement's targets.
    if statement is None:
        stored = Instruction(code, frame.f_lasti).stored_names()
        targets: list[ast.AST] = [ast.Name(name, ast.Load()) for name in stored]
    else:
        targets = receivers(statement, dialect)
    loops = _loops(statement, dialect) if statement else ()
    return replace(at, receivers=_named(targets, dialect), loops=loops)


def _named(targets: list[ast.AST], dialect: Dialect) -> tuple[Receiver, ...]:
    named = [(target_name(target, dialect), target) for target in targets]
    return tuple(Receiver(name, dialect.plain(target)) for name, target in named if name)


def _loops(statement: ast.AST, dialect: Dialect) -> tuple[Loop, ...]:
    loops = []
    for node in blocks_around(statement):
        if isinstance(node, (ast.For, ast.AsyncFor)):
            loops.append(Loop(node, _named(singles(node.target), dialect)))
        elif isinstance(node, ast.While):
            loops.append(Loop(node, ()))
    return tuple(reversed(loops))


def _text(source: executing.Source, statement: ast.stmt) -> str:
    """Return a statement's text, or only its head if it has a body."""
    # The syntax tree does not say where a head ends, nor in Python 3.7 where a statement does.
    first = statement.lineno - 1
    lines = (source.lines[at] + "\n" for at in range(first, len(source.lines)))
    tokens = tokenize.generate_tokens(lambda: next(lines, ""))
    ends = (token.end[0] for token in tokens if token.type == tokenize.NEWLINE)
    # In Python 3.7 a definition starts with its decorators.
    decorators = sum(node.lineno > first for node in getattr(statement, "decorator_list", ()))
    try:
        count = next(islice(ends, decorators, None), 1)
    except (tokenize.TokenError, SyntaxError):  # The line starts inside another statement.
        count = 1
    return textwrap.dedent("\n".join(source.lines[first : first + count])).strip()


def peek(node: ast.AST, local: Mapping[str, object], global_: Mapping[str, object]) -> object:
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
