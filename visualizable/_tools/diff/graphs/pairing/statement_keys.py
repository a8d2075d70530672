"""Keys by which statements compare. They are made of the AST, so no layout counts."""

from __future__ import annotations

import ast
import functools

from visualizable._source.display.blanking import equally_blanked
from visualizable._source.display.one_line import code_on_one_line
from visualizable._source.syntax import UNREADABLE, parse


def differ(old: str | None, new: str | None) -> bool:
    """Say whether two statements are known to differ in more than layout and local names."""
    first, second = equally_blanked(*map(_on_one_line, (old, new)))
    return first != second and without_local_names(first) != without_local_names(second)


@functools.lru_cache(maxsize=4096)
def without_layout(code: str | None) -> str:
    """Return what a statement keeps however it is formatted."""
    return _dumped(_parsed(code), code)


@functools.lru_cache(maxsize=4096)
def without_local_names(code: str | None) -> str:
    """Return what a statement keeps however it is formatted and its variables are renamed."""
    tree = _parsed(code)
    for node in local_names(tree) if tree else ():
        setattr(node, "id" if isinstance(node, ast.Name) else "arg", "")
    return _dumped(tree, code)


def local_names(tree: ast.AST) -> list[ast.AST]:
    """List the variables and parameters in some code.

    A name that is called, or that has an attribute, may be a function's or a module's, and is none.
    """
    nodes = list(ast.walk(tree))
    kept = {node.func for node in nodes if isinstance(node, ast.Call)}
    kept |= {node.value for node in nodes if isinstance(node, ast.Attribute)}
    return [node for node in nodes if isinstance(node, (ast.Name, ast.arg)) and node not in kept]


@functools.lru_cache(maxsize=4096)
def target_of(code: str | None) -> str | None:
    """Return what a statement assigns, "return" if it returns, or else None."""
    tree = _parsed(code)
    first = tree.body[0] if tree and tree.body else None
    if isinstance(first, ast.Assign):
        return ast.dump(first.targets[0])
    if isinstance(first, (ast.AnnAssign, ast.AugAssign)):
        return ast.dump(first.target)
    return "return" if isinstance(first, ast.Return) else None


def _on_one_line(code: str | None) -> str:
    return code_on_one_line(code and code + "\n")


def _parsed(code: str | None) -> ast.Module | None:
    text = _on_one_line(code)
    text = text[2:] if text.startswith("elif ") else text
    for ending in ("", "\n pass", "\n case _: pass"):  # A header parses only with a body.
        try:
            return parse(text + ending)
        except UNREADABLE:
            continue
    return None


def _dumped(tree: ast.Module | None, code: str | None) -> str:
    """Spell a tree. A log may hold syntax that this Python does not know, or a very long sum."""
    try:
        return ast.dump(tree) if tree else "".join(_on_one_line(code).split())
    except RecursionError:
        return _dumped(None, code)
