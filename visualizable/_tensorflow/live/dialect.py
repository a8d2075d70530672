"""The calls of TensorFlow that open a scope or choose a name, for `_source` to find."""

from __future__ import annotations

import ast

from visualizable._source.assignments import Dialect
from visualizable._source.syntax import dotted_name, last_name, string_value

# A callee with one of these words takes text as a label, and not as a name.
_LABELLING = ("summary", "collection", "print", "log", "append", "format")


class TensorFlowDialect(Dialect):
    """The dialect of TensorFlow code as the user wrote it."""

    def opens_scope(self, call: ast.Call) -> bool:
        return last_name(call.func) in ("name_scope", "variable_scope")

    def chosen_names(self, call: ast.Call, in_scope: bool) -> tuple[list[str], list[str]]:
        callee = dotted_name(call.func).lower()
        named = [keyword.value for keyword in call.keywords if keyword.arg in ("name", "scope")]
        if "get_variable" in callee or (in_scope and callee.endswith("scope")):
            return _strings(call.args[:1] + named), []
        if not in_scope:
            return [], []
        is_labelling = any(word in callee for word in _LABELLING)
        return _strings(named), [] if is_labelling else _strings(call.args)


def _strings(nodes: list[ast.expr]) -> list[str]:
    return list(filter(None, map(string_value, nodes)))
