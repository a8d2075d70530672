"""Whether all the strings of a statement that made ops were for those ops, by its syntax."""

from __future__ import annotations

import ast
import builtins
import functools
import re
from typing import Container, Iterator

from visualizable._base.walks import walk
from visualizable._source.syntax import FUNCTIONS, UNREADABLE, last_name, parse, string_value

_LIBRARIES = re.compile(r"(tensorflow\w*|tf_\w+|keras|sonnet|numpy)\b")
_RUNS_GRAPH = re.compile(r"run|eval|evaluate\w*|fit\w*|predict\w*|\w+_on_batch")
_ALWAYS_KNOWN = {"", "tf", *dir(builtins)} - {"dict", "print", "open"}  # "" is a literal's method.


def is_only_for_ops(code: str, file_text: str) -> bool:
    """Tell whether some code is one statement that gives its strings to TensorFlow alone.

    It is not if it feeds a run, or gives a string to another function, such as a download.
    """
    statement = _statement(code)
    if statement is None:
        return False
    known = _library_names(file_text)
    calls = (node for node in ast.walk(statement) if isinstance(node, ast.Call))
    return all(_is_for_ops(call, known) for call in calls)


def _statement(code: str) -> ast.AST | None:
    """Parse a simple statement or a header. A line with a body on it is two statements."""
    for ending in ("", "\n pass"):
        try:
            (statement,) = parse(re.sub("^elif", "if", code) + ending).body
        except UNREADABLE:
            continue
        is_one = hasattr(statement, "body") == bool(ending)
        return statement if is_one and not isinstance(statement, FUNCTIONS) else None
    return None


def _is_for_ops(call: ast.Call, known: Container[str]) -> bool:
    if isinstance(call.func, ast.Attribute) and _RUNS_GRAPH.fullmatch(call.func.attr):
        return False
    given = (node for argument in (*call.args, *call.keywords) for node in _outside_calls(argument))
    return _root(call) in known or not any(map(_is_string, given))


def _outside_calls(node: ast.AST) -> Iterator[ast.AST]:
    """Yield an expression's nodes, without the arguments of the calls in it."""
    return walk(
        [node], lambda at: [at.func] if isinstance(at, ast.Call) else ast.iter_child_nodes(at)
    )


def _is_string(node: ast.AST) -> bool:
    is_bytes = type(node).__name__ == "Bytes" or isinstance(getattr(node, "value", None), bytes)
    return is_bytes or string_value(node) is not None


def _root(node: ast.AST) -> str:
    """Return `tf` for `tf.data.Dataset.range(3).batch`."""
    while isinstance(node, (ast.Attribute, ast.Call, ast.Subscript)):
        node = node.func if isinstance(node, ast.Call) else node.value
    return last_name(node)


@functools.lru_cache(maxsize=256)
def _library_names(text: str) -> frozenset[str]:
    """Return the names under which a file has TensorFlow, Keras or NumPy, or parts of them."""
    names: set[str] = set()
    try:
        nodes = list(ast.walk(parse(text)))
    except UNREADABLE:  # A log may hold syntax that this Python does not know.
        nodes = []
    for node in nodes:
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            module = getattr(node, "module", None)
            aliases = (alias for alias in node.names if _LIBRARIES.match(module or alias.name))
            names.update(alias.asname or alias.name.partition(".")[0] for alias in aliases)
        elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Attribute):
            if _root(node.value) in names:  # as in `slim = tf.contrib.slim`
                names.update(at.id for at in node.targets if isinstance(at, ast.Name))
    return frozenset(names | _ALWAYS_KNOWN)
