"""What the expression that a frame is running means for naming."""

from __future__ import annotations

import ast
from dataclasses import dataclass, replace
from types import FrameType
from typing import Dict, Tuple

from visualizable._source.compiled.bytecode import Instruction

from . import lookahead
from .assignments import Dialect, assigned_expressions, collections, joined, rebinds, target_name
from .cache import per_instruction
from .source_text import running_node, source_of, statements_at
from .syntax import WITHS, ancestors, last_name


@dataclass(frozen=True)
class Site:
    """A site describes one expression. Fields that need source keep their defaults without it."""

    target: str | None = None  # This variable receives the value, and is spelled as in the source.
    callee: str = ""  # This is the last name of what is called.
    is_operator: bool = False
    keywords: frozenset[str] = frozenset()
    rebinds: bool = False  # The call reads its own target, as in `x = layer(x)`.
    enters_context: bool = False  # A `with` statement is being entered.
    ends_the_work: bool = False  # The function computes nothing after that `with` statement.
    suspends: bool = False  # A generator yields inside that `with` statement.
    chosen_later: bool = False  # A later statement gives something else the target's name.
    spelled_later: bool = False  # A later statement may give something else the target's name.
    # The expression is part of the values of these targets. It is None where that is not known.
    serves: frozenset[str] | None = None
    collected_in: str | None = None  # This target receives the list that the expression is in.


_Assigned = Dict[ast.AST, Tuple[ast.AST, ast.AST]]  # An expression has a statement and a target.


@per_instruction
def site_of(frame: FrameType, dialect: Dialect) -> Site:
    """Describe the expression that a frame is running."""
    site = _site_by_target(frame, dialect)
    lists = {
        value: target
        for statement in statements_at(frame)
        for value, target in collections(statement, dialect).items()
    }
    running = running_node(frame) if lists and not site.target else None
    if running is None or running.node is None or running.source is not source_of(frame):
        return site
    targets = (lists[node] for node in ancestors(running.node) if node in lists)
    names = (target_name(target, dialect) for target in targets)
    return replace(site, collected_in=next(names, None))


def _site_by_target(frame: FrameType, dialect: Dialect) -> Site:
    """Describe a frame's expression by the target that receives its own value."""
    instruction = Instruction(frame.f_code, frame.f_lasti)
    statements = statements_at(frame)
    if instruction.enters_context:
        withs = [statement for statement in statements if isinstance(statement, WITHS)]
        return Site(
            enters_context=True,
            ends_the_work=all(lookahead.ends_the_work(node, dialect) for node in withs),
            suspends=any(map(lookahead.holds_yield, withs)),
        )
    stored = joined([name for name in instruction.stored_names() if dialect.is_users(name)])
    assigned: _Assigned = {
        expression: (statement, target)
        for statement in statements
        for expression, target in assigned_expressions(statement, dialect).items()
    }
    if not assigned:
        return Site(target=None if statements else stored)
    expression = _obvious(assigned, instruction, stored, dialect)
    if expression is None and not _only_plain_assignment(assigned, statements):
        running = running_node(frame)
        if running.node is None or running.source is not source_of(frame):
            return Site(target=stored)
        expression = running.node
    if expression is None:
        return Site()
    around = (
        assigned[node][1] for node in (expression, *ancestors(expression)) if node in assigned
    )
    serves = frozenset(filter(None, (target_name(target, dialect) for target in around)))
    if expression not in assigned:
        return Site(serves=serves)
    return replace(_describe(expression, *assigned[expression], dialect), serves=serves)


def _obvious(
    assigned: _Assigned, instruction: Instruction, stored: str | None, dialect: Dialect
) -> ast.AST | None:
    """Return the one expression that fits the bytecode. Before 3.11, `executing` is slow."""
    fitting = [
        node
        for node, (_, target) in assigned.items()
        if stored and target_name(target, dialect) == stored
    ]
    if instruction.is_in_place:
        fitting = [node for node in assigned if isinstance(node, ast.AugAssign)]
    return fitting[0] if len(fitting) == 1 else None


def _only_plain_assignment(assigned: _Assigned, statements: list[ast.stmt]) -> bool:
    """Tell whether the line is just `name = value`, where a result not stored is an inner one."""
    statement = statements[0]
    return (
        len(statements) == 1
        and isinstance(statement, ast.Assign)
        and isinstance(statement.targets[0], ast.Name)
        and list(assigned) == [statement.value]
    )


def _describe(expression: ast.AST, statement: ast.AST, target: ast.AST, dialect: Dialect) -> Site:
    name = target_name(target, dialect)
    call = dialect.call(expression)
    sure, possible = lookahead.names_chosen_later(statement, dialect)
    keywords = call.keywords if call else []
    return Site(
        target=name,
        callee=last_name(call.func) if call else "",
        is_operator=not isinstance(expression, (ast.Call, ast.Attribute)),
        keywords=frozenset(keyword.arg or "**" for keyword in keywords),
        rebinds=call is not None and rebinds(call, target, dialect),
        chosen_later=name in sure,
        spelled_later=name in possible,
    )
